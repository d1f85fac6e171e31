//! Which model to run, and where its files are.

use std::path::{Path, PathBuf};

use cos_engine::ports::{
    hub::{FetchError, Hub, Wanted, is_repository},
    model::{Download, ModelError},
};

use super::{
    checkpoint::{FOLDER_FILES, is_gguf},
    unavailable,
};
use crate::hub::expand_home;

/// Trained to call tools and to answer without thinking first, which a CPU has no time for. candle
/// has its fastest kernels for this quantisation.
const DEFAULT: Repository<'static> = Repository {
    id: "unsloth/Qwen3-4B-Instruct-2507-GGUF",
    gguf: Some("Qwen3-4B-Instruct-2507-Q4_K_M.gguf"),
};
const FALLBACK: Repository<'static> = Repository { id: "HuggingFaceTB/SmolLM2-135M-Instruct", gguf: None };

const FALLBACK_NOTICE: &str = "SmolLM2-135M is a tiny model, only good for a try-out: it cannot use tools \
    and is often wrong. For a better one, run Ollama or add a [providers] entry to config.toml.";

const REFUSAL_ADVICE: &str =
    " It must either hold one model.safetensors or be named with its file, as in owner/repository/file.gguf.";

/// A model on the hub.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
struct Repository<'a> {
    id: &'a str,
    gguf: Option<&'a str>,
}

impl<'a> Repository<'a> {
    fn parse(model: &'a str) -> Option<Self> {
        let (id, gguf) = match is_gguf(Path::new(model)) {
            true => model.rsplit_once('/').map(|(id, file)| (id, Some(file)))?,
            false => (model, None),
        };
        is_repository(id).then_some(Self { id, gguf })
    }

    fn wanted(&self) -> Wanted<'_> {
        let files = if self.gguf.is_some() { self.gguf.as_slice() } else { &FOLDER_FILES };
        Wanted { repository: self.id, revision: None, files }
    }

    fn source(self, snapshot: PathBuf) -> Source {
        Source {
            name: short_name(Path::new(self.gguf.unwrap_or(self.id))),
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
    pub fn on_disk(model: Option<&str>, hub: &dyn Hub) -> Option<Self> {
        let cached = |repository: Repository| Some(repository.source(hub.cached(repository.wanted())?));
        match model {
            None => cached(DEFAULT).or_else(|| cached(FALLBACK)),
            Some(model) => Repository::parse(model).map_or_else(|| Some(Self::local(model)), cached),
        }
    }

    /// The name that the default model has, or will have.
    pub fn default_name(hub: &dyn Hub) -> String {
        Self::on_disk(None, hub).unwrap_or_else(|| DEFAULT.source(PathBuf::new())).name
    }

    pub fn download(
        model: Option<&str>,
        hub: &dyn Hub,
        report: &dyn Fn(Download),
    ) -> Result<Self, ModelError> {
        let fetch =
            |repository: Repository| hub.fetch(repository.wanted(), report).map(|it| repository.source(it));
        let fetched = match fetch(model.and_then(Repository::parse).unwrap_or(DEFAULT)) {
            Err(error) if error.is_refusal && model.is_none() => fetch(FALLBACK),
            fetched => fetched,
        };
        fetched.map_err(|FetchError { is_refusal, message }| {
            unavailable(message + if is_refusal { REFUSAL_ADVICE } else { "" })
        })
    }

    fn local(model: &str) -> Self {
        let path = expand_home(model);
        Self { name: short_name(&path), path, notice: None }
    }
}

fn short_name(path: &Path) -> String {
    path.file_name().unwrap_or_default().to_string_lossy().trim_end_matches(".gguf").into()
}
