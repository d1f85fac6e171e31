//! A server as a provider of models.

use std::sync::Arc;

use async_trait::async_trait;
use cos_engine::ports::model::{Model, ModelError, ModelFault};

use super::{Api, ConfigError, Deadline, Listing, Served, Server, ServerConfig};
use crate::{Provider, anthropic, limits, ollama, openai};

#[derive(Debug)]
pub struct ServerProvider(Arc<Server>);

impl ServerProvider {
    /// Checks the configuration. Nothing is loaded, started or sent before the first request.
    pub fn new(config: ServerConfig) -> Result<Self, ConfigError> {
        Ok(Self(Arc::new(Server::new(config)?)))
    }

    pub(crate) fn server(&self) -> &Server {
        &self.0
    }

    /// Remembers what `listing` tells, and gives its names.
    pub(crate) fn note(&self, listing: Listing) -> Vec<String> {
        let names = listing.models.iter().map(|(name, _)| name.clone()).collect();
        let mut cards = self.0.cards.write();
        cards.by_name.extend(listing.models);
        cards.common = listing.common.or(cards.common);
        names
    }

    pub(crate) fn served(&self, name: &str) -> Served {
        Served::new(self.0.clone(), name)
    }
}

#[async_trait]
impl Provider for ServerProvider {
    async fn list(&self) -> Result<Vec<String>, ModelError> {
        let server = self.server();
        let list = || async {
            let deadline = Deadline::after(limits::LISTING);
            match server.api() {
                Api::OpenAi => openai::list(server, deadline).await,
                Api::Anthropic => anthropic::list(server, deadline).await,
                Api::Ollama => ollama::list(server, deadline).await,
            }
        };
        let listing = server.reviving(list).await?;
        if listing.models.is_empty() {
            let event = "lists no chat model. Load one there, or name one under [models] in config.toml.";
            return Err(server.error(ModelFault::Unavailable, event));
        }
        Ok(self.note(listing))
    }

    async fn model(&self, name: &str) -> Result<Arc<dyn Model>, ModelError> {
        let server = self.server();
        if name.trim().is_empty() {
            return Err(server.error(ModelFault::Rejected, "was given no model; write it as provider/model."));
        }
        // Ollama refuses tools that a model cannot call, and has to be told the window.
        if server.api() == Api::Ollama && !server.cards.read().by_name.contains_key(name) {
            let describe = || ollama::describe(server, name, Deadline::after(limits::LISTING));
            let card = server.reviving(describe).await?;
            server.learn(name, card);
        }
        Ok(Arc::new(self.served(name)))
    }

    async fn study(&self) {
        let is_needless = self.server().api() == Api::Ollama || !self.0.cards.read().by_name.is_empty();
        if !is_needless && let Err(error) = self.list().await {
            tracing::debug!(fault = %error.fault, "a provider did not describe its models");
        }
    }

    fn caveat(&self) -> Option<String> {
        let server = self.server();
        let is_cramped = server.api() == Api::OpenAi && server.config.context_tokens.is_none();
        (is_cramped && server.port() == Some(ollama::PORT)).then(|| {
            "Ollama's OpenAI route cannot set the window; kind = \"ollama\" gives it a larger one.".to_owned()
        })
    }
}
