//! The embedded models as one provider.

use std::{collections::HashMap, sync::Arc};

use async_trait::async_trait;
use cos_engine::ports::model::{Download, Model, ModelError, Models, Wish};
use parking_lot::Mutex;

use super::{Embedded, EmbeddedConfig, source::Source, unavailable};
use crate::{HuggingFace, Provider};

pub struct EmbeddedProvider {
    name: String,
    /// A name is a path or a download, so a client can only choose among those that the owner wrote.
    configured: Vec<String>,
    hub: HuggingFace,
    models: Mutex<HashMap<Option<String>, Arc<Embedded>>>,
}

impl EmbeddedProvider {
    pub fn new(name: &str, configured: Vec<String>, hub: HuggingFace) -> Self {
        Self { name: name.into(), configured, hub, models: Mutex::default() }
    }

    /// Whether its default would come from the hub. It looks only at the cache folder.
    pub fn needs_download(&self) -> bool {
        self.embedded(None).needs_download()
    }

    fn embedded(&self, model: Option<&str>) -> Arc<Embedded> {
        let model = model.map(String::from);
        let config =
            EmbeddedConfig { provider: self.name.clone(), model: model.clone(), hub: self.hub.clone() };
        self.models.lock().entry(model).or_insert_with(|| Arc::new(Embedded::new(config))).clone()
    }
}

#[async_trait]
impl Provider for EmbeddedProvider {
    async fn list(&self) -> Result<Vec<String>, ModelError> {
        Ok(vec![Source::default_name(&self.hub)])
    }

    async fn model(&self, name: &str) -> Result<Arc<dyn Model>, ModelError> {
        let is_default = name == Source::default_name(&self.hub);
        if !is_default && !self.configured.iter().any(|model| model == name) {
            return Err(unavailable("To use another embedded model, name it in config.toml."));
        }
        self.embedded(Some(name).filter(|_| !is_default)).choose(&Wish::default()).await
    }

    async fn own_choice(&self, is_unattended: bool) -> Option<Result<Arc<dyn Model>, ModelError>> {
        Some(self.embedded(None).choose(&Wish { is_unattended, ..Wish::default() }).await)
    }

    fn caveat(&self) -> Option<String> {
        let gigabytes = Embedded::DEFAULT_DOWNLOAD_BYTES as f64 / 1e9;
        self.needs_download()
            .then(|| format!("Its default model is a download of {gigabytes} GB, at its first use."))
    }

    fn download(&self) -> Option<Download> {
        self.models.lock().values().find_map(|model| model.status().download)
    }
}
