//! Settles who is calling, before any handler runs or any body is read.

mod connection;
mod socket_owner;

use std::{
    convert::Infallible,
    net::IpAddr,
    task::{Context, Poll},
};

use axum::http::{HeaderMap, Request, Response, StatusCode, header, uri::Authority};
use cos_actors::{Caller, Runtime};
use futures::{FutureExt, future::BoxFuture};
use tonic::{Code, Status, body::Body, service::Routes};
use tower::Service;

pub use self::connection::Connection;
use self::connection::Peer;
use crate::wire;

/// Any of these shows that a proxy on this machine is speaking for somebody else.
const FORWARDING_HEADERS: [&str; 5] = ["forwarded", "via", "x-real-ip", "cf-connecting-ip", "true-client-ip"];
const FORWARDING_PREFIXES: [&str; 2] = ["x-forwarded-", "tailscale-"];

/// Puts a [`Caller`] on every request that it lets through to anything but health.
#[derive(Clone)]
pub struct Guard {
    runtime: Runtime,
    routes: Routes,
}

impl Guard {
    pub fn new(runtime: Runtime, routes: Routes) -> Self {
        Self { runtime, routes }
    }

    fn pass(
        &mut self,
        mut request: Request<Body>,
        caller: Result<Caller, Status>,
    ) -> <Self as Service<Request<Body>>>::Future {
        match caller {
            // tonic would answer any other path with a 200.
            Ok(_) if !is_grpc(request.headers()) => std::future::ready(Ok(refusal(
                request.headers(),
                Status::not_found("there is no such page; cos speaks gRPC"),
            )))
            .boxed(),
            Ok(caller) => {
                request.extensions_mut().insert(caller);
                self.routes.call(request).boxed()
            }
            Err(status) => std::future::ready(Ok(refusal(request.headers(), status))).boxed(),
        }
    }
}

impl Service<Request<Body>> for Guard {
    type Response = Response<Body>;
    type Error = Infallible;
    type Future = BoxFuture<'static, Result<Response<Body>, Infallible>>;

    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<Result<(), Infallible>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, request: Request<Body>) -> Self::Future {
        let path = request.uri().path();
        if path == "/healthz" || path.starts_with("/grpc.health.v1.Health/") {
            return self.routes.call(request).boxed();
        }
        if let Some(authorization) = request.headers().get(header::AUTHORIZATION) {
            let credentials = authorization.to_str().ok().and_then(|value| value.split_once(' '));
            let token = credentials.filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer")).unzip().1;
            let caller = self.runtime.authenticate(token.unwrap_or_default()).map_err(wire::status);
            return self.pass(request, caller);
        }
        let peer = request.extensions().get::<Peer>().filter(|_| is_direct(&request)).cloned();
        let mut guard = self.clone();
        Box::pin(async move {
            let caller = match peer {
                Some(peer) if peer.is_this_user().await => Ok(guard.runtime.local_caller()),
                _ => Err(wire::token_needed()),
            };
            guard.pass(request, caller).await
        })
    }
}

/// Neither a web page of another origin, nor one that has rebound its name to loopback, nor a proxy.
fn is_direct(request: &Request<Body>) -> bool {
    let headers = request.headers();
    let host = headers.get(header::HOST).map(|host| Authority::try_from(host.as_bytes()).ok());
    let names: Vec<_> = request.uri().authority().cloned().map(Some).into_iter().chain(host).collect();
    let is_ours =
        |origin: &header::HeaderValue| names.iter().flatten().any(|name| *origin == format!("http://{name}"));
    let is_forwarding = |name: &str| {
        FORWARDING_HEADERS.contains(&name)
            || FORWARDING_PREFIXES.iter().any(|prefix| name.starts_with(prefix))
    };
    !names.is_empty()
        && names.iter().all(|name| name.as_ref().is_some_and(is_loopback))
        && headers.get_all(header::ORIGIN).iter().all(is_ours)
        && headers.get("sec-fetch-site").is_none_or(|site| site == "same-origin" || site == "none")
        && !headers.keys().any(|name| is_forwarding(name.as_str()))
}

fn is_loopback(authority: &Authority) -> bool {
    let host = authority.host();
    host.eq_ignore_ascii_case("localhost")
        || host.trim_matches(['[', ']']).parse().is_ok_and(|ip: IpAddr| ip.is_loopback())
}

fn is_grpc(request: &HeaderMap) -> bool {
    request.get(header::CONTENT_TYPE).is_some_and(|kind| kind.as_bytes().starts_with(b"application/grpc"))
}

fn refusal(request: &HeaderMap, status: Status) -> Response<Body> {
    if is_grpc(request) {
        return status.into_http();
    }
    let mut response = Response::new(Body::new(serde_json::json!({ "error": status.message() }).to_string()));
    *response.status_mut() = match status.code() {
        Code::Unauthenticated => StatusCode::UNAUTHORIZED,
        Code::NotFound => StatusCode::NOT_FOUND,
        _ => StatusCode::FORBIDDEN,
    };
    response.headers_mut().insert(header::CONTENT_TYPE, header::HeaderValue::from_static("application/json"));
    response
}
