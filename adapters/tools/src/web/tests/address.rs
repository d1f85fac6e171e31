//! The check by itself: nothing here connects.

use std::net::{Ipv4Addr, SocketAddr};

use reqwest::dns::Resolve;

use crate::web::{
    address::{Guard, is_public},
    error::WebError,
};

const NOT_PUBLIC_V4: &str = "0.0.0.0 0.1.2.3 10.0.0.0 10.255.255.255 100.64.0.0 100.127.255.255 127.0.0.1
    127.255.255.254 168.63.129.16 169.254.169.254 172.16.0.0 172.31.255.255 192.0.0.192 192.0.2.1 192.88.99.1
    192.168.0.1 198.18.0.0 198.19.255.255 198.51.100.1 203.0.113.1 224.0.0.1 240.0.0.1 255.255.255.255";
const PUBLIC_V4: &str = "1.0.0.0 9.255.255.255 11.0.0.0 100.63.255.255 100.128.0.0 126.255.255.255 128.0.0.0
    172.15.255.255 172.32.0.0 192.167.255.255 192.169.0.0 198.20.0.0 223.255.255.255";
const NOT_PUBLIC_V6: &str = ":: ::1 ::127.0.0.1 ::ffff:0:10.0.0.1 64:ff9b:1::1 100::1 2001::1 2001:1ff::1
    2001:db8::1 3fff::1 5f00::1 fc00::1 fd00:ec2::254 fe80::1 fec0::1 ff02::1";
const PUBLIC_V6: &str = "2001:200::1 2001:db9::1 2003::1 2606:4700::1 2a00:1450::1";

#[test]
fn only_global_addresses_are_public_in_whatever_form() {
    for (addresses, expected) in [(NOT_PUBLIC_V4, false), (PUBLIC_V4, true)] {
        for address in addresses.split_whitespace() {
            for form in ["", "::ffff:", "64:ff9b::"].map(|prefix| format!("{prefix}{address}")) {
                assert_eq!(is_public(form.parse().unwrap()), expected, "{form}");
            }
            let bits = address.parse::<Ipv4Addr>().unwrap().to_bits();
            assert!(!is_public(format!("2002:{:x}:{:x}::1", bits >> 16, bits & 0xffff).parse().unwrap()));
        }
    }
    for (addresses, expected) in [(NOT_PUBLIC_V6, false), (PUBLIC_V6, true)] {
        for address in addresses.split_whitespace() {
            assert_eq!(is_public(address.parse().unwrap()), expected, "{address}");
        }
    }
}

#[test]
fn a_url_is_checked_however_it_spells_its_host() {
    let check = |url: &str| Guard::PUBLIC.check(&url.parse().unwrap());
    for host in [
        "127.1",
        "2130706433",
        "0x7f.1",
        "0177.0.0.1",
        "127.0.0.1.",
        "%31%30.0.0.1",
        "①②⑦.0.0.1",
        "0",
        "[::1]",
    ] {
        assert!(matches!(check(&format!("https://{host}/")), Err(WebError::NotPublic)), "{host}");
    }
    for url in
        ["file:///notes.md", "ftp://site.test/", "data:,a", &format!("http://a.test/{}", "a".repeat(9000))]
    {
        assert!(matches!(check(url), Err(WebError::NotWeb)), "{url}");
    }
    for url in ["http://ana@site.test/", "http://:word@site.test/"] {
        assert!(matches!(check(url), Err(WebError::Credentials)), "{url}");
    }
    assert!(check("https://site.test:8443/a@b").is_ok() && check("http://11.0.0.1").is_ok());
}

#[tokio::test]
async fn a_name_resolves_only_if_all_its_addresses_are_public() {
    // A name here is its addresses, joined by hyphens.
    let look_up =
        |name: &str| Ok(name.split('-').map(|it| SocketAddr::new(it.parse().unwrap(), 0)).collect());
    let resolve = |name: &str| Guard { look_up, ..Guard::PUBLIC }.resolve(name.parse().unwrap());
    assert_eq!(resolve("11.0.0.1-11.0.0.2").await.unwrap().count(), 2);
    for name in ["10.0.0.1", "11.0.0.1-127.0.0.1", "192.168.0.1-11.0.0.1"] {
        assert!(resolve(name).await.is_err(), "{name}");
    }
}
