//! A gate: one question to the owner about one exact call.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::{
    driver::Folded,
    ids::{CallId, Digest, EndpointId, GateId, Seq, Time, ToolName},
    journal::Records,
    log::LogError,
    ports::tool::Traits,
    turn::Turn,
};

/// A call, as far as facts describe it.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Action {
    pub tool: ToolName,
    pub traits: Traits,
    /// Of the tool and its arguments.
    pub digest: Digest,
}

/// Why the owner is asked.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Concern {
    /// The matrix asks about this class.
    Class,
    /// The turn has already made this very write.
    Repeat,
    /// Nobody knows whether an identical write, earlier on, took effect.
    UnresolvedTwin,
    /// Nobody knows whether this call took effect.
    UnknownOutcome,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Verdict {
    /// Run it or, after an unknown outcome, try again.
    Approved,
    /// Do not run it or, after an unknown outcome, drop it.
    Denied,
    /// After an unknown outcome: it did take effect.
    Happened,
    Expired,
    /// Its turn no longer needs the answer.
    Cancelled,
}

impl Verdict {
    pub fn describe(self, by: Option<&EndpointId>) -> String {
        let by = by.map_or("the owner", EndpointId::as_str);
        match self {
            Self::Approved => format!("{by} approved it"),
            Self::Denied => format!("{by} denied it"),
            Self::Happened => format!("{by} said that it had happened"),
            Self::Expired => "it expired unanswered".into(),
            Self::Cancelled => "its turn no longer needs it".into(),
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Answer {
    Approve,
    Deny,
    Happened,
}

impl From<Answer> for Verdict {
    fn from(answer: Answer) -> Self {
        match answer {
            Answer::Approve => Self::Approved,
            Answer::Deny => Self::Denied,
            Answer::Happened => Self::Happened,
        }
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Gate {
    pub id: GateId,
    pub call: CallId,
    pub action: Action,
    pub concern: Concern,
    /// The endpoint whose turn it is.
    pub endpoint: EndpointId,
    pub opened: Seq,
    pub opened_at: Time,
    pub expires: Time,
    pub settlement: Option<Settlement>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Settlement {
    pub seq: Seq,
    pub verdict: Verdict,
    pub by: Option<EndpointId>,
    pub reason: Option<Arc<String>>,
}

impl Gate {
    pub fn verdict(&self) -> Option<Verdict> {
        self.settlement.as_ref().map(|settlement| settlement.verdict)
    }

    pub fn is_open(&self, now: Time) -> bool {
        self.settlement.is_none() && now < self.expires
    }

    /// Why the owner is asked, in words.
    pub fn reason(&self) -> String {
        match self.concern {
            Concern::Class => format!("Tools of class {} need your approval.", self.action.traits.class),
            Concern::Repeat => "This turn has already made this very call.".into(),
            Concern::UnresolvedTwin => {
                "An identical call was cut off earlier, and may have taken effect.".into()
            }
            Concern::UnknownOutcome => "This call was cut off. Nobody knows whether it took effect.".into(),
        }
    }

    /// Exactly what it would run. They are its turn's content, so they go when that is forgotten.
    pub fn arguments(&self, log: &dyn Records) -> Result<Option<Arc<str>>, LogError> {
        let turn = Folded::<Turn>::load_until(log, self.call.turn, self.opened)?.state;
        Ok(turn.call(self.call.index).and_then(|call| call.arguments.clone()))
    }

    /// Its newest record.
    pub fn seq(&self) -> Seq {
        self.settlement.as_ref().map_or(self.opened, |settlement| settlement.seq)
    }
}
