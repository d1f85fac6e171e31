//! How this crate makes HTTP clients and reads from them.

use std::{error::Error, io, iter, net::IpAddr};

use reqwest::{Client, ClientBuilder, Response, redirect};
use url::{Host, Url};

use crate::limits;

/// A client for the one server at `url`. It follows no redirect, which could carry a key or a prompt elsewhere.
pub(crate) fn client_builder(url: &Url) -> ClientBuilder {
    #[allow(deprecated, reason = "ring lacks post-quantum key exchange, but builds far faster than aws-lc")]
    let provider = rustls::crypto::ring::default_provider();
    // This fails only when the process already has a provider, and any will do.
    drop(provider.install_default());

    let mut builder = Client::builder()
        .user_agent(concat!("cos/", env!("CARGO_PKG_VERSION")))
        .connect_timeout(limits::CONNECT)
        .redirect(redirect::Policy::none());
    if url.scheme() == "http" {
        // Spares loading the platform's roots.
        builder = builder.tls_certs_only([]);
    }
    if is_this_machine(url) {
        builder = builder.no_proxy();
    }
    builder
}

/// Builds off the runtime's thread, since the platform's roots are read from disk.
pub(crate) async fn build(builder: ClientBuilder) -> io::Result<Client> {
    tokio::task::spawn_blocking(|| builder.build()).await?.map_err(io::Error::other)
}

/// The whole body, or nothing if it is longer than `limit_bytes`.
pub(crate) async fn read_body(
    mut response: Response,
    limit_bytes: usize,
) -> reqwest::Result<Option<Vec<u8>>> {
    let mut body = Vec::new();
    while let Some(chunk) = response.chunk().await? {
        if body.len() + chunk.len() > limit_bytes {
            return Ok(None);
        }
        body.extend_from_slice(&chunk);
    }
    Ok(Some(body))
}

/// The innermost cause, such as "Connection refused". The outer ones add little but the URL.
pub(crate) fn root_cause(error: &(dyn Error + 'static)) -> String {
    iter::successors(Some(error), |&error| error.source()).last().unwrap_or(error).to_string()
}

pub(crate) fn is_this_machine(url: &Url) -> bool {
    // Servers print 0.0.0.0 as their address, and people copy it.
    let is_local = |address: IpAddr| address.is_loopback() || address.is_unspecified();
    match url.host() {
        Some(Host::Domain(name)) => name.trim_end_matches('.').rsplit('.').next() == Some("localhost"),
        Some(Host::Ipv4(address)) => is_local(address.into()),
        Some(Host::Ipv6(address)) => is_local(address.to_canonical()),
        None => false,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_spelling_of_this_machine_skips_the_proxy() {
        let is_local = |host| is_this_machine(&format!("http://{host}:1").parse().unwrap());
        for host in ["LocalHost", "llm.localhost.", "127.0.0.2", "0.0.0.0", "[::1]", "[::ffff:127.0.0.1]"] {
            assert!(is_local(host), "{host}");
        }
        for host in ["localhost.example", "notlocalhost", "192.0.2.1"] {
            assert!(!is_local(host), "{host}");
        }
    }
}
