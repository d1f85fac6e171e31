//! The only place that names a concrete adapter.

mod providers;

use std::sync::Arc;

use anyhow::Result;
use cos_actors::{MeetingPorts, Ports, SystemClock};
use cos_engine::{
    policy::Policy,
    ports::{
        model::{Model, ModelError, ModelFault, Models},
        speech::{Recogniser, Voiceprinter},
    },
    redact::Redactor,
};
use cos_models::{DEFAULT_CANDIDATES, Fixed, HuggingFace, OnDemand};
use cos_speech::{Whisper, audio::Formats, voiceprint::Voiceprints};
use cos_tools::{Builtin, BuiltinConfig, McpConfig, NotesFiling, Tools};

use self::providers::provider;
use crate::config::{Choice, Config, Kind};

pub const EMBEDDED_PROVIDER: &str = "embedded";

pub struct Wiring {
    /// Every configured credential, so that it can be removed wherever it turns up.
    pub secrets: Vec<String>,
    models: Arc<dyn Models>,
    builtin: BuiltinConfig,
    servers: Vec<McpConfig>,
    meetings: Option<MeetingPorts>,
}

impl Wiring {
    pub fn new(config: &Config) -> Result<Self> {
        let mut secrets: Vec<_> = config.keys_at_hand().collect();
        let models = configured_models(config, &mut secrets)?;
        Ok(Self {
            servers: config.mcp_servers(&mut secrets)?,
            builtin: config.builtin(&mut secrets)?,
            meetings: Some(meeting_ports(config)?),
            models,
            secrets,
        })
    }

    /// For a command that runs no turn, and so should fetch no key and start no server.
    pub fn bare() -> Self {
        let models =
            OnDemand::new(|| async { Err(ModelError::new(ModelFault::Unavailable, "no server is running")) });
        Self {
            secrets: Vec::new(),
            models: Arc::new(models),
            builtin: BuiltinConfig::default(),
            servers: Vec::new(),
            meetings: None,
        }
    }

    pub fn start(self, redactor: &Redactor) -> Ports {
        Ports {
            clock: Arc::new(SystemClock),
            models: self.models,
            meetings: self.meetings,
            tools: Arc::new(Tools::start(Builtin::new(self.builtin, redactor), self.servers)),
        }
    }
}

pub fn policy(config: &Config) -> Result<Policy> {
    config.policy(cos_tools::handling())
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

fn configured_models(config: &Config, secrets: &mut Vec<String>) -> Result<Arc<dyn Models>> {
    match config.choice()? {
        Some(choice) => chosen_models(&choice, secrets),
        None => Ok(Arc::new(OnDemand::new(|| async {
            cos_models::discover(DEFAULT_CANDIDATES)
                .await
                .map_or_else(|| embedded(EMBEDDED_PROVIDER, None), |it| Ok(fixed(it)))
        }))),
    }
}

pub fn chosen_models(choice: &Choice, secrets: &mut Vec<String>) -> Result<Arc<dyn Models>> {
    match choice.provider.kind {
        Kind::Embedded => embedded(choice.name, choice.model).map_err(|problem| choice.fault(problem)),
        _ => {
            let (provider, model) = (provider(choice, secrets)?, choice.model.map(String::from));
            Ok(Arc::new(OnDemand::new(move || {
                let (provider, model) = (provider.clone(), model.clone());
                async move {
                    let name = match model {
                        Some(name) => name,
                        None => provider.list().await?.into_iter().next().unwrap_or_default(),
                    };
                    provider.model(&name).await.map(fixed)
                }
            })))
        }
    }
}

fn fixed(model: Arc<dyn Model>) -> Arc<dyn Models> {
    let notice = model.notice();
    Arc::new(Fixed::new(model, notice))
}

#[cfg(feature = "embedded")]
fn embedded(provider: &str, model: Option<&str>) -> Result<Arc<dyn Models>, ModelError> {
    Ok(Arc::new(cos_models::Embedded::new(cos_models::EmbeddedConfig::from_env(
        provider,
        model.map(Into::into),
    ))))
}

#[cfg(not(feature = "embedded"))]
fn embedded(_: &str, _: Option<&str>) -> Result<Arc<dyn Models>, ModelError> {
    Err(ModelError::new(
        ModelFault::Unavailable,
        "this build has no embedded model; configure another provider",
    ))
}

/// How much a turn would download first, with no provider configured.
pub async fn download_without_config() -> Option<u64> {
    #[cfg(feature = "embedded")]
    if cos_models::Embedded::new(cos_models::EmbeddedConfig::from_env(EMBEDDED_PROVIDER, None))
        .needs_download()
        && cos_models::discover(DEFAULT_CANDIDATES).await.is_none()
    {
        return Some(cos_models::Embedded::DEFAULT_DOWNLOAD_BYTES);
    }
    None
}
