//! Saying something, and reading what was said.

use axum::{extract::State, http::StatusCode};
use cos_actors::{Caller, Repeats, Runtime, Said, Speaker, Submit};
use cos_engine::{
    endpoint::Role,
    ids::{EndpointId, Seq},
    journal::Records,
    log::LogError,
    turn::{Origin, Turn},
};
use serde::Deserialize;
use serde_json::{Value, json};

use super::{
    Accepted, accepted, endpoint,
    legs::{self, Legs},
    limit,
};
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
    let repeats = if idempotency_key.is_empty() { Repeats::Recent } else { Repeats::Nothing };
    let speaker = Speaker { label: label(&runtime, &caller, endpoint)?, repeats };
    let submit = Submit { text, idempotency_key, origin: source, ..Submit::default() };
    accepted(runtime.say(&caller, submit, speaker).await?.turn.id)
}

pub async fn push_to_talk(
    State(runtime): State<Runtime>,
    Who(caller): Who,
    Json(button): Json<Button>,
) -> Reply {
    label(&runtime, &caller, button.endpoint)?;
    let is_here = matches!(caller.rights.role, Role::Host | Role::Local);
    caller.require(is_here, "use the server's own microphone")?;
    let message =
        "this server has no microphone, and this version has no --mic to give it one; send text instead";
    Err(Fault::new(StatusCode::SERVICE_UNAVAILABLE, "no_microphone", message))
}

pub async fn turns(State(runtime): State<Runtime>, Who(caller): Who, Query(newest): Query<Newest>) -> Reply {
    let limit = limit(newest.limit, limits::DEFAULT_TURN_ROWS, limits::TURN_ROWS)?;
    let (turns, log) = (runtime.active_turns(&caller, limit).await?, runtime.log().clone());
    let read = tokio::task::spawn_blocking(move || {
        let (mut all, mut bytes) = (Vec::new(), 0);
        for turn in turns {
            all.extend(rows(&*log, &turn)?);
            bytes += turn.size();
            if bytes > cos_engine::limits::PAGE_BYTES {
                break;
            }
        }
        Ok::<_, LogError>(all)
    });
    let mut rows = read.await.map_err(|_| LogError::Closed)??;
    rows.sort_by_key(|(seq, _)| *seq);
    let newest = rows.split_off(rows.len().saturating_sub(limit));
    Ok(Json(json!({ "turns": newest.into_iter().map(|(_, row)| row).collect::<Value>() })))
}

pub async fn turn(
    State(runtime): State<Runtime>,
    Who(caller): Who,
    Path(id): Path<String>,
    Query(Patience { wait }): Query<Patience>,
) -> Reply {
    let (id, turn) = legs::find(&runtime, &caller, &id, wait).await?;
    let Said { turn, resumed } = runtime.what_came_of(&caller, turn).await?;
    let mut outcome = outcome::of(&turn);
    outcome["turn_id"] = json!(id);
    outcome["continues"] = json!((id != turn.id).then_some(turn.id));
    outcome["message"] = runtime.last_word(&turn).into();
    outcome["resumed"] = json!(resumed);
    outcome["gates_so_far"] = Legs::read(&**runtime.log(), turn.id, turn.seq)?.gates.into();
    Ok(Json(outcome))
}

/// A token says who is calling. Without one, a client may give itself a name.
fn label(runtime: &Runtime, caller: &Caller, claimed: Option<String>) -> Reply<Option<EndpointId>> {
    let claimed: Option<EndpointId> =
        claimed.map(|name| name.parse()).transpose().map_err(Fault::malformed)?;
    let other = claimed.filter(|name| *name != caller.endpoint);
    caller.require(other.is_none() || caller.rights.role == Role::Local, "speak as another endpoint")?;
    let is_taken = other.as_ref().is_some_and(|name| *name != EndpointId::HOST && runtime.holds_token(name));
    caller.require(!is_taken, "take the name of an endpoint that has a token; send that token")?;
    Ok(other)
}

/// Each with its record. A turn that is forgotten has none.
fn rows(log: &dyn Records, turn: &Turn) -> Result<Vec<(Seq, Value)>, LogError> {
    let Some(accepted) = turn.accepted.as_ref().filter(|it| it.request.is_some()) else {
        return Ok(Vec::new());
    };
    let row = |id, role, text: &str, time| json!({ "turn_id": id, "role": role, "endpoint": endpoint(turn), "text": text, "ts": format!("{time}") });
    let rests = Legs::read(log, turn.id, turn.seq)?.rests;
    let replies = rests.iter().map(|rest| (rest.seq, row(rest.id, "assistant", &rest.text, rest.time)));
    Ok([(accepted.seq, row(turn.id, "user", turn.text(), accepted.time))]
        .into_iter()
        .chain(replies)
        .collect())
}
