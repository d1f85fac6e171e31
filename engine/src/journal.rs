//! What the driver needs of a log. The real one is [`crate::log::Log`]; a simulation brings its own.

use std::sync::Arc;

use crate::{
    ids::{MessageNumber, Seq},
    keys::Keys,
    log::{Layout, LogError, Snapshot},
    ports::Entropy,
    record::{Append, Entity, Head, Record},
};

pub trait Records {
    /// Absent when a log is reviewed without its key.
    fn keys(&self) -> Option<&Keys>;

    fn head(&self, entity: &Entity) -> Result<Head, LogError>;

    fn record(&self, seq: Seq) -> Result<Arc<Record>, LogError>;

    fn snapshot(&self, entity: &Entity) -> Result<Option<Snapshot>, LogError>;

    /// Where the files are that its events name. A bundle has none.
    fn home(&self) -> Option<&Layout> {
        None
    }

    /// The entity's records after `after`, up to its record at `newest`, oldest first.
    fn trail(&self, newest: Seq, after: Seq) -> Result<Vec<Arc<Record>>, LogError> {
        let mut records = Vec::new();
        let mut next = Some(newest);
        while let Some(seq) = next.filter(|seq| *seq > after) {
            let record = self.record(seq)?;
            next = record.header.previous;
            records.push(record);
        }
        records.reverse();
        Ok(records)
    }
}

/// Entities are driven from one thread, so what these methods say holds until that thread appends.
pub trait Journal: Records {
    fn sealing(&self) -> (&Keys, &dyn Entropy);

    fn position(&self) -> Position;

    /// Places the events at `first`, if that is next and the entity is at the expected version.
    /// They are readable at once, and durable later.
    fn append(&self, first: Seq, append: Append) -> Result<(), LogError>;

    fn save_snapshot(&self, entity: Entity, snapshot: Snapshot);
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Position {
    pub last: Seq,
    pub last_number: MessageNumber,
    pub unfinished_turns: usize,
}
