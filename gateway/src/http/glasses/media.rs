//! Photos, documents and video for a query, and the pictures of a reply.

use axum::{
    body::Bytes,
    extract::State,
    http::{HeaderMap, StatusCode, header},
    response::{IntoResponse, Response},
};
use base64::{Engine, prelude::BASE64_STANDARD};
use cos_actors::{Runtime, UploadState, Variant};
use cos_engine::{
    attachment::{Attachment, Kind},
    ids::AttachmentId,
    limits::{ATTACHMENT_BYTES, ATTACHMENTS_PER_TURN, UPLOAD_PIECE_BYTES},
    refusal::{Error, Refusal},
    turn::Turn,
};
use serde::Deserialize;
use serde_json::{Value, json};

use super::{bad_request, hint, limits::PHOTOS_BODY_BYTES, merged};
use crate::http::{Access::Endpoint, Fault, Json, Path, Query, Reply, Route, Who};

const ID_PREFIX: &str = "m_";

pub fn routes() -> Vec<Route> {
    vec![
        Route::post("/api/media", Endpoint, photos).with_body_bytes(PHOTOS_BODY_BYTES),
        Route::post("/api/media/file", Endpoint, file).with_body_bytes(ATTACHMENT_BYTES),
        Route::post("/api/media/upload/init", Endpoint, begin),
        Route::get("/api/media/upload/{id}", Endpoint, upload),
        Route::put("/api/media/upload/{id}/{index}", Endpoint, put).with_body_bytes(UPLOAD_PIECE_BYTES),
        Route::post("/api/media/upload/{id}/finalize", Endpoint, finish),
        Route::post("/api/media/reserve", Endpoint, check),
        Route::post("/api/media/associate", Endpoint, check),
        Route::post("/api/media/release", Endpoint, release),
        Route::get("/api/media/{id}", Endpoint, about),
        Route::get("/api/media/{id}/content", Endpoint, content),
    ]
}

pub fn id(text: &str) -> Reply<AttachmentId> {
    let unfit = |_| bad_request("invalid_media_id", "an attachment's id is m_ and 24 hex digits");
    text.trim().trim_start_matches(ID_PREFIX).parse().map_err(unfit)
}

/// Those of its request, then those of its reply.
pub fn of(turn: &Turn) -> Value {
    turn.attachments.iter().chain(&turn.visuals).map(reference).collect()
}

fn reference(attachment: &Attachment) -> Value {
    let Attachment { filed, media_type, size: (width, height), .. } = attachment;
    let (kind, category, mime) = match filed.kind {
        Kind::Document => ("user_document", "document", media_type.as_str()),
        Kind::Video => ("user_video", "video", media_type.as_str()),
        Kind::Photo => ("user_photo", "image", "image/jpeg"),
        Kind::Visual => ("generated_visual", "image", "image/jpeg"),
    };
    merged([json!({
        "id": format!("{ID_PREFIX}{}", filed.id), "kind": kind, "category": category, "mime": mime,
        "width": width, "height": height,
        "createdAt": attachment.created.to_string(), "bytes": attachment.bytes, "label": attachment.name,
        "textChars": (filed.kind == Kind::Document).then_some(attachment.text_bytes),
        "durationMs": attachment.duration_ms, "frameCount": (filed.kind == Kind::Video).then_some(filed.pictures),
    })])
}

#[derive(Deserialize)]
struct Photos {
    images: Vec<Photo>,
}

#[derive(Deserialize)]
struct Photo {
    data: String,
    #[serde(default, deserialize_with = "hint")]
    label: Option<String>,
}

async fn photos(
    State(runtime): State<Runtime>,
    Who(caller): Who,
    Json(Photos { images }): Json<Photos>,
) -> Reply {
    if images.len() > ATTACHMENTS_PER_TURN {
        return Err(Refusal::TooManyAttachments.into());
    }
    let mut attachments = Vec::new();
    for Photo { data, label } in images {
        let bytes = decoded(&data).ok_or_else(|| Fault::malformed("an image's `data` is not base64"))?;
        attachments.push(runtime.add_attachment(&caller, label.as_deref().unwrap_or("photo"), bytes).await?);
    }
    Ok(Json(json!({ "attachments": Value::from_iter(attachments.iter().map(reference)) })))
}

/// Base64, bare or as a `data:` address.
pub fn decoded(data: &str) -> Option<Vec<u8>> {
    let bare = data.split_once(";base64,").map_or(data, |(_, bare)| bare);
    BASE64_STANDARD.decode(String::from_iter(bare.split_ascii_whitespace())).ok()
}

async fn file(State(runtime): State<Runtime>, Who(caller): Who, headers: HeaderMap, body: Bytes) -> Reply {
    let attachment = runtime.add_attachment(&caller, &file_name(&headers), body.into()).await?;
    Ok(Json(json!({ "attachment": reference(&attachment) })))
}

fn file_name(headers: &HeaderMap) -> String {
    let encoded = headers.get("x-cos-filename").map_or(&[][..], |name| name.as_bytes());
    percent_encoding::percent_decode(encoded).decode_utf8_lossy().into_owned()
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Announced {
    total_bytes: u64,
    #[serde(default, alias = "filename", deserialize_with = "hint")]
    label: Option<String>,
}

async fn begin(
    State(runtime): State<Runtime>,
    Who(caller): Who,
    headers: HeaderMap,
    Json(it): Json<Announced>,
) -> Reply {
    let name = it.label.unwrap_or_else(|| file_name(&headers));
    progress(runtime.begin_upload(&caller, String::new(), &name, it.total_bytes).await)
}

async fn upload(State(runtime): State<Runtime>, Who(caller): Who, Path(name): Path<String>) -> Reply {
    progress(runtime.upload_state(&caller, id(&name)?).await)
}

async fn put(
    State(runtime): State<Runtime>,
    Who(caller): Who,
    Path((name, nth)): Path<(String, u32)>,
    body: Bytes,
) -> Reply {
    progress(runtime.put_piece(&caller, id(&name)?, nth, body.into()).await)
}

async fn finish(State(runtime): State<Runtime>, Who(caller): Who, Path(name): Path<String>) -> Reply {
    let attachment = runtime.finish_upload(&caller, id(&name)?).await.map_err(with_numbers)?;
    Ok(Json(json!({ "attachment": reference(&attachment) })))
}

fn progress(state: Result<UploadState, Error>) -> Reply {
    let UploadState { id, total_bytes, received_bytes, next_piece, expires } = state.map_err(with_numbers)?;
    Ok(Json(json!({
        "uploadId": id, "chunkBytes": UPLOAD_PIECE_BYTES, "totalBytes": total_bytes, "receivedBytes": received_bytes,
        "nextIndex": next_piece, "expiresAt": expires.to_string(),
    })))
}

fn with_numbers(error: Error) -> Fault {
    match error {
        Error::Refused(Refusal::ChunkOutOfOrder(next)) => {
            Fault::new(StatusCode::CONFLICT, "chunk_out_of_order", &error).with("expectedIndex", next)
        }
        Error::Refused(Refusal::IncompleteUpload { received, total }) => {
            Fault::from(error).with("receivedBytes", received).with("totalBytes", total)
        }
        _ => error.into(),
    }
}

#[derive(Deserialize)]
struct Ids {
    ids: Vec<String>,
}

impl Ids {
    fn parsed(&self) -> Reply<Vec<AttachmentId>> {
        if self.ids.len() > cos_engine::limits::UNATTACHED_FILES {
            return Err(Refusal::TooManyAttachments.into());
        }
        self.ids.iter().map(|name| id(name)).collect()
    }
}

/// A query ties its attachments to its turn by itself, so this only says whether they are still there.
async fn check(State(runtime): State<Runtime>, Who(caller): Who, Json(ids): Json<Ids>) -> Reply {
    ids.parsed()?.into_iter().try_for_each(|id| runtime.attachment(&caller, id).map(drop))?;
    Ok(Json(json!({ "ok": true })))
}

async fn release(State(runtime): State<Runtime>, Who(caller): Who, Json(ids): Json<Ids>) -> Reply {
    for id in ids.parsed()? {
        runtime.release_attachment(&caller, id).await?;
    }
    Ok(Json(json!({ "ok": true })))
}

async fn about(State(runtime): State<Runtime>, Who(caller): Who, Path(name): Path<String>) -> Reply {
    let attachment = runtime.attachment(&caller, id(&name)?)?;
    Ok(Json(json!({ "attachment": reference(&attachment), "contentAvailable": true })))
}

#[derive(Deserialize)]
struct Wanted {
    variant: Option<String>,
}

async fn content(
    State(runtime): State<Runtime>,
    Who(caller): Who,
    Path(name): Path<String>,
    Query(Wanted { variant }): Query<Wanted>,
) -> Reply<Response> {
    let variant = match variant.as_deref() {
        None | Some("" | "phone") => Variant::Phone,
        Some("thumb") => Variant::Thumb,
        Some("g2") => Variant::Lens,
        Some(_) => return Err(Fault::malformed("`variant` is phone, thumb or g2")),
    };
    let (media_type, bytes) = runtime.attachment_content(&caller, id(&name)?, variant).await?;
    Ok(([(header::CONTENT_TYPE, media_type)], bytes).into_response())
}
