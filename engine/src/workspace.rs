//! A workspace: a folder in which an agent CLI works with its own tools. Each use of one is a call of
//! `workspace.*`, so it passes the broker like any other.

use serde::{Deserialize, Serialize};

use crate::{
    arguments::Path,
    driver::Folded,
    ids::ToolName,
    journal::Records,
    limits,
    log::LogError,
    policy::Handling,
    ports::{
        model::ProviderState,
        tool::{Class, Prominence, Tool, Traits},
    },
    prompt::Outfit,
    turn::{State, Turn},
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

/// Writes in one workspace take turns, and a standing rule has to pin the workspace and the target.
pub fn handling() -> [(ToolName, Handling); 2] {
    [(EDIT_TOOL, "path"), (RUN_TOOL, "command")].map(|(tool, target)| {
        let (workspace, target) = (Path::from("workspace"), Path::from(target));
        let touches = Some(vec![workspace.clone()]);
        (
            tool,
            Handling { destination: vec![workspace, target], touches, echoes: true, ..Handling::default() },
        )
    })
}

/// The agent's own session that `turn` goes on with: the one that it began, or else that of the turn before.
/// With none, the agent is told the history instead.
pub fn session(log: &dyn Records, turn: &Turn) -> Result<Option<ProviderState>, LogError> {
    if let Some(own) = last_state(turn) {
        return Ok(Some(own.clone()));
    }
    let (place, _) = turn.place.unwrap_or_default();
    let (mut previous, mut session) = (place.previous, None);
    // A session ends at a multiple of the limit, so that all of its turns can be looked at.
    for _ in 0..place.position % limits::TURNS_PER_AGENT_SESSION {
        let Some(id) = previous else { break };
        let earlier = Folded::<Turn>::load(log, id)?.state;
        previous = earlier.place.and_then(|(place, _)| place.previous);
        let is_forgotten = earlier.accepted.as_ref().is_none_or(|accepted| accepted.request.is_none());
        let is_elsewhere = workspace_of(&earlier) != workspace_of(turn);
        match (last_state(&earlier), &session) {
            _ if is_elsewhere => break,
            // The agent would remember what the owner has erased.
            _ if is_forgotten => return Ok(None),
            // One that waits still uses its session, and one that was stopped would be taken up again.
            (_, None) if earlier.state() != State::Completed => break,
            (Some(state), None) => session = Some(state.clone()),
            (Some(state), Some(latest)) if state != latest => break,
            _ => {}
        }
    }
    Ok(session)
}

fn last_state(turn: &Turn) -> Option<&ProviderState> {
    turn.rounds.iter().rev().find_map(|round| round.output.as_ref()?.state.as_ref())
}

fn workspace_of(turn: &Turn) -> Option<&str> {
    turn.visit.as_ref().map(|visit| visit.workspace.as_str())
}
