use std::collections::VecDeque;

use super::{Authority, Broker, Concern, Event, Gate, Grant, Rule, Settlement, Verdict};
use crate::{
    ids::{CallId, Digest, EndpointId, GateId, Time},
    limits,
    policy::always_asks,
    record::Header,
};

pub(super) fn evolve(broker: &mut Broker, header: &Header, event: Event) {
    let Header { seq, time, .. } = *header;
    let endpoint = || header.endpoint.clone().unwrap_or(EndpointId::HOST);
    match event {
        Event::GateOpened { gate: id, call, action, concern, expires } => {
            if concern == Concern::UnknownOutcome {
                note_unresolved(broker, action.digest, call);
            }
            let (endpoint, opened, opened_at) = (endpoint(), seq, time);
            let gate = Gate {
                id,
                call,
                action,
                concern,
                endpoint,
                opened,
                opened_at,
                expires,
                edited: None,
                settlement: None,
            };
            broker.gates.insert(id, gate);
        }
        Event::GateEdited { gate, digest, arguments, .. } => {
            if let Some(gate) = broker.gates.get_mut(&gate) {
                (gate.action.digest, gate.edited) = (digest, arguments.get().cloned());
            }
        }
        Event::GateSettled { gate, verdict, by, reason, .. } => {
            settle(broker, gate, Settlement { seq, verdict, by, reason: reason.0 }, time);
        }
        Event::GateClosed { gate, .. } => drop(broker.gates.remove(&gate)),
        Event::WriteUnresolved { call, digest } => note_unresolved(broker, digest, call),
        Event::Granted { ask, call, authority, unattended, things } => {
            if unattended {
                remember(&mut broker.unattended, time, limits::RATE_COUNT as usize);
            }
            if let Authority::Rule(id) = authority
                && let Some(rule) = broker.rules.get_mut(&id)
            {
                remember(&mut rule.uses, time, rule.rate.count as usize);
            }
            broker.grants.push(Grant { ask, call, authority, things: things.0.unwrap_or_default(), seq });
        }
        Event::GrantEnded { ask, .. } => broker.grants.retain(|grant| grant.ask != ask),
        Event::CallForbidden { call } => note_denial(broker, call, time),
        Event::Halted { by } => broker.halt = Some(by),
        Event::TurnHeld { turn } => drop(broker.held.insert(turn)),
        Event::Resumed { .. } => {
            broker.halt = None;
            broker.held.clear();
            broker.unattended.clear();
            broker.denials.clear();
        }
        Event::RuleAdded { rule: id, tool, rate, expires, conditions } => {
            let uses = broker.rules.remove(&id).map(|rule| rule.uses).unwrap_or_default();
            broker.rules.retain(|_, rule| time < rule.expires);
            broker.rules.insert(
                id,
                Rule { id, tool, conditions: conditions.0, rate, expires, by: endpoint(), added: seq, uses },
            );
        }
        Event::RuleRevoked { rule } => drop(broker.rules.remove(&rule)),
        Event::GistAsked { day } => broker.gists = Some((day, broker.gists_on(day).saturating_add(1))),
        Event::Spent { day, spend, .. }
        | Event::SpentOnGist { day, spend }
        | Event::SpentOnMeeting { day, spend, .. } => broker.ledger.add(day, endpoint(), spend),
    }
}

fn settle(broker: &mut Broker, id: GateId, settlement: Settlement, time: Time) {
    let Some(gate) = broker.gates.get_mut(&id) else { return };
    let (call, verdict) = (gate.call, settlement.verdict);
    match (gate.concern, verdict) {
        (Concern::UnknownOutcome, Verdict::Approved | Verdict::Denied | Verdict::Happened) => {
            broker.unresolved.retain(|(_, unresolved)| *unresolved != call);
        }
        (Concern::UnresolvedTwin, Verdict::Approved) => {
            broker.unresolved.retain(|(digest, _)| *digest != gate.action.digest);
        }
        (Concern::Class | Concern::Tainted, Verdict::Approved)
            if !always_asks(&gate.action.tool, gate.action.traits.class) =>
        {
            remember(&mut broker.approvals, settlement.seq, limits::REMEMBERED_APPROVALS);
        }
        _ => {}
    }
    gate.settlement = Some(settlement);
    if gate.counts_as_denial(verdict) {
        note_denial(broker, call, time);
    }
}

fn note_unresolved(broker: &mut Broker, digest: Digest, call: CallId) {
    broker.unresolved.retain(|(_, earlier)| *earlier != call);
    remember(&mut broker.unresolved, (digest, call), limits::UNRESOLVED_WRITES);
}

fn note_denial(broker: &mut Broker, call: CallId, time: Time) {
    if broker.is_a_new_denial(call, time) {
        remember(&mut broker.denials, time, limits::RATE_COUNT as usize);
        broker.last_denied = Some(call.turn);
    }
}

fn remember<T>(newest: &mut VecDeque<T>, item: T, most: usize) {
    newest.push_back(item);
    if newest.len() > most {
        newest.pop_front();
    }
}
