//! What the owner has said about a server.

use std::{fmt, sync::Arc};

use cos_engine::ports::process::{Launcher, Program};
use reqwest::header::{AUTHORIZATION, HeaderMap, HeaderName, HeaderValue};
use url::Url;

use crate::{anthropic, ollama};

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Api {
    #[default]
    OpenAi,
    Anthropic,
    Ollama,
}

/// What is set here overrides what the server says.
#[derive(Clone, Default)]
pub struct ServerConfig {
    pub provider: String,
    pub api: Api,
    /// The API's base, with or without the chat route. Anthropic and Ollama have a usual one.
    pub url: Option<String>,
    pub key: Option<String>,
    pub context_tokens: Option<u32>,
    pub sees_images: Option<bool>,
    pub is_free: Option<bool>,
    pub start: Option<Start>,
}

/// How to start the server when it is down.
#[derive(Clone)]
pub struct Start {
    pub program: Program,
    pub launcher: Arc<dyn Launcher>,
}

/// None of these quotes the URL, which may hold a password.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum ConfigError {
    #[error("it needs a url, such as \"http://127.0.0.1:8080/v1\"")]
    NoUrl,
    #[error("its url must start with http:// or https://, as in http://127.0.0.1:8080/v1")]
    Scheme,
    #[error("its url is not valid ({0}); it should look like http://127.0.0.1:8080/v1")]
    Url(url::ParseError),
    #[error("its key holds a line break or another character that no key has; give only the key itself")]
    Key,
    #[error("`start` is for a server on this machine, and its url names another")]
    StartsElsewhere,
}

impl ServerConfig {
    /// Its path ends in a slash.
    pub(super) fn base_url(&self) -> Result<Url, ConfigError> {
        let text = match (&self.url, self.api) {
            (Some(url), _) => url.trim().to_owned(),
            (None, Api::Anthropic) => format!("https://{}", anthropic::HOST),
            (None, Api::Ollama) => format!("http://127.0.0.1:{}", ollama::PORT),
            (None, Api::OpenAi) => return Err(ConfigError::NoUrl),
        };
        let mut url = match Url::parse(&text) {
            Ok(url) if matches!(url.scheme(), "http" | "https") => url,
            Ok(_) | Err(url::ParseError::RelativeUrlWithoutBase) => return Err(ConfigError::Scheme),
            Err(error) => return Err(ConfigError::Url(error)),
        };
        let path = url.path().trim_end_matches('/');
        let without = |ends: &[&str]| ends.iter().find_map(|end| path.strip_suffix(end)).unwrap_or(path);
        let path = match self.api {
            Api::OpenAi if path.is_empty() => "/v1/".to_owned(),
            Api::OpenAi => format!("{}/", without(&["/chat/completions"])),
            Api::Anthropic => format!("{}/v1/", without(&["/v1/messages", "/v1"])),
            Api::Ollama => format!("{}/api/", without(&["/api/chat", "/api", "/v1"])),
        };
        url.set_path(&path);
        Ok(url)
    }

    pub(super) fn bare_key(&self) -> Option<&str> {
        self.key.as_deref().map(|key| key.trim_start_matches('\u{feff}').trim()).filter(|key| !key.is_empty())
    }

    pub(super) fn headers(&self) -> Result<HeaderMap, ConfigError> {
        let mut headers = HeaderMap::new();
        if self.api == Api::Anthropic {
            headers.insert("anthropic-version", HeaderValue::from_static(anthropic::VERSION));
        }
        if let Some(key) = self.bare_key() {
            let (name, value) = match self.api {
                Api::Anthropic => (HeaderName::from_static("x-api-key"), key.to_owned()),
                Api::OpenAi | Api::Ollama => (AUTHORIZATION, format!("Bearer {key}")),
            };
            let mut value = HeaderValue::try_from(value).map_err(|_| ConfigError::Key)?;
            value.set_sensitive(true);
            headers.insert(name, value);
        }
        Ok(headers)
    }
}

/// Leaves out the key, and the URL, which may hold a password.
impl fmt::Debug for ServerConfig {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ServerConfig")
            .field("provider", &self.provider)
            .field("api", &self.api)
            .finish_non_exhaustive()
    }
}
