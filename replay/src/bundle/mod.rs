//! An incident bundle: some turns of a log, which another machine can read without the key.
//!
//! It is an archive file. Its first frame after the format is a [`Manifest`]. Then comes a page for
//! each run of neighbouring records, their content replaced by its digest, and then, if it was
//! unsealed, a frame for each piece of content in its plain encoding.

mod export;
mod read;

use std::{collections::HashMap, path::PathBuf, sync::Arc};

use cos_engine::{
    ids::{Hash, Seq, Time, TurnId},
    journal::Records,
    keys::Keys,
    log::{Format, LogError, Snapshot},
    record::{Entity, Head, Page, Record, chain_start},
};
use serde::{Deserialize, Serialize};

pub use self::export::{Exported, Selection, export};
use crate::{
    ReplayError,
    source::{Source, Stream},
};

const VERSION: u32 = 1;

#[derive(Serialize, Deserialize)]
struct Manifest {
    bundle: u32,
    turns: Vec<TurnId>,
    /// The chain's value before each run.
    runs: Vec<Hash>,
    /// The records whose content follows. Absent in a bundle of facts only.
    contents: Option<Vec<Seq>>,
}

pub struct Bundle {
    path: PathBuf,
    format: Format,
    turns: Vec<TurnId>,
    /// As they are in the file, each with the chain's value before it.
    runs: Vec<(Hash, Arc<Page>)>,
    /// The same records, with any content sealed under `keys` so that they read like a log's.
    records: Vec<Arc<Record>>,
    heads: HashMap<Entity, Head>,
    keys: Option<Keys>,
}

/// What [`Bundle::verify`] has checked.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Verified {
    pub turns: usize,
    pub events: usize,
    pub runs: usize,
    pub last: Seq,
    /// The chain's value after `last`, as in the log that it came from.
    pub chain: Hash,
    /// It carries content, which only the checksums cover: the chain is over the sealed form.
    pub is_unsealed: bool,
}

impl Bundle {
    /// Checks the chain over each run of records. [`Self::open`] has checked every frame's checksum.
    pub fn verify(&self) -> Result<Verified, ReplayError> {
        let mut reached = (Seq::ZERO, chain_start(self.format.log));
        for (before, page) in &self.runs {
            let is_joined = page.first() != reached.0.next() || *before == reached.1;
            if !is_joined || !page.follows(page.first().previous(), *before) {
                let problem = format!("its chain breaks in events {} to {}", page.first(), page.last());
                return Err(ReplayError::BadBundle { path: self.path.clone(), problem });
            }
            reached = (page.last(), page.chain);
        }
        Ok(Verified {
            turns: self.turns.len(),
            events: self.records.len(),
            runs: self.runs.len(),
            last: reached.0,
            chain: reached.1,
            is_unsealed: self.keys.is_some(),
        })
    }

    fn run(&self, seq: Seq) -> Result<&(Hash, Arc<Page>), LogError> {
        let run = self.runs.get(self.runs.partition_point(|(_, page)| page.last() < seq));
        run.filter(|(_, page)| page.first() <= seq).ok_or(LogError::NoSuchEvent(seq))
    }

    fn place(&self, seq: Seq) -> Result<usize, LogError> {
        self.records.binary_search_by_key(&seq, |record| record.seq()).map_err(|_| LogError::NoSuchEvent(seq))
    }
}

impl Records for Bundle {
    fn keys(&self) -> Option<&Keys> {
        self.keys.as_ref()
    }

    fn head(&self, entity: &Entity) -> Result<Head, LogError> {
        Ok(self.heads.get(entity).copied().unwrap_or_default())
    }

    fn record(&self, seq: Seq) -> Result<Arc<Record>, LogError> {
        Ok(self.records[self.place(seq)?].clone())
    }

    fn snapshot(&self, _: &Entity) -> Result<Option<Snapshot>, LogError> {
        Ok(None)
    }
}

impl Source for Bundle {
    fn format(&self) -> Format {
        self.format
    }

    fn last(&self) -> Seq {
        self.records.last().map_or(Seq::ZERO, |record| record.seq())
    }

    fn after(&self, seq: Seq) -> Stream<'_> {
        let first = self.records.partition_point(|record| record.seq() <= seq);
        Box::new(self.records[first..].iter().cloned().map(Ok))
    }

    fn before(&self, _: Time) -> Result<Seq, LogError> {
        Ok(Seq::ZERO)
    }

    fn page(&self, seq: Seq) -> Result<Arc<Page>, LogError> {
        Ok(self.run(seq)?.1.clone())
    }

    fn chain_before(&self, page: &Page) -> Result<Hash, LogError> {
        Ok(self.run(page.first())?.0)
    }

    fn is_whole(&self) -> bool {
        false
    }
}
