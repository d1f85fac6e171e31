//! A meeting as text: plain, as subtitles, and as its Markdown file.

mod markdown;

use std::ops::Range;

pub use self::markdown::{file_stem, markdown};
use super::{Line, Meeting};

/// A dictation is one paragraph, and a meeting has a line for each phrase.
pub fn plain(meeting: &Meeting) -> String {
    let lines = meeting.transcript.lines();
    match meeting.kind() {
        super::Kind::Dictation => lines.map(|line| line.text).collect::<Vec<_>>().join(" "),
        super::Kind::Meeting => lines.map(|line| with_speaker(&line)).collect::<Vec<_>>().join("\n"),
    }
}

/// SubRip has no escapes, so what a player would take for a tag or a cue's times gets look-alike letters.
pub fn srt(lines: impl Iterator<Item = Line>) -> String {
    let cue = |(number, line): (u32, Line)| {
        let text =
            with_speaker(&line).replace('<', "‹").replace('>', "›").replace('{', "(").replace('}', ")");
        format!("{number}\n{}\n{text}\n\n", times(&line, ','))
    };
    (1..).zip(lines).map(cue).collect()
}

pub fn vtt(lines: impl Iterator<Item = Line>) -> String {
    let escaped = |text: &str| text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;");
    let cue = |line: Line| {
        let voice = line.speaker.as_deref().map(|name| format!("<v {}>", escaped(name))).unwrap_or_default();
        format!("\n{}\n{voice}{}\n", times(&line, '.'), escaped(&line.text))
    };
    ["WEBVTT\n".into()].into_iter().chain(lines.map(cue)).collect()
}

/// Such as `01:02:03`.
pub fn clock(ms: u32) -> String {
    format!("{:02}:{:02}:{:02}", ms / 3_600_000, ms / 60_000 % 60, ms / 1000 % 60)
}

/// Such as `3, 7 to 9`. A long list ends early.
pub fn numbers(ranges: &[Range<u32>]) -> String {
    const NAMED: usize = 12;
    let name = |range: &Range<u32>| match range.len() {
        0 | 1 => range.start.to_string(),
        _ => format!("{} to {}", range.start, range.end - 1),
    };
    let more = (ranges.len() > NAMED).then(|| "and more".into());
    ranges.iter().take(NAMED).map(name).chain(more).collect::<Vec<_>>().join(", ")
}

fn with_speaker(line: &Line) -> String {
    line.speaker.as_ref().map_or_else(|| line.text.clone(), |speaker| format!("{speaker}: {}", line.text))
}

/// A cue has to end after it begins.
fn times(line: &Line, point: char) -> String {
    let time = |ms: u32| format!("{}{point}{:03}", clock(ms), ms % 1000);
    format!("{} --> {}", time(line.start_ms), time(line.end_ms.max(line.start_ms.saturating_add(1))))
}
