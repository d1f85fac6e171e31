//! One request for notes, and what to make of the reply.

use std::{collections::HashSet, sync::Arc};

use serde::Deserialize;
use serde_json::Value;

use super::{Item, Notes, Progress, Stage};
use crate::{
    limits,
    meeting::{Answer, Line, Meeting},
    ports::model::{Message, Parameters, Prompt},
    prompt::quoted,
};

const PART: &str = include_str!("part.md");
const MERGE: &str = include_str!("merge.md");
/// Fewer than a turn assumes, since numbered lines are dense, and some servers cut a long prompt without a word.
const BYTES_PER_TOKEN: usize = 2;
const FRAMING_BYTES: usize = 128;
/// A part is never so small that a meeting takes thousands of requests.
const SMALLEST_PART_BYTES: usize = 512;

/// What is left to take notes from.
pub struct Source {
    pub progress: Progress,
    heading: String,
    left: Left,
}

enum Left {
    Lines(Vec<Line>),
    Summaries(Vec<String>),
}

pub struct Request<'a> {
    pub prompt: Prompt,
    source: &'a Source,
    /// How many of its lines or summaries the prompt has.
    taken: usize,
}

#[derive(Deserialize)]
struct Reply {
    summary: String,
    decisions: Option<Vec<Value>>,
    action_items: Option<Vec<Value>>,
    open_questions: Option<Vec<Value>>,
}

impl Source {
    pub fn of(meeting: &Meeting) -> Self {
        let progress = meeting.noting.progress;
        let lines = |from_ms| {
            Left::Lines(meeting.transcript.lines().filter(|line| line.start_ms >= from_ms).collect())
        };
        let left = match progress.stage {
            Stage::Unbegun | Stage::Done => lines(0),
            Stage::Reading { from_ms } => lines(from_ms),
            Stage::Merging { .. } => {
                Left::Summaries(meeting.noting.parts.iter().map(|it| it.summary.clone()).collect())
            }
        };
        Self {
            progress,
            heading: meeting.started().strftime("The meeting was on %A %Y-%m-%d.").to_string(),
            left,
        }
    }

    /// As much as fits the window, halved for each time that this was too much after all.
    pub fn request(&self, context_tokens: u32, overflows: u32) -> Request<'_> {
        let max_output_tokens = limits::OUTPUT_TOKENS.min(context_tokens / 4);
        let system = if matches!(self.left, Left::Lines(_)) { PART } else { MERGE };
        let window_bytes = (context_tokens - max_output_tokens) as usize * BYTES_PER_TOKEN;
        let room = window_bytes.saturating_sub(system.len() + self.heading.len() + FRAMING_BYTES);
        let room = (room.min(limits::NOTES_PART_BYTES) >> overflows).max(SMALLEST_PART_BYTES);

        let (body, taken) = match &self.left {
            Left::Lines(lines) => {
                fitting((1..).zip(lines).map(|(number, line)| numbered(number, line)), room)
            }
            // Any two fit, so each request brings the end nearer.
            Left::Summaries(all) => {
                fitting(all.iter().map(|it| it[..it.floor_char_boundary(room / 2 - 1)].into()), room)
            }
        };
        let text = format!("{}\n{}", self.heading, quoted(&body));
        let parameters = Parameters { max_output_tokens, temperature: None, may_call_tools: false };
        let prompt = Prompt {
            system: system.into(),
            tools: Arc::default(),
            turns: vec![[Message::User { text }].into()],
            parameters,
        };
        Request { prompt, source: self, taken }
    }
}

impl Request<'_> {
    /// Nothing if the reply is not what was asked for.
    pub fn read(&self, reply: &str) -> Option<Answer> {
        let Left::Lines(lines) = &self.source.left else {
            return Some(Answer::Merged { count: self.taken as u32, summary: given(reply)? });
        };
        // Models wrap the object in a code fence, or in a polite sentence.
        let objects =
            reply.match_indices('{').map(|(start, _)| serde_json::Deserializer::from_str(&reply[start..]));
        let reply =
            objects.take(limits::NOTES_OPENINGS).find_map(|mut json| Reply::deserialize(&mut json).ok())?;
        let (shown, rest) = lines.split_at(self.taken);
        let items =
            |list: Option<Vec<Value>>| list.iter().flatten().filter_map(|it| item(it, shown)).collect();
        let notes = Notes {
            summary: given(&reply.summary).unwrap_or_default(),
            decisions: items(reply.decisions),
            actions: items(reply.action_items),
            questions: items(reply.open_questions),
        };
        let first_ms = shown.first().map_or(0, |line| line.start_ms);
        Some(Answer::Part { notes, next_ms: rest.first().map(|line| line.start_ms.max(first_ms + 1)) })
    }
}

fn numbered(number: usize, line: &Line) -> String {
    match &line.speaker {
        Some(speaker) => format!("{number}. {speaker}: {}", line.text),
        None => format!("{number}. {}", line.text),
    }
}

/// The first rows that fit, and at least one.
fn fitting(rows: impl Iterator<Item = String>, room: usize) -> (String, usize) {
    let mut used = 0;
    let fit = rows.enumerate().take_while(|(nth, row)| {
        used += row.len() + 1;
        *nth == 0 || used <= room
    });
    let rows: Vec<_> = fit.map(|(_, row)| row).collect();
    (rows.join("\n"), rows.len())
}

/// An item that names no line of its part points to the line that shares most words with it.
fn item(value: &Value, lines: &[Line]) -> Option<Item> {
    let field = |name| given(value.get(name)?.as_str()?).filter(|text| text != "null");
    let text = value.as_str().and_then(given).or_else(|| field("text"))?;
    let number = value.get("line").and_then(Value::as_u64).or_else(|| field("line")?.parse().ok());
    let named = number.and_then(|number| lines.get(usize::try_from(number).ok()?.checked_sub(1)?));
    let own_words = words(&text);
    let line = named.or_else(|| {
        lines.iter().rev().max_by_key(|line| words(&line.text).intersection(&own_words).count())
    })?;
    Some(Item { text, at_ms: line.start_ms, owner: field("owner"), due: field("due") })
}

fn words(text: &str) -> HashSet<String> {
    text.split(|letter: char| !letter.is_alphanumeric())
        .filter(|word| word.len() > 2)
        .map(str::to_lowercase)
        .collect()
}

/// On one line.
fn given(text: &str) -> Option<String> {
    Some(crate::intake::one_line(text)).filter(|text| !text.is_empty())
}
