//! A turn's state, with what a reviewer wants to know and the turn itself has no use for.

use std::{
    collections::{HashMap, VecDeque},
    ops::Range,
    sync::Arc,
};

use cos_engine::{
    broker::{self, Authority, Halt},
    event::Event,
    ids::{EndpointId, GateId, MessageNumber, Seq, Time, TurnId, Version},
    keys::Keys,
    log::LogError,
    machine::Machine,
    ports::tool::Outcome,
    projection::Listing,
    record::{Entity, Header, Record},
    system,
    turn::{self, RequestStage, Turn},
};

use crate::source::Source;

/// The broker and the conversation have their last word on a turn just after it has ended.
const ENDED_CASES: usize = 64;

#[derive(Debug, Clone)]
pub struct Case {
    pub turn: Turn,
    /// Every start of a call, oldest first.
    pub attempts: Vec<Attempt>,
    /// When the latest request to a model was made. Absent if the latest try found no model to ask.
    pub requested_at: Option<Time>,
    /// Who gave the answer on which a call was dropped.
    dropped_by: Vec<(u16, EndpointId)>,
    approved_by: Vec<(GateId, EndpointId)>,
    number: MessageNumber,
    version: Version,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Attempt {
    pub call: u16,
    pub seq: Seq,
    pub started: Time,
    pub authority: Authority,
    /// Whose answer that authority is, if it is anybody's.
    pub by: Option<EndpointId>,
    /// Absent while it runs, and if it was withheld.
    pub outcome: Option<Outcome>,
}

impl Case {
    fn new(id: TurnId) -> Self {
        let (attempts, dropped_by, approved_by) = Default::default();
        Self {
            turn: Turn::new(id),
            attempts,
            requested_at: None,
            dropped_by,
            approved_by,
            number: MessageNumber::ZERO,
            version: Version::ZERO,
        }
    }

    /// For a lane's turn, that of its parent.
    pub fn number(&self) -> MessageNumber {
        self.number
    }

    pub fn endpoint(&self) -> Option<&EndpointId> {
        self.turn.accepted.as_ref().map(|accepted| &accepted.endpoint)
    }

    pub fn attempts_at(&self, call: u16) -> impl DoubleEndedIterator<Item = &Attempt> {
        self.attempts.iter().filter(move |attempt| attempt.call == call)
    }

    pub fn dropped_by(&self, call: u16) -> Option<&EndpointId> {
        self.dropped_by.iter().find(|(index, _)| *index == call).map(|(_, by)| by)
    }

    /// The calls that the latest event about this turn concerns.
    pub fn calls_in(&self, event: &Event) -> Range<u16> {
        use broker::Event::*;
        use turn::Event::*;
        let index = match (event, self.turn.rounds.last()) {
            (Event::Turn(RoundFinished { .. }), Some(round)) => {
                return round.calls.start as u16..round.calls.end as u16;
            }
            (
                Event::Turn(
                    CallGated { call, .. }
                    | CallStarted { call, .. }
                    | CallWithheld { call }
                    | CallFinished { call, .. }
                    | CallDropped { call, .. }
                    | CallApproved { call, .. }
                    | CallRejected { call, .. }
                    | CheckStarted { call, .. }
                    | CallChecked { call, .. }
                    | CallAbandoned { call },
                ),
                _,
            ) => *call,
            (
                Event::Broker(
                    GateOpened { call, .. }
                    | GateSettled { call, .. }
                    | GateClosed { call, .. }
                    | GateEdited { call, .. }
                    | Granted { call, .. }
                    | GrantEnded { call, .. }
                    | CallForbidden { call }
                    | Halted { by: Halt::Tripwire { call, .. } }
                    | WriteUnresolved { call, .. },
                ),
                _,
            ) => call.index,
            (Event::Views(event), _) if let Some(call) = event.call() => call.index,
            _ => return 0..0,
        };
        index..index.saturating_add(1)
    }

    fn apply(&mut self, log: &dyn Source, header: &Header, event: turn::Event) -> Result<(), LogError> {
        match event {
            turn::Event::Accepted { .. } if self.turn.id.is_a_lanes() => {
                self.number = parents_number(log, header)?.unwrap_or_default();
            }
            turn::Event::Accepted { number, .. } => self.number = number,
            turn::Event::RoundStarted { .. } => self.requested_at = Some(header.time),
            turn::Event::RoundFailed { .. } | turn::Event::RoundFinished { .. }
                if self.turn.request != RequestStage::InFlight =>
            {
                self.requested_at = None
            }
            turn::Event::CallStarted { call, authority, .. } => {
                let is_its = |(gate, _): &&(GateId, _)| authority == Authority::Gate(*gate);
                let by = self.approved_by.iter().find(is_its).map(|(_, by)| by.clone());
                let (seq, started) = (header.seq, header.time);
                self.attempts.push(Attempt { call, seq, started, authority, by, outcome: None });
            }
            turn::Event::CallFinished { call, outcome, .. } => {
                if let Some(attempt) = self.attempts.iter_mut().rfind(|attempt| attempt.call == call) {
                    attempt.outcome = Some(outcome);
                }
            }
            turn::Event::CallApproved { gate, .. } => {
                self.approved_by.extend(answerer(log, header)?.map(|by| (gate, by)))
            }
            turn::Event::CallDropped { call, .. } => {
                self.dropped_by.extend(answerer(log, header)?.map(|by| (call, by)));
            }
            _ => {}
        }
        self.turn.evolve(header, event);
        self.version = header.version;
        Ok(())
    }
}

/// A lane's first record is caused by one of its parent's.
fn parents_number(log: &dyn Source, header: &Header) -> Result<Option<MessageNumber>, LogError> {
    let Some(cause) = cause_of(log, header)? else { return Ok(None) };
    let listing = log.trail(cause.seq(), Seq::ZERO)?.first().map_or(Ok(None), |first| Listing::of(first))?;
    Ok(listing.map(|it| it.number))
}

/// Who gave the answer that caused a record.
fn answerer(log: &dyn Source, header: &Header) -> Result<Option<EndpointId>, LogError> {
    let cause = cause_of(log, header)?.map(|record| Event::read(&record, None)).transpose()?;
    Ok(if let Some(Event::Broker(broker::Event::GateSettled { by, .. })) = cause { by } else { None })
}

/// A bundle may have left it out.
pub(crate) fn cause_of(log: &dyn Source, header: &Header) -> Result<Option<Arc<Record>>, LogError> {
    match header.cause.map(|seq| log.record(seq)) {
        Some(Err(LogError::NoSuchEvent(_))) => Ok(None),
        cause => cause.transpose(),
    }
}

/// A record, its event, and the turn that it is about as that then stood.
pub struct Seen<'a> {
    pub record: &'a Record,
    pub event: Event,
    pub case: Option<&'a Case>,
    /// The latest start of cos that the reader has met.
    boot: Seq,
}

impl Seen<'_> {
    pub fn calls(&self) -> Range<u16> {
        self.case.map_or(0..0, |case| case.calls_in(&self.event))
    }

    /// The latest attempt at its call began in an earlier life of the process.
    pub fn is_cut_off_by_a_restart(&self) -> bool {
        let attempt = self.case.and_then(|case| case.attempts_at(self.calls().start).next_back());
        attempt.is_some_and(|attempt| attempt.seq < self.boot)
    }
}

/// The turns that are under way at some point of a log. Reading may start anywhere, and skip records.
pub struct Cases {
    keys: Option<Keys>,
    cases: HashMap<TurnId, Case>,
    ended: VecDeque<TurnId>,
    boot: Seq,
}

impl Cases {
    pub fn new(keys: Option<&Keys>) -> Self {
        Self { keys: keys.cloned(), cases: HashMap::new(), ended: VecDeque::new(), boot: Seq::ZERO }
    }

    pub fn get(&self, turn: TurnId) -> Option<&Case> {
        self.cases.get(&turn)
    }

    pub fn see<'a>(&'a mut self, log: &dyn Source, record: &'a Record) -> Result<Seen<'a>, LogError> {
        let (header, event) = (&record.header, Event::read(record, self.keys.as_ref())?);
        if let Event::System(system::Event::Started { .. }) = event {
            self.boot = header.seq;
        }
        let boot = self.boot;
        let Some(id) = event.turn(&header.entity) else {
            return Ok(Seen { record, event, case: None, boot });
        };
        let (known, own) =
            (self.cases.remove(&id), if let Event::Turn(own) = &event { Some(own) } else { None });
        let had_ended = known.as_ref().is_some_and(|case| case.turn.ended.is_some());
        let mut case = match known {
            Some(case) if own.is_none() || case.version.next() == header.version => case,
            _ if own.is_some() => self.load(log, id, header.previous.unwrap_or_default(), header.seq)?,
            _ => self.load(log, id, own_record_near(log, id, header)?, header.seq)?,
        };
        own.map_or(Ok(()), |own| case.apply(log, header, own.clone()))?;
        if case.turn.ended.is_some() && !had_ended {
            self.ended.push_back(id);
            if self.ended.len() > ENDED_CASES {
                self.ended.pop_front().map(|oldest| self.cases.remove(&oldest));
            }
        }
        Ok(Seen { record, event, case: Some(self.cases.entry(id).or_insert(case)), boot })
    }

    fn load(&self, log: &dyn Source, id: TurnId, newest: Seq, before: Seq) -> Result<Case, LogError> {
        let mut case = Case::new(id);
        for record in log.trail(newest, Seq::ZERO)?.iter().take_while(|record| record.seq() < before) {
            case.apply(log, &record.header, record.event(self.keys.as_ref())?)?;
        }
        Ok(case)
    }
}

/// What another entity says about a turn goes back to a record of that turn in a step or two.
fn own_record_near(log: &dyn Source, turn: TurnId, header: &Header) -> Result<Seq, LogError> {
    let mut cause = cause_of(log, header)?;
    while let Some(record) = cause {
        if record.header.entity == Entity::Turn(turn) {
            return Ok(record.seq());
        }
        cause = cause_of(log, &record.header)?;
    }
    Ok(log.head(&Entity::Turn(turn))?.seq)
}
