//! A completion in the making: chunks in, and out only what the engine may act on.

use cos_engine::{
    ids::ModelName,
    limits::{CALLS_PER_ROUND, COMPLETION_BYTES},
    ports::model::{Completion, ModelError, ModelFault, ProviderState, TextSink, Usage},
};

use super::{
    calls::Calls,
    chunk::{Chunk, Content, Delta, Part},
    reasoning::Reasoning,
    refusal::Refusal,
    server::Server,
};

pub(super) struct Draft<'a> {
    server: &'a Server,
    text: String,
    calls: Calls,
    reasoning: Reasoning,
    usage: Option<Usage>,
    finish_reason: Option<String>,
    has_choice: bool,
    /// All that the model has written, with the reasoning that is not kept.
    output_bytes: usize,
}

impl<'a> Draft<'a> {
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

    pub fn output_bytes(&self) -> usize {
        self.output_bytes
    }

    pub fn add(&mut self, chunk: Chunk, on_text: &mut TextSink<'_>) -> Result<(), ModelError> {
        self.usage = chunk.usage().or(self.usage);
        let mut choice = chunk.choices.into_iter().flatten().next();
        if let Some(error) = chunk.error.or_else(|| choice.as_mut()?.error.take()) {
            return Err(Refusal::from_json(&error).explain(self.server));
        }
        let Some(choice) = choice else { return Ok(()) };
        self.has_choice = true;
        self.finish_reason =
            choice.finish_reason.filter(|reason| !reason.is_empty()).or(self.finish_reason.take());

        let shown_bytes = self.text.len();
        if let Some(delta) = choice.delta.or(choice.message) {
            self.add_delta(delta)?;
        }
        if self.output_bytes > COMPLETION_BYTES {
            return Err(self.server.too_large(COMPLETION_BYTES));
        }
        if self.text.len() > shown_bytes {
            on_text(&self.text[shown_bytes..]);
        }
        Ok(())
    }

    /// To be called only once the reply is known to be whole.
    pub fn finish(self, model: &ModelName) -> Result<Completion, ModelError> {
        let truncated = self.was_truncated()?;
        let mut completion =
            Completion { text: self.text, usage: self.usage, truncated, ..Completion::default() };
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
        completion.calls = calls;
        if size_bytes(&completion) > COMPLETION_BYTES {
            return Err(self.server.too_large(COMPLETION_BYTES));
        }
        Ok(completion)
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
                let event =
                    format!("made over {CALLS_PER_ROUND} tool calls in one reply. Ask for less at once.");
                return Err(self.server.error(ModelFault::Broken, event));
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

fn size_bytes(completion: &Completion) -> usize {
    let calls = completion.calls.iter().map(|call| call.id.len() + call.name.len() + call.arguments.len());
    completion.text.len()
        + calls.sum::<usize>()
        + completion.state.as_ref().map_or(0, |state| state.opaque.len())
}
