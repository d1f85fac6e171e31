//! A meeting, as a row, as JSON, and as the result of a save.

use std::process::ExitCode;

use anyhow::Result;
use cos_engine::meeting::render::{clock, numbers};
use cos_proto::v1::{self, MeetingState};
use jiff::tz::TimeZone;
use serde_json::{Value, json};

use super::{Out, given, json_time, local_time, safe, word};
use crate::{config::Config, home::Home};

pub fn json(meeting: &v1::Meeting) -> Value {
    let ranges =
        |ranges: &[v1::ChunkRange]| ranges.iter().map(|it| json!([it.first, it.last])).collect::<Value>();
    let items = |items: &[v1::MeetingItem]| {
        let item = |it: &v1::MeetingItem| json!({ "text": it.text, "at_ms": it.at_ms, "owner": given(&it.owner), "due": given(&it.due) });
        items.iter().map(item).collect::<Value>()
    };
    json!({
        "meeting_id": meeting.meeting_id,
        "kind": if meeting.dictation { "dictation" } else { "meeting" },
        "state": state(meeting),
        "title": given(&meeting.title),
        "endpoint": meeting.endpoint,
        "started_at": json_time(meeting.started_at),
        "duration_ms": meeting.duration_ms,
        "held": ranges(&meeting.held),
        "receipt": meeting.receipt.as_ref().map(|it| json!({
            "revision": it.revision, "saved_at": json_time(it.saved_at), "automatic": it.automatic,
            "chunks": it.chunks, "gaps": ranges(&it.gaps), "unreadable": ranges(&it.unreadable),
        })),
        "models": meeting.models,
        "speakers": meeting.speakers,
        "path": given(&meeting.path),
        "turn_id": given(&meeting.turn_id),
        "saves_at": json_time(meeting.saves_at),
        "audio_expires_at": json_time(meeting.audio_expires_at),
        "problems": meeting.problems,
        "transcript": meeting.transcript,
        "lines": lines_json(&meeting.lines),
        "notes": meeting.notes.as_ref().map(|it| json!({
            "model": it.model, "summary": it.summary, "decisions": items(&it.decisions),
            "action_items": items(&it.action_items), "open_questions": items(&it.open_questions),
        })),
    })
}

/// For a meeting that came without its text.
pub fn brief_json(meeting: &v1::Meeting) -> Value {
    let mut json = json(meeting);
    if let Some(fields) = json.as_object_mut() {
        fields.retain(|name, _| !["transcript", "lines", "notes"].contains(&name.as_str()));
    }
    json
}

pub fn lines_json(lines: &[v1::TranscriptLine]) -> Value {
    let line = |it: &v1::TranscriptLine| json!({ "start_ms": it.start_ms, "end_ms": it.end_ms, "speaker": given(&it.speaker), "text": it.text });
    lines.iter().map(line).collect()
}

pub fn line(line: &v1::TranscriptLine) -> String {
    let speaker = given(&line.speaker).map(|name| format!("{name}: ")).unwrap_or_default();
    format!("{}  {speaker}{}", clock(line.start_ms), line.text)
}

pub fn row(meeting: &v1::Meeting, zone: &TimeZone) -> String {
    let (started, length) =
        (local_time(meeting.started_at, zone, "%Y-%m-%d %H:%M"), clock(meeting.duration_ms));
    let title = given(&meeting.title).unwrap_or(if meeting.dictation { "(dictation)" } else { "(untitled)" });
    let flag = if meeting.problems.is_empty() && gaps(meeting).is_none() { " " } else { "!" };
    format!("{}  {started}  {length}  {:6} {flag} {}", meeting.meeting_id, state(meeting), safe::line(title))
}

/// Prints what a save came to.
pub fn report(home: &Home, out: Out, meeting: &v1::Meeting) -> Result<ExitCode> {
    let file =
        given(&meeting.path).map(|path| anyhow::Ok(Config::load(home)?.notes()?.join(path))).transpose()?;
    let words = || {
        let (id, length) = (&meeting.meeting_id, clock(meeting.duration_ms));
        let mut lines = notes(meeting);
        lines.push(match (meeting.state(), meeting.lines.is_empty()) {
            (MeetingState::Saved, false) => {
                format!("Saved {id}: {length}, heard by {}.", meeting.models.join(" and "))
            }
            (MeetingState::Saved, true) => format!("Saved {id}: {length}, in which no speech was heard."),
            (MeetingState::Open, _) => {
                format!("{id} is still being recorded. It is saved once its chunks stop.")
            }
            _ => format!("{id} has no transcript yet. Its audio is kept."),
        });
        lines.extend(file.map(|file| file.display().to_string()));
        lines.join("\n")
    };
    out.print(|| json(meeting), words)?;
    Ok(remark(meeting))
}

/// Says what is wrong with it. Only a missing transcript is a failure.
pub fn remark(meeting: &v1::Meeting) -> ExitCode {
    for problem in gaps(meeting).into_iter().chain(meeting.problems.iter().cloned()) {
        aside!("{}", safe::text(&problem));
    }
    if meeting.state() == MeetingState::Failed { ExitCode::FAILURE } else { ExitCode::SUCCESS }
}

fn gaps(meeting: &v1::Meeting) -> Option<String> {
    let gaps: Vec<_> = meeting.receipt.as_ref()?.gaps.iter().map(|it| it.first..it.last + 1).collect();
    (!gaps.is_empty())
        .then(|| format!("Some audio never arrived (chunks {}). It is added if it does.", numbers(&gaps)))
}

fn notes(meeting: &v1::Meeting) -> Vec<String> {
    let Some(notes) = &meeting.notes else { return Vec::new() };
    let mut lines = Vec::from_iter(given(&notes.summary).map(|summary| format!("{summary}\n")));
    let lists = [
        ("Decisions", &notes.decisions),
        ("Action items", &notes.action_items),
        ("Open questions", &notes.open_questions),
    ];
    for (heading, items) in lists.into_iter().filter(|(_, items)| !items.is_empty()) {
        let rows = items.iter().map(|item| {
            let owner = given(&item.owner).map(|owner| format!("{owner}: ")).unwrap_or_default();
            let due = given(&item.due).map(|due| format!(" (due {due})")).unwrap_or_default();
            format!("  {}  {owner}{}{due}\n", clock(item.at_ms), item.text)
        });
        lines.push(format!("{heading}\n{}", rows.collect::<String>()));
    }
    lines
}

fn state(meeting: &v1::Meeting) -> String {
    word(meeting.state().as_str_name(), "MEETING_STATE_")
}
