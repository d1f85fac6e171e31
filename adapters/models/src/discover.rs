//! Finds a model when the owner has configured no provider.

use std::sync::Arc;

use cos_engine::ports::model::Model;
use futures::future;

use crate::{
    limits, ollama, openai,
    server::{Api, Deadline, Served, ServerConfig, ServerProvider},
};

/// A server that may be listening on this port of 127.0.0.1.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Candidate {
    Ollama(u16),
    LlamaServer(u16),
}

pub const DEFAULT_CANDIDATES: &[Candidate] =
    &[Candidate::Ollama(ollama::PORT), Candidate::LlamaServer(8080), Candidate::LlamaServer(8081)];

/// A chat model that runs on this machine: the first that can call tools, or else the first.
pub async fn discover(candidates: &[Candidate]) -> Option<Arc<dyn Model>> {
    let deadline = Deadline::after(limits::DISCOVERY);
    let found = future::join_all(candidates.iter().map(|candidate| candidate.probe(deadline))).await;
    let best = found.into_iter().flatten().min_by_key(|model| !model.card().may_call_tools())?;
    Some(Arc::new(best))
}

impl Candidate {
    /// Any failure just means that no such server is there.
    async fn probe(self, deadline: Deadline) -> Option<Served> {
        let (name, api, port) = match self {
            Self::Ollama(port) => ("ollama", Api::Ollama, port),
            Self::LlamaServer(port) => ("llama-server", Api::OpenAi, port),
        };
        let url = Some(format!("http://127.0.0.1:{port}"));
        let config = ServerConfig { provider: name.into(), api, url, ..ServerConfig::default() };
        let provider = ServerProvider::new(config).ok()?;
        let listing = match self {
            Self::Ollama(_) => ollama::list(provider.server(), deadline).await.ok()?,
            Self::LlamaServer(_) => openai::list_llama_server(provider.server(), deadline).await?,
        };
        Some(provider.served(provider.note(listing).first()?))
    }
}
