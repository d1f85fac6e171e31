//! Reads a request's body, within bounds of size and time.

use std::time::Duration;

use axum::{
    body::{Body, Bytes, HttpBody},
    http::StatusCode,
};
use futures::TryStreamExt;
use tokio::time::{Instant, timeout_at};

use super::Fault;
use crate::limits::{BODY_BYTES_PER_SECOND, BODY_SILENCE};

pub async fn read(body: Body, limit: usize) -> Result<Bytes, Fault> {
    if body.size_hint().lower() > limit as u64 {
        return Err(too_large(limit));
    }
    let (started, mut parts, mut bytes) = (Instant::now(), body.into_data_stream(), Vec::new());
    loop {
        let earned = Duration::from_secs((bytes.len() / BODY_BYTES_PER_SECOND) as u64);
        let deadline = Instant::now().min(started + earned) + BODY_SILENCE;
        let part = timeout_at(deadline, parts.try_next()).await.map_err(|_| too_slow())?;
        match part.map_err(|_| Fault::malformed("the body was cut short or badly framed; send it again"))? {
            None => return Ok(bytes.into()),
            Some(part) if bytes.len() + part.len() > limit => return Err(too_large(limit)),
            Some(part) => bytes.extend_from_slice(&part),
        }
    }
}

fn too_large(limit: usize) -> Fault {
    let message = format!("the body is over this route's limit of {} KiB; send less", limit >> 10);
    Fault::new(StatusCode::PAYLOAD_TOO_LARGE, "body_too_large", message)
}

fn too_slow() -> Fault {
    let (silence, rate) = (BODY_SILENCE.as_secs(), BODY_BYTES_PER_SECOND >> 10);
    let message = format!("the body paused for {silence} s, or came at under {rate} KiB/s; send it again");
    Fault::new(StatusCode::REQUEST_TIMEOUT, "body_too_slow", message)
}
