//! `[mcp.NAME]`: a server whose tools the model may call.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::PathBuf,
    time::Duration,
};

use anyhow::{Context, Result, anyhow, bail, ensure};
use cos_engine::ports::tool::Class;
use cos_tools::{Launch, LoginOptions, McpConfig, Remote, ServerUrl, Transport};
use serde::{Deserialize, de::IgnoredAny};

use super::{Config, Source, Wait, is_plain_name, secret::Secret, secret_variable};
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
    token_env: Option<String>,
    token_file: Option<PathBuf>,
    token_command: Option<Vec<String>>,
    /// Only here so that it can be refused with advice.
    token: Option<IgnoredAny>,
    oauth: Option<OAuth>,
    allow: Option<Vec<String>>,
    pub(super) classes: BTreeMap<String, Class>,
    idempotent: BTreeSet<String>,
    trusted: bool,
    timeout: Option<Wait>,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct OAuth {
    client_id: Option<String>,
    client_secret_env: Option<String>,
    scopes: Vec<String>,
    port: u16,
}

impl Config {
    /// Adds the credentials that the servers are given to `secrets`.
    pub fn mcp_servers(&self, secrets: &mut Vec<String>) -> Result<Vec<McpConfig>> {
        let names = self.keys.mcp.keys();
        names.map(|name| self.with_mcp(name, |mcp| mcp.server(name, &self.source, secrets))).collect()
    }

    pub fn mcp_server(&self, name: &str) -> Result<McpConfig> {
        self.with_mcp(name, |mcp| mcp.server(name, &self.source, &mut Vec::new()))
    }

    /// Each server's name, and its program or its origin. The rest of either can hold a credential.
    pub fn mcp_places(&self) -> impl Iterator<Item = (&String, String)> {
        self.keys.mcp.iter().map(|(name, mcp)| {
            let Mcp { url, command, .. } = mcp.get_ref();
            let url = url.as_ref().and_then(|url| url.parse::<ServerUrl>().ok());
            let origin = url.map(|url| url.origin().ascii_serialization());
            (name, origin.or_else(|| command.first().cloned()).unwrap_or_default())
        })
    }

    pub fn login_options(&self, name: &str) -> Result<LoginOptions> {
        self.with_mcp(name, |mcp| {
            let OAuth { client_id, client_secret_env, scopes, port } = mcp.oauth.clone().unwrap_or_default();
            ensure!(
                client_id.is_some() || client_secret_env.is_none(),
                "a client's secret needs its client_id"
            );
            let client_secret = client_secret_env.as_deref().map(secret_variable).transpose()?;
            Ok(LoginOptions { client_id, client_secret, scopes, port })
        })
    }

    fn with_mcp<T>(&self, name: &str, read: impl FnOnce(&Mcp) -> Result<T>) -> Result<T> {
        let absent = || format!("{} has no [mcp.{name}]. `cos mcp add` adds one", self.source.path.display());
        let mcp = self.keys.mcp.get(name).with_context(absent)?;
        if self.has_builtin(name) {
            let problem = format!("the built-in tools of [{name}] have this name; give the server another");
            return Err(self.source.fault(mcp.span(), problem));
        }
        read(mcp.get_ref())
            .map_err(|problem| self.source.fault(mcp.span(), format!("MCP server {name}: {problem:#}")))
    }
}

impl Mcp {
    fn server(&self, name: &str, source: &Source, secrets: &mut Vec<String>) -> Result<McpConfig> {
        ensure!(
            is_plain_name(name) && !["notes", "owner", "tools"].contains(&name),
            "its name must be 1 to 32 letters, digits, _ and -, and not `notes`, `owner` or `tools`"
        );
        ensure!(
            self.token.is_none(),
            "keep the token out of this file: use token_env, token_file or token_command"
        );
        let transport = match (&self.url, self.command.is_empty()) {
            (None, false) => Transport::Stdio(self.launch(secrets)?),
            (Some(url), true) => {
                let remote = self.remote(url, name, source)?;
                secrets.extend(remote.token.clone());
                Transport::Http(remote)
            }
            _ => bail!("it needs either a command, such as command = [\"python3\", \"phone.py\"], or a url"),
        };
        Ok(McpConfig {
            name: name.into(),
            transport,
            allow: self.allow.clone().unwrap_or_else(|| vec!["*".into()]),
            classes: self.classes.clone(),
            idempotent: self.idempotent.clone(),
            trusted: self.trusted,
            timeout: self.timeout.map_or(DEFAULT_TIMEOUT, |Wait(timeout)| timeout),
            list_file: source.home.mcp_tool_list(name),
        })
    }

    pub(super) fn secret(&self) -> Secret<'_> {
        Secret {
            noun: "token",
            variable: self.token_env.as_deref(),
            file: self.token_file.as_deref(),
            command: self.token_command.as_deref(),
        }
    }

    fn ways_to_authorize(&self) -> usize {
        self.secret().places() + usize::from(self.oauth.is_some())
    }

    fn remote(&self, url: &str, name: &str, source: &Source) -> Result<Remote> {
        ensure!(
            self.env.is_empty() && self.secret_env.is_empty(),
            "env and secret_env are only for a server with a command"
        );
        ensure!(
            self.ways_to_authorize() <= 1,
            "give only one of token_env, token_file, token_command and oauth"
        );
        let url = url.parse().map_err(|problem| anyhow!("its url {problem}"))?;
        // People copy the header's whole value.
        let token = self.secret().read_bearer(source)?;
        Ok(Remote { url, token, login_file: source.home.mcp_login(name) })
    }

    fn launch(&self, secrets: &mut Vec<String>) -> Result<Launch> {
        ensure!(
            self.ways_to_authorize() == 0,
            "a token or oauth is only for a server with a url; use secret_env"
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
        Ok(Launch { command: self.command.iter().map(expand).collect::<Result<_>>()?, env })
    }
}
