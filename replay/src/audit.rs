//! The log as a list of facts.

use cos_engine::{
    event::Event,
    ids::{Seq, TurnId},
    log::{LogError, Reader},
    record::{Header, Record},
};
use serde_json::Value;

#[derive(Debug, Clone, PartialEq)]
pub struct Entry {
    pub header: Header,
    pub kind: String,
    pub turn: Option<TurnId>,
    /// An object.
    pub facts: Value,
}

impl Entry {
    pub fn of(record: &Record) -> Result<Self, LogError> {
        let event = Event::read(record, None)?;
        // serde wraps the fields in the variant's name, which `kind` already gives.
        let facts = match serde_json::json!(event) {
            Value::Object(wrapper) => wrapper.into_values().next().unwrap_or_default(),
            other => other,
        };
        Ok(Self {
            header: record.header.clone(),
            kind: event.kind(),
            turn: event.turn(&record.header.entity),
            facts,
        })
    }
}

pub fn entries(log: &Reader, after: Seq, until: Seq) -> impl Iterator<Item = Result<Entry, LogError>> {
    log.records(after, until).map(|record| Entry::of(&*record?))
}
