//! Sorts what the model writes into text for the owner and tool calls.

use cos_engine::ports::model::{Completion, ModelError, ModelFault, ToolCall};
use serde::Deserialize;
use serde_json::value::RawValue;

#[derive(Default)]
pub struct Reply {
    text: String,
    /// How much of `text` has been streamed. White space waits for the next word, if there is one.
    streamed: usize,
    calls: Vec<String>,
    in_call: bool,
}

impl Reply {
    pub fn in_call(&self) -> bool {
        self.in_call
    }

    pub fn open_call(&mut self) {
        self.calls.push(String::new());
        self.in_call = true;
    }

    pub fn close_call(&mut self) {
        self.in_call = false;
    }

    /// Gives the text to stream, if this adds any.
    pub fn push(&mut self, piece: &str) -> Option<&str> {
        if self.in_call {
            self.calls.last_mut()?.push_str(piece);
            return None;
        }
        self.text.push_str(if self.text.is_empty() { piece.trim_start() } else { piece });
        let fresh = self.text[self.streamed..].trim_end();
        self.streamed += fresh.len();
        Some(fresh).filter(|fresh| !fresh.is_empty())
    }

    pub fn finish(mut self, truncated: bool) -> Result<Completion, ModelError> {
        self.text.truncate(self.streamed);
        if truncated {
            self.calls.clear();
        }
        let calls = self.calls.iter().map(|call| parse_call(call)).collect::<Result<_, _>>()?;
        Ok(Completion { text: self.text, calls, truncated, ..Completion::default() })
    }
}

fn parse_call(json: &str) -> Result<ToolCall, ModelError> {
    #[derive(Deserialize)]
    struct Call {
        name: String,
        arguments: Option<Box<RawValue>>,
    }

    let Call { name, arguments } = serde_json::from_str(json).map_err(|_| {
        let advice = "The model wrote a tool call that cannot be read. Ask again, or use a larger model.";
        ModelError::new(ModelFault::Broken, advice)
    })?;
    Ok(ToolCall {
        id: String::new(),
        name,
        arguments: arguments.as_deref().map_or("{}", RawValue::get).into(),
    })
}
