//! `[memory]`: who the owner is in the notes, and the model that lets search go by meaning.

use std::path::{Path, PathBuf};

use anyhow::Result;
use cos_engine::ports::hub::is_repository;
use serde::Deserialize;
use toml::Spanned;

use super::Config;

const DEFAULT_EMBEDDINGS: &str = "sentence-transformers/all-MiniLM-L6-v2";

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct Memory {
    owner: String,
    embeddings: Option<Spanned<Embeddings>>,
}

#[derive(Deserialize)]
#[serde(untagged, expecting = "false, a model's name on the hub, or a folder")]
enum Embeddings {
    Switch(bool),
    Model(String),
}

impl Config {
    pub fn owner(&self) -> &str {
        &self.keys.memory.owner
    }

    /// A name on the hub, or an absolute path. Absent if they are off.
    pub fn embeddings(&self) -> Result<Option<String>> {
        let Some(key) = &self.keys.memory.embeddings else { return Ok(Some(DEFAULT_EMBEDDINGS.into())) };
        let name = match key.get_ref() {
            Embeddings::Switch(is_on) => return Ok(is_on.then(|| DEFAULT_EMBEDDINGS.into())),
            Embeddings::Model(name) => name.trim(),
        };
        let path =
            self.source.resolve(Path::new(name)).map_err(|cause| self.source.fault(key.span(), cause))?;
        Ok(Some(if is_repository(name) && !path.is_dir() { name.into() } else { path.display().to_string() }))
    }

    /// The folder need not be there, since a command such as `cos status` has to work without it.
    pub fn place_of_notes(&self) -> Result<PathBuf> {
        match &self.keys.notes {
            Some(named) => self.source.resolve(named.get_ref()),
            None => Ok(self.notes().unwrap_or(self.source.home.default_notes())),
        }
    }

    pub fn home_folder(&self) -> &Path {
        self.source.home.root()
    }
}
