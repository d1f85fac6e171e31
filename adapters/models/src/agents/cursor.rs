//! Cursor Agent's print mode. It has no way to ask us before it uses a tool, so it gets an empty folder, ask
//! mode and rules that deny everything. It calls our tools by writing the calls into its reply.

use std::{
    fs, io, mem,
    path::{Path, PathBuf},
};

use cos_engine::{intake::one_line, ports::process::Program};
use serde_json::{Value, json};

use super::{
    Probe,
    protocol::{Answer, Ask, Brief, Progress, Protocol, Tokens, count, described, items, text},
    trouble::{Cause, Trouble},
};
use crate::{limits, reply::Reply};

pub const CAVEAT: &str = "Cursor Agent is not fully brokered, so it takes no workspace. It runs read-only in \
    an empty folder; a look at that folder is noted in its reply, and any other use of its own tools stops it.";
pub const STATUS: &[&str] = &["status", "--format", "json"];
pub const MODELS: &[&str] = &["models"];

const FLAGS: &[&str] =
    &["-p", "--output-format=stream-json", "--stream-partial-output", "--trust", "--mode=ask"];
const DENIED: [&str; 6] = ["Shell(*)", "Read(**)", "Read(/**)", "Write(**)", "WebFetch(*)", "Mcp(*:*)"];
/// Its tools that are harmless in an empty folder.
const LOOKS: [&str; 4] = ["readToolCall", "lsToolCall", "globToolCall", "grepToolCall"];
const OPEN: &str = "<tool_call>";
const CLOSE: &str = "</tool_call>";
const HOW_TO_CALL: &str = r#"To use one of these, write <tool_call>{"name": "…", "arguments": {…}}</tool_call> and end your reply. The result follows in the next message. Ask mode does not keep you from that."#;

#[derive(Default)]
pub struct Cursor {
    brief: Brief,
    folder: PathBuf,
    reply: Reply,
    /// The end of its text, which may be the start of a tag.
    unsorted: String,
    has_written: bool,
    looks: Vec<String>,
}

pub fn check_sign_in(status: Probe) -> Result<(), Trouble> {
    if status.field("isAuthenticated") == Some(false) {
        return Err(Trouble::new(Cause::SignedOut, ""));
    }
    status.into_output().map(drop)
}

/// Its lines read `id - Name`.
pub fn models(listing: Probe) -> Result<Vec<String>, Trouble> {
    let is_id =
        |id: &&str| !id.is_empty() && id.chars().all(|it| it.is_ascii_alphanumeric() || "-._".contains(it));
    let listing = listing.into_output()?;
    let ids = listing.lines().filter_map(|line| Some(line.split_once(" - ")?.0.trim()));
    Ok(ids.filter(is_id).map(String::from).collect())
}

impl Protocol for Cursor {
    fn prepare(&mut self, scratch: &Path, progress: &mut Progress) -> io::Result<Program> {
        let Brief { model, system, message, tools, .. } = &self.brief;
        self.folder = scratch.canonicalize()?;
        fs::create_dir(scratch.join(".cursor"))?;
        let rules = json!({ "permissions": { "allow": [], "deny": DENIED } });
        fs::write(scratch.join(".cursor/cli.json"), rules.to_string())?;

        let mut offer: String = tools.iter().map(|tool| format!("{}\n", described(tool))).collect();
        if !offer.is_empty() {
            offer = format!("The owner's tools:\n{offer}{HOW_TO_CALL}\n\n");
        }
        // As an argument, the prompt could be read by every user of the machine.
        let message = message.as_deref().unwrap_or_default();
        progress.outbox =
            format!("{system}\n\nYour folder is empty: use none of your own tools.\n\n{offer}{message}");
        progress.closes_input = true;

        let mut command: Vec<String> = FLAGS.iter().map(|flag| flag.to_string()).collect();
        command.push(format!("--workspace={}", self.folder.display()));
        command.extend(model.iter().map(|model| format!("--model={model}")));
        Ok(Program { command, folder: Some(self.folder.clone()), ..Program::default() })
    }

    fn read(&mut self, line: &Value, progress: &mut Progress) -> Result<(), Trouble> {
        match text(&line["type"]) {
            // The others repeat these.
            "assistant" if line.get("timestamp_ms").is_some() && line.get("model_call_id").is_none() => {
                items(&line["message"]["content"])
                    .iter()
                    .for_each(|it| self.sort(text(&it["text"]), progress));
            }
            "tool_call" if line["subtype"] == "started" => self.note(&line["tool_call"])?,
            "result" => self.result(line, progress)?,
            _ => {}
        }
        Ok(())
    }

    /// It has ended by the time that it has calls, and a new run is given their results.
    fn answer(&mut self, _: Ask, _: Answer, _: &mut Progress) {}
}

impl Cursor {
    pub fn new(brief: Brief) -> Self {
        Self { brief, ..Self::default() }
    }

    fn sort(&mut self, piece: &str, progress: &mut Progress) {
        self.has_written |= !piece.is_empty();
        self.unsorted += piece;
        loop {
            let tag = if self.reply.in_call() { CLOSE } else { OPEN };
            let found = self.unsorted.find(tag).filter(|_| !self.brief.tools.is_empty());
            let held = (1..tag.len()).rfind(|length| self.unsorted.ends_with(&tag[..*length])).unwrap_or(0);
            let sorted: String = self.unsorted.drain(..found.unwrap_or(self.unsorted.len() - held)).collect();
            progress.text.push(self.reply.push(&sorted).unwrap_or_default());
            if found.is_none() {
                return;
            }
            self.unsorted.drain(..tag.len());
            if self.reply.in_call() { self.reply.close_call() } else { self.reply.open_call() }
        }
    }

    fn note(&mut self, call: &Value) -> Result<(), Trouble> {
        let look = LOOKS.into_iter().find(|kind| call.get(kind).is_some());
        let stays_inside = |kind: &&str| {
            let arguments =
                call[kind]["args"].as_object().into_iter().flatten().map(|(_, value)| text(value));
            arguments.into_iter().all(|it| {
                !it.contains("..") && !it.starts_with('~') && self.folder.join(it).starts_with(&self.folder)
            })
        };
        let Some(kind) = look.filter(stays_inside) else {
            return Err(Trouble::new(
                Cause::Unbrokered,
                format!("it began to use a tool of its own: {call}"),
            ));
        };
        let arguments: String =
            one_line(&call[kind]["args"].to_string()).chars().take(limits::QUOTE_CHARS).collect();
        self.looks.push(format!("[Cursor Agent looked at its empty folder: {kind} {arguments}]"));
        Ok(())
    }

    fn result(&mut self, result: &Value, progress: &mut Progress) -> Result<(), Trouble> {
        if result["is_error"] == true || result["subtype"] != "success" {
            return Err(Trouble::from_words(text(&result["result"]), Cause::Broke));
        }
        if !self.has_written {
            self.sort(text(&result["result"]), progress);
        }
        progress.text.push(self.reply.push(&self.unsorted).unwrap_or_default());
        for look in &self.looks {
            progress.text.settle("");
            progress.text.settle(look);
        }
        let written = mem::take(&mut self.reply).finish(false);
        let calls =
            written.map_err(|_| Trouble::new(Cause::Broke, "it wrote a call that cannot be read"))?.calls;
        progress.asks.extend(calls.into_iter().map(|call| Ask { call, handle: Value::Null }));
        progress.tokens = result.get("usage").map(|usage| {
            let [fresh, written, cached] =
                ["inputTokens", "cacheWriteTokens", "cacheReadTokens"].map(|it| count(&usage[it]));
            let input = fresh.saturating_add(written).saturating_add(cached);
            Tokens { input, cached, output: count(&usage["outputTokens"]) }
        });
        progress.is_finished = true;
        Ok(())
    }
}
