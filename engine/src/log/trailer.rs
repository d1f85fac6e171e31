//! The thread that follows the committer, and writes the archive and the index in bulk.

use std::{
    sync::mpsc::{Receiver, TryRecvError},
    thread,
    time::{Duration, Instant},
};

use super::{Shared, archive::Archive, error::LogError, index::Cursor};
use crate::record::Page;

/// Commits that may wait for the trailer before the committer has to.
pub(super) const BACKLOG_COMMITS: usize = 1024;
const TRAIL_DELAY: Duration = Duration::from_secs(1);
/// A busy log is followed more closely, which bounds the tail's memory.
const TRAIL_BYTES: usize = 1 << 20;
/// Waking for each commit would cost more than the work.
const GATHER_INTERVAL: Duration = Duration::from_millis(20);

/// Durable pages, each with its encoding.
pub(super) struct Committed(pub Vec<(Page, Vec<u8>)>);

pub(super) fn run(
    shared: &Shared,
    mut archive: Archive,
    mut cursor: Cursor,
    commits: Receiver<Committed>,
) -> Result<(), LogError> {
    while let Ok(first) = commits.recv() {
        let (mut records, mut chain) = (Vec::new(), cursor.mark.chain);
        for (page, bytes) in gather(first, &commits) {
            archive.put(page.last(), &bytes)?;
            chain = page.chain;
            records.extend(page.records);
        }
        archive.sync()?;

        let index = &shared.reader.index;
        index.advance(&mut cursor, &records, chain)?;
        let is_durable = |_: &_, snapshot: &mut super::Snapshot| snapshot.head.seq <= cursor.mark.seq;
        let snapshots: Vec<_> = shared.snapshots.lock().extract_if(is_durable).collect();
        snapshots.iter().try_for_each(|(entity, snapshot)| index.put_snapshot(entity, snapshot))?;
        index.sync()?;

        let released = shared.reader.tail.lock().release(cursor.mark.seq);
        drop(released);
    }
    Ok(())
}

fn gather(first: Committed, commits: &Receiver<Committed>) -> Vec<(Page, Vec<u8>)> {
    let deadline = Instant::now() + TRAIL_DELAY;
    let (mut pages, mut bytes) = (Vec::new(), 0);
    let mut next = Ok(first);
    loop {
        match next {
            Ok(Committed(more)) => {
                bytes += more.iter().map(|(_, encoded)| encoded.len()).sum::<usize>();
                pages.extend(more);
            }
            Err(TryRecvError::Empty) => thread::sleep(GATHER_INTERVAL),
            Err(TryRecvError::Disconnected) => return pages,
        }
        if bytes >= TRAIL_BYTES || Instant::now() >= deadline {
            return pages;
        }
        next = commits.try_recv();
    }
}
