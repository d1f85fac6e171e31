//! Where a request, and so a token, may go.

use std::{error::Error, iter, ops::Deref, str::FromStr};

use reqwest::{Client, redirect, retry};
use url::{Host, Url};

use crate::limits::MCP_CONNECT_TIMEOUT;

/// An `https` address, or an `http` one on this machine.
#[derive(Clone)]
pub struct ServerUrl(Url);

impl FromStr for ServerUrl {
    /// It never quotes the address, which can hold a credential.
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let mut url = Url::parse(text).map_err(|_| "is not an address such as https://example.com/mcp")?;
        url.set_fragment(None);
        if !url.username().is_empty() || url.password().is_some() {
            Err("must not hold a user name or a password")
        } else if url.scheme() == "https" || (url.scheme() == "http" && is_loopback(&url)) {
            Ok(Self(url))
        } else {
            Err("must start with https://, unless it is on this machine")
        }
    }
}

impl Deref for ServerUrl {
    type Target = Url;

    fn deref(&self) -> &Url {
        &self.0
    }
}

impl ServerUrl {
    /// An address that this server, or its authorization server, has told us of. It may be on the server's
    /// own host. Otherwise it needs a name, for which a machine on the owner's network has no certificate.
    pub(in crate::mcp) fn vet(&self, discovered: &str) -> Result<Self, &'static str> {
        let url: Self = discovered.parse()?;
        let is_allowed = if is_loopback(&url) {
            is_loopback(self)
        } else {
            url.host() == self.host()
                || url
                    .domain()
                    .is_some_and(|name| !format!(".{}", name.trim_end_matches('.')).ends_with(".localhost"))
        };
        if is_allowed { Ok(url) } else { Err("points at this machine or at a bare IP address") }
    }
}

fn is_loopback(url: &Url) -> bool {
    match url.host() {
        Some(Host::Domain(name)) => name == "localhost",
        Some(Host::Ipv4(address)) => address.is_loopback(),
        Some(Host::Ipv6(address)) => address.to_canonical().is_loopback(),
        None => false,
    }
}

/// It follows no redirect and repeats no request. Each request has a connection of its own, since on a
/// kept one that has gone stale there is no telling whether a call arrived.
pub fn client_for(url: &ServerUrl) -> reqwest::Result<Client> {
    #[allow(deprecated, reason = "ring builds far faster than aws-lc")]
    // This fails only when the process already has a provider.
    drop(rustls::crypto::ring::default_provider().install_default());
    let builder = Client::builder()
        .redirect(redirect::Policy::none())
        .retry(retry::never())
        .pool_max_idle_per_host(0)
        .connect_timeout(MCP_CONNECT_TIMEOUT)
        .user_agent(concat!("cos/", env!("CARGO_PKG_VERSION")));
    let builder = if is_loopback(url) { builder.no_proxy() } else { builder };
    if url.scheme() == "http" { builder.tls_certs_only([]) } else { builder }.build()
}

/// Such as "Connection refused". The outer errors quote the address.
pub fn root_cause(error: &reqwest::Error) -> String {
    let causes = iter::successors(error.source(), |&cause| cause.source());
    causes.last().map_or_else(|| "the request failed".to_owned(), ToString::to_string)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn plain_http_is_for_this_machine_alone() {
        for url in ["https://crm.example/mcp", "http://LocalHost:1/mcp", "http://127.0.0.2", "http://[::1]:1"]
        {
            assert!(url.parse::<ServerUrl>().is_ok(), "{url}");
        }
        for url in
            ["http://crm.example", "http://localhost.example", "https://me:pw@crm.example", "crm.example"]
        {
            assert!(url.parse::<ServerUrl>().is_err(), "{url}");
        }
    }

    #[test]
    fn a_server_elsewhere_cannot_point_inwards() {
        let passes = |server: &str, url| server.parse::<ServerUrl>().unwrap().vet(url).is_ok();
        assert!(passes("https://crm.example/mcp", "https://login.example/token"));
        assert!(passes("https://192.0.2.1/mcp", "https://192.0.2.1:8443/token"));
        assert!(passes("http://localhost:1/mcp", "http://127.0.0.1:2/token"));
        for url in [
            "http://127.0.0.1:2/token",
            "https://localhost./token",
            "https://a.localhost/token",
            "https://0x7f.1/token",
            "https://192.0.2.1/token",
            "http://login.example/token",
            "javascript:alert(1)",
        ] {
            assert!(!passes("https://crm.example/mcp", url), "{url}");
        }
    }
}
