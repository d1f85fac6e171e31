//! Finds the entities that the owner means by what they ask to forget.

use std::collections::{HashMap, HashSet};

use cos_engine::{
    broker::{self, Concern},
    conversation::Conversation,
    driver::Folded,
    ids::{ConversationId, GateId, MeetingId, ScheduleId, Seq, Time, TurnId, VoiceId},
    log::{Log, LogError, salvage::ArchiveFile},
    meeting,
    projection::Listing,
    record::{Body, Entity, Record},
    refusal::{Error, Refusal},
    schedule::{self, Kind, Schedule},
    turn::{self, Relay, Turn},
};

use super::{KeepError, Keeper, Result, kept, swap};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Subject {
    Turn(TurnId),
    Conversation(ConversationId),
    /// The turns, meetings, reminders and jobs that began before this, but for schedules that are still to come.
    Before(Time),
    Meeting(MeetingId),
    Voice(VoiceId),
    Schedule(ScheduleId),
}

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Selection {
    /// Without those whose content has already gone.
    pub entities: Vec<Entity>,
    /// A repair kept files that nobody can read, and they will go whole.
    pub has_damaged_files: bool,
    is_known: bool,
    /// A dictation and its turn, a turn and its lane's, or a turn that asked and the one that answered it.
    pairs: Vec<[Entity; 2]>,
    /// A source, and what holds words from it: a turn and the schedule that it set, or a schedule and its run.
    derived: Vec<[Entity; 2]>,
    /// The turn that asked each question.
    askers: HashMap<GateId, TurnId>,
}

impl Selection {
    pub fn count(&self, is_of_kind: impl Fn(&Entity) -> bool) -> u64 {
        self.entities.iter().filter(|entity| is_of_kind(entity)).count() as u64
    }

    fn consider(&mut self, record: &Record, subject: Subject) -> Result<(), LogError> {
        let header = &record.header;
        let is_meant = match (&header.entity, subject) {
            (Entity::Turn(id), Subject::Turn(wanted)) => *id == wanted && header.previous.is_none(),
            (Entity::Turn(_), Subject::Conversation(id)) => {
                Listing::of(record)?.is_some_and(|it| it.conversation == id)
            }
            (Entity::Turn(_) | Entity::Meeting(_), Subject::Before(time)) => {
                header.previous.is_none() && header.time < time
            }
            (Entity::Meeting(id), Subject::Meeting(wanted)) => *id == wanted,
            (Entity::Voice(id), Subject::Voice(wanted)) => *id == wanted,
            (Entity::Schedule(id), Subject::Schedule(wanted)) => *id == wanted,
            (Entity::Schedule(id), Subject::Before(time)) => {
                *id != ScheduleId::BRIEF && header.previous.is_none() && header.time < time
            }
            _ => false,
        };
        self.is_known |= is_meant;
        if is_meant && matches!(record.body(), Body::Sealed(_)) {
            self.entities.push(header.entity.clone());
        }
        let other = match header.entity {
            Entity::Schedule(_)
                if let schedule::Event::Set { call: Some(call), .. } = record.event(None)? =>
            {
                self.derived.push([Entity::Turn(call.turn), header.entity.clone()]);
                None
            }
            Entity::Turn(_) if let turn::Event::Scheduled { occurrence, .. } = record.event(None)? => {
                let link = [Entity::Schedule(occurrence.schedule), header.entity.clone()];
                // A job outlives the forgetting of one run. A reminder's one run is its words.
                if occurrence.kind == Kind::Reminder { &mut self.pairs } else { &mut self.derived }
                    .push(link);
                None
            }
            Entity::Meeting(_) if let meeting::Event::Submitted { turn } = record.event(None)? => Some(turn),
            Entity::Turn(_)
                if let turn::Event::Relayed { relay: Relay::Answered(gate) } = record.event(None)? =>
            {
                self.askers.get(&gate).copied()
            }
            Entity::Turn(_) if let turn::Event::Chartered { parent, .. } = record.event(None)? => {
                Some(parent.turn)
            }
            Entity::Broker
                if let broker::Event::GateOpened { gate, call, concern: Concern::Question, .. } =
                    record.event(None)? =>
            {
                self.askers.insert(gate, call.turn);
                None
            }
            _ => None,
        };
        self.pairs.extend(other.map(|turn| [header.entity.clone(), Entity::Turn(turn)]));
        Ok(())
    }

    /// What is still to come is not old, whenever it was set.
    fn spare_standing(&mut self, log: &Log) -> Result<(), LogError> {
        let mut standing = HashSet::new();
        for entity in self.entities.iter().chain(self.derived.iter().map(|[_, derived]| derived)) {
            if let Entity::Schedule(id) = entity
                && Folded::<Schedule>::load(log, *id)?.state.is_standing()
            {
                standing.insert(entity.clone());
            }
        }
        self.entities.retain(|it| !standing.contains(it));
        self.derived.retain(|[_, derived]| !standing.contains(derived));
        Ok(())
    }

    /// Both of a pair hold the same words, so neither goes alone. One that is added may be in another pair.
    fn add_pairs(&mut self) {
        let mut added: HashSet<_> = self.entities.iter().cloned().collect();
        while !added.is_empty() {
            let pairs = self.pairs.extract_if(.., |pair| pair.iter().any(|it| added.contains(it)));
            let derived = self.derived.extract_if(.., |[source, _]| added.contains(source));
            added = pairs.flatten().chain(derived.map(|[_, derived]| derived)).collect();
            self.entities.extend(added.iter().cloned());
        }
    }

    /// Each summary builds on the one before, so all of a conversation's go together.
    fn add_summaries(&mut self, log: &Log) -> Result<(), LogError> {
        let mut earliest = HashMap::new();
        for entity in &self.entities {
            let Entity::Turn(id) = entity else { continue };
            let turn = Folded::<Turn>::load(log, *id)?.state;
            if let Some((accepted, (place, _))) = turn.accepted.zip(turn.place) {
                let position = earliest.entry(accepted.conversation).or_insert(place.position);
                *position = place.position.min(*position);
            }
        }
        for (id, position) in earliest {
            if Folded::<Conversation>::load(log, id)?.state.has_summarised(position) {
                self.entities.push(Entity::Conversation(id));
            }
        }
        Ok(())
    }
}

impl Keeper {
    /// It needs no lock. It reads the whole log, so that damage or a lack of room shows now, and not
    /// once the erasure has been promised.
    pub fn select(&self, log: &Log, subject: Subject) -> Result<Selection> {
        let mut selection =
            Selection { has_damaged_files: kept::has_files(&self.home)?, ..Selection::default() };
        for record in log.records(Seq::ZERO, log.last()) {
            selection.consider(&*record?, subject)?;
        }
        for path in kept::stray_files(&self.home)? {
            for record in kept::pages(ArchiveFile::read(&path)?).flat_map(|page| page.records) {
                selection.consider(&record, subject)?;
            }
        }
        if matches!(subject, Subject::Before(_)) {
            selection.spare_standing(log)?;
        }
        match subject {
            Subject::Turn(id) if !selection.is_known => {
                return Err(Error::from(Refusal::UnknownTurn(id)).into());
            }
            Subject::Conversation(_) if !selection.is_known => return Err(KeepError::UnknownConversation),
            Subject::Meeting(id) if !selection.is_known => {
                return Err(Error::from(Refusal::UnknownMeeting(id)).into());
            }
            Subject::Voice(_) if !selection.is_known => return Err(Error::from(Refusal::UnknownVoice).into()),
            Subject::Schedule(id) if !selection.is_known => {
                return Err(Error::from(Refusal::UnknownSchedule(id)).into());
            }
            _ if selection.entities.is_empty() => return self.nothing_left(log),
            Subject::Conversation(id) => selection.entities.push(Entity::Conversation(id)),
            _ => {}
        }
        selection.add_pairs();
        selection.add_summaries(log)?;
        selection.entities.sort();
        selection.entities.dedup();
        swap::check_room(&self.home)?;
        Ok(selection)
    }

    /// sled has none of it, but a stale archive may.
    fn nothing_left(&self, log: &Log) -> Result<Selection> {
        match self.verify_live(log, None)?.problems.first() {
            Some(problem) => Err(LogError::Damaged(problem.to_string()).into()),
            None => Ok(Selection::default()),
        }
    }
}
