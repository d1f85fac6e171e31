//! The notes, as the app's memories and threads. A thread is a note of that type, and a memory any other but a meeting.

use axum::{extract::State, http::StatusCode};
use cos_actors::{Caller, Runtime};
use cos_engine::{
    ports::memory::{self, Hit, Memory, Note},
    refusal::{Error, Refusal},
};
use jiff::civil::Date;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{bad_request, cut, hint, library::DOMAIN, limits};
use crate::http::{Access::Owner, Fault, Json, Path, Query, Reply, Route, Who};

const THREAD: &str = "thread";
const NO_MEMORIES: [&str; 3] = [THREAD, "meeting", "template"];
const RESOLVED: [&str; 6] = ["resolved", "done", "closed", "complete", "completed", "archived"];
const STALE_DAYS: i64 = 14;
const DAY_SECONDS: i64 = 86_400;

pub fn routes() -> Vec<Route> {
    vec![
        Route::get("/api/context/status", Owner, status),
        Route::get("/api/memory", Owner, memories),
        Route::get("/api/memory/overview", Owner, overview),
        Route::get("/api/memory/search", Owner, |state, who, asked| search(state, who, asked, of_memories())),
        Route::get("/api/memory/{id}", Owner, one_memory),
        Route::get("/api/threads", Owner, threads),
        Route::get("/api/threads/search", Owner, |state, who, asked| search(state, who, asked, of_threads())),
        Route::get("/api/threads/{id}", Owner, one_thread),
    ]
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Selection {
    #[serde(deserialize_with = "hint")]
    limit: Option<usize>,
    #[serde(deserialize_with = "hint")]
    days: Option<u16>,
    q: String,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Standing {
    Active,
    Stale,
    Resolved,
}

async fn status(State(runtime): State<Runtime>, Who(caller): Who) -> Reply {
    let look = |memory: &dyn Memory| Ok((memory.overview(), memory.search(&of_threads())?));
    let ((overview, threads), today) = (runtime.memory(&caller, look).await?, today(&runtime));
    let (available, [active, stale, resolved]) = (overview.is_available, counts(&threads.hits, today));
    let state = if available { "ready" } else { "unavailable" };
    let memories: usize =
        overview.kinds.iter().filter(|(kind, _)| is_memory(kind)).map(|(_, count)| count).sum();
    Ok(Json(json!({
        "available": available, "protocol": 1, "state": state, "source": "files",
        "memory": { "available": available, "total": memories, "state": state },
        "threads": {
            "available": available, "total": threads.total, "active": active, "stale": stale, "resolved": resolved,
            "state": state,
        },
    })))
}

async fn overview(State(runtime): State<Runtime>, Who(caller): Who) -> Reply {
    let mut overview = runtime.memory(&caller, |memory| Ok(memory.overview())).await?;
    overview.kinds.retain(|kind, _| is_memory(kind));
    let total: usize = overview.kinds.values().sum();
    Ok(Json(
        json!({ "available": overview.is_available, "collection": "notes", "total": total, "by_type": overview.kinds }),
    ))
}

async fn memories(State(runtime): State<Runtime>, Who(caller): Who, Query(asked): Query<Selection>) -> Reply {
    let days = i64::from(asked.days.unwrap_or(limits::MEMORY_DAYS));
    let since = today(&runtime).checked_sub(jiff::Span::new().days(days)).ok().map(|date| date.to_string());
    let limit = Some(asked.limit.unwrap_or(limits::DEFAULT_MEMORIES).min(limits::LISTED_NOTES));
    let query = memory::Query { since, limit, ..of_memories() };
    let hits = look(&runtime, &caller, move |memory| Ok(memory.search(&query)?.hits)).await?;
    Ok(Json(hits.iter().map(|hit| memory_row(hit, &hit.snippet, &[])).collect()))
}

async fn one_memory(State(runtime): State<Runtime>, Who(caller): Who, Path(id): Path<String>) -> Reply {
    let Note { about, text, links, .. } = note(&runtime, &caller, id, is_memory).await?;
    Ok(Json(memory_row(&about, &text, &links)))
}

async fn threads(State(runtime): State<Runtime>, Who(caller): Who, Query(asked): Query<Selection>) -> Reply {
    let limit = asked.limit.unwrap_or(limits::DEFAULT_THREADS).min(limits::LISTED_NOTES);
    let read = move |memory: &dyn Memory| {
        let all = memory.search(&of_threads())?.hits;
        // One may have been deleted since.
        Ok((Vec::from_iter(all.iter().take(limit).filter_map(|hit| memory.note(&hit.source).ok())), all))
    };
    let ((notes, all), today) = (look(&runtime, &caller, read).await?, today(&runtime));
    let [active, stale, resolved] = counts(&all, today);
    Ok(Json(json!({
        "generated_at": runtime.now().to_string(), "active_count": active, "stale_count": stale, "resolved_count": resolved,
        "threads": Vec::from_iter(notes.iter().map(|note| thread_row(note, today))),
    })))
}

async fn one_thread(State(runtime): State<Runtime>, Who(caller): Who, Path(id): Path<String>) -> Reply {
    Ok(Json(thread_row(&note(&runtime, &caller, id, |kind| kind == THREAD).await?, today(&runtime))))
}

async fn search(
    State(runtime): State<Runtime>,
    Who(caller): Who,
    Query(asked): Query<Selection>,
    of: memory::Query,
) -> Reply {
    if asked.q.trim().chars().count() < 2 {
        return Err(bad_request("invalid_query", "give `q` at least 2 characters"));
    }
    let limit = Some(asked.limit.unwrap_or(limits::DEFAULT_MEMORIES).min(limits::LISTED_NOTES));
    let kind = if of.other_than.is_empty() { THREAD } else { "memory" };
    let query = memory::Query { words: Some(asked.q), limit, ..of };
    let found = look(&runtime, &caller, move |memory| memory.search(&query)).await?;
    let row = |hit: &Hit| {
        let how = match (hit.keyword_score > 0.0, hit.semantic_score > 0.0) {
            (true, true) => "both",
            (false, true) => "semantic",
            _ => "keyword",
        };
        json!({
            "id": hit.id, "title": hit.title, "snippet": hit.snippet, "kind": kind, "keywordScore": hit.keyword_score,
            "semanticScore": hit.semantic_score, "match": how,
        })
    };
    let count = |score: fn(&Hit) -> f32| found.hits.iter().filter(|hit| score(hit) > 0.0).count();
    Ok(Json(json!({
        "hits": Vec::from_iter(found.hits.iter().map(row)), "keywordCount": count(|hit| hit.keyword_score),
        "semanticCount": count(|hit| hit.semantic_score), "semanticAvailable": found.is_fused,
    })))
}

async fn look<T: Send + 'static>(
    runtime: &Runtime,
    caller: &Caller,
    request: impl FnOnce(&dyn Memory) -> Result<T, Refusal> + Send + 'static,
) -> Reply<T> {
    let found =
        runtime.memory(caller, |memory| memory.overview().is_available.then(|| request(memory)).transpose());
    let advice = "the notes folder cannot be opened; `cos status` says why";
    found.await?.ok_or_else(|| Fault::new(StatusCode::SERVICE_UNAVAILABLE, "notes_unavailable", advice))
}

async fn note(runtime: &Runtime, caller: &Caller, id: String, is_wanted: fn(&str) -> bool) -> Reply<Note> {
    match runtime.memory(caller, move |memory| memory.note(&id)).await {
        Ok(note) if is_wanted(&note.about.kind) => Ok(note),
        Ok(_) | Err(Error::Refused(Refusal::NotInNotes(_))) => {
            Err(Fault::new(StatusCode::NOT_FOUND, "not_found", "there is no such note; list them again"))
        }
        Err(other) => Err(other.into()),
    }
}

fn of_memories() -> memory::Query {
    memory::Query {
        kind: Some("note".into()),
        other_than: NO_MEMORIES.map(Into::into).into(),
        ..Default::default()
    }
}

fn of_threads() -> memory::Query {
    memory::Query { kind: Some(THREAD.into()), limit: Some(usize::MAX), ..Default::default() }
}

fn is_memory(kind: &str) -> bool {
    !NO_MEMORIES.contains(&kind)
}

fn memory_row(hit: &Hit, content: &str, links: &[Hit]) -> Value {
    json!({
        "id": hit.id, "type": hit.kind, "summary": hit.title, "content": cut(content, limits::ANSWER_LETTERS).0,
        "created_at": hit.date, "domain": domain(hit), "reference_available": true,
        "refs": Vec::from_iter([hit].into_iter().chain(links).map(|it| &it.source)),
    })
}

/// Its meetings and its people are the notes of those types that it links to, or that link to it.
fn thread_row(Note { about, text, links, backlinks, .. }: &Note, today: Date) -> Value {
    let linked = |kind: &str| {
        let mut notes = Vec::from_iter(links.iter().chain(backlinks).filter(|note| note.kind == kind));
        notes.sort_by_key(|note| (&note.date, &note.source));
        notes.dedup();
        notes
    };
    let (meetings, standing) = (linked("meeting"), standing(about, today));
    let dates = || meetings.iter().map(|meeting| &meeting.date).chain([&about.date]);
    json!({
        "id": about.id, "name": about.title, "domain": domain(about), "is_manual": true, "topics": about.tags,
        "meeting_count": meetings.len(), "first_seen": dates().min(), "last_seen": dates().max(), "velocity": "",
        "age_days": age_days(about, today), "is_stale": standing == Standing::Stale, "is_resolved": standing == Standing::Resolved,
        "meetings": Vec::from_iter(meetings.iter().map(|it| json!({ "name": it.title, "date": it.date }))),
        "manual_updates": [{ "content": cut(text, limits::THREAD_LETTERS).0, "timestamp": about.date, "source": about.source }],
        "stakeholders": Vec::from_iter(linked("person").iter().map(|it| &it.title)), "milestones": [], "sources": [about.source],
    })
}

fn domain(hit: &Hit) -> &str {
    if hit.category.is_empty() { DOMAIN } else { &hit.category }
}

fn counts(threads: &[Hit], today: Date) -> [usize; 3] {
    [Standing::Active, Standing::Stale, Standing::Resolved]
        .map(|wanted| threads.iter().filter(|thread| standing(thread, today) == wanted).count())
}

/// A thread that states its status is taken at its word.
fn standing(thread: &Hit, today: Date) -> Standing {
    match thread.status.as_str() {
        status if RESOLVED.contains(&status) => Standing::Resolved,
        "stale" => Standing::Stale,
        "" if age_days(thread, today) > STALE_DAYS => Standing::Stale,
        _ => Standing::Active,
    }
}

fn age_days(hit: &Hit, today: Date) -> i64 {
    hit.date.parse().map_or(0, |date: Date| today.duration_since(date).as_secs().max(0) / DAY_SECONDS)
}

fn today(runtime: &Runtime) -> Date {
    runtime.now().timestamp().to_zoned_datetime(runtime.time_zone().clone()).date()
}
