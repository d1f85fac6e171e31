//! The Hugging Face hub, and the cache folder that is shared with its other clients.

mod cache;
mod transfer;

use std::{env, path::PathBuf};

use cos_engine::ports::{
    hub::{FetchError, Hub, Wanted},
    model::Download,
};

use self::{
    cache::Folder,
    transfer::{Transfer, TransferError},
};

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct HuggingFace {
    pub url: String,
    pub cache_dir: PathBuf,
}

impl HuggingFace {
    /// Takes the hub and the cache folder from the variables that Hugging Face's own tools read.
    pub fn from_env() -> Self {
        let variable = |name| env::var(name).ok().filter(|value| !value.is_empty());
        let folder = |name| variable(name).map(|path| expand_home(&path));
        let cache_dir = folder("HF_HUB_CACHE")
            .or_else(|| Some(folder("HF_HOME")?.join("hub")))
            .or_else(|| Some(folder("XDG_CACHE_HOME")?.join("huggingface/hub")))
            .unwrap_or_else(|| expand_home("~/.cache/huggingface/hub"));
        Self { url: variable("HF_ENDPOINT").unwrap_or_else(|| "https://huggingface.co".into()), cache_dir }
    }
}

impl Hub for HuggingFace {
    fn cached(&self, wanted: Wanted) -> Option<PathBuf> {
        Folder::new(&self.cache_dir, wanted).snapshot()
    }

    fn fetch(&self, wanted: Wanted, report: &dyn Fn(Download)) -> Result<PathBuf, FetchError> {
        let folder = Folder::new(&self.cache_dir, wanted);
        if let Some(snapshot) = folder.snapshot() {
            return Ok(snapshot);
        }
        Transfer::new(&self.url).and_then(|it| it.run(wanted, &folder, report)).map_err(|error| FetchError {
            is_refusal: matches!(error, TransferError::Refused(_)),
            message: format!("Could not download {}: {error}", wanted.repository),
        })
    }
}

pub(crate) fn expand_home(path: &str) -> PathBuf {
    match (path.strip_prefix("~/"), env::home_dir()) {
        (Some(rest), Some(home)) => home.join(rest),
        _ => path.into(),
    }
}
