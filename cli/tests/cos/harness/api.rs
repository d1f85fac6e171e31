//! A gRPC client, on a connection of its own.

use std::time::Duration;

use cos_fixtures::home::{Home, Server};
use cos_proto::v1::{self, turns_client::TurnsClient};
use tonic::{
    Request, Status,
    service::{Interceptor, interceptor::InterceptedService},
    transport::{Channel, Endpoint},
};

/// Only a failing test waits this long.
const PATIENCE: Duration = Duration::from_secs(60);

pub type Link = InterceptedService<Channel, Headers>;

/// Any generated client takes its link, as in `GatesClient::new(api.link())`.
#[derive(Clone)]
pub struct Api(Link);

#[derive(Clone)]
pub struct Headers(Vec<(&'static str, String)>);

impl Interceptor for Headers {
    fn call(&mut self, mut request: Request<()>) -> Result<Request<()>, Status> {
        for (name, value) in &self.0 {
            request.metadata_mut().insert(*name, value.parse().unwrap());
        }
        Ok(request)
    }
}

impl Api {
    pub fn host(home: &Home, server: &Server) -> Self {
        Self::with_token(server, &home.token("host"))
    }

    pub fn with_token(server: &Server, token: &str) -> Self {
        Self::with_headers(server, &[("authorization", &format!("Bearer {token}"))])
    }

    /// `:authority` may be one of them.
    pub fn with_headers(server: &Server, headers: &[(&'static str, &str)]) -> Self {
        let mut endpoint = Endpoint::from_shared(format!("http://{}", server.address)).unwrap();
        let mut ordinary = Vec::new();
        for &(name, value) in headers {
            match name {
                ":authority" => endpoint = endpoint.origin(format!("http://{value}").parse().unwrap()),
                _ => ordinary.push((name, value.into())),
            }
        }
        Self(InterceptedService::new(endpoint.timeout(PATIENCE).connect_lazy(), Headers(ordinary)))
    }

    pub fn link(&self) -> Link {
        self.0.clone()
    }

    pub fn turns(&self) -> TurnsClient<Link> {
        TurnsClient::new(self.link())
    }

    /// The turn, once it has ended or waits for the owner.
    pub async fn ask(&self, text: &str) -> v1::Turn {
        let request = v1::SubmitRequest { text: text.into(), wait: true, ..Default::default() };
        self.turns().submit(request).await.unwrap().into_inner()
    }
}
