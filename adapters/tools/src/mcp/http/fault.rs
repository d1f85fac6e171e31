//! Why a request failed, and whether the server can have acted on it.

use rmcp::transport::{DynamicTransportError, streamable_http_client::StreamableHttpError};

use super::root_cause;

/// It quotes neither the address nor a response's body.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum Fault {
    #[error("it cannot be reached: {0}")]
    Unreachable(String),
    #[error("the connection broke: {0}")]
    Broken(String),
    #[error("it has ended the session, and cos is opening a new one")]
    SessionOver,
    #[error("it refused the access token. cos is renewing it; if this lasts, run `cos mcp login {0}`")]
    StaleToken(String),
    #[error("{0}")]
    Unauthorized(String),
    #[error(
        "it redirects (HTTP {0}), and cos does not follow: set `url` to the final address, with its last slash if any"
    )]
    Redirect(u16),
    #[error("it answered with HTTP status {0}")]
    Status(u16),
    #[error("its answer is over {0} MiB")]
    TooLarge(usize),
    #[error("its answer is not MCP over streamable HTTP")]
    NotMcp,
}

impl Fault {
    pub(super) fn of(error: StreamableHttpError<reqwest::Error>, server: &str) -> Self {
        match error {
            StreamableHttpError::Client(error) if error.is_connect() || error.is_builder() => {
                Self::Unreachable(root_cause(&error))
            }
            StreamableHttpError::Client(error) => {
                error.status().map_or_else(|| Self::Broken(root_cause(&error)), |it| Self::status(it.as_u16()))
            }
            StreamableHttpError::SessionExpired => Self::SessionOver,
            StreamableHttpError::AuthRequired(_) => Self::Status(401),
            StreamableHttpError::InsufficientScope(refusal) => refusal.required_scope.map_or(Self::Status(403), |scope| {
                Self::Unauthorized(format!(
                    "it wants the scope {scope:.200}: add that to `oauth.scopes`, and run `cos mcp login {server}`"
                ))
            }),
            StreamableHttpError::HttpStatus(error) => Self::status(error.status),
            StreamableHttpError::ResponseBodyTooLarge { max_size } => Self::TooLarge(max_size >> 20),
            // rmcp has the other statuses only as text: "HTTP 404 Not Found: ...".
            StreamableHttpError::UnexpectedServerResponse(text) => {
                let status = text.strip_prefix("HTTP ").and_then(|rest| rest.get(..3)?.parse().ok());
                status.map_or(Self::NotMcp, Self::status)
            }
            _ => Self::NotMcp,
        }
    }

    fn status(status: u16) -> Self {
        if (300..400).contains(&status) { Self::Redirect(status) } else { Self::Status(status) }
    }

    pub fn inside(error: &DynamicTransportError) -> Option<&Self> {
        match error.error.downcast_ref()? {
            StreamableHttpError::Client(fault) => Some(fault),
            _ => None,
        }
    }

    pub fn may_have_run(&self) -> bool {
        match self {
            Self::Unreachable(_) | Self::SessionOver | Self::StaleToken(_) | Self::Unauthorized(_) => false,
            // These two are how a form says that it is done.
            Self::Redirect(status) => matches!(status, 302 | 303),
            Self::Status(status) => *status >= 500,
            Self::Broken(_) | Self::TooLarge(_) | Self::NotMcp => true,
        }
    }
}
