//! A chat model that runs inside this process, on the CPU.
//!
//! `source` finds the files. `worker` is the thread that runs them. In its
//! `session`, `chatml` writes the prompt, `decoder` and `sampler` continue it, and `reply` reads the result.

mod chatml;
mod checkpoint;
mod decoder;
mod provider;
mod sampler;
mod session;
mod source;
mod vocabulary;
mod worker;

use std::{
    panic::{self, AssertUnwindSafe},
    sync::Arc,
    thread,
};

use async_trait::async_trait;
use cos_engine::{
    ids::ModelName,
    ports::model::{Model, ModelError, ModelFault, ModelStatus, Models, Wish},
};
use parking_lot::Mutex;
use tokio::sync::oneshot;

pub use self::provider::EmbeddedProvider;
use self::{source::Source, worker::Worker};
use crate::HuggingFace;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct EmbeddedConfig {
    /// The first half of the model's name.
    pub provider: String,
    /// `owner/repository` or `owner/repository/file.gguf` on the hub, or else a path to a folder or a
    /// GGUF file. Absent picks the default.
    pub model: Option<String>,
    pub hub: HuggingFace,
}

impl EmbeddedConfig {
    pub fn from_env(provider: impl Into<String>, model: Option<String>) -> Self {
        Self { provider: provider.into(), model, hub: HuggingFace::from_env() }
    }
}

/// Does nothing until the first [`Models::choose`].
pub struct Embedded(Arc<Shared>);

struct Shared {
    config: EmbeddedConfig,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    model: Option<Arc<dyn Model>>,
    /// Not empty exactly while a thread is preparing the model.
    waiting: Vec<oneshot::Sender<Result<Arc<dyn Model>, ModelError>>>,
    status: ModelStatus,
}

impl Embedded {
    /// About how much the default model downloads.
    pub const DEFAULT_DOWNLOAD_BYTES: u64 = 2_500_000_000;

    pub fn new(config: EmbeddedConfig) -> Self {
        Self(Arc::new(Shared { config, state: Mutex::default() }))
    }

    /// Whether choosing would go to the hub. It looks only at the cache folder.
    pub fn needs_download(&self) -> bool {
        let config = &self.0.config;
        Source::on_disk(config.model.as_deref(), &config.hub).is_none()
    }
}

#[async_trait]
impl Models for Embedded {
    async fn choose(&self, wish: &Wish) -> Result<Arc<dyn Model>, ModelError> {
        if wish.is_unattended && self.0.config.model.is_none() && self.needs_download() {
            return Err(unavailable(
                "there is no model; add one to config.toml, or let `cos chat` download one",
            ));
        }
        let (sender, prepared) = oneshot::channel();
        {
            let mut state = self.0.state.lock();
            if let Some(model) = &state.model {
                return Ok(model.clone());
            }
            if state.waiting.is_empty() {
                let shared = self.0.clone();
                detach("cos-model-fetch", move || shared.prepare_and_tell())?;
            }
            state.waiting.retain(|waiter| !waiter.is_closed());
            state.waiting.push(sender);
        }
        prepared.await.unwrap_or_else(|_| Err(crashed()))
    }

    fn status(&self) -> ModelStatus {
        self.0.state.lock().status.clone()
    }
}

impl Shared {
    fn prepare_and_tell(&self) {
        let prepared = catch_panic(|| self.prepare());
        let mut state = self.state.lock();
        state.status.download = None;
        state.model = prepared.clone().ok();
        for waiter in state.waiting.drain(..) {
            // A caller that stopped waiting finds the model here next time.
            drop(waiter.send(prepared.clone()));
        }
    }

    fn prepare(&self) -> Result<Arc<dyn Model>, ModelError> {
        let EmbeddedConfig { provider, model, hub } = &self.config;
        let source = match Source::on_disk(model.as_deref(), hub) {
            Some(source) => source,
            None => {
                let report = |progress| self.state.lock().status.download = Some(progress);
                Source::download(model.as_deref(), hub, &report)?
            }
        };
        let name = ModelName::new(provider, &source.name);
        let worker = Worker::start(name.clone(), source.path, source.notice.clone())?;
        self.state.lock().status =
            ModelStatus { name: Some(name), notice: source.notice, ..ModelStatus::default() };
        Ok(Arc::new(worker))
    }
}

/// Unlike a runtime's blocking task, a detached thread never keeps the process from exiting.
fn detach(name: &str, work: impl FnOnce() + Send + 'static) -> Result<(), ModelError> {
    let thread = thread::Builder::new().name(name.into()).spawn(work);
    thread.map(drop).map_err(|error| unavailable(format!("Could not start the embedded model: {error}.")))
}

/// candle and tokenizers panic on some damaged files.
fn catch_panic<T>(work: impl FnOnce() -> Result<T, ModelError>) -> Result<T, ModelError> {
    panic::catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|_| Err(crashed()))
}

fn crashed() -> ModelError {
    unavailable("The embedded model crashed. Its files may be damaged: delete them and fetch them again.")
}

fn unavailable(message: impl Into<String>) -> ModelError {
    ModelError::new(ModelFault::Unavailable, message)
}
