//! The one thing that lets a tool run, and the last check before it does.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{Action, Broker, Policy, Verdict};
use crate::{
    ids::{CallId, GateId, ToolName},
    keys::Keys,
};

/// What allowed a call.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Authority {
    Matrix,
    Gate(GateId),
}

/// A call whose start is on record.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Dispatch {
    pub call: CallId,
    pub attempt: u16,
    pub action: Action,
    pub arguments: Arc<str>,
    pub authority: Authority,
    pub tainted: bool,
}

/// Leave to run one call once. Only the broker makes one, and it can be neither copied nor stored.
#[derive(Debug)]
pub struct Permit {
    call: CallId,
    tool: ToolName,
    arguments: Arc<str>,
    tainted: bool,
}

impl Permit {
    /// The turn's prompt holds outside text, so whatever it writes may repeat that.
    pub fn is_tainted(&self) -> bool {
        self.tainted
    }

    pub fn call(&self) -> CallId {
        self.call
    }

    pub fn tool(&self) -> &ToolName {
        &self.tool
    }

    /// A JSON object, exactly as its gate showed it.
    pub fn arguments(&self) -> &str {
        &self.arguments
    }
}

impl Broker {
    /// It checks the authority afresh, against the very arguments that will run.
    pub fn permit(&self, dispatch: &Dispatch, policy: &Policy, keys: &Keys) -> Option<Permit> {
        let Dispatch { call, action, arguments, authority, .. } = dispatch;
        let is_allowed = match authority {
            Authority::Matrix => policy.allows_unasked(action.traits.class),
            Authority::Gate(id) => self.gates.get(id).is_some_and(|gate| {
                gate.verdict() == Some(Verdict::Approved)
                    && gate.call == *call
                    && gate.action.digest == keys.call_digest(&action.tool, arguments)
            }),
        };
        (is_allowed && self.halt.is_none()).then(|| Permit {
            call: *call,
            tool: action.tool.clone(),
            arguments: arguments.clone(),
            tainted: dispatch.tainted,
        })
    }
}
