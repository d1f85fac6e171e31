//! A workspace: a folder in which an agent CLI works with its own tools. Each use of one is a call of
//! `workspace.*`, so it passes the broker like any other.

use serde::{Deserialize, Serialize};

use crate::{
    arguments::Path,
    driver::Folded,
    ids::{Seq, ToolName},
    journal::Records,
    log::LogError,
    policy::Handling,
    ports::{
        model::ProviderState,
        tool::{Class, Prominence, Tool, Traits},
    },
    prompt::Outfit,
    record::Entity,
    system,
    turn::{Event, State, Turn},
};

pub const READ_TOOL: ToolName = ToolName::fixed("workspace.read");
/// It runs nothing. It records a command that the agent ran unasked, in a read-only sandbox.
pub const LOOKED_TOOL: ToolName = ToolName::fixed("workspace.looked");
pub const EDIT_TOOL: ToolName = ToolName::fixed("workspace.edit");
pub const RUN_TOOL: ToolName = ToolName::fixed("workspace.run");

const TOOLS: [(ToolName, Class, &str); 4] = [
    (READ_TOOL, Class::Read, "An agent reads or searches the files of its workspace."),
    (LOOKED_TOOL, Class::Read, "Records a command that an agent ran in its read-only sandbox."),
    (EDIT_TOOL, Class::Execute, "An agent changes files of its workspace."),
    (RUN_TOOL, Class::Execute, "An agent runs a command in its workspace."),
];

const INSTRUCTIONS: &str = "You work in one of the owner's folders, with your own tools. Stay inside it, and read its CLAUDE.md or AGENTS.md if it has one.";

#[derive(
    Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, strum::Display, strum::EnumString,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Mode {
    /// It only reads.
    #[default]
    Ask,
    /// It may also propose edits and commands.
    Edit,
}

/// Where a turn works, and what it may do there.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Visit {
    /// Its name in the configuration.
    pub workspace: String,
    pub mode: Mode,
}

impl Visit {
    /// In ask mode there is no tool that writes, so no permit for one can ever be made.
    pub fn outfit(&self) -> Outfit {
        let (rule, may_write) = match self.mode {
            Mode::Ask => ("Only read. If a change is needed, describe it.", false),
            Mode::Edit => ("The owner is asked about each edit and command, so just make the call.", true),
        };
        Outfit {
            instructions: vec![format!("{INSTRUCTIONS} {rule}")],
            allowed: vec![Vec::new()],
            extra: tools().filter(|tool| may_write || tool.traits.class == Class::Read).collect(),
            ..Outfit::default()
        }
    }
}

/// Unlike the day's, it goes on.
pub fn conversation(workspace: &str) -> String {
    format!("workspace {}", workspace.trim().to_lowercase())
}

pub fn is_conversation(name: &str, workspace: &str) -> bool {
    name.trim().to_lowercase() == conversation(workspace)
}

pub fn tools() -> impl Iterator<Item = Tool> {
    TOOLS.into_iter().map(|(name, class, description)| Tool {
        name,
        description: description.into(),
        parameters: r#"{"type":"object"}"#.into(),
        traits: Traits { class, idempotent: false },
        prominence: Prominence::Everyday,
    })
}

pub fn includes(tool: &ToolName) -> bool {
    TOOLS.iter().any(|(name, ..)| name == tool)
}

/// Writes in one workspace take turns, and a standing rule has to pin the workspace, the target and any folder.
pub fn handling() -> [(ToolName, Handling); 2] {
    [(EDIT_TOOL, "path"), (RUN_TOOL, "command")].map(|(tool, target)| {
        let destination = ["workspace", target, "folder"].map(Path::from).into();
        let touches = Some(vec![Path::from("workspace")]);
        (tool, Handling { destination, touches, echoes: true, ..Handling::default() })
    })
}

/// The agent's own session that `turn` goes on with: the one that it began, or else that of the turn before.
/// With none, the agent is told the history instead.
pub fn session(log: &dyn Records, turn: &Turn) -> Result<Option<ProviderState>, LogError> {
    let previous = turn.place.and_then(|(place, _)| place.previous).filter(|_| last_state(turn).is_none());
    let previous = previous.map(|id| Folded::<Turn>::load(log, id)).transpose()?.map(|it| it.state);
    // One that waits still uses its session, and one that was stopped would be taken up again.
    let is_free = |it: &&Turn| it.state() == State::Completed && workspace_of(it) == workspace_of(turn);
    let holder = previous.as_ref().filter(is_free).unwrap_or(turn);
    match last_state(holder) {
        Some(session) if !has_forgotten_since(log, holder)? => Ok(Some(session.clone())),
        _ => Ok(None),
    }
}

/// A session was told history from before its own turns, so anything that is forgotten may be in it. Every
/// resumption looks back to the round before, which leaves no gap.
fn has_forgotten_since(log: &dyn Records, turn: &Turn) -> Result<bool, LogError> {
    let mut last_round = Seq::ZERO;
    for record in log.trail(turn.seq, Seq::ZERO)? {
        if matches!(record.event(log.keys())?, Event::RoundFinished { .. }) {
            last_round = record.seq();
        }
    }
    for record in log.trail(log.head(&Entity::System)?.seq, last_round)? {
        // Until it is erased, a prompt can still show it.
        if matches!(record.event(log.keys())?, system::Event::Forgotten { .. } | system::Event::Erased { .. })
        {
            return Ok(true);
        }
    }
    Ok(false)
}

fn last_state(turn: &Turn) -> Option<&ProviderState> {
    turn.rounds.iter().rev().find_map(|round| round.output.as_ref()?.state.as_ref())
}

fn workspace_of(turn: &Turn) -> Option<&str> {
    turn.visit.as_ref().map(|visit| visit.workspace.as_str())
}
