//! Which model to run, and where its files are.

use std::{
    env,
    path::{Path, PathBuf},
};

use cos_engine::ports::model::ModelError;

use super::{
    cache::Cache,
    checkpoint::{FOLDER_FILES, is_gguf},
    hub::{Hub, HubError},
    unavailable,
};

/// Trained to call tools and to answer without thinking first, which a CPU has no time for. candle
/// has its fastest kernels for this quantisation.
const DEFAULT: Repository<'static> = Repository {
    owner: "unsloth",
    name: "Qwen3-4B-Instruct-2507-GGUF",
    gguf: Some("Qwen3-4B-Instruct-2507-Q4_K_M.gguf"),
};
const FALLBACK: Repository<'static> =
    Repository { owner: "HuggingFaceTB", name: "SmolLM2-135M-Instruct", gguf: None };

const FALLBACK_NOTICE: &str = "SmolLM2-135M is a tiny model, only good for a try-out: it cannot use tools \
    and is often wrong. For a better one, run Ollama or add a [providers] entry to config.toml.";

/// A model on the hub.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Repository<'a> {
    pub owner: &'a str,
    pub name: &'a str,
    gguf: Option<&'a str>,
}

impl<'a> Repository<'a> {
    fn parse(model: &'a str) -> Option<Self> {
        let is_name = |part: &&str| {
            part.starts_with(|first: char| first.is_ascii_alphanumeric())
                && part.chars().all(|letter| letter.is_ascii_alphanumeric() || "-_.".contains(letter))
        };
        let parts: Vec<_> = model.split('/').collect();
        match (parts.iter().all(is_name), is_gguf(Path::new(model)), parts.as_slice()) {
            (true, false, &[owner, name]) => Some(Self { owner, name, gguf: None }),
            (true, true, &[owner, name, file]) => Some(Self { owner, name, gguf: Some(file) }),
            _ => None,
        }
    }

    pub fn files(self) -> Vec<&'a str> {
        self.gguf.map_or_else(|| FOLDER_FILES.to_vec(), |file| vec![file])
    }

    fn source(self, snapshot: PathBuf) -> Source {
        Source {
            name: self.gguf.unwrap_or(self.name).trim_end_matches(".gguf").into(),
            path: self.gguf.map_or(snapshot.clone(), |file| snapshot.join(file)),
            notice: (self == FALLBACK).then(|| FALLBACK_NOTICE.into()),
        }
    }
}

pub struct Source {
    /// Never a whole path, since a model's name is stored unsealed.
    pub name: String,
    /// A GGUF file or a folder.
    pub path: PathBuf,
    pub notice: Option<String>,
}

impl Source {
    /// The model, if it takes no download. A cached fallback counts, so that a later start never
    /// begins a large download unasked.
    pub fn on_disk(model: Option<&str>, cache: &Cache) -> Option<Self> {
        let cached = |repository: Repository| Some(repository.source(cache.folder(repository).snapshot()?));
        match model {
            None => cached(DEFAULT).or_else(|| cached(FALLBACK)),
            Some(model) => Repository::parse(model).map_or_else(|| Some(Self::local(model)), cached),
        }
    }

    pub fn download(model: Option<&str>, hub: &Hub) -> Result<Self, ModelError> {
        let explain = |repository: Repository, error: HubError| {
            unavailable(format!("Could not download {}/{}: {error}", repository.owner, repository.name))
        };
        let mut repository = model.and_then(Repository::parse).unwrap_or(DEFAULT);
        let mut snapshot = hub.download(repository);
        if model.is_none() && matches!(snapshot, Err(HubError::Refused(_))) {
            repository = FALLBACK;
            snapshot = hub.download(repository);
        }
        snapshot.map(|snapshot| repository.source(snapshot)).map_err(|error| explain(repository, error))
    }

    fn local(model: &str) -> Self {
        let path = expand_home(model);
        let name = path.file_name().unwrap_or_default().to_string_lossy().trim_end_matches(".gguf").into();
        Self { name, path, notice: None }
    }
}

pub fn expand_home(path: &str) -> PathBuf {
    match (path.strip_prefix("~/"), env::home_dir()) {
        (Some(rest), Some(home)) => home.join(rest),
        _ => path.into(),
    }
}
