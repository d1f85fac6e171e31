//! The agents of the turns that work in a workspace.

use std::{collections::HashMap, sync::Arc};

use cos_engine::{
    broker::{Broker, Permit},
    driver::Folded,
    ids::TurnId,
    policy::Stance,
    ports::{
        agent::{Agent, Cli, Workspace},
        model::{ModelError, ModelFault, Wanted},
        tool::{Class, Outcome, Tool, ToolOutcome},
    },
    refusal::Refusal,
    turn::Turn,
    workspace,
};
use parking_lot::Mutex;

use crate::{Runtime, core::Core, directory::Caller};

/// Each stays from its turn's first round or call in this process to the turn's end.
pub type Visitors = Mutex<HashMap<TurnId, Arc<dyn Agent>>>;

impl Core {
    pub fn workspaces(&self) -> &[Workspace] {
        self.ports.agents.as_ref().map_or(&[], |agents| agents.workspaces())
    }

    /// Only a turn in a workspace has them, but policy and rules may name them.
    pub fn workspace_tools(&self) -> Vec<Tool> {
        workspace::tools().filter(|_| !self.workspaces().is_empty()).collect()
    }

    /// Nothing for a turn with no workspace.
    pub fn agent(&self, turn: &Turn) -> Result<Option<Arc<dyn Agent>>, ModelError> {
        let (Some(visit), Some(Wanted::Named(model))) = (&turn.visit, &turn.wanted) else { return Ok(None) };
        if let Some(agent) = self.visitors.lock().get(&turn.id) {
            return Ok(Some(agent.clone()));
        }
        let agents = self.ports.agents.as_ref().ok_or_else(|| unavailable("no workspace is configured"))?;
        let agent = agents.agent(visit, model, workspace::session(&*self.log, turn).map_err(unavailable)?)?;
        self.visitors.lock().insert(turn.id, agent.clone());
        Ok(Some(agent))
    }

    /// One that looks unasked cannot be refused a look, so it gets no round when a look would be refused.
    pub async fn agent_for_round(
        self: &Arc<Self>,
        turn: &Turn,
    ) -> Result<Option<Arc<dyn Agent>>, ModelError> {
        let agent = self.agent(turn)?;
        if !agent.as_ref().is_some_and(|agent| agent.looks_unasked()) {
            return Ok(agent);
        }
        let is_halted = self.watch::<Broker, _>((), |broker| Some(broker.state.halt.is_some()));
        let why = match self.settings.policy.stance(&workspace::LOOKED_TOOL, Class::Read) {
            Stance::Allow if !is_halted.await.map_err(unavailable)? => return Ok(agent),
            Stance::Allow => "actions are halted; ask again after `cos resume`",
            _ => "the policy does not allow workspace.looked; allow it, or use Claude Code",
        };
        Err(unavailable(format!("this agent runs commands that read without asking, and {why}")))
    }

    /// Ends the processes of a turn that will not go on.
    pub fn see_off(&self, turn: &Turn) {
        if turn.visit.is_some() && (turn.ended.is_some() || turn.cancelled_by.is_some()) {
            self.visitors.lock().remove(&turn.id);
        }
    }

    pub async fn run_in_workspace(&self, permit: Permit) -> ToolOutcome {
        let turn = Folded::<Turn>::load(&*self.log, permit.call().turn).map_err(unavailable);
        match turn.and_then(|turn| self.agent(&turn.state)?.ok_or_else(|| unavailable("it has no workspace")))
        {
            Ok(agent) => agent.perform(permit).await,
            Err(cause) => ToolOutcome::trusted(Outcome::Failed, format!("It did not run: {cause}")),
        }
    }
}

impl Runtime {
    /// Only the owner's own devices may use one, or know of one: it shows the owner's files.
    pub fn workspaces(&self, caller: &Caller) -> Result<&[Workspace], Refusal> {
        caller.require(caller.rights.is_the_owner(), "use a workspace")?;
        Ok(self.core.workspaces())
    }

    pub fn has_agent(&self, cli: Cli) -> bool {
        self.core.ports.agents.as_ref().is_some_and(|agents| agents.has(cli))
    }

    pub(crate) fn workspace(&self, caller: &Caller, name: &str) -> Result<&Workspace, Refusal> {
        let known = self.workspaces(caller)?;
        let names = || known.iter().map(|it| it.name.as_str()).collect::<Vec<_>>().join(", ");
        let found = known.iter().find(|it| it.name.eq_ignore_ascii_case(name.trim()));
        found.ok_or_else(|| Refusal::UnknownWorkspace(if known.is_empty() { "none".into() } else { names() }))
    }
}

fn unavailable(cause: impl ToString) -> ModelError {
    ModelError::new(ModelFault::Unavailable, cause.to_string())
}
