//! The request parameters that servers disagree about.

use super::refusal::Refusal;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) struct Dialect {
    /// OpenAI's reasoning models refuse `max_tokens`, and many other servers know nothing else.
    pub max_completion_tokens: bool,
    pub temperature: bool,
    pub stream_options: bool,
}

impl Dialect {
    pub fn expected_at(host: &str) -> Self {
        let is_openai = [".openai.com", ".openai.azure.com"].iter().any(|domain| host.ends_with(domain));
        Self { max_completion_tokens: is_openai, temperature: true, stream_options: true }
    }

    /// This dialect without what `refusal` objects to. Each change is one-way, so refusals cannot cycle.
    pub fn corrected_by(self, refusal: &Refusal) -> Self {
        Self {
            max_completion_tokens: self.max_completion_tokens || refusal.objects_to("max_completion_tokens"),
            temperature: self.temperature && !refusal.objects_to("temperature"),
            stream_options: self.stream_options && !refusal.objects_to("stream_options"),
        }
    }
}
