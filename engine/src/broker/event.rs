use serde::{Deserialize, Serialize};

use super::gate::{Action, Concern, Verdict};
use crate::{
    ids::{CallId, Digest, EndpointId, GateId, Time, TurnId},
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
    /// Its cause is always the gate's opening.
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
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Halt {
    Owner(EndpointId),
    /// Until the host has reviewed a restore or a repair, no other token works either.
    Recovery,
}

impl Event {
    pub fn turn(&self) -> Option<TurnId> {
        match self {
            Self::GateOpened { call, .. }
            | Self::GateSettled { call, .. }
            | Self::GateClosed { call, .. }
            | Self::WriteUnresolved { call, .. } => Some(call.turn),
            Self::TurnHeld { turn } => Some(*turn),
            Self::Halted { .. } | Self::Resumed { .. } => None,
        }
    }
}

impl Stored for Event {
    fn content(&mut self) -> Option<&mut dyn Slot> {
        match self {
            Self::GateSettled { reason, .. } => Some(reason),
            _ => None,
        }
    }
}
