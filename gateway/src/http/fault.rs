//! A refusal over HTTP, and the shapes in which each face's clients expect one.

use std::{fmt::Display, time::Duration};

use axum::{
    http::{HeaderValue, StatusCode, header},
    response::{IntoResponse, Response},
};
use cos_engine::{
    log::LogError,
    refusal::{Error, Refusal},
};
use serde_json::{Map, Value, json};
use tonic::{Code, Status};

use super::Json;
use crate::{limits, wire};

const RETRY_AFTER: Duration = Duration::from_secs(5);

#[derive(Debug, Clone)]
pub struct Fault {
    pub status: StatusCode,
    /// For programs. Those of typed errors are the same as in gRPC.
    pub code: String,
    /// For people: what happened, and what to do next.
    pub message: String,
    details: Map<String, Value>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Shape {
    /// `{error: message, code}`: cos.v1.
    Plain,
    /// `{error: {message, type, param, code}}`
    OpenAi,
    /// `{error: code, message}`: most of the glasses' routes.
    Coded,
    /// `{error: {code, message}}`: their query jobs.
    Nested,
    /// `{error: message, reason: code}`: their meetings and prompt drafts.
    Reasoned,
}

impl Fault {
    pub fn new(status: StatusCode, code: &str, message: impl Display) -> Self {
        Self { status, code: code.into(), message: message.to_string(), details: Map::new() }
    }

    pub fn malformed(problem: impl Display) -> Self {
        wire::invalid(problem).into()
    }

    /// Adds a field beside the message.
    pub fn with(mut self, name: &str, value: impl Into<Value>) -> Self {
        self.details.insert(name.into(), value.into());
        self
    }

    pub fn body(&self, shape: Shape) -> Value {
        let Self { status, code, message, details } = self;
        let detailed = |mut object: Value| {
            details.iter().for_each(|(name, value)| object[name] = value.clone());
            if let Some(wait) = self.retry_after().filter(|_| !matches!(shape, Shape::Plain | Shape::OpenAi))
            {
                (object["retryable"], object["retryAfterSeconds"]) = (true.into(), wait.as_secs().into());
            }
            object
        };
        match shape {
            Shape::Plain => detailed(json!({ "error": message, "code": code })),
            Shape::OpenAi => {
                let kind = openai_type(*status);
                json!({ "error": detailed(json!({ "message": message, "type": kind, "param": null, "code": code })) })
            }
            // The glasses app knows a lost pairing by these words, whatever the route.
            _ if *status == StatusCode::UNAUTHORIZED => {
                json!({ "error": "unauthorized", "reason": "pairing_token_rejected", "message": message })
            }
            Shape::Coded => detailed(json!({ "error": code, "message": message })),
            Shape::Nested => json!({ "error": detailed(json!({ "code": code, "message": message })) }),
            Shape::Reasoned => detailed(json!({ "error": message, "reason": code })),
        }
    }

    pub(crate) fn respond(&self, shape: Shape) -> Response {
        let mut response = (self.status, Json(self.body(shape))).into_response();
        if self.status == StatusCode::UNAUTHORIZED {
            response.headers_mut().insert(header::WWW_AUTHENTICATE, HeaderValue::from_static("Bearer"));
        }
        response
            .headers_mut()
            .extend(self.retry_after().map(|it| (header::RETRY_AFTER, it.as_secs().into())));
        response
    }

    /// Nothing if the same request would only fail again.
    fn retry_after(&self) -> Option<Duration> {
        match self.status {
            _ if self.code == wire::TOO_MANY_GUESSES => Some(limits::GUESS_WINDOW),
            StatusCode::TOO_MANY_REQUESTS | StatusCode::SERVICE_UNAVAILABLE => Some(RETRY_AFTER),
            _ => None,
        }
    }
}

impl Shape {
    /// That of the face which the path belongs to.
    pub fn at(path: &str) -> Self {
        match path.split('/').skip(1).take(2).collect::<Vec<_>>()[..] {
            ["api", ..] => Self::Coded,
            ["v1", face] if face != "cos" => Self::OpenAi,
            _ => Self::Plain,
        }
    }
}

/// Only its route knows its shape, so it travels there beside an empty response.
impl IntoResponse for Fault {
    fn into_response(self) -> Response {
        (self.status, axum::Extension(self)).into_response()
    }
}

/// [`wire::status`] sorts the typed errors, so that HTTP and gRPC cannot disagree about one.
impl From<Status> for Fault {
    fn from(status: Status) -> Self {
        let code = status.metadata().get(cos_proto::ERROR_CODE_KEY).and_then(|code| code.to_str().ok());
        let http = match status.code() {
            Code::InvalidArgument => StatusCode::BAD_REQUEST,
            Code::Unauthenticated => StatusCode::UNAUTHORIZED,
            Code::PermissionDenied => StatusCode::FORBIDDEN,
            Code::NotFound => StatusCode::NOT_FOUND,
            Code::AlreadyExists | Code::FailedPrecondition | Code::OutOfRange => StatusCode::CONFLICT,
            Code::ResourceExhausted if code == Some("disk_full") => StatusCode::INSUFFICIENT_STORAGE,
            Code::ResourceExhausted => StatusCode::TOO_MANY_REQUESTS,
            Code::DeadlineExceeded => StatusCode::REQUEST_TIMEOUT,
            Code::Unavailable => StatusCode::SERVICE_UNAVAILABLE,
            _ => StatusCode::INTERNAL_SERVER_ERROR,
        };
        Self::new(http, code.unwrap_or("failed"), status.message())
    }
}

impl From<Error> for Fault {
    fn from(error: Error) -> Self {
        wire::status(error).into()
    }
}

impl From<Refusal> for Fault {
    fn from(refusal: Refusal) -> Self {
        Error::from(refusal).into()
    }
}

impl From<LogError> for Fault {
    fn from(error: LogError) -> Self {
        Error::from(error).into()
    }
}

fn openai_type(status: StatusCode) -> &'static str {
    match status {
        StatusCode::UNAUTHORIZED => "authentication_error",
        StatusCode::FORBIDDEN => "permission_error",
        StatusCode::TOO_MANY_REQUESTS => "rate_limit_error",
        _ if status.is_server_error() => "server_error",
        _ => "invalid_request_error",
    }
}
