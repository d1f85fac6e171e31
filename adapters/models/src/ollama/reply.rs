//! The lines of a reply from `/api/chat`.

use cos_engine::{
    ids::ModelName,
    ports::model::{Completion, ModelError, ModelFault, ProviderState, ToolCall, Usage},
};
use serde::Deserialize;
use serde_json::{Value, value::RawValue};

use crate::server::{Draft, Framing, Refusal, Server};

/// Zero and empty fields are left out.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Line {
    error: Option<Value>,
    message: Piece,
    done: bool,
    done_reason: String,
    prompt_eval_count: u32,
    eval_count: u32,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Piece {
    content: String,
    thinking: String,
    tool_calls: Option<Vec<Call>>,
}

/// It arrives whole.
#[derive(Deserialize)]
struct Call {
    #[serde(default)]
    id: String,
    function: Function,
}

#[derive(Deserialize)]
struct Function {
    name: String,
    arguments: Option<Box<RawValue>>,
}

pub(crate) struct Reply<'a> {
    server: &'a Server,
    completion: Completion,
    thinking: String,
}

impl<'a> Reply<'a> {
    pub fn new(server: &'a Server) -> Self {
        Self { server, completion: Completion::default(), thinking: String::new() }
    }

    fn end(&mut self, line: &Line) -> Result<(), ModelError> {
        // "load" and "unload" answer other kinds of request.
        if !matches!(&*line.done_reason, "stop" | "length" | "") {
            return Err(self.server.error(ModelFault::Broken, "failed while replying. Try again."));
        }
        self.completion.truncated = line.done_reason == "length";
        let (input_tokens, output_tokens) = (line.prompt_eval_count, line.eval_count);
        let usage = Usage { input_tokens, output_tokens, ..Usage::default() };
        self.completion.usage = (usage != Usage::default()).then_some(usage);
        Ok(())
    }
}

impl Draft for Reply<'_> {
    const FRAMING: Framing = Framing::Lines;

    fn add(&mut self, frame: &str) -> Result<bool, ModelError> {
        let mut line: Line = self.server.parse(frame.as_bytes())?;
        if let Some(error) = &line.error {
            return Err(Refusal::from_json(error).explain(self.server));
        }
        self.completion.text.push_str(&line.message.content);
        self.thinking.push_str(&line.message.thinking);
        for Call { id, function } in line.message.tool_calls.take().into_iter().flatten() {
            let arguments = function.arguments.as_deref().map_or("{}", RawValue::get).into();
            self.completion.calls.push(ToolCall { id, name: function.name, arguments });
        }
        if line.done {
            self.end(&line)?;
        }
        Ok(line.done)
    }

    fn add_whole(&mut self, body: &str) -> Result<(), ModelError> {
        if self.add(body)? { Ok(()) } else { Err(self.server.unreadable(&"it is not done")) }
    }

    fn text(&self) -> &str {
        &self.completion.text
    }

    fn output_bytes(&self) -> usize {
        self.completion.size_bytes() + self.thinking.len()
    }

    fn call_count(&self) -> usize {
        self.completion.calls.len()
    }

    fn finish(mut self, model: &ModelName) -> Result<Completion, ModelError> {
        if self.completion.truncated {
            self.completion.calls.clear();
        }
        if !self.completion.calls.is_empty() && !self.thinking.is_empty() {
            self.completion.state = Some(ProviderState { model: model.clone(), opaque: self.thinking });
        }
        Ok(self.completion)
    }
}
