//! Reads a request's body, within bounds of size and time.

use std::{pin::pin, time::Duration};

use axum::{
    body::{Body, Bytes, HttpBody},
    http::StatusCode,
};
use futures::{Stream, TryStreamExt, stream};
use tokio::time::{Instant, timeout_at};
use tonic::Status;

use super::Fault;
use crate::{
    limits::{BODY_BYTES_PER_SECOND, BODY_SILENCE},
    wire,
};

pub async fn read(body: Body, limit: usize) -> Result<Bytes, Fault> {
    if body.size_hint().lower() > limit as u64 {
        return Err(too_large(limit));
    }
    let (mut parts, mut bytes) = (pin!(paced(body)), Vec::new());
    while let Some(part) = parts.try_next().await? {
        if bytes.len() + part.len() > limit {
            return Err(too_large(limit));
        }
        bytes.extend_from_slice(&part);
    }
    Ok(bytes.into())
}

/// Its parts, for as long as they keep coming.
pub fn paced(body: Body) -> impl Stream<Item = Result<Bytes, Status>> {
    let started = Instant::now();
    stream::try_unfold((body.into_data_stream(), 0), move |(mut parts, read)| async move {
        let earned = Duration::from_secs((read / BODY_BYTES_PER_SECOND) as u64);
        let deadline = Instant::now().min(started + earned) + BODY_SILENCE;
        let part = timeout_at(deadline, parts.try_next()).await.map_err(|_| wire::body_too_slow())?;
        let part =
            part.map_err(|_| wire::invalid("the body was cut short or badly framed; send it again"))?;
        Ok(part.map(|part| (part.len(), part)).map(|(bytes, part)| (part, (parts, read + bytes))))
    })
}

fn too_large(limit: usize) -> Fault {
    let message = format!("the body is over this route's limit of {} KiB; send less", limit >> 10);
    Fault::new(StatusCode::PAYLOAD_TOO_LARGE, "body_too_large", message)
}
