//! One event of a streamed reply. Any field may be absent or null.

use cos_engine::ports::model::Usage;
use serde::{Deserialize, de::IgnoredAny};
use serde_json::{Value, value::RawValue};

use super::reasoning::Detail;

#[derive(Deserialize)]
pub(super) struct Chunk {
    pub choices: Option<Vec<Choice>>,
    pub error: Option<Value>,
    usage: Option<WireUsage>,
    x_groq: Option<GroqExtras>,
    /// Only llama.cpp's has this.
    pub timings: Option<IgnoredAny>,
}

#[derive(Deserialize)]
pub(super) struct Choice {
    pub delta: Option<Delta>,
    /// In place of `delta`, from a server that does not stream.
    pub message: Option<Delta>,
    pub finish_reason: Option<String>,
    pub error: Option<Value>,
}

#[derive(Deserialize)]
pub(super) struct Delta {
    pub content: Option<Content>,
    pub refusal: Option<String>,
    pub tool_calls: Option<Vec<CallPiece>>,
    pub reasoning: Option<String>,
    pub reasoning_content: Option<String>,
    pub reasoning_details: Option<Vec<Detail>>,
}

#[derive(Deserialize)]
#[serde(untagged)]
pub(super) enum Content {
    Text(String),
    Parts(Vec<Part>),
}

#[derive(Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub(super) enum Part {
    Text {
        text: String,
    },
    Thinking {
        #[serde(default)]
        thinking: Value,
    },
    #[serde(other)]
    Other,
}

#[derive(Deserialize)]
pub(super) struct CallPiece {
    pub index: Option<i64>,
    pub id: Option<String>,
    pub function: Option<FunctionPiece>,
    pub extra_content: Option<Value>,
}

#[derive(Default, Deserialize)]
pub(super) struct FunctionPiece {
    pub name: Option<String>,
    arguments: Option<Box<RawValue>>,
}

#[derive(Deserialize)]
struct GroqExtras {
    usage: Option<WireUsage>,
}

#[derive(Deserialize)]
struct WireUsage {
    prompt_tokens: Option<u32>,
    completion_tokens: Option<u32>,
    prompt_tokens_details: Option<PromptDetails>,
    /// DeepSeek's name for the cached ones.
    prompt_cache_hit_tokens: Option<u32>,
    /// OpenRouter's is a number of dollars; others put other things here.
    #[serde(default)]
    cost: Value,
}

#[derive(Clone, Copy, Default, Deserialize)]
struct PromptDetails {
    cache_write_tokens: Option<u32>,
    cached_tokens: Option<u32>,
}

impl Chunk {
    /// With the tokens that were written to the cache.
    pub fn usage(&self) -> Option<(Usage, u32)> {
        let usage = self.usage.as_ref().or_else(|| self.x_groq.as_ref()?.usage.as_ref())?;
        let details = usage.prompt_tokens_details.unwrap_or_default();
        let usage = Usage {
            input_tokens: usage.prompt_tokens?,
            cached_tokens: details.cached_tokens.or(usage.prompt_cache_hit_tokens).unwrap_or(0),
            output_tokens: usage.completion_tokens.unwrap_or(0),
            cost_micros: usage.cost.as_f64().map(|dollars| (dollars * 1e6).round() as u64),
        };
        Some((usage, details.cache_write_tokens.unwrap_or(0)))
    }
}

impl FunctionPiece {
    /// Arguments should be a piece of JSON text in a string, but some servers send the object itself.
    pub fn arguments(&self) -> serde_json::Result<String> {
        match self.arguments.as_deref().map_or("", RawValue::get) {
            string if string.starts_with('"') => serde_json::from_str(string),
            object => Ok(object.to_owned()),
        }
    }
}
