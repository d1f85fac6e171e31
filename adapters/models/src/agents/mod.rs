//! Claude Code, Codex and Cursor Agent, run unmodified on the owner's own subscription.
//!
//! A [`Protocol`] knows one CLI's lines and does no I/O. A [`Run`] is one process that speaks it. On top of
//! those, `talk` answers an ordinary turn and `visitor` works in a workspace.

mod claude;
mod codex;
mod codex_rules;
mod cursor;
mod deed;
mod pause;
mod protocol;
mod run;
mod talk;
mod transcript;
mod trouble;
mod visitor;
mod workspaces;

use std::{env, io, path::Path, sync::Arc};

use async_trait::async_trait;
use cos_engine::{
    ids::ModelName,
    ports::{
        agent::Cli,
        model::{Model, ModelError},
        process::{Launched, Launcher, Program},
    },
};
use tokio::{io::AsyncReadExt, sync::Semaphore, time::timeout};

pub use self::workspaces::Workspaces;
use self::{
    pause::Lounge,
    protocol::{Brief, Protocol},
    run::Run,
    talk::Talk,
    trouble::{Cause, Trouble},
};
use crate::{Provider, limits};

/// Its own choice of model, whichever CLI it is.
const DEFAULT_MODEL: &str = "default";
/// The smallest window of the models that these CLIs offer.
const CONTEXT_TOKENS: u32 = 200_000;

pub struct AgentConfig {
    pub provider: String,
    pub cli: Cli,
    /// The program and its first arguments. Absent for its usual name, on the `PATH`.
    pub command: Option<Vec<String>>,
    pub context_tokens: Option<u32>,
}

#[derive(Clone)]
pub struct AgentCli(Arc<Installed>);

struct Installed {
    provider: String,
    cli: Cli,
    command: Vec<String>,
    context_tokens: u32,
    launcher: Arc<dyn Launcher>,
    working: Semaphore,
    lounge: Lounge,
}

impl AgentCli {
    pub fn new(config: AgentConfig, launcher: Arc<dyn Launcher>) -> Self {
        let usual = match config.cli {
            Cli::Claude => "claude",
            Cli::Codex => "codex",
            // Its newer name, `agent`, is too likely to be some other program.
            Cli::Cursor => "cursor-agent",
        };
        Self(Arc::new(Installed {
            provider: config.provider,
            cli: config.cli,
            command: config.command.unwrap_or_else(|| vec![usual.into()]),
            context_tokens: config.context_tokens.unwrap_or(CONTEXT_TOKENS),
            launcher,
            working: Semaphore::new(limits::agents::WORKING),
            lounge: Lounge::default(),
        }))
    }
}

#[async_trait]
impl Provider for AgentCli {
    async fn list(&self) -> Result<Vec<String>, ModelError> {
        let listed = timeout(limits::agents::PROBE, self.0.models()).await;
        let listed = listed.unwrap_or_else(|_| Err(Trouble::silent(limits::agents::PROBE)));
        let others = listed.map_err(|trouble| self.0.explain(trouble))?;
        Ok([DEFAULT_MODEL.into()]
            .into_iter()
            .chain(others.into_iter().filter(|it| it != DEFAULT_MODEL))
            .collect())
    }

    async fn model(&self, name: &str) -> Result<Arc<dyn Model>, ModelError> {
        Ok(Arc::new(Talk::new(self.0.pick(name))))
    }

    fn caveat(&self) -> Option<String> {
        match self.0.cli {
            Cli::Claude => None,
            Cli::Codex => Some(codex::CAVEAT.into()),
            Cli::Cursor => Some(cursor::CAVEAT.into()),
        }
    }
}

/// One model of one CLI.
#[derive(Clone)]
struct Pick {
    installed: Arc<Installed>,
    name: ModelName,
    /// What the CLI calls it. Absent leaves the choice to the CLI.
    own_name: Option<String>,
}

impl Installed {
    fn pick(self: &Arc<Self>, name: &str) -> Pick {
        let own_name = Some(name).filter(|name| !["", DEFAULT_MODEL].contains(name));
        Pick {
            installed: self.clone(),
            name: ModelName::new(&self.provider, own_name.unwrap_or(DEFAULT_MODEL)),
            own_name: own_name.map(String::from),
        }
    }

    fn is_present(&self) -> bool {
        let program = Path::new(self.command.first().map_or("", String::as_str));
        let path = env::var_os("PATH").unwrap_or_default();
        // Joined to a folder, a full path stays as it is.
        env::split_paths(&path).any(|folder| folder.join(program).is_file())
    }

    fn start(&self, brief: Brief) -> Result<Run, Trouble> {
        let protocol: Box<dyn Protocol> = match self.cli {
            Cli::Claude => Box::new(claude::Claude::new(brief)),
            Cli::Codex => Box::new(codex::Codex::new(brief)),
            Cli::Cursor => Box::new(cursor::Cursor::new(brief)),
        };
        Run::start(protocol, |program| self.launch(program))
    }

    fn launch(&self, mut program: Program) -> Result<Launched, Trouble> {
        program.command.splice(..0, self.command.iter().cloned());
        self.launcher.launch(&program).map_err(|error| {
            let cause =
                if error.kind() == io::ErrorKind::NotFound { Cause::Missing } else { Cause::NotStarted };
            Trouble::new(cause, format!("{}: {error}", self.command.join(" ")))
        })
    }

    async fn models(&self) -> Result<Vec<String>, Trouble> {
        match self.cli {
            Cli::Claude => claude::check_sign_in(self.probe(claude::STATUS).await?)?,
            Cli::Codex => {}
            Cli::Cursor => {
                cursor::check_sign_in(self.probe(cursor::STATUS).await?)?;
                return cursor::models(self.probe(cursor::MODELS).await?);
            }
        }
        self.start(Brief::default())?.models().await
    }

    async fn probe(&self, arguments: &[&str]) -> Result<Probe, Trouble> {
        let scratch = run::scratch()?;
        let command = arguments.iter().map(|word| word.to_string()).collect();
        let program = Program { command, folder: Some(scratch.path().into()), ..Program::default() };
        let Launched { input, output, mut process } = self.launch(program)?;
        drop(input);
        let mut bytes = Vec::new();
        output.take(limits::LISTING_BYTES as u64).read_to_end(&mut bytes).await?;
        let succeeded = process.exited().await?.success();
        let complaint = if succeeded { String::new() } else { process.end().await?.stderr_tail };
        Ok(Probe { succeeded, output: String::from_utf8_lossy(&bytes).into(), complaint })
    }

    fn explain(&self, trouble: Trouble) -> ModelError {
        trouble.explain(self.cli, &self.provider)
    }
}

/// What came of a short command.
struct Probe {
    succeeded: bool,
    output: String,
    complaint: String,
}

impl Probe {
    fn field(&self, name: &str) -> Option<bool> {
        serde_json::from_str::<serde_json::Value>(&self.output).ok()?[name].as_bool()
    }

    fn into_output(self) -> Result<String, Trouble> {
        match self.succeeded {
            true => Ok(self.output),
            false => {
                Err(Trouble::from_words(format!("{} {}", self.complaint, self.output), Cause::NotStarted))
            }
        }
    }
}
