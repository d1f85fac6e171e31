//! Tools behind the tool port: the built-in ones, and MCP servers.

mod board;
mod builtin;
mod calendar;
mod dashboard;
mod folders;
pub mod limits;
mod mcp;
mod memory;
mod page;
mod process;
mod schema;
mod shell;
#[cfg(test)]
mod testing;
mod weather;
mod web;

use std::sync::Arc;

use async_trait::async_trait;
use cos_engine::ports::board::Board;
use cos_engine::{
    broker::Permit,
    ids::{CallId, ToolName},
    ports::tool::{Outcome, Tool, ToolOutcome, Toolbox, Unbound},
};
use parking_lot::Mutex;
use tokio::time::{Instant, timeout_at};

use crate::mcp::Server;
pub use crate::mcp::{
    AuthError, CALL_ID_KEY, Launch, Listed, LoginOptions, McpConfig, PendingLogin, Remote, ServerUrl,
    Transport,
};
pub use crate::{
    board::{BoardConfig, is_project},
    builtin::{Builtin, BuiltinConfig, handling},
    calendar::{Calendars, DavConfig, Location},
    folders::{FilesConfig, Grant, NotesFiling},
    memory::{Library, MemoryConfig},
    process::Processes,
    shell::ShellConfig,
    weather::{OpenMeteo, WeatherConfig},
    web::{SearchConfig, WebConfig},
};

/// Dropping it stops the servers too, without waiting for them.
pub struct Tools {
    builtin: Builtin,
    servers: Vec<Server>,
    ready_by: Instant,
    offer: Mutex<Offer>,
    validator: schema::Validator,
}

/// All tools, and the servers' lists that they were put together from.
struct Offer {
    lists: Vec<Arc<[Tool]>>,
    all: Arc<[Tool]>,
}

impl Offer {
    fn new(builtin: &Builtin, lists: Vec<Arc<[Tool]>>) -> Self {
        let own = builtin.tools().filter(|tool| !is_listed(&lists, &tool.name));
        let all = own.chain(lists.iter().flat_map(|list| list.iter().cloned())).collect();
        Self { lists, all }
    }
}

/// A server that the owner has named `memory` or `tasks` keeps its own tools.
fn is_listed(lists: &[Arc<[Tool]>], name: &ToolName) -> bool {
    lists.iter().flat_map(|list| list.iter()).any(|tool| tool.name == *name)
}

impl Tools {
    /// Returns at once; the servers start in the background.
    pub fn start(builtin: Builtin, servers: Vec<McpConfig>) -> Self {
        let servers: Vec<_> = servers.into_iter().map(Server::start).collect();
        Self {
            ready_by: Instant::now() + limits::READY_WAIT,
            offer: Mutex::new(Offer::new(&builtin, servers.iter().map(Server::tools).collect())),
            builtin,
            servers,
            validator: schema::Validator::default(),
        }
    }

    async fn call(&self, call: CallId, tool: &ToolName, arguments: &str) -> ToolOutcome {
        let (source, _) = tool.parts();
        match self.servers.iter().find(|server| server.name() == source) {
            Some(server) => server.call(call, tool, arguments).await,
            None => no_such_tool(),
        }
    }
}

#[async_trait]
impl Toolbox for Tools {
    async fn ready(&self) {
        for server in &self.servers {
            if timeout_at(self.ready_by, server.tried()).await.is_err() {
                break;
            }
        }
    }

    fn tools(&self) -> Arc<[Tool]> {
        let mut offer = self.offer.lock();
        let lists: Vec<_> = self.servers.iter().map(Server::tools).collect();
        if !offer.lists.iter().zip(&lists).all(|(old, new)| Arc::ptr_eq(old, new)) {
            *offer = Offer::new(&self.builtin, lists);
        }
        offer.all.clone()
    }

    async fn reach(&self, tool: &ToolName) {
        if let Some(server) = self.servers.iter().find(|server| server.name() == tool.parts().0) {
            server.reach(tool).await;
        }
    }

    async fn run(&self, permit: Permit) -> ToolOutcome {
        let is_shadowed = is_listed(&self.offer.lock().lists, permit.tool());
        if !is_shadowed && let Some(outcome) = self.builtin.call(permit.tool(), (&permit).into()).await {
            return outcome;
        }
        self.call(permit.call(), permit.tool(), permit.arguments()).await
    }

    fn objection(&self, schema: &str, arguments: &serde_json::Value) -> Option<String> {
        self.validator.objection(schema, arguments)
    }

    fn problems(&self) -> Vec<String> {
        self.servers.iter().filter_map(Server::problem).chain(self.builtin.problems.iter().cloned()).collect()
    }

    fn unbound(&self) -> Vec<Unbound> {
        self.builtin.unbound().chain(self.servers.iter().flat_map(Server::unbound)).collect()
    }

    fn board(&self) -> Option<Arc<dyn Board>> {
        self.builtin.board.clone().map(|board| board as _)
    }

    async fn shut_down(&self) {
        self.servers.iter().for_each(Server::stop);
        self.builtin.shut_down().await;
        for server in &self.servers {
            server.stopped().await;
        }
    }
}

fn no_such_tool() -> ToolOutcome {
    ToolOutcome::trusted(Outcome::Failed, "There is no such tool. Use one of the tools on offer.")
}
