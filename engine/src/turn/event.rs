//! A turn's events, and the stored types inside them.

use serde::{Deserialize, Serialize};

use crate::{
    broker::{Action, Authority, Concern, Verdict},
    ids::{ConversationId, Digest, EndpointId, GateId, MessageNumber, ModelName, Seq, Time, TurnId},
    ports::{
        model::{ModelFault, Parameters, ProviderState, ToolCall, Usage},
        tool::Outcome,
    },
    record::{Content, Slot, Stored},
};

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, strum::IntoStaticStr, strum::VariantNames)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Event {
    Accepted {
        number: MessageNumber,
        conversation: ConversationId,
        /// Of what the client sent, to tell a repeat from a reused key.
        fingerprint: Digest,
        origin: Origin,
        /// The request itself holds outside text.
        tainted: bool,
        utc_offset_minutes: i16,
        #[serde(skip)]
        request: Content<Request>,
    },
    /// It has the floor. Its prompts show the earlier turns as they stood at this record.
    Admitted {
        place: Place,
    },
    RoundStarted {
        intent: Intent,
        boot: Seq,
    },
    /// It has no start before it if no model could be chosen.
    RoundFailed {
        fault: ModelFault,
        /// It does not count against the round's attempts.
        excused: bool,
        /// Absent when there is no wait, or no further attempt.
        retry_at: Option<Time>,
        #[serde(skip)]
        error: Content<String>,
    },
    RoundFinished {
        calls: Vec<Proposal>,
        usage: Option<Usage>,
        truncated: bool,
        #[serde(skip)]
        output: Content<Output>,
    },
    CallGated {
        call: u16,
        gate: GateId,
        concern: Concern,
    },
    CallStarted {
        call: u16,
        attempt: u16,
        boot: Seq,
        authority: Authority,
    },
    /// The broker gave no permit after all, so the attempt never ran.
    CallWithheld {
        call: u16,
    },
    CallFinished {
        call: u16,
        outcome: Outcome,
        tainted: bool,
        /// Whether that is the call's last word, or it is tried again or put to the owner.
        concluded: bool,
        #[serde(skip)]
        result: Content<String>,
    },
    /// The call ends without another attempt.
    CallDropped {
        call: u16,
        verdict: Verdict,
        #[serde(skip)]
        reason: Content<String>,
    },
    /// The broker knows that this write of a cancelled turn has no known outcome.
    CallAbandoned {
        call: u16,
    },
    /// Actions are halted.
    Held {},
    /// The log was restored or repaired, so the world may have seen more of this turn than the log has.
    Recovered {},
    Proceeded {},
    CancelRequested {
        by: EndpointId,
    },
    Ended {
        ending: Ending,
        #[serde(skip)]
        error: Content<String>,
    },
}

impl Stored for Event {
    fn content(&mut self) -> Option<&mut dyn Slot> {
        match self {
            Self::Accepted { request, .. } => Some(request),
            Self::RoundFinished { output, .. } => Some(output),
            Self::RoundFailed { error: text, .. }
            | Self::CallFinished { result: text, .. }
            | Self::CallDropped { reason: text, .. }
            | Self::Ended { error: text, .. } => Some(text),
            _ => None,
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Origin {
    Typed,
    Voice,
    Touch,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Request {
    pub text: String,
    pub conversation: String,
}

/// Where a turn stands in its conversation. Following `previous` gives the history.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Place {
    pub previous: Option<TurnId>,
    /// How many turns came before it.
    pub position: u64,
}

/// With the turn's earlier events, all that it takes to build a round's prompt again.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Intent {
    pub model: ModelName,
    pub parameters: Parameters,
    /// The records that hold the system text and the tool schemas.
    pub system: Seq,
    pub tools: Seq,
    pub history_turns: u16,
    /// How much of each of this turn's tool results is shown.
    pub excerpt_bytes: u32,
    /// The history that it shows holds outside text.
    pub tainted: bool,
}

/// A call that a model made, as far as facts describe it.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Proposal {
    Valid(Action),
    /// It never reaches the broker. What the model called it is content.
    Invalid(Flaw),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Flaw {
    UnknownTool,
    MalformedArguments,
    /// A write whose arguments held a credential, or the placeholder for one.
    Credential,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Output {
    pub text: String,
    /// One for each proposal.
    pub calls: Vec<ToolCall>,
    pub state: Option<ProviderState>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Ending {
    Completed,
    Cancelled,
    ModelFailed(ModelFault),
    /// The model was still calling tools in its last round.
    OutOfRounds,
}
