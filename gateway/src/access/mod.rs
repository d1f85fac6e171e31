//! Settles who is calling, before any handler runs or any body is read.

mod guesses;
mod peer;
mod seats;
mod socket_owner;

use std::{net::IpAddr, sync::Arc};

use axum::http::{HeaderMap, header, request::Parts, uri::Authority};
use cos_actors::{Caller, Runtime};
use tonic::Status;

pub use self::{
    guesses::Guesses,
    peer::{Bar, Ends, Peer},
    seats::{Seat, Seats},
};
use crate::wire;

/// Any of these shows that a proxy on this machine is speaking for somebody else.
const FORWARDING_HEADERS: [&str; 5] = ["forwarded", "via", "x-real-ip", "cf-connecting-ip", "true-client-ip"];
const FORWARDING_PREFIXES: [&str; 2] = ["x-forwarded-", "tailscale-"];

/// A token is looked up before its peer's failures are, so nobody can lock a valid one out.
pub async fn identify(runtime: &Runtime, request: &Parts) -> Result<Caller, Status> {
    let peer = request.extensions.get::<Arc<Peer>>().ok_or_else(wire::token_needed)?;
    let caller = match token(&request.headers) {
        Some(token) => runtime.authenticate(token).map_err(|refusal| peer.refuse(token, refusal.into()))?,
        None if is_direct(request) && peer.is_this_user().await => runtime.local_caller(),
        None => return Err(wire::token_needed()),
    };
    peer.seat.keep();
    Ok(caller)
}

/// Credentials that cannot be read count as a wrong token, never as none.
fn token(headers: &HeaderMap) -> Option<&str> {
    if let Some(token) = headers.get("x-cos-token") {
        return Some(token.to_str().unwrap_or_default());
    }
    let credentials =
        headers.get(header::AUTHORIZATION)?.to_str().ok().and_then(|value| value.split_once(' '));
    Some(
        credentials.filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer")).unzip().1.unwrap_or_default(),
    )
}

/// Neither a web page of another origin, nor one that has rebound its name to loopback, nor a proxy.
fn is_direct(request: &Parts) -> bool {
    let headers = &request.headers;
    let host = headers.get(header::HOST).map(|host| Authority::try_from(host.as_bytes()).ok());
    let names: Vec<_> = request.uri.authority().cloned().map(Some).into_iter().chain(host).collect();
    let is_ours = |origin: &header::HeaderValue| {
        names
            .iter()
            .flatten()
            .any(|name| ["http", "https"].iter().any(|scheme| *origin == format!("{scheme}://{name}")))
    };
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
