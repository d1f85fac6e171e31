//! The newest events, decoded once however many subscribers read them.

use std::{any::Any, collections::BTreeMap, sync::Arc};

use cos_engine::{
    driver::Folded,
    event::Event,
    ids::{Seq, TurnId},
    journal::Records,
    limits,
    log::{Log, LogError},
    record::{Entity, Record},
    turn::Turn,
};
use parking_lot::Mutex;

/// A durable event, with its content.
#[derive(Debug)]
pub struct Stored {
    pub record: Arc<Record>,
    pub event: Event,
    /// The turn that it is about.
    pub about: Option<TurnId>,
    derived: Mutex<Vec<Arc<dyn Any + Send + Sync>>>,
}

impl Stored {
    /// What `derive` makes of it, such as a face's encoding. That is done once for each type, so it must
    /// not depend on who asks.
    pub fn shared<T: Send + Sync + 'static>(
        &self,
        derive: impl FnOnce() -> Result<T, LogError>,
    ) -> Result<Arc<T>, LogError> {
        let known = self.derived.lock().iter().find(|it| it.is::<T>()).cloned();
        if let Some(known) = known.and_then(|it| it.downcast().ok()) {
            return Ok(known);
        }
        let derived = Arc::new(derive()?);
        self.derived.lock().push(derived.clone());
        Ok(derived)
    }

    /// If it is a turn's own event, that turn as it then stood.
    pub fn turn(&self, log: &dyn Records) -> Result<Option<Turn>, LogError> {
        let Entity::Turn(id) = self.record.header.entity else { return Ok(None) };
        Ok(Some(Folded::load_until(log, id, self.record.seq())?.state))
    }
}

/// A subscriber who has fallen behind these decodes for itself.
#[derive(Default)]
pub struct Recent(Mutex<Window>);

#[derive(Default)]
struct Window {
    events: BTreeMap<Seq, Arc<Stored>>,
    bytes: usize,
}

impl Recent {
    /// Nothing if `is_wanted` turns its record down, which spares unsealing it.
    pub fn read(
        &self,
        log: &Log,
        seq: Seq,
        is_wanted: impl FnOnce(&Record) -> bool,
    ) -> Result<Option<Arc<Stored>>, LogError> {
        let known = self.0.lock().events.get(&seq).cloned();
        if let Some(stored) = known {
            return Ok(is_wanted(&stored.record).then_some(stored));
        }
        let record = log.record(seq)?;
        if !is_wanted(&record) {
            return Ok(None);
        }
        let event = Event::read(&record, log.keys())?;
        let about = event.turn(&record.header.entity);
        let stored = Arc::new(Stored { record, event, about, derived: Mutex::default() });
        self.0.lock().keep(stored.clone());
        Ok(Some(stored))
    }
}

impl Window {
    fn keep(&mut self, stored: Arc<Stored>) {
        self.bytes += stored.record.size();
        let mut dropped = self.events.insert(stored.record.seq(), stored);
        loop {
            self.bytes -= dropped.map_or(0, |it| it.record.size());
            let is_full =
                self.events.len() > limits::SHARED_EVENTS || self.bytes > limits::SHARED_EVENT_BYTES;
            if !is_full || self.events.len() == 1 {
                return;
            }
            dropped = self.events.pop_first().map(|(_, oldest)| oldest);
        }
    }
}
