//! What a display that is only glanced at shows.

use axum::{extract::State, http::StatusCode};
use cos_actors::Runtime;
use cos_engine::{
    turn::Turn,
    view::{Body, Card, CardKind, View},
};
use serde_json::json;
use unicode_normalization::{UnicodeNormalization, char::is_combining_mark};

use super::{frames, opening, status::Activity};
use crate::{
    http::{Fault, Json, Reply, Who},
    limits,
};

pub async fn glance(State(runtime): State<Runtime>, Who(caller): Who) -> Reply {
    let (screen, activity) = (runtime.screen(&caller).await?, Activity::read(&runtime, &caller).await?);
    let card = screen.views.iter().rev().find_map(|view| match view.body.as_deref()? {
        Body::Card(card) => Some((view, card)),
        _ => None,
    });
    let of_turn = |turn: &Turn| (frames::task(turn), turn.last_word().unwrap_or_default());
    let (task, next) = card
        .map(|(_, card)| of_card(card))
        .or_else(|| screen.views.iter().rev().find_map(of_guide))
        .or_else(|| activity.turn.as_ref().map(of_turn))
        .unwrap_or_default();
    let alert = card.map(|(_, card)| &*card.alert).or(activity.reason()).unwrap_or_default();
    let now = runtime.now().timestamp().to_zoned_datetime(runtime.time_zone().clone());
    let card = card.map(|(view, it)| {
        json!({
            "id": view.id.to_string(), "kind": it.kind, "title": it.title, "detail": it.detail, "alert": it.alert,
            "options": it.options, "reason": it.reason, "expires_at": view.expires().map(|time| time.to_string()),
        })
    });
    let fields = json!({
        "state": activity.state, "task": field(&task), "next": field(&next), "alert": field(alert),
        "model": field(&activity.model), "ts": now.strftime("%H:%M").to_string(),
    });
    Ok(Json(json!({ "card": card, "fields": fields, "art": null })))
}

pub async fn art() -> Fault {
    Fault::new(StatusCode::NOT_FOUND, "no_picture", "there is no picture; cos draws none")
}

/// Its `task` and its `next`.
fn of_card(card: &Card) -> (String, String) {
    let label = match card.kind {
        CardKind::NeedsYou => "NEEDS YOU",
        CardKind::Now => "NOW",
        CardKind::WaitingOn => "WAITING",
        CardKind::Eod => "EOD",
    };
    let options = ('A'..).zip(&card.options).map(|(letter, option)| format!("{letter}: {option}"));
    let next =
        if card.detail.is_empty() { options.collect::<Vec<_>>().join(" / ") } else { card.detail.clone() };
    (format!("{label}: {}", card.title), next)
}

/// A checklist that is all done leaves the display to other things.
fn of_guide(view: &View) -> Option<(String, String)> {
    match view.body.as_deref()? {
        Body::Checklist { title, .. } => {
            Some((title.clone(), view.items().find(|(.., done)| !done)?.1.into()))
        }
        Body::Steps { title, steps } => Some((title.clone(), steps.get(view.progress as usize)?.clone())),
        Body::Question(it) => Some((it.question.clone(), it.choices.join(" / "))),
        Body::Page { .. } | Body::Card(_) => None,
    }
}

/// The panel's font has only ASCII, so accents are dropped and other letters become question marks.
fn field(text: &str) -> String {
    let plain = |letter: char| match letter {
        ' '..='~' => letter,
        '‘' | '’' => '\'',
        '“' | '”' => '"',
        '–' | '—' => '-',
        _ => '?',
    };
    let line = opening(text, 2 * limits::GLANCE_FIELD_LETTERS);
    line.nfkd()
        .filter(|letter| !is_combining_mark(*letter))
        .map(plain)
        .take(limits::GLANCE_FIELD_LETTERS)
        .collect()
}
