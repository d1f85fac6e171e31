//! `[mcp.NAME]`: a server whose tools the model may call.

use std::{
    collections::{BTreeMap, BTreeSet},
    time::Duration,
};

use anyhow::{Result, ensure};
use cos_engine::ports::tool::Class;
use cos_tools::McpConfig;
use serde::Deserialize;

use super::{Config, Wait, is_plain_name, secret_variable};
use crate::home::expand_tilde;

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(60);
/// A variable with one of these in its name is taken for a credential, even when it is written in the file.
const SECRET_WORDS: [&str; 4] = ["KEY", "TOKEN", "SECRET", "PASSWORD"];

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct Mcp {
    command: Vec<String>,
    url: Option<String>,
    env: BTreeMap<String, String>,
    secret_env: Vec<String>,
    pub(super) classes: BTreeMap<String, Class>,
    idempotent: BTreeSet<String>,
    trusted: bool,
    timeout: Option<Wait>,
}

impl Config {
    /// Adds the credentials that the servers are given to `secrets`.
    pub fn mcp_servers(&self, secrets: &mut Vec<String>) -> Result<Vec<McpConfig>> {
        let servers = self.keys.mcp.iter().map(|(name, mcp)| {
            let server = mcp.get_ref().server(name, secrets);
            server.map_err(|problem| self.source.fault(mcp.span(), format!("MCP server {name}: {problem}")))
        });
        servers.collect()
    }
}

impl Mcp {
    fn server(&self, name: &str, secrets: &mut Vec<String>) -> Result<McpConfig> {
        ensure!(
            is_plain_name(name) && name != "notes",
            "its name must be 1 to 32 letters, digits, _ and -, and not `notes`"
        );
        ensure!(
            self.url.is_none(),
            "this version starts servers by `command`, and cannot reach one by `url`"
        );
        ensure!(
            !self.command.is_empty(),
            "it needs a command, such as command = [\"python3\", \"phone.py\"]"
        );

        let mut env = self.env.clone();
        let is_secret =
            |variable: &str| variable.to_uppercase().split('_').any(|word| SECRET_WORDS.contains(&word));
        secrets
            .extend(env.iter().filter(|(variable, _)| is_secret(variable)).map(|(_, value)| value.clone()));
        for variable in &self.secret_env {
            let value = secret_variable(variable)?;
            secrets.push(value.clone());
            env.insert(variable.clone(), value);
        }
        let expand = |word: &String| Ok(expand_tilde(word.as_ref())?.to_string_lossy().into_owned());
        Ok(McpConfig {
            name: name.into(),
            command: self.command.iter().map(expand).collect::<Result<_>>()?,
            env,
            classes: self.classes.clone(),
            idempotent: self.idempotent.clone(),
            trusted: self.trusted,
            timeout: self.timeout.map_or(DEFAULT_TIMEOUT, |Wait(timeout)| timeout),
        })
    }
}
