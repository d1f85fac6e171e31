//! The agent CLIs, played in memory. The stand-ins in `fixtures/` are what checks their input.

use std::{collections::VecDeque, io, os::unix::process::ExitStatusExt, process::ExitStatus, sync::Arc};

use async_trait::async_trait;
use cos_engine::ports::{
    agent::Cli,
    model::ModelFault,
    process::{Launched, Launcher, Program, Remains, Running},
};
use cos_fixtures::model_server::{Answer, Ending};
use cos_models::{AgentCli, AgentConfig, Provider};
use futures::{StreamExt, stream};
use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio_util::io::StreamReader;

use crate::{Play, Stage, Subject};

const FAILURE: &str = "the runner stopped";

#[async_trait]
impl Subject for Cli {
    fn frames(&self, answer: &Answer) -> Vec<String> {
        let calls = answer.calls.iter().filter(|_| answer.ending == Ending::Whole);
        let calls: Vec<_> = calls
            .map(|(name, arguments)| (name.as_str(), serde_json::from_str(arguments).unwrap()))
            .collect();
        let mut lines = match self {
            Cli::Claude => claude(answer, &calls),
            Cli::Codex => codex(answer, &calls),
            Cli::Cursor => cursor(answer, &calls),
        };
        if answer.ending == Ending::Failed {
            lines.pop();
            lines.push(failure(*self, FAILURE, Value::Null));
        }
        lines.iter().map(|line| format!("{line}\n")).collect()
    }

    async fn stage(&self, plays: Vec<Play>) -> Stage {
        // After a call, a run listens a moment for more. A stall stops the clock by itself.
        if !plays.iter().any(|play| matches!(play, Play::Stall(_))) {
            tokio::time::pause();
        }
        let config = AgentConfig { provider: "mine".into(), cli: *self, command: None, context_tokens: None };
        let player = Player { cli: *self, plays: Arc::new(Mutex::new(plays.into())) };
        let model = AgentCli::new(config, Arc::new(player)).model("best").await.unwrap();
        Stage { model, _far_side: Box::new(()) }
    }
}

fn claude(answer: &Answer, calls: &[(&str, Value)]) -> Vec<Value> {
    let event = |event| json!({ "type": "stream_event", "event": event });
    let usage = json!({ "input_tokens": Answer::INPUT_TOKENS - 1, "cache_read_input_tokens": 1 });
    let mut lines = vec![
        event(json!({ "type": "message_start", "message": { "usage": usage } })),
        event(json!({ "type": "content_block_delta", "delta": { "text": answer.text } })),
        json!({ "type": "assistant", "message": { "content": [{ "type": "text", "text": answer.text }] } }),
        event(json!({ "type": "message_delta", "usage": { "output_tokens": Answer::OUTPUT_TOKENS } })),
    ];
    lines.extend(calls.iter().enumerate().map(|(id, (name, arguments))| {
        let message = json!({ "id": id, "method": "tools/call", "params": { "name": name, "arguments": arguments } });
        json!({ "type": "control_request", "request_id": id, "request": { "subtype": "mcp_message", "message": message } })
    }));
    let stop = if answer.ending == Ending::Truncated { "max_tokens" } else { "end_turn" };
    let result = json!({ "type": "result", "subtype": "success", "stop_reason": stop, "total_cost_usd": 1 });
    lines.extend(calls.is_empty().then_some(result));
    lines
}

fn codex(answer: &Answer, calls: &[(&str, Value)]) -> Vec<Value> {
    let notice = |method, about| json!({ "method": method, "params": about });
    let last = json!({ "inputTokens": Answer::INPUT_TOKENS, "outputTokens": Answer::OUTPUT_TOKENS });
    let usage = json!({ "tokenUsage": { "total": { "totalTokens": answer.text.len() }, "last": last } });
    let mut lines = vec![
        notice("item/agentMessage/delta", json!({ "delta": answer.text })),
        notice("item/completed", json!({ "item": { "type": "agentMessage", "text": answer.text } })),
        notice("thread/tokenUsage/updated", usage.clone()),
        notice("thread/tokenUsage/updated", usage),
    ];
    lines.extend(calls.iter().enumerate().map(|(id, (name, arguments))| {
        json!({ "id": id, "method": "item/tool/call", "params": { "tool": name, "arguments": arguments } })
    }));
    lines.extend(
        calls.is_empty().then(|| notice("turn/completed", json!({ "turn": { "status": "completed" } }))),
    );
    lines
}

fn cursor(answer: &Answer, calls: &[(&str, Value)]) -> Vec<Value> {
    let written = calls.iter().map(|(name, arguments)| json!({ "name": name, "arguments": arguments }));
    let text =
        written.fold(answer.text.clone(), |text, call| format!("{text}\n<tool_call>{call}</tool_call>"));
    let piece = |text| json!({ "type": "assistant", "timestamp_ms": 1, "message": { "content": [{ "text": text }] } });
    let (start, rest) = text.split_at(text.find("_call>").unwrap_or_default());
    let usage = json!({ "inputTokens": Answer::INPUT_TOKENS, "outputTokens": Answer::OUTPUT_TOKENS });
    vec![piece(start), piece(rest), json!({ "type": "result", "subtype": "success", "usage": usage })]
}

fn failure(cli: Cli, words: &str, info: Value) -> Value {
    let turn = json!({ "status": "failed", "error": { "message": words, "codexErrorInfo": info } });
    match cli {
        Cli::Codex => json!({ "method": "turn/completed", "params": { "turn": turn } }),
        _ => json!({ "type": "result", "subtype": "success", "is_error": true, "result": words }),
    }
}

fn refusal(cli: Cli, fault: ModelFault) -> Value {
    let (words, info) = match fault {
        ModelFault::OutOfCredit => ("Credit balance is too low", json!("usageLimitExceeded")),
        ModelFault::RateLimited => {
            ("API Error: Rate limit reached", json!({ "httpConnectionFailed": { "httpStatusCode": 429 } }))
        }
        ModelFault::Overloaded => ("API Error: 529 Overloaded", json!("serverOverloaded")),
        ModelFault::ContextOverflow => ("Prompt is too long", json!("contextWindowExceeded")),
        _ => ("Not logged in", json!("unauthorized")),
    };
    failure(cli, if cli == Cli::Codex { "No." } else { words }, info)
}

fn opening(cli: Cli) -> String {
    let replies = [
        ("initialize", json!({})),
        ("account/read", json!({ "account": { "type": "chatgpt" } })),
        ("config/read", json!({})),
        ("thread/start", json!({ "thread": { "id": "t" }, "sandbox": { "type": "readOnly" } })),
        ("turn/start", json!({})),
    ];
    let opened =
        json!({ "type": "control_response", "response": { "subtype": "success", "request_id": "opening" } });
    match cli {
        Cli::Claude => format!("{opened}\n"),
        Cli::Codex => {
            replies.map(|(id, result)| format!("{}\n", json!({ "id": id, "result": result }))).concat()
        }
        Cli::Cursor => "A line that an updater printed\n".into(),
    }
}

#[derive(Clone)]
struct Player {
    cli: Cli,
    plays: Arc<Mutex<VecDeque<Play>>>,
}

impl Player {
    /// Its pieces, and whether the output stays open after them.
    fn next(&self) -> (Vec<Vec<u8>>, bool) {
        match self.plays.lock().pop_front().unwrap() {
            Play::Refuse(fault) => (vec![format!("{}\n", refusal(self.cli, fault)).into()], false),
            Play::Stall(bytes) => (vec![bytes], true),
            Play::Send(pieces) => {
                let whole = String::from_utf8_lossy(&pieces.concat()).into_owned();
                let awaits_results = whole.ends_with('\n') && whole.contains("/call\"");
                (pieces, awaits_results)
            }
        }
    }
}

impl Launcher for Player {
    fn launch(&self, _: &Program) -> io::Result<Launched> {
        let (input, heard) = tokio::io::duplex(1 << 20);
        let (player, (pieces, stays_open)) = (self.clone(), self.next());
        let after_results = async move {
            let mut lines = BufReader::new(heard).lines();
            while stays_open && let Some(line) = lines.next_line().await.unwrap() {
                if line.contains("\"saved\"") {
                    return player.next().0;
                }
            }
            if stays_open { std::future::pending().await } else { Vec::new() }
        };
        let pieces = stream::iter([opening(self.cli).into_bytes()].into_iter().chain(pieces));
        let pieces = pieces.chain(stream::once(after_results).flat_map(stream::iter));
        let output = StreamReader::new(pieces.map(|piece| io::Result::Ok(io::Cursor::new(piece))).boxed());
        Ok(Launched { input: Box::new(input), output: Box::new(output), process: Box::new(Gone) })
    }
}

struct Gone;

#[async_trait]
impl Running for Gone {
    async fn exited(&mut self) -> io::Result<ExitStatus> {
        Ok(ExitStatus::from_raw(0))
    }

    async fn end(self: Box<Self>) -> io::Result<Remains> {
        Ok(Remains { exit: None, stderr_tail: String::new() })
    }
}

#[tokio::test]
async fn a_subscription_costs_nothing_and_its_limit_lasts_until_its_reset() {
    let reset = std::time::SystemTime::UNIX_EPOCH.elapsed().unwrap().as_secs() + 7200;
    let window = json!({ "rateLimits": { "primary": { "usedPercent": 100, "resetsAt": reset } } });
    for (cli, limit) in [
        (
            Cli::Claude,
            json!({ "type": "rate_limit_event", "rate_limit_info": { "status": "rejected", "resetsAt": reset } }),
        ),
        (Cli::Codex, json!({ "method": "account/rateLimits/updated", "params": window })),
    ] {
        let spent = format!("{limit}\n{}\n", failure(cli, "You've hit your usage limit", Value::Null));
        let plays = [cli.frames(&Answer::text("Hi")).concat(), spent].map(|it| Play::Send(vec![it.into()]));
        let [first, second] = crate::cases::outcomes(&cli, plays.into()).await.try_into().ok().unwrap();
        tokio::time::resume();
        assert_eq!(first.unwrap().usage.unwrap().cost_micros, Some(0));
        let error = second.err().unwrap();
        assert_eq!((error.fault, error.retry_after.unwrap().as_secs() / 3600), (ModelFault::RateLimited, 1));
    }
}
