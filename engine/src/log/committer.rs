//! The thread that commits whatever is waiting as one batch.

use std::{
    sync::{Arc, mpsc::SyncSender},
    time::Duration,
};

use parking_lot::{Condvar, Mutex};

use super::{Shared, error::LogError, trailer::Committed};
use crate::{
    ids::{Hash, Seq},
    record::{Page, Record},
};

/// A page is closed after the append that brings it to this size.
const PAGE_BYTES: usize = 8 << 10;
/// How long records that nobody waits for may stay in memory, in the hope of sharing a sync.
const UNASKED_SYNC_DELAY: Duration = Duration::from_millis(50);

/// The appends that the committer has not taken yet.
#[derive(Default)]
pub(super) struct Queue {
    state: Mutex<QueueState>,
    changed: Condvar,
}

#[derive(Default)]
struct QueueState {
    pages: Vec<Vec<Arc<Record>>>,
    last_page_bytes: usize,
    taken: Seq,
    is_wanted: bool,
    is_asleep: bool,
    is_closed: bool,
}

impl Queue {
    pub fn push(&self, append: &[Arc<Record>]) -> Result<(), LogError> {
        let mut state = self.state.lock();
        if state.is_closed {
            return Err(LogError::Closed);
        }
        let has_room = state.last_page_bytes < PAGE_BYTES;
        match state.pages.last_mut() {
            Some(page) if has_room => page.extend_from_slice(append),
            _ => {
                state.pages.push(append.to_vec());
                state.last_page_bytes = 0;
            }
        }
        state.last_page_bytes += append.iter().map(|record| record.size()).sum::<usize>();
        if std::mem::take(&mut state.is_asleep) {
            self.changed.notify_one();
        }
        Ok(())
    }

    pub fn want(&self, seq: Seq) {
        let mut state = self.state.lock();
        if seq > state.taken && !state.is_wanted {
            state.is_wanted = true;
            self.changed.notify_one();
        }
    }

    pub fn close(&self) {
        self.state.lock().is_closed = true;
        self.changed.notify_one();
    }

    /// The next batch, or nothing once the queue is closed and empty.
    fn take(&self) -> Option<Vec<Vec<Arc<Record>>>> {
        let mut state = self.state.lock();
        let mut is_overdue = false;
        loop {
            let newest = state.pages.last().and_then(|page| page.last()).map(|record| record.seq());
            match newest {
                Some(newest) if state.is_wanted || state.is_closed || is_overdue => {
                    (state.taken, state.is_wanted) = (newest, false);
                    return Some(std::mem::take(&mut state.pages));
                }
                None if state.is_closed => return None,
                None if is_overdue => {
                    state.is_asleep = true;
                    self.changed.wait(&mut state);
                    is_overdue = false;
                }
                _ => is_overdue = self.changed.wait_for(&mut state, UNASKED_SYNC_DELAY).timed_out(),
            }
        }
    }
}

pub(super) fn run(shared: &Shared, mut chain: Hash, trailer: SyncSender<Committed>) -> Result<(), LogError> {
    while let Some(batch) = shared.queue.take() {
        let mut pages = Vec::with_capacity(batch.len());
        for records in batch {
            let page = Page::new(records, chain);
            let bytes = page.encode();
            shared.reader.pages.put(page.last(), &bytes)?;
            chain = page.chain;
            pages.push((page, bytes));
        }
        shared.reader.pages.sync()?;
        shared.progress.send_modify(|progress| {
            progress.durable = pages.last().map_or(progress.durable, |(page, _)| page.last());
            progress.commits += 1;
        });
        // The trailer only hangs up after a failure, which it has reported.
        trailer.send(Committed(pages)).map_err(|_| LogError::Closed)?;
    }
    Ok(())
}
