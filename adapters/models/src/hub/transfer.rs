//! Downloads from a Hugging Face hub into the cache. It blocks, so it needs a thread of its own.

use std::{
    error::Error,
    fs::{self, File, TryLockError},
    io::{self, Read, Write},
    path::{Path, PathBuf},
    thread,
    time::Duration,
};

use cos_engine::ports::{hub::Wanted, model::Download};
use reqwest::{
    Client, RequestBuilder, Response, StatusCode,
    header::{CONTENT_LENGTH, RANGE},
    redirect::Policy,
};
use ring::digest;
use tokio::runtime::{self, Runtime};

use super::cache::Folder;
use crate::{
    http,
    limits::{HUB_REDIRECTS, HUB_SILENCE},
};

const LOCK_POLL: Duration = Duration::from_millis(200);
const SHA1_DIGITS: usize = 40;
const SHA256_DIGITS: usize = 64;

#[derive(Debug, thiserror::Error)]
pub enum TransferError {
    #[error("{0}. Check HF_ENDPOINT.")]
    Setup(String),
    #[error("the hub refused it ({0}). Check its name. It must be public.")]
    Refused(StatusCode),
    #[error("{}. Check the network and HF_ENDPOINT, then try again; the download resumes.", http::root_cause(.0))]
    Network(#[from] reqwest::Error),
    #[error("the hub did not give a file's commit, size and checksum. Check HF_ENDPOINT and any proxy.")]
    NotAHub,
    #[error("what arrived does not match the hub's checksum, so it was deleted. Try again.")]
    Corrupt,
    #[error("{0}. Make room in the Hugging Face cache folder, or point HF_HOME at one that can be written.")]
    Disk(#[from] io::Error),
}

/// A file as the hub describes it.
struct Remote {
    commit: String,
    checksum: String,
    bytes: u64,
}

pub struct Transfer<'a> {
    url: &'a str,
    runtime: Runtime,
    /// Stays on the hub: a file is described by the redirect to its storage, not by the storage.
    describer: Client,
    fetcher: Client,
}

impl<'a> Transfer<'a> {
    pub fn new(url: &'a str) -> Result<Self, TransferError> {
        let failed = |error: &dyn Error| TransferError::Setup(error.to_string());
        let client = |url: &str, redirects| {
            let builder = http::client_builder(&url.parse().map_err(|error| failed(&error))?);
            builder.read_timeout(HUB_SILENCE).redirect(redirects).build().map_err(|error| failed(&error))
        };
        let within_hub = Policy::custom(|attempt| {
            let stays = attempt.previous().iter().all(|from| from.origin() == attempt.url().origin());
            if stays && attempt.previous().len() <= HUB_REDIRECTS { attempt.follow() } else { attempt.stop() }
        });
        Ok(Self {
            url: url.trim_end_matches('/'),
            runtime: runtime::Builder::new_current_thread()
                .enable_all()
                .build()
                .map_err(|error| failed(&error))?,
            describer: client(url, within_hub)?,
            // A plain mirror may still keep its files behind TLS.
            fetcher: client(&url.replacen("http:", "https:", 1), Policy::limited(HUB_REDIRECTS))?,
        })
    }

    /// Gives the snapshot that holds the files.
    pub fn run(
        &self,
        wanted: Wanted,
        folder: &Folder,
        report: &dyn Fn(Download),
    ) -> Result<PathBuf, TransferError> {
        let url = |revision: &str, file: &str| {
            format!("{}/{}/resolve/{revision}/{file}", self.url, wanted.repository)
        };
        let mut revision = wanted.revision.unwrap_or("main").to_owned();
        let mut files = Vec::new();
        for file in wanted.files {
            let remote = self.describe(&url(&revision, file))?;
            revision.clone_from(&remote.commit);
            files.push((file, remote));
        }

        folder.create()?;
        let total_bytes = files.iter().map(|(_, remote)| remote.bytes).fold(0, u64::saturating_add);
        let mut earlier_bytes = 0;
        for (file, remote) in files {
            let report = |bytes| report(Download { done_bytes: earlier_bytes + bytes, total_bytes });
            let _lock = lock(folder, &remote, &report)?;
            if !folder.blob(&remote.checksum).is_file() {
                let partial = folder.partial_blob(&remote.checksum);
                self.runtime.block_on(self.fetch(&url(&revision, file), &remote, &partial, &report))?;
                if !remote.matches(&partial)? {
                    fs::remove_file(&partial)?;
                    return Err(TransferError::Corrupt);
                }
                fs::rename(partial, folder.blob(&remote.checksum))?;
            }
            folder.link(&revision, file, &remote.checksum)?;
            earlier_bytes += remote.bytes;
        }
        Ok(folder.finish(&revision)?)
    }

    fn describe(&self, url: &str) -> Result<Remote, TransferError> {
        let response = self.runtime.block_on(send(self.describer.head(url)))?;
        Remote::described_by(&response).ok_or(TransferError::NotAHub)
    }

    /// Appends to `partial` whatever it still lacks.
    async fn fetch(
        &self,
        url: &str,
        remote: &Remote,
        partial: &Path,
        report: &dyn Fn(u64),
    ) -> Result<(), TransferError> {
        let mut file = File::options().create(true).append(true).open(partial)?;
        let mut bytes = file.metadata()?.len();
        if bytes < remote.bytes {
            report(bytes);
            let mut response = send(self.fetcher.get(url).header(RANGE, format!("bytes={bytes}-"))).await?;
            if response.status() != StatusCode::PARTIAL_CONTENT {
                file.set_len(0)?;
                bytes = 0;
            }
            while bytes < remote.bytes
                && let Some(chunk) = response.chunk().await?
            {
                file.write_all(&chunk)?;
                bytes += chunk.len() as u64;
                report(bytes.min(remote.bytes));
            }
        }
        Ok(file.sync_all()?)
    }
}

async fn send(request: RequestBuilder) -> Result<Response, TransferError> {
    let response = request.send().await?;
    match response.status() {
        status @ (StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN | StatusCode::NOT_FOUND) => {
            Err(TransferError::Refused(status))
        }
        _ => Ok(response.error_for_status()?),
    }
}

/// Waits for any other process that is downloading the same file, and reports its progress meanwhile.
fn lock(folder: &Folder, remote: &Remote, report: &dyn Fn(u64)) -> io::Result<File> {
    let lock = folder.lock_file(&remote.checksum)?;
    loop {
        match lock.try_lock() {
            Ok(()) => return Ok(lock),
            Err(TryLockError::Error(error)) => return Err(error),
            Err(TryLockError::WouldBlock) => {
                report(folder.partial_blob(&remote.checksum).metadata().map_or(0, |partial| partial.len()));
                thread::sleep(LOCK_POLL);
            }
        }
    }
}

impl Remote {
    fn described_by(response: &Response) -> Option<Self> {
        let header = |name: &str| response.headers().get(name)?.to_str().ok();
        // These become file names, so nothing but a digest will do.
        let digest = |text: &str| {
            let text = text.trim_start_matches("W/").trim_matches('"');
            let is_hex = text.bytes().all(|digit| digit.is_ascii_hexdigit());
            (is_hex && matches!(text.len(), SHA1_DIGITS | SHA256_DIGITS)).then(|| text.to_ascii_lowercase())
        };
        Some(Self {
            commit: digest(header("x-repo-commit")?)?,
            checksum: digest(header("x-linked-etag").or(header("etag"))?)?,
            bytes: header("x-linked-size").or(header(CONTENT_LENGTH.as_str()))?.parse().ok()?,
        })
    }

    /// The hub names a large file by its SHA-256, and a small one by its Git object id.
    fn matches(&self, path: &Path) -> io::Result<bool> {
        let (algorithm, prefix) = match self.checksum.len() {
            SHA256_DIGITS => (&digest::SHA256, String::new()),
            _ => (&digest::SHA1_FOR_LEGACY_USE_ONLY, format!("blob {}\0", self.bytes)),
        };
        let mut hasher = digest::Context::new(algorithm);
        let mut content = prefix.as_bytes().chain(File::open(path)?);
        let mut buffer = vec![0; 1 << 20];
        loop {
            match content.read(&mut buffer)? {
                0 => return Ok(hex::encode(hasher.finish()) == self.checksum),
                read => hasher.update(&buffer[..read]),
            }
        }
    }
}
