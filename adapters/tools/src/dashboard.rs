//! The client of the owner's dashboard: JSON over HTTP, with a bearer token.

use cos_engine::{intake::one_line, redact::Redactor};
use reqwest::{Client, Method, StatusCode};
use serde_json::Value;
use tokio::{sync::OnceCell, task::spawn_blocking};

use crate::{
    ServerUrl,
    limits::{DASHBOARD_TIMEOUT, WEB_BYTES, WEB_SNIPPET_BYTES},
    mcp::{client_for, root_cause},
    page::head,
    web,
};

pub struct Dashboard {
    url: ServerUrl,
    token: String,
    redactor: Redactor,
    /// It is built when it is first needed, since that reads the platform's roots from disk.
    client: OnceCell<Client>,
}

/// None repeats the address or the token.
#[derive(Debug, thiserror::Error)]
pub enum DashboardError {
    #[error("the dashboard cannot be reached ({0}); check `url` under [dashboard] in config.toml")]
    Unreachable(String),
    #[error("the dashboard did not accept its token; check it under [dashboard] in config.toml")]
    Token,
    #[error("the dashboard answered {0}: {1}")]
    Status(StatusCode, String),
    #[error("the dashboard gave no whole answer ({0})")]
    BrokeOff(String),
    #[error(
        "the dashboard's answer is not the JSON that it should be; check `url` under [dashboard] in config.toml"
    )]
    Malformed,
}

impl DashboardError {
    /// Whether a write that ended so may still have taken effect.
    pub fn leaves_doubt(&self) -> bool {
        match self {
            Self::Unreachable(_) | Self::Token => false,
            Self::Status(status, _) => !status.is_client_error(),
            Self::BrokeOff(_) | Self::Malformed => true,
        }
    }
}

impl Dashboard {
    pub fn new(url: ServerUrl, token: String, redactor: &Redactor) -> Self {
        Self { url, token, redactor: redactor.clone(), client: OnceCell::new() }
    }

    /// Each part of `path` stays one part, whatever it holds. A parameter that is empty is left out.
    pub async fn get(&self, path: &[&str], query: &[(&str, &str)]) -> Result<Value, DashboardError> {
        self.request(Method::GET, path, query, None).await
    }

    /// It is sent once, and follows no redirect.
    pub async fn post(&self, path: &[&str], body: &Value) -> Result<Value, DashboardError> {
        self.request(Method::POST, path, &[], Some(body)).await
    }

    async fn request(
        &self,
        method: Method,
        path: &[&str],
        query: &[(&str, &str)],
        body: Option<&Value>,
    ) -> Result<Value, DashboardError> {
        let mut url = (*self.url).clone();
        url.path_segments_mut().map_err(|()| DashboardError::Malformed)?.pop_if_empty().extend(path);
        for (name, value) in query.iter().filter(|(_, value)| !value.is_empty()) {
            url.query_pairs_mut().append_pair(name, value);
        }
        let mut request = self.client().await?.request(method, url).bearer_auth(&self.token);
        if let Some(body) = body {
            request = request.json(body);
        }
        let response =
            request.timeout(DASHBOARD_TIMEOUT).send().await.map_err(|error| match root_cause(&error) {
                cause if error.is_connect() || error.is_builder() => DashboardError::Unreachable(cause),
                cause => DashboardError::BrokeOff(cause),
            })?;
        let status = response.status();
        let bytes = web::body(response, WEB_BYTES)
            .await
            .map_err(|cause| DashboardError::BrokeOff(cause.to_string()))?;

        let redactor = self.redactor.clone();
        let read = move || {
            let mut answer: Value =
                serde_json::from_slice(bytes.strip_prefix(b"\xef\xbb\xbf").unwrap_or(&bytes)).ok()?;
            redactor.redact_json(&mut answer);
            Some(answer)
        };
        let answer = spawn_blocking(read).await.unwrap_or_default();
        match status {
            StatusCode::UNAUTHORIZED => Err(DashboardError::Token),
            _ if status.is_success() => answer.ok_or(DashboardError::Malformed),
            _ => {
                let reason =
                    one_line(answer.unwrap_or_default()["error"].as_str().unwrap_or("no reason given"));
                Err(DashboardError::Status(status, head(&reason, WEB_SNIPPET_BYTES).into()))
            }
        }
    }

    async fn client(&self) -> Result<&Client, DashboardError> {
        let build = || async {
            let url = self.url.clone();
            let built = spawn_blocking(move || client_for(&url).map_err(|error| root_cause(&error))).await;
            built.unwrap_or_else(|crash| Err(crash.to_string())).map_err(DashboardError::Unreachable)
        };
        self.client.get_or_try_init(build).await
    }
}
