//! Earlier messages by their numbers: those that the owner names, and those that a model pages through.

use serde::Deserialize;

use super::{
    Exchange,
    exchange::{excerpt, way_to_all},
};
use crate::{
    cues,
    ids::MessageNumber,
    intake::own_words,
    limits,
    ports::{
        model::Message,
        tool::{Outcome, ToolOutcome},
    },
    turn::Turn,
};

/// How much of what comes before a match is shown with it.
const LEAD_IN_BYTES: usize = 120;

const UNSEEN: &str =
    "[Its pictures are not shown here, so you have not seen them. The owner can attach them again.]";

/// The numbers in "message 412", "msg #7" or "messages 3, 5 and 8".
pub fn named_messages(request: &str) -> Vec<u64> {
    let words = cues::words(own_words(request));
    let mut numbers = Vec::new();
    for (place, word) in words.iter().enumerate() {
        let most = match word.as_str() {
            "message" | "msg" => 1,
            "messages" | "msgs" => limits::RECALLED_MESSAGES,
            _ => continue,
        };
        let is_filler = |word: &&String| {
            ["number", "numbers", "no", "nr"].contains(&word.as_str()) || (most > 1 && *word == "and")
        };
        let following = words[place + 1..].iter().filter(|word| !is_filler(word));
        for number in following.map_while(|word| word.parse().ok()).take(most) {
            numbers.extend((!numbers.contains(&number)).then_some(number));
        }
    }
    numbers.truncate(limits::RECALLED_MESSAGES);
    numbers
}

/// A turn as one text of about `most_bytes` at most. Its long parts share what room there is.
pub(super) fn retell(number: MessageNumber, messages: &[Message], most_bytes: usize) -> String {
    let mut lines = Vec::new();
    for message in messages {
        match message {
            Message::User { text } => lines.push(format!("Owner: {text}")),
            Message::Assistant { text, calls, .. } => {
                lines.extend((!text.is_empty()).then(|| format!("Assistant: {text}")));
                lines.extend(calls.iter().map(|call| format!("Call: {} {}", call.name, call.arguments)));
            }
            Message::Tool { name, text, .. } => lines.push(format!("Result of {name}: {text}")),
            Message::Image(_) if lines.last().is_some_and(|line| line == UNSEEN) => {}
            Message::Image(_) => lines.push(UNSEEN.into()),
        }
    }
    if lines.is_empty() {
        return format!("Message {number} has been forgotten.");
    }
    let each = super::fair_share(lines.iter().map(String::len), most_bytes);
    let is_cut = lines.iter().any(|line| line.len() > each);
    let way_on = if is_cut { format!(" {}", way_to_all(number)) } else { String::new() };
    let lines: Vec<_> = lines.iter().map(|line| excerpt(line, each)).collect();
    excerpt(&format!("Message {number}{way_on}\n{}", lines.join("\n")), most_bytes + most_bytes / 4).into()
}

/// The arguments of `messages.read`.
#[derive(Deserialize)]
pub struct Reading {
    pub number: u64,
    call: Option<u16>,
    #[serde(default)]
    offset: usize,
    find: Option<String>,
}

impl Reading {
    /// `shown_bytes` is how much of a result the reader's model gets to see.
    pub fn page(&self, turn: &Turn, shown_bytes: usize) -> ToolOutcome {
        let failed = |why: &str| ToolOutcome::trusted(Outcome::Failed, why);
        let whole;
        let (text, tainted) = match self.call {
            Some(index) => {
                match turn.call(index).and_then(|call| Some((call.text.as_ref()?, call.tainted))) {
                    Some((text, tainted)) => (text.as_str(), tainted),
                    None => return failed("That message has no such call, or the call has no result."),
                }
            }
            None => {
                whole = retell(MessageNumber(self.number), &Exchange::in_full(turn), usize::MAX / 2);
                (whole.as_str(), turn.tainted)
            }
        };
        let Some(start) = self.start(text) else {
            return failed("There is no such text from that offset on.");
        };
        // The rest is for the last line, and for a window that has filled up a little.
        let end = text.floor_char_boundary(start + shown_bytes / 5 * 3);
        let next =
            if end < text.len() { format!("The next offset is {end}.") } else { "That is the end.".into() };
        let text = format!("{}\n[Bytes {start} to {end} of {}. {next}]", &text[start..end], text.len());
        ToolOutcome { tainted, ..ToolOutcome::trusted(Outcome::Reported, text) }
    }

    fn start(&self, text: &str) -> Option<usize> {
        let offset = (self.offset <= text.len()).then(|| text.floor_char_boundary(self.offset))?;
        let Some(wanted) = self.find.as_deref().filter(|it| !it.is_empty()) else { return Some(offset) };
        let found = text[offset..].to_ascii_lowercase().find(&wanted.to_ascii_lowercase())?;
        Some(text.floor_char_boundary(offset + found.saturating_sub(LEAD_IN_BYTES)))
    }
}
