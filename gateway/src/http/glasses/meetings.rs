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

use super::{bad_request, capture, hint, library, limits, merged, server_instance};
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
    #[serde(deserialize_with = "hint")]
    server_instance_id: Option<String>,
    #[serde(deserialize_with = "hint")]
    title: Option<String>,
    chunk_index: Option<String>,
    #[serde(deserialize_with = "hint")]
    elapsed: Option<f64>,
    #[serde(deserialize_with = "hint")]
    start_time: Option<f64>,
    #[serde(deserialize_with = "hint")]
    speaker: Option<String>,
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

    /// The title is part of a receipt's `filename`, so only the client's first save may set it.
    async fn save(&self, runtime: &Runtime, caller: &Caller, id: MeetingId) -> Result<Save, Error> {
        let is_first = capture::look(runtime, caller, id, Meeting::was_saved_on_request).await? != Some(true);
        let title = self.title.clone().filter(|_| is_first).unwrap_or_default();
        Ok(Save { wishes: Wishes { title, ..Wishes::default() }, ..Save::default() })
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
    let speaker = session.speaker.as_deref().filter(|name| !name.eq_ignore_ascii_case(library::NOBODY));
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
        "text": "", "canonical": false, "speaker": speaker.unwrap_or(library::NOBODY),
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
    let status = capture::look_even_if_forgotten(&runtime, &caller, id, move |meeting| {
        progress(meeting, &of_this_server)
    })
    .await?;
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
    let (save, read) = (session.save(&runtime, &caller, id).await?, move |it: &Meeting| receipt(it, &server));
    let earlier = capture::look(&runtime, &caller, id, read.clone()).await?.flatten();
    let mut receipt = capture::save(&runtime, &caller, id, save, read).await?.ok_or_else(|| {
        Fault::new(StatusCode::CONFLICT, "save_in_progress", "more chunks came meanwhile; save again")
    })?;
    if earlier.as_ref() == Some(&receipt) {
        receipt["replayed"] = true.into();
    }
    Ok(Json(receipt))
}

/// The meetings that wait for the owner: those that their client left, and those that failed.
pub async fn orphans(runtime: &Runtime, caller: &Caller) -> Result<Value, Error> {
    let rows = runtime.unfinished_meetings(caller, |meeting, now| {
        let (name, recording) = (capture::name(meeting), &meeting.recording);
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
            let save = Save { recover: true, ..session.save(&runtime, &caller, id).await? };
            runtime.save_meeting(&caller, id, save).await.map_err(capture::fault)?;
            let note = "It is saved once it has been transcribed.";
            Ok((
                StatusCode::ACCEPTED,
                Json(json!({ "accepted": true, "sessionId": label, "chunkFiles": chunks, "note": note })),
            ))
        }
    }
}

/// By its label or, for a meeting that came by another face, by cos's id.
async fn find(runtime: &Runtime, caller: &Caller, name: &str) -> Reply<MeetingId> {
    let labelled = runtime.labelled_meeting_id(capture::checked_label(name, "invalid_session_id")?);
    match name.parse() {
        Ok(id) if capture::look_even_if_forgotten(runtime, caller, labelled, |_| ()).await?.is_none() => {
            Ok(id)
        }
        _ => Ok(labelled),
    }
}

fn progress(meeting: &Meeting, server: &str) -> Value {
    let (recording, heard) = (&meeting.recording, meeting.transcript.heard(&meeting.recording));
    let both_ends = |runs: &[Range<u32>]| Vec::from_iter(runs.iter().map(|run| [run.start, run.end - 1]));
    let count = |runs: &[Range<u32>]| runs.iter().map(Range::len).sum::<usize>();
    let decoded = meeting.transcript.decoded(recording);
    let state = match meeting.state() {
        meeting::State::Saved => "saved",
        meeting::State::Forgotten => "closed",
        _ if recording.count() == 0 => "missing",
        _ => "active",
    };
    json!({
        "state": state, "receivedRanges": both_ends(&recording.runs()), "receivedCount": recording.count(),
        "asrCompletedRanges": both_ends(&heard), "asrCompletedCount": count(&heard),
        "canonicalRanges": both_ends(&decoded), "canonicalCount": count(&decoded),
        "maxChunkIndex": i64::from(recording.end()) - 1,
        "lastActivityAt": (recording.count() > 0).then(|| recording.last_stored.to_string()),
        "retainedUntil": meeting.audio_expires().filter(|_| !meeting.is_discarded).map(|time| time.to_string()),
        "saveReceipt": receipt(meeting, server),
    })
}

/// The app deletes its own copy on seeing one.
fn receipt(meeting: &Meeting, server: &str) -> Option<Value> {
    let is_void = matches!(meeting.state(), meeting::State::Failed | meeting::State::Forgotten);
    let receipt = meeting.receipt.as_ref().filter(|_| !is_void)?;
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
