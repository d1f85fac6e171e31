//! The configured providers as one roster, or what is on this machine if there are none.

use std::{
    hash::{DefaultHasher, Hash, Hasher},
    sync::Arc,
};

use anyhow::{Result, bail};
use cos_actors::SystemClock;
use cos_engine::ports::model::Models;
use cos_models::{DEFAULT_CANDIDATES, Member, Nearby, Provider, Roster, Routes};

use super::providers;
use crate::config::{Choice, Config, Kind};

pub const EMBEDDED_PROVIDER: &str = "embedded";

/// A provider whose settings are at fault is left out, and says so, as long as another is left.
pub fn models(config: &Config, routes: &Routes, secrets: &mut Vec<String>) -> Result<Arc<dyn Models>> {
    let (mut members, mut faults) = (Vec::new(), Vec::new());
    for choice in config.providers() {
        let provider = match choice.provider.kind {
            Kind::Embedded => {
                let configured = routes.models_of(choice.name).chain(choice.model).map(Into::into).collect();
                embedded(choice.name, configured)
                    .ok_or_else(|| choice.fault("this build has no embedded model"))
            }
            _ => providers::provider(&choice, secrets),
        };
        let provider = provider.map_err(|fault| format!("{fault:#}"));
        faults.extend(provider.as_ref().err().cloned());
        let list = config.cache().join("models").join(list_name(&choice));
        members.push(Member::new(choice.name, provider).with_default(choice.model).keeping_list_in(list));
    }
    if members.is_empty() {
        let embedded =
            embedded(EMBEDDED_PROVIDER, Vec::new()).map(|provider| (EMBEDDED_PROVIDER.into(), provider));
        members.push(Member::new("", Ok(Arc::new(Nearby::new(DEFAULT_CANDIDATES, embedded)))));
    } else if faults.len() == members.len() {
        bail!("{}", faults.join("\n"));
    }
    faults.iter().for_each(|fault| tracing::warn!("{fault}"));
    Ok(Arc::new(Roster::new(members, routes, Arc::new(SystemClock))))
}

pub fn no_models() -> Arc<dyn Models> {
    Arc::new(Roster::new(Vec::new(), &Routes::default(), Arc::new(SystemClock)))
}

/// A provider that is pointed elsewhere does not inherit its old list.
fn list_name(choice: &Choice) -> String {
    let mut hasher = DefaultHasher::new();
    (choice.provider.kind.to_string(), &choice.provider.url).hash(&mut hasher);
    format!("{}-{:016x}", choice.name, hasher.finish())
}

#[cfg(feature = "embedded")]
fn embedded(name: &str, configured: Vec<String>) -> Option<Arc<dyn Provider>> {
    Some(Arc::new(cos_models::EmbeddedProvider::new(name, configured, cos_models::HuggingFace::from_env())))
}

#[cfg(not(feature = "embedded"))]
fn embedded(_: &str, _: Vec<String>) -> Option<Arc<dyn Provider>> {
    None
}

/// How much a turn would download first, with no provider configured.
pub async fn download_without_config() -> Option<u64> {
    #[cfg(feature = "embedded")]
    if cos_models::EmbeddedProvider::new(EMBEDDED_PROVIDER, Vec::new(), cos_models::HuggingFace::from_env())
        .needs_download()
        && cos_models::discover(DEFAULT_CANDIDATES).await.is_none()
    {
        return Some(cos_models::Embedded::DEFAULT_DOWNLOAD_BYTES);
    }
    None
}
