//! The parts of a request, each refused with a [`Fault`] when it does not fit.

use std::{convert::Infallible, fmt::Display};

use axum::{
    body::Bytes,
    extract::{self, FromRequest, FromRequestParts, OptionalFromRequestParts, Request},
    http::{header, request::Parts},
    response::{IntoResponse, Response},
};
use cos_actors::Caller;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::Fault;
use crate::wire;

pub struct Who(pub Caller);

/// The route's `{parameters}`, percent-decoded.
pub struct Path<T>(pub T);

pub struct Query<T>(pub T);

/// The `Idempotency-Key` header. Empty if there is none.
pub struct IdempotencyKey(pub String);

/// A request's body or, holding a [`Value`], a response's.
pub struct Json<T>(pub T);

impl<S: Sync> FromRequestParts<S> for Who {
    type Rejection = Fault;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self, Fault> {
        Ok(Self(parts.extensions.get().cloned().ok_or_else(wire::token_needed)?))
    }
}

impl<S: Sync> OptionalFromRequestParts<S> for Who {
    type Rejection = Infallible;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Option<Self>, Infallible> {
        Ok(parts.extensions.get().cloned().map(Self))
    }
}

impl<S: Send + Sync, T: DeserializeOwned + Send> FromRequestParts<S> for Path<T> {
    type Rejection = Fault;

    async fn from_request_parts(parts: &mut Parts, state: &S) -> Result<Self, Fault> {
        let path = <extract::Path<T> as FromRequestParts<S>>::from_request_parts(parts, state).await;
        path.map(|path| Self(path.0)).map_err(|problem| Fault::malformed(problem.body_text()))
    }
}

impl<S: Sync> FromRequestParts<S> for IdempotencyKey {
    type Rejection = Fault;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self, Fault> {
        let key = parts.headers.get("idempotency-key").map_or(Ok(""), |key| str::from_utf8(key.as_bytes()));
        Ok(Self(key.map_err(|_| Fault::malformed("`Idempotency-Key` must be text, such as a UUID"))?.into()))
    }
}

impl<S: Sync, T: DeserializeOwned> FromRequestParts<S> for Query<T> {
    type Rejection = Fault;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self, Fault> {
        let fields = form_urlencoded::parse(parts.uri.query().unwrap_or_default().as_bytes());
        serde_path_to_error::deserialize(serde_urlencoded::Deserializer::new(fields))
            .map(Self)
            .map_err(|problem| Fault::malformed(format!("the query string does not fit: {problem}")))
    }
}

impl<S: Send + Sync, T: DeserializeOwned> FromRequest<S> for Json<T> {
    type Rejection = Fault;

    async fn from_request(request: Request, state: &S) -> Result<Self, Fault> {
        let kind =
            request.headers().get(header::CONTENT_TYPE).map(|kind| kind.as_bytes().to_ascii_lowercase());
        if !kind.is_some_and(|kind| kind.starts_with(b"application/json")) {
            return Err(Fault::malformed("send the body as JSON, with `Content-Type: application/json`"));
        }
        Self::parse(&Bytes::from_request(request, state).await.map_err(Fault::malformed)?).map(Self)
    }
}

impl<T: DeserializeOwned> Json<T> {
    /// For a body that may be left out.
    pub fn parse_or_default(body: &[u8]) -> Result<T, Fault>
    where
        T: Default,
    {
        if body.is_empty() { Ok(T::default()) } else { Self::parse(body) }
    }

    /// For a body that is read as more than one type. `flatten` would lose the name of a bad field.
    pub fn part_of(body: &Value) -> Result<T, Fault> {
        serde_path_to_error::deserialize(body).map_err(misfit)
    }

    fn parse(body: &[u8]) -> Result<T, Fault> {
        let mut json =
            serde_json::Deserializer::from_slice(body.strip_prefix("\u{feff}".as_bytes()).unwrap_or(body));
        let parsed = serde_path_to_error::deserialize(&mut json).map_err(misfit)?;
        json.end().map(|()| parsed).map_err(misfit)
    }
}

fn misfit(problem: impl Display) -> Fault {
    Fault::malformed(format!("the JSON body does not fit: {problem}"))
}

impl IntoResponse for Json<Value> {
    fn into_response(self) -> Response {
        ([(header::CONTENT_TYPE, "application/json")], self.0.to_string()).into_response()
    }
}
