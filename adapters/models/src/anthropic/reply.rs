//! Events in, and out only what the engine may act on.

use cos_engine::{
    ids::ModelName,
    ports::model::{Completion, ModelError, ModelFault, ProviderState, ToolCall, Usage},
};

use super::{
    event::{Block, Counts, Delta, Event, Message},
    layout::Slot,
};
use crate::{
    limits::BLOCKS,
    server::{Draft, Framing, Refusal, Server},
};

pub(crate) struct Reply<'a> {
    server: &'a Server,
    text: String,
    /// Each with its block's index.
    slots: Vec<(usize, Slot)>,
    calls: Vec<(usize, Call)>,
    counts: Counts,
    stop_reason: Option<String>,
    output_bytes: usize,
}

struct Call {
    id: String,
    name: String,
    opening_input: String,
    streamed_input: String,
}

impl<'a> Reply<'a> {
    pub fn new(server: &'a Server) -> Self {
        Self {
            server,
            text: String::new(),
            slots: Vec::new(),
            calls: Vec::new(),
            counts: Counts::default(),
            stop_reason: None,
            output_bytes: 0,
        }
    }

    fn update(&mut self, message: Message) -> Result<(), ModelError> {
        self.counts = message.usage.unwrap_or_default().or(self.counts);
        self.stop_reason = message.stop_reason.or(self.stop_reason.take());
        message.content.into_iter().enumerate().try_for_each(|(index, block)| self.open(index, block))
    }

    fn open(&mut self, index: usize, block: Block) -> Result<(), ModelError> {
        if self.slots.len() == BLOCKS {
            return Err(self.server.unreadable(&format_args!("it has over {BLOCKS} blocks")));
        }
        let (bytes, slot) = match block {
            Block::Text { text } => {
                self.text.push_str(&text);
                (text.len(), Slot::Text { bytes: text.len() })
            }
            Block::Thinking { thinking, signature } => {
                (thinking.len() + signature.len(), Slot::Thinking { thinking, signature })
            }
            Block::RedactedThinking { data } => (data.len(), Slot::RedactedThinking { data }),
            Block::ToolUse { id, name, input } => {
                let opening_input = input.map_or("{}".into(), |input| input.to_string());
                let bytes = id.len() + name.len() + opening_input.len();
                self.calls.push((index, Call { id, name, opening_input, streamed_input: String::new() }));
                (bytes, Slot::Call)
            }
            Block::Other => return Ok(()),
        };
        self.output_bytes += bytes;
        self.slots.push((index, slot));
        Ok(())
    }

    /// A piece of a block that was skipped is skipped too.
    fn extend(&mut self, index: usize, delta: Delta) {
        let (target, piece) = match (find(&mut self.slots, index), delta) {
            (Some(Slot::Text { bytes }), Delta::Text { text }) => {
                *bytes += text.len();
                (&mut self.text, text)
            }
            (Some(Slot::Thinking { thinking, .. }), Delta::Thinking { thinking: more }) => (thinking, more),
            (Some(Slot::Thinking { signature, .. }), Delta::Signature { signature: more }) => {
                (signature, more)
            }
            (_, Delta::Input { partial_json }) => match find(&mut self.calls, index) {
                Some(call) => (&mut call.streamed_input, partial_json),
                None => return,
            },
            _ => return,
        };
        target.push_str(&piece);
        self.output_bytes += piece.len();
    }

    fn usage(&self) -> Option<Usage> {
        let cached_tokens = self.counts.cache_read_input_tokens.unwrap_or(0);
        let cache_tokens = cached_tokens.saturating_add(self.counts.cache_creation_input_tokens.unwrap_or(0));
        Some(Usage {
            input_tokens: self.counts.input_tokens?.saturating_add(cache_tokens),
            cached_tokens,
            output_tokens: self.counts.output_tokens.unwrap_or(0),
            cost_micros: None,
        })
    }
}

impl Draft for Reply<'_> {
    const FRAMING: Framing = Framing::ServerSentEvents;

    fn add(&mut self, frame: &str) -> Result<bool, ModelError> {
        match self.server.parse(frame.as_bytes())? {
            Event::MessageStart { message } => self.update(message)?,
            Event::ContentBlockStart { index, content_block } => self.open(index, content_block)?,
            Event::ContentBlockDelta { index, delta } => self.extend(index, delta),
            Event::MessageDelta { delta, usage } => self.update(Message { usage, ..delta })?,
            Event::MessageStop => return Ok(true),
            Event::Message(message) => return self.update(message).map(|()| true),
            Event::Error { error } => return Err(Refusal::from_json(&error).explain(self.server)),
            Event::Other => {}
        }
        Ok(false)
    }

    fn add_whole(&mut self, body: &str) -> Result<(), ModelError> {
        if self.add(body)? { Ok(()) } else { Err(self.server.unreadable(&"it holds no message")) }
    }

    fn text(&self) -> &str {
        &self.text
    }

    fn output_bytes(&self) -> usize {
        self.output_bytes
    }

    fn call_count(&self) -> usize {
        self.calls.len()
    }

    fn finish(self, model: &ModelName) -> Result<Completion, ModelError> {
        let truncated = match self.stop_reason.as_deref() {
            None => return Err(self.server.unreadable(&"it ends without a stop reason")),
            Some("refusal") => {
                return Err(self
                    .server
                    .error(ModelFault::Rejected, "declined to answer. Reword the request."));
            }
            Some(reason) => matches!(reason, "max_tokens" | "model_context_window_exceeded" | "pause_turn"),
        };
        let mut completion = Completion {
            usage: self.usage(),
            cache_write_tokens: self.counts.cache_creation_input_tokens.unwrap_or(0),
            text: self.text,
            truncated,
            ..Completion::default()
        };
        if truncated || self.calls.is_empty() {
            return Ok(completion);
        }
        for (_, Call { id, name, opening_input, streamed_input }) in self.calls {
            let input = if streamed_input.trim().is_empty() { opening_input } else { streamed_input };
            completion.calls.push(ToolCall { id, name, arguments: input.into() });
        }
        let slots: Vec<_> = self.slots.into_iter().map(|(_, slot)| slot).collect();
        if slots.iter().any(Slot::is_thinking) {
            let opaque = serde_json::to_string(&slots).map_err(|error| self.server.unreadable(&error))?;
            completion.state = Some(ProviderState { model: model.clone(), opaque });
        }
        Ok(completion)
    }
}

fn find<T>(blocks: &mut [(usize, T)], index: usize) -> Option<&mut T> {
    blocks.iter_mut().rfind(|(other, _)| *other == index).map(|(_, block)| block)
}
