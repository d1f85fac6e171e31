//! MCP servers, on stdio or streamable HTTP.

mod call;
mod config;
mod http;
mod listing;
mod memory;
mod oauth;
mod propose;
mod session;
mod supervisor;
#[cfg(test)]
mod tests;

use std::{sync::Arc, time::Instant};

use cos_engine::{
    ids::{CallId, ToolName},
    ports::tool::{Class, Outcome, Tool, ToolOutcome, Unbound},
};
use rmcp::{Peer, RoleClient};
use tokio::{
    sync::{Notify, watch},
    time::timeout,
};
use tokio_util::sync::CancellationToken;

pub use self::{
    call::CALL_ID_KEY,
    config::{Launch, McpConfig, Remote, Transport},
    http::{ServerUrl, client_for, root_cause},
    listing::Listed,
    oauth::{AuthError, LoginOptions, PendingLogin},
};
use self::{http::UsedTokens, supervisor::Supervisor};
use crate::{
    limits::{RETRY_FOR_A_CALL, STARTING_WAIT},
    no_such_tool,
};

#[derive(Default)]
struct Status {
    link: Link,
    /// Its last list, from this run of cos or an earlier one.
    listed: Option<Vec<Listed>>,
    /// They stay on offer while the server is down, so that prompts stay the same.
    tools: Arc<[Tool]>,
    /// Why its list could not be kept for the next start.
    unkept: Option<String>,
}

#[derive(Default)]
enum Link {
    #[default]
    Starting,
    Up(Peer<RoleClient>),
    Down(String),
}

impl Status {
    fn is_starting(&self) -> bool {
        matches!(self.link, Link::Starting)
    }
}

pub struct Server {
    config: Arc<McpConfig>,
    /// It closes when the supervisor has ended.
    status: watch::Receiver<Status>,
    tokens: UsedTokens,
    /// Cuts the pause before its next start short.
    wanted: Arc<Notify>,
    stop: CancellationToken,
}

impl McpConfig {
    /// Connects once, for the server's tools or a sentence on why it is down.
    pub async fn list_tools(&self) -> Result<Vec<Listed>, String> {
        let server = Server::start(self.clone());
        server.wait_while(Status::is_starting).await;
        let listed = server.outage().map_or_else(|| Ok(server.status.borrow().listed.clone()), Err);
        server.stop();
        server.stopped().await;
        listed.map(Option::unwrap_or_default)
    }
}

impl Server {
    pub fn start(config: McpConfig) -> Self {
        let (publisher, status) = watch::channel(Status::default());
        let server = Self {
            config: Arc::new(config),
            status,
            tokens: UsedTokens::default(),
            wanted: Arc::default(),
            stop: CancellationToken::new(),
        };
        let supervisor = Supervisor {
            config: server.config.clone(),
            status: publisher,
            tokens: server.tokens.clone(),
            wanted: server.wanted.clone(),
            stop: server.stop.clone(),
            since: Instant::now(),
        };
        supervisor.spawn();
        server
    }

    pub fn name(&self) -> &str {
        &self.config.name
    }

    pub fn tools(&self) -> Arc<[Tool]> {
        self.status.borrow().tools.clone()
    }

    /// Resolves once its tools are known, if only from an earlier run, or its first start has failed.
    pub async fn tried(&self) {
        self.wait_while(|status| status.is_starting() && status.listed.is_none()).await;
    }

    pub fn problem(&self) -> Option<String> {
        self.outage().or_else(|| {
            let status = self.status.borrow();
            let missing = listing::missing(&self.config, status.listed.as_deref()?);
            let problem = match missing.join(" or ") {
                names if names.is_empty() => {
                    format!("works, but its list cannot be kept: {}", status.unkept.as_ref()?)
                }
                names => format!("offers no tool named {names}: check the spelling in config.toml"),
            };
            Some(self.sentence(&problem))
        })
    }

    pub fn unbound(&self) -> Vec<Unbound> {
        let outage = self.outage();
        let status = self.status.borrow();
        let listed = status.listed.as_deref().unwrap_or_default();
        let Some(outage) = outage.filter(|_| listed.is_empty()) else {
            return listing::unbound(&self.config, listed);
        };
        let reason = format!("The server has not come up yet. {outage}");
        let names = ["*"].into_iter().chain(self.config.named_tools());
        names.map(|name| Unbound { name: ToolName::new(self.name(), name), reason: reason.clone() }).collect()
    }

    /// A read waits only for a first start. A write may have been approved, so it also waits out a restart.
    pub async fn reach(&self, tool: &ToolName) {
        let is_write = self.tools().iter().any(|it| it.name == *tool && it.traits.class != Class::Read);
        let is_awaited = |status: &Status| match status.link {
            Link::Starting => true,
            Link::Down(_) => is_write,
            Link::Up(_) => false,
        };
        let deadline = Instant::now() + STARTING_WAIT;
        while timeout(RETRY_FOR_A_CALL, self.wait_while(is_awaited)).await.is_err()
            && Instant::now() < deadline
        {
            self.wanted.notify_waiters();
        }
    }

    pub async fn call(&self, call: CallId, tool: &ToolName, arguments: &str) -> ToolOutcome {
        let not_done = |why: &str| {
            ToolOutcome::trusted(Outcome::Failed, self.sentence(&format!("{why}, so nothing was done")))
        };
        if self.status.borrow().is_starting() {
            return not_done("is still starting");
        }
        let Some(peer) = self.peer() else { return not_done("is not running") };
        if !self.tools().iter().any(|offered| offered.name == *tool) {
            return no_such_tool();
        }
        let outcome = call::send(&peer, &self.config, call, tool.parts().1, arguments).await;
        ToolOutcome { text: self.tokens.remove_from(outcome.text), ..outcome }
    }

    pub fn stop(&self) {
        self.stop.cancel();
    }

    pub async fn stopped(&self) {
        self.wait_while(|_| true).await;
    }

    /// The supervisor's end ends the wait too.
    async fn wait_while(&self, holds: impl Fn(&Status) -> bool) {
        let mut status = self.status.clone();
        while holds(&status.borrow_and_update()) && status.changed().await.is_ok() {}
    }

    fn peer(&self) -> Option<Peer<RoleClient>> {
        match &self.status.borrow().link {
            Link::Up(peer) if !peer.is_transport_closed() => Some(peer.clone()),
            _ => None,
        }
    }

    fn outage(&self) -> Option<String> {
        match &self.status.borrow().link {
            Link::Starting => Some(self.sentence("is still starting")),
            Link::Down(cause) => Some(self.sentence(&format!("is down: {cause}"))),
            Link::Up(_) => None,
        }
    }

    /// A server's own words can end up on a terminal.
    fn sentence(&self, predicate: &str) -> String {
        let sentence = format!("The MCP server {} {predicate}.", self.name());
        self.tokens.remove_from(sentence).replace(char::is_control, " ")
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.stop();
    }
}
