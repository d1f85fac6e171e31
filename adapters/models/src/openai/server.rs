//! One server: where it is, its key, and how to speak of it without giving the key away.

use std::{error::Error, fmt};

use cos_engine::ports::model::{ModelError, ModelFault};
use reqwest::{
    Client, RequestBuilder, Response,
    header::{AUTHORIZATION, HeaderMap, HeaderValue},
};
use serde::de::DeserializeOwned;
use tokio::sync::OnceCell;
use url::{Position, Url};

use super::refusal::Refusal;
use crate::{http, limits};

/// Anything shorter is a placeholder such as "x", and hiding it would garble every message.
const SHORTEST_SECRET_BYTES: usize = 4;

/// None of these quotes the URL, which may hold a password.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum ConfigError {
    #[error("its url must start with http:// or https://, as in http://127.0.0.1:8080/v1")]
    Scheme,
    #[error("its url is not valid ({0}); it should look like http://127.0.0.1:8080/v1")]
    Url(url::ParseError),
    #[error("its key holds a line break or another character that no key has; give only the key itself")]
    Key,
    #[error("its model has no name; write it as provider/model")]
    Model,
}

pub(crate) struct Server {
    provider: String,
    /// Its path ends in a slash.
    base: Url,
    key: Option<String>,
    authorization: HeaderMap,
    client: OnceCell<Client>,
}

impl Server {
    pub fn new(provider: &str, url: &str, key: Option<&str>) -> Result<Self, ConfigError> {
        let key = key.map(|key| key.trim_start_matches('\u{feff}').trim()).filter(|key| !key.is_empty());
        let mut authorization = HeaderMap::new();
        if let Some(key) = key {
            let mut value = HeaderValue::try_from(format!("Bearer {key}")).map_err(|_| ConfigError::Key)?;
            value.set_sensitive(true);
            authorization.insert(AUTHORIZATION, value);
        }
        Ok(Self {
            provider: provider.to_owned(),
            base: base_url(url)?,
            key: key.map(str::to_owned),
            authorization,
            client: OnceCell::new(),
        })
    }

    pub fn provider(&self) -> &str {
        &self.provider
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

    pub async fn post(&self, path: &str, body: &impl serde::Serialize) -> Result<Response, ModelError> {
        self.send(self.client().await?.post(self.url(path)).json(body)).await
    }

    /// The JSON body of a successful response.
    pub async fn read<T: DeserializeOwned>(
        &self,
        response: Response,
        limit_bytes: usize,
    ) -> Result<T, ModelError> {
        if !response.status().is_success() {
            return Err(Refusal::read(response).await.explain(self));
        }
        let body = http::read_body(response, limit_bytes).await.map_err(|error| self.broke_off(&error))?;
        let body = body.ok_or_else(|| self.too_large(limit_bytes))?;
        serde_json::from_slice(&body).map_err(|error| self.unreadable(&error))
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
        let advice = "Check that the url is that of an OpenAI-compatible API.";
        self.error(ModelFault::Broken, format!("sent a reply that cannot be read ({cause}). {advice}"))
    }

    pub fn too_large(&self, limit_bytes: usize) -> ModelError {
        let limit_mib = limit_bytes >> 20;
        self.error(ModelFault::Broken, format!("sent a reply over {limit_mib} MiB. Ask for less at once."))
    }

    /// Outside text made fit for a message: one short line, with no credential and no control character.
    pub fn quote(&self, text: &str) -> String {
        let secrets = [self.key.as_deref(), self.base.password(), self.base.query()].into_iter().flatten();
        let text = secrets
            .filter(|secret| secret.len() >= SHORTEST_SECRET_BYTES)
            .fold(text.to_owned(), |text, secret| text.replace(secret, "[hidden]"));
        let line = text.trim().chars().map(|letter| if letter.is_control() { ' ' } else { letter });
        line.take(limits::QUOTE_CHARS).collect()
    }

    fn url(&self, path: &str) -> Url {
        let mut url = self.base.clone();
        url.set_path(&format!("{}{path}", self.base.path()));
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
        request.headers(self.authorization.clone()).send().await.map_err(|error| {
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
        write!(f, "The provider \"{}\" at {}", self.provider, self.public_url())
    }
}

impl fmt::Debug for Server {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Server").field(&self.public_url()).finish()
    }
}

fn base_url(text: &str) -> Result<Url, ConfigError> {
    let mut url = match Url::parse(text.trim()) {
        Ok(url) if matches!(url.scheme(), "http" | "https") => url,
        Ok(_) | Err(url::ParseError::RelativeUrlWithoutBase) => return Err(ConfigError::Scheme),
        Err(error) => return Err(ConfigError::Url(error)),
    };
    let path = match url.path().trim_end_matches('/') {
        "" => "/v1",
        path => path.strip_suffix("/chat/completions").unwrap_or(path),
    };
    url.set_path(&format!("{path}/"));
    Ok(url)
}
