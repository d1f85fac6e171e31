//! Accepts connections, and routes their requests past the access check.

use std::{io, net::TcpListener, time::Duration};

use axum::{
    extract::State,
    http::{StatusCode, header},
    response::IntoResponse,
    routing::get,
};
use cos_actors::Runtime;
use futures::StreamExt;
use tokio_util::sync::CancellationToken;
use tonic::{service::Routes, transport::server::TcpIncoming};

use crate::{
    Upkeep,
    access::{Connection, Guard},
    grpc,
};

/// A phone that has dropped off the network is noticed within the sum of these two.
const KEEPALIVE_INTERVAL: Duration = Duration::from_secs(30);
const KEEPALIVE_TIMEOUT: Duration = Duration::from_secs(20);
const STREAMS_PER_CONNECTION: u32 = 1024;
/// Accepting fails while the process is out of file descriptors. Trying again at once would only spin.
const ACCEPT_BACK_OFF: Duration = Duration::from_millis(100);

pub fn serve(
    runtime: Runtime,
    upkeep: Upkeep,
    listener: TcpListener,
    closing: CancellationToken,
) -> io::Result<impl Future<Output = io::Result<()>>> {
    listener.set_nonblocking(true)?;
    let incoming = TcpIncoming::from(tokio::net::TcpListener::from_std(listener)?).with_nodelay(Some(true));
    let connections = incoming.filter_map(async |accepted| match accepted.and_then(Connection::new) {
        Ok(connection) => Some(Ok::<_, io::Error>(connection)),
        Err(cause) => {
            tracing::warn!("cannot accept a connection: {cause}");
            tokio::time::sleep(ACCEPT_BACK_OFF).await;
            None
        }
    });

    let router = grpc::routes(&runtime, upkeep)?
        .into_axum_router()
        .route("/healthz", get(healthz).with_state(runtime.clone()));
    let served = tonic::transport::Server::builder()
        .accept_http1(true)
        .http2_keepalive_interval(Some(KEEPALIVE_INTERVAL))
        .http2_keepalive_timeout(Some(KEEPALIVE_TIMEOUT))
        .max_concurrent_streams(STREAMS_PER_CONNECTION)
        .serve_with_incoming_shutdown(
            Guard::new(runtime, Routes::from(router).prepare()),
            connections,
            closing.cancelled_owned(),
        );
    Ok(async { served.await.map_err(io::Error::other) })
}

async fn healthz(State(runtime): State<Runtime>) -> impl IntoResponse {
    let is_serving = runtime.is_serving();
    let status = if is_serving { StatusCode::OK } else { StatusCode::SERVICE_UNAVAILABLE };
    let body = serde_json::json!({ "ok": is_serving, "api": "cos.v1" }).to_string();
    (status, [(header::CONTENT_TYPE, "application/json")], body)
}
