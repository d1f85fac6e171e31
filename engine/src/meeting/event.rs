//! What is stored of a meeting. Its work depends on the facts alone, so it folds the same without the key.

use std::cmp::{Ordering, Reverse};

use serde::{Deserialize, Serialize};

use super::notes::Notes;
use crate::{
    ids::{Digest, ModelName, Time, TurnId},
    ports::model::Usage,
    record::{Content, Slot, Stored},
    voice::Sample,
};

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, strum::IntoStaticStr, strum::VariantNames)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Event {
    Begun {
        kind: Kind,
        started: Time,
        utc_offset_minutes: i16,
        #[serde(skip)]
        title: Content<String>,
    },
    /// The passages that it borders on are withdrawn, to be heard again with it.
    ChunkStored {
        number: u32,
        chunk: Chunk,
        #[serde(skip)]
        speaker: Content<String>,
    },
    /// Recognition no longer waits for the missing chunks below this one.
    GapPassed {
        before: u32,
    },
    Recognised {
        passage: Passage,
        #[serde(skip)]
        words: Content<Words>,
    },
    SaveRequested {
        is_automatic: bool,
        /// How many chunks the client made, if it said.
        chunks: u32,
        /// A dictation is to become a turn.
        submit: bool,
        #[serde(skip)]
        wishes: Content<Wishes>,
    },
    /// Every chunk that is held has been heard.
    Saved {
        revision: u32,
        /// Otherwise the notes stand.
        has_new_words: bool,
    },
    /// One request for notes, whatever came of it.
    ModelAsked {
        model: ModelName,
        usage: Option<Usage>,
        took_ms: u32,
    },
    PartNoted {
        /// Where the next part begins, if there is one.
        next_ms: Option<u32>,
        #[serde(skip)]
        notes: Content<Notes>,
    },
    /// The first summaries became one.
    SummariesMerged {
        count: u32,
        #[serde(skip)]
        summary: Content<String>,
    },
    /// Better words for a passage.
    Polished {
        passage: Passage,
        #[serde(skip)]
        words: Content<Words>,
    },
    /// There is no model for it.
    PolishSkipped {},
    Filed {
        edition: u32,
        /// Within the notes folder. Absent if a small change was left out, since the owner had taken the file over.
        #[serde(skip)]
        path: Content<String>,
    },
    Submitted {
        turn: TurnId,
    },
    SpeakerRenamed {
        #[serde(skip)]
        renaming: Content<Renaming>,
    },
    Failed {
        job: Job,
        /// It is only tried again when the owner asks.
        is_lasting: bool,
        #[serde(skip)]
        cause: Content<String>,
    },
    /// The owner asked for another try at whatever had failed or could not be read.
    Retried {},
    /// The chunks so far may be deleted. Later ones go to a new file.
    AudioExpired {},
    /// It is about to be forgotten, and takes nothing more.
    Discarded {},
    /// What its client calls it.
    Labelled {
        #[serde(skip)]
        label: Content<String>,
    },
}

impl Stored for Event {
    fn content(&mut self) -> Option<&mut dyn Slot> {
        match self {
            Self::Begun { title: text, .. }
            | Self::ChunkStored { speaker: text, .. }
            | Self::SummariesMerged { summary: text, .. }
            | Self::Labelled { label: text }
            | Self::Filed { path: text, .. }
            | Self::Failed { cause: text, .. } => Some(text),
            Self::Recognised { words, .. } | Self::Polished { words, .. } => Some(words),
            Self::SaveRequested { wishes, .. } => Some(wishes),
            Self::PartNoted { notes, .. } => Some(notes),
            Self::SpeakerRenamed { renaming } => Some(renaming),
            _ => None,
        }
    }
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Kind {
    #[default]
    Meeting,
    /// A long spoken prompt. It gets no notes and no file.
    Dictation,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Chunk {
    pub digest: Digest,
    /// Otherwise it goes on with the audio file of the chunk before it.
    pub begins_file: bool,
    pub place: Place,
}

/// Where a chunk lies, sealed, among a meeting's files.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Place {
    pub file: u32,
    pub offset: u64,
    pub bytes: u32,
}

/// A point in a recording: `back` samples before the start of the chunk `edge`.
///
/// It is no time, since a missing chunk's length is unknown. It counts from a chunk's end, since after a gap
/// the start of a sliced file's chunk cannot be decoded until the gap is filled.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Spot {
    pub edge: u32,
    pub back: u32,
}

impl Spot {
    pub fn before(chunk: u32) -> Self {
        Self { edge: chunk, back: 0 }
    }

    /// The chunk whose samples follow it.
    pub fn chunk(self) -> u32 {
        self.edge.saturating_sub((self.back > 0).into())
    }
}

impl Ord for Spot {
    fn cmp(&self, other: &Self) -> Ordering {
        (self.edge, Reverse(self.back)).cmp(&(other.edge, Reverse(other.back)))
    }
}

impl PartialOrd for Spot {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

/// One window of audio, once it has been heard.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Passage {
    pub from: Spot,
    pub to: Spot,
    pub samples: u32,
    /// As it was reckoned then. A late chunk moves it.
    pub start_ms: u32,
    /// It ends with a chunk that could not be decoded, or not all of it.
    pub ends_unreadable: bool,
    pub has_words: bool,
    /// Absent if there was nothing to hear.
    pub model: Option<String>,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Words {
    /// Their times count from the passage's start.
    pub lines: Vec<Line>,
    /// The voices that were first heard here.
    pub new_voices: Vec<Sample>,
    /// Why its last chunk could not be decoded.
    pub flaw: Option<String>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Line {
    pub start_ms: u32,
    pub end_ms: u32,
    pub speaker: Option<String>,
    pub text: String,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Wishes {
    /// Empty to keep the one that it has.
    pub title: String,
    /// Of a dictation's turn. Empty for today's.
    pub conversation: String,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Renaming {
    pub from: String,
    pub to: String,
}

/// The kinds of work that can fail.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Job {
    Recognise,
    TakeNotes,
    File,
    Polish,
    Submit,
}

impl Job {
    /// What "could not" be done.
    pub fn deed(self) -> &'static str {
        match self {
            Self::Recognise => "be transcribed",
            Self::TakeNotes => "get its notes",
            Self::File => "be written to the notes folder",
            Self::Polish => "be polished",
            Self::Submit => "become a turn",
        }
    }
}
