//! The reasoning that some providers want back in a tool loop, or they answer 400.

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

/// As JSON this is a `ProviderState`'s text, so it is stored in logs: only add fields.
#[derive(Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Reasoning {
    /// DeepSeek's and llama.cpp's.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reasoning_content: Option<String>,
    /// OpenRouter's.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub reasoning_details: Vec<Detail>,
    /// The `extra_content` of each call, in order. Gemini's holds a signature.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub call_extras: Vec<Option<Value>>,
}

pub(super) type Detail = Map<String, Value>;

/// The fields of a detail that are streamed in pieces.
const PROSE_FIELDS: [&str; 2] = ["text", "summary"];

impl Reasoning {
    /// Joins the pieces of a block again, since a signature covers all of it. Returns the bytes added.
    pub fn add_detail(&mut self, piece: Detail) -> usize {
        if !self.reasoning_details.last().is_some_and(|block| continues(block, &piece)) {
            self.reasoning_details.push(Detail::new());
        }
        let Some(block) = self.reasoning_details.last_mut() else { return 0 };
        let mut added_bytes = 0;
        for (field, value) in piece {
            match (block.get_mut(&field), value) {
                (Some(Value::String(prose)), Value::String(more)) if PROSE_FIELDS.contains(&&*field) => {
                    added_bytes += more.len();
                    prose.push_str(&more);
                }
                (Some(known), value) if value.is_null() || *known == value => {}
                (_, value) => {
                    added_bytes += field.len() + value.to_string().len();
                    block.insert(field, value);
                }
            }
        }
        added_bytes
    }
}

fn continues(block: &Detail, piece: &Detail) -> bool {
    PROSE_FIELDS.iter().any(|field| block.contains_key(*field))
        && ["type", "index"].iter().all(|field| block.get(*field) == piece.get(*field))
}
