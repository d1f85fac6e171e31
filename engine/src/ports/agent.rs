//! The agent port: the owner's agent CLIs, and the workspaces where they keep their own tools.

use std::{path::PathBuf, sync::Arc};

use async_trait::async_trait;

use super::{
    model::{Model, ModelError, ProviderState},
    tool::ToolOutcome,
};
use crate::{broker::Permit, ids::ModelName, workspace::Visit};

pub trait Agents: Send + Sync {
    fn workspaces(&self) -> &[Workspace];

    /// Whether one is configured, and its program is there.
    fn has(&self, cli: Cli) -> bool;

    /// The agent of one turn. Making it does no I/O, and dropping it ends its processes.
    fn agent(
        &self,
        visit: &Visit,
        model: &ModelName,
        session: Option<ProviderState>,
    ) -> Result<Arc<dyn Agent>, ModelError>;
}

/// Its completions' calls are the uses of its own tools, which it holds back until it is told.
#[async_trait]
pub trait Agent: Model {
    /// Whether it runs commands in a read-only sandbox, and tells of them only afterwards.
    fn looks_unasked(&self) -> bool;

    /// Lets it do exactly what the permit names, and waits for its report. Dropping the future ends it.
    async fn perform(&self, permit: Permit) -> ToolOutcome;
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::Display)]
pub enum Cli {
    #[strum(serialize = "Claude Code")]
    Claude,
    Codex,
    #[strum(serialize = "Cursor Agent")]
    Cursor,
}

impl Cli {
    /// Whether its edits and commands can be held at a gate.
    pub fn takes_workspaces(self) -> bool {
        self != Self::Cursor
    }
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Workspace {
    pub name: String,
    /// With no link in it.
    pub folder: PathBuf,
    /// Who works there, unless a turn names another.
    pub model: ModelName,
    /// The model slots of the glasses whose queries go there.
    pub slots: Vec<String>,
}
