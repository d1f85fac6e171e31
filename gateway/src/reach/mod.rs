//! Where the server can be reached, by whom, and with which certificate.

mod authority;
mod tailnet;
mod tls;

use std::{
    io,
    net::{IpAddr, Ipv4Addr, SocketAddr, TcpListener},
    sync::Arc,
};

use ipnet::{IpNet, Ipv4Net};
use parking_lot::Mutex;
use rustls::ServerConfig;

pub use self::tls::{Certificate, Tls, TlsError};
use self::{authority::Authority, tailnet::Tailnet};
use crate::access::{Bar, Ends};

/// Where a device fetches the authority of a generated certificate, which it cannot yet trust HTTPS for.
pub const AUTHORITY_PATH: &str = "/cos-authority.crt";

const TAILNET: Ipv4Net = Ipv4Net::new_assert(Ipv4Addr::new(100, 64, 0, 0), 10);
const PRIVATE_NETWORKS: [Ipv4Net; 5] = [
    Ipv4Net::new_assert(Ipv4Addr::new(127, 0, 0, 0), 8),
    Ipv4Net::new_assert(Ipv4Addr::new(10, 0, 0, 0), 8),
    Ipv4Net::new_assert(Ipv4Addr::new(172, 16, 0, 0), 12),
    Ipv4Net::new_assert(Ipv4Addr::new(192, 168, 0, 0), 16),
    TAILNET,
];

/// It outlives each server, so clients that connect between two of them just wait.
#[derive(Clone)]
pub struct Reach(Arc<Shared>);

#[derive(Default)]
pub struct Listening {
    pub listeners: Vec<TcpListener>,
    /// The port to listen on at this machine's Tailscale address, whenever it has one.
    pub tailnet_port: Option<u16>,
    /// Beyond the private networks.
    pub allowed_peers: Vec<IpNet>,
    pub tls: Option<Tls>,
}

struct Shared {
    listening: Listening,
    tailnet: Mutex<Tailnet>,
}

impl From<Listening> for Reach {
    fn from(listening: Listening) -> Self {
        Self(Arc::new(Shared { listening, tailnet: Mutex::default() }))
    }
}

impl From<TcpListener> for Reach {
    fn from(listener: TcpListener) -> Self {
        Listening { listeners: vec![listener], ..Listening::default() }.into()
    }
}

impl Reach {
    /// Those that are fixed, which the tailnet's is not.
    pub fn addresses(&self) -> io::Result<Vec<SocketAddr>> {
        self.0.listening.listeners.iter().map(TcpListener::local_addr).collect()
    }

    /// What another device would enter to get here, best first, and whether another machine can.
    pub(crate) fn urls(&self) -> io::Result<(Vec<String>, bool)> {
        let tailnet = self.0.tailnet.lock().clone();
        let mut places = Vec::from_iter(tailnet.listening);
        for address in self.addresses()? {
            let ips = match address.ip() {
                any if any.is_unspecified() => own_addresses(any)?,
                ip => vec![ip],
            };
            places.extend(ips.into_iter().map(|ip| SocketAddr::new(ip, address.port())));
        }
        let is_remote = places.iter().any(|place| !place.ip().is_loopback());
        places.retain(|place| !is_remote || !place.ip().is_loopback());

        let tls = self.0.listening.tls.as_ref();
        let names = tls.iter().flat_map(|tls| &tls.names);
        let named = names.filter_map(|name| Some(with_port(name, places.first()?.port())));
        let hosts: Vec<_> = match tailnet.name.zip(tailnet.listening) {
            // Tailscale's certificate has that name and no other.
            Some((name, place)) => vec![with_port(&name, place.port())],
            None => named.chain(places.iter().map(SocketAddr::to_string)).collect(),
        };
        let mut urls = Vec::new();
        for url in
            hosts.iter().map(|host| format!("{}://{host}", if tls.is_some() { "https" } else { "http" }))
        {
            urls.extend((!urls.contains(&url)).then_some(url));
        }
        Ok((urls, is_remote))
    }

    pub(crate) fn problems(&self) -> Vec<String> {
        let tls = self.0.listening.tls.as_ref().and_then(Tls::problem);
        self.0.tailnet.lock().problem.clone().into_iter().chain(tls).collect()
    }

    pub(crate) fn authority(&self) -> Option<&Authority> {
        self.0.listening.tls.as_ref()?.authority()
    }

    pub(crate) fn listeners(&self) -> io::Result<Vec<tokio::net::TcpListener>> {
        let adopt = |listener: &TcpListener| {
            listener.set_nonblocking(true)?;
            tokio::net::TcpListener::from_std(listener.try_clone()?)
        };
        self.0.listening.listeners.iter().map(adopt).collect()
    }

    /// This machine is never barred: the CLI speaks plainly to whichever address the server has.
    pub(crate) fn bar(&self, ends: Ends, is_encrypted: bool) -> Option<Bar> {
        let (Listening { allowed_peers, tls, .. }, peer) = (&self.0.listening, ends.theirs.ip());
        if ends.are_one_machine() {
            None
        } else if !is_private(peer) && !allowed_peers.iter().any(|network| network.contains(&peer)) {
            Some(Bar::Foreign(peer))
        } else {
            (!is_encrypted && tls.as_ref().is_some_and(|tls| tls.is_required)).then_some(Bar::Unencrypted)
        }
    }

    /// For a client that has dialled `ours`.
    pub(crate) async fn tls_config(&self, ours: IpAddr) -> Option<Arc<ServerConfig>> {
        self.0.listening.tls.as_ref()?.config(ours).await
    }
}

fn is_private(ip: IpAddr) -> bool {
    PRIVATE_NETWORKS.iter().any(|network| IpNet::V4(*network).contains(&ip))
}

/// Those that a listener on `any` answers at, the private ones first.
fn own_addresses(any: IpAddr) -> io::Result<Vec<IpAddr>> {
    let interfaces = if_addrs::get_if_addrs()?.into_iter().filter(|it| it.is_oper_up());
    let mut ips: Vec<_> = interfaces.map(|it| it.ip()).filter(|ip| ip.is_ipv4() || any.is_ipv6()).collect();
    ips.sort_by_key(|ip| !is_private(*ip));
    Ok(ips)
}

fn with_port(host: &str, port: u16) -> String {
    host.parse().map_or_else(|_| format!("{host}:{port}"), |ip| SocketAddr::new(ip, port).to_string())
}
