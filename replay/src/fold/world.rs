//! The state of every entity at one point of a log.

use std::collections::{BTreeMap, HashMap};

use cos_engine::{
    broker::Broker,
    conversation::Conversation,
    driver::Folded,
    endpoint::Endpoint,
    event::Event,
    ids::{ConversationId, Digest, EndpointId, MeetingId, ScheduleId, Seq, Time, TurnId, VoiceId},
    log::LogError,
    machine::Machine,
    meeting::Meeting,
    record::{Entity, Header, Record},
    schedule::Schedule,
    system::System,
    text::Text,
    turn::{State, Turn},
    view::Views,
    voice::Voice,
};

use crate::{ReplayError, source::Source};

#[derive(Debug, Clone, Copy)]
pub enum Moment {
    After(Seq),
    /// Just before the first event that is later.
    At(Time),
}

impl Moment {
    pub const END: Self = Self::After(Seq::MAX);

    pub fn includes(self, header: &Header) -> bool {
        match self {
            Self::After(seq) => header.seq <= seq,
            Self::At(time) => header.time <= time,
        }
    }
}

#[derive(Default)]
pub struct World {
    /// The latest event.
    pub seq: Seq,
    pub time: Time,
    pub events: u64,
    pub system: HashMap<(), Folded<System>>,
    pub broker: HashMap<(), Folded<Broker>>,
    pub endpoints: HashMap<EndpointId, Folded<Endpoint>>,
    pub conversations: HashMap<ConversationId, Folded<Conversation>>,
    pub texts: HashMap<Digest, Folded<Text>>,
    pub meetings: HashMap<MeetingId, Folded<Meeting>>,
    pub voices: HashMap<VoiceId, Folded<Voice>>,
    pub schedules: HashMap<ScheduleId, Folded<Schedule>>,
    pub views: HashMap<(), Folded<Views>>,
    /// Only those that have not ended. The others are counted, and let go.
    pub turns: HashMap<TurnId, Folded<Turn>>,
    pub ended: BTreeMap<String, u64>,
}

/// Is shown each entity just before and just after an event is applied to it.
pub(super) trait Witness {
    fn before<M: Machine>(&mut self, _: &Header, _: &Folded<M>) {}

    fn after<M: Machine>(&mut self, _: &Record, _: &Folded<M>) -> Result<(), LogError> {
        Ok(())
    }
}

impl Witness for () {}

impl World {
    pub fn at(log: &dyn Source, moment: Moment, unseal: bool) -> Result<Self, ReplayError> {
        if let Moment::After(seq) = moment
            && seq > log.last()
        {
            return Err(LogError::NoSuchEvent(seq).into());
        }
        let (keys, mut world) = (log.keys_if(unseal)?, Self::default());
        for record in log.after(Seq::ZERO) {
            let record = record?;
            if !moment.includes(&record.header) {
                break;
            }
            world.apply(&record, Event::read(&record, keys)?, &mut ())?;
        }
        Ok(world)
    }

    pub fn broker(&self) -> Option<&Broker> {
        self.broker.get(&()).map(|folded| &folded.state)
    }

    /// Oldest first.
    pub fn unfinished_turns(&self) -> Vec<&Turn> {
        let mut turns: Vec<_> = self.turns.values().map(|folded| &folded.state).collect();
        turns.sort_by_key(|turn| turn.accepted.as_ref().map(|accepted| accepted.seq));
        turns
    }

    pub(super) fn apply(
        &mut self,
        record: &Record,
        event: Event,
        witness: &mut impl Witness,
    ) -> Result<(), LogError> {
        (self.seq, self.time, self.events) = (record.seq(), record.header.time, self.events + 1);
        match (&record.header.entity, event) {
            (Entity::Turn(id), Event::Turn(event)) => {
                let state = evolve(&mut self.turns, *id, record, event, witness)?.state();
                if matches!(state, State::Completed | State::Failed | State::Cancelled) {
                    *self.ended.entry(state.to_string()).or_default() += 1;
                    self.turns.remove(id);
                }
                Ok(())
            }
            (Entity::Conversation(id), Event::Conversation(event)) => {
                evolve(&mut self.conversations, *id, record, event, witness).map(drop)
            }
            (Entity::Endpoint(id), Event::Endpoint(event)) => {
                evolve(&mut self.endpoints, id.clone(), record, event, witness).map(drop)
            }
            (Entity::Text(id), Event::Text(event)) => {
                evolve(&mut self.texts, *id, record, event, witness).map(drop)
            }
            (Entity::Meeting(id), Event::Meeting(event)) => {
                evolve(&mut self.meetings, *id, record, event, witness).map(drop)
            }
            (Entity::Voice(id), Event::Voice(event)) => {
                evolve(&mut self.voices, *id, record, event, witness).map(drop)
            }
            (Entity::Schedule(id), Event::Schedule(event)) => {
                evolve(&mut self.schedules, *id, record, event, witness).map(drop)
            }
            (_, Event::Broker(event)) => evolve(&mut self.broker, (), record, event, witness).map(drop),
            (_, Event::Views(event)) => evolve(&mut self.views, (), record, event, witness).map(drop),
            (_, Event::System(event)) => evolve(&mut self.system, (), record, event, witness).map(drop),
            (entity, _) => Err(LogError::Damaged(format!("event {} is not one of {entity}", record.seq()))),
        }
    }
}

fn evolve<'a, M: Machine>(
    all: &'a mut HashMap<M::Id, Folded<M>>,
    id: M::Id,
    record: &Record,
    event: M::Event,
    witness: &mut impl Witness,
) -> Result<&'a M, LogError> {
    let folded = all.entry(id).or_insert_with_key(|id| Folded::empty(id.clone()));
    witness.before(&record.header, folded);
    folded.apply(record, event);
    witness.after(record, folded).map(|()| &folded.state)
}
