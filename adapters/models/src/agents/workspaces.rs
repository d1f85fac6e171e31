//! The configured CLIs and workspaces, behind the agent port.

use std::sync::Arc;

use cos_engine::{
    ids::ModelName,
    ports::{
        agent::{Agent, Agents, Cli, Workspace},
        model::{ModelError, ModelFault, ProviderState},
    },
    workspace::Visit,
};

use super::{AgentCli, deed::Site, visitor::Visitor};

pub struct Workspaces {
    pub clis: Vec<AgentCli>,
    pub workspaces: Vec<Workspace>,
}

impl Agents for Workspaces {
    fn workspaces(&self) -> &[Workspace] {
        &self.workspaces
    }

    fn has(&self, cli: Cli) -> bool {
        self.clis.iter().any(|AgentCli(it)| it.cli == cli && it.is_present())
    }

    fn agent(
        &self,
        visit: &Visit,
        model: &ModelName,
        session: Option<ProviderState>,
    ) -> Result<Arc<dyn Agent>, ModelError> {
        let unavailable = |message| ModelError::new(ModelFault::Unavailable, message);
        let (name, (provider, own_name)) = (&visit.workspace, parts(model));
        let workspace = self.workspaces.iter().find(|it| it.name == *name && it.folder.is_dir());
        let workspace = workspace.ok_or_else(|| {
            unavailable(format!(
                "the workspace {name} or its folder is gone; check [workspaces] in config.toml"
            ))
        })?;
        let cli = self.clis.iter().find(|cli| cli.0.provider == provider && cli.0.cli.takes_workspaces());
        let AgentCli(installed) = cli.ok_or_else(|| {
            unavailable(format!(
                "{model} cannot work in a workspace; name a provider of kind claude-cli or codex-cli"
            ))
        })?;
        let session = session.filter(|state| parts(&state.model).0 == provider).map(|state| state.opaque);
        let site = Site { visit: visit.clone(), folder: workspace.folder.clone() };
        Ok(Arc::new(Visitor::new(installed.pick(own_name), site, session)))
    }
}

fn parts(model: &ModelName) -> (&str, &str) {
    model.as_str().split_once('/').unwrap_or((model.as_str(), ""))
}
