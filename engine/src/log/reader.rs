//! Reading a log: from memory if the record is recent, else from sled.

use std::{collections::BTreeSet, ops::ControlFlow, sync::Arc};

use parking_lot::Mutex;

use super::{
    error::LogError,
    files::Layout,
    format::Format,
    index::{Index, Projections, Snapshot},
    pages::Pages,
    tail::Tail,
};
use crate::{
    alias::Alias,
    ids::{EndpointId, GateId, MeetingId, MessageNumber, Seq, Time, VoiceId},
    journal::Records,
    keys::Keys,
    projection::{self, Listing, Tally},
    record::{Entity, Head, Page, Record},
};

/// It also sees records that are not durable yet. Wait for them before telling anyone.
pub struct Reader {
    pub(super) layout: Layout,
    pub(super) format: Format,
    pub(super) keys: Option<Keys>,
    pub(super) pages: Pages,
    pub(super) index: Index,
    pub(super) tail: Mutex<Tail>,
    /// Neighbouring records are mostly read together.
    pub(super) last_read: Mutex<Option<Arc<Page>>>,
}

impl Reader {
    pub fn format(&self) -> Format {
        self.format
    }

    pub fn layout(&self) -> &Layout {
        &self.layout
    }

    pub fn projections(&self) -> Result<Projections, LogError> {
        self.index.projections()
    }

    pub fn last(&self) -> Seq {
        self.tail.lock().last()
    }

    pub fn tally(&self) -> Tally {
        self.tail.lock().tally.clone()
    }

    /// The records after `after`, up to `until`.
    pub fn records(&self, after: Seq, until: Seq) -> impl Iterator<Item = Result<Arc<Record>, LogError>> {
        (after.next().0..=until.0).map(|seq| self.record(Seq(seq)))
    }

    /// The pages after `after`, up to `until`, which must be durable.
    pub fn pages(&self, after: Seq, until: Seq) -> impl Iterator<Item = Result<Page, LogError>> {
        self.pages.between(after, until)
    }

    pub fn endpoints(&self) -> Result<Vec<EndpointId>, LogError> {
        self.ids_like(&Entity::Endpoint(EndpointId::HOST), |it| {
            if let Entity::Endpoint(id) = it { Some(id) } else { None }
        })
    }

    pub fn voices(&self) -> Result<Vec<VoiceId>, LogError> {
        self.ids_like(&Entity::Voice(VoiceId::default()), |it| {
            if let Entity::Voice(id) = it { Some(id) } else { None }
        })
    }

    /// Those that began before a record, newest first, each with its first record.
    pub fn meetings(&self, mut before: Seq) -> impl Iterator<Item = Result<(Seq, MeetingId), LogError>> {
        let mut recent = Vec::new();
        for record in self.recent() {
            if let Some(id) = projection::begun_meeting(&record).filter(|_| record.seq() < before) {
                before = record.seq();
                recent.push(Ok((before, id)));
            }
        }
        recent.into_iter().chain(self.index.meetings(before))
    }

    /// Shows `visit` the turns from `newest` down, until it breaks.
    pub fn list_turns(
        &self,
        mut newest: MessageNumber,
        mut visit: impl FnMut(Listing) -> ControlFlow<()>,
    ) -> Result<(), LogError> {
        for record in self.recent() {
            let listing = Listing::of(&record)?;
            let Some(listing) = listing.filter(|listing| listing.number <= newest) else { continue };
            newest = listing.number.previous();
            if visit(listing).is_break() {
                return Ok(());
            }
        }
        for listing in self.index.listings(newest) {
            if visit(listing?).is_break() {
                break;
            }
        }
        Ok(())
    }

    /// The record that settled a gate.
    pub fn settlement(&self, gate: GateId) -> Result<Option<Seq>, LogError> {
        for record in self.recent() {
            match projection::settled_gate(&record)? {
                Some((settled, seq)) if settled == gate => return Ok(Some(seq)),
                _ => {}
            }
        }
        self.index.settled_gate(gate)
    }

    /// The highest line of its book up to this one, with the newest record that wrote it.
    pub fn alias_up_to(&self, alias: &Alias) -> Result<Option<(u64, Seq)>, LogError> {
        let lines = Alias { line: 0, ..alias.clone() }..=alias.clone();
        let recent = self.tail.lock().aliases.range(lines).next_back().map(|(it, seq)| (it.line, *seq));
        Ok(recent.max(self.index.alias_up_to(alias)?))
    }

    /// A position with no record up to it as late as `time`. It is near the last such position.
    pub fn before(&self, time: Time) -> Result<Seq, LogError> {
        let indexed = self.tail.lock().indexed;
        Ok(self.index.first_seq_near(time)?.map_or(indexed, Seq::previous))
    }

    fn ids_like<T: Ord>(&self, example: &Entity, id: fn(Entity) -> Option<T>) -> Result<Vec<T>, LogError> {
        let mut entities: Vec<_> = self.tail.lock().heads.keys().cloned().collect();
        entities.extend(self.index.entities_like(example)?);
        Ok(entities.into_iter().filter_map(id).collect::<BTreeSet<_>>().into_iter().collect())
    }

    /// The records that the index may not have yet, newest first.
    fn recent(&self) -> Vec<Arc<Record>> {
        self.tail.lock().records.iter().rev().cloned().collect()
    }

    pub(super) fn head_in(&self, tail: &Tail, entity: &Entity) -> Result<Head, LogError> {
        match tail.heads.get(entity) {
            Some(head) => Ok(*head),
            None => Ok(self.index.head(entity)?.unwrap_or_default()),
        }
    }
}

impl Records for Reader {
    fn keys(&self) -> Option<&Keys> {
        self.keys.as_ref()
    }

    fn head(&self, entity: &Entity) -> Result<Head, LogError> {
        self.head_in(&self.tail.lock(), entity)
    }

    fn record(&self, seq: Seq) -> Result<Arc<Record>, LogError> {
        {
            let tail = self.tail.lock();
            if seq > tail.indexed || seq == Seq::ZERO {
                return tail.record(seq).cloned().ok_or(LogError::NoSuchEvent(seq));
            }
        }
        let last_read = self.last_read.lock().clone();
        let page = match last_read.filter(|page| page.record(seq).is_some()) {
            Some(page) => page,
            None => {
                let page = Arc::new(self.pages.holding(seq)?);
                *self.last_read.lock() = Some(page.clone());
                page
            }
        };
        page.record(seq).cloned().ok_or(LogError::NoSuchEvent(seq))
    }

    fn snapshot(&self, entity: &Entity) -> Result<Option<Snapshot>, LogError> {
        self.index.snapshot(entity)
    }
}
