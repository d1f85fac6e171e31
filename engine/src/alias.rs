//! What a client that keeps books of its own, as the glasses app does, calls our turns.

use serde::{Deserialize, Serialize};

use crate::{
    endpoint,
    ids::{EndpointId, GateId, JobId, MessageNumber, Seq, Time, TurnId, Version},
    limits,
    log::LogError,
    record::{Entity, Record},
    turn::{self, Turn},
};

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Tag {
    pub job: Option<Job>,
    /// The record that began the era in which the client chose `number`. Zero for the first.
    pub era: Seq,
    pub number: Option<u64>,
}

/// A client asks the same thing again as the next generation of its job.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Job {
    pub id: JobId,
    pub generation: u32,
}

/// How the client wanted the turn run and shown, in its own words.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Preferences {
    pub model: Option<String>,
    pub effort: Option<String>,
    pub activity: Option<String>,
}

/// Something that an endpoint has been shown, and can be done with.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Shown {
    Reply(TurnId),
    Gate(GateId),
}

/// A stretch in which an endpoint counts messages from 1. The permanent numbers go on beneath it.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Era {
    pub begun: Seq,
    pub time: Time,
    /// The last message before it.
    pub after: MessageNumber,
}

/// An endpoint's latest eras, oldest first. Any turn before them counts as of the first era.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Eras(Vec<Era>);

impl Eras {
    pub fn current(&self) -> Era {
        self.0.last().copied().unwrap_or_default()
    }

    /// The era and the number under which `endpoint` knows a turn.
    pub fn number(&self, endpoint: &EndpointId, turn: &Turn) -> (Era, u64) {
        let Some(accepted) = &turn.accepted else { return (self.current(), 0) };
        let era = self.0.iter().rfind(|era| era.after < accepted.number).copied().unwrap_or_default();
        let own = turn.tag.filter(|tag| accepted.endpoint == *endpoint && tag.era == era.begun);
        (era, own.and_then(|tag| tag.number).unwrap_or(accepted.number.0 - era.after.0))
    }

    pub(crate) fn begin(&mut self, era: Era) {
        self.0.push(era);
        self.0.drain(..self.0.len().saturating_sub(limits::ERAS));
    }
}

/// One line in one of an endpoint's books. The index leads from it to the record that wrote it.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Alias {
    pub endpoint: EndpointId,
    pub book: Book,
    pub line: u64,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum Book {
    /// Its lines are generations.
    Job(JobId),
    /// Its lines are the message numbers of one era.
    Numbers(Seq),
    /// It has only line 0.
    Dismissal(Shown),
    /// Its lines are the records that ended the endpoint's turns.
    Endings,
}

impl Alias {
    /// Those that a record writes, which for most is none.
    pub fn all_of(record: &Record) -> Result<Vec<Self>, LogError> {
        let header = &record.header;
        let lines = match (&header.entity, header.version) {
            (Entity::Turn(id), _) if id.is_a_lanes() => [None; 2],
            (Entity::Turn(_), version) if version == Version(2) || !header.unfinished => {
                match record.event(None)? {
                    turn::Event::Ended { .. } => [Some((Book::Endings, header.seq.0)), None],
                    turn::Event::Tagged { tag, .. } => [
                        tag.job.map(|job| (Book::Job(job.id), job.generation.into())),
                        tag.number.map(|number| (Book::Numbers(tag.era), number)),
                    ],
                    _ => [None; 2],
                }
            }
            (Entity::Endpoint(_), _) => match record.event(None)? {
                endpoint::Event::Dismissed { shown } => [Some((Book::Dismissal(shown), 0)), None],
                _ => [None; 2],
            },
            _ => [None; 2],
        };
        let alias = |(book, line)| Some(Self { endpoint: header.endpoint.clone()?, book, line });
        Ok(lines.into_iter().flatten().filter_map(alias).collect())
    }
}
