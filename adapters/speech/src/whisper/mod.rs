//! Recognition with Whisper, on whisper.cpp.
//!
//! `source` finds a model's file, with `ggml`, and `slot` keeps it loaded. Each window has a thread, which takes
//! its turns in `lanes`. There `packing` leaves out the long pauses, `hearing` runs each `pass` of the `model`,
//! which makes a `reading` with `choice` picking each token, and `phrases` gives the text its times.

mod choice;
mod ggml;
mod hearing;
mod lanes;
mod model;
mod packing;
mod pass;
mod phrases;
mod reading;
mod slot;
mod source;
#[cfg(test)]
mod tests;

use std::{io, sync::Arc, thread};

use async_trait::async_trait;
use cos_engine::ports::{
    hub::Hub,
    model::Download,
    speech::{Heard, Lane, Readiness, Recogniser, SpeechError, WINDOW_SAMPLES},
};
use parking_lot::Mutex;
use tokio::sync::{Semaphore, oneshot};

use self::{lanes::Lanes, model::Model, slot::Slot, source::Source};
pub use self::{model::Language, source::WhisperModel};
use crate::{
    limits::{COMMITTED_WINDOWS, WHISPER_IDLE},
    pauses,
};

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct WhisperConfig {
    /// For the committed lane. Absent picks one for the hardware.
    pub model: Option<WhisperModel>,
    /// Absent shares `model`.
    pub provisional: Option<WhisperModel>,
    /// Absent picks one for the hardware, unless `model` is named.
    pub polish: Option<WhisperModel>,
    /// Absent detects it in each window.
    pub language: Option<Language>,
    /// What a window too short to tell leans to, until a language has been heard clearly.
    pub expected_language: Language,
    /// Names and terms, spelt as they should be written.
    pub vocabulary: Vec<String>,
}

/// Does nothing until the first window.
pub struct Whisper(Arc<Shared>);

/// Gives the names to expect now. They follow the configured vocabulary, as far as there is room.
pub type Names = Box<dyn Fn() -> Vec<String> + Send + Sync>;

struct Shared {
    config: WhisperConfig,
    hub: Arc<dyn Hub>,
    names: Names,
    lanes: Lanes,
    recent_language: Arc<Mutex<Option<Language>>>,
    /// By lane. Only the polish may be missing.
    routes: Vec<Route>,
}

struct Route {
    /// Windows beyond these wait in their futures, where dropping them costs nothing.
    room: Arc<Semaphore>,
    stock: Arc<Stock>,
}

/// A model, shared by the lanes that name it.
struct Stock {
    source: Source,
    highest_lane: Lane,
    slot: Slot<Model>,
    download: Mutex<Option<Download>>,
    /// What its last load showed.
    tried: Mutex<Option<Readiness>>,
}

impl Whisper {
    pub fn new(config: WhisperConfig, hub: Arc<dyn Hub>) -> Self {
        Self::with_names(config, hub, Box::new(Vec::new))
    }

    pub fn with_names(config: WhisperConfig, hub: Arc<dyn Hub>, names: Names) -> Self {
        let named = |model: &Option<WhisperModel>| model.clone().map(Source::Named);
        let has_gpu = source::has_gpu();
        let committed = named(&config.model).unwrap_or(Source::live(has_gpu));
        let provisional = named(&config.provisional).unwrap_or(committed.clone());
        let polish = named(&config.polish).or(config.model.is_none().then(|| Source::polish(has_gpu)));

        let mut routes: Vec<Route> = Vec::new();
        let lanes = [(Lane::Committed, COMMITTED_WINDOWS), (Lane::Provisional, 1), (Lane::Polish, 1)];
        for ((lane, windows), source) in
            lanes.into_iter().zip([committed, provisional].into_iter().chain(polish))
        {
            let shared = routes.iter().map(|route| route.stock.clone()).find(|stock| stock.source == source);
            let own = Stock {
                source,
                highest_lane: lane,
                slot: Slot::new(WHISPER_IDLE),
                download: Mutex::default(),
                tried: Mutex::default(),
            };
            routes.push(Route {
                room: Arc::new(Semaphore::new(windows)),
                stock: shared.unwrap_or(Arc::new(own)),
            });
        }
        Self(Arc::new(Shared {
            config,
            hub,
            names,
            lanes: Lanes::new(),
            recent_language: Arc::default(),
            routes,
        }))
    }
}

#[async_trait]
impl Recogniser for Whisper {
    fn cut(&self, samples: &[i16]) -> Option<usize> {
        pauses::cut(samples)
    }

    fn has_lane(&self, lane: Lane) -> bool {
        (lane as usize) < self.0.routes.len()
    }

    async fn recognise(&self, lane: Lane, window: Arc<[i16]>) -> Result<Heard, SpeechError> {
        let route = self.0.routes.get(lane as usize);
        let route = route.ok_or(SpeechError("No model polishes. Set `polish` under [speech].".into()))?;
        if window.len() > WINDOW_SAMPLES {
            return Err(SpeechError("A window has at most 30 seconds. Cut it first.".into()));
        }
        let room = route.room.clone().acquire_owned().await.map_err(|_| failed())?;
        let (shared, stock, (caller, heard)) = (self.0.clone(), route.stock.clone(), oneshot::channel());
        let work = move || {
            let heard = shared.hear(lane, &stock, &window, &|| caller.is_closed());
            drop(room);
            // A caller that has gone needs no answer.
            drop(caller.send(heard));
        };
        // Unlike a runtime's blocking task, a detached thread never keeps the process from exiting.
        thread::Builder::new().name("cos-whisper".into()).spawn(work).map_err(no_thread)?;
        heard.await.map_err(|_| failed())?
    }

    fn download(&self) -> Option<Download> {
        self.0.routes.iter().find_map(|route| *route.stock.download.lock())
    }

    fn readiness(&self) -> Readiness {
        let stock = &self.0.routes[Lane::Committed as usize].stock;
        let tried = stock.tried.lock().clone();
        match (stock.source.readiness(&*self.0.hub), tried) {
            (missing @ Readiness::Unusable(_), _) => missing,
            (expected, tried) => tried.unwrap_or(expected),
        }
    }
}

impl Shared {
    fn hear(
        &self,
        lane: Lane,
        stock: &Stock,
        window: &[i16],
        is_abandoned: &dyn Fn() -> bool,
    ) -> Result<Heard, SpeechError> {
        // A higher lane may be waiting for this very load.
        lanes::lower_priority(stock.highest_lane);
        let model = stock.slot.get(|| {
            let found = stock.source.find(&*self.hub, &|progress| *stock.download.lock() = Some(progress));
            *stock.download.lock() = None;
            let loaded =
                found.and_then(|found| Model::load(found, &self.config, self.recent_language.clone()));
            *stock.tried.lock() =
                Some(loaded.as_ref().err().cloned().map_or(Readiness::AtHand, Readiness::Unusable));
            loaded
        })?;
        lanes::lower_priority(lane);

        model.expect_names(&self.config.vocabulary, (self.names)())?;
        let phrases = model.hear(window, &self.lanes.enter(lane, is_abandoned))?;
        Ok(Heard { model: model.name.clone(), phrases })
    }
}

fn failed() -> SpeechError {
    SpeechError("Recognition failed. The model's file may be damaged, or memory may be short.".into())
}

fn no_thread(error: io::Error) -> SpeechError {
    SpeechError(format!("Could not start recognition: {error}."))
}
