//! The file in the notes folder.

use serde_json::json;

use super::{clock, numbers};
use crate::meeting::{
    Line, Meeting,
    notes::{Item, Notes},
};

const UNTITLED: &str = "Meeting";
/// With the date, well within any file system's 255 bytes.
const SLUG_BYTES: usize = 80;

/// Where the file goes, without its ending. Of the title it has only letters and digits.
pub fn file_stem(meeting: &Meeting) -> String {
    let title = meeting.title.to_lowercase();
    let words: Vec<_> =
        title.split(|letter: char| !letter.is_alphanumeric()).filter(|it| !it.is_empty()).collect();
    let slug = if words.is_empty() { UNTITLED.to_lowercase() } else { words.join("-") };
    let slug = slug[..slug.floor_char_boundary(SLUG_BYTES)].trim_end_matches('-');
    format!("{}-{slug}", meeting.started().strftime("meetings/%Y-%m/%Y-%m-%d-%H%M"))
}

pub fn markdown(meeting: &Meeting) -> String {
    let title = if meeting.title.is_empty() { UNTITLED } else { &meeting.title };
    let mut blocks = vec![front_matter(meeting, title), format!("# {}", escaped(title))];
    for (chunks, what) in [
        (meeting.recording.gaps(), "never arrived"),
        (meeting.transcript.unreadable(), "could not be decoded"),
    ] {
        blocks.extend((!chunks.is_empty()).then(|| {
            format!("> Some audio {what} (chunks {}). The times after it are estimates.", numbers(&chunks))
        }));
    }
    if let Some(Notes { summary, decisions, actions, questions }) = &meeting.noting.notes {
        blocks.extend(section("Summary", (!summary.is_empty()).then(|| escaped(summary))));
        for (heading, marker, items) in [
            ("Decisions", "-", decisions),
            ("Action items", "- [ ]", actions),
            ("Open questions", "-", questions),
        ] {
            blocks.extend(section(heading, items.iter().map(|it| format!("{marker} {}", item(it)))));
        }
    }
    let nothing =
        (meeting.is_saved() && !meeting.transcript.has_words()).then(|| "No speech was heard.".into());
    blocks.extend(section("Transcript", meeting.transcript.lines().map(line).chain(nothing)));
    blocks.join("\n\n") + "\n"
}

/// JSON is YAML too, and quotes anything.
fn front_matter(meeting: &Meeting, title: &str) -> String {
    let (speakers, noted_by) =
        (meeting.speakers(), meeting.noting.notes.as_ref().and(meeting.noting.model.as_ref()));
    let fields = [
        Some(format!("id: {}", json!(meeting.id))),
        Some("type: meeting".into()),
        Some(format!("title: {}", json!(title))),
        Some(meeting.started().strftime("date: %Y-%m-%dT%H:%M:%S%:z").to_string()),
        Some(format!("duration: {}", json!(clock(meeting.transcript.duration_ms())))),
        (!speakers.is_empty()).then(|| format!("speakers: {}", json!(speakers))),
        Some(format!("transcribed_by: {}", json!(meeting.transcript.models()))),
        noted_by.map(|model| format!("notes_by: {}", json!(model))),
    ];
    format!("---\n{}\n---", fields.into_iter().flatten().collect::<Vec<_>>().join("\n"))
}

fn section(heading: &str, rows: impl IntoIterator<Item = String>) -> Option<String> {
    let rows: Vec<_> = rows.into_iter().collect();
    (!rows.is_empty()).then(|| format!("## {heading}\n\n{}", rows.join("\n")))
}

fn item(Item { text, at_ms, owner, due }: &Item) -> String {
    let details = [owner.as_deref().map(escaped), due.as_deref().map(|due| format!("due {}", escaped(due)))];
    let details: Vec<_> = details.into_iter().flatten().chain([format!("at {}", clock(*at_ms))]).collect();
    format!("{} ({})", escaped(text), details.join(", "))
}

fn line(Line { start_ms, speaker, text, .. }: Line) -> String {
    let speaker = speaker.map(|name| format!("**{}:** ", escaped(&name))).unwrap_or_default();
    format!("- {} {speaker}{}", clock(start_ms), escaped(&text))
}

/// The text is one line. It can become no link, image, tag, list or heading.
fn escaped(text: &str) -> String {
    let after_digits = text.trim_start_matches(|letter: char| letter.is_ascii_digit());
    let (mut escaped, marker_at) = (String::with_capacity(text.len()), text.len() - after_digits.len());
    for (at, letter) in text.char_indices() {
        let markers = if at == 0 { "-+=" } else { ".)" };
        if "\\`*_[]<>#|~&$".contains(letter) || (at == marker_at && markers.contains(letter)) {
            escaped.push('\\');
        }
        escaped.push(letter);
    }
    escaped
}
