//! One turn as a model sees it. Whatever the turn's state, each call has exactly one result.

use std::{borrow::Cow, sync::Arc};

use jiff::tz::{Offset, TimeZone};

use super::attached;
use crate::{
    conversation::Summary,
    ids::{MessageNumber, Seq, TurnId},
    journal::Records,
    limits,
    log::LogError,
    ports::model::Message,
    turn::{Accepted, Call, Detail, Flaw, Frame, State, Status, Turn},
};

/// An earlier turn, ready to be shown.
#[derive(Debug, PartialEq, Eq)]
pub struct Exchange {
    pub previous: Option<TurnId>,
    /// Zero if it had not been accepted yet.
    pub number: MessageNumber,
    /// The newest record behind it.
    pub seq: Seq,
    /// Empty once the turn is forgotten.
    pub messages: Arc<[Message]>,
    pub bytes: usize,
    /// The same, with only the start of each result.
    pub brief: Arc<[Message]>,
    pub brief_bytes: usize,
    /// The same, with its words whole.
    pub whole: Arc<[Message]>,
    pub whole_bytes: usize,
    /// What its last round was shown: the summary, and which of which tools.
    pub summary: Option<Summary>,
    pub offered: Option<(Seq, Vec<u16>)>,
    /// It holds outside text.
    pub tainted: bool,
    pub has_attachments: bool,
}

/// How much of each result is shown.
#[derive(Clone, Copy)]
pub(super) struct Cuts {
    pub latest_bytes: usize,
    /// For those before the last round.
    older_bytes: usize,
    /// A cut says how to read on.
    pages: bool,
}

impl Cuts {
    pub fn of(frame: &Frame, excerpt_bytes: usize) -> Self {
        let older_bytes = frame.older_excerpt_bytes.map_or(excerpt_bytes, |bytes| bytes as usize);
        Self { latest_bytes: excerpt_bytes, older_bytes, pages: frame.pages }
    }

    fn all(bytes: usize, pages: bool) -> Self {
        Self { latest_bytes: bytes, older_bytes: bytes, pages }
    }
}

impl Exchange {
    pub fn of(turn: &Turn) -> Self {
        let number = turn.accepted.as_ref().map(|accepted| accepted.number).unwrap_or_default();
        let shown = |detail| {
            let cuts = match detail {
                Detail::Brief => Cuts::all(limits::BRIEF_RESULT_BYTES, true),
                _ => Cuts::all(limits::EXCERPT_BYTES, turn.frame.pages),
            };
            let mut messages = past(turn, cuts);
            for message in messages.iter_mut().filter(|_| detail != Detail::Whole) {
                if let Message::User { text } | Message::Assistant { text, .. } = message
                    && let Cow::Owned(shorter) = excerpt(text, limits::EXCERPT_BYTES)
                {
                    *text = if detail == Detail::Brief {
                        format!("{shorter}\n{}", way_to_all(number))
                    } else {
                        shorter
                    };
                }
            }
            attached::add(turn, cuts.latest_bytes, &mut messages);
            Arc::<[Message]>::from(messages)
        };
        let (whole, has_attachments) = (shown(Detail::Whole), !turn.attachments.is_empty());
        let is_long = size(&whole) > limits::EXCERPT_BYTES;
        let has_results =
            turn.calls.iter().flat_map(|it| &it.text).any(|it| it.len() > limits::BRIEF_RESULT_BYTES);
        let shown_if = |differs, detail| if differs { shown(detail) } else { whole.clone() };
        let messages = shown_if(is_long, Detail::Usual);
        let brief = shown_if(is_long || has_results || has_attachments, Detail::Brief);
        Self {
            whole_bytes: size(&whole),
            whole,
            previous: turn.place.and_then(|(place, _)| place.previous),
            number,
            seq: turn.seq,
            bytes: size(&messages),
            brief_bytes: size(&brief),
            summary: turn.frame.summary,
            offered: turn.intent.as_ref().map(|intent| (intent.tools, intent.offered.clone())),
            // It may have repeated outside text from a turn that has since left the window.
            tainted: turn.tainted && !messages.is_empty(),
            has_attachments,
            messages,
            brief,
        }
    }

    pub(super) fn shown(&self, detail: Detail) -> &Arc<[Message]> {
        match detail {
            Detail::Usual => &self.messages,
            Detail::Brief => &self.brief,
            Detail::Whole => &self.whole,
        }
    }

    /// Its words whole, and the start of each result.
    pub(super) fn in_full(turn: &Turn) -> Vec<Message> {
        let mut messages = past(turn, Cuts::all(limits::BRIEF_RESULT_BYTES, true));
        attached::add(turn, limits::EXCERPT_BYTES, &mut messages);
        messages
    }
}

fn past(turn: &Turn, cuts: Cuts) -> Vec<Message> {
    let mut messages = messages(turn, cuts);
    for message in &mut messages {
        if let Message::Assistant { state, .. } = message {
            *state = None;
        }
    }
    let note = match turn.state() {
        State::Completed => turn.reply().filter(|_| turn.rounds.is_empty()),
        State::Failed => Some("[This request failed before it was answered.]"),
        State::Cancelled => Some("[The owner cancelled this request.]"),
        State::Accepted | State::Running | State::Waiting => Some("[This request is not finished yet.]"),
    };
    if let Some(note) = note.filter(|_| !messages.is_empty()) {
        messages.push(Message::Assistant { text: note.into(), calls: Vec::new(), state: None });
    }
    messages
}

fn messages(turn: &Turn, cuts: Cuts) -> Vec<Message> {
    let Some((accepted, request)) = turn.accepted.as_ref().and_then(|it| Some((it, it.request.as_ref()?)))
    else {
        return Vec::new();
    };
    let news: String = turn.news.iter().map(|news| format!(" {}", news.in_numbers())).collect();
    let text = format!("[{}]{news}\n{}", local_time(accepted), request.text);
    let mut messages = vec![Message::User { text }];
    for (round, output) in turn.rounds.iter().filter_map(|round| Some((round, round.output.as_ref()?))) {
        let calls = output.calls.iter().zip(turn.numbered_calls().skip(round.calls.start));
        let is_last = turn.rounds.last().is_some_and(|last| last.calls == round.calls);
        let excerpt_bytes = if is_last { cuts.latest_bytes } else { cuts.older_bytes };
        let text =
            if output.text.is_empty() && output.calls.is_empty() { "[No reply.]" } else { &output.text };
        messages.push(Message::Assistant {
            text: text.into(),
            calls: output.calls.clone(),
            state: output.state.clone(),
        });
        messages.extend(calls.map(|(made, (index, call))| Message::Tool {
            call_id: made.id.clone(),
            name: made.name.clone(),
            text: result(call, excerpt_bytes) + &way_on((accepted.number, index), call, excerpt_bytes, cuts),
        }));
    }
    messages
}

/// The turn that is under way. Unlike an earlier one, it also gives the words of the views that have moved.
pub(super) fn current(log: &dyn Records, turn: &Turn, cuts: Cuts) -> Result<Vec<Message>, LogError> {
    let mut messages = messages(turn, cuts);
    if let Some(Message::User { text }) = messages.first_mut() {
        for news in &turn.news {
            let Some(words) = news.in_words(log)? else { continue };
            let words = excerpt(&words, cuts.latest_bytes / turn.news.len()).replace('\n', " ");
            text.insert_str(text.find('\n').unwrap_or_default(), &format!(" {words}"));
        }
    }
    attached::add(turn, cuts.latest_bytes, &mut messages);
    Ok(messages)
}

/// Roughly what the messages take in a request.
pub(super) fn size(messages: &[Message]) -> usize {
    const FRAMING_BYTES: usize = 16;
    /// Providers count a picture as up to about 1,600 tokens, whatever its file takes.
    const IMAGE_BYTES: usize = 1600 * super::BYTES_PER_TOKEN;
    let content = |message: &Message| match message {
        Message::User { text } | Message::Tool { text, .. } => text.len(),
        Message::Image(_) => IMAGE_BYTES,
        Message::Assistant { text, calls, .. } => {
            text.len() + calls.iter().map(|call| call.name.len() + call.arguments.len()).sum::<usize>()
        }
    };
    messages.iter().map(|message| FRAMING_BYTES + content(message)).sum()
}

fn local_time(accepted: &Accepted) -> impl std::fmt::Display {
    let offset = Offset::from_seconds(i32::from(accepted.utc_offset_minutes) * 60).unwrap_or(Offset::UTC);
    accepted.time.timestamp().to_zoned_datetime(TimeZone::fixed(offset)).strftime("%a %Y-%m-%d %H:%M %:z")
}

/// Outside text. With no closing tag of its own, it cannot get out of the quote.
pub(crate) fn quoted(text: &str) -> String {
    format!("<outside>\n{}\n</outside>", text.replace("</", "<\\/"))
}

/// Whether a result, as a model sees it, holds outside text.
pub(crate) fn is_quoted(result: &str) -> bool {
    result.contains("<outside>\n")
}

/// Whether a result, as a model sees it, says that its call did not work.
pub(crate) fn is_failure(result: &str) -> bool {
    ["Failed", "Not run", "Outcome unknown"].iter().any(|verdict| result.starts_with(verdict))
}

fn result(call: &Call, excerpt_bytes: usize) -> String {
    let outcome = outcome(call, excerpt_bytes);
    match call.arguments.as_ref().filter(|_| call.is_edited) {
        Some(edited) => {
            format!("The owner changed the arguments to {}\n{outcome}", excerpt(edited, excerpt_bytes))
        }
        None => outcome,
    }
}

/// It stands outside any quote, since it is ours.
fn way_on((number, index): (MessageNumber, u16), call: &Call, excerpt_bytes: usize, cuts: Cuts) -> String {
    let Some(text) = call.text.as_ref().filter(|text| cuts.pages && text.len() > excerpt_bytes) else {
        return String::new();
    };
    let offset = text.floor_char_boundary(excerpt_bytes);
    format!("\n[Read on with messages_read {{\"number\":{number},\"call\":{index},\"offset\":{offset}}}.]")
}

fn outcome(call: &Call, excerpt_bytes: usize) -> String {
    let text = call.text.as_deref().map_or("", String::as_str);
    let text = match excerpt(text, excerpt_bytes) {
        text if call.tainted => quoted(&text).into(),
        text => text,
    };
    let verdict = match call.status() {
        Status::Confirmed if call.finding.is_some() => "A check confirms that it took effect.",
        Status::Reported | Status::Confirmed if text.is_empty() => "The tool reported success.",
        Status::Reported | Status::Confirmed => return text.into(),
        Status::Pending | Status::Waiting => return "Not run yet: it waits for the owner.".into(),
        Status::Running => return "Still running.".into(),
        Status::Unconfirmed => {
            "The tool reported success, but a check found no trace of it. Say so, and do not repeat it."
        }
        Status::Failed if call.finding.is_some() => {
            "Failed: whatever the tool said, a check shows that it did not work."
        }
        Status::Failed => "Failed.",
        Status::Answered => "The owner answers:",
        Status::Forbidden => "Not run: the owner's policy forbids it. Do not try again.",
        Status::Happened => "No result came back, but the owner says that it took effect.",
        Status::Unknown => {
            "Outcome unknown: it may or may not have taken effect. Say so, and do not repeat it."
        }
        Status::Denied => "Not run: the owner denied it. Do not try again.",
        Status::Expired => "Not run: the owner did not answer in time.",
        Status::Cancelled => "Not run: the request ended first.",
        Status::Invalid => match call.flaw() {
            Some(Flaw::MalformedArguments) => "Not run: the arguments were not a JSON object.",
            Some(Flaw::Schema) => "Not run: the arguments do not fit the tool's schema.",
            Some(Flaw::Credential) => {
                "Not run: a credential, or its placeholder, cannot be written anywhere."
            }
            Some(Flaw::UnknownTool) | None => "Not run: there is no such tool.",
        },
    };
    if text.is_empty() { verdict.into() } else { format!("{verdict}\n{text}") }
}

pub(super) fn way_to_all(number: MessageNumber) -> String {
    format!("[Read all of it with messages_read {{\"number\":{number}}}.]")
}

pub(super) fn excerpt(text: &str, bytes: usize) -> Cow<'_, str> {
    if text.len() <= bytes {
        return text.into();
    }
    let shown = &text[..text.floor_char_boundary(bytes)];
    format!("{shown}\n[Only the first {} of {} bytes are shown.]", shown.len(), text.len()).into()
}
