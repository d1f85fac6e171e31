//! The provider of an owner who has configured none: a server on this machine, or else the embedded model.

use std::sync::Arc;

use async_trait::async_trait;
use cos_engine::{
    ids::ModelName,
    ports::model::{Download, Model, ModelError, ModelFault},
};
use tokio::sync::OnceCell;

use crate::{Candidate, Provider, discover};

/// Its models go by their full names, since they are of several providers.
pub struct Nearby {
    candidates: Vec<Candidate>,
    /// With its name. Absent from some builds.
    embedded: Option<(String, Arc<dyn Provider>)>,
    /// A server that has answered is kept, or its next outage would begin a large download.
    server: OnceCell<Arc<dyn Model>>,
}

impl Nearby {
    pub fn new(candidates: &[Candidate], embedded: Option<(String, Arc<dyn Provider>)>) -> Self {
        Self { candidates: candidates.into(), embedded, server: OnceCell::new() }
    }

    async fn server(&self) -> Option<&Arc<dyn Model>> {
        self.server.get_or_try_init(async || discover(&self.candidates).await.ok_or(())).await.ok()
    }

    fn embedded(&self) -> Result<&(String, Arc<dyn Provider>), ModelError> {
        let message = "This build has no embedded model, and no server is running; configure a provider.";
        self.embedded.as_ref().ok_or_else(|| ModelError::new(ModelFault::Unavailable, message))
    }
}

#[async_trait]
impl Provider for Nearby {
    async fn list(&self) -> Result<Vec<String>, ModelError> {
        if let Some(model) = self.server().await {
            return Ok(vec![model.name().to_string()]);
        }
        let (name, embedded) = self.embedded()?;
        Ok(embedded.list().await?.iter().map(|model| ModelName::new(name, model).to_string()).collect())
    }

    async fn model(&self, name: &str) -> Result<Arc<dyn Model>, ModelError> {
        let is_listed = self.list().await?.iter().any(|listed| listed == name);
        let chosen = if is_listed { self.own_choice(false).await } else { None };
        let message = format!("There is no provider for \"{name}\". Add one to config.toml.");
        chosen.unwrap_or_else(|| Err(ModelError::new(ModelFault::Unavailable, message)))
    }

    async fn own_choice(&self, is_unattended: bool) -> Option<Result<Arc<dyn Model>, ModelError>> {
        match (self.server().await, self.embedded()) {
            (Some(model), _) => Some(Ok(model.clone())),
            (None, Ok((_, embedded))) => embedded.own_choice(is_unattended).await,
            (None, Err(error)) => Some(Err(error)),
        }
    }

    fn caveat(&self) -> Option<String> {
        self.embedded.as_ref().filter(|_| !self.server.initialized())?.1.caveat()
    }

    fn download(&self) -> Option<Download> {
        self.embedded.as_ref()?.1.download()
    }
}
