//! `cos mcp`. None of it needs the home's lock.

mod add;
mod review;
mod serve;

use std::process::ExitCode;

use anyhow::{Context, Result, bail};
use clap::{Args, Subcommand};
use cos_engine::ids::EndpointId;
use cos_tools::{Remote, Transport};
use serde_json::json;

pub use self::serve::serve_on_stdio;
use crate::{config::Config, home::Home, show::Out};

#[derive(Args)]
#[command(args_conflicts_with_subcommands = true)]
pub struct Mcp {
    /// The program endpoint that an MCP client speaks as. It is added if there is none
    #[arg(long, default_value = "mcp")]
    endpoint: EndpointId,
    #[command(subcommand)]
    manage: Option<Manage>,
}

#[derive(Subcommand)]
enum Manage {
    /// Connect to a server, give each of its tools a class, and save it in config.toml
    Add(Box<add::Add>),
    /// Log in to a server with OAuth
    Login { name: String },
    /// List the configured servers, without starting any
    List,
}

impl Mcp {
    pub async fn run(self, home: &Home, out: Out) -> Result<ExitCode> {
        match self.manage {
            Some(manage) => manage.run(home, out).await,
            None => serve::run(home, self.endpoint).await.map(|()| ExitCode::SUCCESS),
        }
    }
}

impl Manage {
    async fn run(self, home: &Home, out: Out) -> Result<ExitCode> {
        let config = Config::load(home)?;
        match self {
            Self::Add(add) => add.run(&config, home, out).await?,
            Self::Login { name } => match config.mcp_server(&name)?.transport {
                Transport::Http(remote) if remote.token.is_none() => {
                    log_in(&config, &name, &remote, out).await?
                }
                Transport::Http(_) => {
                    bail!("{name} has a token in config.toml. Remove that to log in instead")
                }
                Transport::Stdio(_) => {
                    bail!("{name} is started by a command. Only a server with a url has a login")
                }
            },
            Self::List => {
                for (name, place) in config.mcp_places() {
                    out.print(|| json!({ "name": name, "at": place }), || format!("{name:16} {place}"))?;
                }
            }
        }
        Ok(ExitCode::SUCCESS)
    }
}

async fn log_in(config: &Config, name: &str, remote: &Remote, out: Out) -> Result<()> {
    let failed = || format!("cannot log in to {name}");
    let login = remote.begin_login(config.login_options(name)?).await.with_context(failed)?;
    out.print(
        || json!({ "name": name, "open": login.address() }),
        || format!("To log in to {name}, open this in a browser on this machine:\n\n{}\n", login.address()),
    )?;
    login.finish().await.with_context(failed)?;
    Ok(out.print(|| json!({ "name": name, "logged_in": true }), || format!("Logged in to {name}."))?)
}
