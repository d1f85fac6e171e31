//! One event, ready to be shown.

use cos_engine::{
    ids::{MessageNumber, ToolName, TurnId},
    ports::tool::Class,
    record::{Body, Header},
};
use serde_json::Value;

use super::words;
use crate::case::Seen;

#[derive(Debug, Clone, PartialEq)]
pub struct Entry {
    pub header: Header,
    pub kind: String,
    pub turn: Option<(TurnId, MessageNumber)>,
    /// Of the one call that it is about.
    pub tool: Option<(ToolName, Class)>,
    /// A sentence, made of facts only.
    pub summary: String,
    /// An object.
    pub facts: Value,
    /// Only when unsealed.
    pub content: Option<Value>,
    /// It had content, which is gone from where it was read.
    pub is_erased: bool,
}

impl Entry {
    pub fn of(mut seen: Seen) -> Self {
        let calls = seen.calls();
        let call = seen.case.and_then(|case| case.turn.call(calls.start)).filter(|_| calls.len() == 1);
        // serde wraps the fields in the variant's name, which `kind` already gives.
        let facts = match serde_json::json!(seen.event) {
            Value::Object(wrapper) => wrapper.into_values().next().unwrap_or_default(),
            other => other,
        };
        let content = seen.event.content().map(|slot| slot.json().expect("content has only text for keys"));
        Self {
            header: seen.record.header.clone(),
            kind: seen.event.kind(),
            turn: seen.case.map(|case| (case.turn.id, case.number())),
            tool: call.and_then(|call| call.action()).map(|it| (it.tool.clone(), it.traits.class)),
            summary: words::summary(&seen),
            facts,
            content: content.filter(|content| !content.is_null()),
            is_erased: matches!(seen.record.body(), Body::Erased(_)),
        }
    }
}
