//! The agent CLIs, and their workspaces.

use std::sync::Arc;

use anyhow::Result;
use cos_engine::ports::agent::{Agents, Cli};
use cos_models::{AgentCli, AgentConfig, Workspaces};
use cos_tools::Processes;

use crate::config::{Choice, Config};

pub fn cli(cli: Cli, choice: &Choice) -> Result<AgentCli> {
    let (provider, context_tokens) = (choice.name.into(), choice.provider.context_tokens);
    let config = AgentConfig { provider, cli, command: choice.command()?, context_tokens };
    Ok(AgentCli::new(config, Arc::new(Processes)))
}

pub fn agents(config: &Config) -> Result<Arc<dyn Agents>> {
    // The roster says what is wrong with one that is left out.
    let clis = config.agent_providers().filter_map(|(kind, it)| cli(kind, &it).ok()).collect();
    Ok(Arc::new(Workspaces { clis, workspaces: config.workspaces()? }))
}
