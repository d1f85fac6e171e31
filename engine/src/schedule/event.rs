//! A schedule's events, and the stored types inside them.

use serde::{Deserialize, Serialize};

use super::{Brief, Due, Timing};
use crate::{
    ids::{CallId, Digest, ScheduleId, TurnId},
    policy::Day,
    ports::model::ModelFault,
    record::{Content, Slot, Stored},
    turn::Ending,
};

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, strum::IntoStaticStr, strum::VariantNames)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Event {
    /// It is made, or changed. `call` is absent if a client did that itself.
    Set {
        terms: Terms,
        call: Option<CallId>,
        fingerprint: Digest,
        #[serde(skip)]
        words: Content<Words>,
    },
    /// The brief's settings in the configuration have changed, or have gone from it.
    FileRead {
        digest: Option<Digest>,
    },
    /// The record's own time is when it really did.
    Fired {
        turn: TurnId,
        due: Due,
    },
    /// The owner asked for a run now.
    Triggered {
        turn: TurnId,
        day: Day,
    },
    Skipped {
        first: Due,
        last: Due,
        count: u32,
    },
    Finished {
        turn: TurnId,
        outcome: Outcome,
    },
    Paused {
        why: Pause,
    },
    Resumed {},
    /// The clock has gone back by days, so it starts again from the present.
    Rewound {},
    Cancelled {},
}

impl Stored for Event {
    fn content(&mut self) -> Option<&mut dyn Slot> {
        if let Self::Set { words, .. } = self { Some(words) } else { None }
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Terms {
    pub kind: Kind,
    pub timing: Timing,
    /// How late it may still run. A reminder is never too late.
    pub grace_minutes: u32,
    /// The turn that made it held outside text, and so do its own turns.
    pub tainted: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Kind {
    Reminder,
    Job,
    Brief,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Words {
    Text(String),
    Brief(Brief),
}

/// What a turn was started for.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Occurrence {
    pub schedule: ScheduleId,
    pub kind: Kind,
    /// Absent if the owner asked for it.
    pub due: Option<Due>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    Ended(Ending),
    /// No turn was started: it was cancelled or forgotten first, or a history that was lost may have run it.
    Dropped,
    /// No turn was started, since its endpoint was revoked.
    Revoked,
}

impl Outcome {
    pub(super) fn is_lockout(self) -> bool {
        matches!(self, Self::Ended(Ending::ModelFailed(ModelFault::BadKey | ModelFault::OutOfCredit)))
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Pause {
    Owner,
    LockedOut,
    Revoked,
}

impl Pause {
    pub fn reason(self) -> &'static str {
        match self {
            Self::Owner => "the owner paused it",
            Self::LockedOut => "its model's provider keeps refusing the key, or has no credit",
            Self::Revoked => "the endpoint that made it was revoked",
        }
    }
}
