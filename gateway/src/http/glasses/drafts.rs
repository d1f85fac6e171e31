//! Prompt drafts: dictation in chunks. The app submits the text itself, as a query.

use axum::{
    body::Bytes,
    extract::State,
    http::StatusCode,
    response::{IntoResponse, Response},
};
use cos_actors::{Caller, NewMeeting, Runtime};
use cos_engine::{
    ids::{MeetingId, Time},
    journal::Journal,
    keys::SEALING_BYTES,
    limits::{CHUNK_BYTES, DICTATION_AUDIO_LIFETIME},
    meeting::{self, Kind, Meeting, Save, render},
};
use serde::Deserialize;
use serde_json::{Value, json};

use super::{bad_request, capture, hint, limits, merged};
use crate::http::{Access::Owner, Fault, Json, Path, Query, Reply, Route, Shape, Who};

pub fn routes() -> Vec<Route> {
    let routes = [
        Route::post("/api/prompt-drafts/start", Owner, start),
        Route::get("/api/prompt-drafts/{id}", Owner, get),
        Route::post("/api/prompt-drafts/{id}/chunks", Owner, put_chunk).with_body_bytes(CHUNK_BYTES),
        // Provisional words come from the stored chunks, so a peek always gets the protocol's "busy".
        Route::post("/api/prompt-drafts/{id}/peek", Owner, async || StatusCode::NO_CONTENT)
            .with_body_bytes(CHUNK_BYTES),
        Route::post("/api/prompt-drafts/{id}/finalize", Owner, finalize),
        Route::post("/api/prompt-drafts/{id}/retry", Owner, finalize),
        Route::post("/api/dictation/finalize", Owner, tidy),
    ];
    routes.map(|route| route.shaped(Shape::Reasoned)).into()
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Options {
    #[serde(deserialize_with = "hint")]
    recovery_id: Option<String>,
    #[serde(deserialize_with = "hint")]
    mode: Option<String>,
    chunk_index: Option<String>,
}

/// Starting again with a `recoveryId` gives the same draft.
async fn start(State(runtime): State<Runtime>, Who(caller): Who, body: Bytes) -> Reply {
    let random =
        || uuid::Builder::from_random_bytes(runtime.log().sealing().1.bytes()).into_uuid().to_string();
    let draft = Json::<Options>::parse_or_default(&body)?.recovery_id.unwrap_or_else(random);
    let new = NewMeeting { key: key(&draft)?, kind: Kind::Dictation, ..NewMeeting::default() };
    let id = runtime.begin_labelled(&caller, new, &draft).await.map_err(capture::fault)?;
    let started = json!({ "recoveryId": draft, "remapped": false });
    Ok(Json(merged([started, look(&runtime, &caller, id, progress).await?])))
}

async fn put_chunk(
    State(runtime): State<Runtime>,
    Who(caller): Who,
    Path(draft): Path<String>,
    Query(options): Query<Options>,
    audio: Bytes,
) -> Reply {
    let chunk = capture::chunk(options.chunk_index.as_deref(), limits::DRAFT_CHUNKS, audio, String::new())?;
    let stored = json!({ "chunkIndex": chunk.number, "acked": true, "chunkBytes": chunk.audio.len(), "transcriptPending": true });
    let id = find(&runtime, &caller, &draft).await?;
    runtime.put_chunk(&caller, id, chunk).await.map_err(capture::fault)?;
    Ok(Json(merged([stored, look(&runtime, &caller, id, progress).await?])))
}

async fn get(State(runtime): State<Runtime>, Who(caller): Who, Path(draft): Path<String>) -> Reply {
    let whole = |draft: &Meeting| {
        let chunks = draft.recording.range(0..limits::DRAFT_CHUNKS);
        let bytes = chunks
            .map(|(number, held)| (number.to_string(), held.chunk.place.bytes as usize - SEALING_BYTES));
        let more = json!({
            "v": 2, "createdAt": draft.begun.as_ref().map(|begun| begun.started.to_string()),
            "updatedAt": last_change(draft).to_string(), "chunkBytes": Value::from_iter(bytes), "chunkHashes": {},
            "text": draft.is_saved().then(|| render::plain(draft)),
        });
        merged([progress(draft), more])
    };
    Ok(Json(look(&runtime, &caller, runtime.labelled_meeting_id(&key(&draft)?), whole).await?))
}

async fn finalize(
    State(runtime): State<Runtime>,
    Who(caller): Who,
    Path(draft): Path<String>,
    body: Bytes,
) -> Reply<Response> {
    let mode = Json::<Options>::parse_or_default(&body)?.mode.unwrap_or("hq".into());
    let id = find(&runtime, &caller, &draft).await?;
    if look(&runtime, &caller, id, |draft| draft.recording.count()).await? == 0 {
        return Ok(StatusCode::NO_CONTENT.into_response());
    }
    let finished = capture::save(&runtime, &caller, id, Save::default(), |draft| {
        let text = json!({
            "text": render::plain(draft), "recovered": true, "chunkCount": draft.recording.count(),
            "actualQuality": "hq", "backend": capture::BACKEND, "degraded": !draft.transcript.is_readable(),
            "degradationReason": draft.transcript.first_flaw(),
        });
        draft.transcript.has_words().then(|| merged([progress(draft), text]))
    });
    Ok(match finished.await.map_err(|fault| fault.with("draftPreserved", true))? {
        Some(finished) => Json(merged([finished, json!({ "requestedMode": mode })])).into_response(),
        None => StatusCode::NO_CONTENT.into_response(),
    })
}

#[derive(Deserialize)]
struct Dictated {
    text: String,
    #[serde(default, deserialize_with = "hint")]
    surface: Option<String>,
}

/// No model rewrites the owner's words.
async fn tidy(Json(Dictated { text, surface }): Json<Dictated>) -> Reply {
    if text.trim().is_empty() {
        return Err(bad_request("empty", "the text is empty"));
    }
    Ok(Json(
        json!({ "text": text.trim(), "surface": surface.unwrap_or("message".into()), "polished": false }),
    ))
}

/// No meeting's key has a space, so the two cannot meet.
fn key(draft: &str) -> Reply<String> {
    Ok(format!("draft {}", capture::checked_label(draft, "invalid_draft_id")?))
}

async fn find(runtime: &Runtime, caller: &Caller, draft: &str) -> Reply<MeetingId> {
    look(runtime, caller, runtime.labelled_meeting_id(&key(draft)?), |draft| draft.id).await
}

async fn look<T: Send + 'static>(
    runtime: &Runtime,
    caller: &Caller,
    id: MeetingId,
    read: fn(&Meeting) -> T,
) -> Reply<T> {
    let unknown =
        || Fault::new(StatusCode::NOT_FOUND, "draft_not_found", "there is no such draft; start one");
    capture::look(runtime, caller, id, read).await?.ok_or_else(unknown)
}

fn progress(draft: &Meeting) -> Value {
    let status = match draft.state() {
        meeting::State::Open | meeting::State::Saving => "recording",
        meeting::State::Saved => "finalized",
        meeting::State::Failed | meeting::State::Forgotten => "error",
    };
    // Its audio stays at least this long, and its words until they are forgotten.
    let expires = draft.audio_expires().unwrap_or(last_change(draft).after(DICTATION_AUDIO_LIFETIME));
    json!({
        "draftId": draft.label, "status": status, "expiresAt": expires.to_string(),
        "receivedChunkIndexes": Vec::from_iter(capture::numbers(draft.recording.runs())),
        "missingChunks": Vec::from_iter(capture::numbers(draft.recording.gaps())),
    })
}

fn last_change(draft: &Meeting) -> Time {
    draft.recording.last_stored.max(draft.begun.as_ref().map(|begun| begun.started).unwrap_or_default())
}
