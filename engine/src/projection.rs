//! What is looked up across entities, as folds of the records.

use std::collections::HashSet;

use serde::{Deserialize, Serialize};

use crate::{
    broker,
    ids::{ConversationId, EndpointId, GateId, MeetingId, MessageNumber, Seq, TurnId, Version},
    log::LogError,
    policy::Day,
    record::{Entity, Record},
    turn,
};

/// The little that deciding needs to know of the whole log.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Tally {
    pub last_number: MessageNumber,
    pub unfinished: HashSet<Entity>,
    pub unfinished_turns: usize,
}

impl Tally {
    pub fn new(last_number: MessageNumber, unfinished: HashSet<Entity>) -> Self {
        let unfinished_turns = unfinished.iter().filter(|entity| matches!(entity, Entity::Turn(_))).count();
        Self { last_number, unfinished, unfinished_turns }
    }

    pub fn count(&mut self, record: &Record) -> Result<(), LogError> {
        let entity = &record.header.entity;
        let is_turn = usize::from(matches!(entity, Entity::Turn(_)));
        if record.header.unfinished {
            self.unfinished_turns += is_turn * usize::from(self.unfinished.insert(entity.clone()));
        } else {
            self.unfinished_turns -= is_turn * usize::from(self.unfinished.remove(entity));
        }
        if let Some(listing) = Listing::of(record)? {
            self.last_number = self.last_number.max(listing.number);
        }
        Ok(())
    }
}

/// A turn's line in the list of all turns. A lane's has none.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Listing {
    pub number: MessageNumber,
    pub turn: TurnId,
    pub conversation: ConversationId,
    pub endpoint: Option<EndpointId>,
    pub day: Day,
}

impl Listing {
    pub fn of(record: &Record) -> Result<Option<Self>, LogError> {
        let header = &record.header;
        let (&Entity::Turn(turn), Version(1)) = (&header.entity, header.version) else { return Ok(None) };
        if turn.is_a_lanes() {
            return Ok(None);
        }
        let turn::Event::Accepted { number, conversation, utc_offset_minutes, .. } = record.event(None)?
        else {
            return Ok(None);
        };
        let day = Day::of(header.time, utc_offset_minutes);
        Ok(Some(Self { number, turn, conversation, endpoint: header.endpoint.clone(), day }))
    }
}

/// The meeting that a record begins.
pub fn begun_meeting(record: &Record) -> Option<MeetingId> {
    let (&Entity::Meeting(id), Version(1)) = (&record.header.entity, record.header.version) else {
        return None;
    };
    Some(id)
}

/// The gate that a record settles, and where.
pub fn settled_gate(record: &Record) -> Result<Option<(GateId, Seq)>, LogError> {
    if record.header.entity != Entity::Broker {
        return Ok(None);
    }
    let broker::Event::GateSettled { gate, .. } = record.event(None)? else { return Ok(None) };
    Ok(Some((gate, record.seq())))
}
