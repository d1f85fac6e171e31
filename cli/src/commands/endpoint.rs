use std::{fs, process::ExitCode};

use anyhow::{Context, Result};
use clap::{Subcommand, ValueEnum};
use cos_engine::{
    endpoint::Token,
    ids::EndpointId,
    log::{At, files},
};
use cos_proto::v1;
use serde_json::json;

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
        #[arg(long, value_enum, default_value_t = Role::Device)]
        role: Role,
        /// Let a program answer the gates of its own turns
        #[arg(long)]
        may_answer: bool,
    },
    /// List the endpoints that hold a token
    List,
    /// End a token, and its streams
    Revoke { name: EndpointId },
}

#[derive(Clone, Copy, ValueEnum)]
pub enum Role {
    /// Yours: it sees every conversation and answers gates
    Device,
    /// It talks, and sees only its own turns
    Program,
}

impl Endpoint {
    pub async fn run(self, home: &Home, out: Out) -> Result<ExitCode> {
        // If the first try of an add or a revoke did get through, the second is refused and says so.
        Session::manage(home, out, async |client| match &self {
            Self::Add { name, role, may_answer } => add(client, home, out, name, *role, *may_answer).await,
            Self::List => list(client, out).await,
            Self::Revoke { name } => revoke(client, home, out, name).await,
        })
        .await?;
        Ok(ExitCode::SUCCESS)
    }
}

async fn add(
    client: &Client,
    home: &Home,
    out: Out,
    name: &EndpointId,
    role: Role,
    may_answer: bool,
) -> Result<()> {
    let role = match role {
        Role::Device => v1::Role::Device,
        Role::Program => v1::Role::Program,
    };
    let request = v1::AddEndpointRequest { name: name.to_string(), role: role.into(), may_answer };
    let token = Token(client.endpoints().add(request).await?.into_inner().token);
    let path = home
        .save_token(name, &token)
        .with_context(|| format!("its token is lost, so revoke {name} and add it again"))?;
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
