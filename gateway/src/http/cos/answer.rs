//! Taps on views, and answers to gates by their ids.

use axum::{extract::State, http::StatusCode};
use cos_actors::{Caller, GateAnswer, Gesture, Runtime, Tap};
use cos_engine::{
    broker::Answer,
    ids::TurnId,
    refusal::{Error, Refusal},
    view::{Change, Choice, Step},
};
use serde::Deserialize;
use serde_json::Value;

use super::{Accepted, accepted};
use crate::http::{Fault, IdempotencyKey, Json, Reply, Who};

#[derive(Deserialize)]
pub struct Sent {
    kind: Kind,
    id: String,
    #[serde(default)]
    value: Value,
}

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum Kind {
    Answer,
    Skip,
    Back,
    Toggle,
    Step,
    Gate,
}

pub async fn answer(
    State(runtime): State<Runtime>,
    Who(caller): Who,
    IdempotencyKey(idempotency_key): IdempotencyKey,
    Json(Sent { kind, id, value }): Json<Sent>,
) -> Accepted {
    let gesture = match kind {
        Kind::Gate => return accepted(answer_gate(&runtime, &caller, &id, &value).await?),
        Kind::Skip => Gesture::Answer(Choice::Skip),
        Kind::Back => Gesture::Change(Change::Back),
        Kind::Answer => Gesture::Answer(Choice::Words(
            words(&value).ok_or_else(|| unusable("a choice's number or text"))?,
        )),
        Kind::Toggle => {
            Gesture::Change(tick(&value).ok_or_else(|| unusable("an item's id, or {item_id, done}"))?)
        }
        Kind::Step => Gesture::Change(Change::Step(
            step(&value).ok_or_else(|| unusable("\"next\", \"back\" or a number"))?,
        )),
    };
    match runtime.tap(&caller, Tap { view: id, gesture, idempotency_key }).await {
        // Clients take a 400 to mean that the view is stale.
        Err(Error::Refused(stale @ Refusal::UnknownView)) => {
            Err(Fault::new(StatusCode::BAD_REQUEST, (&stale).into(), &stale))
        }
        tapped => accepted(tapped?),
    }
}

async fn answer_gate(runtime: &Runtime, caller: &Caller, id: &str, value: &Value) -> Reply<TurnId> {
    let text = value["text"].as_str().unwrap_or_default().to_owned();
    let answer = match value.as_str().or(value["decision"].as_str()) {
        Some("yes") => Answer::Approve,
        Some("no") => Answer::Deny,
        Some("happened") => Answer::Happened,
        None if !text.is_empty() => Answer::Text,
        _ => {
            return Err(unusable(
                "\"yes\", \"no\", \"happened\", {decision, text} or, to a question, {text}",
            ));
        }
    };
    let answer = GateAnswer { gate: id.parse().map_err(Fault::malformed)?, answer, text, arguments: None };
    Ok(runtime.answer(caller, &[answer]).await?.swap_remove(0)?.root(&**runtime.log())?)
}

fn words(value: &Value) -> Option<String> {
    value.as_str().map(String::from).or_else(|| value.as_number().map(ToString::to_string))
}

fn tick(value: &Value) -> Option<Change> {
    let item = value.as_str().or(value["item_id"].as_str())?.into();
    let done = &value["done"];
    (done.is_null() || done.is_boolean()).then(|| Change::Tick { item, done: done.as_bool() })
}

fn step(value: &Value) -> Option<Step> {
    match words(value)?.trim() {
        "next" => Some(Step::Next),
        "back" => Some(Step::Back),
        number => number.parse().ok().map(Step::To),
    }
}

fn unusable(expected: &str) -> Fault {
    Fault::malformed(format!("`value` must be {expected}"))
}
