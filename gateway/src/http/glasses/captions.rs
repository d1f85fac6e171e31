//! What the display stream shows of meetings and prompt drafts.

use cos_actors::{Caller, Caption, Runtime};
use cos_engine::{
    ids::MeetingId,
    meeting::{Event, Kind, Line, Meeting, State},
    refusal::Error,
};
use serde_json::{Value, json};

use super::{capture, library};

type Shown = Option<(&'static str, Value)>;

pub async fn stored(
    runtime: &Runtime,
    caller: &Caller,
    id: MeetingId,
    event: &Event,
) -> Result<Shown, Error> {
    let heard = match event {
        Event::Recognised { passage, words } if passage.has_words => words
            .get()
            .map(|words| (Vec::from_iter(words.lines_from(passage.start_ms)), passage.from.chunk())),
        Event::Saved { revision: 1, .. } => None,
        _ => return Ok(None),
    };
    let is_stop = matches!(event, Event::Saved { .. });
    let shown = capture::look(runtime, caller, id, move |meeting| {
        let name = capture::name(meeting);
        match (meeting.kind(), &heard) {
            (Kind::Dictation, Some((lines, chunk))) => Some((
                "prompt_transcript",
                json!({ "draftId": name, "chunkIndex": chunk, "text": text(lines) }),
            )),
            (Kind::Meeting, Some((lines, chunk))) => {
                let first = lines.first()?;
                let speaker =
                    first.speaker.as_deref().filter(|_| lines.iter().all(|it| it.speaker == first.speaker));
                let said = json!({
                    "sessionId": name, "chunkIndex": chunk, "elapsed": first.start_ms, "text": text(lines),
                    "speaker": speaker.unwrap_or(library::NOBODY),
                });
                Some(("transcript_chunk", said))
            }
            (Kind::Meeting, None) if is_stop && meeting.state() != State::Failed => {
                Some(("recording_stop", stop(meeting, name)))
            }
            _ => None,
        }
    });
    Ok(shown.await?.flatten())
}

/// The app can take provisional words back only in a draft.
pub async fn provisional(runtime: &Runtime, caller: &Caller, caption: &Caption) -> Result<Shown, Error> {
    let (text, generation) = (text(&caption.lines), caption.after);
    let shown = capture::look(runtime, caller, caption.meeting, move |draft| {
        let unheard = draft.transcript.first_unheard().filter(|_| draft.kind() == Kind::Dictation)?;
        let words = json!({
            "draftId": capture::name(draft), "chunkIndex": unheard.start.chunk(), "text": text,
            "provisional": true, "peekGen": generation,
        });
        Some(("prompt_transcript", words))
    });
    Ok(shown.await?.flatten())
}

fn stop(meeting: &Meeting, name: String) -> Value {
    json!({
        "sessionId": name, "filename": library::filename(meeting), "domain": library::DOMAIN,
        "durationMin": capture::minutes(meeting.transcript.duration_ms()),
    })
}

fn text(lines: &[Line]) -> String {
    Vec::from_iter(lines.iter().map(|line| line.text.as_str())).join(" ")
}
