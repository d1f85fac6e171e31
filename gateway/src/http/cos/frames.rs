//! What a stored event is on this face's stream. It depends on the log up to that event alone, so a
//! client that resumes gets the very same frames. Only the names at a gate are those that the notes give now.

use cos_actors::{Runtime, Stored};
use cos_engine::{
    event::Event,
    ids::{EndpointId, TurnId},
    journal::Records,
    log::LogError,
    machine::Machine,
    record::Entity,
    turn::{self, Call, Flaw, Origin, State, Status, Turn},
};
use serde_json::{Value, json};

use super::{endpoint, legs::Legs, opening, views};

const TASK_WORDS: usize = 6;
const TASK_LETTERS: usize = 80;
const RESULT_LETTERS: usize = 120;

/// With a turn's event comes the id of the leg that it is in.
pub fn of(runtime: &Runtime, stored: &Stored) -> Result<(Vec<Value>, Option<TurnId>), LogError> {
    let (log, header): (&dyn Records, _) = (&**runtime.log(), &stored.record.header);
    match (&stored.event, &header.entity) {
        (Event::Turn(event), Entity::Turn(id)) => {
            let before = Legs::read(log, *id, header.previous.unwrap_or_default())?;
            let (leg, mut turn) = (before.next_id(), before.turn.clone());
            turn.evolve(header, event.clone());
            Ok((of_turn(runtime, &before.turn, event, &turn, leg), Some(leg)))
        }
        (Event::Views(event), _) => Ok((views::change(log, header, event)?.into_iter().collect(), None)),
        _ => Ok((Vec::new(), None)),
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

fn of_turn(runtime: &Runtime, before: &Turn, event: &turn::Event, turn: &Turn, leg: TurnId) -> Vec<Value> {
    use turn::Event::*;
    let state = |state| json!({ "kind": "state", "state": state });
    let is_relayed = matches!(event, Relayed { .. });
    let mut frames = Vec::new();
    if is_relayed || (turn.state() == State::Running && before.state() != State::Running) {
        frames.push(state("thinking"));
    }
    let lanes = |turn: &Turn| turn.delegations().filter(|it| it.standing != turn::Standing::Ended).count();
    if is_relayed
        || lanes(before) != lanes(turn)
        || before.model() != turn.model()
        || (before.requests, turn.requests) == (0, 1)
    {
        frames
            .push(json!({ "kind": "status", "task": task(turn), "model": model(turn), "lanes_running": lanes(turn) }));
    }
    for (index, call) in turn.numbered_calls() {
        let status = tool_status(call);
        if status.is_some() && status != before.call(index).and_then(tool_status) {
            frames.push(tool(turn, leg, index, call));
        }
    }
    let word = (turn.state() != before.state()).then(|| runtime.last_word(turn));
    let Some(text) = word.flatten() else { return frames };

    let is_reply = turn.state() == State::Completed && turn.relay.is_none();
    frames.extend(is_reply.then(|| state("speaking")));
    frames.push(message(turn, leg, text));
    frames.push(match turn.state() {
        State::Failed => json!({ "kind": "state", "state": "blocked", "reason": reason(turn) }),
        _ => state("idle"),
    });
    frames
}

pub fn reason(turn: &Turn) -> &str {
    turn.ended.as_ref().and_then(|ended| ended.error.as_deref()).map_or("the turn failed", String::as_str)
}

fn message(turn: &Turn, leg: TurnId, text: String) -> Value {
    let endpoint = turn.label.as_ref().or(endpoint(turn));
    let mut message =
        json!({ "kind": "message", "turn_id": leg, "text": text, "final": true, "endpoint": endpoint });
    let is_elsewhere = endpoint.is_some_and(|it| ![EndpointId::HOST, EndpointId::LOCAL].contains(it));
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

fn tool(turn: &Turn, leg: TurnId, index: u16, call: &Call) -> Value {
    let mut frame = json!({
        "kind": "tool",
        "name": turn.tool_name(index),
        "status": tool_status(call),
        "summary": summary(call),
        "turn_id": leg,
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
