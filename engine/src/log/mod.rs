//! The durable stream of events, and the engine's only I/O.
//!
//! An append is readable at once. The committer makes it durable when someone waits for it, together
//! with everything else that is waiting. The trailer copies it to the archive and the index later.

pub mod archive;
mod attachments;
mod audio;
mod committer;
mod error;
pub mod files;
mod format;
pub mod frames;
mod index;
mod open;
mod pages;
mod reader;
pub mod salvage;
mod store;
mod tail;
mod trailer;

use std::{
    collections::HashMap,
    ops::Deref,
    panic::{self, AssertUnwindSafe},
    sync::{Arc, mpsc},
    thread::{self, JoinHandle},
};

use parking_lot::Mutex;
use tokio::sync::watch;

use self::{
    archive::{Archive, ArchiveEnd},
    committer::Queue,
};
pub use self::{
    attachments::Attachments,
    audio::Audio,
    error::{At, LogError},
    files::Layout,
    format::Format,
    index::{Projections, Snapshot},
    pages::Pages,
    reader::Reader,
};
use crate::{
    ids::Seq,
    journal::{Journal, Position, Records},
    keys::Keys,
    ports::Entropy,
    record::{Append, Entity, Head, Record},
};

#[derive(Debug, Clone, Default)]
pub struct Progress {
    pub durable: Seq,
    /// Syncs of the stream since it was opened.
    pub commits: u64,
    /// Why nothing more is written.
    pub stopped: Option<LogError>,
}

pub struct Log {
    shared: Arc<Shared>,
    keys: Keys,
    entropy: Arc<dyn Entropy>,
    threads: Mutex<Vec<JoinHandle<()>>>,
}

struct Shared {
    reader: Reader,
    queue: Queue,
    /// They wait here until the records behind them are durable.
    snapshots: Mutex<HashMap<Entity, Snapshot>>,
    progress: watch::Sender<Progress>,
}

impl Log {
    /// Opens the log in a home, or starts one there. The caller holds the home's lock.
    pub fn open(layout: &Layout, entropy: Arc<dyn Entropy>) -> Result<Self, LogError> {
        let format = open::identify(layout, &*entropy)?;
        let keys = format.keys(&layout.key())?;
        let archived = ArchiveEnd::find(&layout.archive(), &format)?;
        let (reader, cursor) = Reader::open(layout, format, Some(keys.clone()), &archived)?;

        let mut archive = Archive::resume(&layout.archive(), format, archived)?;
        for page in reader.pages(archive.last(), cursor.mark.seq) {
            let page = page?;
            archive.put(page.last(), &page.encode())?;
        }
        archive.sync()?;

        let progress = watch::Sender::new(Progress { durable: cursor.mark.seq, ..Progress::default() });
        let shared =
            Arc::new(Shared { reader, queue: Queue::default(), snapshots: Mutex::default(), progress });
        let log = Self { shared, keys, entropy, threads: Mutex::default() };
        let (commits, to_trail) = mpsc::sync_channel(trailer::BACKLOG_COMMITS);
        let chain = cursor.mark.chain;
        log.spawn("committer", move |shared| committer::run(shared, chain, commits)).at(&layout.root)?;
        log.spawn("trailer", move |shared| trailer::run(shared, archive, cursor, to_trail))
            .at(&layout.root)?;
        Ok(log)
    }

    /// Asks for a sync, and resolves once everything up to `seq` is on disk.
    pub async fn durable(&self, seq: Seq) -> Result<(), LogError> {
        let mut progress = self.progress();
        self.shared.queue.want(seq);
        let reached = progress.wait_for(|now| now.durable >= seq || now.stopped.is_some()).await;
        match &*reached.map_err(|_| LogError::Closed)? {
            Progress { durable, stopped: Some(cause), .. } if *durable < seq => Err(cause.clone()),
            _ => Ok(()),
        }
    }

    /// Why nothing more is written, if that is so.
    pub fn stopped(&self) -> Option<LogError> {
        self.shared.progress.borrow().stopped.clone()
    }

    pub fn progress(&self) -> watch::Receiver<Progress> {
        self.shared.progress.subscribe()
    }

    /// Writes what is waiting to both copies. Gives the failure that stopped the log, if one did.
    pub fn close(&self) -> Result<(), LogError> {
        self.shared.queue.close();
        for thread in self.threads.lock().drain(..) {
            thread.join().unwrap_or_else(|panic| panic::resume_unwind(panic));
        }
        self.shared.stop(LogError::Closed);
        self.stopped().filter(|cause| *cause != LogError::Closed).map_or(Ok(()), Err)
    }

    fn spawn(
        &self,
        name: &'static str,
        work: impl FnOnce(&Shared) -> Result<(), LogError> + Send + 'static,
    ) -> std::io::Result<()> {
        let shared = self.shared.clone();
        let thread = thread::Builder::new().name(name.into()).spawn(move || {
            let ended = panic::catch_unwind(AssertUnwindSafe(|| work(&shared)))
                .unwrap_or_else(|_| Err(LogError::Damaged(format!("its {name} gave up"))));
            match ended {
                Ok(()) | Err(LogError::Closed) => {}
                Err(cause) => {
                    tracing::error!("{cause}");
                    shared.stop(cause);
                }
            }
        })?;
        self.threads.lock().push(thread);
        Ok(())
    }
}

impl Shared {
    /// After a failed sync nothing is known about the disk, so nothing more is written or promised.
    fn stop(&self, cause: LogError) {
        self.progress.send_modify(|progress| {
            progress.stopped.get_or_insert(cause);
        });
        self.queue.close();
    }
}

impl Drop for Log {
    fn drop(&mut self) {
        // A failure was logged when it happened.
        self.close().unwrap_or_default();
    }
}

impl Deref for Log {
    type Target = Reader;

    fn deref(&self) -> &Reader {
        &self.shared.reader
    }
}

impl Records for Log {
    fn home(&self) -> Option<&Layout> {
        Some(self.layout())
    }

    fn keys(&self) -> Option<&Keys> {
        Some(&self.keys)
    }

    fn head(&self, entity: &Entity) -> Result<Head, LogError> {
        self.shared.reader.head(entity)
    }

    fn record(&self, seq: Seq) -> Result<Arc<Record>, LogError> {
        self.shared.reader.record(seq)
    }

    fn snapshot(&self, entity: &Entity) -> Result<Option<Snapshot>, LogError> {
        self.shared.reader.snapshot(entity)
    }
}

impl Journal for Log {
    fn sealing(&self) -> (&Keys, &dyn Entropy) {
        (&self.keys, &*self.entropy)
    }

    fn position(&self) -> Position {
        let tail = self.tail.lock();
        let (last_number, unfinished_turns) = (tail.tally.last_number, tail.tally.unfinished_turns);
        Position { last: tail.last(), last_number, unfinished_turns }
    }

    fn append(&self, first: Seq, append: Append) -> Result<(), LogError> {
        let mut tail = self.tail.lock();
        let found = self.head_in(&tail, &append.entity)?;
        if found != append.expected || first != tail.last().next() {
            let (expected, found) = (append.expected.version, found.version);
            return Err(LogError::Conflict { entity: append.entity, expected, found });
        }
        let records: Vec<_> = append.into_records(first).map(Arc::new).collect();
        let why_closed = |closed| self.stopped().unwrap_or(closed);
        self.shared.queue.push(&records).map_err(why_closed)?;
        records.into_iter().try_for_each(|record| tail.push(record))
    }

    fn save_snapshot(&self, entity: Entity, snapshot: Snapshot) {
        self.shared.snapshots.lock().insert(entity, snapshot);
    }
}
