//! Claude Code's `stream-json` and its control protocol. A `PreToolUse` callback sees every call, and our
//! tools are an MCP server that lives on the same two pipes, so there is no port and no token.

use std::{collections::HashMap, fs, io, path::Path};

use cos_engine::{
    ports::{process::Program, tool::Outcome},
    workspace::{EDIT_TOOL, READ_TOOL, RUN_TOOL},
};
use serde_json::{Value, json};

use super::{
    Probe,
    deed::{OUTSIDE, Site},
    protocol::{Answer, Ask, Brief, Progress, Protocol, Tokens, count, described, items, text},
    trouble::{Cause, Trouble},
};
use crate::limits::agents::PATIENCE;

pub const STATUS: &[&str] = &["auth", "status"];

const OURS: &str = "mcp__cos__";
const OPENING: &str = "opening";
const FLAGS: &[&str] = &[
    "-p",
    "--output-format=stream-json",
    "--input-format=stream-json",
    "--verbose",
    "--include-partial-messages",
    "--permission-prompt-tool=stdio",
    // Otherwise a classifier may approve in our place.
    "--permission-mode=default",
    // No hook, rule or server of the owner's or of the folder's.
    "--setting-sources=",
    "--strict-mcp-config",
    "--disable-slash-commands",
];
const ENVIRONMENT: [(&str, &str); 7] = [
    // `@path` in a message would read that file with no call.
    ("CLAUDE_CODE_DISABLE_ATTACHMENTS", "1"),
    ("CLAUDE_CODE_DISABLE_AUTO_MEMORY", "1"),
    ("CLAUDE_CODE_DISABLE_CLAUDE_MDS", "1"),
    // A command has ended when it is reported, and runs where its gate said.
    ("CLAUDE_CODE_DISABLE_BACKGROUND_TASKS", "1"),
    ("CLAUDE_BASH_MAINTAIN_PROJECT_WORKING_DIR", "1"),
    ("ENABLE_CLAUDEAI_MCP_SERVERS", "false"),
    ("ENABLE_TOOL_SEARCH", "false"),
];

#[derive(Default)]
pub struct Claude {
    brief: Brief,
    /// The uses of its own tools that have no result yet, with whether we allowed each.
    uses: HashMap<String, (String, bool)>,
    /// Of the messages before the one under way.
    earlier_tokens: Tokens,
    message_tokens: Tokens,
    error_code: String,
    limit_resets: Option<u64>,
}

pub fn check_sign_in(status: Probe) -> Result<(), Trouble> {
    if status.field("loggedIn") == Some(false) {
        return Err(Trouble::new(Cause::SignedOut, ""));
    }
    status.into_output().map(drop)
}

impl Protocol for Claude {
    fn prepare(&mut self, scratch: &Path, progress: &mut Progress) -> io::Result<Program> {
        let Brief { model, system, site, session, tools, .. } = &self.brief;
        // Arguments can be read by every user of the machine.
        let system_file = scratch.join("system.md");
        fs::write(&system_file, system.as_bytes())?;
        let system_file = system_file.display();

        let mut command: Vec<String> = FLAGS.iter().map(|flag| flag.to_string()).collect();
        command.extend(model.iter().map(|model| format!("--model={model}")));
        command.extend(session.iter().map(|session| format!("--resume={session}")));
        command.extend(match site {
            None => vec![
                "--tools=".into(),
                "--no-session-persistence".into(),
                format!("--system-prompt-file={system_file}"),
            ],
            Some(site) => vec![
                format!(
                    "--tools=Read,Glob,Grep{}",
                    if site.may_edit() { ",Edit,Write,NotebookEdit,Bash" } else { "" }
                ),
                format!("--append-system-prompt-file={system_file}"),
            ],
        });
        if !tools.is_empty() {
            let server = json!({ "mcpServers": { "cos": { "type": "sdk", "name": "cos" } } });
            command.push(format!("--mcp-config={server}"));
        }
        let patience = ["MCP_TOOL_TIMEOUT", "CLAUDE_CODE_STREAM_CLOSE_TIMEOUT"]
            .map(|name| (name.into(), PATIENCE.as_millis().to_string()));
        let env = ENVIRONMENT.map(|(name, value)| (name.into(), value.into())).into_iter().chain(patience);

        let hook = json!({ "matcher": null, "hookCallbackIds": ["broker"], "timeout": PATIENCE.as_secs() });
        let request = json!({ "subtype": "initialize", "hooks": { "PreToolUse": [hook] } });
        progress.send(json!({ "type": "control_request", "request_id": OPENING, "request": request }));
        Ok(Program { command, env: env.collect(), folder: Some(self.brief.folder(scratch)) })
    }

    fn read(&mut self, line: &Value, progress: &mut Progress) -> Result<(), Trouble> {
        match text(&line["type"]) {
            "control_response" if line["response"]["request_id"] == OPENING => {
                self.begin(&line["response"], progress)?;
            }
            "control_request" => self.request(&line["request_id"], &line["request"], progress),
            "control_cancel_request" => {
                progress.asks.retain(|ask| ask.handle["request"] != line["request_id"])
            }
            "system" if line["subtype"] == "init" => {
                progress.session = line["session_id"].as_str().map(String::from);
                progress.is_metered = line["apiKeySource"].as_str().is_some_and(|source| source != "none");
            }
            "stream_event" => self.event(&line["event"], progress),
            "assistant" => self.assistant(line, progress),
            "user" => {
                items(&line["message"]["content"])
                    .iter()
                    .try_for_each(|it| self.tool_result(it, progress))?;
            }
            "rate_limit_event" => {
                let limit = &line["rate_limit_info"];
                self.limit_resets = limit["resetsAt"].as_u64().filter(|_| limit["status"] == "rejected");
            }
            "result" => self.result(line, progress)?,
            _ => {}
        }
        Ok(())
    }

    fn answer(&mut self, Ask { call, handle }: Ask, answer: Answer, progress: &mut Progress) {
        let response = match answer {
            Answer::Result(result) => mcp_reply(
                &handle["message"],
                "result",
                json!({ "content": [{ "type": "text", "text": result }] }),
            ),
            Answer::Allow => {
                self.uses.insert(call.id, (call.name, true));
                verdict(&handle["input"], Ok(()))
            }
            Answer::Deny(why) => verdict(&handle["input"], Err(why)),
        };
        respond(&handle["request"], response, progress);
    }
}

impl Claude {
    pub fn new(brief: Brief) -> Self {
        Self { brief, ..Self::default() }
    }

    /// It gets no message until it has taken the hook.
    fn begin(&mut self, opening: &Value, progress: &mut Progress) -> Result<(), Trouble> {
        if opening["subtype"] != "success" {
            return Err(Trouble::from_words(text(&opening["error"]), Cause::Outdated));
        }
        let models = items(&opening["response"]["models"]).iter().filter_map(|model| model["value"].as_str());
        progress.models = models.map(String::from).collect();
        match self.brief.message.take() {
            Some(message) => progress.send(json!({
                "type": "user", "message": { "role": "user", "content": message }, "parent_tool_use_id": null,
            })),
            None => progress.is_finished = true,
        }
        Ok(())
    }

    fn request(&mut self, id: &Value, request: &Value, progress: &mut Progress) {
        // Only the answer to `can_use_tool` repeats the input, and that is how a handle tells the two apart.
        let (about, input, repeated) = match text(&request["subtype"]) {
            "mcp_message" => return self.mcp(id, &request["message"], progress),
            "hook_callback" => (&request["input"], &request["input"]["tool_input"], &Value::Null),
            "can_use_tool" => (request, &request["input"], &request["input"]),
            _ => {
                let refusal =
                    json!({ "subtype": "error", "request_id": id, "error": "cos does not do that" });
                return progress.send(json!({ "type": "control_response", "response": refusal }));
            }
        };
        let tool = text(&about["tool_name"]);
        let usage = about["tool_use_id"].as_str().unwrap_or(text(&request["tool_use_id"]));
        let is_allowed = self.uses.get(usage).is_some_and(|(_, is_allowed)| *is_allowed);
        match &self.brief.site {
            // Ours pass the broker when they are called.
            _ if is_allowed || tool.starts_with(OURS) => respond(id, verdict(repeated, Ok(())), progress),
            None => respond(id, verdict(repeated, Err("Use only the tools of cos.")), progress),
            Some(site) => {
                let (name, arguments) = deed(site, tool, input);
                progress.ask(usage, (&name, arguments), json!({ "request": id, "input": repeated }));
            }
        }
    }

    fn mcp(&self, id: &Value, message: &Value, progress: &mut Progress) {
        let parameters = &message["params"];
        let (key, value) = match text(&message["method"]) {
            "tools/call" => {
                let arguments = Some(parameters["arguments"].clone()).filter(|it| !it.is_null());
                let call = (text(&parameters["name"]), arguments.unwrap_or(json!({})));
                let usage = text(&parameters["_meta"]["claudecode/toolUseId"]);
                return progress.ask(usage, call, json!({ "request": id, "message": message["id"] }));
            }
            "tools/list" => {
                ("result", json!({ "tools": Vec::from_iter(self.brief.tools.iter().map(described)) }))
            }
            "initialize" => {
                let about = json!({
                    "protocolVersion": parameters["protocolVersion"], "capabilities": { "tools": {} },
                    "serverInfo": { "name": "cos", "version": env!("CARGO_PKG_VERSION") },
                });
                ("result", about)
            }
            method if method == "ping" || method.starts_with("notifications/") => ("result", json!({})),
            _ => ("error", json!({ "code": -32601, "message": "Method not found" })),
        };
        respond(id, mcp_reply(&message["id"], key, value), progress);
    }

    fn event(&mut self, event: &Value, progress: &mut Progress) {
        match text(&event["type"]) {
            "content_block_delta" => return progress.text.push(text(&event["delta"]["text"])),
            "message_start" => {
                self.earlier_tokens = self.earlier_tokens.plus(self.message_tokens);
                self.message_tokens = tokens(&event["message"]["usage"]);
            }
            "message_delta" => self.message_tokens.output = count(&event["usage"]["output_tokens"]),
            _ => return,
        }
        progress.tokens = Some(self.earlier_tokens.plus(self.message_tokens));
    }

    fn assistant(&mut self, line: &Value, progress: &mut Progress) {
        // An error comes as a message too, and then again as the result.
        if let Some(code) = line["error"].as_str() {
            return self.error_code = code.into();
        }
        for block in items(&line["message"]["content"]) {
            match (text(&block["type"]), text(&block["name"])) {
                ("text", _) if line["message"]["model"] != "<synthetic>" => {
                    progress.text.settle(text(&block["text"]))
                }
                ("tool_use", tool) if !tool.starts_with(OURS) => {
                    let usage = format!("{tool} {}", block["input"]);
                    self.uses.entry(text(&block["id"]).into()).or_insert((usage, false));
                }
                _ => {}
            }
        }
    }

    fn tool_result(&mut self, block: &Value, progress: &mut Progress) -> Result<(), Trouble> {
        let (id, has_failed) = (text(&block["tool_use_id"]), block["is_error"] == true);
        match self.uses.remove(id) {
            Some((_, true)) => {
                let parts = items(&block["content"]).iter().map(|part| text(&part["text"]));
                let result = parts.chain(block["content"].as_str()).collect::<Vec<_>>().join("\n");
                progress.report(id, if has_failed { Outcome::Failed } else { Outcome::Reported }, result);
                Ok(())
            }
            Some((usage, false)) if !has_failed => {
                Err(Trouble::new(Cause::Unbrokered, format!("without asking, it used its tool {usage}")))
            }
            _ => Ok(()),
        }
    }

    fn result(&self, result: &Value, progress: &mut Progress) -> Result<(), Trouble> {
        // An error can have the subtype `success`.
        if result["is_error"] == true || result["subtype"] != "success" {
            let words = items(&result["errors"]).iter().chain([&result["result"]]).map(text);
            let (words, status) = (words.collect::<Vec<_>>().join(" "), result["api_error_status"].as_u64());
            return Err(
                Trouble::from_failure(words, &self.error_code, status, Cause::Broke).until(self.limit_resets)
            );
        }
        if !progress.text.has_begun() {
            progress.text.settle(text(&result["result"]));
        }
        progress.tokens = result.get("usage").map(tokens).or(progress.tokens);
        (progress.is_truncated, progress.is_finished) = (result["stop_reason"] == "max_tokens", true);
        Ok(())
    }
}

/// A tool that is not known here keeps its name, which no tool of the turn has.
fn deed(site: &Site, tool: &str, input: &Value) -> (String, Value) {
    let ours = match tool {
        "Read" | "Glob" | "Grep" => READ_TOOL,
        "Edit" | "Write" | "NotebookEdit" => EDIT_TOOL,
        "Bash" => RUN_TOOL,
        _ => return (format!("claude_{tool}"), input.clone()),
    };
    let mut fields = input.as_object().cloned().unwrap_or_default();
    let mut paths: Vec<_> =
        ["file_path", "notebook_path", "path"].iter().filter_map(|it| fields.remove(*it)).collect();
    fields
        .extend(if paths.len() > 1 { Some(paths.into()) } else { paths.pop() }.map(|it| ("path".into(), it)));
    // These change nothing that is done, and would differ when the call is made again.
    fields.retain(|name, value| {
        !(ours == RUN_TOOL && ["description", "timeout"].contains(&name.as_str())) && *value != false
    });
    let pattern = text(&input[if tool == "Glob" { "pattern" } else { "glob" }]);
    let (name, arguments) = site.call(&ours, fields.into());
    (if stays_inside(site, pattern) { name } else { OUTSIDE }.into(), arguments)
}

/// A pattern can name a folder of its own, also as one of its `{a,b}` choices.
fn stays_inside(site: &Site, pattern: &str) -> bool {
    let (start, rest) = pattern.split_at(pattern.find(['*', '?', '[', '{']).unwrap_or(pattern.len()));
    // `/code/shop*` also matches the siblings of `/code/shop`.
    let start = if rest.is_empty() { start } else { start.trim_end_matches(|letter| letter != '/') };
    !["..", "{/", ",/", "{~", ",~"].iter().any(|escape| rest.contains(escape))
        && site.holds(&json!({ "path": start }))
}

fn verdict(repeated_input: &Value, verdict: Result<(), &str>) -> Value {
    match (repeated_input, verdict) {
        (Value::Null, _) => json!({ "hookSpecificOutput": {
            "hookEventName": "PreToolUse",
            "permissionDecision": if verdict.is_ok() { "allow" } else { "deny" },
            "permissionDecisionReason": verdict.err().unwrap_or("cos allows it."),
        }}),
        (input, Ok(())) => json!({ "behavior": "allow", "updatedInput": input }),
        (_, Err(why)) => json!({ "behavior": "deny", "message": why }),
    }
}

fn mcp_reply(id: &Value, key: &str, value: Value) -> Value {
    let id = if id.is_null() { json!(0) } else { id.clone() };
    json!({ "mcp_response": { "jsonrpc": "2.0", "id": id, key: value } })
}

fn respond(request: &Value, response: Value, progress: &mut Progress) {
    let response = json!({ "subtype": "success", "request_id": request, "response": response });
    progress.send(json!({ "type": "control_response", "response": response }));
}

fn tokens(usage: &Value) -> Tokens {
    let [fresh, written, cached] = ["input_tokens", "cache_creation_input_tokens", "cache_read_input_tokens"]
        .map(|it| count(&usage[it]));
    Tokens {
        input: fresh.saturating_add(written).saturating_add(cached),
        cached,
        output: count(&usage["output_tokens"]),
    }
}
