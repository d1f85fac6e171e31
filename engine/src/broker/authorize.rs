//! The decision on one call.

use std::sync::Arc;

use serde_json::Value;

use super::{Action, Authority, Broker, Concern, Event, Gate, Grant, Halt, Rule, Verdict};
use crate::{
    arguments,
    ids::{CallId, EndpointId, GateId, Time},
    journal::Records,
    log::LogError,
    machine::{Context, Decision, Message},
    policy::{Policy, Stance, Wire, always_asks},
    ports::tool::Class,
    prompt::QUESTION_TOOL,
    record::Content,
    turn::{self, Kin, Ruling},
};

/// A turn's request to run a call.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Ask {
    /// Names the request, and its gate if it needs one.
    pub id: GateId,
    pub call: CallId,
    pub action: Action,
    pub arguments: Arc<str>,
    /// A reason to ask the owner that only the turn can know.
    pub concern: Option<Concern>,
    /// Present for a write whose request has other turns.
    pub kin: Option<Kin>,
    pub tainted: bool,
    /// A credential was taken out of its arguments.
    pub held_credential: bool,
    /// The turn has taken in its gate's approval, and any edit.
    pub is_approved: bool,
    /// Its turn is a brief, which must not wait at a gate.
    pub cannot_wait: bool,
    pub endpoint: EndpointId,
}

impl Ask {
    /// No turn knows what a lane beside it is doing, but the log does.
    pub fn look_for_a_twin(&mut self, log: &dyn Records) -> Result<(), LogError> {
        if let (None, Some(kin)) = (self.concern, self.kin) {
            self.concern = kin.has_made(log, self.action.digest)?.then_some(Concern::Repeat);
        }
        Ok(())
    }
}

/// What policy and the standing rules make of a call.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Treatment {
    Allow(Authority),
    Ask(Concern),
    Forbid,
    Trip(Wire),
}

impl Broker {
    pub fn treatment(&self, ask: &Ask, arguments: &Value, policy: &Policy, now: Time) -> Treatment {
        let (Ask { action, call, .. }, patterns) = (ask, &policy.tripwires.patterns);
        let class = action.traits.class;
        if ask.held_credential {
            return Treatment::Trip(Wire::Credential);
        }
        if patterns.iter().any(|pattern| arguments::any_text(arguments, |text| pattern.is_in(text))) {
            return Treatment::Trip(Wire::Pattern);
        }
        let stance = policy.stance(&action.tool, class);
        let concern = ask
            .concern
            .or_else(|| self.has_unresolved_twin(*call, action).then_some(Concern::UnresolvedTwin));
        match (stance, concern) {
            (Stance::Deny, _) => Treatment::Forbid,
            _ if action.tool == QUESTION_TOOL => Treatment::Ask(Concern::Question),
            (_, Some(concern)) => Treatment::Ask(concern),
            _ if policy.allows(action, ask.tainted) => Treatment::Allow(Authority::Matrix),
            _ if always_asks(&action.tool, class) => Treatment::Ask(Concern::Class),
            _ => self.by_rules(ask, arguments, policy, stance, now),
        }
    }

    pub(super) fn has_unresolved_twin(&self, call: CallId, action: &Action) -> bool {
        action.traits.class != Class::Read
            && self.unresolved.iter().any(|(it, twin)| *it == action.digest && *twin != call)
    }

    fn by_rules(
        &self,
        ask: &Ask,
        arguments: &Value,
        policy: &Policy,
        stance: Stance,
        now: Time,
    ) -> Treatment {
        let tool = &ask.action.tool;
        let destination = ask.tainted.then(|| policy.destination(tool, arguments));
        let is_steerable = |rule: &Rule| destination.as_ref().is_some_and(|paths| !rule.pins(paths));
        let mut concern = if stance == Stance::Allow { Concern::Tainted } else { Concern::Class };
        for rule in self.rules.values().filter(|rule| rule.covers(tool, arguments, now)) {
            concern = match rule.rate.has_room(&rule.uses, now) {
                true if !is_steerable(rule) => return Treatment::Allow(Authority::Rule(rule.id)),
                true => Concern::Tainted,
                false => Concern::RuleSpent,
            };
        }
        Treatment::Ask(concern)
    }
}

pub(super) fn authorize(broker: &Broker, ask: Ask, context: &Context) -> Decision<Event> {
    let gate = broker.gates.get(&ask.id);
    if let Some(gate) = gate.filter(|gate| !(ask.is_approved && gate.approves(ask.call, ask.action.digest))) {
        return Decision::reply(gate_news(gate)).because(gate.seq());
    }
    if broker.halt.is_some() {
        return Decision::reply(ruling(ask.call, ask.id, Ruling::Held));
    }
    let earlier = broker.grant(ask.id);
    let still_holds = |grant: &&Grant| {
        broker.upholds(grant.authority, ask.call, &ask.action, ask.tainted, context.policy, context.now)
    };
    if let Some(grant) = earlier.filter(still_holds) {
        let is_clear = broker.clear_grants().any(|clear| clear.ask == ask.id);
        return Decision::nothing().and_reply(is_clear.then(|| grant_news(grant))).because(grant.seq);
    }

    let arguments = serde_json::from_str(&ask.arguments).unwrap_or_default();
    let treatment = match gate {
        Some(_) if context.policy.forbids(&ask.action) => Treatment::Forbid,
        Some(gate) => Treatment::Allow(Authority::Gate(gate.id)),
        None => broker.treatment(&ask, &arguments, context.policy, context.now),
    };
    let mut decision = carry_out(broker, &ask, treatment, &arguments, context);
    // What an earlier grant rested on is gone, such as a rule that was revoked while the call waited.
    decision.events.splice(..0, earlier.map(|_| Event::GrantEnded { ask: ask.id, call: ask.call }));
    decision.on_behalf_of(ask.endpoint)
}

fn carry_out(
    broker: &Broker,
    ask: &Ask,
    treatment: Treatment,
    arguments: &Value,
    context: &Context,
) -> Decision<Event> {
    let (&Ask { id, call, ref action, .. }, &Context { now, policy, .. }) = (ask, context);
    let forbid = |wire: Option<Wire>| {
        let refusal = Ruling::Refused { verdict: Verdict::Forbidden, reason: Content::default() };
        let doubt = (ask.concern == Some(Concern::UnknownOutcome))
            .then_some(Event::WriteUnresolved { call, digest: action.digest });
        let events = [doubt, Some(Event::CallForbidden { call }), wire.map(|wire| trip(wire, call))];
        Decision::events(events.into_iter().flatten()).and_reply([ruling(call, id, refusal)])
    };
    match treatment {
        Treatment::Forbid => forbid(broker.is_a_denial_too_many(call, context).then_some(Wire::Denials)),
        Treatment::Trip(wire) => forbid(Some(wire)),
        // No policy was broken, so it does not count towards a tripwire.
        Treatment::Ask(_) if ask.cannot_wait => {
            let reason = String::from("It needs approval, and a brief cannot wait for that.").into();
            Decision::reply(ruling(call, id, Ruling::Refused { verdict: Verdict::Forbidden, reason }))
        }
        Treatment::Ask(concern) => {
            let expires = now.after(policy.gate_lifetime);
            Decision::events([Event::GateOpened { gate: id, call, action: action.clone(), concern, expires }])
        }
        Treatment::Allow(authority) => {
            let unattended = action.traits.class.is_outward() && !matches!(authority, Authority::Gate(_));
            let things = policy.touches(action, arguments);
            if unattended && !policy.tripwires.burst.has_room(&broker.unattended, now) {
                Decision::events([trip(Wire::Burst, call)]).and_reply([ruling(call, id, Ruling::Held)])
            } else if unattended || !things.is_empty() || matches!(authority, Authority::Rule(_)) {
                Decision::events([Event::Granted {
                    ask: id,
                    call,
                    authority,
                    unattended,
                    things: things.into(),
                }])
            } else {
                // There is nothing for the broker to count or to hold, and the turn records the authority.
                Decision::reply(ruling(call, id, Ruling::Allowed(authority)))
            }
        }
    }
}

pub(super) fn trip(wire: Wire, call: CallId) -> Event {
    Event::Halted { by: Halt::Tripwire { wire, call } }
}

pub(super) fn gate_news(gate: &Gate) -> Message {
    let news = match &gate.settlement {
        None => Ruling::Gated(gate.concern),
        Some(settled) if settled.verdict == Verdict::Approved => {
            Ruling::Approved { edit: gate.edited.clone().map(|arguments| (gate.action.digest, arguments)) }
        }
        Some(settled) => {
            Ruling::Refused { verdict: settled.verdict, reason: Content(settled.reason.clone()) }
        }
    };
    ruling(gate.call, gate.id, news)
}

/// During a halt the permit is refused, and the turn then asks again.
pub(super) fn grant_news(grant: &Grant) -> Message {
    ruling(grant.call, grant.ask, Ruling::Allowed(grant.authority))
}

fn ruling(call: CallId, ask: GateId, ruling: Ruling) -> Message {
    Message::Turn(call.turn, turn::Command::Rule { call: call.index, ask, ruling })
}
