//! Voiceprints from an ONNX speaker-embedding model.

mod features;
mod model;
mod source;

use std::{
    fmt::Display,
    panic::{AssertUnwindSafe, catch_unwind},
    sync::Arc,
    thread,
    time::{Duration, Instant},
};

use async_trait::async_trait;
use cos_engine::ports::{
    hub::Hub,
    speech::{SpeechError, Voiceprint, Voiceprinter},
};
use parking_lot::Mutex;
use tokio::sync::{self, oneshot};

use self::model::{Model, has_sound};
pub use self::source::VoiceModel;
use crate::limits::{VOICE_RETRY, VOICEPRINT_SAMPLES};

pub const DEFAULT_THRESHOLD: f32 = 0.5;

/// Loads its model at the first print.
pub struct Voiceprints {
    threshold: f32,
    /// Prints take turns, and those that wait hold no thread.
    model: Arc<sync::Mutex<Option<Model>>>,
    shared: Arc<Shared>,
}

struct Shared {
    source: VoiceModel,
    hub: Arc<dyn Hub>,
    failure: Mutex<Option<Failure>>,
}

struct Failure {
    error: SpeechError,
    at: Instant,
    wait: Duration,
}

impl Voiceprints {
    pub fn new(source: VoiceModel, threshold: f32, hub: Arc<dyn Hub>) -> Self {
        Self {
            threshold,
            model: Arc::default(),
            shared: Arc::new(Shared { source, hub, failure: Mutex::default() }),
        }
    }
}

#[async_trait]
impl Voiceprinter for Voiceprints {
    async fn print(&self, speech: Arc<[i16]>) -> Result<Option<Voiceprint>, SpeechError> {
        let length = speech.len().min(*VOICEPRINT_SAMPLES.end());
        if !VOICEPRINT_SAMPLES.contains(&length) || !has_sound(&speech[..length]) {
            return Ok(None);
        }
        let mut model = self.model.clone().lock_owned().await;
        if let Some(failure) = self.shared.failure.lock().as_ref().filter(|it| it.at.elapsed() < it.wait) {
            return Err(failure.error.clone());
        }
        let (shared, (answer, answered)) = (self.shared.clone(), oneshot::channel());
        let work = move || {
            if answer.send(shared.attempt(&mut model, &speech[..length])).is_err() {
                tracing::debug!("a voiceprint was no longer wanted");
            }
        };
        // Not one of the runtime's blocking threads, which a shutdown would wait for during a download.
        thread::Builder::new()
            .name("cos-voiceprint".into())
            .spawn(work)
            .map_err(|it| self.shared.unusable(it))?;
        answered.await.map_err(|error| self.shared.unusable(error))?.map(Some)
    }

    fn threshold(&self) -> f32 {
        self.threshold
    }

    fn problem(&self) -> Option<String> {
        self.shared.failure.lock().as_ref().map(|failure| failure.error.to_string())
    }
}

impl Shared {
    fn attempt(&self, kept: &mut Option<Model>, speech: &[i16]) -> Result<Voiceprint, SpeechError> {
        let result = catch_unwind(AssertUnwindSafe(|| self.print(kept, speech)));
        let result = result.unwrap_or_else(|_| Err(self.unusable("it is malformed")));
        let mut failure = self.failure.lock();
        let longer = |last: &Failure| (2 * last.wait).clamp(*VOICE_RETRY.start(), *VOICE_RETRY.end());
        let wait = failure.as_ref().map_or(Duration::ZERO, longer);
        *failure =
            result.as_ref().err().map(|error| Failure { error: error.clone(), at: Instant::now(), wait });
        result
    }

    /// A model that fails is not kept, so that a mended file is noticed.
    fn print(&self, kept: &mut Option<Model>, speech: &[i16]) -> Result<Voiceprint, SpeechError> {
        let model = match kept.take() {
            Some(model) => model,
            None => Model::load(&self.source.find(&*self.hub)?).map_err(|error| self.unusable(error))?,
        };
        let print = model.print(speech).map_err(|error| self.unusable(error))?;
        *kept = Some(model);
        Ok(print)
    }

    fn unusable(&self, reason: impl Display) -> SpeechError {
        SpeechError(format!(
            "Could not use {} for voiceprints: {reason}. Set `voiceprints` under [speech] to an ONNX model of \
             WeSpeaker or 3D-Speaker.",
            self.source
        ))
    }
}
