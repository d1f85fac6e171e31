//! The permission broker: the one door for actions.

mod decide;
mod event;
mod gate;
mod permit;
mod policy;

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use serde::{Deserialize, Serialize};

pub use self::{
    decide::{Ask, Command},
    event::{Event, Halt},
    gate::{Action, Answer, Concern, Gate, Settlement, Verdict},
    permit::{Authority, Dispatch, Permit},
    policy::Policy,
};
use crate::{
    ids::{CallId, Digest, EndpointId, GateId, Seq, TurnId},
    journal::Records,
    limits,
    log::LogError,
    machine::{Context, Decision, Effect, Found, Machine, Message, Step},
    record::{Entity, Header},
    refusal::Refusal,
};

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Broker {
    /// From their opening until their turn has acted on the verdict.
    pub gates: BTreeMap<GateId, Gate>,
    /// Writes that may or may not have happened, oldest first.
    pub unresolved: VecDeque<(Digest, CallId)>,
    pub halt: Option<Halt>,
    /// The turns to tell when the halt is lifted.
    pub held: BTreeSet<TurnId>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Work {
    /// Tell the gate's turn how it stands after this record.
    Announce(Seq, GateId),
    Expire(GateId),
}

impl Broker {
    /// A gate as it stood after the record that opened or settled it, which may be long ago.
    pub fn gate_at(log: &dyn Records, seq: Seq) -> Result<Option<Gate>, LogError> {
        let record = log.record(seq)?;
        let event = record.event(log.keys())?;
        let mut broker = Self::default();
        if let (Event::GateSettled { .. }, Some(opened)) = (&event, record.header.cause) {
            let opening = log.record(opened)?;
            broker.evolve(&opening.header, opening.event(None)?);
        }
        broker.evolve(&record.header, event);
        Ok(broker.gates.into_values().next())
    }

    fn note_unresolved(&mut self, digest: Digest, call: CallId) {
        self.unresolved.retain(|(_, earlier)| *earlier != call);
        self.unresolved.push_back((digest, call));
        if self.unresolved.len() > limits::UNRESOLVED_WRITES {
            self.unresolved.pop_front();
        }
    }

    fn settle(&mut self, id: GateId, settlement: Settlement) {
        let Some(gate) = self.gates.get_mut(&id) else { return };
        match (gate.concern, settlement.verdict) {
            (Concern::UnknownOutcome, Verdict::Approved | Verdict::Denied | Verdict::Happened) => {
                self.unresolved.retain(|(_, call)| *call != gate.call);
            }
            (Concern::UnresolvedTwin, Verdict::Approved) => {
                self.unresolved.retain(|(digest, _)| *digest != gate.action.digest);
            }
            _ => {}
        }
        gate.settlement = Some(settlement);
    }
}

impl Machine for Broker {
    type Id = ();
    type Command = Command;
    type Event = Event;
    type Work = Work;

    fn new((): ()) -> Self {
        Self::default()
    }

    fn entity((): &()) -> Entity {
        Entity::Broker
    }

    fn decide(&self, command: Command, context: &Context) -> Result<Decision<Event>, Refusal> {
        decide::decide(self, command, context)
    }

    fn evolve(&mut self, header: &Header, event: Event) {
        match event {
            Event::GateOpened { gate: id, call, action, concern, expires } => {
                if concern == Concern::UnknownOutcome {
                    self.note_unresolved(action.digest, call);
                }
                let endpoint = header.endpoint.clone().unwrap_or(EndpointId::HOST);
                let (opened, opened_at) = (header.seq, header.time);
                let gate = Gate {
                    id,
                    call,
                    action,
                    concern,
                    endpoint,
                    opened,
                    opened_at,
                    expires,
                    settlement: None,
                };
                self.gates.insert(id, gate);
            }
            Event::GateSettled { gate, verdict, by, reason, .. } => {
                self.settle(gate, Settlement { seq: header.seq, verdict, by, reason: reason.0 });
            }
            Event::GateClosed { gate, .. } => drop(self.gates.remove(&gate)),
            Event::WriteUnresolved { call, digest } => self.note_unresolved(digest, call),
            Event::Halted { by } => self.halt = Some(by),
            Event::TurnHeld { turn } => drop(self.held.insert(turn)),
            Event::Resumed { .. } => {
                self.halt = None;
                self.held.clear();
            }
        }
    }

    fn pending(&self) -> Vec<Work> {
        let announcements = self.gates.values().map(|gate| Work::Announce(gate.seq(), gate.id));
        let unsettled = self.gates.values().filter(|gate| gate.settlement.is_none());
        announcements.chain(unsettled.map(|gate| Work::Expire(gate.id))).collect()
    }

    fn step(&self, work: Work, _: Found) -> Option<Step> {
        let (Work::Announce(_, id) | Work::Expire(id)) = work;
        let gate = self.gates.get(&id)?;
        let effect = match work {
            Work::Announce(..) => Effect::Send(decide::announcement(self, gate)),
            Work::Expire(_) => Effect::SendAt(gate.expires, Message::Broker(Command::Expire(id))),
        };
        Some(effect.because(gate.seq()))
    }
}
