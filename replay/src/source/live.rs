//! The log of the server that this runs in.

use std::sync::Arc;

use cos_engine::{
    ids::{Seq, Time},
    journal::Records,
    keys::Keys,
    log::{Format, Layout, Log, LogError, Snapshot},
    record::{Entity, Head, Page, Record},
};

use super::{Source, Stream};

/// It grows with the log, and hides what is not durable yet.
#[derive(Clone)]
pub struct Live(pub Arc<Log>);

impl Records for Live {
    fn home(&self) -> Option<&Layout> {
        self.0.home()
    }

    fn keys(&self) -> Option<&Keys> {
        self.0.keys()
    }

    fn head(&self, entity: &Entity) -> Result<Head, LogError> {
        let (durable, mut head) = (self.last(), self.0.head(entity)?);
        while head.seq > durable {
            let previous = self.0.record(head.seq)?.header.previous;
            head = Head { seq: previous.unwrap_or_default(), version: head.version.previous() };
        }
        Ok(head)
    }

    fn record(&self, seq: Seq) -> Result<Arc<Record>, LogError> {
        if seq > self.last() { Err(LogError::NoSuchEvent(seq)) } else { self.0.record(seq) }
    }

    fn snapshot(&self, _: &Entity) -> Result<Option<Snapshot>, LogError> {
        Ok(None)
    }
}

impl Source for Live {
    fn format(&self) -> Format {
        self.0.format()
    }

    fn last(&self) -> Seq {
        self.0.progress().borrow().durable
    }

    fn after(&self, seq: Seq) -> Stream<'_> {
        Box::new(self.0.records(seq, self.last()))
    }

    fn before(&self, time: Time) -> Result<Seq, LogError> {
        self.0.before(time)
    }

    fn page(&self, seq: Seq) -> Result<Arc<Page>, LogError> {
        let page = self.0.pages(seq.previous(), self.last()).next();
        page.ok_or(LogError::NoSuchEvent(seq))?.map(Arc::new)
    }
}
