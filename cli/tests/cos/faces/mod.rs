//! The faces beside gRPC, one at a time and all together.

mod bare_answers;
mod clients;
mod conformance;
mod cos_v1;
mod mcp_server;
mod openai;
mod stream;
pub mod views;

use serde_json::{Value, json};

use crate::harness::{Reply, Request, obey, said, web::Frame};

/// As [`obey`], but it fails when told to `fail`.
fn fallible(request: &Request) -> Reply {
    match said(request) {
        "fail" => Reply::error(401, r#"{"error": {"message": "no such key"}}"#),
        _ => obey(request),
    }
}

/// Sends "A", and once that is done, "B".
fn one_then_another(request: &Request) -> Reply {
    match ["A", "B"].get(request.tool_results().len()) {
        Some(text) => Reply::call("phone_send_sms", &json!({ "to": "Sam", "text": text }).to_string()),
        None => Reply::text("Both went."),
    }
}

/// What to tell [`obey`] for one call.
fn call(tool: &str, arguments: Value) -> String {
    format!("call {tool} {arguments}")
}

/// Each stored event in a word or two.
fn outline(frames: &[Frame]) -> Vec<String> {
    let word = |Frame { data, .. }: &Frame| match (data["state"].as_str(), data["status"].as_str()) {
        (Some(state), _) => state.into(),
        (_, Some(status)) => format!("tool {status}"),
        _ => data["kind"].as_str().unwrap().into(),
    };
    frames.iter().filter(|frame| frame.data["kind"] != "token").map(word).collect()
}

#[track_caller]
fn assert_says(text: &Value, part: &str) {
    assert!(text.as_str().is_some_and(|text| text.contains(part)), "expected {part:?} in {text}");
}

fn keys(object: &Value) -> String {
    let mut keys: Vec<_> = object.as_object().unwrap().keys().map(String::as_str).collect();
    keys.sort_unstable();
    keys.join(" ")
}
