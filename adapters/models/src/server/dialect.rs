//! The ways of wording a request that servers disagree about.

use super::Refusal;
use crate::anthropic;

/// The default is what most servers take.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(crate) struct Dialect {
    /// OpenAI's reasoning models refuse `max_tokens`, and many other servers know nothing else.
    pub max_completion_tokens: bool,
    pub no_temperature: bool,
    pub no_stream_options: bool,
    /// On this route, OpenAI's models from GPT-5.5 on call tools only with their reasoning turned off.
    pub no_reasoning_with_tools: bool,
    /// Some chat templates refuse two messages in a row from one side.
    pub alternates: bool,
    /// Mistral takes only ids of nine letters and digits.
    pub short_ids: bool,
    /// Gemini wants a signature even on a call that another model made.
    pub signs_calls: bool,
    /// DeepSeek wants `reasoning_content` even beside a call that another model made.
    pub reasons_for_calls: bool,
    /// Asks Anthropic to drop the thinking whose prefix has changed, instead of refusing the request.
    pub drops_stale_thinking: bool,
    /// For one request only: its thinking was refused all the same.
    pub no_thinking: bool,
}

impl Dialect {
    pub fn expected(host: &str, model: &str) -> Self {
        let is_at = |domains: &[&str]| domains.iter().any(|domain| host.ends_with(domain));
        Self {
            max_completion_tokens: is_at(&[".openai.com", ".openai.azure.com"]),
            short_ids: is_at(&[".mistral.ai"]),
            drops_stale_thinking: anthropic::binds_thinking(model),
            ..Self::default()
        }
    }

    /// This dialect without what `refusal` objects to. Each change is one-way, so refusals cannot cycle.
    pub fn corrected_by(self, refusal: &Refusal) -> Self {
        let objects = |clues: &[&str]| clues.iter().any(|clue| refusal.objects_to(clue));
        let is_stale = objects(&["`thinking` block", "`redacted_thinking` block"]);
        Self {
            max_completion_tokens: self.max_completion_tokens || objects(&["max_completion_tokens"]),
            no_temperature: self.no_temperature || objects(&["temperature"]),
            no_stream_options: self.no_stream_options || objects(&["stream_options"]),
            no_reasoning_with_tools: self.no_reasoning_with_tools
                || objects(&["tools with reasoning_effort"]),
            alternates: self.alternates || objects(&["alternate", "successive user"]),
            short_ids: self.short_ids || objects(&["length of 9", "length 9"]),
            signs_calls: self.signs_calls || objects(&["thought_signature"]),
            reasons_for_calls: self.reasons_for_calls || objects(&["reasoning_content"]),
            drops_stale_thinking: self.drops_stale_thinking
                && (is_stale || !objects(&["block_binding", "anthropic-beta", "adaptive"])),
            no_thinking: self.no_thinking || is_stale,
        }
    }

    /// Keeps for later requests what has just been accepted.
    pub fn adopt(&mut self, accepted: Self) {
        *self = Self { no_thinking: false, ..accepted };
    }
}
