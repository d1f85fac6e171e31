//! `cos.v1` over HTTP and server-sent events.

mod answer;
mod devices;
mod events;
mod frames;
mod glance;
mod legs;
mod status;
mod talk;
mod traces;
mod views;

use axum::http::StatusCode;
use cos_engine::{
    ids::{EndpointId, TurnId},
    turn::Turn,
};
use serde_json::{Value, json};

use super::{Access::Endpoint, Fault, Json, Reply, Route};

pub fn routes() -> Vec<Route> {
    vec![
        Route::post("/v1/cos/utterance", Endpoint, talk::utterance),
        Route::post("/v1/cos/answer", Endpoint, answer::answer),
        Route::post("/v1/cos/ptt", Endpoint, talk::push_to_talk),
        Route::get("/v1/cos/events", Endpoint, events::events),
        Route::get("/v1/cos/turns", Endpoint, talk::turns),
        Route::get("/v1/cos/turns/{turn_id}", Endpoint, talk::turn),
        Route::get("/v1/cos/status", Endpoint, status::status),
        Route::get("/v1/cos/gates", Endpoint, status::gates),
        Route::get("/v1/cos/tools", Endpoint, status::tools),
        Route::get("/v1/cos/traces", Endpoint, traces::traces),
        Route::get("/v1/cos/traces/{turn_id}", Endpoint, traces::trace),
        Route::get("/v1/cos/devices", Endpoint, devices::devices),
        Route::post("/v1/cos/devices", Endpoint, devices::report),
        Route::get("/v1/cos/views", Endpoint, views::views),
        Route::get("/v1/cos/glance", Endpoint, glance::glance),
        Route::get("/v1/cos/glance/art.png", Endpoint, glance::art),
    ]
}

type Accepted = Reply<(StatusCode, Json<Value>)>;

fn accepted(turn: TurnId) -> Accepted {
    Ok((StatusCode::ACCEPTED, Json(json!({ "turn_id": turn }))))
}

/// The name that its client knows itself by. The label `host` serves only to route the reply.
fn endpoint(turn: &Turn) -> Option<&EndpointId> {
    let label = turn.label.as_ref().filter(|label| **label != EndpointId::HOST);
    label.or(turn.accepted.as_ref().map(|accepted| &accepted.endpoint))
}

/// An id that could be no turn's is as unknown as any other.
fn turn_id(text: &str) -> Reply<TurnId> {
    text.parse().map_err(|problem| Fault::new(StatusCode::NOT_FOUND, "unknown_turn", problem))
}

fn limit(asked: Option<usize>, default: usize, most: usize) -> Reply<usize> {
    let limit = Some(asked.unwrap_or(default)).filter(|limit| (1..=most).contains(limit));
    limit.ok_or_else(|| Fault::malformed(format!("`limit` must be from 1 to {most}")))
}

/// Its first letters, on one line.
fn opening(text: &str, letters: usize) -> String {
    let words = text.split_whitespace().flat_map(|word| [" ", word]).skip(1);
    words.flat_map(str::chars).take(letters).collect()
}
