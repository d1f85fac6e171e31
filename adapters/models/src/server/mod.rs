//! Models behind HTTP. All that the three APIs share is here: one server, where it is, its key, and how to
//! speak of it without giving the key away. Each API adds only its request, its reply and its listing.

mod card;
mod config;
mod deadline;
mod dialect;
mod frames;
pub(crate) mod history;
mod model;
mod provider;
mod refusal;
mod supervisor;

use std::{error::Error, fmt};

use cos_engine::{
    policy::Price,
    ports::model::{ModelError, ModelFault},
};
use parking_lot::RwLock;
use reqwest::{
    Client, RequestBuilder, Response,
    header::{CONTENT_TYPE, HeaderMap},
};
use serde::de::DeserializeOwned;
use tokio::sync::OnceCell;
use url::{Position, Url};

use self::{card::Cards, supervisor::Supervisor};
pub(crate) use self::{
    card::{Card, Listing},
    deadline::Deadline,
    dialect::Dialect,
    frames::Framing,
    model::{Draft, Question, Request, Served},
    refusal::Refusal,
};
pub use self::{
    config::{Api, ConfigError, ServerConfig, Start},
    provider::ServerProvider,
};
use crate::{anthropic, http, limits, openai, prices};

/// Anything shorter is a placeholder such as "x", and hiding it would garble every message.
const SHORTEST_SECRET_BYTES: usize = 4;

pub(crate) struct Server {
    config: ServerConfig,
    base: Url,
    headers: HeaderMap,
    client: OnceCell<Client>,
    cards: RwLock<Cards>,
    supervisor: Option<Supervisor>,
}

impl Server {
    fn new(config: ServerConfig) -> Result<Self, ConfigError> {
        let base = config.base_url()?;
        if config.start.is_some() && !http::is_this_machine(&base) {
            return Err(ConfigError::StartsElsewhere);
        }
        Ok(Self {
            headers: config.headers()?,
            client: OnceCell::new(),
            cards: RwLock::default(),
            supervisor: config.start.clone().map(Supervisor::new),
            base,
            config,
        })
    }

    pub fn provider(&self) -> &str {
        &self.config.provider
    }

    pub fn api(&self) -> Api {
        self.config.api
    }

    /// A service, rather than a machine of the owner's that may read a prompt for minutes.
    pub fn is_hosted(&self) -> bool {
        self.base.scheme() == "https" && self.port().is_none()
    }

    pub fn is_on_this_machine(&self) -> bool {
        http::is_this_machine(&self.base)
    }

    /// The owner's word, then the server's, then what is usual.
    pub fn card(&self, model: &str) -> Card {
        let ServerConfig { context_tokens, sees_images, is_free, .. } = self.config;
        let cards = self.cards.read();
        let told = cards.by_name.get(model).copied().unwrap_or_default().or(cards.common);
        let assumed = match self.api() {
            Api::OpenAi => openai::assumed(self, model),
            Api::Anthropic => anthropic::assumed(model),
            Api::Ollama => Card::default(),
        };
        // Ollama says which of its models run elsewhere.
        let is_own = self.supervisor.is_some() && self.api() != Api::Ollama;
        let usual = || prices::price(self.host(), model).or(is_own.then_some(Price::FREE));
        let price = match (is_free, told.price.or_else(usual)) {
            (Some(true), _) => Some(Price::FREE),
            (Some(false), Some(Price::FREE)) => None,
            (_, price) => price,
        };
        Card { price, ..Card { context_tokens, sees_images, ..Card::default() }.or(told).or(assumed) }
    }

    pub fn learn(&self, model: &str, news: Card) {
        let mut cards = self.cards.write();
        let card = cards.by_name.entry(model.to_owned()).or_default();
        *card = news.or(*card);
    }

    /// For a reply that only a server which runs its models itself would send.
    pub fn note_self_hosted(&self) {
        if self.is_on_this_machine() {
            self.cards.write().common.price = Some(Price::FREE);
        }
    }

    /// Does `work`, and again after starting the server, if it is down and the owner has said how.
    pub async fn reviving<T, F: Future<Output = Result<T, ModelError>>>(
        &self,
        work: impl Fn() -> F,
    ) -> Result<T, ModelError> {
        let Some(supervisor) = &self.supervisor else { return work().await };
        if !supervisor.is_starting() {
            match work().await {
                Err(error) if error.fault == ModelFault::Unreachable => {}
                outcome => return outcome,
            }
        }
        supervisor.revive(self).await?;
        work().await
    }

    pub fn host(&self) -> &str {
        self.base.host_str().unwrap_or_default()
    }

    pub fn port(&self) -> Option<u16> {
        self.base.port()
    }

    /// The base URL without its user, password and query.
    pub fn public_url(&self) -> String {
        let place = &self.base[Position::BeforeHost..Position::AfterPath];
        format!("{}://{}", self.base.scheme(), place.trim_end_matches('/'))
    }

    /// `path` is relative to the base URL.
    pub async fn get(&self, path: &str) -> Result<Response, ModelError> {
        self.send(self.client().await?.get(self.url(path))).await
    }

    pub async fn post(&self, request: &Request) -> Result<Response, ModelError> {
        let post = self.client().await?.post(self.url(request.path)).header(CONTENT_TYPE, "application/json");
        let post = request.header.into_iter().fold(post, |post, (name, value)| post.header(name, value));
        self.send(post.body(request.json.clone())).await
    }

    /// The JSON answer to a question about the server's models.
    pub async fn fetch<T: DeserializeOwned>(
        &self,
        question: impl Future<Output = Result<Response, ModelError>>,
        deadline: Deadline,
    ) -> Result<T, ModelError> {
        let answer = async { self.read(question.await?, limits::LISTING_BYTES).await };
        self.parse(&deadline.wait(self, answer).await??)
    }

    /// The body of a successful response.
    async fn read(&self, response: Response, limit_bytes: usize) -> Result<Vec<u8>, ModelError> {
        if !response.status().is_success() {
            return Err(Refusal::read(response).await.explain(self));
        }
        let body = http::read_body(response, limit_bytes).await.map_err(|error| self.broke_off(&error))?;
        body.ok_or_else(|| self.too_large(limit_bytes))
    }

    pub fn parse<T: DeserializeOwned>(&self, json: &[u8]) -> Result<T, ModelError> {
        serde_json::from_slice(json).map_err(|error| self.unreadable(&error))
    }

    /// An error whose message is this server's name followed by `predicate`.
    pub fn error(&self, fault: ModelFault, predicate: impl fmt::Display) -> ModelError {
        ModelError::new(fault, format!("{self} {predicate}"))
    }

    pub fn broke_off(&self, error: &(dyn Error + 'static)) -> ModelError {
        let cause = self.quote(&http::root_cause(error));
        self.error(ModelFault::Broken, format!("broke off its reply ({cause}). Try again."))
    }

    pub fn unreadable(&self, cause: &dyn fmt::Display) -> ModelError {
        let cause = self.quote(&cause.to_string());
        let api = match self.api() {
            Api::OpenAi => "an OpenAI-compatible API",
            Api::Anthropic => "Anthropic's API",
            Api::Ollama => "Ollama",
        };
        let advice = format!("Check that the url is that of {api}.");
        self.error(ModelFault::Broken, format!("sent a reply that cannot be read ({cause}). {advice}"))
    }

    pub fn too_large(&self, limit_bytes: usize) -> ModelError {
        let limit_mib = limit_bytes >> 20;
        self.error(ModelFault::Broken, format!("sent a reply over {limit_mib} MiB. Ask for less at once."))
    }

    /// Outside text made fit for a message: one short line, with no credential and no control character.
    pub fn quote(&self, text: &str) -> String {
        self.clean(text).chars().take(limits::QUOTE_CHARS).collect()
    }

    fn clean(&self, text: &str) -> String {
        let secrets = [self.config.bare_key(), self.base.password(), self.base.query()].into_iter().flatten();
        let text = secrets
            .filter(|secret| secret.len() >= SHORTEST_SECRET_BYTES)
            .fold(text.to_owned(), |text, secret| text.replace(secret, "[hidden]"));
        text.trim().chars().map(|letter| if letter.is_control() { ' ' } else { letter }).collect()
    }

    fn url(&self, path: &str) -> Url {
        let mut url = self.base.clone();
        let (path, query) = path.split_once('?').unwrap_or((path, ""));
        url.set_path(&format!("{}{path}", self.base.path()));
        if let Some((name, value)) = query.split_once('=') {
            url.query_pairs_mut().append_pair(name, value);
        }
        url
    }

    async fn client(&self) -> Result<&Client, ModelError> {
        let client = self.client.get_or_try_init(|| http::build(http::client_builder(&self.base))).await;
        client.map_err(|error| {
            let advice = "Check that this system's CA certificates are installed.";
            let cause = http::root_cause(&error);
            self.error(ModelFault::Unreachable, format!("cannot be reached ({cause}). {advice}"))
        })
    }

    async fn send(&self, request: RequestBuilder) -> Result<Response, ModelError> {
        request.headers(self.headers.clone()).send().await.map_err(|error| {
            let error = error.without_url();
            if !error.is_connect() {
                return self.broke_off(&error);
            }
            let advice = "Start it, or correct the provider's url in config.toml.";
            let cause = self.quote(&http::root_cause(&error));
            self.error(ModelFault::Unreachable, format!("cannot be reached ({cause}). {advice}"))
        })
    }
}

impl fmt::Display for Server {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "The provider \"{}\" at {}", self.provider(), self.public_url())
    }
}

impl fmt::Debug for Server {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Server").field(&self.public_url()).finish()
    }
}
