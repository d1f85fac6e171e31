//! The meetings that have been saved.

use axum::{extract::State, http::StatusCode};
use cos_actors::Runtime;
use cos_engine::meeting::{
    self, Meeting,
    notes::{Item, Notes},
    render,
};
use serde::Deserialize;
use serde_json::{Value, json};

use super::{archive, capture, cut, hint, limits, merged};
use crate::http::{Access::Owner, Fault, Json, Query, Reply, Route, Shape, Who};

/// The app files meetings under domains, and cos has only one.
pub const DOMAIN: &str = "personal";
/// The app's name for a speaker who is not known.
pub const NOBODY: &str = "Unknown";
const LETTERS_PER_PAGE: usize = 400;

pub fn routes() -> Vec<Route> {
    let routes =
        [Route::get("/api/meetings", Owner, list), Route::get("/api/meetings/detail", Owner, detail)];
    routes.map(|route| route.shaped(Shape::Reasoned)).into()
}

/// The app names a meeting by this. It holds the meeting's id, so no file is ever looked for.
pub fn filename(meeting: &Meeting) -> String {
    format!("{}.{}.md", render::file_stem(meeting).rsplit('/').next().unwrap_or_default(), meeting.id)
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Selection {
    #[serde(deserialize_with = "hint")]
    limit: Option<usize>,
    #[serde(deserialize_with = "hint")]
    month: Option<String>,
    #[serde(deserialize_with = "hint")]
    day: Option<String>,
    filename: String,
}

async fn list(State(runtime): State<Runtime>, Who(caller): Who, Query(selection): Query<Selection>) -> Reply {
    let Selection { limit, month, day, .. } = selection;
    let limit = limit.unwrap_or(limits::DEFAULT_MEETINGS).min(limits::LISTED_MEETINGS);
    let (month, day) = (month.unwrap_or_default(), day.unwrap_or_default());
    let in_month = month.clone();
    let is_wanted = move |it| [&month, &day].iter().all(|start| archive::date(it).starts_with(*start));
    let row = move |meeting: &Meeting| {
        let Notes { summary, decisions, actions, .. } = meeting.noting.notes.clone().unwrap_or_default();
        let letters = summary.len() + meeting.transcript.lines().map(|line| line.text.len()).sum::<usize>();
        let counts = json!({
            "sessionId": capture::name(meeting), "recordId": meeting.id, "librarySource": "cos",
            "mutable": false, "detailCharEstimate": letters, "estimatedDetailPages": letters.div_ceil(LETTERS_PER_PAGE),
            "topicCount": 0, "decisionCount": decisions.len(), "actionCount": actions.len(),
            "attendeeCount": meeting.speakers().len(),
        });
        let is_lost = meeting.state() == meeting::State::Failed && !meeting.transcript.has_words();
        (meeting.receipt.is_some() && !is_lost).then(|| merged([heading(meeting), counts]))
    };
    let calendar = runtime.meeting_calendar(&caller, is_wanted, limit, row).await?;
    let dates = Vec::from_iter(calendar.days.into_iter().rev().map(archive::date));
    let mut months = Vec::from_iter(dates.iter().filter_map(|date| Some(date.rsplit_once('-')?.0)));
    months.dedup();
    Ok(Json(json!({
        "months": months, "days": Vec::from_iter(dates.iter().filter(|date| date.starts_with(&in_month))),
        "source": "cos", "layout": "single", "meetingCount": calendar.meetings.len(), "meetings": calendar.meetings,
    })))
}

async fn detail(
    State(runtime): State<Runtime>,
    Who(caller): Who,
    Query(selection): Query<Selection>,
) -> Reply {
    let unknown = || {
        Fault::new(StatusCode::NOT_FOUND, "meeting_not_found", "there is no such meeting; list them again")
    };
    let id = selection.filename.rsplit('.').nth(1).and_then(|id| id.parse().ok()).ok_or_else(unknown)?;
    let detail = capture::look(&runtime, &caller, id, |meeting| {
        let Notes { summary, decisions, actions, .. } = meeting.noting.notes.clone().unwrap_or_default();
        let lines = meeting
            .transcript
            .lines()
            .map(|it| format!("[{}]: {}", it.speaker.as_deref().unwrap_or(NOBODY), it.text));
        let markdown = render::markdown(meeting);
        let (source, is_cut) = cut(&markdown, limits::ANSWER_LETTERS);
        let detail = json!({
            "summary": summary, "topics": [], "decisions": Vec::from_iter(decisions.iter().map(|it| &it.text)),
            "actionItems": Vec::from_iter(actions.iter().map(action)), "attendees": meeting.speakers(),
            "transcript": Vec::from_iter(lines).join("\n"), "sourceContent": source, "sourceTruncated": is_cut,
        });
        merged([heading(meeting), detail])
    });
    Ok(Json(detail.await?.ok_or_else(unknown)?))
}

fn heading(meeting: &Meeting) -> Value {
    let (started, minutes) = (meeting.started(), capture::minutes(meeting.transcript.duration_ms()));
    json!({
        "filename": filename(meeting), "title": if meeting.title.is_empty() { "Meeting" } else { &meeting.title },
        "date": started.date().to_string(), "month": started.strftime("%Y-%m").to_string(),
        "domain": DOMAIN, "domainAbbr": "P", "source": "cos",
        "duration": format!("{minutes} minute{}", if minutes == 1 { "" } else { "s" }),
    })
}

fn action(Item { text, owner, due, .. }: &Item) -> String {
    let remarks = Vec::from_iter([owner, due].into_iter().flatten().map(String::as_str)).join(", ");
    if remarks.is_empty() { text.clone() } else { format!("{text} ({remarks})") }
}
