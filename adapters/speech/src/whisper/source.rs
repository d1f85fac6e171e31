//! Which model to run, and where its file is.

use std::{
    io,
    path::{Path, PathBuf},
};

use cos_engine::ports::{
    hub::{FetchError, Hub, Wanted},
    model::Download,
    speech::{Readiness, SpeechError},
};

use super::ggml;

const TURBO: &str = "openai/whisper-large-v3-turbo";
const SMALL: &str = "openai/whisper-small";
const BASE: &str = "openai/whisper-base";
const LARGEST_FIRST: [&str; 5] = ["openai/whisper-large-v3", TURBO, SMALL, BASE, "openai/whisper-tiny"];

/// A model that the owner named.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum WhisperModel {
    /// `owner/repository`, with safetensors weights.
    Hub(String),
    /// A ggml file.
    File(PathBuf),
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Source {
    Named(WhisperModel),
    /// This repository or, failing that, a smaller one.
    Default(&'static str),
}

/// A ggml file that is safe to load.
pub struct Found {
    pub name: String,
    pub path: PathBuf,
}

pub fn has_gpu() -> bool {
    let has_nvidia = || ["/dev/nvidiactl", "/dev/dxg"].iter().any(|device| Path::new(device).exists());
    cfg!(any(feature = "metal", all(target_os = "macos", target_arch = "aarch64")))
        || (cfg!(feature = "cuda") && has_nvidia())
}

impl Source {
    pub fn live(has_gpu: bool) -> Self {
        Self::Default(if has_gpu { TURBO } else { BASE })
    }

    pub fn polish(has_gpu: bool) -> Self {
        Self::Default(if has_gpu { LARGEST_FIRST[0] } else { SMALL })
    }

    /// As far as can be told without reading a file.
    pub fn readiness(&self, hub: &dyn Hub) -> Readiness {
        let on_hub =
            |name: &str| hub.cached(wanted(name)).map_or(Readiness::ToDownload, |_| Readiness::AtHand);
        match self {
            Self::Named(WhisperModel::File(path)) => path
                .metadata()
                .map_or_else(|error| Readiness::Unusable(unusable(path, &error)), |_| Readiness::AtHand),
            Self::Named(WhisperModel::Hub(name)) => on_hub(name),
            Self::Default(name) => on_hub(name),
        }
    }

    pub fn find(&self, hub: &dyn Hub, report: &dyn Fn(Download)) -> Result<Found, SpeechError> {
        let downloaded = match self {
            Self::Named(WhisperModel::File(path)) => return local(path),
            Self::Named(WhisperModel::Hub(name)) => {
                hub.fetch(wanted(name), report).map(|it| (name.as_str(), it))
            }
            Self::Default(name) => fetch_or_smaller(name, hub, report),
        };
        let (name, folder) = downloaded.map_err(|error| SpeechError(error.message))?;
        let path = ggml::converted(&folder).map_err(|error| {
            let advice = match error.kind() {
                io::ErrorKind::InvalidData | io::ErrorKind::UnexpectedEof => {
                    // In the cache it is a link, and deleting only that would bring the same bytes back.
                    let weights = folder.join(ggml::WEIGHTS);
                    let weights = weights.canonicalize().unwrap_or(weights);
                    format!("Name another model, or delete {} to download it again", weights.display())
                }
                _ => format!("There must be room to write in {}", folder.display()),
            };
            SpeechError(format!("Could not convert {name}: {error}. {advice}."))
        })?;
        Ok(Found { name: name.into(), path })
    }
}

fn wanted(repository: &str) -> Wanted<'_> {
    Wanted { repository, revision: None, files: &ggml::HUB_FILES }
}

/// A refusal moves on to the next smaller model. An outage makes do with one that is already here.
fn fetch_or_smaller(
    name: &'static str,
    hub: &dyn Hub,
    report: &dyn Fn(Download),
) -> Result<(&'static str, PathBuf), FetchError> {
    hub.fetch(wanted(name), report).map(|folder| (name, folder)).or_else(|error| {
        let mut smaller = LARGEST_FIRST.into_iter().skip_while(|it| *it != name).skip(1);
        match error.is_refusal {
            true => fetch_or_smaller(smaller.next().ok_or(error)?, hub, report),
            false => smaller.find_map(|name| Some((name, hub.cached(wanted(name))?))).ok_or(error),
        }
    })
}

fn local(path: &Path) -> Result<Found, SpeechError> {
    ggml::check(path).map_err(|error| unusable(path, &error))?;
    Ok(Found { name: path.file_name().unwrap_or_default().to_string_lossy().into(), path: path.into() })
}

fn unusable(path: &Path, error: &io::Error) -> SpeechError {
    SpeechError(format!(
        "Could not use {} as a speech model: {error}. Name a ggml file of whisper.cpp, or a model on the hub \
         such as \"{BASE}\".",
        path.display()
    ))
}
