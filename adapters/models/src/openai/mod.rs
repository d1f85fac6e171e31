//! Chat completions from OpenAI and from the many servers that speak its API, each a little differently.

mod calls;
mod chunk;
mod deadline;
mod dialect;
mod draft;
mod events;
mod reasoning;
mod refusal;
mod request;
mod server;

use std::{fmt, pin::pin, time::Duration};

use async_trait::async_trait;
use cos_engine::{
    ids::ModelName,
    ports::model::{Completion, Model, ModelError, ModelFault, Prompt, TextSink},
};
use futures::StreamExt;
use parking_lot::Mutex;
use reqwest::{Response, header::CONTENT_TYPE};

pub use self::server::ConfigError;
pub(crate) use self::{deadline::Deadline, server::Server};
use self::{dialect::Dialect, draft::Draft, refusal::Refusal, request::Body};
use crate::limits;

pub(crate) const OLLAMA_PORT: u16 = 11434;
const END_MARKER: &str = "[DONE]";

#[derive(Clone)]
pub struct OpenAiConfig {
    pub provider: String,
    /// The API's base, with or without `/chat/completions`. No path at all means `/v1`.
    pub url: String,
    pub model: String,
    pub key: Option<String>,
    pub context_tokens: Option<u32>,
}

/// Leaves out the key, and the URL, which may hold a password.
impl fmt::Debug for OpenAiConfig {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("OpenAiConfig")
            .field("provider", &self.provider)
            .field("model", &self.model)
            .finish_non_exhaustive()
    }
}

/// One model of a server, and what is known about it.
#[derive(Debug)]
pub(crate) struct Offer {
    pub model: String,
    pub context_tokens: Option<u32>,
    pub calls_tools: bool,
}

#[derive(Debug)]
pub struct OpenAi {
    server: Server,
    name: ModelName,
    model: String,
    context_tokens: u32,
    calls_tools: bool,
    dialect: Mutex<Dialect>,
}

impl OpenAi {
    /// Checks the configuration. Nothing is loaded or sent before the first request.
    pub fn new(config: OpenAiConfig) -> Result<Self, ConfigError> {
        let OpenAiConfig { provider, url, model, key, context_tokens } = config;
        if model.trim().is_empty() {
            return Err(ConfigError::Model);
        }
        let server = Server::new(&provider, &url, key.as_deref())?;
        Ok(Self::at(server, Offer { model, context_tokens, calls_tools: true }))
    }

    pub(crate) fn at(server: Server, offer: Offer) -> Self {
        let assumed_context = match server.port() {
            Some(OLLAMA_PORT) => limits::OLLAMA_CONTEXT_TOKENS,
            _ => limits::DEFAULT_CONTEXT_TOKENS,
        };
        Self {
            name: ModelName::new(server.provider(), &offer.model),
            model: offer.model,
            context_tokens: offer.context_tokens.filter(|&tokens| tokens > 0).unwrap_or(assumed_context),
            calls_tools: offer.calls_tools,
            dialect: Mutex::new(Dialect::expected_at(server.host())),
            server,
        }
    }

    /// The server's address, without credentials.
    pub fn url(&self) -> String {
        self.server.public_url()
    }

    /// False for a model that was found rather than named, if its server says that it cannot. It is offered none.
    pub fn calls_tools(&self) -> bool {
        self.calls_tools
    }

    async fn send(&self, prompt: &Prompt) -> Result<Response, ModelError> {
        let dialect = *self.dialect.lock();
        let body = Body::new(self, dialect, prompt).map_err(|error| {
            let event =
                format!("was not asked: a tool's schema or a stored reply is not valid JSON ({error}).");
            self.server.error(ModelFault::Rejected, event)
        })?;
        let response = self.server.post("chat/completions", &body).await?;
        if response.status().is_success() {
            return Ok(response);
        }

        let refusal = Refusal::read(response).await;
        let error = refusal.explain(&self.server);
        if dialect.corrected_by(&refusal) == dialect {
            return Err(error);
        }
        // The next request will differ, so it is worth making at once.
        let mut learned = self.dialect.lock();
        *learned = learned.corrected_by(&refusal);
        Err(ModelError { fault: ModelFault::Broken, retry_after: Some(Duration::ZERO), ..error })
    }

    async fn read_stream(
        &self,
        response: Response,
        mut deadline: Deadline,
        draft: &mut Draft<'_>,
        on_text: &mut TextSink<'_>,
    ) -> Result<(), ModelError> {
        let mut events = pin!(events::data(response));
        while let Some(data) = deadline.wait(&self.server, events.next()).await? {
            let data = data.map_err(|error| self.server.broke_off(&error))?;
            if data.trim() == END_MARKER {
                return Ok(());
            }
            let output_bytes = draft.output_bytes();
            draft
                .add(serde_json::from_str(&data).map_err(|error| self.server.unreadable(&error))?, on_text)?;
            // Keep-alives and empty chunks buy no time.
            if draft.output_bytes() > output_bytes {
                deadline = Deadline::after(limits::SILENCE);
            }
        }
        Err(self.server.error(ModelFault::Broken, "broke off its reply before the end. Try again."))
    }
}

#[async_trait]
impl Model for OpenAi {
    fn name(&self) -> &ModelName {
        &self.name
    }

    fn context_tokens(&self) -> u32 {
        self.context_tokens
    }

    async fn complete(&self, prompt: &Prompt, on_text: &mut TextSink<'_>) -> Result<Completion, ModelError> {
        let deadline = Deadline::after(limits::FIRST_OUTPUT);
        let response = deadline.wait(&self.server, self.send(prompt)).await??;
        let mut draft = Draft::new(&self.server);
        if has_type(&response, "application/json") {
            // Not streamed after all. The closing brace is its end marker.
            let reply = self.server.read(response, limits::EVENT_BYTES);
            draft.add(deadline.wait(&self.server, reply).await??, on_text)?;
        } else if has_type(&response, "text/html") {
            return Err(ModelError {
                fault: ModelFault::Rejected,
                ..self.server.unreadable(&"it is a web page")
            });
        } else {
            self.read_stream(response, deadline, &mut draft, on_text).await?;
        }
        draft.finish(&self.name)
    }
}

fn has_type(response: &Response, media_type: &str) -> bool {
    response
        .headers()
        .get(CONTENT_TYPE)
        .is_some_and(|value| value.as_bytes().starts_with(media_type.as_bytes()))
}
