//! `listen`, `allow_peers` and `[tls]`.

use std::{
    net::{IpAddr, SocketAddr, TcpListener, ToSocketAddrs},
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, bail};
use cos_gateway::{Certificate, Listening};
use ipnet::IpNet;
use serde::Deserialize;
use toml::Spanned;

use super::Config;

const DEFAULT_ADDRESS: &str = "127.0.0.1:18300";

#[derive(Deserialize)]
#[serde(untagged, expecting = "expected an address and a port in quotes, or a list of them")]
pub enum Listen {
    One(String),
    Many(Vec<String>),
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Tls {
    certificate: Option<String>,
    key: Option<PathBuf>,
    #[serde(default)]
    names: Vec<String>,
    required: Option<bool>,
}

#[derive(Default)]
struct Places {
    fixed: Vec<SocketAddr>,
    /// With its port, if that is not the first address's.
    tailnet: Option<Option<u16>>,
}

impl Config {
    /// Binds the addresses, once everything about them has been read.
    pub fn listening(&self) -> Result<Listening> {
        let Places { fixed, tailnet } = match &self.keys.listen {
            Some(listen) => listen.get_ref().places().map_err(|it| self.source.fault(listen.span(), it))?,
            None => Listen::Many(Vec::new()).places()?,
        };
        let allowed_peers = self.keys.allow_peers.iter().map(|it| self.network(it)).collect::<Result<_>>()?;
        let tls = self.keys.tls.as_ref();
        let tls = tls.map(|it| self.tls(it.get_ref()).map_err(|cause| self.source.fault(it.span(), cause)));
        let tls = tls.transpose()?;

        let mut listeners = Vec::new();
        for address in fixed {
            let advice =
                || format!("cannot listen on {address}; set `listen` in {}", self.source.path.display());
            listeners.push(TcpListener::bind(address).with_context(advice)?);
            if tls.is_none() && !address.ip().is_loopback() {
                tracing::warn!("{address} is not loopback, and traffic to it is not encrypted without [tls]");
            }
        }
        let first_port = listeners[0].local_addr()?.port();
        Ok(Listening {
            listeners,
            tailnet_port: tailnet.map(|it| it.unwrap_or(first_port)),
            allowed_peers,
            tls,
        })
    }

    fn network(&self, written: &Spanned<String>) -> Result<IpNet> {
        let text = written.get_ref().trim();
        text.parse().or_else(|_| text.parse::<IpAddr>().map(IpNet::from)).map_err(|_| {
            self.source.fault(written.span(), "expected an address or a network, such as \"203.0.113.0/24\"")
        })
    }

    fn tls(&self, keys: &Tls) -> Result<cos_gateway::Tls> {
        let certificate = match (keys.certificate.as_deref().map_or("generated", str::trim), &keys.key) {
            ("generated", None) => Certificate::Generated { folder: self.source.home.tls() },
            ("tailscale", None) => Certificate::Tailscale,
            ("generated" | "tailscale", Some(_)) => {
                bail!("`key` goes with a `certificate` that names a file")
            }
            (file, key) => Certificate::Given {
                chain: self.source.resolve(Path::new(file))?,
                key: self.source.resolve(key.as_deref().unwrap_or(Path::new(file)))?,
            },
        };
        let names = keys.names.iter().map(|name| name.trim().to_owned()).collect();
        Ok(cos_gateway::Tls::new(certificate, names, keys.required.unwrap_or(true))?)
    }
}

impl Listen {
    /// There is always a fixed one, since commands need an address while Tailscale is down.
    fn places(&self) -> Result<Places> {
        let entries = match self {
            Self::One(entry) => std::slice::from_ref(entry),
            Self::Many(entries) => entries,
        };
        let mut places = Places::default();
        for entry in entries.iter().map(|entry| entry.trim()) {
            let fault = || {
                format!("`listen` takes \"tailnet\", or an address and a port such as \"{DEFAULT_ADDRESS}\"")
            };
            match entry.split_once(':').map_or((entry, None), |(host, port)| (host, Some(port))) {
                ("tailnet", _) if places.tailnet.is_some() => bail!("`listen` names \"tailnet\" twice"),
                ("tailnet", port) => {
                    places.tailnet = Some(port.map(str::parse).transpose().ok().with_context(fault)?)
                }
                _ => {
                    let addresses = entry.to_socket_addrs().into_iter().flatten();
                    places.fixed.push(addresses.min_by_key(SocketAddr::is_ipv6).with_context(fault)?);
                }
            }
        }
        if places.fixed.is_empty() {
            places.fixed.push(DEFAULT_ADDRESS.parse()?);
        }
        Ok(places)
    }
}
