//! The server's certificate: given, Tailscale's or generated. Each kind is renewed without a restart.

use std::{
    fs, io,
    net::IpAddr,
    path::{Path, PathBuf},
    sync::Arc,
};

use cos_engine::log::LogError;
use parking_lot::Mutex;
use rustls::{
    ServerConfig,
    pki_types::{
        CertificateDer, PrivateKeyDer,
        pem::{self, PemObject},
    },
};

use super::authority::Authority;

pub enum Certificate {
    /// PEM files, which may be one and the same.
    Given {
        chain: PathBuf,
        key: PathBuf,
    },
    Tailscale,
    /// By an authority of this server's own, which is kept in the folder.
    Generated {
        folder: PathBuf,
    },
}

pub struct Tls {
    /// What devices call this machine.
    pub(super) names: Vec<String>,
    /// Of other machines.
    pub(super) is_required: bool,
    source: Source,
    current: Mutex<Current>,
}

enum Source {
    Files([PathBuf; 2]),
    Tailscale,
    Authority(Box<Authority>),
}

#[derive(Default)]
struct Current {
    pem: Vec<u8>,
    config: Option<Arc<ServerConfig>>,
    problem: Option<String>,
}

#[derive(Debug, thiserror::Error)]
pub enum TlsError {
    #[error("cannot read {}: {}", .0.display(), .1)]
    Unreadable(PathBuf, io::Error),
    #[error("there is no {0} in PEM form; convert it with `openssl`, and without a passphrase")]
    NotPem(&'static str),
    #[error("the key does not belong to the first certificate, or is of a kind that cannot be used: {0}")]
    Unusable(#[from] rustls::Error),
    #[error(
        "a generated certificate can name only a private address, or a name under {1}; {0} needs a given one"
    )]
    PublicName(String, String),
    #[error("cannot generate a certificate: {0}; delete the home's tls folder to start afresh")]
    Generation(#[from] rcgen::Error),
    #[error(transparent)]
    Files(#[from] LogError),
}

impl Tls {
    pub fn new(certificate: Certificate, names: Vec<String>, is_required: bool) -> Result<Self, TlsError> {
        let source = match certificate {
            Certificate::Given { chain, key } => Source::Files([chain, key]),
            Certificate::Tailscale => Source::Tailscale,
            Certificate::Generated { folder } => Source::Authority(Authority::open(&folder, &names)?.into()),
        };
        let tls = Self { names, is_required, source, current: Mutex::default() };
        if let Source::Files(paths) = &tls.source {
            tls.install(&read(paths)?)?;
        }
        Ok(tls)
    }

    /// Nothing while Tailscale has yet to give a certificate.
    pub(super) async fn config(&self, ours: IpAddr) -> Option<Arc<ServerConfig>> {
        match &self.source {
            Source::Authority(authority) => return self.note(authority.config(ours, &self.names)),
            Source::Files(paths) => {
                let paths = paths.clone();
                let pem = tokio::task::spawn_blocking(move || read(&paths)).await.ok()?;
                // A renewal that is half written leaves the last good pair in use.
                self.note(pem.and_then(|pem| self.install(&pem)));
            }
            Source::Tailscale => {}
        }
        self.current.lock().config.clone()
    }

    /// Takes a chain and its key.
    pub(super) fn install(&self, pem: &[u8]) -> Result<(), TlsError> {
        let mut current = self.current.lock();
        if current.config.is_none() || current.pem != pem {
            let chain = CertificateDer::pem_slice_iter(pem).collect::<Result<Vec<_>, pem::Error>>().ok();
            let chain = chain.filter(|chain| !chain.is_empty()).ok_or(TlsError::NotPem("certificate"))?;
            let key = PrivateKeyDer::from_pem_slice(pem).map_err(|_| TlsError::NotPem("private key"))?;
            (current.config, current.pem) = (Some(server_config(chain, key)?), pem.into());
        }
        Ok(())
    }

    pub(super) fn is_from_tailscale(&self) -> bool {
        matches!(self.source, Source::Tailscale)
    }

    pub(super) fn authority(&self) -> Option<&Authority> {
        if let Source::Authority(authority) = &self.source { Some(authority) } else { None }
    }

    pub(super) fn problem(&self) -> Option<String> {
        self.current.lock().problem.clone()
    }

    fn note<T>(&self, outcome: Result<T, TlsError>) -> Option<T> {
        self.current.lock().problem =
            outcome.as_ref().err().map(|it| format!("TLS has no new certificate: {it}"));
        outcome.ok()
    }
}

pub(super) fn server_config(
    chain: Vec<CertificateDer<'static>>,
    key: PrivateKeyDer<'static>,
) -> Result<Arc<ServerConfig>, TlsError> {
    #[allow(deprecated, reason = "ring builds far faster than aws-lc")]
    let provider = rustls::crypto::ring::default_provider();
    let mut config = ServerConfig::builder_with_provider(provider.into())
        .with_safe_default_protocol_versions()?
        .with_no_client_auth()
        .with_single_cert(chain, key)?;
    config.alpn_protocols = vec![b"h2".into(), b"http/1.1".into()];
    Ok(config.into())
}

fn read(paths: &[PathBuf; 2]) -> Result<Vec<u8>, TlsError> {
    let one = |path: &Path| {
        let bytes = fs::read(path).map_err(|cause| TlsError::Unreadable(path.into(), cause))?;
        Ok([bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&bytes), b"\n"].concat())
    };
    let distinct = if paths[0] == paths[1] { &paths[..1] } else { paths };
    distinct.iter().map(|path| one(path)).collect::<Result<Vec<_>, _>>().map(|files| files.concat())
}
