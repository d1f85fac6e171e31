//! A certificate authority of the server's own. A device trusts it once, and the server can then change
//! its address freely. It can vouch only for private names, so its key is no use against anything else.

use std::{
    collections::HashMap,
    fs,
    net::{IpAddr, Ipv6Addr},
    path::Path,
    sync::Arc,
    time::Instant,
};

use cos_engine::log::{At, files};
use ipnet::{IpNet, Ipv6Net};
use jiff::{Timestamp, ToSpan, tz::TimeZone};
use parking_lot::Mutex;
use rcgen::{
    BasicConstraints, CertificateParams, CidrSubnet, DnType, ExtendedKeyUsagePurpose, GeneralSubtree, IsCa,
    Issuer, KeyPair, KeyUsagePurpose, NameConstraints,
};
use ring::digest::{SHA256, digest};
use rustls::{
    ServerConfig,
    pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject},
};

use super::{
    PRIVATE_NETWORKS,
    tls::{TlsError, server_config},
};
use crate::limits;

const PRIVATE_DOMAINS: [&str; 6] = ["localhost", "local", "lan", "internal", "home.arpa", "ts.net"];
const PRIVATE_IPV6: [Ipv6Net; 2] = [
    Ipv6Net::new_assert(Ipv6Addr::LOCALHOST, 128),
    Ipv6Net::new_assert(Ipv6Addr::new(0xfc00, 0, 0, 0, 0, 0, 0, 0), 7),
];
const AUTHORITY_DAYS: i64 = 20 * 365;
/// Phones refuse a server's certificate that lasts much over a year.
const CERTIFICATE_DAYS: i64 = 365;

pub struct Authority {
    pub pem: String,
    /// The SHA-256 of its certificate, as phones show it.
    pub fingerprint: String,
    issuer: Issuer<'static, KeyPair>,
    /// By the address that was dialled.
    issued: Mutex<HashMap<IpAddr, (Instant, Arc<ServerConfig>)>>,
}

impl Authority {
    /// Makes one if the folder has none.
    pub fn open(folder: &Path, names: &[String]) -> Result<Self, TlsError> {
        if let Some(name) = names.iter().find(|name| !may_vouch_for(name)) {
            return Err(TlsError::PublicName(
                name.clone(),
                PRIVATE_DOMAINS.map(|it| format!(".{it}")).join(" "),
            ));
        }
        let (key_file, certificate_file) = (folder.join("authority.key"), folder.join("authority.crt"));
        // The certificate is written last, so a key without one has never been used.
        if !certificate_file.exists() {
            let key = KeyPair::generate()?;
            files::create_folder(folder)?;
            files::write_atomically(&key_file, key.serialize_pem().as_bytes())?;
            files::write_atomically(&certificate_file, own_terms(&key).self_signed(&key)?.pem().as_bytes())?;
        }
        let key = KeyPair::from_pem(&fs::read_to_string(&key_file).at(&key_file)?)?;
        let pem = fs::read_to_string(&certificate_file).at(&certificate_file)?;
        let der =
            CertificateDer::from_pem_slice(pem.as_bytes()).map_err(|_| TlsError::NotPem("authority"))?;
        let (fingerprint, issuer) = (sha256(&der).join(":"), Issuer::new(own_terms(&key), key));
        Ok(Self { pem, fingerprint, issuer, issued: Mutex::default() })
    }

    pub(super) fn config(&self, ours: IpAddr, names: &[String]) -> Result<Arc<ServerConfig>, TlsError> {
        let mut issued = self.issued.lock();
        if let Some((_, config)) = issued.get(&ours).filter(|(at, _)| at.elapsed() < limits::CERTIFICATE_AGE)
        {
            return Ok(config.clone());
        }
        if issued.len() >= limits::GENERATED_CERTIFICATES {
            issued.clear();
        }
        let usual = ["localhost".into(), ours.to_string()].into_iter().filter(|name| may_vouch_for(name));
        let mut terms = CertificateParams::new(Vec::from_iter(usual.chain(names.iter().cloned())))?;
        name_and_date(&mut terms, "cos", CERTIFICATE_DAYS);
        terms.key_usages = vec![KeyUsagePurpose::DigitalSignature];
        terms.extended_key_usages = vec![ExtendedKeyUsagePurpose::ServerAuth];
        terms.use_authority_key_identifier_extension = true;
        let key = KeyPair::generate()?;
        let chain = vec![terms.signed_by(&key, &self.issuer)?.der().clone()];
        let config = server_config(chain, PrivateKeyDer::Pkcs8(key.serialize_der().into()))?;
        issued.insert(ours, (Instant::now(), config.clone()));
        Ok(config)
    }
}

/// Its name comes from its key, so that two servers' authorities differ, and it is the same at each start.
fn own_terms(key: &KeyPair) -> CertificateParams {
    let mut terms = CertificateParams::default();
    let name = format!("cos authority {}", sha256(key.public_key_raw())[..4].concat());
    name_and_date(&mut terms, &name, AUTHORITY_DAYS);
    terms.is_ca = IsCa::Ca(BasicConstraints::Constrained(0));
    terms.key_usages = vec![KeyUsagePurpose::KeyCertSign];
    let domains = PRIVATE_DOMAINS.into_iter().map(|domain| GeneralSubtree::DnsName(domain.into()));
    let networks = networks().map(|it| CidrSubnet::from_addr_prefix(it.addr(), it.prefix_len()));
    let permitted_subtrees = domains.chain(networks.map(GeneralSubtree::IpAddress)).collect();
    terms.name_constraints = Some(NameConstraints { permitted_subtrees, excluded_subtrees: Vec::new() });
    terms
}

/// It starts yesterday, for a device whose clock is behind.
fn name_and_date(terms: &mut CertificateParams, name: &str, days: i64) {
    let today = Timestamp::now().to_zoned_datetime(TimeZone::UTC).date();
    let dates = [-1, days].map(|days| today.saturating_add(days.days()));
    [terms.not_before, terms.not_after] =
        dates.map(|date| rcgen::date_time_ymd(date.year().into(), date.month() as u8, date.day() as u8));
    terms.distinguished_name.push(DnType::CommonName, name);
}

fn networks() -> impl Iterator<Item = IpNet> {
    PRIVATE_NETWORKS.into_iter().map(IpNet::V4).chain(PRIVATE_IPV6.map(IpNet::V6))
}

fn may_vouch_for(name: &str) -> bool {
    let dotted = format!(".{}", name.to_lowercase());
    match name.parse::<IpAddr>() {
        Ok(ip) => networks().any(|network| network.contains(&ip)),
        Err(_) => name.is_ascii() && PRIVATE_DOMAINS.iter().any(|it| dotted.ends_with(&format!(".{it}"))),
    }
}

/// Each byte in hex.
fn sha256(bytes: &[u8]) -> Vec<String> {
    digest(&SHA256, bytes).as_ref().iter().map(|byte| format!("{byte:02X}")).collect()
}
