//! The three lines that the lens shows in place of a long reply.

use std::time::Instant;

use axum::{extract::State, http::StatusCode};
use cos_actors::{GistOutcome, GistSource, Runtime};
use cos_engine::gist::Gist;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{hint, merged};
use crate::http::{Access, Fault, Json, Reply, Route, Who};

const ENGINE: &str = "cos";

pub fn routes() -> Vec<Route> {
    vec![
        Route::post("/api/lens-gist", Access::Endpoint, gist),
        Route::get("/api/lens-gist/config", Access::Endpoint, config),
        Route::put("/api/lens-gist/config", Access::Endpoint, configure),
    ]
}

#[derive(Deserialize)]
struct Asked {
    kind: Kind,
    reply: String,
    ask: Option<String>,
    #[serde(default, deserialize_with = "hint")]
    chars: Option<Letters>,
}

#[derive(PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Kind {
    Session,
    Message,
    Meeting,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Letters {
    first: Option<usize>,
    so_what: Option<usize>,
    third: Option<usize>,
}

async fn gist(State(runtime): State<Runtime>, Who(caller): Who, Json(asked): Json<Asked>) -> Reply {
    let (began, is_meeting) = (Instant::now(), asked.kind == Kind::Meeting);
    let Letters { first, so_what, third } = asked.chars.unwrap_or_default();
    let source = GistSource::Text { is_meeting, text: asked.reply, question: asked.ask.unwrap_or_default() };
    let unavailable = |reason| json!({ "status": "unavailable", "reason": reason });
    let outcome = match runtime.gist(&caller, source, [first, so_what, third]).await? {
        GistOutcome::Ready { gist: Gist([outcome, so_what, third]), model, is_cached } => {
            let last = if is_meeting { "open" } else { "asked" };
            let gist = json!({ "outcome": outcome, "soWhat": so_what, last: third });
            json!({ "status": "ready", "gist": gist, "model": model, "cached": is_cached })
        }
        GistOutcome::Off => return Ok(Json(json!({ "status": "off", "reason": "disabled" }))),
        GistOutcome::Capped(_) => unavailable("cap"),
        GistOutcome::Paused => unavailable("breaker"),
        GistOutcome::Busy => unavailable("busy"),
        GistOutcome::Failed(reason) => json!({ "status": "failed", "reason": reason }),
    };
    let about =
        json!({ "engine": ENGINE, "model": runtime.model_status().name, "ms": began.elapsed().as_millis() });
    Ok(Json(merged([about, outcome])))
}

async fn config(State(runtime): State<Runtime>) -> Json<Value> {
    Json(json!({ "effective": effective(&runtime), "engines": [ENGINE] }))
}

/// Only what already holds can be saved, since no client changes the configuration.
async fn configure(State(runtime): State<Runtime>, Json(wanted): Json<Value>) -> Reply {
    let effective = effective(&runtime);
    if ["engine", "model", "dailyCap"].iter().all(|it| wanted[it].is_null() || wanted[it] == effective[it]) {
        return Ok(Json(json!({ "saved": true, "effective": effective })));
    }
    let message = "gists use the quick model; set that, and `budgets.gists_per_day`, in config.toml";
    Err(Fault::new(StatusCode::CONFLICT, "configured_on_host", message).with("effective", effective))
}

fn effective(runtime: &Runtime) -> Value {
    let cap = runtime.gists_per_day();
    json!({ "engine": if cap == 0 { "off" } else { ENGINE }, "model": runtime.model_status().name, "dailyCap": cap })
}
