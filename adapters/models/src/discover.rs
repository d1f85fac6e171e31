//! Finds a model when the owner has named none.

mod llama_server;
mod ollama;

use cos_engine::ports::model::{ModelError, ModelFault};
use futures::future;
use serde::{Deserialize, de::DeserializeOwned};

use crate::{
    limits,
    openai::{Deadline, OLLAMA_PORT, Offer, OpenAi, Server},
};

/// A server that may be listening on this port of 127.0.0.1.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Candidate {
    Ollama(u16),
    LlamaServer(u16),
}

pub const DEFAULT_CANDIDATES: &[Candidate] =
    &[Candidate::Ollama(OLLAMA_PORT), Candidate::LlamaServer(8080), Candidate::LlamaServer(8081)];

/// Words in the names of models that cannot chat. Most servers give no other sign.
const NOT_FOR_CHAT: &[&str] = &[
    "rerank",
    "reranker",
    "bge",
    "gte",
    "e5",
    "minilm",
    "whisper",
    "tts",
    "transcribe",
    "audio",
    "realtime",
    "dall",
    "image",
    "sora",
    "moderation",
    "guard",
    "babbage",
    "davinci",
];

/// A chat model that runs on this machine: the first that can call tools, or else the first.
pub async fn discover(candidates: &[Candidate]) -> Option<OpenAi> {
    let deadline = Deadline::after(limits::DISCOVERY);
    let found = future::join_all(candidates.iter().map(|candidate| candidate.probe(deadline))).await;
    found.into_iter().flatten().min_by_key(|model| !model.calls_tools())
}

/// The first chat model of a configured provider. `context_tokens` overrides what its server says.
pub async fn first_model(
    provider: &str,
    url: &str,
    key: Option<&str>,
    context_tokens: Option<u32>,
) -> Result<OpenAi, ModelError> {
    let server = Server::new(provider, url, key).map_err(|error| {
        ModelError::new(ModelFault::Rejected, format!("The provider \"{provider}\" cannot be used: {error}."))
    })?;
    let deadline = Deadline::after(limits::LISTING);
    let listing: Listing = fetch(&server, "models", deadline).await?;
    let offer = if listing.is_owned_by(ollama::OWNER) || server.port() == Some(OLLAMA_PORT) {
        ollama::offer(&server, deadline).await
    } else if listing.is_owned_by(llama_server::OWNER) {
        // A proxy in front of it may pass on only `/v1`.
        llama_server::offer(&server, &listing, deadline).await.or_else(|| listing.offer())
    } else {
        listing.offer()
    };
    let offer = offer.ok_or_else(|| {
        let event = "lists no chat model. Load one there, or name one under [models] in config.toml.";
        server.error(ModelFault::Unavailable, event)
    })?;
    Ok(OpenAi::at(server, Offer { context_tokens: context_tokens.or(offer.context_tokens), ..offer }))
}

impl Candidate {
    /// Any failure just means that no such server is there.
    async fn probe(self, deadline: Deadline) -> Option<OpenAi> {
        let (provider, port) = match self {
            Self::Ollama(port) => ("ollama", port),
            Self::LlamaServer(port) => ("llama-server", port),
        };
        let server = Server::new(provider, &format!("http://127.0.0.1:{port}"), None).ok()?;
        let offer = match self {
            Self::Ollama(_) => ollama::offer(&server, deadline).await?,
            Self::LlamaServer(_) => {
                let listing = fetch(&server, "models", deadline).await.ok()?;
                llama_server::offer(&server, &listing, deadline).await?
            }
        };
        Some(OpenAi::at(server, offer))
    }
}

/// The answer to `GET /v1/models`.
#[derive(Deserialize)]
struct Listing {
    /// Null from an Ollama that has no models.
    data: Option<Vec<Listed>>,
}

#[derive(Deserialize)]
struct Listed {
    id: String,
    owned_by: Option<String>,
    /// The window, as OpenRouter, Groq and vLLM name it.
    context_length: Option<u32>,
    context_window: Option<u32>,
    max_model_len: Option<u32>,
}

impl Listing {
    fn is_owned_by(&self, owner: &str) -> bool {
        self.data.iter().flatten().any(|model| model.owned_by.as_deref() == Some(owner))
    }

    fn offer(&self) -> Option<Offer> {
        let model = self.data.iter().flatten().find(|model| is_chat_name(&model.id))?;
        let context_tokens = model.max_model_len.or(model.context_length).or(model.context_window);
        Some(Offer { model: model.id.clone(), context_tokens, calls_tools: true })
    }
}

fn is_chat_name(model: &str) -> bool {
    let model = model.to_lowercase();
    let mut words = model.split(|letter: char| !letter.is_alphanumeric());
    !model.contains("embed") && !words.any(|word| NOT_FOR_CHAT.contains(&word))
}

async fn fetch<T: DeserializeOwned>(
    server: &Server,
    path: &str,
    deadline: Deadline,
) -> Result<T, ModelError> {
    deadline.wait(server, async { server.read(server.get(path).await?, limits::LISTING_BYTES).await }).await?
}
