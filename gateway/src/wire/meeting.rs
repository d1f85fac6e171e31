use std::ops::Range;

use cos_actors::Caption;
use cos_engine::{
    ids::Time,
    meeting::{
        Event, Job, Kind, Line, Meeting, Receipt, Spot, State,
        notes::{Item, Notes},
        render,
    },
};
use cos_proto::v1;

use super::{text, timestamp};

/// Without its text.
pub fn meeting(meeting: &Meeting, now: Time) -> v1::Meeting {
    let state = match meeting.state() {
        State::Open => v1::MeetingState::Open,
        State::Saving => v1::MeetingState::Saving,
        State::Saved => v1::MeetingState::Saved,
        State::Failed => v1::MeetingState::Failed,
        State::Forgotten => v1::MeetingState::Forgotten,
    };
    let (begun, transcript) = (meeting.begun.as_ref(), &meeting.transcript);
    v1::Meeting {
        meeting_id: meeting.id.to_string(),
        dictation: meeting.kind() == Kind::Dictation,
        state: state.into(),
        title: meeting.title.clone(),
        endpoint: text(begun.map(|begun| &begun.endpoint)),
        started_at: begun.map(|begun| timestamp(begun.started)),
        duration_ms: transcript.duration_ms(),
        held: ranges(&meeting.recording.runs()),
        heard: ranges(&transcript.heard(&meeting.recording)),
        receipt: meeting.receipt.as_ref().map(receipt),
        models: transcript.models().into_iter().map(Into::into).collect(),
        speakers: meeting.speakers().into_iter().collect(),
        path: text(meeting.filing.path.as_ref()),
        turn_id: text(meeting.turn),
        saves_at: meeting.saves_at().map(timestamp),
        audio_expires_at: meeting.audio_expires().map(timestamp),
        problems: meeting.problems(now),
        is_taking_notes: meeting.is_owed(Job::TakeNotes),
        is_polishing: meeting.is_owed(Job::Polish),
        ..v1::Meeting::default()
    }
}

pub fn meeting_with_text(it: &Meeting, now: Time) -> v1::Meeting {
    let notes =
        it.noting.notes.as_ref().map(|Notes { summary, decisions, actions, questions }| v1::MeetingNotes {
            model: text(it.noting.model.as_ref()),
            summary: summary.clone(),
            decisions: decisions.iter().map(item).collect(),
            action_items: actions.iter().map(item).collect(),
            open_questions: questions.iter().map(item).collect(),
        });
    v1::Meeting {
        transcript: render::plain(it),
        lines: it.transcript.lines().map(line).collect(),
        notes,
        ..meeting(it, now)
    }
}

pub fn passage(event: &Event) -> Option<v1::Passage> {
    let (Event::Recognised { passage, words } | Event::Polished { passage, words }) = event else {
        return None;
    };
    let position = |spot: Spot| u64::from(spot.edge) << 32 | u64::from(!spot.back);
    Some(v1::Passage {
        from: position(passage.from),
        to: position(passage.to),
        lines: words
            .get()
            .into_iter()
            .flat_map(|words| words.lines_from(passage.start_ms))
            .map(line)
            .collect(),
        model: text(passage.model.as_ref()),
    })
}

pub fn provisional(caption: &Caption) -> v1::ProvisionalWords {
    v1::ProvisionalWords {
        meeting_id: caption.meeting.to_string(),
        lines: caption.lines.iter().cloned().map(line).collect(),
    }
}

fn receipt(receipt: &Receipt) -> v1::MeetingReceipt {
    v1::MeetingReceipt {
        revision: receipt.revision,
        saved_at: Some(timestamp(receipt.time)),
        automatic: receipt.is_automatic,
        chunks: receipt.chunks,
        gaps: ranges(&receipt.gaps),
        unreadable: ranges(&receipt.unreadable),
        duration_ms: receipt.duration_ms,
    }
}

fn ranges(ranges: &[Range<u32>]) -> Vec<v1::ChunkRange> {
    ranges.iter().map(|range| v1::ChunkRange { first: range.start, last: range.end - 1 }).collect()
}

fn line(Line { start_ms, end_ms, speaker, text }: Line) -> v1::TranscriptLine {
    v1::TranscriptLine { start_ms, end_ms, speaker: speaker.unwrap_or_default(), text }
}

fn item(item: &Item) -> v1::MeetingItem {
    v1::MeetingItem {
        text: item.text.clone(),
        at_ms: item.at_ms,
        owner: text(item.owner.as_ref()),
        due: text(item.due.as_ref()),
    }
}
