//! A gate: one question to the owner about one exact call.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::{
    driver::Folded,
    ids::{CallId, Digest, EndpointId, GateId, Seq, Time, ToolName, TurnId},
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
    /// The turn, or another of its request, has already made this very write.
    Repeat,
    /// Nobody knows whether an identical write, earlier on, took effect.
    UnresolvedTwin,
    /// Nobody knows whether this call took effect.
    UnknownOutcome,
    /// It would have run unasked, but outside text may have chosen where it goes.
    Tainted,
    /// A rule covers it, and has reached its rate.
    RuleSpent,
    /// It is a read that would carry the model's text to a place which no source named.
    UnsourcedAddress,
    /// The call is a question to the owner.
    Question,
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
    /// A question got its answer.
    Answered,
    /// By policy or by a tripwire. It had no gate.
    Forbidden,
}

impl Verdict {
    pub fn describe(self, by: Option<&EndpointId>) -> String {
        let by = by.map_or("the owner", EndpointId::as_str);
        match self {
            Self::Approved => format!("{by} approved it"),
            Self::Denied => format!("{by} denied it"),
            Self::Happened => format!("{by} said that it had happened"),
            Self::Answered => format!("{by} answered it"),
            Self::Forbidden => "policy forbids it".into(),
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
    /// To a question.
    Text,
}

impl From<Answer> for Verdict {
    fn from(answer: Answer) -> Self {
        match answer {
            Answer::Approve => Self::Approved,
            Answer::Deny => Self::Denied,
            Answer::Text => Self::Answered,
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
    /// The arguments that the owner approved in place of the model's. The action's digest is then theirs.
    pub edited: Option<Arc<str>>,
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

    pub fn approves(&self, call: CallId, digest: Digest) -> bool {
        self.verdict() == Some(Verdict::Approved) && (self.call, self.action.digest) == (call, digest)
    }

    /// Dropping a call of unknown outcome, or passing over a question, holds nothing against the model.
    pub(super) fn counts_as_denial(&self, verdict: Verdict) -> bool {
        verdict == Verdict::Denied && !matches!(self.concern, Concern::UnknownOutcome | Concern::Question)
    }

    /// Why the owner is asked, in words.
    pub fn reason(&self, tainted: bool) -> String {
        let says_so = matches!(self.concern, Concern::Tainted | Concern::UnsourcedAddress);
        self.concern_in_words() + if tainted && !says_so { " This turn has read outside text." } else { "" }
    }

    fn concern_in_words(&self) -> String {
        match self.concern {
            Concern::Class => format!("Tools of class {} need your approval.", self.action.traits.class),
            Concern::Tainted => {
                "This turn has read outside text, which may have chosen where this goes.".into()
            }
            Concern::RuleSpent => "The standing rule that covers this has reached its rate.".into(),
            Concern::UnsourcedAddress => {
                "This turn has read outside text, and no source gave this address.".into()
            }
            Concern::Question => "cos has a question for you.".into(),
            Concern::Repeat => "This turn has already made this very call.".into(),
            Concern::UnresolvedTwin => {
                "An identical call was cut off earlier, and may have taken effect.".into()
            }
            Concern::UnknownOutcome => "This call was cut off. Nobody knows whether it took effect.".into(),
        }
    }

    /// Exactly what it would run. They are its turn's content, so they go when that is forgotten.
    pub fn arguments(&self, log: &dyn Records) -> Result<Option<Arc<str>>, LogError> {
        Ok(self.arguments_in(&self.turn(log)?))
    }

    pub fn arguments_in(&self, turn: &Turn) -> Option<Arc<str>> {
        self.edited.clone().or_else(|| turn.call(self.call.index)?.arguments.clone())
    }

    /// Its turn, as that was when it opened.
    pub fn turn(&self, log: &dyn Records) -> Result<Turn, LogError> {
        Ok(Folded::<Turn>::load_until(log, self.call.turn, self.opened)?.state)
    }

    /// The turn that the owner knows it by, which for a lane's gate is the one that delegated.
    pub fn root(&self, log: &dyn Records) -> Result<TurnId, LogError> {
        Ok(if self.call.turn.is_a_lanes() { self.turn(log)?.root() } else { self.call.turn })
    }

    /// Its newest record.
    pub fn seq(&self) -> Seq {
        self.settlement.as_ref().map_or(self.opened, |settlement| settlement.seq)
    }
}
