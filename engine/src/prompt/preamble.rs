//! The start of every prompt: the system text and the tool schemas, each stored once for each version.

use std::sync::Arc;

use super::{Catalog, showing::Showing};
use crate::{
    driver::Driver,
    ids::Seq,
    journal::{Journal, Records},
    log::LogError,
    machine::Context,
    ports::model::ToolSchema,
    refusal::Error,
    text::{self, Store, Text},
    turn::Intent,
};

const SYSTEM_TEXT: &str = include_str!("system.md");

#[derive(Debug, Clone, PartialEq)]
pub struct Preamble {
    pub system: Arc<str>,
    pub tools: Arc<[ToolSchema]>,
    /// The records of the two.
    pub stored_at: (Seq, Seq),
    /// Absent when all its tools are shown, and in one that was read back.
    pub(super) showing: Option<Showing>,
}

impl Preamble {
    pub fn store(log: &dyn Journal, catalog: &Catalog, context: &Context) -> Result<Self, Error> {
        let system: Arc<str> = format!("{SYSTEM_TEXT}\n{}", catalog.instructions).trim_end().into();
        let tools = catalog.schemas.clone();
        let schemas = serde_json::json!(tools).to_string();
        let stored_at = (store(log, system.clone(), context)?, store(log, schemas.into(), context)?);
        Ok(Self { system, tools, stored_at, showing: Showing::new(catalog) })
    }

    /// The one that a round was made with.
    pub fn recorded(log: &dyn Records, intent: &Intent) -> Result<Self, LogError> {
        let tools = serde_json::from_str(&read(log, intent.tools)?)
            .map_err(|_| LogError::Damaged(format!("event {} holds no tool schemas", intent.tools)))?;
        Ok(Self {
            system: read(log, intent.system)?,
            tools,
            stored_at: (intent.system, intent.tools),
            showing: None,
        })
    }

    /// The tools at these places or, with none given, all.
    pub(super) fn shown(&self, offered: &[u16]) -> Arc<[ToolSchema]> {
        match (offered, self.showing.as_ref().map(|showing| &showing.usual)) {
            ([], _) => self.tools.clone(),
            (places, Some((usual, schemas))) if places == usual => schemas.clone(),
            (places, _) => {
                places.iter().filter_map(|place| self.tools.get(usize::from(*place))).cloned().collect()
            }
        }
    }
}

fn store(log: &dyn Journal, text: Arc<str>, context: &Context) -> Result<Seq, Error> {
    let id = log.sealing().0.digest(&["text", &text]);
    Ok(Driver::<Text>::once(log, id, Store(text), context)?.head.seq)
}

fn read(log: &dyn Records, seq: Seq) -> Result<Arc<str>, LogError> {
    let text::Event::Stored { text } = log.record(seq)?.event(log.keys())?;
    text.get().cloned().ok_or_else(|| LogError::Damaged(format!("the text of event {seq} is missing")))
}
