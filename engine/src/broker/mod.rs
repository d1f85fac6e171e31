//! The permission broker: the one door for actions.

mod authorize;
mod decide;
mod event;
mod evolve;
mod gate;
mod grant;
mod offer;
mod permit;
mod rule;

use std::{
    collections::{BTreeMap, BTreeSet, VecDeque},
    time::Duration,
};

use serde::{Deserialize, Serialize};

pub use self::{
    authorize::{Ask, Treatment},
    decide::{Command, Reply},
    event::{Event, Halt},
    gate::{Action, Answer, Concern, Gate, Settlement, Verdict},
    grant::Grant,
    offer::Offer,
    permit::{Authority, Dispatch, Permit},
    rule::{Condition, Rule, Test},
};
pub use crate::policy::Policy;
use crate::{
    ids::{CallId, Digest, GateId, RuleId, Seq, Time, TurnId},
    journal::Records,
    log::LogError,
    machine::{Context, Decision, Effect, Found, Machine, Message, Step},
    policy::{Day, Ledger},
    record::{Entity, Header},
    refusal::Refusal,
};

/// A turn's calls that are denied within this of each other were refused together.
const ONE_CARD: Duration = Duration::from_secs(1);

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Broker {
    /// From their opening until their turn has acted on the verdict.
    pub gates: BTreeMap<GateId, Gate>,
    /// In the order that they were made.
    pub grants: Vec<Grant>,
    pub rules: BTreeMap<RuleId, Rule>,
    /// The records of the latest approvals that a rule could have given.
    pub approvals: VecDeque<Seq>,
    /// Writes that may or may not have happened, oldest first.
    pub unresolved: VecDeque<(Digest, CallId)>,
    pub halt: Option<Halt>,
    /// The turns to tell of the next resume.
    pub held: BTreeSet<TurnId>,
    /// For the tripwires: when outward actions ran without an answer of their own, and when calls were denied.
    pub unattended: VecDeque<Time>,
    pub denials: VecDeque<Time>,
    pub last_denied: Option<TurnId>,
    pub ledger: Ledger,
    /// How many were asked for on the latest day that had any.
    pub gists: Option<(Day, u32)>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Work {
    /// Tell the gate's turn how it stands after this record.
    Announce(Seq, GateId),
    Expire(GateId),
    /// Tell the turn that the grant made by this record holds its leases.
    Clear(Seq),
}

impl Broker {
    pub fn gists_on(&self, day: Day) -> u32 {
        self.gists.filter(|(latest, _)| *latest >= day).map_or(0, |(_, count)| count)
    }

    /// A gate as it stood after the record that opened or settled it, which may be long ago.
    pub fn gate_at(log: &dyn Records, seq: Seq) -> Result<Option<Gate>, LogError> {
        let (mut story, mut next) = (Vec::new(), Some(seq));
        while let Some(seq) = next {
            let record = log.record(seq)?;
            let event = record.event(log.keys())?;
            next = record
                .header
                .cause
                .filter(|_| matches!(event, Event::GateSettled { .. } | Event::GateEdited { .. }));
            story.push((record, event));
        }
        let mut broker = Self::default();
        story.into_iter().rev().for_each(|(record, event)| broker.evolve(&record.header, event));
        Ok(broker.gates.into_values().next())
    }

    fn is_a_new_denial(&self, call: CallId, now: Time) -> bool {
        self.last_denied != Some(call.turn)
            || self.denials.back().is_none_or(|last| now.since(*last) >= ONE_CARD)
    }

    fn is_a_denial_too_many(&self, call: CallId, context: &Context) -> bool {
        let rate = context.policy.tripwires.denials;
        self.is_a_new_denial(call, context.now) && rate.used(&self.denials, context.now) + 1 >= rate.count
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

    fn look_up(command: &mut Command, log: &dyn Records) -> Result<(), LogError> {
        if let Command::Authorize(ask) = command { ask.look_for_a_twin(log) } else { Ok(()) }
    }

    fn decide(&self, command: Command, context: &Context) -> Result<Decision<Event>, Refusal> {
        decide::decide(self, command, context)
    }

    fn evolve(&mut self, header: &Header, event: Event) {
        evolve::evolve(self, header, event);
    }

    fn pending(&self) -> Vec<Work> {
        let announcements = self.gates.values().map(|gate| Work::Announce(gate.seq(), gate.id));
        let expiries =
            self.gates.values().filter(|gate| gate.settlement.is_none()).map(|gate| Work::Expire(gate.id));
        announcements.chain(expiries).chain(self.clear_grants().map(|grant| Work::Clear(grant.seq))).collect()
    }

    fn step(&self, work: Work, _: Found) -> Option<Step> {
        match work {
            Work::Announce(seq, id) => Some(authorize::gate_news(self.gates.get(&id)?).because(seq)),
            Work::Expire(id) => {
                let gate = self.gates.get(&id)?;
                Some(Effect::SendAt(gate.expires, Message::Broker(Command::Expire(id))).because(gate.opened))
            }
            Work::Clear(seq) => {
                Some(authorize::grant_news(self.grants.iter().find(|it| it.seq == seq)?).because(seq))
            }
        }
    }
}
