//! Opening a log: check it, then bring the index up to its end.

use std::thread;

use parking_lot::Mutex;

use super::{
    archive::{self, ArchiveEnd},
    error::LogError,
    files::{self, Layout},
    format::Format,
    index::{Cursor, Index, Mark},
    pages::Pages,
    reader::Reader,
    salvage::surviving,
    tail::Tail,
};
use crate::{
    ids::{Hash, Seq},
    keys::Keys,
    ports::Entropy,
    record::chain_start,
};

const CATCH_UP_STEP_BYTES: usize = 4 << 20;

/// The format of the log that is there, or of a new one where there has never been one.
pub(super) fn identify(layout: &Layout, entropy: &dyn Entropy) -> Result<Format, LogError> {
    Format::of_home(layout)?.map_or_else(|| Format::create(layout, entropy), Ok)
}

impl Format {
    /// Nothing if the home has never had a log.
    pub fn of_home(layout: &Layout) -> Result<Option<Self>, LogError> {
        let format = Self::read(&layout.format())?;
        if format.is_none()
            && (Pages::exist(&layout.log()) || !archive::archive_files(&layout.archive())?.is_empty())
        {
            return Err(LogError::Damaged(format!("{} is missing", layout.format().display())));
        }
        Ok(format)
    }
}

impl Reader {
    /// Opens a log that nothing writes to. That changes sled's files, so give it a copy.
    pub fn open_copy(layout: &Layout, format: Format, keys: Option<Keys>) -> Result<Self, LogError> {
        let end = ArchiveEnd::find(&layout.archive(), &format)?;
        Ok(Self::open(layout, format, keys, &end)?.0)
    }

    pub(super) fn open(
        layout: &Layout,
        format: Format,
        keys: Option<Keys>,
        archived: &ArchiveEnd,
    ) -> Result<(Self, Cursor), LogError> {
        let (pages, index) = thread::scope(|scope| {
            let index = scope.spawn(|| Index::open(&layout.index()));
            let pages = Pages::open(&layout.log());
            (pages, index.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
        });
        let pages = pages?;
        let last = pages.last_seq()?;
        if last < archived.seq {
            return Err(LogError::ShorterThanArchive { log: last, archive: archived.seq });
        }
        if chain_at(&pages, &format, archived.seq)? != archived.chain {
            return Err(LogError::Damaged(format!("it differs from its archive at event {}", archived.seq)));
        }
        archived.check_loose_bytes(&pages, last)?;

        let (index, mut cursor) = match surviving(|| resume_index(index?, &pages, &format, last)) {
            Ok(resumed) => resumed,
            Err(cause @ (LogError::DiskFull { .. } | LogError::ShorterThanIndex { .. })) => {
                return Err(cause);
            }
            Err(_) => {
                tracing::warn!("the index does not match the log; building it afresh");
                files::remove_folder(&layout.index())?;
                resume_index(Index::open(&layout.index())?, &pages, &format, last)?
            }
        };
        catch_up(&index, &mut cursor, &pages, last)?;
        let tail = Mutex::new(Tail::new(last, index.tally()?));
        Ok((
            Self { layout: layout.clone(), format, keys, pages, index, tail, last_read: Mutex::default() },
            cursor,
        ))
    }
}

fn chain_at(pages: &Pages, format: &Format, seq: Seq) -> Result<Hash, LogError> {
    if seq == Seq::ZERO { Ok(chain_start(format.log)) } else { Ok(pages.holding(seq)?.chain) }
}

fn resume_index(
    index: Index,
    pages: &Pages,
    format: &Format,
    last: Seq,
) -> Result<(Index, Cursor), LogError> {
    let mark = match index.mark()? {
        Some(mark) if mark.log == format.log && mark.seq > last => {
            return Err(LogError::ShorterThanIndex { log: last, index: mark.seq });
        }
        Some(mark) if mark.seq <= last && chain_at(pages, format, mark.seq)? == mark.chain => mark,
        None if index.is_empty() => Mark::start(format.log),
        _ => return Err(LogError::Damaged("the index belongs to another history".into())),
    };
    let unfinished = index.tally()?.unfinished;
    Ok((index, Cursor { mark, unfinished }))
}

/// It checks the chain on the way, so the records that a crash could have touched are always verified.
fn catch_up(index: &Index, cursor: &mut Cursor, pages: &Pages, last: Seq) -> Result<(), LogError> {
    let (mut seq, mut chain) = (cursor.mark.seq, cursor.mark.chain);
    let (mut records, mut bytes) = (Vec::new(), 0);
    for page in pages.between(seq, last) {
        let page = page?;
        if !page.follows(seq, chain) {
            return Err(LogError::Damaged(format!("its chain breaks after event {seq}")));
        }
        (seq, chain) = (page.last(), page.chain);
        bytes += page.size();
        records.extend(page.records);
        if bytes >= CATCH_UP_STEP_BYTES || seq == last {
            bytes = 0;
            index.advance(cursor, &std::mem::take(&mut records), chain)?;
            index.sync()?;
        }
    }
    Ok(())
}
