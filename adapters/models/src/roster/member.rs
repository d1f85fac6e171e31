//! One provider of the roster, with the models that are in use and its last good list.

use std::{collections::HashMap, fs, path::PathBuf, sync::Arc};

use cos_engine::{
    ids::{ModelName, Time},
    log::files,
    ports::{
        Clock,
        model::{Model, ModelError, ModelFault},
    },
};
use parking_lot::Mutex;

use super::breaker::{Breaker, Health};
use crate::{Provider, limits};

pub struct Member {
    /// Empty for one whose models have full names of their own.
    pub(super) name: String,
    /// Or what is wrong with its configuration.
    pub(super) provider: Result<Arc<dyn Provider>, String>,
    pub(super) default_model: Option<String>,
    list_file: Option<PathBuf>,
    state: Mutex<State>,
    /// Turns that come at once share one lookup.
    opening: tokio::sync::Mutex<()>,
}

#[derive(Default)]
struct State {
    /// By the name that each was asked for with, if any.
    models: HashMap<Option<String>, Arc<dyn Model>>,
    list: Option<Vec<String>>,
    /// The model that the provider chose has refused, so it may be gone.
    is_default_doubted: bool,
    breaker: Breaker,
}

impl Member {
    pub fn new(name: &str, provider: Result<Arc<dyn Provider>, String>) -> Self {
        let (state, opening) = Default::default();
        Self { name: name.into(), provider, default_model: None, list_file: None, state, opening }
    }

    pub fn with_default(self, model: Option<&str>) -> Self {
        Self { default_model: model.map(Into::into), ..self }
    }

    /// Its last good list then outlasts a restart.
    pub fn keeping_list_in(self, file: PathBuf) -> Self {
        Self { list_file: Some(file), ..self }
    }

    pub(super) fn in_use(&self, model: Option<&str>) -> Option<Arc<dyn Model>> {
        self.state.lock().models.get(&model.map(Into::into)).cloned()
    }

    pub(super) fn name_of(&self, model: Option<&str>) -> ModelName {
        let given = || model.map_or(self.name.as_str().into(), |model| self.full_name(model));
        self.in_use(model).map_or_else(given, |model| model.name().clone())
    }

    pub(super) fn full_name(&self, model: &str) -> ModelName {
        if self.name.is_empty() { model.into() } else { ModelName::new(&self.name, model) }
    }

    pub(super) fn asked_for_as(&self, name: &str) -> Option<Option<String>> {
        let state = self.state.lock();
        state
            .models
            .iter()
            .filter(|(_, model)| model.name().as_str() == name)
            .map(|(asked, _)| asked)
            .max()
            .cloned()
    }

    pub(super) fn health(&self, model: &ModelName, now: Time) -> Health {
        if self.provider.is_ok() { self.state.lock().breaker.health(model, now) } else { Health::Unusable }
    }

    pub(super) fn note(&self, model: &ModelName, error: Option<&ModelError>, now: Time) {
        let mut state = self.state.lock();
        let Some(error) = error else { return state.breaker.succeeded(model, now) };
        state.breaker.failed(model, error, false, now);
        state.is_default_doubted |= matches!(error.fault, ModelFault::Rejected | ModelFault::Unavailable);
    }

    pub(super) async fn open(
        &self,
        model: Option<&str>,
        is_unattended: bool,
        clock: &dyn Clock,
    ) -> Result<Arc<dyn Model>, ModelError> {
        let at_hand =
            || self.in_use(model).filter(|_| model.is_some() || !self.state.lock().is_default_doubted);
        if let Some(model) = at_hand() {
            return Ok(model);
        }
        let _opening = self.opening.lock().await;
        if let Some(model) = at_hand() {
            return Ok(model);
        }
        let (name, found) = (self.name_of(model), self.find(model, is_unattended).await);
        let mut state = self.state.lock();
        match &found {
            Ok(found) => {
                if state.models.len() >= limits::MODELS_IN_USE {
                    state.models.retain(|asked, _| asked.is_none());
                }
                state.models.insert(model.map(Into::into), found.clone());
                state.is_default_doubted &= model.is_some();
            }
            Err(error) if is_unattended && error.fault == ModelFault::Unavailable => {}
            Err(error) => state.breaker.failed(&name, error, true, clock.now()),
        }
        found
    }

    /// Asks the provider, and keeps what it says.
    pub(super) async fn list(&self) -> Result<Vec<String>, ModelError> {
        let list = self.usable()?.list().await?;
        if !list.is_empty() && self.last_good_list().as_ref() != Some(&list) {
            self.state.lock().list = Some(list.clone());
            if let Some(file) = self.list_file.as_deref() {
                let folder = file.parent().map_or(Ok(()), files::create_folder);
                if let Err(cause) =
                    folder.and_then(|()| files::write_atomically(file, list.join("\n").as_bytes()))
                {
                    tracing::warn!("a provider's list of models could not be kept: {cause}");
                }
            }
        }
        Ok(list)
    }

    /// The file is only a cache, so one that cannot be read counts as none.
    pub(super) fn last_good_list(&self) -> Option<Vec<String>> {
        let kept =
            || Some(fs::read_to_string(self.list_file.as_ref()?).ok()?.lines().map(Into::into).collect());
        self.state.lock().list.clone().or_else(kept)
    }

    fn usable(&self) -> Result<&dyn Provider, ModelError> {
        self.provider
            .as_deref()
            .map_err(|problem| ModelError::new(ModelFault::Unavailable, format!("{problem}.")))
    }

    async fn find(&self, model: Option<&str>, is_unattended: bool) -> Result<Arc<dyn Model>, ModelError> {
        let provider = self.usable()?;
        if let Some(model) = model {
            provider.study().await;
            return provider.model(model).await;
        }
        if let Some(chosen) = provider.own_choice(is_unattended).await {
            return chosen;
        }
        let list = self.list().await.or_else(|error| self.last_good_list().ok_or(error))?;
        let Some(first) = list.first() else {
            let advice = "Load one there, or name one under [models] in config.toml.";
            let message = format!("The provider \"{}\" lists no chat model. {advice}", self.name);
            return Err(ModelError::new(ModelFault::Unavailable, message));
        };
        provider.model(first).await
    }
}
