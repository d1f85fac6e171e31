//! The way to the running server: its HTTP routes, with a program's token.

use std::net::SocketAddr;

use anyhow::{Context, Result, bail, ensure};
use cos_engine::{endpoint::Token, ids::EndpointId};
use cos_proto::v1;
use http_body_util::BodyExt;
use hyper::{Request, http::request::Builder};
use hyper_util::{
    client::legacy::{self, connect::HttpConnector},
    rt::TokioExecutor,
};
use serde_json::Value;
use tokio::sync::OnceCell;

use crate::{client::Client, home::Home};

const NO_SERVER: &str = "cos is not running; the owner can start it with `cos serve`";

pub struct Link {
    home: Home,
    endpoint: EndpointId,
    /// Fetched once, so that revoking it ends this process's access for good.
    token: OnceCell<Token>,
    http: legacy::Client<HttpConnector, String>,
}

impl Link {
    pub fn new(home: Home, endpoint: EndpointId) -> Self {
        // A kept connection could be to a server that has since restarted.
        let http = legacy::Client::builder(TokioExecutor::new()).pool_max_idle_per_host(0).build_http();
        Self { home, endpoint, token: OnceCell::new(), http }
    }

    pub async fn get(&self, route: &str) -> Result<Value> {
        self.send(Request::builder(), route, String::new()).await
    }

    /// `key` may be empty.
    pub async fn post(&self, route: &str, key: &str, body: &Value) -> Result<Value> {
        let request = Request::builder().method("POST").header("content-type", "application/json");
        self.send(request.header("idempotency-key", key.as_bytes()), route, body.to_string()).await
    }

    async fn send(&self, request: Builder, route: &str, body: String) -> Result<Value> {
        let address = self.home.try_pause()?.err().and_then(|holder| holder.address).context(NO_SERVER)?;
        let token = self.token.get_or_try_init(|| self.enrol(address)).await?;
        let request = request.uri(format!("http://{address}/v1/cos/{route}"));
        let request = request.header("authorization", format!("Bearer {}", token.0)).body(body)?;
        let (head, body) =
            self.http.request(request).await.context("the server did not answer")?.into_parts();
        let body: Value = serde_json::from_slice(&body.collect().await?.to_bytes())?;
        if !head.status.is_success() {
            bail!("{}", body["error"].as_str().unwrap_or(head.status.as_str()));
        }
        Ok(body)
    }

    /// An endpoint that has never existed is added, without the right to answer gates.
    async fn enrol(&self, address: SocketAddr) -> Result<Token> {
        let name = &self.endpoint;
        let token = match self.home.token(name)? {
            Some(token) => token,
            None => {
                let request = v1::AddEndpointRequest {
                    name: name.to_string(),
                    role: v1::Role::Program.into(),
                    may_answer: false,
                    unless_revoked: true,
                };
                let token = Token(
                    Client::new(&self.home, address)?.endpoints().add(request).await?.into_inner().token,
                );
                self.home.save_token(name, &token)?;
                token
            }
        };
        let role = Client::with_token(&token, address)?.status().await?.caller.unwrap_or_default().role();
        ensure!(
            role == v1::Role::Program,
            "the endpoint {name} is not a program; give `cos mcp` another --endpoint"
        );
        Ok(token)
    }
}
