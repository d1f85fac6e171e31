//! Codex's app server. Its sandbox is always read-only, so that every write has to ask, and our tools are
//! its dynamic tools.

use std::{
    collections::{HashMap, HashSet},
    io,
    path::{Path, PathBuf},
};

use cos_engine::{
    ports::{process::Program, tool::Outcome},
    workspace::{EDIT_TOOL, LOOKED_TOOL, RUN_TOOL},
};
use serde_json::{Map, Value, json};

use super::{
    codex_rules,
    deed::Site,
    protocol::{Answer, Ask, Brief, Progress, Protocol, Tokens, count, described, items, text},
    trouble::{Cause, Trouble},
};

pub const CAVEAT: &str = "Codex is not fully brokered. In a workspace, commands that fit its read-only sandbox \
    run unasked, can read any file of yours, and are only recorded. It takes none while a rule of its own allows \
    a command. Elsewhere it runs read-only in an empty folder, and is stopped if it uses a tool of its own.";

/// Items that reach beyond the conversation, and that never ask us first.
const UNBROKERED: [&str; 5] =
    ["mcpToolCall", "webSearch", "collabAgentToolCall", "imageView", "imageGeneration"];

/// Codex wraps each command in a shell. One from any other folder could be any program.
const SHELLS: [&str; 4] = ["sh", "bash", "dash", "zsh"];
const SHELL_FOLDERS: [&str; 4] = ["/bin", "/usr/bin", "/usr/local/bin", "/opt/homebrew/bin"];

#[derive(Default)]
pub struct Codex {
    brief: Brief,
    folder: PathBuf,
    /// A resumed thread first tells of its earlier turns.
    has_begun: bool,
    /// The patches under way, since a request to approve one does not repeat it.
    patches: HashMap<String, Value>,
    started: HashSet<String>,
    asked: HashSet<String>,
    allowed: HashSet<String>,
    thread_tokens: Value,
    limit_resets: Option<u64>,
}

impl Protocol for Codex {
    fn prepare(&mut self, scratch: &Path, progress: &mut Progress) -> io::Result<Program> {
        self.folder = self.brief.folder(scratch);
        let client = json!({ "name": "cos", "title": "cos", "version": env!("CARGO_PKG_VERSION") });
        request(
            "initialize",
            json!({ "clientInfo": client, "capabilities": { "experimentalApi": true } }),
            progress,
        );
        Ok(Program {
            command: vec!["app-server".into()],
            folder: Some(self.folder.clone()),
            ..Program::default()
        })
    }

    fn read(&mut self, line: &Value, progress: &mut Progress) -> Result<(), Trouble> {
        match (line["method"].as_str(), line.get("id")) {
            (Some(method), Some(id)) => self.question(method, id, &line["params"], progress),
            (Some(method), None) => self.notice(method, &line["params"], progress)?,
            (None, Some(id)) => self.reply(text(id), line, progress)?,
            (None, None) => {}
        }
        Ok(())
    }

    fn answer(&mut self, Ask { call, handle }: Ask, answer: Answer, progress: &mut Progress) {
        let result = match answer {
            Answer::Result(result) => {
                json!({ "success": true, "contentItems": [{ "type": "inputText", "text": result }] })
            }
            // Never `acceptForSession`, which would hide the later calls.
            Answer::Allow => {
                self.allowed.insert(call.id);
                json!({ "decision": "accept" })
            }
            // A refusal has no room for its reason.
            Answer::Deny(why) => {
                let input = json!([{ "type": "text", "text": why }]);
                let steer =
                    json!({ "threadId": progress.session, "expectedTurnId": handle["turn"], "input": input });
                request("turn/steer", steer, progress);
                json!({ "decision": "decline" })
            }
        };
        progress.send(json!({ "id": handle["request"], "result": result }));
    }
}

impl Codex {
    pub fn new(brief: Brief) -> Self {
        Self { brief, ..Self::default() }
    }

    /// Each reply leads to the next request.
    fn reply(&mut self, method: &str, line: &Value, progress: &mut Progress) -> Result<(), Trouble> {
        let result = &line["result"];
        match (method, line.get("error")) {
            ("turn/steer", _) => {}
            (_, Some(error)) => {
                let cause = match method {
                    _ if error["code"] == -32001 => Cause::Overload,
                    _ if error["code"] == -32601 => Cause::Outdated,
                    "thread/resume" => Cause::SessionGone,
                    _ => Cause::Refused,
                };
                return Err(Trouble::from_words(text(&error["message"]), cause));
            }
            ("initialize", None) => {
                progress.send(json!({ "method": "initialized" }));
                request("account/read", json!({}), progress);
            }
            ("account/read", None) if result["account"].is_null() && result["requiresOpenaiAuth"] == true => {
                return Err(Trouble::new(Cause::SignedOut, ""));
            }
            ("account/read", None) if self.brief.message.is_none() => {
                request("model/list", json!({}), progress)
            }
            ("account/read", None) => {
                progress.is_metered = result["account"]["type"] != "chatgpt";
                request(
                    "config/read",
                    json!({ "cwd": self.folder.to_string_lossy(), "includeLayers": true }),
                    progress,
                );
            }
            ("model/list", None) => {
                let models = items(&result["data"]).iter().filter(|model| model["hidden"] != true);
                progress.models = models.filter_map(|it| it["model"].as_str()).map(String::from).collect();
                progress.is_finished = true;
            }
            ("config/read", None) => {
                if self.brief.site.is_some() {
                    codex_rules::check(&result["layers"], &self.folder)?;
                }
                self.open_thread(&result["config"]["mcp_servers"], progress);
            }
            ("thread/start" | "thread/resume", None) => self.start_turn(result, progress)?,
            ("turn/start", None) => self.has_begun = true,
            _ => {}
        }
        Ok(())
    }

    fn open_thread(&self, own_servers: &Value, progress: &mut Progress) {
        let Brief { model, system, tools, site, session, .. } = &self.brief;
        let names = own_servers.as_object().into_iter().flat_map(Map::keys);
        let servers: Map<_, _> = names.map(|name| (name.clone(), json!({ "enabled": false }))).collect();
        let mut thread = json!({
            "model": model, "cwd": self.folder.to_string_lossy(), "developerInstructions": &**system,
            "sandbox": "read-only", "approvalsReviewer": "user",
            "approvalPolicy": if site.as_ref().is_some_and(Site::may_edit) { "on-request" } else { "never" },
            "config": {
                "mcp_servers": servers, "web_search": "disabled", "tools.view_image": false,
                "features.apps": false, "features.multi_agent": false, "features.plugins": false,
                "features.image_generation": false,
                "features.hooks": false, "features.codex_hooks": false, "notify": [],
                // With this one, a command could be fed more input after its approval.
                "features.unified_exec": false,
                "features.shell_tool": site.is_some(),
            },
        });
        if site.is_none() {
            thread["ephemeral"] = true.into();
            thread["environments"] = json!([]);
            thread["dynamicTools"] = tools.iter().map(described).collect();
        }
        if let Some(session) = session {
            thread["threadId"] = session.as_str().into();
        }
        request(if session.is_some() { "thread/resume" } else { "thread/start" }, thread, progress);
    }

    fn start_turn(&mut self, thread: &Value, progress: &mut Progress) -> Result<(), Trouble> {
        // A managed configuration, or a resumed thread, may overrule what was asked for.
        let (sandbox, reviewer) = (&thread["sandbox"]["type"], &thread["approvalsReviewer"]);
        if sandbox != "readOnly" || !(reviewer.is_null() || reviewer == "user") {
            let found = format!("its sandbox would be {sandbox}, and its approvals would go to {reviewer}");
            return Err(Trouble::new(Cause::Unconfined, found));
        }
        progress.session = thread["thread"]["id"].as_str().map(String::from);
        let input = json!([{ "type": "text", "text": self.brief.message.take() }]);
        request("turn/start", json!({ "threadId": progress.session, "input": input }), progress);
        Ok(())
    }

    fn question(&mut self, method: &str, id: &Value, about: &Value, progress: &mut Progress) {
        let (item, handle) = (text(&about["itemId"]), json!({ "request": id, "turn": about["turnId"] }));
        self.asked.insert(item.into());
        progress.withdraw(item);
        let result = match (method, &self.brief.site, self.patches.get(item)) {
            ("item/tool/call", ..) => {
                let call = (text(&about["tool"]), about["arguments"].clone());
                return progress.ask(text(&about["callId"]), call, handle);
            }
            ("item/commandExecution/requestApproval", Some(site), _) if about["command"].is_string() => {
                return progress.ask(item, site.call(&RUN_TOOL, command(site, about, "folder")), handle);
            }
            // Leave to write under a whole root would cover the later patches too.
            ("item/fileChange/requestApproval", Some(site), Some(changes))
                if about["grantRoot"].is_null() =>
            {
                return progress.ask(item, site.call(&EDIT_TOOL, patch(changes)), handle);
            }
            ("item/commandExecution/requestApproval" | "item/fileChange/requestApproval", ..) => {
                json!({ "decision": "decline" })
            }
            ("item/permissions/requestApproval", ..) => json!({ "permissions": {} }),
            ("mcpServer/elicitation/request", ..) => json!({ "action": "decline" }),
            ("item/tool/requestUserInput", ..) => json!({ "answers": {} }),
            _ => {
                return progress
                    .send(json!({ "id": id, "error": { "code": -32601, "message": "Method not found" } }));
            }
        };
        progress.send(json!({ "id": id, "result": result }));
    }

    fn notice(&mut self, method: &str, about: &Value, progress: &mut Progress) -> Result<(), Trouble> {
        let item = &about["item"];
        match (method, text(&item["type"])) {
            ("turn/started", _) => self.has_begun = true,
            ("item/agentMessage/delta", _) => progress.text.push(text(&about["delta"])),
            ("item/completed", "agentMessage") => progress.text.settle(text(&item["text"])),
            ("item/started", kind) if UNBROKERED.contains(&kind) => return Err(unbrokered(item)),
            ("item/started", "commandExecution" | "fileChange") if self.brief.site.is_none() => {
                return Err(unbrokered(item));
            }
            ("item/started", "commandExecution") => {
                let id = text(&item["id"]);
                if let Some(site) = self.brief.site.as_ref().filter(|_| !self.asked.contains(id)) {
                    self.started.insert(id.into());
                    progress.begin(id, site.call(&LOOKED_TOOL, command(site, item, "cwd")));
                }
            }
            ("item/started", "fileChange") => {
                self.patches.insert(text(&item["id"]).into(), item["changes"].clone());
            }
            ("item/completed", "commandExecution" | "fileChange") => self.completed(item, progress)?,
            ("serverRequest/resolved", _) => {
                progress.asks.retain(|ask| ask.handle["request"] != about["requestId"])
            }
            ("thread/tokenUsage/updated", _) => self.used(&about["tokenUsage"], progress),
            ("account/rateLimits/updated", _) => {
                let windows = ["primary", "secondary"].map(|window| &about["rateLimits"][window]);
                let spent = windows.into_iter().filter(|it| it["usedPercent"].as_f64() >= Some(100.0));
                self.limit_resets = spent.filter_map(|window| window["resetsAt"].as_u64()).max();
            }
            ("turn/completed", _) if about["turn"]["status"] == "completed" => progress.is_finished = true,
            ("turn/completed", _) => {
                let error = &about["turn"]["error"];
                let info = &error["codexErrorInfo"];
                let status = info.as_object().and_then(|it| it.values().next()?["httpStatusCode"].as_u64());
                let trouble =
                    Trouble::from_failure(text(&error["message"]), &info.to_string(), status, Cause::Broke);
                return Err(trouble.until(self.limit_resets));
            }
            _ => {}
        }
        Ok(())
    }

    fn completed(&mut self, item: &Value, progress: &mut Progress) -> Result<(), Trouble> {
        let (id, has_worked) = (text(&item["id"]), item["status"] == "completed");
        let (is_patch, was_asked) = (self.patches.remove(id).is_some(), self.asked.remove(id));
        let is_recorded = self.started.remove(id) && !progress.withdraw(id);
        if self.allowed.remove(id) {
            let exit = item["exitCode"].as_i64();
            let outcome =
                if has_worked && exit.unwrap_or(0) == 0 { Outcome::Reported } else { Outcome::Failed };
            let exit = exit.map(|code| format!("[exit status: {code}]\n")).unwrap_or_default();
            progress.report(id, outcome, exit + text(&item["aggregatedOutput"]));
        } else if has_worked && (is_patch || was_asked) {
            return Err(unbrokered(item));
        } else if let Some(site) =
            self.brief.site.as_ref().filter(|_| !is_patch && !was_asked && !is_recorded)
        {
            let mut arguments = command(site, item, "cwd");
            arguments["exit_code"] = item["exitCode"].clone();
            progress.ask(id, site.call(&LOOKED_TOOL, arguments), Value::Null);
        }
        Ok(())
    }

    /// The totals are the whole thread's, and are repeated when only the limits have changed.
    fn used(&mut self, usage: &Value, progress: &mut Progress) {
        if std::mem::replace(&mut self.thread_tokens, usage["total"].clone()) != usage["total"]
            && self.has_begun
        {
            let [input, cached, output] =
                ["inputTokens", "cachedInputTokens", "outputTokens"].map(|it| count(&usage["last"][it]));
            progress.tokens =
                Some(progress.tokens.unwrap_or_default().plus(Tokens { input, cached, output }));
        }
    }
}

/// Only one request of a kind is out at a time, so its method will do for its id.
fn request(method: &str, parameters: Value, progress: &mut Progress) {
    progress.send(json!({ "id": method, "method": method, "params": parameters }));
}

/// Its folder, unless that is the workspace's top, goes under `key`. Only a `folder` has to be inside.
fn command(site: &Site, about: &Value, key: &str) -> Value {
    let written = text(&about["command"]);
    let mut arguments = json!({ "command": unwrapped(written).as_deref().unwrap_or(written) });
    if let Some(folder) = about["cwd"].as_str().filter(|folder| Path::new(folder) != site.folder) {
        arguments[key] = folder.into();
    }
    arguments
}

/// `cargo test`, of `/bin/bash -lc 'cargo test'`.
fn unwrapped(command: &str) -> Option<String> {
    let [shell, flag, script] = <[String; 3]>::try_from(shlex::split(command)?).ok()?;
    let (folder, name) = shell.rsplit_once('/')?;
    let is_shell = SHELL_FOLDERS.contains(&folder) && SHELLS.contains(&name);
    (is_shell && ["-c", "-lc"].contains(&flag.as_str())).then_some(script)
}

fn patch(changes: &Value) -> Value {
    let touched = items(changes).iter().flat_map(|it| [&it["path"], &it["kind"]["move_path"]]);
    let paths: Vec<_> = touched.filter(|path| !path.is_null()).collect();
    json!({ "path": paths, "changes": changes })
}

fn unbrokered(item: &Value) -> Trouble {
    Trouble::new(Cause::Unbrokered, format!("it used a tool of its own without leave: {item}"))
}
