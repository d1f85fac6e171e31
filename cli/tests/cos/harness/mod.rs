//! What every topic uses. [`Home`] runs the binary, and [`Api`] is a gRPC client of it.

mod api;

pub use cos_fixtures::{
    home::{Home, script::text_sam},
    model_server::{Reply, Request},
};
use serde_json::Value;

pub use self::api::Api;

/// A home whose model follows [`cos_fixtures::home::script::obey`].
pub fn home() -> Home {
    home_with(cos_fixtures::home::script::obey)
}

pub fn home_with(model: impl Fn(&Request) -> Reply + Send + Sync + 'static) -> Home {
    Home::new(env!("CARGO_BIN_EXE_cos"), model)
}

#[track_caller]
pub fn turn_id(object: &Value) -> &str {
    object["turn_id"].as_str().unwrap_or_else(|| panic!("no turn in {object:#}"))
}

/// The first gate that a turn waits at.
#[track_caller]
pub fn gate_id(turn: &Value) -> &str {
    turn["gates"][0]["gate_id"].as_str().unwrap_or_else(|| panic!("no gate in {turn:#}"))
}
