//! What a stored event is on this face's stream. It depends on the log up to that event alone, so a
//! client that resumes gets the very same frames.

use cos_actors::Stored;
use cos_engine::{
    driver::Folded,
    event::Event,
    ids::EndpointId,
    journal::Records,
    log::LogError,
    turn::{self, Call, Flaw, Origin, State, Status, Turn},
};
use serde_json::{Value, json};

use super::{endpoint, opening, views};

const TASK_WORDS: usize = 6;
const TASK_LETTERS: usize = 80;
const RESULT_LETTERS: usize = 120;

pub fn of(log: &dyn Records, stored: &Stored) -> Result<Vec<Value>, LogError> {
    let header = &stored.record.header;
    match (&stored.event, stored.turn(log)?) {
        (Event::Turn(event), Some(turn)) => {
            let before = Folded::<Turn>::load_until(log, turn.id, header.seq.previous())?.state;
            Ok(of_turn(&before, event, &turn))
        }
        (Event::Views(event), _) => Ok(views::change(log, header, event)?.into_iter().collect()),
        _ => Ok(Vec::new()),
    }
}

/// What the turn is busy with, in a few words.
pub fn task(turn: &Turn) -> String {
    match turn.relay {
        Some(_) => "confirmation".into(),
        None => opening(turn.text(), TASK_LETTERS).split(' ').take(TASK_WORDS).collect::<Vec<_>>().join(" "),
    }
}

pub fn model(turn: &Turn) -> &str {
    turn.model().map_or("none", |model| model.as_str())
}

fn of_turn(before: &Turn, event: &turn::Event, turn: &Turn) -> Vec<Value> {
    use turn::Event::*;
    let state = |state| json!({ "kind": "state", "state": state });
    let is_relayed = matches!(event, Relayed { .. });
    let mut frames = Vec::new();
    if is_relayed || (turn.state() == State::Running && before.state() != State::Running) {
        frames.push(state("thinking"));
    }
    if is_relayed || before.model() != turn.model() || (before.requests, turn.requests) == (0, 1) {
        frames
            .push(json!({ "kind": "status", "task": task(turn), "model": model(turn), "lanes_running": 0 }));
    }
    for (index, call) in turn.numbered_calls() {
        let status = tool_status(call);
        if status.is_some() && status != before.call(index).and_then(tool_status) {
            frames.push(tool(turn, index, call));
        }
    }
    let Some(text) = turn.last_word().filter(|_| turn.state() != before.state()) else { return frames };

    let is_reply = turn.state() == State::Completed && turn.relay.is_none();
    frames.extend(is_reply.then(|| state("speaking")));
    frames.push(message(turn, text));
    frames.push(match turn.state() {
        State::Failed => json!({ "kind": "state", "state": "blocked", "reason": reason(turn) }),
        _ => state("idle"),
    });
    frames
}

pub fn reason(turn: &Turn) -> &str {
    turn.ended.as_ref().and_then(|ended| ended.error.as_deref()).map_or("the turn failed", String::as_str)
}

fn message(turn: &Turn, text: String) -> Value {
    let mut message = json!({ "kind": "message", "turn_id": turn.id, "text": text, "final": true, "endpoint": endpoint(turn) });
    let is_elsewhere = endpoint(turn).is_some_and(|it| ![EndpointId::HOST, EndpointId::LOCAL].contains(it));
    if is_elsewhere && turn.accepted.as_ref().is_some_and(|accepted| accepted.origin == Origin::Voice) {
        message["speak"] = true.into();
    }
    if turn.state() == State::Waiting {
        message["gate_ids"] = turn.gated_calls().map(|(gate, _)| json!(gate)).collect();
    }
    message
}

/// Nothing while the broker has yet to say.
fn tool_status(call: &Call) -> Option<&'static str> {
    Some(match call.status() {
        _ if call.stage == turn::Stage::Gated => "awaiting_confirmation",
        _ if call.needs_ruling() => return None,
        Status::Running => "running",
        Status::Reported | Status::Confirmed | Status::Happened | Status::Answered => "ok",
        Status::Denied | Status::Expired | Status::Cancelled => "cancelled",
        Status::Forbidden => "refused",
        Status::Invalid if call.flaw() == Some(Flaw::UnknownTool) => "refused",
        _ => "error",
    })
}

fn tool(turn: &Turn, index: u16, call: &Call) -> Value {
    let mut frame = json!({
        "kind": "tool",
        "name": turn.tool_name(index),
        "status": tool_status(call),
        "summary": summary(call),
        "turn_id": turn.id,
    });
    if call.stage == turn::Stage::Gated {
        frame["gate_id"] = json!(call.gate);
    }
    frame
}

/// At a gate, all of the arguments. After it, the receipt, and why if it failed.
fn summary(call: &Call) -> String {
    match (call.status(), &call.text) {
        _ if call.stage == turn::Stage::Gated => call.arguments.as_deref().unwrap_or_default().into(),
        (Status::Failed, Some(why)) => format!("failed: {}", opening(why, RESULT_LETTERS)),
        (status, _) => status.to_string(),
    }
}
