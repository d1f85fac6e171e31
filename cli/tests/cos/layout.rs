//! Dependencies point one way.

use std::{collections::BTreeSet, process::Command};

use serde_json::Value;

/// The crates of the workspace that a crate may be built on.
fn allowed(name: &str) -> &'static [&'static str] {
    match name {
        "cos-engine" | "cos-proto" => &[],
        "cos-actors" | "cos-replay" | "cos-media" | "cos-models" | "cos-speech" | "cos-tools" => {
            &["cos-engine"]
        }
        "cos-gateway" => &["cos-actors", "cos-engine", "cos-proto", "cos-replay"],
        "cos" => &[
            "cos-gateway",
            "cos-actors",
            "cos-engine",
            "cos-proto",
            "cos-replay",
            "cos-media",
            "cos-models",
            "cos-speech",
            "cos-tools",
        ],
        _ => panic!("{name} is shipped, so give it a place in the layout"),
    }
}

/// What a crate is built on, leaving out what only its tests need.
fn dependencies<'a>(metadata: &'a Value, name: &str) -> BTreeSet<&'a str> {
    let package = metadata["packages"].as_array().unwrap().iter().find(|package| package["name"] == name);
    let all = package.unwrap()["dependencies"].as_array().unwrap();
    all.iter().filter(|it| it["kind"] != "dev").map(|it| it["name"].as_str().unwrap()).collect()
}

fn metadata() -> Value {
    let arguments = ["metadata", "--no-deps", "--offline", "--format-version=1"];
    serde_json::from_slice(&Command::new(env!("CARGO")).args(arguments).output().unwrap().stdout).unwrap()
}

/// So only `cos` names an adapter, and nothing in the binary names the fixtures.
#[test]
fn each_shipped_crate_depends_only_on_those_below_it() {
    let (metadata, mut shipped) = (metadata(), vec!["cos"]);
    while let Some(name) = shipped.pop() {
        for dependency in dependencies(&metadata, name).into_iter().filter(|it| it.starts_with("cos-")) {
            assert!(allowed(name).contains(&dependency), "{name} must not depend on {dependency}");
            shipped.push(dependency);
        }
    }
}

#[test]
fn the_engine_knows_no_actors_and_no_network() {
    let metadata = metadata();
    let engine = dependencies(&metadata, "cos-engine");
    assert!(engine.contains("sled"));
    assert!(
        engine.is_disjoint(&["actix", "axum", "hyper", "prost", "reqwest", "tonic"].into()),
        "{engine:?}"
    );
}
