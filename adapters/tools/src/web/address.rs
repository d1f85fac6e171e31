//! Where a fetch may connect: the public internet, and nothing else.

use std::{
    io,
    net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, ToSocketAddrs},
};

use reqwest::dns::{Addrs, Name, Resolve, Resolving};
use tokio::task::spawn_blocking;
use url::{Host, Url};

use super::error::WebError;
use crate::limits::URL_BYTES;

const NOT_PUBLIC_V4: [([u8; 4], u32); 15] = [
    ([0, 0, 0, 0], 8),        // this network
    ([10, 0, 0, 0], 8),       // private
    ([100, 64, 0, 0], 10),    // carrier-grade NAT, and Tailscale
    ([127, 0, 0, 0], 8),      // loopback
    ([168, 63, 129, 16], 32), // the host of an Azure machine
    ([169, 254, 0, 0], 16),   // link-local, and cloud metadata
    ([172, 16, 0, 0], 12),    // private
    ([192, 0, 0, 0], 24),     // protocol assignments
    ([192, 0, 2, 0], 24),     // documentation
    ([192, 88, 99, 0], 24),   // 6to4 relays
    ([192, 168, 0, 0], 16),   // private
    ([198, 18, 0, 0], 15),    // benchmarks
    ([198, 51, 100, 0], 24),  // documentation
    ([203, 0, 113, 0], 24),   // documentation
    ([224, 0, 0, 0], 3),      // multicast, reserved and broadcast
];

/// The first two segments of a network, and the length of its prefix.
type NetworkV6 = ([u16; 2], u32);

const GLOBAL_UNICAST: NetworkV6 = ([0x2000, 0], 3);
const NOT_PUBLIC_V6: [NetworkV6; 4] = [
    ([0x2001, 0], 23),     // protocol assignments, with Teredo
    ([0x2001, 0xdb8], 32), // documentation
    ([0x2002, 0], 16),     // 6to4
    ([0x3fff, 0], 20),     // documentation
];

pub fn is_public(address: IpAddr) -> bool {
    match address.to_canonical() {
        IpAddr::V4(address) => is_public_v4(address),
        IpAddr::V6(address) => is_public_v6(address),
    }
}

fn is_public_v4(address: Ipv4Addr) -> bool {
    let is_in =
        |(network, length)| (address.to_bits() ^ u32::from_be_bytes(network)).leading_zeros() >= length;
    !NOT_PUBLIC_V4.into_iter().any(is_in)
}

fn is_public_v6(address: Ipv6Addr) -> bool {
    // NAT64, which is all that a network without IPv4 has for many sites.
    if let ([0x64, 0xff9b, 0, 0, 0, 0, ..], [.., a, b, c, d]) = (address.segments(), address.octets()) {
        return is_public_v4(Ipv4Addr::new(a, b, c, d));
    }
    let is_in = |([first, second], length): NetworkV6| {
        (address.to_bits() ^ Ipv6Addr::new(first, second, 0, 0, 0, 0, 0, 0).to_bits()).leading_zeros()
            >= length
    };
    is_in(GLOBAL_UNICAST) && !NOT_PUBLIC_V6.into_iter().any(is_in)
}

/// It is the client's resolver, so the addresses that it checks are the ones that are connected to.
#[derive(Clone, Copy)]
pub struct Guard {
    /// It blocks.
    pub look_up: fn(&str) -> io::Result<Vec<SocketAddr>>,
    pub allows: fn(IpAddr) -> bool,
}

impl Guard {
    pub const PUBLIC: Self =
        Self { look_up: |name| Ok((name, 0).to_socket_addrs()?.collect()), allows: is_public };

    /// A literal address never gets to a resolver, so it is checked here.
    pub fn check(&self, url: &Url) -> Result<(), WebError> {
        if !is_web(url) {
            return Err(WebError::NotWeb);
        }
        if !url.username().is_empty() || url.password().is_some() {
            return Err(WebError::Credentials);
        }
        let is_allowed = match url.host().ok_or(WebError::NotWeb)? {
            Host::Domain(_) => true,
            Host::Ipv4(address) => (self.allows)(address.into()),
            Host::Ipv6(address) => (self.allows)(address.into()),
        };
        is_allowed.then_some(()).ok_or(WebError::NotPublic)
    }
}

impl Resolve for Guard {
    fn resolve(&self, name: Name) -> Resolving {
        let Self { look_up, allows } = *self;
        Box::pin(async move {
            let addresses = spawn_blocking(move || look_up(name.as_str())).await??;
            if !addresses.iter().all(|address| allows(address.ip())) {
                return Err(WebError::NotPublic.into());
            }
            Ok(Box::new(addresses.into_iter()) as Addrs)
        })
    }
}

pub fn is_web(url: &Url) -> bool {
    matches!(url.scheme(), "http" | "https") && url.as_str().len() <= URL_BYTES
}
