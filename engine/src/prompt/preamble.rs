//! The start of every prompt: the system text and the tool schemas, each stored once for each version.

use std::sync::Arc;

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

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Preamble {
    pub system: Arc<str>,
    pub tools: Arc<[ToolSchema]>,
    /// The records of the two.
    pub stored_at: (Seq, Seq),
}

impl Preamble {
    pub fn store(log: &dyn Journal, tools: Arc<[ToolSchema]>, context: &Context) -> Result<Self, Error> {
        let system: Arc<str> = SYSTEM_TEXT.trim_end().into();
        let schemas = serde_json::json!(tools).to_string();
        let stored_at = (store(log, system.clone(), context)?, store(log, schemas.into(), context)?);
        Ok(Self { system, tools, stored_at })
    }

    /// The one that a round was made with.
    pub fn recorded(log: &dyn Records, intent: &Intent) -> Result<Self, LogError> {
        let tools = serde_json::from_str(&read(log, intent.tools)?)
            .map_err(|_| LogError::Damaged(format!("event {} holds no tool schemas", intent.tools)))?;
        Ok(Self { system: read(log, intent.system)?, tools, stored_at: (intent.system, intent.tools) })
    }

    pub(super) fn size(&self) -> usize {
        let schema = |tool: &ToolSchema| tool.name.len() + tool.description.len() + tool.parameters.len();
        self.system.len() + self.tools.iter().map(schema).sum::<usize>()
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
