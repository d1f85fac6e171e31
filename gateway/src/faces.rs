//! Hands each request to gRPC or to the HTTP faces.

use std::{convert::Infallible, io, sync::Arc};

use axum::{
    body::Body,
    http::{Request, Response, header, request::Parts},
};
use cos_actors::Runtime;
use tonic::Status;
use tower::Service;

use crate::{
    Reach, Upkeep,
    access::{self, Peer},
    grpc, http, wire,
};

#[derive(Clone)]
pub struct Faces {
    runtime: Runtime,
    grpc: axum::Router,
    http: http::Router,
}

impl Faces {
    pub fn new(runtime: &Runtime, upkeep: Upkeep, reach: &Reach) -> io::Result<Self> {
        let grpc = grpc::routes(runtime, upkeep, reach)?.prepare().into_axum_router();
        Ok(Self { runtime: runtime.clone(), grpc, http: http::Router::new(runtime, reach) })
    }

    pub async fn respond(
        mut self,
        peer: Arc<Peer>,
        mut request: Request<Body>,
    ) -> Result<Response<Body>, Infallible> {
        let bar = peer.bar;
        request.extensions_mut().insert(peer);
        let kind = request.headers().get(header::CONTENT_TYPE);
        if !kind.is_some_and(|kind| kind.as_bytes().starts_with(b"application/grpc")) {
            return self.http.respond(bar, request).await;
        }
        let (mut head, body) = request.into_parts();
        let admitted = match bar {
            Some(bar) => Err(wire::barred(bar)),
            None => self.identify(&mut head).await,
        };
        if let Err(refusal) = admitted {
            return Ok(refusal.into_http());
        }
        let body =
            if grpc::is_interactive(head.uri.path()) { body } else { Body::from_stream(http::paced(body)) };
        self.grpc.call(Request::from_parts(head, body)).await
    }

    async fn identify(&self, head: &mut Parts) -> Result<(), Status> {
        if !grpc::is_public(head.uri.path()) {
            let caller = access::identify(&self.runtime, head).await?;
            head.extensions.insert(caller);
        }
        Ok(())
    }
}
