//! Reads the stretch of a log that a query is about, one bounded batch at a time.
//!
//! Nothing is held between batches but this value, so a reader that stalls costs no thread.

use cos_engine::{
    ids::Seq,
    record::{Entity, Record},
};

use super::Filter;
use crate::{
    ReplayError,
    case::{Cases, Seen},
    limits,
    source::Source,
    story::Thread,
};

#[derive(Debug, Clone, Default)]
pub struct Query {
    /// Only events after this one.
    pub after: Seq,
    pub filter: Filter,
    pub unseal: bool,
}

/// What is made of the events.
pub trait View: Send + 'static {
    type Row: Send + 'static;

    /// An event in the time that was asked about.
    fn take(&mut self, seen: Seen, filter: &Filter, rows: &mut Vec<Self::Row>);

    /// A later event of a turn that it has been shown, which may change what became of a call.
    fn take_sequel(&mut self, _: Seen, _: &Filter, _: &mut Vec<Self::Row>) {}

    /// The log has no more for now.
    fn catch_up(&mut self, cases: &Cases, filter: &Filter, rows: &mut Vec<Self::Row>);
}

pub struct Scan<V> {
    view: V,
    query: Query,
    cases: Cases,
    thread: Option<Thread>,
    read: Seq,
    /// Where the log ended when this pass over it began.
    goal: Seq,
}

impl<V: View> Scan<V> {
    pub fn new(log: &dyn Source, query: Query, view: V) -> Result<Self, ReplayError> {
        let (cases, goal) = (Cases::new(log.keys_if(query.unseal)?), log.last());
        let (thread, read) = match (query.filter.turn, query.filter.since) {
            (Some(name), _) => {
                log.find(name).map(|(id, first)| (Some(Thread::with_lanes(id)), first.previous()))?
            }
            (None, Some(since)) => (None, log.before(since)?.max(query.after)),
            (None, None) => (None, query.after),
        };
        Ok(Self { view, query, cases, thread, read, goal })
    }

    /// The next rows, of which there may be none. After catching up, it goes on with what has come since.
    pub fn advance(&mut self, log: &dyn Source) -> Result<Vec<V::Row>, ReplayError> {
        if self.has_caught_up() {
            self.goal = log.last();
        }
        let (mut rows, mut bytes) = (Vec::new(), 0);
        let mut records = log.after(self.read).take(limits::BATCH_RECORDS);
        while !self.has_caught_up()
            && bytes < limits::BATCH_BYTES
            && let Some(record) = records.next().transpose()?
        {
            self.take(log, &record, &mut rows)?;
            (self.read, bytes) = (record.seq(), bytes + record.size());
        }
        if self.has_caught_up() {
            self.view.catch_up(&self.cases, &self.query.filter, &mut rows);
        }
        Ok(rows)
    }

    pub fn read(&self) -> Seq {
        self.read
    }

    pub fn has_caught_up(&self) -> bool {
        self.read >= self.goal || self.thread.as_ref().is_some_and(|thread| thread.is_over(self.read))
    }

    /// The one turn that it follows has ended.
    pub fn has_finished(&self) -> bool {
        self.has_caught_up() && self.thread.as_ref().is_some_and(Thread::has_ended)
    }

    fn take(&mut self, log: &dyn Source, record: &Record, rows: &mut Vec<V::Row>) -> Result<(), ReplayError> {
        let (header, filter) = (&record.header, &self.query.filter);
        if !self.thread.as_mut().map_or(Ok(true), |thread| thread.holds(record))? {
            return Ok(());
        }
        if header.seq > self.query.after && filter.covers(header.time) {
            self.view.take(self.cases.see(log, record)?, filter, rows);
        } else if matches!(header.entity, Entity::Turn(turn) if self.cases.get(turn).is_some()) {
            self.view.take_sequel(self.cases.see(log, record)?, filter, rows);
        }
        Ok(())
    }
}
