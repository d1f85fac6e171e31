//! Past turns, by local date. A chat is one day's part of one conversation.

use std::collections::HashMap;

use axum::{extract::State, http::StatusCode};
use cos_actors::{Caller, Chat, Runtime};
use cos_engine::{ids::TurnId, intake, policy::Day, turn::Turn};
use jiff::civil::Date;
use serde_json::{Value, json};

use super::{bad_request, cut, job::session, limits, merged, numbers, slots, uuid};
use crate::http::{Access::Reader, Fault, Json, Path, Reply, Route, Who};

const DAY_ZERO: Date = Date::constant(1970, 1, 1);

pub fn routes() -> Vec<Route> {
    vec![
        Route::get("/api/archive", Reader, days),
        Route::post("/api/archive/now", Reader, archive_now),
        Route::get("/api/archive/{date}", Reader, day),
        Route::get("/api/archive/{date}/chats", Reader, chats),
        Route::get("/api/archive/{date}/chats/{index}/messages", Reader, chat_messages),
        Route::get("/api/archive/{date}/messages", Reader, day_messages),
        Route::get("/api/sessions/today/all-messages", Reader, todays_messages),
    ]
}

pub fn date(day: Day) -> String {
    DAY_ZERO.saturating_add(jiff::SignedDuration::from_hours(24 * i64::from(day.0))).to_string()
}

/// Nothing once it is forgotten.
pub fn query(turn: &Turn) -> Option<&str> {
    Some(intake::own_words(&turn.accepted.as_ref()?.request.as_ref()?.text))
}

async fn days(State(runtime): State<Runtime>, Who(caller): Who) -> Reply {
    let days = runtime.days(&caller).await?.into_iter().map(|it| {
        json!({ "date": date(it.day), "summary": summary([&it.first]), "chatCount": it.chats, "exchangeCount": it.turns })
    });
    Ok(Json(json!({ "archives": Vec::from_iter(days) })))
}

/// A turn is in the archive from the moment that it is accepted, so this only counts.
async fn archive_now(State(runtime): State<Runtime>, Who(caller): Who) -> Reply {
    let today = runtime.today();
    let chats = runtime.days(&caller).await?.into_iter().find(|it| it.day == today).map_or(0, |it| it.chats);
    Ok(Json(json!({ "archived": chats, "date": date(today) })))
}

async fn day(State(runtime): State<Runtime>, Who(caller): Who, Path(date): Path<String>) -> Reply {
    let page = Page::of_date(&runtime, &caller, &date, None).await?;
    let chats = page.chats.iter().map(|chat| {
        let last = chat.turns.last().map(|turn| turn.ended.as_ref().map_or(asked_at(turn), |it| it.time.0));
        let exchanges = Vec::from_iter(chat.turns.iter().flat_map(|turn| page.exchange(turn)));
        let session = chat.turns.iter().find(|turn| query(turn).is_some()).and_then(session);
        merged([
            heading(chat),
            json!({ "id": chat.index, "sessionId": session, "endedAt": last, "exchanges": exchanges }),
        ])
    });
    let summary = summary(page.chats.iter().flat_map(|chat| &chat.turns));
    Ok(Json(json!({ "date": date, "summary": summary, "chats": Vec::from_iter(chats) })))
}

async fn chats(State(runtime): State<Runtime>, Who(caller): Who, Path(date): Path<String>) -> Reply {
    let page = Page::of_date(&runtime, &caller, &date, None).await?;
    Ok(Json(json!({ "chats": Vec::from_iter(page.chats.iter().map(heading)) })))
}

async fn chat_messages(
    State(runtime): State<Runtime>,
    Who(caller): Who,
    Path((date, index)): Path<(String, usize)>,
) -> Reply {
    Ok(Page::of_date(&runtime, &caller, &date, Some(index)).await?.messages())
}

async fn day_messages(State(runtime): State<Runtime>, Who(caller): Who, Path(date): Path<String>) -> Reply {
    Ok(Page::of_date(&runtime, &caller, &date, None).await?.messages())
}

async fn todays_messages(State(runtime): State<Runtime>, Who(caller): Who) -> Reply {
    Ok(Page::of(&runtime, &caller, runtime.today(), None).await?.messages())
}

/// Some chats of one day, for one reader.
struct Page {
    chats: Vec<Chat>,
    numbers: HashMap<TurnId, Value>,
}

impl Page {
    async fn of(runtime: &Runtime, caller: &Caller, day: Day, only: Option<usize>) -> Reply<Self> {
        let (chats, eras) = (runtime.chats(caller, day, only).await?, runtime.eras(caller).await?);
        let mut numbers = HashMap::new();
        for turn in chats.iter().flat_map(|chat| &chat.turns) {
            numbers.insert(turn.id, numbers::of(runtime, caller, &eras, turn)?);
        }
        Ok(Self { chats, numbers })
    }

    async fn of_date(runtime: &Runtime, caller: &Caller, text: &str, only: Option<usize>) -> Reply<Self> {
        let date = text.parse::<Date>().ok().filter(|date| date.to_string() == text);
        let date = date.ok_or_else(|| bad_request("invalid_date", "give a date as YYYY-MM-DD"))?;
        let day = u32::try_from(date.duration_since(DAY_ZERO).as_hours() / 24).unwrap_or(u32::MAX);
        let page = Self::of(runtime, caller, Day(day), only).await?;
        if page.chats.is_empty() {
            let message = format!("{date} has no such chat; /api/archive lists the days");
            return Err(Fault::new(StatusCode::NOT_FOUND, "archive_not_found", message));
        }
        Ok(page)
    }

    /// In the order that they were asked.
    fn messages(&self) -> Json<Value> {
        let turns = self.chats.iter().flat_map(|chat| chat.turns.iter().map(|turn| (chat.index, turn)));
        let mut turns = Vec::from_iter(turns);
        turns.sort_by_key(|(_, turn)| turn.accepted.as_ref().map(|accepted| accepted.number));
        let rows = turns.into_iter().filter_map(|(chat, turn)| {
            let labels = self.labels(turn);
            let row = json!({
                "query": query(turn)?, "text": turn.reply().unwrap_or_default(), "timestamp": asked_at(turn),
                "no": labels["globalMsgNum"], "chatIndex": chat, "sessionId": session(turn),
            });
            Some(merged([row, labels]))
        });
        let is_cut = self.chats.iter().any(|chat| chat.turns.len() < chat.turn_count)
            || self.chats.len() > 1 && self.chats[0].index > 0;
        Json(json!({ "messages": Vec::from_iter(rows), "truncated": is_cut }))
    }

    fn exchange(&self, turn: &Turn) -> Vec<Value> {
        let answer =
            turn.reply().zip(turn.ended.as_ref()).map(|(reply, ended)| ("assistant", reply, ended.time.0));
        let halves = query(turn).map(|query| ("user", query, asked_at(turn))).into_iter().chain(answer);
        let row = |(role, content, time)| json!({ "role": role, "content": content, "timestamp": time });
        halves.map(|half| merged([row(half), self.labels(turn)])).collect()
    }

    fn labels(&self, turn: &Turn) -> Value {
        let job = turn.tag.and_then(|tag| tag.job);
        let labels = json!({
            "clientJobId": job.map(|job| uuid(job.id.0)), "generation": job.map(|job| job.generation),
            "modelPreference": slots::of(turn),
            "attachments": Some(super::media::of(turn)).filter(|it| *it != json!([])),
        });
        merged([labels, self.numbers.get(&turn.id).cloned().unwrap_or_default()])
    }
}

fn heading(chat: &Chat) -> Value {
    json!({
        "index": chat.index, "summary": summary(&chat.turns), "exchangeCount": chat.turn_count,
        "startedAt": chat.turns.first().map(asked_at),
    })
}

/// The start of the first question. No model is asked for one.
fn summary<'a>(turns: impl IntoIterator<Item = &'a Turn>) -> &'a str {
    let first = turns.into_iter().find_map(query).and_then(|query| query.lines().next());
    cut(first.unwrap_or_default(), limits::SUMMARY_LETTERS).0
}

fn asked_at(turn: &Turn) -> u64 {
    turn.accepted.as_ref().map_or(0, |accepted| accepted.time.0)
}
