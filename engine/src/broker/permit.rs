//! The one thing that lets a tool run, and the last check before it does.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{Action, Broker};
use crate::{
    ids::{CallId, GateId, RuleId, Time, ToolName},
    keys::Keys,
    policy::{Inquiry, Policy, Stance},
    ports::tool::Class,
};

/// What allowed a call.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Authority {
    Matrix,
    Gate(GateId),
    Rule(RuleId),
}

/// A call whose start is on record.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Dispatch {
    pub call: CallId,
    pub attempt: u16,
    /// The request that it was allowed under.
    pub ask: GateId,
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
    /// It checks the authority and the leases afresh, against the very arguments that will run.
    pub fn permit(&self, dispatch: &Dispatch, policy: &Policy, keys: &Keys, now: Time) -> Option<Permit> {
        let &Dispatch { call, ask, ref action, ref arguments, authority, tainted, .. } = dispatch;
        let is_granted = match self.grant(ask) {
            Some(grant) => grant.authority == authority && self.clear_grants().any(|clear| clear.ask == ask),
            None => {
                let needs_no_count = matches!(authority, Authority::Gate(_))
                    || (authority == Authority::Matrix && !action.traits.class.is_outward());
                needs_no_count && policy.touches(action, &serde_json::from_str(arguments).ok()?).is_empty()
            }
        };
        let is_allowed = self.halt.is_none()
            && is_granted
            && action.digest == keys.call_digest(&action.tool, arguments)
            && self.upholds(authority, call, action, tainted, policy, now);
        is_allowed.then(|| Permit { call, tool: action.tool.clone(), arguments: arguments.clone(), tainted })
    }

    /// For the read that checks a call. The owner configured it, so it needs no gate of its own.
    pub fn permit_check(&self, inquiry: &Inquiry, class: Class, policy: &Policy) -> Option<Permit> {
        let check = policy.check(&inquiry.tool)?;
        let arguments = check.arguments_for(inquiry)?.to_string().into();
        let is_allowed =
            self.halt.is_none() && class == Class::Read && policy.stance(&check.tool, class) != Stance::Deny;
        is_allowed.then(|| Permit { call: inquiry.call, tool: check.tool.clone(), arguments, tainted: false })
    }

    /// Whether what allowed a call still does.
    pub(super) fn upholds(
        &self,
        authority: Authority,
        call: CallId,
        action: &Action,
        tainted: bool,
        policy: &Policy,
        now: Time,
    ) -> bool {
        match authority {
            _ if policy.forbids(action) => false,
            Authority::Gate(id) => self.gates.get(&id).is_some_and(|gate| gate.approves(call, action.digest)),
            _ if self.has_unresolved_twin(call, action) => false,
            Authority::Matrix => policy.allows(action, tainted),
            Authority::Rule(id) => self.rules.get(&id).is_some_and(|rule| now < rule.expires),
        }
    }
}
