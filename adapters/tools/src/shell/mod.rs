//! `shell.run`

mod output;
#[cfg(test)]
mod tests;

use std::{
    collections::BTreeMap,
    env, io,
    path::{Path, PathBuf},
    process::ExitStatus,
    time::Duration,
};

use async_trait::async_trait;
use cos_engine::{
    ids::ToolName,
    ports::tool::{Class, Outcome, ToolOutcome},
    redact::Redactor,
};
use serde::Deserialize;
use tokio::{task::spawn_blocking, time::timeout};

use self::output::Output;
use crate::{
    builtin::{Call, Entry, Runner, WrongArguments},
    limits::{COMMAND_SECONDS, DEFAULT_COMMAND_SECONDS, STOP_WAIT},
    process::Process,
};

const DESCRIPTION: &str = "Run a command with /bin/sh on the owner's machine. Nothing it starts outlives it.";
const PARAMETERS: &str = r#"{"type":"object","properties":{"command":{"type":"string"},"folder":{"type":"string"},"timeout_seconds":{"type":"integer"}},"required":["command"]}"#;
const OFF: &str = "Commands are off. Switch them on in config.toml: [shell] enabled = true";

/// Its arguments are the folder and the command. One pipe for both outputs keeps them in order.
const LAUNCH: &str = r#"exec 2>&1 </dev/null; cd -- "$1" && exec /bin/sh -c -- "$2""#;

pub struct ShellConfig {
    /// Where a command runs, and where a relative `folder` starts.
    pub folder: PathBuf,
}

struct Shell {
    folder: PathBuf,
    redactor: Redactor,
}

#[derive(Deserialize)]
struct Arguments {
    command: String,
    folder: Option<PathBuf>,
    timeout_seconds: Option<u64>,
}

/// Why a command never ran.
#[derive(Debug, thiserror::Error)]
enum NotRun {
    #[error(transparent)]
    Arguments(#[from] WrongArguments),
    #[error("Give timeout_seconds from 1 to {COMMAND_SECONDS}.")]
    TimeLimit,
    #[error("The command could not be started: {0}.")]
    Start(#[from] io::Error),
}

pub fn entry(config: Option<ShellConfig>, redactor: &Redactor) -> Entry {
    let shell =
        config.map(|ShellConfig { folder }| Box::new(Shell { folder, redactor: redactor.clone() }) as _);
    Entry::new(ToolName::new("shell", "run"), Class::Execute, DESCRIPTION, PARAMETERS, shell.ok_or(OFF))
}

#[async_trait]
impl Runner for Shell {
    async fn run(&self, call: Call) -> ToolOutcome {
        self.try_run(&call).await.unwrap_or_else(|why| ToolOutcome::trusted(Outcome::Failed, why.to_string()))
    }
}

impl Shell {
    async fn try_run(&self, call: &Call) -> Result<ToolOutcome, NotRun> {
        let Arguments { command, folder, timeout_seconds } = call.parse()?;
        let seconds = timeout_seconds.unwrap_or(DEFAULT_COMMAND_SECONDS);
        if !(1..=COMMAND_SECONDS).contains(&seconds) {
            return Err(NotRun::TimeLimit);
        }
        let folder = self.resolve(&folder.unwrap_or_default());
        let words = ["/bin/sh", "-c", LAUNCH, "sh", &folder.to_string_lossy(), &command].map(String::from);
        let (mut process, (mut pipe, _)) = Process::spawn(&words, &BTreeMap::new())?;

        let mut output = Output::default();
        let exit = timeout(Duration::from_secs(seconds), async {
            // A job in the background can hold the pipe open, and a command can close it and go on.
            tokio::select! {
                exit = process.exited() => exit,
                () = output.read_from(&mut pipe) => process.exited().await,
            }
        })
        .await;
        // The guard now ends whatever is left, as it does when this future is dropped.
        drop(process);
        timeout(STOP_WAIT, output.read_from(&mut pipe)).await.unwrap_or_default();

        let (outcome, ending) = match exit {
            Ok(exit) => ending(exit),
            Err(_) => (Outcome::Unknown, format!("Stopped at its limit of {seconds} s, perhaps half done")),
        };
        let redactor = self.redactor.clone();
        let shown = spawn_blocking(move || output.shown(&redactor)).await;
        let shown = shown.unwrap_or_else(|_| "[Its output was lost.]".into());
        Ok(ToolOutcome { outcome, tainted: !shown.is_empty(), text: format!("[{ending}]\n{shown}") })
    }

    fn resolve(&self, folder: &Path) -> PathBuf {
        match folder.strip_prefix("~").ok().zip(env::home_dir()) {
            Some((rest, home)) => home.join(rest),
            None => self.folder.join(folder),
        }
    }
}

fn ending(exit: io::Result<ExitStatus>) -> (Outcome, String) {
    match exit {
        Ok(status) if status.success() => (Outcome::Reported, status.to_string()),
        Ok(status) => (Outcome::Failed, status.to_string()),
        Err(error) => (Outcome::Unknown, format!("How it ended is not known: {error}")),
    }
}
