//! Writes a new log, with both its copies, where it can be swapped in from.

use std::{fs, os::unix::fs::symlink};

use cos_engine::{
    broker::{self, Broker, Halt},
    driver::Folded,
    ids::{Epoch, Hash},
    log::{At, Format, Layout, Log, LogError, Pages, archive::Archive, files},
    record::{Entity, Page, chain_start},
    system::{self, Recovery, System},
    turn::{self, Turn},
};

use super::{Keeper, Result, swap::Staging};

/// sled holds on to what it has not been told to sync.
const BYTES_PER_SYNC: usize = 8 << 20;

pub struct Rewrite {
    pages: Pages,
    archive: Archive,
    chain: Hash,
    unsynced_bytes: usize,
}

impl Rewrite {
    pub fn begin(new: &Layout, format: Format) -> Result<Self, LogError> {
        files::create_folder(&new.log())?;
        format.write(&new.format())?;
        let (pages, archive) = (Pages::open(&new.log())?, Archive::create(&new.archive(), format)?);
        Ok(Self { pages, archive, chain: chain_start(format.log), unsynced_bytes: 0 })
    }

    /// The chain is worked out afresh. For the same log, it comes out as it was.
    pub fn put(&mut self, page: Page) -> Result<(), LogError> {
        let page = Page::new(page.records, self.chain);
        let bytes = page.encode();
        self.pages.put(page.last(), &bytes)?;
        self.archive.put(page.last(), &bytes)?;
        (self.chain, self.unsynced_bytes) = (page.chain, self.unsynced_bytes + bytes.len());
        if self.unsynced_bytes >= BYTES_PER_SYNC {
            self.unsynced_bytes = 0;
            self.pages.sync()?;
        }
        Ok(())
    }

    pub fn finish(mut self) -> Result<(), LogError> {
        self.pages.sync()?;
        self.archive.sync()
    }
}

impl Keeper {
    /// Opens the staged log for `work`. That reads it back, checks its chain and builds its index.
    pub(super) fn with_staged_log<T>(
        &self,
        staging: &Staging,
        work: impl FnOnce(&Log) -> Result<T>,
    ) -> Result<T> {
        let key = staging.new.key();
        let is_borrowed = !key.exists();
        if is_borrowed {
            symlink(std::path::absolute(self.home.key()).at(&key)?, &key).at(&key)?;
        }
        let log = Log::open(&staging.new, self.entropy.clone())?;
        let value = work(&log)?;
        log.close()?;
        if is_borrowed {
            fs::remove_file(&key).at(&key)?;
        }
        Ok(value)
    }

    /// Starts a new epoch in which nothing acts until the host has looked. Gives the turns that wait.
    pub(super) fn halt_for_review(&self, log: &Log, by: Recovery) -> Result<usize> {
        self.tell::<System>(log, (), system::Event::Recovered { epoch: Epoch(self.entropy.bytes()), by })?;
        self.tell::<Broker>(log, (), broker::Command::Halt(Halt::Recovery))?;
        let tally = log.tally();
        for entity in tally.unfinished.into_iter().collect::<std::collections::BTreeSet<_>>() {
            if let Entity::Turn(id) = entity {
                self.tell::<Turn>(log, id, turn::Command::Recover)?;
                self.tell::<Broker>(log, (), broker::Command::AwaitResume { turn: id, is_parked: false })?;
            }
        }
        // A server would do this at its start, but the review may be made without one.
        for gate in Folded::<Broker>::load(log, ())?.state.gates.into_keys() {
            self.tell::<Broker>(log, (), broker::Command::Close(gate))?;
        }
        Ok(tally.unfinished_turns)
    }
}
