//! The OpenAI-compatible face. A completion is a turn, with cos's own history, tools and gates.

mod request;
mod stream;

use axum::{
    extract::State,
    http::{HeaderMap, StatusCode},
    response::{IntoResponse, Response},
};
use cos_actors::{Runtime, Speaker, Submit};
use cos_engine::turn::{self, Turn};
use serde_json::{Value, json};

use self::request::Chat;
use super::{Access, Fault, IdempotencyKey, Json, Path, Reply, Route, Shape, Who, outcome};
use crate::limits;

/// It leaves the model to the routing, as does any name that means nothing here: clients have their own defaults.
const MODEL: &str = "cos";
/// The official clients count their own retries in this header.
const RETRY_COUNT: &str = "x-stainless-retry-count";

pub fn routes() -> Vec<Route> {
    vec![
        Route::post("/v1/chat/completions", Access::Endpoint, complete)
            .with_body_bytes(limits::CHAT_BODY_BYTES),
        Route::get("/v1/models", Access::Endpoint, models),
        Route::get("/v1/models/{model}", Access::Endpoint, named_model),
    ]
}

fn model(name: &str) -> Value {
    json!({ "id": name, "object": "model", "created": 0, "owned_by": "cos" })
}

async fn models(State(runtime): State<Runtime>) -> Reply {
    let status = runtime.model_status();
    let tiers = status.plan.iter().flat_map(|_| ["quick", "plan"]);
    let names =
        [MODEL].into_iter().chain(tiers).chain(status.aliases.iter().map(|(alias, _)| alias.as_str()));
    Ok(Json(json!({ "object": "list", "data": Vec::from_iter(names.map(model)) })))
}

async fn named_model(State(runtime): State<Runtime>, Path(name): Path<String>) -> Reply {
    let unknown = || Fault::new(StatusCode::NOT_FOUND, "model_not_found", "GET /v1/models lists the models");
    (name == MODEL || runtime.knows_model(&name)).then(|| Json(model(&name))).ok_or_else(unknown)
}

async fn complete(
    State(runtime): State<Runtime>,
    Who(caller): Who,
    IdempotencyKey(mut idempotency_key): IdempotencyKey,
    headers: HeaderMap,
    Json(chat): Json<Chat>,
) -> Reply<Response> {
    let ((text, files), mut attachments) = (chat.request()?, Vec::new());
    for (name, bytes) in files {
        attachments.push(runtime.add_attachment(&caller, &name, bytes).await?.filed.id);
    }
    let mut speaker = Speaker::default();
    if idempotency_key.is_empty() {
        let is_retry = headers.get(RETRY_COUNT).is_some_and(|count| count != "0");
        (idempotency_key, speaker.repeats) = runtime.key_by_content(&caller, &chat.transcript(), is_retry)?;
    }
    let model =
        chat.model.clone().filter(|name| name != MODEL && runtime.knows_model(name)).unwrap_or_default();
    let submit =
        Submit { text, idempotency_key, model, attachments, wait: !chat.is_streamed(), ..Submit::default() };
    let said = runtime.say(&caller, submit, speaker).await?;
    let created = said.turn.accepted.as_ref().map(|accepted| accepted.time.timestamp().as_second());
    let envelope = json!({ "id": format!("chatcmpl-{}", said.turn.id), "created": created, "model": MODEL });
    // After a yes, the reply is that of the turn which it lets go on.
    let turn = match said.resumed {
        Some(resumed) => runtime.turn(&caller, resumed, !chat.is_streamed()).await?,
        None => said.turn,
    };
    if chat.is_streamed() {
        return stream::respond(runtime, caller, turn, envelope, chat.wants_usage()).await;
    }
    Ok(match failure(&turn) {
        // Asking again would only find the same turn.
        Some(fault) => ([("x-should-retry", "false")], fault.respond(Shape::OpenAi)).into_response(),
        None => Json(completion(&runtime, &turn, envelope)).into_response(),
    })
}

fn completion(runtime: &Runtime, turn: &Turn, mut completion: Value) -> Value {
    let message = json!({ "role": "assistant", "content": runtime.last_word(turn), "refusal": null });
    completion["object"] = "chat.completion".into();
    completion["choices"] =
        json!([{ "index": 0, "message": message, "logprobs": null, "finish_reason": finish_reason(turn) }]);
    completion["usage"] = usage(turn);
    completion["cos"] = account(turn);
    completion
}

fn account(turn: &Turn) -> Value {
    let mut account = outcome::of(turn);
    account["model"] = json!(turn.model());
    account
}

/// The turn may have acted before it failed, so the error has its receipts.
fn failure(turn: &Turn) -> Option<Fault> {
    let (status, code) = match turn.state() {
        turn::State::Failed => (StatusCode::BAD_GATEWAY, "turn_failed"),
        turn::State::Cancelled => (StatusCode::CONFLICT, "turn_cancelled"),
        _ => return None,
    };
    Some(Fault::new(status, code, turn.last_word()?).with("cos", account(turn)))
}

fn finish_reason(turn: &Turn) -> &'static str {
    let is_cut = turn.reply().is_some() && turn.rounds.last().is_some_and(|round| round.truncated);
    if is_cut { "length" } else { "stop" }
}

fn usage(turn: &Turn) -> Value {
    let used = crate::wire::usage(turn.rounds.iter().map(|round| round.usage)).unwrap_or_default();
    json!({
        "prompt_tokens": used.input_tokens,
        "completion_tokens": used.output_tokens,
        "total_tokens": used.input_tokens + used.output_tokens,
        "prompt_tokens_details": { "cached_tokens": used.cached_tokens },
    })
}
