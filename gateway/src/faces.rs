//! Hands each request to gRPC or to the HTTP faces.

use std::{
    convert::Infallible,
    io,
    task::{Context, Poll},
};

use axum::{
    body::Body,
    http::{Request, Response, header},
};
use cos_actors::Runtime;
use futures::{FutureExt, future::BoxFuture};
use tower::Service;

use crate::{Upkeep, access::Doorman, grpc, http};

#[derive(Clone)]
pub struct Faces {
    doorman: Doorman,
    grpc: axum::Router,
    http: http::Router,
}

impl Faces {
    pub fn new(runtime: &Runtime, upkeep: Upkeep) -> io::Result<Self> {
        let doorman = Doorman::new(runtime.clone());
        let grpc = grpc::routes(runtime, upkeep)?.prepare().into_axum_router();
        Ok(Self { http: http::Router::new(runtime, &doorman), doorman, grpc })
    }

    async fn respond(mut self, request: Request<Body>) -> Result<Response<Body>, Infallible> {
        let kind = request.headers().get(header::CONTENT_TYPE);
        if !kind.is_some_and(|kind| kind.as_bytes().starts_with(b"application/grpc")) {
            return self.http.respond(request).await;
        }
        let (mut head, body) = request.into_parts();
        if !grpc::is_public(head.uri.path()) {
            match self.doorman.identify(&head).await {
                Ok(caller) => head.extensions.insert(caller),
                Err(refusal) => return Ok(refusal.into_http()),
            };
        }
        self.grpc.call(Request::from_parts(head, body)).await
    }
}

impl Service<Request<tonic::body::Body>> for Faces {
    type Response = Response<Body>;
    type Error = Infallible;
    type Future = BoxFuture<'static, Result<Response<Body>, Infallible>>;

    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<Result<(), Infallible>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, request: Request<tonic::body::Body>) -> Self::Future {
        self.clone().respond(request.map(Body::new)).boxed()
    }
}
