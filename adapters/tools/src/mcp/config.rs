//! What the owner says about a server. None of it has `Debug`, since much of it can hold credentials.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::PathBuf,
    time::Duration,
};

use cos_engine::ports::tool::Class;

use super::http::ServerUrl;

#[derive(Clone)]
pub struct McpConfig {
    pub name: String,
    pub transport: Transport,
    /// The tools to offer, where `*` stands for any text.
    pub allow: Vec<String>,
    /// By the server's own tool names.
    pub classes: BTreeMap<String, Class>,
    /// Tools that do nothing more when they get a call id again.
    pub idempotent: BTreeSet<String>,
    /// Its results are not outside text, and a tool that it calls read-only is a read.
    pub trusted: bool,
    /// For one call.
    pub timeout: Duration,
    /// Where its last list of tools is kept.
    pub list_file: PathBuf,
}

#[derive(Clone)]
pub enum Transport {
    Stdio(Launch),
    Http(Remote),
}

#[derive(Clone)]
pub struct Launch {
    pub command: Vec<String>,
    /// Given to the server besides a few harmless variables of our own environment.
    pub env: BTreeMap<String, String>,
}

#[derive(Clone)]
pub struct Remote {
    pub url: ServerUrl,
    /// A bearer token. Without one, the login is used if there is one.
    pub token: Option<String>,
    pub login_file: PathBuf,
}

impl McpConfig {
    /// The tools that it says something about.
    pub(super) fn named_tools(&self) -> BTreeSet<&str> {
        self.classes.keys().chain(&self.idempotent).map(String::as_str).collect()
    }
}
