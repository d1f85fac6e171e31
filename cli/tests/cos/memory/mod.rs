//! Notes, recall, tasks, people and skills, through the real binary.

mod glasses;
mod recall;
mod work;

use std::fs;

use serde_json::{Value, json};

use crate::harness::*;

const PRICING: &str =
    "---\ntype: decision\ndate: 2027-01-02\n---\n# Pricing\nThe team plan costs 40 euros. See [[launch]].\n";

fn home_of(files: &[(&str, &str)]) -> Home {
    let home = home();
    files.iter().for_each(|(path, text)| write(&home, path, text));
    home
}

fn write(home: &Home, path: &str, bytes: impl AsRef<[u8]>) {
    fs::create_dir_all(home.path(path).parent().unwrap()).unwrap();
    fs::write(home.path(path), bytes).unwrap();
}

fn sources(home: &Home, query: &str) -> Vec<String> {
    home.list(&["search", query]).iter().map(|hit| hit["source"].as_str().unwrap().into()).collect()
}

/// What the model is shown of a call, in a conversation of its own.
fn result_of(home: &Home, tool: &str, arguments: Value) -> String {
    let conversation = format!("number {}", home.model.requests().len());
    let turn = home.json(&["ask", "--conversation", &conversation, &format!("call {tool} {arguments}")]);
    turn["reply"]
        .as_str()
        .unwrap_or_else(|| panic!("no reply in {turn:#}"))
        .trim_start_matches("Done: ")
        .into()
}
