//! `cos verify`, `repair`, `backup`, `restore` and `forget`.

mod backup;
pub mod files;
mod forget;
mod interrupted;
mod repair;
mod verify;

use serde_json::Value;

use crate::harness::*;

/// A stopped home with two answered turns, and one that waits at a gate.
fn lived_in() -> Home {
    let home = home();
    let server = home.serve();
    for text in ["first", "second", &text_sam("late")] {
        home.ask(text);
    }
    server.stop();
    home
}

/// Each turn's text, oldest first. A forgotten one has none.
fn texts(home: &Home) -> Vec<String> {
    let turns = home.list(&["turns"]).into_iter().rev();
    turns.map(|turn| turn["text"].as_str().unwrap_or_default().into()).collect()
}

fn all_texts() -> [String; 3] {
    ["first".into(), "second".into(), text_sam("late")]
}

#[track_caller]
fn head(home: &Home) -> String {
    home.json(&["verify"])["head"].as_str().unwrap().into()
}

/// The log is sound, and its chain passes through an earlier head.
#[track_caller]
fn assert_grew_from(home: &Home, head: &str) {
    home.json(&["verify", "--expect", head]);
}

#[track_caller]
fn assert_under_review(home: &Home) {
    assert_eq!(home.json(&["status"])["under_review"], true);
}

/// The first problem that `cos verify` names.
#[track_caller]
fn problem(home: &Home) -> Value {
    home.run(&["--json", "verify"]).failed("cos repair").object()["problems"][0].clone()
}

#[track_caller]
fn assert_says(sentences: &Value, words: &str) {
    assert!(sentences.to_string().contains(words), "expected {words:?} in {sentences:#}");
}
