//! The model port: one prompt in, streamed text and one completion out.

use std::{sync::Arc, time::Duration};

use async_trait::async_trait;
use serde::{Deserialize, Serialize};

use crate::{ids::ModelName, policy::Price};

/// Where a turn gets its model.
#[async_trait]
pub trait Models: Send + Sync {
    /// The model for the next round. It may first have to be found or downloaded; dropping the
    /// future must not lose that work.
    async fn choose(&self, wish: &Wish) -> Result<Arc<dyn Model>, ModelError>;

    /// Hears how a request ended, so that later turns can skip a provider that is down.
    fn note(&self, _model: &ModelName, _error: Option<&ModelError>) {}

    /// Who could answer this wish in place of a model that has just failed.
    fn stand_in(&self, _wish: &Wish, _failed: &ModelName) -> StandIn {
        StandIn::Nobody
    }

    /// Those that would have come before the chosen model, had they not been failing.
    fn skipped(&self, _wish: &Wish, _chosen: &ModelName) -> Vec<(ModelName, ModelFault)> {
        Vec::new()
    }

    /// Whether this is a tier, an alias, or of a configured provider.
    fn knows(&self, _name: &str) -> bool {
        false
    }

    /// Asks every provider what it has.
    async fn survey(&self) -> Vec<Survey> {
        Vec::new()
    }

    fn status(&self) -> ModelStatus;
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum StandIn {
    #[default]
    Nobody,
    /// It has failed lately too, so it is a last resort.
    Doubtful,
    Ready,
}

/// What one provider has.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Survey {
    pub provider: String,
    /// Why it cannot be used. Its models are then those of its last good list.
    pub problem: Option<String>,
    pub caveat: Option<String>,
    pub models: Vec<Surveyed>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Surveyed {
    pub name: ModelName,
    /// "quick", "plan", "fallback", and its aliases.
    pub roles: Vec<String>,
    /// A provider may take a name that it does not list, but mostly that is a mistake.
    pub is_listed: bool,
    pub problem: Option<String>,
}

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Wish {
    pub wanted: Wanted,
    /// The model of the turn's last request, which it keeps until that fails.
    pub current: Option<ModelName>,
    /// Those that have failed it.
    pub passed_over: Vec<ModelName>,
    /// The owner is not there to agree to anything, so no model that they have not named is downloaded.
    pub is_unattended: bool,
}

impl Wish {
    pub fn unattended(tier: Tier) -> Self {
        Self { wanted: Wanted::Tier(tier), is_unattended: true, ..Self::default() }
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Wanted {
    /// The tier's model or, if that fails, a fallback.
    Tier(Tier),
    /// This one and no other: a provider's model, a provider, or an alias.
    Named(ModelName),
}

impl Default for Wanted {
    fn default() -> Self {
        Self::Tier(Tier::Quick)
    }
}

impl From<&str> for Wanted {
    fn from(name: &str) -> Self {
        name.parse().map_or_else(|_| Self::Named(name.into()), Self::Tier)
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, strum::Display, strum::EnumString)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Tier {
    Quick,
    Plan,
}

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct ModelStatus {
    /// Who answers an ordinary turn now. Absent until one has been found, if none is configured.
    pub name: Option<ModelName>,
    /// Who answers a planning turn, if that is another.
    pub plan: Option<ModelName>,
    /// A sentence for each model of a tier, and each fallback, that is failing.
    pub problems: Vec<String>,
    /// The names that stand for a model.
    pub aliases: Vec<(String, ModelName)>,
    pub download: Option<Download>,
    /// What the owner should know about this model, in a sentence or two.
    pub notice: Option<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Download {
    pub done_bytes: u64,
    pub total_bytes: u64,
}

#[async_trait]
pub trait Model: Send + Sync {
    fn name(&self) -> &ModelName;

    /// The whole window: prompt and reply together.
    fn context_tokens(&self) -> u32;

    /// [`Price::FREE`] on the owner's own machine, and absent if unknown. The owner's `[prices]` come first:
    /// ask [`Budgets::price`](crate::policy::Budgets::price).
    fn price(&self) -> Option<Price> {
        None
    }

    /// One that does not is never given a [`Message::Image`].
    fn sees_images(&self) -> bool {
        false
    }

    /// What the owner should know about this model, in a sentence or two.
    fn notice(&self) -> Option<String> {
        None
    }

    /// Makes one request. It retries nothing but a refusal of its wording. Dropping the future abandons it.
    ///
    /// The pieces given to `on_text` add up to the completion's text. A reply that lacks its end
    /// marker is an error, never a completion.
    async fn complete(&self, prompt: &Prompt, on_text: &mut TextSink<'_>) -> Result<Completion, ModelError>;
}

pub type TextSink<'a> = dyn FnMut(&str) + Send + 'a;

#[derive(Debug, Clone, PartialEq)]
pub struct Prompt {
    pub system: Arc<str>,
    pub tools: Arc<[ToolSchema]>,
    /// One list of messages for each turn, oldest first. The last is the turn being answered.
    pub turns: Vec<Arc<[Message]>>,
    pub parameters: Parameters,
}

impl Prompt {
    pub fn messages(&self) -> impl DoubleEndedIterator<Item = &Message> {
        self.turns.iter().flat_map(|turn| turn.iter())
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Parameters {
    pub max_output_tokens: u32,
    /// In hundredths. Absent leaves it to the provider.
    pub temperature: Option<u8>,
    /// False on a turn's last round, which has to answer in words.
    pub may_call_tools: bool,
}

/// A tool as a model sees it.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct ToolSchema {
    /// At most 64 of `A-Z a-z 0-9 _ -`.
    pub name: String,
    pub description: String,
    /// A JSON Schema, as text.
    pub parameters: String,
}

/// Every call in an `Assistant` message is followed by exactly one `Tool` message, in order.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Message {
    User {
        text: String,
    },
    Assistant {
        text: String,
        calls: Vec<ToolCall>,
        state: Option<ProviderState>,
    },
    Tool {
        call_id: String,
        name: String,
        text: String,
    },
    /// It belongs to the `User` message before it.
    Image(Image),
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Image {
    /// `image/jpeg` or `image/png`, which every provider takes.
    pub media_type: &'static str,
    pub bytes: Arc<[u8]>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct ToolCall {
    /// The provider's own id. A completion may leave it empty; a prompt never does.
    pub id: String,
    pub name: String,
    /// JSON text. A completion gives it as the model wrote it; in a prompt it is always an object.
    pub arguments: Arc<str>,
}

/// What a provider wants back untouched in the same turn, such as signed reasoning.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct ProviderState {
    /// Only this model understands it.
    pub model: ModelName,
    pub opaque: String,
}

#[derive(Default)]
pub struct Completion {
    pub text: String,
    /// Always empty when `truncated`.
    pub calls: Vec<ToolCall>,
    pub state: Option<ProviderState>,
    pub usage: Option<Usage>,
    /// The share of the input that was written to the provider's cache, which has a price of its own.
    pub cache_write_tokens: u32,
    /// The output limit cut the reply short.
    pub truncated: bool,
    /// A model that calls tools in the middle of its own run, as an agent CLI does, pauses and leaves
    /// itself here. It gets the next round, whose prompt ends in the results. After a restart that
    /// round goes to a fresh model instead.
    pub paused: Option<Arc<dyn Model>>,
}

impl Completion {
    pub fn size_bytes(&self) -> usize {
        let calls = self.calls.iter().map(|call| call.id.len() + call.name.len() + call.arguments.len());
        self.text.len() + calls.sum::<usize>() + self.state.as_ref().map_or(0, |state| state.opaque.len())
    }
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Usage {
    /// All of the prompt, cached or not.
    pub input_tokens: u32,
    pub cached_tokens: u32,
    pub output_tokens: u32,
    /// Millionths of a US dollar. Absent when the price is unknown.
    pub cost_micros: Option<u64>,
}

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct ModelError {
    pub fault: ModelFault,
    /// For the owner: what went wrong and what to do. It may quote the provider, so it is sealed
    /// and never written to the process log.
    pub message: String,
    pub retry_after: Option<Duration>,
    /// Not for adapters to set: it is what [`Models::stand_in`] said.
    pub stand_in: StandIn,
}

impl ModelError {
    pub fn new(fault: ModelFault, message: impl Into<String>) -> Self {
        Self { fault, message: message.into(), retry_after: None, stand_in: StandIn::Nobody }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum ModelFault {
    /// No connection could be made.
    Unreachable,
    /// The reply stalled, broke off or could not be read.
    Broken,
    RateLimited,
    Overloaded,
    OutOfCredit,
    BadKey,
    ContextOverflow,
    /// The provider refused the request, and would again.
    Rejected,
    /// There is no model to ask: it could not be downloaded or loaded.
    Unavailable,
    /// The server stopped during the round.
    Interrupted,
    /// A budget is used up, so the request was not made.
    OverBudget,
    /// An agent used a tool of its own without leave, and nobody knows what came of that.
    Unbrokered,
}

impl ModelFault {
    /// Whether the same request may work a little later.
    pub fn may_pass(self) -> bool {
        matches!(
            self,
            Self::Unreachable | Self::Broken | Self::RateLimited | Self::Overloaded | Self::Interrupted
        )
    }

    /// What follows a model's name in a sentence.
    pub fn predicate(self) -> &'static str {
        match self {
            Self::Unreachable => "could not be reached",
            Self::Broken => "stalled or broke off",
            Self::RateLimited => "was rate limited",
            Self::Overloaded => "was overloaded",
            Self::OutOfCredit => "was out of credit",
            Self::BadKey => "did not accept its key or login",
            Self::ContextOverflow => "had too small a window",
            Self::Rejected => "refused the request",
            Self::Unavailable => "was not available",
            Self::Interrupted => "was cut off by a restart",
            Self::OverBudget => "was over budget",
            Self::Unbrokered => "went past the broker",
        }
    }
}
