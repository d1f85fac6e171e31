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
        model::Models,
        speech::{Recogniser, Voiceprinter},
    },
    redact::Redactor,
};
use cos_media::Media;
use cos_models::HuggingFace;
use cos_speech::{Whisper, audio::Formats, voiceprint::Voiceprints};
use cos_tools::{Builtin, BuiltinConfig, McpConfig, NotesFiling, Tools};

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
}

impl Wiring {
    pub fn new(config: &Config) -> Result<Self> {
        let mut secrets = Vec::new();
        let models = models(config, &config.routes(), &mut secrets)?;
        Ok(Self {
            servers: config.mcp_servers(&mut secrets)?,
            agents: Some(agents::agents(config)?),
            builtin: config.builtin(&mut secrets)?,
            meetings: Some(meeting_ports(config)?),
            weather: config.weather()?.map(|it| Arc::new(it) as _),
            models,
            secrets,
        })
    }

    /// For a command that runs no turn, and so should fetch no key and start no server.
    pub fn bare() -> Self {
        Self {
            secrets: Vec::new(),
            models: roster::no_models(),
            agents: None,
            builtin: BuiltinConfig::default(),
            servers: Vec::new(),
            meetings: None,
            weather: None,
        }
    }

    pub fn start(self, redactor: &Redactor) -> Ports {
        Ports {
            clock: Arc::new(SystemClock),
            models: self.models,
            agents: self.agents,
            meetings: self.meetings,
            media: std::env::current_exe().ok().map(|program| Arc::new(Media::new(program)) as _),
            days: DayPorts {
                calendar: self.builtin.calendars.clone().map(|it| it as _),
                weather: self.weather,
            },
            tools: Arc::new(Tools::start(Builtin::new(self.builtin, redactor), self.servers)),
        }
    }
}

pub fn policy(config: &Config) -> Result<Policy> {
    let of_agents = cos_engine::workspace::handling().into_iter().filter(|_| config.has_workspaces());
    config.policy(cos_tools::handling().into_iter().chain(of_agents).collect())
}

pub fn recogniser(config: &Config) -> Result<Arc<dyn Recogniser>> {
    Ok(Arc::new(Whisper::new(config.whisper()?, Arc::new(HuggingFace::from_env()))))
}

fn meeting_ports(config: &Config) -> Result<MeetingPorts> {
    Ok(MeetingPorts {
        codecs: Arc::new(Formats),
        recogniser: recogniser(config)?,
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
