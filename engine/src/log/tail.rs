//! The newest records, held in memory until the index has them.

use std::{
    collections::{BTreeMap, HashMap, VecDeque},
    sync::Arc,
};

use super::error::LogError;
use crate::{
    alias::Alias,
    ids::Seq,
    projection::Tally,
    record::{Entity, Head, Record},
};

pub(super) struct Tail {
    /// The index has everything up to here.
    pub indexed: Seq,
    pub records: VecDeque<Arc<Record>>,
    pub heads: HashMap<Entity, Head>,
    pub aliases: BTreeMap<Alias, Seq>,
    pub tally: Tally,
}

impl Tail {
    pub fn new(indexed: Seq, tally: Tally) -> Self {
        Self { indexed, records: VecDeque::new(), heads: HashMap::new(), aliases: BTreeMap::new(), tally }
    }

    pub fn last(&self) -> Seq {
        Seq(self.indexed.0 + self.records.len() as u64)
    }

    pub fn push(&mut self, record: Arc<Record>) -> Result<(), LogError> {
        self.tally.count(&record)?;
        self.heads.insert(record.header.entity.clone(), record.header.head());
        self.aliases.extend(Alias::all_of(&record)?.into_iter().map(|alias| (alias, record.seq())));
        self.records.push_back(record);
        Ok(())
    }

    pub fn record(&self, seq: Seq) -> Option<&Arc<Record>> {
        self.records.get(usize::try_from(seq.0.checked_sub(self.indexed.0 + 1)?).ok()?)
    }

    /// Gives back what it lets go of, to be freed outside the lock.
    pub fn release(&mut self, indexed: Seq) -> Vec<Arc<Record>> {
        self.heads.retain(|_, head| head.seq > indexed);
        self.aliases.retain(|_, seq| *seq > indexed);
        let count = (indexed.0 - self.indexed.0) as usize;
        self.indexed = indexed;
        self.records.drain(..count).collect()
    }
}
