use std::{fs, process::ExitCode};

use anyhow::{Context, Result};
use clap::{Args, Subcommand, ValueEnum};
use cos_engine::{
    endpoint::Token,
    ids::EndpointId,
    log::{At, files},
};
use cos_proto::v1;
use serde_json::json;

use super::pair;
use crate::{
    client::Client,
    home::Home,
    session::Session,
    show::{Out, json_time, word},
};

#[derive(Subcommand)]
pub enum Endpoint {
    /// Make a token, and print the path of the file that holds it
    Add {
        name: EndpointId,
        #[command(flatten)]
        rights: Rights,
    },
    /// Show a QR code and a one-time code, which a device trades for a token
    Pair {
        /// By default the first free one of device, device-2 and so on
        name: Option<EndpointId>,
        #[command(flatten)]
        rights: Rights,
        /// Where the device reaches the server, if that is through a proxy
        #[arg(long)]
        url: Option<String>,
    },
    /// List the endpoints that hold a token
    List,
    /// Replace a token, and print the path of the file that holds the new one
    Rotate { name: EndpointId },
    /// End a token and its streams, or a pairing code
    Revoke { name: EndpointId },
}

#[derive(Clone, Copy, Args)]
pub struct Rights {
    #[arg(long, value_enum, default_value_t = Role::Device)]
    role: Role,
    /// Let a program answer the gates of its own turns
    #[arg(long)]
    may_answer: bool,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum Role {
    /// Yours: it sees every conversation and answers gates
    Device,
    /// It talks, and sees only its own turns
    Program,
}

impl From<Role> for i32 {
    fn from(role: Role) -> Self {
        match role {
            Role::Device => v1::Role::Device.into(),
            Role::Program => v1::Role::Program.into(),
        }
    }
}

impl Endpoint {
    pub async fn run(self, home: &Home, out: Out) -> Result<ExitCode> {
        // If the first try of an add or a revoke did get through, the second is refused and says so.
        match self {
            Self::Add { name, rights: Rights { role, may_answer } } => {
                let request = v1::AddEndpointRequest {
                    name: name.to_string(),
                    role: role.into(),
                    may_answer,
                    unless_revoked: false,
                };
                let add = async |client: &Client| Ok(client.endpoints().add(request.clone()).await?);
                save(home, out, &name, Session::manage(home, out, add).await?.into_inner())?;
            }
            Self::Rotate { name } => {
                let request = v1::RotateTokenRequest { name: name.to_string() };
                let rotate = async |client: &Client| Ok(client.endpoints().rotate(request.clone()).await?);
                save(home, out, &name, Session::manage(home, out, rotate).await?.into_inner())?;
            }
            Self::Pair { name, rights: Rights { role, may_answer }, url } => {
                let name = name.map(|name| name.to_string()).unwrap_or_default();
                pair::run(home, out, v1::PairRequest { name, role: role.into(), may_answer }, url).await?;
            }
            Self::List => Session::manage(home, out, async |client| list(client, out).await).await?,
            Self::Revoke { name } => {
                Session::manage(home, out, async |client| revoke(client, home, out, &name).await).await?;
            }
        }
        Ok(ExitCode::SUCCESS)
    }
}

fn save(home: &Home, out: Out, name: &EndpointId, issued: v1::AddEndpointResponse) -> Result<()> {
    let path = home
        .save_token(name, &Token(issued.token))
        .with_context(|| format!("its token is lost; `cos endpoint rotate {name}` makes another"))?;
    Ok(out.print(
        || json!({ "name": name, "token_file": path.to_string_lossy() }),
        || path.display().to_string(),
    )?)
}

async fn list(client: &Client, out: Out) -> Result<()> {
    for endpoint in client.endpoints().list(v1::ListEndpointsRequest {}).await?.into_inner().endpoints {
        let role = word(endpoint.role().as_str_name(), "ROLE_");
        let v1::Endpoint { name, may_answer, added_at, .. } = endpoint;
        out.print(
            || json!({ "name": name, "role": role, "may_answer": may_answer, "added_at": json_time(added_at) }),
            || format!("{name:16} {role}{}", if may_answer { ", answers gates" } else { "" }),
        )?;
    }
    Ok(())
}

async fn revoke(client: &Client, home: &Home, out: Out, name: &EndpointId) -> Result<()> {
    client.endpoints().revoke(v1::RevokeEndpointRequest { name: name.to_string() }).await?;
    let path = home.token_file(name);
    files::if_present(fs::remove_file(&path)).at(&path)?;
    Ok(out.print(|| json!({ "name": name, "revoked": true }), || format!("Revoked {name}."))?)
}
