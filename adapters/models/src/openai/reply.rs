//! Chunks in, and out only what the engine may act on.

use cos_engine::{
    ids::ModelName,
    limits::CALLS_PER_ROUND,
    ports::model::{Completion, ModelError, ModelFault, ProviderState, Usage},
};

use super::{
    calls::Calls,
    chunk::{Chunk, Content, Delta, Part},
    reasoning::Reasoning,
};
use crate::server::{Draft, Framing, Refusal, Server};

const END_MARKER: &str = "[DONE]";

pub(crate) struct Reply<'a> {
    server: &'a Server,
    text: String,
    calls: Calls,
    reasoning: Reasoning,
    usage: Option<(Usage, u32)>,
    finish_reason: Option<String>,
    has_choice: bool,
    output_bytes: usize,
}

impl<'a> Reply<'a> {
    pub fn new(server: &'a Server) -> Self {
        Self {
            server,
            text: String::new(),
            calls: Calls::default(),
            reasoning: Reasoning::default(),
            usage: None,
            finish_reason: None,
            has_choice: false,
            output_bytes: 0,
        }
    }

    fn add_chunk(&mut self, chunk: Chunk) -> Result<(), ModelError> {
        if chunk.timings.is_some() {
            self.server.note_self_hosted();
        }
        self.usage = chunk.usage().or(self.usage);
        let mut choice = chunk.choices.into_iter().flatten().next();
        if let Some(error) = chunk.error.or_else(|| choice.as_mut()?.error.take()) {
            return Err(Refusal::from_json(&error).explain(self.server));
        }
        let Some(choice) = choice else { return Ok(()) };
        self.has_choice = true;
        self.finish_reason =
            choice.finish_reason.filter(|reason| !reason.is_empty()).or(self.finish_reason.take());
        choice.delta.or(choice.message).map_or(Ok(()), |delta| self.add_delta(delta))
    }

    fn add_delta(&mut self, delta: Delta) -> Result<(), ModelError> {
        let parts = match delta.content {
            Some(Content::Text(text)) => vec![Part::Text { text }],
            Some(Content::Parts(parts)) => parts,
            None => Vec::new(),
        };
        for part in parts.into_iter().chain(delta.refusal.map(|text| Part::Text { text })) {
            match part {
                Part::Text { text } => {
                    self.output_bytes += text.len();
                    self.text.push_str(&text);
                }
                Part::Thinking { thinking } => self.output_bytes += thinking.to_string().len(),
                Part::Other => {}
            }
        }

        self.output_bytes += delta.reasoning.map_or(0, |thought| thought.len());
        if let Some(thought) = delta.reasoning_content {
            self.output_bytes += thought.len();
            self.reasoning.reasoning_content.get_or_insert_default().push_str(&thought);
        }
        for detail in delta.reasoning_details.into_iter().flatten() {
            // Counting the piece itself bounds a flood of empty ones.
            self.output_bytes += 1 + self.reasoning.add_detail(detail);
        }

        for piece in delta.tool_calls.into_iter().flatten() {
            self.output_bytes += self.calls.add(piece).map_err(|error| self.server.unreadable(&error))?;
            if self.calls.count() > CALLS_PER_ROUND {
                // The reply is about to be refused.
                break;
            }
        }
        Ok(())
    }

    /// Fails if the reply was cut short by anything but the output limit.
    fn was_truncated(&self) -> Result<bool, ModelError> {
        let (fault, event) = match self.finish_reason.as_deref() {
            Some("length" | "model_length") => return Ok(true),
            Some("content_filter") => {
                (ModelFault::Rejected, "stopped the reply with its content filter. Reword the request.")
            }
            Some("error" | "abort" | "insufficient_system_resource") => {
                (ModelFault::Broken, "failed while replying. Try again.")
            }
            _ if !self.has_choice => return Err(self.server.unreadable(&"it holds no message")),
            _ => return Ok(false),
        };
        Err(self.server.error(fault, event))
    }
}

impl Draft for Reply<'_> {
    const FRAMING: Framing = Framing::ServerSentEvents;

    fn add(&mut self, frame: &str) -> Result<bool, ModelError> {
        if frame.trim() == END_MARKER {
            return Ok(true);
        }
        self.add_whole(frame).map(|()| false)
    }

    fn add_whole(&mut self, body: &str) -> Result<(), ModelError> {
        self.add_chunk(self.server.parse(body.as_bytes())?)
    }

    fn text(&self) -> &str {
        &self.text
    }

    fn output_bytes(&self) -> usize {
        self.output_bytes
    }

    fn call_count(&self) -> usize {
        self.calls.count()
    }

    fn finish(self, model: &ModelName) -> Result<Completion, ModelError> {
        let truncated = self.was_truncated()?;
        let mut completion = Completion {
            text: self.text,
            usage: self.usage.map(|(usage, _)| usage),
            cache_write_tokens: self.usage.map_or(0, |(_, written)| written),
            truncated,
            ..Completion::default()
        };
        // The calls decide, not the finish reason: some servers say "stop" after making them.
        if truncated || self.calls.count() == 0 {
            return Ok(completion);
        }
        if !self.calls.all_named() {
            return Err(self.server.unreadable(&"a tool call has no name"));
        }

        let (calls, extras) = self.calls.finish();
        let mut reasoning = self.reasoning;
        if extras.iter().any(Option::is_some) {
            reasoning.call_extras = extras;
        }
        if reasoning != Reasoning::default() {
            let opaque = serde_json::to_string(&reasoning).map_err(|error| self.server.unreadable(&error))?;
            completion.state = Some(ProviderState { model: model.clone(), opaque });
        }
        Ok(Completion { calls, ..completion })
    }
}
