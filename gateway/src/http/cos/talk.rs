//! Saying something, and reading what was said.

use axum::{extract::State, http::StatusCode};
use cos_actors::{Caller, Runtime, Submit, TurnQuery};
use cos_engine::{
    endpoint::Role,
    ids::EndpointId,
    turn::{Origin, Turn},
};
use serde::Deserialize;
use serde_json::{Value, json};

use super::{Accepted, accepted, endpoint, limit, turn_id};
use crate::{
    http::{Fault, IdempotencyKey, Json, Path, Query, Reply, Who, outcome},
    limits,
};

#[derive(Deserialize)]
pub struct Utterance {
    text: String,
    source: Origin,
    endpoint: Option<String>,
}

#[derive(Deserialize)]
pub struct Button {
    #[serde(rename = "down")]
    _down: bool,
    endpoint: Option<String>,
}

#[derive(Deserialize)]
pub struct Newest {
    limit: Option<usize>,
}

#[derive(Deserialize)]
pub struct Patience {
    #[serde(default)]
    wait: bool,
}

pub async fn utterance(
    State(runtime): State<Runtime>,
    Who(caller): Who,
    IdempotencyKey(idempotency_key): IdempotencyKey,
    Json(Utterance { text, source, endpoint }): Json<Utterance>,
) -> Accepted {
    let (letters, most) = (text.trim().chars().count(), limits::UTTERANCE_LETTERS);
    if letters > most {
        let message = format!("the text is {letters} characters, over the limit of {most}; shorten it");
        return Err(Fault::new(StatusCode::BAD_REQUEST, "too_long", message));
    }
    let label = label(&caller, endpoint)?;
    let submit = Submit { text, idempotency_key, origin: source, ..Submit::default() };
    accepted(runtime.say(&caller, submit, label).await?.turn.id)
}

pub async fn push_to_talk(Who(caller): Who, Json(button): Json<Button>) -> Reply {
    label(&caller, button.endpoint)?;
    let is_here = matches!(caller.rights.role, Role::Host | Role::Local);
    caller.require(is_here, "use the server's own microphone")?;
    let message =
        "this server has no microphone, and this version has no --mic to give it one; send text instead";
    Err(Fault::new(StatusCode::SERVICE_UNAVAILABLE, "no_microphone", message))
}

pub async fn turns(State(runtime): State<Runtime>, Who(caller): Who, Query(newest): Query<Newest>) -> Reply {
    let limit = limit(newest.limit, limits::DEFAULT_TURN_ROWS, limits::TURN_ROWS)?;
    let page = runtime.turns(&caller, TurnQuery { limit: Some(limit), ..TurnQuery::default() }).await?;
    let mut rows: Vec<_> =
        page.turns.iter().flat_map(|turn| rows(turn).into_iter().rev()).take(limit).collect();
    rows.reverse();
    Ok(Json(json!({ "turns": rows })))
}

pub async fn turn(
    State(runtime): State<Runtime>,
    Who(caller): Who,
    Path(id): Path<String>,
    Query(Patience { wait }): Query<Patience>,
) -> Reply {
    let turn = runtime.turn(&caller, turn_id(&id)?, wait).await?;
    let mut outcome = outcome::of(&turn);
    outcome["message"] = turn.last_word().into();
    outcome["resumed"] = json!(runtime.resumed_by(&caller, &turn).await?);
    Ok(Json(outcome))
}

/// A token says who is calling. Without one, a client may give itself a name.
fn label(caller: &Caller, claimed: Option<String>) -> Reply<Option<EndpointId>> {
    let claimed: Option<EndpointId> =
        claimed.map(|name| name.parse()).transpose().map_err(Fault::malformed)?;
    let other = claimed.filter(|name| *name != caller.endpoint);
    caller.require(other.is_none() || caller.rights.role == Role::Local, "speak as another endpoint")?;
    Ok(other)
}

/// None of a turn that is forgotten.
fn rows(turn: &Turn) -> Vec<Value> {
    let Some(accepted) = turn.accepted.as_ref().filter(|it| it.request.is_some()) else { return Vec::new() };
    let answered = turn.ended.as_ref().map_or(accepted.time, |ended| ended.time);
    let said = [("user", Some(turn.text().into()), accepted.time), ("assistant", turn.last_word(), answered)];
    let row = |(role, text, time): (_, Option<String>, _)| {
        Some(
            json!({ "turn_id": turn.id, "role": role, "endpoint": endpoint(turn), "text": text?, "ts": format!("{time}") }),
        )
    };
    said.into_iter().filter_map(row).collect()
}
