//! Server-sent events.

use std::{convert::Infallible, fmt::Display, time::Duration};

use axum::{
    body::{Body, Bytes},
    http::header,
    response::{IntoResponse, Response},
};
use cos_actors::Caller;
use futures::{Stream, StreamExt, stream};
use tokio::time::timeout;

use crate::limits;

const CONTENT_TYPE: &str = "text/event-stream";

/// One event, encoded. A clone shares its bytes.
#[derive(Debug, Clone)]
pub struct Frame(Bytes);

impl Frame {
    /// No part may hold a line break. JSON as `serde_json` displays it has none.
    pub fn new(id: Option<&dyn Display>, event: Option<&str>, data: &dyn Display) -> Self {
        let id = id.map(|id| format!("id: {id}\n")).unwrap_or_default();
        let event = event.map(|event| format!("event: {event}\n")).unwrap_or_default();
        Self(format!("{id}{event}data: {data}\n\n").into())
    }

    pub fn data(data: &dyn Display) -> Self {
        Self::new(None, None, data)
    }

    pub fn comment(text: &'static str) -> Self {
        Self(format!(": {text}\n\n").into())
    }

    /// How long a browser waits before it connects again.
    pub fn retry(after: Duration) -> Self {
        Self(format!("retry: {}\n\n", after.as_millis()).into())
    }
}

/// `frames` is polled only as fast as the client reads. The response ends when it does, or when the
/// caller's token is revoked.
pub fn respond(frames: impl Stream<Item = Frame> + Send + 'static) -> Response {
    let kept_alive = stream::unfold(frames.boxed(), async |mut frames| {
        let next = timeout(limits::STREAM_KEEPALIVE, frames.next()).await;
        let frame = next.unwrap_or_else(|_| Some(Frame::comment("keepalive")))?;
        Some((Ok::<_, Infallible>(frame.0), frames))
    });
    // nginx would otherwise hold the events back until its buffer is full.
    let headers = [("content-type", CONTENT_TYPE), ("x-accel-buffering", "no")];
    (headers, Body::from_stream(kept_alive)).into_response()
}

/// Any other response is left as it is.
pub(super) fn end_when_revoked(response: Response, caller: Caller) -> Response {
    if response.headers().get(header::CONTENT_TYPE).is_none_or(|kind| kind != CONTENT_TYPE) {
        return response;
    }
    let revoked = async move { caller.revoked().await };
    response.map(|body| Body::from_stream(body.into_data_stream().take_until(revoked)))
}
