//! Accepts connections, and routes their requests past the access check.

use std::{io, net::TcpListener, time::Duration};

use cos_actors::Runtime;
use futures::StreamExt;
use tokio_util::sync::CancellationToken;
use tonic::transport::server::TcpIncoming;

use crate::{Upkeep, access::Connection, faces::Faces};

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

    let served = tonic::transport::Server::builder()
        .accept_http1(true)
        .http2_keepalive_interval(Some(KEEPALIVE_INTERVAL))
        .http2_keepalive_timeout(Some(KEEPALIVE_TIMEOUT))
        .max_concurrent_streams(STREAMS_PER_CONNECTION)
        .serve_with_incoming_shutdown(Faces::new(&runtime, upkeep)?, connections, closing.cancelled_owned());
    Ok(async { served.await.map_err(io::Error::other) })
}
