use std::path::{self, Component, Path};

use anyhow::{Context, Error, Result, ensure};
use clap::{ArgGroup, Args};
use cos_tools::{Listed, McpConfig, Transport};
use serde::Serialize;
use serde_json::json;
use toml::{Table, Value};

use super::{log_in, review::Review};
use crate::{config::Config, home::Home, show::Out};

#[derive(Args)]
pub struct Add {
    /// Its tools will be NAME.tool
    name: String,
    /// Accept the proposed classes without asking
    #[arg(long)]
    yes: bool,
    #[command(flatten)]
    settings: Settings,
}

/// The keys of its section.
#[derive(Args, Serialize)]
#[command(group = ArgGroup::new("place").required(true).args(["url", "command"]))]
struct Settings {
    /// Its address, for a server on streamable HTTP
    #[arg(long)]
    url: Option<String>,
    /// The variable that holds its bearer token
    #[arg(long, value_name = "VARIABLE", conflicts_with = "command")]
    token_env: Option<String>,
    /// The file that holds its bearer token
    #[arg(long, value_name = "FILE", conflicts_with_all = ["command", "token_env"], value_parser = absolute)]
    token_file: Option<String>,
    /// An OAuth client that you have registered there
    #[arg(long, value_name = "ID", conflicts_with = "command")]
    #[serde(skip)]
    client_id: Option<String>,
    /// A variable to pass on to its command, as a credential
    #[arg(long, value_name = "VARIABLE", conflicts_with = "url")]
    secret_env: Option<Vec<String>>,
    /// Offer only tools that fit a pattern, such as 'search_*'
    #[arg(long, value_name = "PATTERN")]
    allow: Option<Vec<String>>,
    /// The program that is the server, and its arguments
    #[arg(last = true, value_parser = anchored)]
    command: Option<Vec<String>>,
}

impl Add {
    pub async fn run(self, config: &Config, home: &Home, out: Out) -> Result<()> {
        let (name, path) = (&self.name, home.config());
        ensure!(
            config.mcp_places().all(|(taken, _)| taken != name),
            "{} already has [mcp.{name}]. Edit that, or choose another name",
            path.display()
        );
        let draft = config.with_section(&self.section(None)?)?;
        let server = draft.mcp_server(name)?;
        let mut review = Review::new(&server, self.connect(&draft, &server, out).await?);

        let is_accepted = if out.is_interactive() && !self.yes {
            ensure!(review.ask(out).await?, "nothing was saved");
            true
        } else {
            if !out.is_json {
                review.show(out)?;
            }
            self.yes
        };
        let section = self.section(Some(review.classes()))?;
        if is_accepted {
            // The owner may have edited the file meanwhile.
            Config::load(home)?.with_section(&section)?.save()?;
        }
        let words = || match is_accepted {
            true => {
                format!("Saved in {}. If `cos serve` is running, restart it to use {name}.", path.display())
            }
            false => {
                format!("{section}\nNothing was saved. To save this, run it at a terminal or with --yes.")
            }
        };
        let json =
            || json!({ "name": name, "tools": review.json(), "saved": is_accepted, "section": section });
        Ok(out.print(json, words)?)
    }

    async fn connect(&self, draft: &Config, server: &McpConfig, out: Out) -> Result<Vec<Listed>> {
        let name = &self.name;
        if let Transport::Http(remote) = &server.transport
            && remote.needs_login().await.with_context(|| format!("cannot connect to {name}"))?
        {
            ensure!(
                self.yes || out.is_interactive(),
                "{name} needs a login or a token. Run this at a terminal, or give --yes, --token-env or --token-file"
            );
            log_in(draft, name, remote, out).await?;
        }
        if out.is_interactive() {
            aside!("Connecting to {name}...");
        }
        server.list_tools().await.map_err(Error::msg)
    }

    fn section(&self, classes: Option<Table>) -> Result<String> {
        let within = |key: &str, value: Value| Value::Table(Table::from_iter([(key.into(), value)]));
        let mut keys = Table::try_from(&self.settings)?;
        keys.extend(classes.map(|classes| ("classes".into(), classes.into())));
        keys.extend(
            self.settings.client_id.clone().map(|id| ("oauth".into(), within("client_id", id.into()))),
        );
        Ok(toml::to_string(&within("mcp", within(&self.name, keys.into())))?)
    }
}

/// cos may later be started from any folder, so a word that is a path from this one is made absolute.
fn anchored(word: &str) -> Result<String> {
    let path = Path::new(word);
    let is_dotted = matches!(path.components().next(), Some(Component::CurDir | Component::ParentDir));
    let is_path = is_dotted || (path.is_relative() && word.contains(['.', '/']) && path.exists());
    if is_path { absolute(word) } else { Ok(word.into()) }
}

fn absolute(path: &str) -> Result<String> {
    Ok(path::absolute(path)?.to_str().context("this folder's path is not text")?.into())
}
