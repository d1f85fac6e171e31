//! Message numbers, as one endpoint counts them.

use axum::{extract::State, http::StatusCode};
use cos_actors::{Caller, Runtime};
use cos_engine::{
    alias::{Era, Eras},
    ids::Seq,
    log::LogError,
    policy::Day,
    refusal::{Error, Refusal},
    turn::Turn,
};
use serde::Deserialize;
use serde_json::{Value, json};

use super::{archive, bad_request};
use crate::http::{Access, Fault, Json, Path, Reply, Route, Who};

const FIRST_ERA: &str = "legacy";

pub fn routes() -> Vec<Route> {
    vec![
        Route::get("/api/message-counter", Access::Reader, counter),
        Route::get("/api/message/{number}", Access::Endpoint, message),
        Route::post("/api/message-era/reset", Access::Owner, reset),
    ]
}

/// The number and era under which the caller knows a turn.
pub fn of(runtime: &Runtime, caller: &Caller, eras: &Eras, turn: &Turn) -> Result<Value, LogError> {
    let (era, number) = runtime.message_number(caller, eras, turn)?;
    Ok(json!({ "globalMsgNum": number, "messageEra": era_name(era) }))
}

pub fn era_name(era: Era) -> String {
    if era.begun == Seq::ZERO { FIRST_ERA.into() } else { format!("era-{}", era.begun) }
}

/// A name that is not ours gives an era that never is the current one.
pub fn era_named(name: Option<&str>) -> Seq {
    match name {
        None | Some(FIRST_ERA | "") => Seq::ZERO,
        Some(name) => name.strip_prefix("era-").and_then(|seq| seq.parse().ok()).map_or(Seq::MAX, Seq),
    }
}

async fn counter(State(runtime): State<Runtime>, Who(caller): Who) -> Reply {
    let (era, highest) = runtime.message_counter(&caller).await?;
    Ok(Json(json!({ "max": highest, "era": era_name(era) })))
}

async fn message(State(runtime): State<Runtime>, Who(caller): Who, Path(number): Path<String>) -> Reply {
    let number = number.parse::<u64>().ok().filter(|number| *number > 0);
    let number = number.ok_or_else(|| bad_request("invalid_message_number", "messages count from 1"))?;
    let unknown =
        || Fault::new(StatusCode::NOT_FOUND, "message_not_found", format!("there is no message {number}"));
    let turn = match runtime.message(&caller, number).await {
        Err(Error::Refused(Refusal::UnknownTurn(_) | Refusal::UnknownNumber(_))) => return Err(unknown()),
        turn => turn?,
    };
    let (accepted, query) = turn.accepted.as_ref().zip(archive::query(&turn)).ok_or_else(unknown)?;
    Ok(Json(json!({
        "globalMsgNum": number, "date": archive::date(Day::of(accepted.time, accepted.utc_offset_minutes)),
        "query": query, "response": turn.reply().unwrap_or_default(), "turnId": turn.id,
    })))
}

#[derive(Deserialize)]
struct Reset {
    #[serde(default)]
    confirm: bool,
}

async fn reset(State(runtime): State<Runtime>, Who(caller): Who, Json(reset): Json<Reset>) -> Reply {
    if !reset.confirm {
        return Err(bad_request("confirmation_required", "send `confirm: true` to count from 1 again"));
    }
    let previous = runtime.eras(&caller).await?.current();
    let era = runtime.begin_era(&caller).await?;
    Ok(Json(json!({
        "ok": true, "era": era_name(era), "previousEra": era_name(previous),
        "archived": era.after.0 - previous.after.0, "max": 0, "startedAt": era.time.to_string(),
    })))
}
