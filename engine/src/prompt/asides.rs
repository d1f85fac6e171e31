//! What a prompt shows beside its history: the summary before it, and the messages that the owner named after it.
//!
//! Each is the assistant's answer to a note of ours, so that none of it passes for the owner's words.

use std::sync::Arc;

use super::{
    History,
    exchange::{self, excerpt},
    retelling::retell,
    summarising::guarded,
};
use crate::{
    journal::Records,
    log::LogError,
    ports::model::Message,
    turn::{Frame, Turn},
};

const RECALL: &str = "[Bring in message ";

#[derive(Default)]
pub(super) struct Asides {
    pub opening: Option<Arc<[Message]>>,
    pub recalled: Vec<Arc<[Message]>>,
    pub tainted: bool,
}

impl Asides {
    pub fn of(log: &dyn Records, history: &History, turn: &Turn, frame: &Frame) -> Result<Self, LogError> {
        let (mut asides, mut opening, bytes) = (Self::default(), Vec::new(), frame.aside_bytes as usize);
        if let Some((summary, told)) = history.readable(log, frame.summary)? {
            asides.tainted = summary.tainted;
            opening.push(guarded(&excerpt(&told.text, bytes), summary.tainted));
        }
        if frame.omitted_turns > 0 {
            opening
                .push(format!("[{} earlier messages are stored, and not shown here.]", frame.omitted_turns));
        }
        asides.opening =
            (!opening.is_empty()).then(|| aside("[Sum up our earlier messages.]", opening.join("\n")));

        let cut_off = turn.place.unwrap_or_default().1;
        for recall in &frame.recalled {
            let told = match recall.turn.map(|id| history.exchange(log, id, cut_off)).transpose()? {
                Some(it) if it.number.0 > 0 => {
                    asides.tainted |= it.tainted;
                    guarded(&retell(it.number, &it.whole, bytes), it.tainted)
                }
                _ => "There is no such message.".into(),
            };
            asides.recalled.push(aside(&format!("{RECALL}{}.]", recall.number), told));
        }
        Ok(asides)
    }

    pub fn size(&self) -> usize {
        self.opening.iter().chain(&self.recalled).map(|messages| exchange::size(messages)).sum()
    }
}

/// Whether one of a prompt's turns is a message that the owner named. The owner's own begin with their time.
pub fn is_recall(turn: &[Message]) -> bool {
    matches!(turn.first(), Some(Message::User { text }) if text.starts_with(RECALL))
}

fn aside(note: &str, text: String) -> Arc<[Message]> {
    [Message::User { text: note.into() }, Message::Assistant { text, calls: Vec::new(), state: None }].into()
}
