//! MCP servers on stdio.

mod call;
mod session;
mod supervisor;
#[cfg(test)]
mod tests;

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
    time::Duration,
};

use cos_engine::{
    ids::{CallId, ToolName},
    ports::tool::{Class, Outcome, Tool, ToolOutcome},
};
use rmcp::{Peer, RoleClient};
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

pub use self::call::CALL_ID_KEY;
use self::supervisor::Supervisor;
use crate::no_such_tool;

/// It has no `Debug`, since `command` and `env` can hold credentials.
#[derive(Clone)]
pub struct McpConfig {
    pub name: String,
    pub command: Vec<String>,
    /// Given to the server besides a few harmless variables of our own environment.
    pub env: BTreeMap<String, String>,
    /// By the server's own tool names. Any other tool is `Execute`, whatever its annotations claim.
    pub classes: BTreeMap<String, Class>,
    /// Tools that do nothing more when they get a call id again.
    pub idempotent: BTreeSet<String>,
    /// Its results are not outside text.
    pub trusted: bool,
    /// For one call.
    pub timeout: Duration,
}

#[derive(Default)]
struct Status {
    link: Link,
    /// They stay on offer while the server is down, so that prompts stay the same.
    tools: Arc<[Tool]>,
}

#[derive(Default)]
enum Link {
    #[default]
    Starting,
    Up(Peer<RoleClient>),
    Down(String),
}

pub struct Server {
    config: Arc<McpConfig>,
    /// It closes when the supervisor has ended.
    status: watch::Receiver<Status>,
    stop: CancellationToken,
}

impl Server {
    pub fn start(config: McpConfig) -> Self {
        let (publisher, status) = watch::channel(Status::default());
        let (config, stop) = (Arc::new(config), CancellationToken::new());
        Supervisor { config: config.clone(), status: publisher, stop: stop.clone() }.spawn();
        Self { config, status, stop }
    }

    pub fn name(&self) -> &str {
        &self.config.name
    }

    pub fn tools(&self) -> Arc<[Tool]> {
        self.status.borrow().tools.clone()
    }

    /// Resolves once its first start has worked or failed.
    pub async fn tried(&self) {
        let mut status = self.status.clone();
        while matches!(status.borrow_and_update().link, Link::Starting) && status.changed().await.is_ok() {}
    }

    pub fn problem(&self) -> Option<String> {
        let status = self.status.borrow();
        let problem = match &status.link {
            Link::Starting => "is still starting".to_owned(),
            Link::Down(cause) => format!("is down: {cause}"),
            Link::Up(_) => self.missing_tools(&status.tools)?,
        };
        // A server's own words can end up on a terminal.
        Some(format!("The MCP server {} {problem}.", self.name()).replace(char::is_control, " "))
    }

    pub async fn call(&self, call: CallId, tool: &ToolName, arguments: &str) -> ToolOutcome {
        let Some(peer) = self.peer() else {
            let text = format!("The MCP server {} is not running, so nothing was done.", self.name());
            return ToolOutcome::trusted(Outcome::Failed, text);
        };
        if !self.tools().iter().any(|offered| offered.name == *tool) {
            return no_such_tool();
        }
        call::send(&peer, &self.config, call, tool.parts().1, arguments).await
    }

    pub fn stop(&self) {
        self.stop.cancel();
    }

    pub async fn stopped(&self) {
        let mut status = self.status.clone();
        while status.changed().await.is_ok() {}
    }

    fn peer(&self) -> Option<Peer<RoleClient>> {
        match &self.status.borrow().link {
            Link::Up(peer) if !peer.is_transport_closed() => Some(peer.clone()),
            _ => None,
        }
    }

    fn missing_tools(&self, offered: &[Tool]) -> Option<String> {
        let named: BTreeSet<_> = self.config.classes.keys().chain(&self.config.idempotent).collect();
        let is_missing = |name: &&str| !offered.iter().any(|tool| tool.name.parts().1 == *name);
        let missing: Vec<_> = named.into_iter().map(String::as_str).filter(is_missing).collect();
        (!missing.is_empty()).then(|| {
            format!("offers no tool named {}: check the spelling in config.toml", missing.join(" or "))
        })
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.stop();
    }
}
