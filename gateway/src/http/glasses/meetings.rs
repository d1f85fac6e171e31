//! Recording a meeting, and getting back one that was left unsaved.

use std::ops::Range;

use axum::{
    body::Bytes,
    extract::State,
    http::{HeaderMap, StatusCode},
};
use cos_actors::{Caller, NewMeeting, Runtime};
use cos_engine::{
    ids::{MeetingId, Time},
    limits::{CHUNK_BYTES, MEETING_CHUNKS},
    meeting::{self, Job, Kind, Meeting, Save, Wishes},
    refusal::Error,
};
use serde::Deserialize;
use serde_json::{Value, json};

use super::{bad_request, capture, library, limits, merged, server_instance};
use crate::http::{Access::Owner, Fault, Json, Path, Query, Reply, Route, Shape, Who};

pub fn routes() -> Vec<Route> {
    let routes = [
        Route::post("/api/transcribe-stream", Owner, put_chunk).with_body_bytes(CHUNK_BYTES),
        Route::get("/api/meeting/sessions/{id}/status", Owner, status),
        Route::post("/api/meeting/save", Owner, save),
        Route::get(
            "/api/meeting/orphans",
            Owner,
            async |State(runtime): State<Runtime>, Who(caller): Who| {
                Reply::Ok(Json(orphans(&runtime, &caller).await?))
            },
        ),
        Route::post("/api/meeting/orphans/{id}/recover", Owner, recover),
    ];
    routes.map(|route| route.shaped(Shape::Reasoned)).into()
}

/// From a query string or a body.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Session {
    session_id: Option<String>,
    server_instance_id: Option<String>,
    title: Option<String>,
    chunk_index: Option<String>,
    elapsed: Option<f64>,
    start_time: Option<f64>,
    speaker: String,
}

impl Session {
    /// Audio that the phone kept for one server must not go to another.
    fn check_server(&self, runtime: &Runtime, headers: &HeaderMap) -> Reply<String> {
        let ours = server_instance(runtime);
        let pinned = headers.get("x-cos-server-instance").map(|pinned| pinned.as_bytes());
        let mut pins = pinned.into_iter().chain(self.server_instance_id.as_deref().map(str::as_bytes));
        if pins.all(|pin| pin.is_empty() || pin.eq_ignore_ascii_case(ours.as_bytes())) {
            return Ok(ours);
        }
        let message = "this recording belongs to another server; connect to that one";
        Err(Fault::new(StatusCode::CONFLICT, "server_instance_mismatch", message)
            .with("serverInstanceId", ours))
    }

    fn id(&self) -> Reply<&str> {
        let id = self
            .session_id
            .as_deref()
            .ok_or_else(|| bad_request("missing_session_id", "give `sessionId`"))?;
        capture::checked_label(id, "invalid_session_id")
    }

    fn save(&self, recover: bool) -> Save {
        Save {
            recover,
            wishes: Wishes { title: self.title.clone().unwrap_or_default(), ..Wishes::default() },
            ..Save::default()
        }
    }
}

/// It answers once the chunk is synced. Words cross chunks, so they come later, on the display stream.
async fn put_chunk(
    State(runtime): State<Runtime>,
    Who(caller): Who,
    headers: HeaderMap,
    Query(session): Query<Session>,
    audio: Bytes,
) -> Reply {
    let (server, label) = (session.check_server(&runtime, &headers)?, session.id()?);
    let speaker = Some(session.speaker.as_str()).filter(|name| !name.eq_ignore_ascii_case(library::NOBODY));
    let chunk = capture::chunk(
        session.chunk_index.as_deref(),
        MEETING_CHUNKS,
        audio,
        speaker.unwrap_or_default().into(),
    )?;
    let started = session
        .start_time
        .map(|time| Time(time as u64))
        .filter(|time| (Time(1)..=runtime.now()).contains(time));
    let (number, new) = (chunk.number, NewMeeting { key: label.into(), started, ..NewMeeting::default() });
    let id = runtime.begin_labelled(&caller, new, label).await.map_err(capture::fault)?;
    runtime.put_chunk(&caller, id, chunk).await.map_err(capture::fault)?;

    let hearing = capture::look(&runtime, &caller, id, move |meeting| {
        let is_heard = meeting.transcript.heard(&meeting.recording).iter().any(|run| run.contains(&number));
        let trouble = meeting.troubles.contains_key(&Job::Recognise).then_some("local_asr_unavailable");
        json!({ "asrCompleted": is_heard, "fallbackReason": trouble })
    });
    let stored = json!({
        "text": "", "canonical": false, "speaker": speaker.filter(|it| !it.is_empty()).unwrap_or(library::NOBODY),
        "chunkIndex": number, "elapsed": session.elapsed.unwrap_or_default() as u64, "sessionId": label,
        "serverInstanceId": server, "backend": capture::BACKEND, "asrProvider": capture::BACKEND,
    });
    Ok(Json(merged([stored, hearing.await?.into()])))
}

async fn status(
    State(runtime): State<Runtime>,
    Who(caller): Who,
    headers: HeaderMap,
    Path(label): Path<String>,
    Query(session): Query<Session>,
) -> Reply {
    let (server, id) = (session.check_server(&runtime, &headers)?, find(&runtime, &caller, &label).await?);
    let of_this_server = server.clone();
    let status =
        capture::look(&runtime, &caller, id, move |meeting| progress(meeting, &of_this_server)).await?;
    let mut status = status.unwrap_or_else(|| progress(&Meeting::default(), &server));
    (status["sessionId"], status["serverInstanceId"]) = (label.into(), server.into());
    Ok(Json(status))
}

async fn save(
    State(runtime): State<Runtime>,
    Who(caller): Who,
    headers: HeaderMap,
    Json(session): Json<Session>,
) -> Reply {
    let (server, id) =
        (session.check_server(&runtime, &headers)?, find(&runtime, &caller, session.id()?).await?);
    let was_saved =
        capture::look(&runtime, &caller, id, Meeting::is_saved).await?.filter(|was_saved| *was_saved);
    let receipt =
        capture::save(&runtime, &caller, id, session.save(false), move |it| receipt(it, &server)).await?;
    let mut receipt = receipt.unwrap_or_default();
    if was_saved.is_some() {
        receipt["replayed"] = true.into();
    }
    Ok(Json(receipt))
}

/// The meetings that wait for the owner: those that their client left, and those that failed.
pub async fn orphans(runtime: &Runtime, caller: &Caller) -> Result<Value, Error> {
    let reader = caller.clone();
    let rows = runtime.unfinished_meetings(caller, move |meeting, now| {
        let (name, recording) = (capture::name(meeting, &reader), &meeting.recording);
        let idle = now.since(recording.last_stored).as_secs();
        let (list, row) = match meeting.state() {
            _ if meeting.kind() != Kind::Meeting => return None,
            meeting::State::Saving => ("recovering", json!(name)),
            meeting::State::Failed => (
                "items",
                json!({
                    "sessionId": name, "dirName": name, "quarantinedAt": recording.last_stored.to_string(),
                    "ageHours": idle / 3600, "chunkFiles": recording.count(), "bytes": recording.bytes,
                    "reason": meeting.problems(now).first(), "expiresAt": null, "recovered": false,
                }),
            ),
            _ if meeting.is_stranded(now) => (
                "stranded",
                json!({
                    "sessionId": name, "idleMinutes": idle / 60, "chunks": recording.count(),
                    "capturedMinutes": capture::minutes(meeting.transcript.duration_ms()),
                    "promotesAt": meeting.saves_at().map(|time| time.to_string()),
                }),
            ),
            _ => return None,
        };
        Some((list, row))
    });
    let rows = rows.await?;
    let [items, stranded, recovering] = ["items", "stranded", "recovering"]
        .map(|list| Vec::from_iter(rows.iter().flatten().filter(|row| row.0 == list).map(|row| &row.1)));
    Ok(json!({
        "count": items.len(), "strandedCount": stranded.len(), "items": items, "stranded": stranded,
        "recovering": recovering, "recoveringProgress": {},
    }))
}

async fn recover(
    State(runtime): State<Runtime>,
    Who(caller): Who,
    Path(label): Path<String>,
    body: Bytes,
) -> Reply<(StatusCode, Json<Value>)> {
    let session: Session = Json::parse_or_default(&body)?;
    let (server, id) = (server_instance(&runtime), find(&runtime, &caller, &label).await?);
    let found = capture::look(&runtime, &caller, id, move |it| {
        (it.state(), it.recording.count(), receipt(it, &server))
    });
    match found.await? {
        None => Err(Fault::new(StatusCode::NOT_FOUND, "orphan_not_found", "there is no such meeting")),
        Some((_, 0, _)) => {
            Err(Fault::new(StatusCode::UNPROCESSABLE_ENTITY, "no_chunk_audio", "it has no audio"))
        }
        Some((meeting::State::Saved, _, receipt)) => {
            Ok((StatusCode::OK, Json(json!({ "accepted": false, "alreadySaved": true, "receipt": receipt }))))
        }
        Some((_, chunks, _)) => {
            runtime.save_meeting(&caller, id, session.save(true)).await.map_err(capture::fault)?;
            let note = "It is saved once it has been transcribed.";
            Ok((
                StatusCode::ACCEPTED,
                Json(json!({ "accepted": true, "sessionId": label, "chunkFiles": chunks, "note": note })),
            ))
        }
    }
}

/// By the caller's own label or, for another endpoint's meeting, by cos's id.
async fn find(runtime: &Runtime, caller: &Caller, name: &str) -> Reply<MeetingId> {
    let own = runtime.meeting_id(caller, capture::checked_label(name, "invalid_session_id")?);
    match name.parse() {
        Ok(id) if capture::look(runtime, caller, own, |_| ()).await?.is_none() => Ok(id),
        _ => Ok(own),
    }
}

fn progress(meeting: &Meeting, server: &str) -> Value {
    let (recording, heard) = (&meeting.recording, meeting.transcript.heard(&meeting.recording));
    let both_ends = |runs: &[Range<u32>]| Vec::from_iter(runs.iter().map(|run| [run.start, run.end - 1]));
    let heard_count: usize = heard.iter().map(Range::len).sum();
    let state = match meeting.receipt {
        Some(_) if meeting.is_saved() => "saved",
        _ if recording.count() == 0 => "missing",
        _ => "active",
    };
    json!({
        "state": state, "receivedRanges": both_ends(&recording.runs()), "receivedCount": recording.count(),
        "asrCompletedRanges": both_ends(&heard), "asrCompletedCount": heard_count,
        "canonicalRanges": both_ends(&heard), "canonicalCount": heard_count,
        "maxChunkIndex": i64::from(recording.end()) - 1,
        "lastActivityAt": (recording.count() > 0).then(|| recording.last_stored.to_string()),
        "retainedUntil": meeting.audio_expires().map(|time| time.to_string()),
        "saveReceipt": receipt(meeting, server),
    })
}

fn receipt(meeting: &Meeting, server: &str) -> Option<Value> {
    let receipt = meeting.receipt.as_ref()?;
    let missing: usize = receipt.gaps.iter().map(Range::len).sum();
    let (received, expected) = (receipt.chunks as usize, receipt.chunks as usize + missing);
    Some(json!({
        "receiptVersion": 1, "serverInstanceId": server, "saved": true, "revision": receipt.revision,
        "filepath": meeting.filing.path.as_deref(), "filename": library::filename(meeting),
        "durationMin": capture::minutes(receipt.duration_ms), "domain": library::DOMAIN,
        "transcriptionQuality": "streaming",
        "transferIntegrity": {
            "completeness": 100 * received / expected.max(1), "received": received, "expected": expected,
            "missingChunks": missing,
            "missingIndices": Vec::from_iter(capture::numbers(receipt.gaps.clone()).take(limits::NAMED_GAPS)),
        },
    }))
}
