//! A meeting's notes. They are taken a part of the transcript at a time, so that any model's window will do.
//! Only the summaries are then merged: a decision or an action item never passes through the model twice.

mod request;

use serde::{Deserialize, Serialize};

pub use self::request::{Request, Source};
use super::Renaming;
use crate::ids::ModelName;

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Notes {
    pub summary: String,
    pub decisions: Vec<Item>,
    pub actions: Vec<Item>,
    pub questions: Vec<Item>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Item {
    pub text: String,
    /// When the line that it comes from begins.
    pub at_ms: u32,
    /// These two are an action item's, if they were said.
    pub owner: Option<String>,
    pub due: Option<String>,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Noting {
    /// The last whole notes. They stand until those of a revised transcript are whole too.
    pub notes: Option<Notes>,
    pub model: Option<ModelName>,
    pub progress: Progress,
    parts: Vec<Notes>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Progress {
    /// Counts the changes to the transcript.
    transcript: u32,
    stage: Stage,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
enum Stage {
    #[default]
    Unbegun,
    Reading {
        from_ms: u32,
    },
    Merging {
        parts: usize,
    },
    Done,
}

impl Noting {
    pub fn is_done(&self) -> bool {
        self.progress.stage == Stage::Done
    }

    pub(super) fn start_over(&mut self) {
        self.progress =
            Progress { transcript: self.progress.transcript.wrapping_add(1), stage: Stage::Unbegun };
        self.parts.clear();
    }

    pub(super) fn add_part(&mut self, notes: Notes, next_ms: Option<u32>) {
        self.parts.push(notes);
        match next_ms {
            Some(from_ms) => self.progress.stage = Stage::Reading { from_ms },
            None => self.go_on_merging(),
        }
    }

    pub(super) fn merge(&mut self, count: u32, summary: String) {
        let mut merged = Notes { summary, ..Notes::default() };
        for part in self.parts.drain(..self.parts.len().min(count as usize)) {
            merged.decisions.extend(part.decisions);
            merged.actions.extend(part.actions);
            merged.questions.extend(part.questions);
        }
        self.parts.insert(0, merged);
        self.go_on_merging();
    }

    pub(super) fn rename(&mut self, renaming: &Renaming) {
        for Notes { summary, decisions, actions, questions } in self.notes.iter_mut().chain(&mut self.parts) {
            let items = [decisions, actions, questions].into_iter().flatten();
            let texts = items.flat_map(|item| [&mut item.text].into_iter().chain(&mut item.owner));
            texts.chain([summary]).for_each(|text| *text = renamed(text, renaming));
        }
    }

    fn go_on_merging(&mut self) {
        self.progress.stage = match self.parts.len() {
            parts @ 2.. => Stage::Merging { parts },
            _ => {
                self.notes = self.parts.pop();
                Stage::Done
            }
        };
    }
}

/// Whole words only, so that "Speaker 1" leaves "Speaker 12" alone. In prose a single letter is no name.
fn renamed(text: &str, Renaming { from, to }: &Renaming) -> String {
    let (mut result, mut copied) = (String::new(), 0);
    for (start, _) in text.match_indices(from.as_str()).filter(|_| from.chars().count() > 1 || text == from) {
        let end = start + from.len();
        if !text[..start].ends_with(char::is_alphanumeric) && !text[end..].starts_with(char::is_alphanumeric)
        {
            result.extend([&text[copied..start], to]);
            copied = end;
        }
    }
    result + &text[copied..]
}
