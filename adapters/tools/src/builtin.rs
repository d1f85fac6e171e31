//! The tools that are part of cos: which are on offer, and why the others are not.

use std::{collections::HashMap, path::PathBuf, sync::Arc};

use async_trait::async_trait;
use cos_engine::{
    arguments::Path,
    broker::Permit,
    ids::{CallId, ToolName},
    policy::Handling,
    ports::tool::{Class, Prominence, Tool, ToolOutcome, Traits, Unbound},
    redact::Redactor,
};
use serde::de::DeserializeOwned;
use tokio::task::spawn_blocking;

use crate::{
    board::{self, BoardConfig, Tickets},
    calendar::{self, Calendars},
    folders::{self, FilesConfig},
    memory::{self, Library},
    shell::{self, ShellConfig},
    web::{self, WebConfig},
};

/// By default, only the notes tools are on.
#[derive(Default)]
pub struct BuiltinConfig {
    /// It is never created here.
    pub notes: PathBuf,
    /// Its persona, skills and lanes may be links into the notes.
    pub home: PathBuf,
    pub files: FilesConfig,
    pub web: Option<WebConfig>,
    pub shell: Option<ShellConfig>,
    pub calendars: Option<Arc<Calendars>>,
    pub board: Option<BoardConfig>,
}

pub struct Builtin {
    entries: Vec<Entry>,
    pub(crate) board: Option<Arc<Tickets>>,
    library: Option<Arc<Library>>,
    pub(crate) problems: Vec<String>,
}

pub(crate) struct Entry {
    tool: Tool,
    runner: Switch,
    /// If not, only an outfit offers it.
    is_listed: bool,
}

/// What runs a tool, or else how the owner switches it on.
pub(crate) type Switch = Result<Box<dyn Runner>, &'static str>;

#[async_trait]
pub(crate) trait Runner: Send + Sync {
    async fn run(&self, call: Call) -> ToolOutcome;
}

pub(crate) struct Call {
    pub id: CallId,
    pub arguments: Arc<str>,
    /// Its arguments may repeat outside text.
    pub tainted: bool,
}

#[derive(Debug, thiserror::Error)]
#[error("The arguments are wrong: {0}.")]
pub(crate) struct WrongArguments(serde_json::Error);

impl Builtin {
    /// It touches neither the disk nor the network.
    pub fn new(config: BuiltinConfig, redactor: &Redactor) -> Self {
        let board = config.board.map(|board| Arc::new(Tickets::new(board, redactor)));
        let problems = config.calendars.iter().flat_map(|it| it.problems()).collect();
        let entries = folders::entries(config.notes, config.home, config.files, redactor)
            .chain(board::entries(board.as_ref()))
            .chain(web::entries(config.web, redactor))
            .chain(calendar::entries(config.calendars))
            .chain([shell::entry(config.shell, redactor).on_cue("run command* shell script* terminal")]);
        Self { entries: entries.collect(), board, library: None, problems }
    }

    /// Adds the tools of recall, tasks, people and skills.
    pub fn with_memory(mut self, library: Arc<Library>) -> Self {
        self.entries.extend(memory::entries(&library));
        self.library = Some(library);
        self
    }

    pub(crate) async fn shut_down(&self) {
        if let Some(library) = &self.library {
            library.clone().shut_down().await;
        }
    }

    pub(crate) fn tools(&self) -> impl Iterator<Item = Tool> {
        self.entries
            .iter()
            .filter(|entry| entry.is_listed && entry.runner.is_ok())
            .map(|entry| entry.tool.clone())
    }

    /// The tools that are off, each with how to switch it on.
    pub(crate) fn unbound(&self) -> impl Iterator<Item = Unbound> {
        self.entries.iter().filter_map(|Entry { tool, runner, .. }| {
            runner.as_ref().err().map(|&reason| Unbound { name: tool.name.clone(), reason: reason.into() })
        })
    }

    /// Nothing if no such tool is on.
    pub(crate) async fn call(&self, name: &ToolName, mut call: Call) -> Option<ToolOutcome> {
        let entry = self.entries.iter().find(|entry| entry.tool.name == *name)?;
        // A program's words must not pass for the owner's once they are in a file.
        if let Some(library) = self.library.clone().filter(|_| entry.tool.traits.class != Class::Read) {
            let turn = call.id.turn;
            call.tainted |= spawn_blocking(move || library.is_a_programs(turn)).await.unwrap_or(true);
        }
        Some(entry.runner.as_ref().ok()?.run(call).await)
    }
}

impl Entry {
    pub fn new(name: ToolName, class: Class, description: &str, parameters: &str, runner: Switch) -> Self {
        let traits = Traits { class, idempotent: false };
        let (description, parameters) = (description.into(), parameters.into());
        Self {
            tool: Tool { name, description, parameters, traits, prominence: Prominence::Everyday },
            runner,
            is_listed: true,
        }
    }

    /// It does nothing more when it gets a call again.
    pub fn idempotent(mut self) -> Self {
        self.tool.traits.idempotent = true;
        self
    }

    pub fn of(tool: Tool, runner: impl Runner + 'static, is_listed: bool) -> Self {
        Self { tool, runner: Ok(Box::new(runner)), is_listed }
    }

    /// Shown only for a request that has one of these words.
    pub fn on_cue(mut self, cues: &'static str) -> Self {
        self.tool.prominence = Prominence::Occasional(cues);
        self
    }
}

impl Call {
    pub fn parse<T: DeserializeOwned>(&self) -> Result<T, WrongArguments> {
        serde_json::from_str(&self.arguments).map_err(WrongArguments)
    }
}

impl From<&Permit> for Call {
    fn from(permit: &Permit) -> Self {
        Self { id: permit.call(), arguments: permit.arguments().into(), tainted: permit.is_tainted() }
    }
}

/// What the broker should know of the built-in tools beyond their classes.
pub fn handling() -> HashMap<ToolName, Handling> {
    let path = || vec![Path::from("path")];
    let write = Handling { destination: path(), touches: Some(path()), echoes: true, ..Handling::default() };
    let echo = Handling { echoes: true, ..Handling::default() };
    let fetch = Handling { address: Some("url".into()), ..Handling::default() };
    let reschedule = Handling { touches: Some(vec![Path::from("id")]), ..Handling::default() };
    let groups: [(&[&str], _); _] = [
        (&["calendar.move"], reschedule),
        (&["notes.create", "notes.append", "notes.edit", "files.create", "files.edit"], write),
        (
            &[
                "calendar.list",
                "notes.list",
                "notes.read",
                "memory.search",
                "memory.links",
                "tasks.list",
                "tasks.add",
                "tasks.done",
                "people.find",
                "files.list",
                "files.read",
                "files.search",
                "shell.run",
            ],
            echo,
        ),
        (&["web.fetch"], fetch),
    ];
    groups
        .iter()
        .flat_map(|(names, handling)| names.iter().map(|name| (ToolName::fixed(name), handling.clone())))
        .chain(board::handling())
        .collect()
}
