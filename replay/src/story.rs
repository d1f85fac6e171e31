//! All that bears on one turn: its own records, those of others about it, and the restarts and halts meanwhile.

use std::{collections::HashSet, sync::Arc};

use cos_engine::{
    broker::{self, Authority},
    conversation,
    event::Event,
    ids::{GateId, Seq, TurnId},
    keys::Keys,
    log::LogError,
    record::{Entity, Record},
    system, turn,
};

use crate::{
    ReplayError,
    case::{Cases, Seen},
    source::{Source, TurnName},
};

/// A cancel ends a turn at once, while what it had asked of others may still be on its way.
const RECORDS_AFTER_A_CANCEL: u64 = 1024;

pub struct Story {
    pub turn: TurnId,
    /// Oldest first.
    pub records: Vec<Arc<Record>>,
}

impl Story {
    pub fn named(log: &dyn Source, name: TurnName) -> Result<Self, ReplayError> {
        let (turn, accepted) = log.find(name)?;
        Ok(Self::read(log, Thread::new(turn), accepted)?)
    }

    pub(crate) fn read(log: &dyn Source, mut thread: Thread, accepted: Seq) -> Result<Self, LogError> {
        let mut records = Vec::new();
        for record in log.after(accepted.previous()) {
            let record = record?;
            if thread.holds(&record)? {
                records.extend(record_behind(log, &record)?);
                records.push(record.clone());
            }
            if thread.is_over(record.seq()) {
                break;
            }
        }
        records.sort_by_key(|record| record.seq());
        records.dedup_by_key(|record| record.seq());
        Ok(Self { turn: thread.turn, records })
    }

    /// What `tell` makes of each record in turn.
    pub fn map<'a, T, F: FnMut(Seen) -> T>(
        self,
        log: &'a dyn Source,
        keys: Option<&Keys>,
        mut tell: F,
    ) -> impl Iterator<Item = Result<T, LogError>> + use<'a, T, F> {
        let mut cases = Cases::new(keys);
        self.records.into_iter().map(move |record| cases.see(log, &record).map(&mut tell))
    }

    pub fn visit(
        self,
        log: &dyn Source,
        keys: Option<&Keys>,
        visit: impl FnMut(Seen),
    ) -> Result<(), LogError> {
        self.map(log, keys, visit).collect()
    }
}

/// Picks a turn's story out of the stream, and knows when no more of it can come.
pub(crate) struct Thread {
    turn: TurnId,
    /// Once the turn has ended, the last position that could hold news of it.
    end: Option<Seq>,
    /// Those that it has met so far. Absent if it leaves lanes out.
    lanes: Option<Vec<TurnId>>,
    queued: HashSet<TurnId>,
    gates: HashSet<GateId>,
}

impl Thread {
    pub fn new(turn: TurnId) -> Self {
        Self { turn, end: None, lanes: None, queued: HashSet::new(), gates: HashSet::new() }
    }

    pub fn with_lanes(turn: TurnId) -> Self {
        Self { lanes: Some(Vec::new()), ..Self::new(turn) }
    }

    fn follows(&self, turn: TurnId) -> bool {
        turn == self.turn || self.lanes.iter().flatten().any(|lane| *lane == turn)
    }

    pub fn holds(&mut self, record: &Record) -> Result<bool, LogError> {
        let entity = &record.header.entity;
        if matches!(entity, Entity::Turn(other) if !self.follows(*other)) {
            return Ok(false);
        }
        let event = Event::read(record, None)?;
        let Some(turn) = event.turn(entity).filter(|turn| self.follows(*turn)) else {
            return Ok(self.end.is_none() && is_background(&event));
        };
        match event {
            Event::Turn(turn::Event::CallDelegated { child, .. }) => {
                self.lanes.iter_mut().for_each(|lanes| lanes.push(child));
            }
            Event::Turn(turn::Event::Ended { ending, .. }) if turn == self.turn => {
                let stragglers = if ending == turn::Ending::Cancelled { RECORDS_AFTER_A_CANCEL } else { 0 };
                self.end = Some(Seq(record.seq().0.saturating_add(stragglers)));
            }
            Event::Conversation(conversation::Event::Queued { .. }) => self.queued.extend([turn]),
            Event::Conversation(_) => self.queued.retain(|queued| *queued != turn),
            Event::Broker(broker::Event::GateOpened { gate, .. }) => self.gates.extend([gate]),
            Event::Broker(broker::Event::GateClosed { gate, .. }) => self.gates.retain(|open| *open != gate),
            _ => {}
        }
        Ok(true)
    }

    pub fn is_over(&self, read: Seq) -> bool {
        self.end.is_some_and(|end| read >= end) && self.queued.is_empty() && self.gates.is_empty()
    }

    pub fn has_ended(&self) -> bool {
        self.is_over(Seq::MAX)
    }
}

/// It names no turn, and affects all that are under way.
pub(crate) fn is_background(event: &Event) -> bool {
    matches!(
        event,
        Event::System(system::Event::Started { .. } | system::Event::Recovered { .. })
            | Event::Broker(broker::Event::Halted { .. } | broker::Event::Resumed { .. })
    )
}

/// The halt that holds a turn, or the rule that allows its call. Either may be older than the turn.
fn record_behind(log: &dyn Source, record: &Record) -> Result<Option<Arc<Record>>, LogError> {
    let rule = match Event::read(record, None)? {
        Event::Broker(broker::Event::TurnHeld { .. }) => None,
        Event::Broker(broker::Event::Granted { authority: Authority::Rule(rule), .. }) => Some(rule),
        _ => return Ok(None),
    };
    // A bundle has that record, but not the broker's records about other turns that lead back to it.
    let earlier: Box<dyn Iterator<Item = _>> = if log.is_whole() {
        let previous = |record: &Record| record.header.previous.map(|seq| log.record(seq));
        Box::new(std::iter::successors(previous(record), move |it| previous(it.as_ref().ok()?)))
    } else {
        let before = |it: &Result<Arc<Record>, _>| it.as_ref().is_ok_and(|it| it.seq() < record.seq());
        Box::new(log.after(Seq::ZERO).take_while(before).collect::<Vec<_>>().into_iter().rev())
    };
    for record in earlier {
        let record = record?;
        match Event::read(&record, None)? {
            Event::Broker(broker::Event::Halted { .. }) if rule.is_none() => return Ok(Some(record)),
            // A parked turn is held with no halt.
            Event::Broker(broker::Event::Resumed { .. }) if rule.is_none() => break,
            Event::Broker(broker::Event::RuleAdded { rule: added, .. }) if rule == Some(added) => {
                return Ok(Some(record));
            }
            _ => {}
        }
    }
    Ok(None)
}
