//! A home's log, read from its files without changing any.

use std::{collections::VecDeque, sync::Arc};

use cos_engine::{
    ids::{Seq, Time, TurnId},
    journal::Records,
    keys::Keys,
    log::{Format, Layout, LogError, Snapshot, archive::ArchiveEnd},
    record::{Entity, Head, Page, Record},
};
use parking_lot::Mutex;

use super::{CleanStop, Live, Source, Stream, archive::Archive, copy::PagesCopy};
use crate::ReplayError;

/// Causes and earlier versions are mostly a few pages back.
const RECENT_PAGES: usize = 16;

pub struct HomeFiles {
    home: Layout,
    format: Format,
    keys: Option<Keys>,
    archive: Archive,
    archived: Seq,
    last: Seq,
    rest: Rest,
    recent: Mutex<VecDeque<Arc<Page>>>,
}

/// Where the records after the archive's end are.
enum Rest {
    Stopped(CleanStop),
    Killed(PagesCopy),
    Served(Live),
    LeftOut,
}

impl HomeFiles {
    /// Everything in a home that has no writer. The caller keeps it so until this returns.
    pub fn stopped(home: &Layout) -> Result<Self, ReplayError> {
        let mut files = Self::empty(home)?;
        if let Some(stop) = CleanStop::read(home)? {
            (files.archived, files.last) = (stop.last, stop.last);
            if files.page(stop.last).is_ok_and(|page| page.chain == stop.chain) {
                return Ok(Self { rest: Rest::Stopped(stop), ..files });
            }
        }
        let (files, copy) = (Self::archived(home)?, PagesCopy::open(home)?);
        Ok(Self { last: files.last.max(copy.pages.last_seq()?), rest: Rest::Killed(copy), ..files })
    }

    /// As far as the archive goes. Beside a running server, that is a second or so behind.
    pub fn archived(home: &Layout) -> Result<Self, ReplayError> {
        let files = Self::empty(home)?;
        let end = ArchiveEnd::find(&home.archive(), &files.format)?.seq;
        Ok(Self { archived: end, last: end, ..files })
    }

    /// All that is durable in a server's own log. For reading all of it, this is faster than sled.
    pub fn served(log: &Live) -> Result<Self, ReplayError> {
        let files = Self::archived(log.0.layout())?;
        Ok(Self { keys: log.keys().cloned(), last: log.last(), rest: Rest::Served(log.clone()), ..files })
    }

    pub fn with_key(self, home: &Layout) -> Result<Self, LogError> {
        Ok(Self { keys: Some(self.format.keys(&home.key())?), ..self })
    }

    fn empty(home: &Layout) -> Result<Self, ReplayError> {
        let format = Format::of_home(home)?.ok_or_else(|| ReplayError::NoLog(home.root.clone()))?;
        Ok(Self {
            home: home.clone(),
            format,
            keys: None,
            archive: Archive::open(&home.archive(), format)?,
            archived: Seq::ZERO,
            last: Seq::ZERO,
            rest: Rest::LeftOut,
            recent: Mutex::default(),
        })
    }

    fn pages(&self, after: Seq) -> impl Iterator<Item = Result<Arc<Page>, LogError>> {
        let (from, last) = (after.max(self.archived), self.last);
        let rest: Box<dyn Iterator<Item = _>> = match &self.rest {
            Rest::Killed(copy) => Box::new(copy.pages.between(from, last)),
            Rest::Served(log) => Box::new(log.0.pages(from, last)),
            Rest::Stopped(_) | Rest::LeftOut => Box::new(std::iter::empty()),
        };
        self.archive.pages(after, self.archived).chain(rest).map(|page| {
            let (page, mut recent) = (Arc::new(page?), self.recent.lock());
            recent.truncate(RECENT_PAGES - 1);
            recent.push_front(page.clone());
            Ok(page)
        })
    }

    /// A position before one of the turn's records, if a quick search finds one.
    fn near(&self, turn: TurnId) -> Result<Option<Seq>, LogError> {
        for pages in self.archive.hints(turn) {
            for first in pages?.into_iter().filter(|first| *first <= self.archived) {
                if self.page(first)?.records.iter().any(|it| it.header.entity == Entity::Turn(turn)) {
                    return Ok(Some(first.previous()));
                }
            }
        }
        Ok(None)
    }

    fn head_after(&self, entity: &Entity, after: Seq) -> Result<Option<Head>, LogError> {
        let (mut head, mut has_ended) = (None, false);
        for record in self.after(after) {
            let header = &record?.header;
            if header.entity == *entity {
                (head, has_ended) =
                    (Some(header.head()), matches!(entity, Entity::Turn(_)) && !header.unfinished);
            } else if has_ended {
                break;
            }
        }
        Ok(head)
    }
}

impl Records for HomeFiles {
    fn home(&self) -> Option<&Layout> {
        Some(&self.home)
    }

    fn keys(&self) -> Option<&Keys> {
        self.keys.as_ref()
    }

    fn head(&self, entity: &Entity) -> Result<Head, LogError> {
        if let Entity::Turn(turn) = entity
            && let Some(head) = self.head_after(entity, self.near(*turn)?.unwrap_or(self.archived))?
        {
            return Ok(head);
        }
        Ok(self.head_after(entity, Seq::ZERO)?.unwrap_or_default())
    }

    fn record(&self, seq: Seq) -> Result<Arc<Record>, LogError> {
        self.page(seq)?.record(seq).cloned().ok_or(LogError::NoSuchEvent(seq))
    }

    fn snapshot(&self, _: &Entity) -> Result<Option<Snapshot>, LogError> {
        Ok(None)
    }
}

impl Source for HomeFiles {
    fn format(&self) -> Format {
        self.format
    }

    fn last(&self) -> Seq {
        self.last
    }

    fn after(&self, seq: Seq) -> Stream<'_> {
        let (mut pages, mut page, mut seq) = (self.pages(seq), None::<Arc<Page>>, seq);
        Box::new(std::iter::from_fn(move || {
            seq = seq.next();
            if page.as_ref().is_none_or(|page| seq > page.last()) {
                match pages.next()? {
                    Ok(next) => page = Some(next),
                    Err(error) => return Some(Err(error)),
                }
            }
            page.as_ref()?.record(seq).cloned().map(Ok)
        }))
    }

    fn before(&self, time: Time) -> Result<Seq, LogError> {
        match &self.rest {
            Rest::Stopped(stop) => Ok(stop.before(time)),
            Rest::Served(log) => log.before(time),
            Rest::Killed(_) | Rest::LeftOut => Ok(Seq::ZERO),
        }
    }

    fn page(&self, seq: Seq) -> Result<Arc<Page>, LogError> {
        let known = self.recent.lock().iter().find(|page| page.record(seq).is_some()).cloned();
        let read = || self.pages(seq.previous()).next().filter(|_| seq > Seq::ZERO);
        known.map(Ok).or_else(read).ok_or(LogError::NoSuchEvent(seq))?
    }
}
