//! Sentence embeddings, made on this machine.

mod bert;

use std::{
    path::{Path, PathBuf},
    sync::Arc,
    time::Instant,
};

use candle_core::Error;
use cos_engine::ports::{
    hub::{Hub, Wanted, is_repository},
    memory::Embedder,
    model::Download,
};
use parking_lot::Mutex;
use rayon::{ThreadPool, ThreadPoolBuilder, prelude::*};
use tokenizers::{Tokenizer, TruncationParams};

use self::bert::Bert;
use crate::limits::embedder::{BATCH_TEXTS, IDLE, TEXT_TOKENS};

const TOKENIZER: &str = "tokenizer.json";
const FILES: [&str; 3] = [bert::CONFIG, TOKENIZER, bert::WEIGHTS];

/// It loads nothing until the first text.
pub struct SentenceEmbedder {
    /// A repository on the hub, or a folder's absolute path.
    model: String,
    hub: Arc<dyn Hub>,
    loaded: Mutex<Option<(Arc<Loaded>, Instant)>>,
}

struct Loaded {
    bert: Bert,
    tokenizer: Tokenizer,
    /// Its own threads, since a thread's priority cannot be raised again.
    background: ThreadPool,
}

impl SentenceEmbedder {
    pub fn new(model: String, hub: Arc<dyn Hub>) -> Self {
        Self { model, hub, loaded: Mutex::default() }
    }

    fn wanted(&self) -> Option<Wanted<'_>> {
        is_repository(&self.model).then(|| Wanted { repository: &self.model, revision: None, files: &FILES })
    }

    fn folder(&self) -> Option<PathBuf> {
        self.wanted().map_or_else(|| Some(self.model.clone().into()), |wanted| self.hub.cached(wanted))
    }

    fn with<T>(&self, work: impl FnOnce(&Loaded) -> Result<T, Error>) -> Result<T, String> {
        let loaded = || {
            let mut slot = self.loaded.lock();
            let loaded = match slot.take() {
                Some((loaded, _)) => loaded,
                None => Arc::new(Loaded::new(&self.folder().ok_or(Error::msg("it is not downloaded"))?)?),
            };
            *slot = Some((loaded.clone(), Instant::now()));
            Ok(loaded)
        };
        loaded().and_then(|it| work(&it)).map_err(|cause| {
            // candle may put a backtrace after its message.
            format!("{} cannot be used: {}", self.model, cause.to_string().lines().next().unwrap_or_default())
        })
    }
}

impl Embedder for SentenceEmbedder {
    fn name(&self) -> &str {
        &self.model
    }

    fn is_fetched(&self) -> bool {
        self.loaded.lock().is_some() || self.folder().is_some()
    }

    fn fetch(&self, report: &dyn Fn(Download)) -> Result<(), String> {
        self.wanted()
            .map_or(Ok(()), |wanted| self.hub.fetch(wanted, report).map(drop).map_err(|it| it.message))
    }

    fn embed(&self, text: &str) -> Result<Vec<f32>, String> {
        self.with(|loaded| Ok(loaded.embed(&[text.into()])?.concat()))
    }

    fn embed_all(&self, texts: &[String]) -> Result<Vec<Vec<f32>>, String> {
        self.with(|loaded| {
            let batches = || texts.par_chunks(BATCH_TEXTS).map(|batch| loaded.embed(batch)).collect();
            let batches: Result<Vec<_>, Error> = loaded.background.install(batches);
            Ok(batches?.concat())
        })
    }

    fn rest(&self) {
        self.loaded.lock().take_if(|(_, used)| used.elapsed() > IDLE);
    }
}

impl Loaded {
    fn new(folder: &Path) -> Result<Self, Error> {
        if let Some(missing) = FILES.iter().find(|file| !folder.join(file).is_file()) {
            return Err(Error::msg(format!("there is no {missing}")));
        }
        let mut tokenizer = Tokenizer::from_file(folder.join(TOKENIZER)).map_err(Error::wrap)?;
        let truncation = TruncationParams { max_length: TEXT_TOKENS, ..Default::default() };
        tokenizer.with_padding(None).with_truncation(Some(truncation)).map_err(Error::wrap)?;
        let pool = ThreadPoolBuilder::new().thread_name(|_| "cos-embed".into()).start_handler(|_| give_way());
        Ok(Self { bert: Bert::load(folder)?, tokenizer, background: pool.build().map_err(Error::wrap)? })
    }

    fn embed(&self, texts: &[String]) -> Result<Vec<Vec<f32>>, Error> {
        let encode = |text: &String| {
            Ok(self.tokenizer.encode_fast(text.as_str(), true).map_err(Error::wrap)?.get_ids().into())
        };
        self.bert.embed(&texts.iter().map(encode).collect::<Result<Vec<_>, Error>>()?)
    }
}

/// Only Linux gives each thread a priority of its own. A thread that keeps its priority works all the same.
fn give_way() {
    if cfg!(target_os = "linux") {
        rustix::process::nice(10).map(drop).unwrap_or_default();
    }
}
