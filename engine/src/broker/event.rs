use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{Action, Authority, Concern, Condition, Verdict};
use crate::{
    ids::{CallId, Digest, EndpointId, GateId, MeetingId, RuleId, Time, ToolName, TurnId},
    policy::{Day, Rate, Spend, Wire},
    record::{Content, Slot, Stored},
};

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, strum::IntoStaticStr, strum::VariantNames)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Event {
    GateOpened {
        gate: GateId,
        call: CallId,
        action: Action,
        concern: Concern,
        expires: Time,
    },
    /// Its cause is always the gate's opening, or its edit.
    GateSettled {
        gate: GateId,
        call: CallId,
        verdict: Verdict,
        by: Option<EndpointId>,
        #[serde(skip)]
        reason: Content<String>,
    },
    /// The turn has acted on the verdict, so an approval is spent.
    GateClosed {
        gate: GateId,
        call: CallId,
    },
    /// Nobody knows this write's outcome, and its turn, being cancelled or held, does not ask.
    WriteUnresolved {
        call: CallId,
        digest: Digest,
    },
    Halted {
        by: Halt,
    },
    TurnHeld {
        turn: TurnId,
    },
    Resumed {
        by: EndpointId,
    },
    /// The owner changed the arguments. The approval follows in the same append.
    GateEdited {
        gate: GateId,
        call: CallId,
        digest: Digest,
        #[serde(skip)]
        arguments: Content<Arc<str>>,
    },
    /// The call may run once it holds the leases on `things`.
    Granted {
        ask: GateId,
        call: CallId,
        authority: Authority,
        /// It is an outward action, and nobody approved this one.
        unattended: bool,
        #[serde(skip)]
        things: Content<Vec<String>>,
    },
    GrantEnded {
        ask: GateId,
        call: CallId,
    },
    /// By policy or by a tripwire, with no gate.
    CallForbidden {
        call: CallId,
    },
    RuleAdded {
        rule: RuleId,
        tool: ToolName,
        rate: Rate,
        expires: Time,
        #[serde(skip)]
        conditions: Content<Vec<Condition>>,
    },
    RuleRevoked {
        rule: RuleId,
    },
    /// One round, where a daily budget counts it.
    Spent {
        turn: TurnId,
        day: Day,
        spend: Spend,
    },
    SpentOnMeeting {
        meeting: MeetingId,
        day: Day,
        spend: Spend,
    },
    /// It counts against the day's cap before the model is asked.
    GistAsked {
        day: Day,
    },
    SpentOnGist {
        day: Day,
        spend: Spend,
    },
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Halt {
    Owner(EndpointId),
    /// Until the host has reviewed a restore or a repair, no other token works either.
    Recovery,
    Tripwire {
        wire: Wire,
        call: CallId,
    },
}

impl Halt {
    /// Why actions are halted, as the end of a sentence.
    pub fn describe(&self) -> String {
        match self {
            Self::Owner(endpoint) => format!("{endpoint} halted them"),
            Self::Recovery => "the log was restored or repaired".into(),
            Self::Tripwire { wire, call } => {
                format!("turn {} tripped a wire: {}", call.turn, wire.describe())
            }
        }
    }
}

impl Event {
    pub fn turn(&self) -> Option<TurnId> {
        match self {
            Self::GateOpened { call, .. }
            | Self::GateSettled { call, .. }
            | Self::GateEdited { call, .. }
            | Self::Granted { call, .. }
            | Self::GrantEnded { call, .. }
            | Self::CallForbidden { call }
            | Self::Halted { by: Halt::Tripwire { call, .. } }
            | Self::GateClosed { call, .. }
            | Self::WriteUnresolved { call, .. } => Some(call.turn),
            Self::TurnHeld { turn } | Self::Spent { turn, .. } => Some(*turn),
            Self::Halted { .. }
            | Self::Resumed { .. }
            | Self::RuleAdded { .. }
            | Self::RuleRevoked { .. }
            | Self::GistAsked { .. }
            | Self::SpentOnGist { .. }
            | Self::SpentOnMeeting { .. } => None,
        }
    }
}

impl Stored for Event {
    fn content(&mut self) -> Option<&mut dyn Slot> {
        match self {
            Self::GateSettled { reason, .. } => Some(reason),
            Self::GateEdited { arguments, .. } => Some(arguments),
            Self::Granted { things, .. } => Some(things),
            Self::RuleAdded { conditions, .. } => Some(conditions),
            _ => None,
        }
    }
}
