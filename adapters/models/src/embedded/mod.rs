//! A chat model that runs inside this process, on the CPU.
//!
//! `source` finds the files, with `hub` and `cache`. `worker` is the thread that runs them. In its
//! `session`, `chatml` writes the prompt, `decoder` and `sampler` continue it, and `reply` reads the result.

mod cache;
mod chatml;
mod checkpoint;
mod decoder;
mod hub;
mod reply;
mod sampler;
mod session;
mod source;
mod vocabulary;
mod worker;

use std::{
    env,
    panic::{self, AssertUnwindSafe},
    path::PathBuf,
    sync::Arc,
    thread,
};

use async_trait::async_trait;
use cos_engine::{
    ids::ModelName,
    ports::model::{Model, ModelError, ModelFault, ModelStatus, Models},
};
use parking_lot::Mutex;
use tokio::sync::oneshot;

use self::{cache::Cache, hub::Hub, source::Source, worker::Worker};

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct EmbeddedConfig {
    /// The first half of the model's name.
    pub provider: String,
    /// `owner/repository` or `owner/repository/file.gguf` on the hub, or else a path to a folder or a
    /// GGUF file. Absent picks the default.
    pub model: Option<String>,
    pub cache_dir: PathBuf,
    pub hub_url: String,
}

impl EmbeddedConfig {
    /// Takes the cache folder and the hub from the variables that Hugging Face's own tools read.
    pub fn from_env(provider: impl Into<String>, model: Option<String>) -> Self {
        let variable = |name| env::var(name).ok().filter(|value| !value.is_empty());
        let folder = |name| variable(name).map(|path| source::expand_home(&path));
        let cache_dir = folder("HF_HUB_CACHE")
            .or_else(|| Some(folder("HF_HOME")?.join("hub")))
            .or_else(|| Some(folder("XDG_CACHE_HOME")?.join("huggingface/hub")))
            .unwrap_or_else(|| source::expand_home("~/.cache/huggingface/hub"));
        let hub_url = variable("HF_ENDPOINT").unwrap_or_else(|| "https://huggingface.co".into());
        Self { provider: provider.into(), model, cache_dir, hub_url }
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
        Source::on_disk(config.model.as_deref(), &Cache::new(&config.cache_dir)).is_none()
    }
}

#[async_trait]
impl Models for Embedded {
    async fn choose(&self) -> Result<Arc<dyn Model>, ModelError> {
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
        let EmbeddedConfig { provider, model, cache_dir, hub_url } = &self.config;
        let cache = Cache::new(cache_dir);
        let source = match Source::on_disk(model.as_deref(), &cache) {
            Some(source) => source,
            None => {
                let report = |progress| self.state.lock().status.download = Some(progress);
                Source::download(model.as_deref(), &Hub::new(hub_url, &cache, &report)?)?
            }
        };
        let name = ModelName::new(provider, &source.name);
        let worker = Worker::start(name.clone(), source.path)?;
        self.state.lock().status = ModelStatus { name: Some(name), download: None, notice: source.notice };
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
