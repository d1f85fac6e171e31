//! What the three CLIs have in common, once their lines have been read.

use std::{
    collections::VecDeque,
    io,
    path::{Path, PathBuf},
    sync::Arc,
};

use cos_engine::ports::{
    model::{ToolCall, ToolSchema, Usage},
    process::Program,
    tool::{Outcome, ToolOutcome},
};
use serde_json::Value;
use tokio::time::Instant;

use super::{deed::Site, trouble::Trouble};

pub trait Protocol: Send {
    /// The arguments, the environment and the folder. It may put files into `scratch`, which is empty.
    fn prepare(&mut self, scratch: &Path, progress: &mut Progress) -> io::Result<Program>;

    /// Lines of a kind that it does not know are no trouble.
    fn read(&mut self, line: &Value, progress: &mut Progress) -> Result<(), Trouble>;

    fn answer(&mut self, ask: Ask, answer: Answer, progress: &mut Progress);
}

/// What one run is to do.
#[derive(Clone, Default)]
pub struct Brief {
    pub model: Option<String>,
    pub system: Arc<str>,
    /// Absent for a run that only lists the models.
    pub message: Option<String>,
    /// Ours, in place of its own.
    pub tools: Arc<[ToolSchema]>,
    /// Where it keeps its own tools.
    pub site: Option<Site>,
    pub session: Option<String>,
}

impl Brief {
    pub fn folder(&self, scratch: &Path) -> PathBuf {
        self.site.as_ref().map_or(scratch, |site| &site.folder).into()
    }
}

/// A call that the CLI holds back until it is answered.
#[derive(Debug, Clone)]
pub struct Ask {
    pub call: ToolCall,
    /// Whatever its protocol needs for the answer. Null if it needs none.
    pub handle: Value,
}

pub enum Answer<'a> {
    /// Of one of our tools.
    Result(&'a str),
    /// These two are for its own.
    Allow,
    Deny(&'a str),
}

/// All that a run has come to, and has not handed on yet.
#[derive(Default)]
pub struct Progress {
    pub outbox: String,
    /// The outbox is all the input that it gets.
    pub closes_input: bool,
    pub asks: VecDeque<Ask>,
    /// Commands that it has begun, each with when, and that it may yet ask about.
    pub begun: VecDeque<(Instant, ToolCall)>,
    /// What became of the latest call of its own that was allowed, by the call's id.
    pub report: Option<(String, ToolOutcome)>,
    pub session: Option<String>,
    pub models: Vec<String>,
    /// Since the start of the run.
    pub tokens: Option<Tokens>,
    /// It runs on a key and not on a subscription, so its tokens cost money.
    pub is_metered: bool,
    pub is_truncated: bool,
    pub is_finished: bool,
    pub text: Text,
}

impl Progress {
    pub fn send(&mut self, line: Value) {
        self.outbox += &format!("{line}\n");
    }

    pub fn ask(&mut self, id: &str, call: (&str, Value), handle: Value) {
        self.asks.push_back(Ask { call: tool_call(id, call), handle });
    }

    pub fn begin(&mut self, id: &str, call: (&str, Value)) {
        self.begun.push_back((Instant::now(), tool_call(id, call)));
    }

    /// Whether it had begun, and is not on record yet.
    pub fn withdraw(&mut self, id: &str) -> bool {
        let place = self.begun.iter().position(|(_, call)| call.id == id);
        place.and_then(|place| self.begun.remove(place)).is_some()
    }

    /// Puts the oldest command that has begun on record, as one that ran unasked.
    pub fn record_begun(&mut self) {
        self.asks.extend(self.begun.pop_front().map(|(_, call)| Ask { call, handle: Value::Null }));
    }

    pub fn report(&mut self, id: &str, outcome: Outcome, text: String) {
        self.report = Some((id.into(), ToolOutcome { outcome, text, tainted: true }));
    }
}

fn tool_call(id: &str, (name, arguments): (&str, Value)) -> ToolCall {
    ToolCall { id: id.into(), name: name.into(), arguments: arguments.to_string().into() }
}

/// The reply's words, as paragraphs that arrive in pieces and then again whole.
#[derive(Default)]
pub struct Text {
    fresh: String,
    paragraph: String,
    has_begun: bool,
}

impl Text {
    pub fn push(&mut self, piece: &str) {
        if self.has_begun && self.paragraph.is_empty() && !piece.is_empty() {
            self.fresh += "\n\n";
        }
        self.has_begun |= !piece.is_empty();
        self.paragraph += piece;
        self.fresh += piece;
    }

    /// Adds whatever of the paragraph has not come in pieces.
    pub fn settle(&mut self, whole: &str) {
        match whole.strip_prefix(&self.paragraph) {
            Some(rest) => self.push(rest),
            None if whole.trim() == self.paragraph.trim() => {}
            // The CLI began again after a broken stream.
            None => {
                self.paragraph.clear();
                self.push(whole);
            }
        }
        self.paragraph.clear();
    }

    pub fn has_begun(&self) -> bool {
        self.has_begun
    }

    pub fn take(&mut self) -> String {
        std::mem::take(&mut self.fresh)
    }

    pub fn end_round(&mut self) {
        self.has_begun = false;
    }
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Tokens {
    /// Cached or not.
    pub input: u64,
    pub cached: u64,
    pub output: u64,
}

impl Tokens {
    pub fn plus(self, more: Self) -> Self {
        Self {
            input: self.input.saturating_add(more.input),
            cached: self.cached.saturating_add(more.cached),
            output: self.output.saturating_add(more.output),
        }
    }

    pub fn since(self, earlier: Self, is_metered: bool) -> Usage {
        let growth = |now: u64, then| u32::try_from(now.saturating_sub(then)).unwrap_or(u32::MAX);
        Usage {
            input_tokens: growth(self.input, earlier.input),
            cached_tokens: growth(self.cached, earlier.cached),
            output_tokens: growth(self.output, earlier.output),
            cost_micros: (!is_metered).then_some(0),
        }
    }
}

pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

pub fn count(value: &Value) -> u64 {
    value.as_u64().unwrap_or_default()
}

pub fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// A tool as MCP and Codex both describe one.
pub fn described(tool: &ToolSchema) -> Value {
    let schema = serde_json::from_str(&tool.parameters).unwrap_or(serde_json::json!({ "type": "object" }));
    serde_json::json!({ "name": tool.name, "description": tool.description, "inputSchema": schema })
}
