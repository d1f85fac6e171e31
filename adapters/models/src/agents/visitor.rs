//! A turn in a workspace: the CLI keeps its own tools and its session, and uses a tool only on a permit.

use std::{mem, sync::Arc};

use async_trait::async_trait;
use cos_engine::{
    broker::Permit,
    ids::ModelName,
    policy::Price,
    ports::{
        agent::{Agent, Cli},
        model::{Completion, Model, ModelError, Prompt, ProviderState, TextSink, ToolCall},
        tool::{Outcome, ToolOutcome},
    },
    workspace::{EDIT_TOOL, LOOKED_TOOL, READ_TOOL},
};
use parking_lot::Mutex;
use serde_json::Value;

use super::{
    Pick,
    deed::{OUTSIDE, Site},
    pause::Paused,
    protocol::{Answer, Ask, Brief},
    run::Run,
    transcript,
    trouble::{Cause, Trouble},
};
use crate::limits::agents::DETOURS;

const STAY_INSIDE: &str =
    "Not run: that is outside the workspace. Give a path inside it, without `..` or `~`.";
const ONLY_READ: &str =
    "Not run: the owner asked in ask mode, which only reads. Describe the change instead.";
const NOT_MADE: &str =
    "It did not run, since the agent did not make this very call when it could. Make it again.";
const LOOKED: &str =
    "The agent did not ask. Its sandbox was read-only, and none of its rules allowed a command.";

pub struct Visitor {
    pick: Pick,
    site: Site,
    memory: Mutex<Memory>,
}

#[derive(Default)]
struct Memory {
    session: Option<String>,
    system: Arc<str>,
    paused: Option<Paused>,
    /// It went past the broker during a call, which the next round has to end the turn for.
    breach: Option<Trouble>,
}

impl Visitor {
    pub(super) fn new(pick: Pick, site: Site, session: Option<String>) -> Self {
        // After a restart, an approved call comes before any round has brought the whole system text.
        let system = site.visit.outfit().instructions.join("\n\n").into();
        Self { pick, site, memory: Mutex::new(Memory { session, system, ..Memory::default() }) }
    }

    fn start(&self, message: String) -> Result<Run, Trouble> {
        let memory = self.memory.lock();
        self.pick.installed.start(Brief {
            model: self.pick.own_name.clone(),
            system: memory.system.clone(),
            message: Some(message),
            site: Some(self.site.clone()),
            session: memory.session.clone(),
            tools: Arc::default(),
        })
    }

    fn has_session(&self) -> bool {
        self.memory.lock().session.is_some()
    }

    fn resume(&self) -> Option<Run> {
        self.memory.lock().paused.take()?.resume()
    }

    fn pause(&self, run: Run) {
        self.memory.lock().paused = Some(self.pick.installed.lounge.pause(run));
    }

    async fn round(&self, prompt: &Prompt, on_text: &mut TextSink<'_>) -> Result<Completion, Trouble> {
        self.memory.lock().breach.take().map_or(Ok(()), Err)?;
        self.memory.lock().system = prompt.system.clone();
        let mut run = match self.resume() {
            Some(run) => self.refuse_what_is_left(run, prompt),
            None if self.has_session() => self.start(transcript::news(prompt))?,
            None => self.start(transcript::whole(prompt))?,
        };
        // One at a time, so that the order of the gates is the order of the deeds.
        let completion = match run.round(1, on_text).await {
            Err(trouble) if trouble.cause == Cause::SessionGone => {
                self.memory.lock().session = None;
                run = self.start(transcript::whole(prompt))?;
                run.round(1, on_text).await?
            }
            Err(trouble) if trouble.cause == Cause::TooLong => {
                self.memory.lock().session = None;
                return Err(trouble);
            }
            completion => completion?,
        };
        let session = run.session().map(String::from);
        self.memory.lock().session.clone_from(&session);
        match completion.calls.is_empty() {
            true => run.leave().await,
            false => self.pause(run),
        }
        let state = session.map(|opaque| ProviderState { model: self.pick.name.clone(), opaque });
        Ok(Completion { state, ..completion })
    }

    /// A call that is still held back got no permit, and the prompt says why.
    fn refuse_what_is_left(&self, mut run: Run, prompt: &Prompt) -> Run {
        let verdict = transcript::last_results(prompt).pop().unwrap_or(NOT_MADE);
        for ask in mem::take(&mut run.posed) {
            let why = match ask.call.name.as_str() {
                OUTSIDE => STAY_INSIDE,
                name if READ_TOOL.as_str() != name && !self.site.may_edit() => ONLY_READ,
                _ => verdict,
            };
            run.answer(ask, Answer::Deny(why));
        }
        run
    }

    /// The run, and the permitted call as that run holds it back. After a restart, a long wait or the
    /// owner's edit there is none yet, so the agent is told to make it. `asides` takes what else it did meanwhile.
    async fn bring_about(
        &self,
        permit: &Permit,
        arguments: &Value,
        asides: &mut Vec<ToolCall>,
    ) -> Result<Option<(Run, Ask)>, Trouble> {
        let is_permitted = |call: &ToolCall| {
            permit.tool().as_str() == call.name
                && serde_json::from_str::<Value>(&call.arguments).is_ok_and(|made| made == *arguments)
        };
        let order = format!(
            "Your last call was not run. The owner has approved the one below. Before anything else, make \
             exactly that call with your own tool, then go on with the task. If you have a sandbox, ask for leave \
             to run it outside.\n{} {arguments}",
            permit.tool()
        );
        let mut run = match self.resume() {
            Some(mut run) => match run.posed.pop() {
                Some(ask) if is_permitted(&ask.call) => return Ok(Some((run, ask))),
                Some(ask) => {
                    run.answer(ask, Answer::Deny(&order));
                    run
                }
                None => self.start(order.clone())?,
            },
            None if self.has_session() && *permit.tool() != READ_TOOL => self.start(order.clone())?,
            None => return Ok(None),
        };
        // Claude Code changes no file that it has not read, so leave to change one is leave to read it.
        let prepares_it = |call: &ToolCall| {
            *permit.tool() == EDIT_TOOL
                && READ_TOOL.as_str() == call.name
                && serde_json::from_str::<Value>(&call.arguments)
                    .is_ok_and(|made| made["path"].is_string() && made["path"] == arguments["path"])
        };
        for _ in 0..=DETOURS {
            match run.next_ask().await? {
                Some(ask) if is_permitted(&ask.call) => return Ok(Some((run, ask))),
                Some(ask) if prepares_it(&ask.call) => {
                    asides.push(ask.call.clone());
                    run.allow(ask, true).await?;
                }
                Some(ask) => run.answer(ask, Answer::Deny(&order)),
                None => break,
            }
        }
        // The run is dropped, so that the next one is told what has and has not happened.
        asides.extend(run.unrecorded().cloned());
        Ok(None)
    }

    async fn carry_out(&self, permit: &Permit, asides: &mut Vec<ToolCall>) -> ToolOutcome {
        let arguments = serde_json::from_str(permit.arguments()).unwrap_or_default();
        // A link may have been made while the gate was open.
        if !self.site.holds(&arguments) {
            return ToolOutcome::trusted(Outcome::Failed, STAY_INSIDE);
        }
        let (mut run, ask) = match self.bring_about(permit, &arguments, asides).await {
            Ok(Some(found)) => found,
            Ok(None) => return ToolOutcome::trusted(Outcome::Failed, NOT_MADE),
            Err(trouble) => return self.failed(Outcome::Failed, trouble),
        };
        match run.allow(ask, *permit.tool() == READ_TOOL).await {
            Ok(report) => {
                self.pause(run);
                let unreported = "The agent was allowed to do it, and did not say what came of that.";
                report.unwrap_or_else(|| ToolOutcome::trusted(Outcome::Unknown, unreported))
            }
            Err(trouble) => self.failed(Outcome::Unknown, trouble),
        }
    }

    fn failed(&self, outcome: Outcome, trouble: Trouble) -> ToolOutcome {
        self.memory.lock().breach = (trouble.cause == Cause::Unbrokered).then(|| trouble.clone());
        ToolOutcome { outcome, text: self.pick.installed.explain(trouble).message, tainted: true }
    }
}

#[async_trait]
impl Model for Visitor {
    fn name(&self) -> &ModelName {
        &self.pick.name
    }

    fn context_tokens(&self) -> u32 {
        self.pick.installed.context_tokens
    }

    fn price(&self) -> Option<Price> {
        Some(Price::FREE)
    }

    async fn complete(&self, prompt: &Prompt, on_text: &mut TextSink<'_>) -> Result<Completion, ModelError> {
        let _working = self.pick.installed.working.acquire().await;
        self.round(prompt, on_text).await.map_err(|trouble| self.pick.installed.explain(trouble))
    }
}

#[async_trait]
impl Agent for Visitor {
    fn looks_unasked(&self) -> bool {
        self.pick.installed.cli == Cli::Codex
    }

    async fn perform(&self, permit: Permit) -> ToolOutcome {
        if *permit.tool() == LOOKED_TOOL {
            return ToolOutcome::trusted(Outcome::Reported, LOOKED);
        }
        let (_working, mut asides) = (self.pick.installed.working.acquire().await, Vec::new());
        let mut outcome = self.carry_out(&permit, &mut asides).await;
        for ToolCall { name, arguments, .. } in asides {
            outcome.text += &format!("\n[The agent first made this call: {name} {arguments}]");
            outcome.tainted = true;
        }
        outcome
    }
}
