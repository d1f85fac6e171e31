//! What the server can do. The app turns its features on and off by these flags.

use axum::{extract::State, http::StatusCode};
use cos_actors::Runtime;
use cos_engine::{
    endpoint::{Rights, Role},
    limits::{ATTACHMENT_BYTES, ATTACHMENTS_PER_TURN, IDLE_MEETING, TICKET_LIFETIME, UPLOAD_PIECE_BYTES},
    ports::{agent::Cli, speech::Readiness},
};
use serde_json::{Value, json};

use super::{capture, display, meetings, merged, questions, server_instance, slots};
use crate::http::{Access, Json, Reply, Route, Who};

pub fn routes() -> Vec<Route> {
    vec![
        Route::get("/api/health", Access::Optional, health),
        Route::get("/api/models", Access::Endpoint, models),
    ]
}

/// Anybody can read it, so it names no model, and only the owner is told of unsaved meetings.
async fn health(State(runtime): State<Runtime>, who: Option<Who>) -> Reply<(StatusCode, Json<Value>)> {
    let is_serving = runtime.is_serving();
    let hearing = if is_serving { runtime.hearing().await? } else { None };
    let captures = match who.filter(|who| who.0.rights.is_the_owner() && is_serving) {
        Some(Who(owner)) => captures(meetings::orphans(&runtime, &owner).await?),
        None => Value::Null,
    };
    let word = |up, down| if is_serving { up } else { down };
    let health = json!({
        "status": word("ok", "degraded"), "server": word("ok", "degraded"), "mode": "standalone",
        "server_version": env!("CARGO_PKG_VERSION"),
        "server_instance_id": server_instance(&runtime),
        "boot_id": display::boot_id(&runtime),
        "uptime_seconds": runtime.now().since(runtime.boot().time).as_secs(),
        "durable_query_jobs": {
            "configured": true, "enabled": true, "protocolVersion": 1, "state": word("ready", "degraded"),
        },
        "readiness": {
            "status": word("ready", "degraded"), "admissions": word("open", "closed"),
            "whisper": if hearing.is_some() { "ready" } else { "degraded" }, "localTts": "unavailable", "speakerId": "unavailable",
        },
        "voice": { "available": false, "hasKey": false, "localReady": false, "engine": null },
        "mediaLimits": {
            "videoMaxBytes": if runtime.takes_media().1 { ATTACHMENT_BYTES } else { 0 },
            "otherMaxBytes": ATTACHMENT_BYTES, "chunkedUploadEnabled": true, "chunkBytes": UPLOAD_PIECE_BYTES,
            "chunkedMaxBytes": ATTACHMENT_BYTES,
        },
        "permissionBroker": { "enabled": true, "mode": "all" },
    });
    let status = if is_serving { StatusCode::OK } else { StatusCode::SERVICE_UNAVAILABLE };
    let device = Rights { role: Role::Device, may_answer: true };
    Ok((status, Json(merged([health, captures, flags(&runtime, device, hearing)]))))
}

fn captures(orphans: Value) -> Value {
    json!({
        "unsaved_captures": { "count": orphans["count"], "items": orphans["items"] },
        "stranded_captures": { "count": orphans["strandedCount"], "items": orphans["stranded"] },
    })
}

async fn models(State(runtime): State<Runtime>, Who(caller): Who) -> Reply {
    let models = json!({
        "source": "configuration", "refreshedAt": runtime.now().to_string(), "autoUpdates": false,
        "selectionPolicy": "configured", "options": slots::options(&runtime.status(&caller).await?),
        "serverInstanceId": server_instance(&runtime),
        "cursorReady": runtime.has_agent(Cli::Cursor),
        "cursor": { "source": "none", "options": [] }, "ollamaReady": false,
        "displayStreamTicket": runtime.ticket(&caller),
    });
    Ok(Json(merged([models, flags(&runtime, caller.rights, runtime.hearing().await?)])))
}

/// Both routes have them all, since the app reads some from each.
fn flags(runtime: &Runtime, rights: Rights, hearing: Option<Readiness>) -> Value {
    // Only a recording starts the download of a model, so the app must not wait for one.
    let is_hearing = hearing.is_some();
    // Audio is taken and kept even while the recogniser is down.
    let records = rights.is_the_owner();
    let (media, video) = runtime.takes_media();
    let absent = json!({ "available": false, "reason": "not_supported" });
    let features = json!({
        "claude": runtime.has_agent(Cli::Claude), "codex": runtime.has_agent(Cli::Codex),
        "cursor": runtime.has_agent(Cli::Cursor),
        "cos_pipeline": false, "voice": records,
        "whisper": records && is_hearing, "promptRecovery": records, "meetingFinalization": records,
        "localFirstMeetings": records,
        "iphoneAsrCandidates": false, "liveCues": false, "transcriptionPolicy": "local-only",
        "mediaProcessingReady": media, "pdfProcessingReady": media, "videoProcessingReady": video,
        "g2LensVariant": "png-288x144-v1",
        "durableQueryJobs": true, "durableQueryJobsProtocol": 1,
    });
    let meetings = json!({
        "protocolVersion": 1, "serverInstanceId": server_instance(runtime), "idempotentSave": true,
        "sessionStatus": true, "pinnedServerIdentity": true, "retentionMs": IDLE_MEETING.as_millis(),
        // A chunk that was received never has to be sent again, and the last ones are heard only at the save.
        "asrCompletionStatus": false,
    });
    let capabilities = json!({
        "localFirstMeetings": records.then_some(meetings),
        "transcription": {
            "mode": "local-only", "localRequired": true, "openaiFallbackReady": false,
            "modelToDownload": hearing == Some(Readiness::ToDownload),
            "live": { "ready": is_hearing, "degraded": !is_hearing, "reason": (!is_hearing).then_some("local_asr_unavailable") },
            "hq": { "hqAvailable": is_hearing, "backend": capture::BACKEND },
        },
        "durableQueryJobs": { "enabled": true, "protocolVersion": 1 },
        "displayStream": {
            "ticketSupported": true, "ticketTtlSeconds": TICKET_LIFETIME.as_secs(), "contentRequiresTicket": true,
        },
        "pairing": { "version": 1 },
        "morningBrief": { "protocolVersion": 1, "available": rights.sees_every_turn() },
        "sessionQuestions": questions::terms(rights.answers_gates()),
        "richMedia": {
            "text": media, "pdf": media, "video": video, "maxAttachments": ATTACHMENTS_PER_TURN,
            "maxBytesPerAttachment": ATTACHMENT_BYTES,
            "videoUploadV2": absent,
        },
        "recovery": {
            "status": false, "restartWhisper": false, "restartServer": false, "maintenanceDrain": false,
            "managed": false, "contractVersion": 2,
        },
        "maintenance": {
            "state": if runtime.is_serving() { "accepting" } else { "draining" },
            "admissionsOpen": runtime.is_serving(),
        },
        "liveCues": absent,
    });
    json!({
        "threadAttachSupported": false, "threadAttachEnabled": false, "threadAttachProviders": [],
        "threadForkSupported": false, "features": features, "capabilities": capabilities,
    })
}
