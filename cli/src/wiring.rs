//! The only place that names a concrete adapter.

mod agents;
mod providers;
mod roster;

use std::sync::Arc;

use anyhow::Result;
use cos_actors::{MeetingPorts, Ports, SystemClock};
use cos_engine::{
    policy::Policy,
    ports::{
        agent::Agents,
        days::{DayPorts, Weather},
        memory::Embedder,
        model::Models,
        speech::{Recogniser, Voiceprinter},
    },
    redact::Redactor,
};
use cos_media::Media;
use cos_models::HuggingFace;
use cos_speech::{Whisper, audio::Formats, voiceprint::Voiceprints};
use cos_tools::{Builtin, BuiltinConfig, Library, McpConfig, MemoryConfig, NotesFiling, Tools};

pub use self::roster::{EMBEDDED_PROVIDER, download_without_config, models};
use crate::config::Config;

pub struct Wiring {
    /// Every configured credential, so that it can be removed wherever it turns up.
    pub secrets: Vec<String>,
    models: Arc<dyn Models>,
    agents: Option<Arc<dyn Agents>>,
    builtin: BuiltinConfig,
    servers: Vec<McpConfig>,
    meetings: Option<MeetingPorts>,
    weather: Option<Arc<dyn Weather>>,
    library: Arc<Library>,
}

impl Wiring {
    pub fn new(config: &Config) -> Result<Self> {
        let mut secrets = Vec::new();
        let models = models(config, &config.routes(), &mut secrets)?;
        let library = library(config)?;
        Ok(Self {
            servers: config.mcp_servers(&mut secrets)?,
            agents: Some(agents::agents(config)?),
            builtin: config.builtin(&mut secrets)?,
            meetings: Some(meeting_ports(config, &library)?),
            library,
            weather: config.weather()?.map(|it| Arc::new(it) as _),
            models,
            secrets,
        })
    }

    /// For a command that runs no turn, and so should fetch no key and start no server.
    pub fn bare(config: &Config) -> Result<Self> {
        Ok(Self {
            secrets: Vec::new(),
            models: roster::no_models(),
            agents: None,
            builtin: BuiltinConfig::default(),
            servers: Vec::new(),
            meetings: None,
            weather: None,
            library: library(config)?,
        })
    }

    pub fn start(self, redactor: &Redactor) -> Ports {
        let calendar = self.builtin.calendars.clone().map(|it| it as _);
        let builtin = Builtin::new(self.builtin, redactor).with_memory(self.library.clone());
        Ports {
            memory: Some(self.library),
            clock: Arc::new(SystemClock),
            models: self.models,
            agents: self.agents,
            meetings: self.meetings,
            media: std::env::current_exe().ok().map(|program| Arc::new(Media::new(program)) as _),
            days: DayPorts { calendar, weather: self.weather },
            tools: Arc::new(Tools::start(builtin, self.servers)),
        }
    }
}

pub fn policy(config: &Config) -> Result<Policy> {
    let of_agents = cos_engine::workspace::handling().into_iter().filter(|_| config.has_workspaces());
    config.policy(cos_tools::handling().into_iter().chain(of_agents).collect())
}

pub fn recogniser(config: &Config) -> Result<Arc<dyn Recogniser>> {
    recogniser_with_names(config, library(config)?)
}

fn recogniser_with_names(config: &Config, library: Arc<Library>) -> Result<Arc<dyn Recogniser>> {
    let names = Box::new(move || library.spoken_names());
    Ok(Arc::new(Whisper::with_names(config.whisper()?, Arc::new(HuggingFace::from_env()), names)))
}

fn library(config: &Config) -> Result<Arc<Library>> {
    Ok(Arc::new(Library::new(MemoryConfig {
        notes: config.place_of_notes()?,
        home: config.home_folder().into(),
        owner: config.owner().into(),
        embedder: config.embeddings()?.and_then(embedder),
    })))
}

#[cfg(feature = "embedded")]
fn embedder(model: String) -> Option<Arc<dyn Embedder>> {
    Some(Arc::new(cos_models::SentenceEmbedder::new(model, Arc::new(HuggingFace::from_env()))))
}

#[cfg(not(feature = "embedded"))]
fn embedder(_: String) -> Option<Arc<dyn Embedder>> {
    None
}

fn meeting_ports(config: &Config, library: &Arc<Library>) -> Result<MeetingPorts> {
    Ok(MeetingPorts {
        codecs: Arc::new(Formats),
        recogniser: recogniser_with_names(config, library.clone())?,
        voiceprinter: voiceprinter(config)?,
        filing: Arc::new(NotesFiling::new(config.notes()?)),
    })
}

pub fn voiceprinter(config: &Config) -> Result<Option<Arc<dyn Voiceprinter>>> {
    let threshold = config.voice_threshold()?;
    let voiceprints =
        |model| Arc::new(Voiceprints::new(model, threshold, Arc::new(HuggingFace::from_env()))) as _;
    Ok(config.voice_model()?.map(voiceprints))
}
