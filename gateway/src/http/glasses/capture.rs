//! What meetings and prompt drafts share: they are both recordings that arrive in numbered chunks.

use std::ops::Range;

use axum::{body::Bytes, http::StatusCode};
use cos_actors::{Caller, NewChunk, Runtime, Until};
use cos_engine::{
    ids::MeetingId,
    meeting::{Job, Meeting, Save, State},
    refusal::{Error, Refusal},
};

use super::{bad_request, limits};
use crate::{
    http::{Fault, Reply},
    wire,
};

/// The recogniser, as the app names it.
pub const BACKEND: &str = "whisper";

/// A client's name for a recording. It is only ever hashed and sealed, and never becomes a path.
pub fn checked_label<'a>(label: &'a str, code: &str) -> Reply<&'a str> {
    let is_allowed = |byte: u8| byte.is_ascii_alphanumeric() || b":_-".contains(&byte);
    let (least, most) = limits::LABEL_BYTES.into_inner();
    let is_valid = limits::LABEL_BYTES.contains(&label.len()) && label.bytes().all(is_allowed);
    is_valid
        .then_some(label)
        .ok_or_else(|| bad_request(code, format!("an id is {least} to {most} of A-Z, a-z, 0-9, :, _ and -")))
}

/// What the app knows it by: its label or, if it came by another face, cos's id.
pub fn name(meeting: &Meeting) -> String {
    meeting.label.clone().unwrap_or_else(|| meeting.id.to_string())
}

/// Checked before its recording begins, so that a bad one leaves nothing behind.
pub fn chunk(index: Option<&str>, most: u32, audio: Bytes, speaker: String) -> Reply<NewChunk> {
    let number = index.and_then(|index| index.parse().ok()).filter(|number| *number < most);
    let number = number.ok_or_else(|| {
        bad_request("invalid_chunk_index", format!("`chunkIndex` counts from 0, below {most}"))
    })?;
    if audio.len() < limits::LEAST_AUDIO_BYTES {
        return Err(bad_request("audio_too_short", "the body is too short to be audio; send one WAV file"));
    }
    Ok(NewChunk { number, audio: audio.into(), speaker })
}

/// What `read` makes of it once it is saved.
pub async fn save<T: Send + 'static>(
    runtime: &Runtime,
    caller: &Caller,
    id: MeetingId,
    save: Save,
    read: impl Fn(&Meeting) -> T + Send + 'static,
) -> Reply<T> {
    runtime.save_meeting(caller, id, save).await.map_err(fault)?;
    let saved = runtime.meeting(caller, id, Until::Saved, move |meeting| {
        if let Some(trouble) = meeting.troubles.get(&Job::Recognise) {
            let message = format!(
                "the audio is kept, and cannot be transcribed yet: {}",
                wire::text(trouble.cause.as_ref())
            );
            return Err(Fault::new(StatusCode::SERVICE_UNAVAILABLE, "local_asr_unavailable", message));
        }
        if meeting.state() == State::Failed {
            let flaw = meeting.transcript.first_flaw().unwrap_or("it holds no sound");
            let message = format!("the audio is kept, and cannot be decoded: {flaw}");
            return Err(Fault::new(StatusCode::UNPROCESSABLE_ENTITY, "audio_unreadable", message));
        }
        Ok(read(meeting))
    });
    saved.await.map_err(fault)?
}

/// Nothing if there is no such recording, or it was forgotten.
pub async fn look<T: Send + 'static>(
    runtime: &Runtime,
    caller: &Caller,
    id: MeetingId,
    read: impl Fn(&Meeting) -> T + Send + 'static,
) -> Result<Option<T>, Error> {
    Ok(look_even_if_forgotten(runtime, caller, id, move |it| (!it.is_discarded).then(|| read(it)))
        .await?
        .flatten())
}

pub async fn look_even_if_forgotten<T: Send + 'static>(
    runtime: &Runtime,
    caller: &Caller,
    id: MeetingId,
    read: impl Fn(&Meeting) -> T + Send + 'static,
) -> Result<Option<T>, Error> {
    match runtime.meeting(caller, id, Until::Now, read).await {
        Err(Error::Refused(Refusal::UnknownMeeting(_))) => Ok(None),
        found => found.map(Some),
    }
}

/// The app has names of its own for some refusals.
pub fn fault(error: Error) -> Fault {
    let (status, code) = match error {
        Error::Refused(Refusal::UnknownMeeting(_)) => (StatusCode::NOT_FOUND, "session_not_found"),
        Error::Refused(Refusal::NothingToSave(_)) => (StatusCode::NOT_FOUND, "nothing_to_save"),
        Error::Refused(Refusal::ForgottenMeeting(_)) => (StatusCode::GONE, "session_closed"),
        Error::Refused(Refusal::MeetingTooLong) => {
            (StatusCode::INSUFFICIENT_STORAGE, "meeting_audio_capacity_exceeded")
        }
        _ => return error.into(),
    };
    Fault::new(status, code, error)
}

pub fn numbers(ranges: Vec<Range<u32>>) -> impl Iterator<Item = u32> {
    ranges.into_iter().flatten()
}

pub fn minutes(milliseconds: u32) -> u32 {
    milliseconds.div_ceil(60_000)
}
