//! What happens to the log itself: starts, recoveries and erasures.

use std::{fmt, str::FromStr};

use serde::{Deserialize, Serialize};

use crate::{
    ids::{Epoch, LogId, Seq},
    machine::{Context, Decision, Machine, NoWork},
    record::{Entity, Header, Stored},
    refusal::Refusal,
};

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct System {
    /// Each epoch after the first, with the record that began it.
    pub recoveries: Vec<(Epoch, Seq)>,
    /// The `Forgotten` records whose content may still be in the files.
    pub unerased: Vec<Seq>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, strum::IntoStaticStr, strum::VariantNames)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Event {
    /// Its sequence number names the boot.
    Started { version: String },
    /// The world may be ahead of the log from here on.
    Recovered { epoch: Epoch, by: Recovery },
    /// The content that these entities own, or that was derived from them, may be erased.
    Forgotten { entities: Vec<Entity> },
    /// Both copies have been rewritten without what was forgotten up to `through`.
    Erased { through: Seq },
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Recovery {
    Restore,
    Repair,
}

impl Stored for Event {}

impl Machine for System {
    type Id = ();
    /// These are reports, so there is nothing to decide.
    type Command = Event;
    type Event = Event;
    type Work = NoWork;

    fn new((): ()) -> Self {
        Self::default()
    }

    fn entity((): &()) -> Entity {
        Entity::System
    }

    fn decide(&self, event: Event, _: &Context) -> Result<Decision<Event>, Refusal> {
        Ok(Decision::events([event]))
    }

    fn evolve(&mut self, header: &Header, event: Event) {
        match event {
            Event::Started { .. } => {}
            Event::Recovered { epoch, .. } => self.recoveries.push((epoch, header.seq)),
            Event::Forgotten { .. } => self.unerased.push(header.seq),
            Event::Erased { through } => self.unerased.retain(|forgotten| *forgotten > through),
        }
    }
}

/// A client's place in the stream.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Cursor {
    pub epoch: Epoch,
    pub seq: Seq,
}

impl fmt::Display for Cursor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}-{}", self.epoch, self.seq)
    }
}

#[derive(Debug, thiserror::Error)]
#[error("that is not a cursor: pass one back exactly as an event, a turn or the status gave it")]
pub struct ParseCursorError;

impl FromStr for Cursor {
    type Err = ParseCursorError;

    fn from_str(text: &str) -> Result<Self, ParseCursorError> {
        let parsed = |(epoch, seq): (&str, &str)| {
            Some(Self { epoch: epoch.parse().ok()?, seq: Seq(seq.parse().ok()?) })
        };
        text.split_once('-').and_then(parsed).ok_or(ParseCursorError)
    }
}

/// Every epoch of one log, oldest first, each with its first record.
#[derive(Debug, Clone)]
pub struct Epochs(Vec<(Epoch, Seq)>);

impl Epochs {
    pub fn new(log: LogId, system: &System) -> Self {
        let first = (Epoch(std::array::from_fn(|at| log.0[at])), Seq::ZERO);
        Self([first].into_iter().chain(system.recoveries.iter().copied()).collect())
    }

    pub fn cursor(&self, seq: Seq) -> Cursor {
        let begun = self.0.iter().rev().find(|(_, first)| *first <= seq);
        Cursor { epoch: begun.map(|(epoch, _)| *epoch).unwrap_or_default(), seq }
    }

    /// Refuses a cursor that has seen events which this log, now at `last`, does not have.
    pub fn resolve(&self, cursor: Cursor, last: Seq) -> Result<Seq, Refusal> {
        let is_ours = cursor.seq <= last && self.cursor(cursor.seq) == cursor;
        if is_ours { Ok(cursor.seq) } else { Err(Refusal::ForeignCursor) }
    }
}
