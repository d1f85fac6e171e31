//! A turn's events, and the stored types inside them.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{Deed, DeedWords, Fallback, Opening, Relay, Standing};
use crate::{
    alias::{Preferences, Tag},
    attachment::{Attachment, Filed},
    broker::{Action, Authority, Concern, Verdict},
    conversation::Summary,
    ids::{
        CallId, ConversationId, Digest, EndpointId, GateId, MessageNumber, ModelName, Seq, Time, ToolName,
        TurnId,
    },
    lane::{Charter, Errand, Terms},
    policy::{Allowance, Finding, Spend},
    ports::{
        model::{ModelFault, Parameters, ProviderState, ToolCall, Usage, Wanted},
        tool::Outcome,
    },
    record::{Content, Slot, Stored},
    schedule::Occurrence,
    view::News,
    workspace::Visit,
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
    /// It has no start before it if cos wrote it, for a schedule.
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
    /// Its gate was approved. `edit` is the digest of the arguments that the owner put in place of the model's.
    CallApproved {
        call: u16,
        gate: GateId,
        edit: Option<Digest>,
        #[serde(skip)]
        arguments: Content<Arc<str>>,
    },
    /// Why its arguments do not fit its tool's schema.
    CallRejected {
        call: u16,
        #[serde(skip)]
        why: Content<String>,
    },
    /// `tool` is the read that looks for evidence of the call.
    CheckStarted {
        call: u16,
        tool: ToolName,
    },
    CallChecked {
        call: u16,
        finding: Finding,
        #[serde(skip)]
        evidence: Content<String>,
    },
    /// The server has stopped again and again in this round, so the turn waits for a resume.
    Parked {},
    /// The name that a client without a token gave itself. It adds no rights.
    Labelled {
        label: EndpointId,
    },
    /// The views that the owner has moved since the turn before.
    Briefed {
        news: Vec<News>,
    },
    /// Its words were meant for a gate. It ends in the same append.
    Relayed {
        relay: Relay,
    },
    /// What its client calls it. It comes right after `Accepted`, or not at all.
    Tagged {
        tag: Tag,
        #[serde(skip)]
        preferences: Content<Preferences>,
    },
    /// Its client chose the model. It comes in the same append as `Accepted`.
    Directed {
        wanted: Wanted,
    },
    /// It goes on with another model. It follows the `RoundFailed` of the one that it leaves.
    FellBack {
        fallback: Fallback,
    },
    /// A model was not asked at all, because it has been failing.
    Skipped {
        fallback: Fallback,
    },
    /// It holds for the rounds that follow.
    Framed {
        frame: Frame,
    },
    /// It works in a workspace. It comes in the same append as `Accepted`.
    Situated {
        visit: Visit,
    },
    /// A lane carries the call out, as the turn `child`.
    CallDelegated {
        call: u16,
        child: TurnId,
        terms: Terms,
        #[serde(skip)]
        errand: Content<Errand>,
    },
    /// It is a lane's turn. This comes right after `Accepted`.
    Chartered {
        parent: CallId,
        allowance: Allowance,
        #[serde(skip)]
        charter: Content<Charter>,
    },
    /// How a call's lane stood at its record `seen`, with those of its calls that have changed.
    LaneReported {
        call: u16,
        seen: Seq,
        standing: Standing,
        spend: Spend,
        deeds: Vec<Deed>,
        #[serde(skip)]
        words: Content<Vec<DeedWords>>,
    },
    /// Files that came with the request, in the same append as `Accepted`, or pictures from a tool.
    Attached {
        files: Vec<Filed>,
        is_from_tool: bool,
        #[serde(skip)]
        attachments: Content<Vec<Attachment>>,
    },
    /// Whether the rounds from here on are shown pictures.
    SightNoted {
        sees_images: bool,
    },
    /// A schedule started it. It comes in the same append as `Accepted`.
    Scheduled {
        occurrence: Occurrence,
        #[serde(skip)]
        opening: Content<Opening>,
    },
}

impl Stored for Event {
    fn content(&mut self) -> Option<&mut dyn Slot> {
        match self {
            Self::Accepted { request, .. } => Some(request),
            Self::Tagged { preferences, .. } => Some(preferences),
            Self::Scheduled { opening, .. } => Some(opening),
            Self::RoundFinished { output, .. } => Some(output),
            Self::CallDelegated { errand, .. } => Some(errand),
            Self::Chartered { charter, .. } => Some(charter),
            Self::LaneReported { words, .. } => Some(words),
            Self::Attached { attachments, .. } => Some(attachments),
            Self::CallApproved { arguments, .. } => Some(arguments),
            Self::RoundFailed { error: text, .. }
            | Self::CallRejected { why: text, .. }
            | Self::CallChecked { evidence: text, .. }
            | Self::CallFinished { result: text, .. }
            | Self::CallDropped { reason: text, .. }
            | Self::Ended { error: text, .. } => Some(text),
            _ => None,
        }
    }
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Origin {
    #[default]
    Typed,
    Voice,
    Touch,
    Schedule,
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
    /// Which of those tools it shows, by their places. Empty for all.
    pub offered: Vec<u16>,
    pub history_turns: u16,
    /// How much of each of this turn's tool results is shown.
    pub excerpt_bytes: u32,
    /// The history that it shows holds outside text.
    pub tainted: bool,
}

/// What an [`Intent`] leaves unsaid, in a long conversation or a crowded window. Most turns need none of it.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Frame {
    pub summary: Option<Summary>,
    /// The turn before was not shown it.
    pub is_summary_new: bool,
    /// Those between the summary and the history that is shown.
    pub omitted_turns: u64,
    pub recalled: Vec<Recall>,
    /// How much is shown of the summary, and of each recalled message.
    pub aside_bytes: u32,
    pub detail: Detail,
    /// How much is shown of each result from before the last round, if that differs.
    pub older_excerpt_bytes: Option<u32>,
    /// A result that is cut says how to read on.
    pub pages: bool,
}

/// How much of each earlier turn is shown.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Detail {
    /// An excerpt of any message or result that is very long.
    #[default]
    Usual,
    /// Only the start of each result.
    Brief,
    /// Its words whole, however long.
    Whole,
}

/// A message that the request names.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Recall {
    /// As its endpoint counts them.
    pub number: u64,
    /// Absent if that endpoint can see no such message.
    pub turn: Option<TurnId>,
}

/// A call that a model made, as far as facts describe it.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Proposal {
    Valid(Action),
    /// It never reaches the broker. What the model called it is content.
    Invalid(Flaw),
    Flagged(Action, Flag),
}

/// What the broker must know of a call, and cannot see in its arguments.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Flag {
    /// The model wrote a credential into them, which has been taken out.
    Credential,
    /// In a tainted turn, it goes to an address that neither the owner nor a source gave.
    UnsourcedAddress,
}

impl Proposal {
    pub fn action(&self) -> Option<&Action> {
        match self {
            Self::Valid(action) | Self::Flagged(action, _) => Some(action),
            Self::Invalid(_) => None,
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Flaw {
    UnknownTool,
    MalformedArguments,
    /// A write whose arguments hold the placeholder for a credential.
    Credential,
    Schema,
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
    /// The model kept making one call.
    Looping,
}
