//! What every topic uses. [`Home`] runs the binary, and [`Api`] is a gRPC client of it.

mod api;
mod http;
pub mod incident;
pub mod web;

pub use cos_fixtures::{
    home::{
        Home,
        script::{obey, said, text_sam},
    },
    mcp::wait_until,
    model_server::{Hold, Reply, Request},
};
use serde_json::Value;

pub use self::{api::Api, http::http_status, web::Web};

/// A home whose model follows [`obey`].
pub fn home() -> Home {
    home_with(obey)
}

pub fn home_with(model: impl Fn(&Request) -> Reply + Send + Sync + 'static) -> Home {
    Home::new(env!("CARGO_BIN_EXE_cos"), model)
}

/// A home whose model, when told to `think`, says `Let me ` and hangs until the hold is released.
pub fn home_that_thinks() -> (Home, Hold) {
    let hold = Hold::default();
    let thinking = hold.clone();
    let home = home_with(move |request| match said(request) {
        "think" => Reply::text_then_hang("Let me ", &thinking, "see."),
        _ => obey(request),
    });
    (home, hold)
}

/// The turn, once it has ended or waits for the owner.
#[track_caller]
pub fn wait_for(home: &Home, turn: &Value) -> Value {
    home.run(&["--json", "turn", turn_id(turn), "--wait"]).object()
}

/// Answers the turn's gate with `cos approve` or `cos deny`, and waits for the turn again.
#[track_caller]
pub fn answer(home: &Home, command: &[&str], turn: &Value) -> Value {
    home.json(&[command, &[gate_id(turn)]].concat());
    wait_for(home, turn)
}

/// What the turn's receipts say, in order.
pub fn statuses(turn: &Value) -> Vec<&str> {
    turn["receipts"].as_array().unwrap().iter().map(|receipt| receipt["status"].as_str().unwrap()).collect()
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
