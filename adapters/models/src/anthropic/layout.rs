//! A reply's thinking, and where it stood among the text and calls, which the turn keeps itself.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

/// A list of these, as JSON, is a `ProviderState`'s text, so it is stored in logs: only add to it.
#[derive(Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub(super) enum Slot {
    Thinking { thinking: String, signature: String },
    RedactedThinking { data: String },
    Text { bytes: usize },
    Call,
}

impl Slot {
    pub fn is_thinking(&self) -> bool {
        matches!(self, Self::Thinking { .. } | Self::RedactedThinking { .. })
    }
}

/// The blocks of the reply again, in their order. With no slots, that is the text and then the calls.
pub(super) fn blocks(slots: &[Slot], mut text: &str, calls: Vec<Value>) -> Vec<Value> {
    let block = |text: &str| (!text.trim().is_empty()).then(|| json!({ "type": "text", "text": text }));
    let last_text = slots.iter().rposition(|slot| matches!(slot, Slot::Text { .. }));
    let (mut blocks, mut calls) = (Vec::new(), calls.into_iter());
    for (at, slot) in slots.iter().enumerate() {
        blocks.extend(match slot {
            Slot::Text { bytes } => {
                // Redaction may have changed its length.
                let split = text.split_at_checked(*bytes).filter(|_| Some(at) != last_text);
                let (part, rest) = split.unwrap_or((text, ""));
                text = rest;
                block(part)
            }
            Slot::Call => calls.next(),
            thinking => Some(json!(thinking)),
        });
    }
    blocks.into_iter().chain(block(text)).chain(calls).collect()
}
