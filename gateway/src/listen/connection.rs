//! One connection, from its first byte to its last. That byte tells TLS from plain traffic, and the
//! first request tells HTTP/2 from HTTP/1, so one port serves them all.

use std::{
    io::{self, Cursor},
    net::SocketAddr,
    pin::{Pin, pin},
    sync::Arc,
    time::Duration,
};

use axum::body::Body;
use hyper::{
    Request,
    body::Incoming,
    server::conn::{http1, http2},
    service::service_fn,
};
use hyper_util::rt::{TokioExecutor, TokioIo, TokioTimer};
use tokio::{
    io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt},
    net::TcpStream,
    time::{Instant, timeout, timeout_at},
};
use tokio_rustls::TlsAcceptor;

use super::{Entrance, head};
use crate::{
    access::{Bar, Ends, Peer, Seat},
    limits,
};

const TLS_HANDSHAKE: u8 = 0x16;
/// A client that has sent nothing for this long is taken to have no more on its way.
const LAST_WORD: Duration = Duration::from_millis(200);

trait Stream: AsyncRead + AsyncWrite + Unpin + Send {}
impl<T: AsyncRead + AsyncWrite + Unpin + Send> Stream for T {}

impl Entrance {
    pub(super) async fn serve(self: Arc<Self>, stream: TcpStream, theirs: SocketAddr, seat: Seat) {
        let evicted = seat.evicted.clone();
        if let Some(Err(cause)) = evicted.run_until_cancelled(self.greet(stream, theirs, seat)).await {
            tracing::debug!(peer = %theirs, kind = %cause.kind(), "a connection broke");
        }
    }

    async fn greet(&self, stream: TcpStream, theirs: SocketAddr, seat: Seat) -> io::Result<()> {
        let (deadline, ends) = (Instant::now() + limits::FIRST_HEAD, Ends::new(theirs, stream.local_addr()?));
        let opened = self.closing.run_until_cancelled(timeout_at(deadline, self.open(stream, ends))).await;
        let Some(opened) = opened else { return Ok(()) };
        let (mut stream, is_encrypted) = opened??;

        let crowded = seat.is_spare.then_some(Bar::Crowded { limit: self.seats.limit });
        let bar = self.reach.bar(ends, is_encrypted).or(crowded);
        let peer = Arc::new(Peer::new(ends, seat, bar, self.guesses.clone()));
        match head::read(&mut stream, deadline).await? {
            Ok(head) if bar.is_some() => {
                timeout(limits::REFUSAL, self.converse(&mut stream, head, &peer)).await??
            }
            Ok(head) => self.converse(&mut stream, head, &peer).await?,
            Err(refusal) => stream.write_all(refusal.as_bytes()).await?,
        }
        timeout(limits::REFUSAL, take_leave(stream)).await?
    }

    /// Also says whether it is encrypted.
    async fn open(&self, stream: TcpStream, ends: Ends) -> io::Result<(Box<dyn Stream>, bool)> {
        stream.set_nodelay(true)?;
        let mut first = [0];
        stream.peek(&mut first).await?;
        if first != [TLS_HANDSHAKE] {
            return Ok((Box::new(stream), false));
        }
        let config = self.reach.tls_config(ends.ours.ip()).await.ok_or(io::ErrorKind::Unsupported)?;
        Ok((Box::new(TlsAcceptor::from(config).accept(stream).await?), true))
    }

    async fn converse(
        &self,
        stream: &mut Box<dyn Stream>,
        head: Vec<u8>,
        peer: &Arc<Peer>,
    ) -> io::Result<()> {
        let is_http2 = head::is_http2(&head);
        let (from, to) = tokio::io::split(stream);
        let io = TokioIo::new(tokio::io::join(Cursor::new(head).chain(from), to));
        let (faces, peer) = (self.faces.clone(), peer.clone());
        let service = service_fn(move |request: Request<Incoming>| {
            faces.clone().respond(peer.clone(), request.map(Body::new))
        });
        if is_http2 {
            let connection = http2::Builder::new(TokioExecutor::new())
                .timer(TokioTimer::new())
                .keep_alive_interval(limits::PING_INTERVAL)
                .keep_alive_timeout(limits::PING_TIMEOUT)
                .max_concurrent_streams(limits::STREAMS_PER_CONNECTION)
                .max_header_list_size(limits::HEAD_BYTES as u32)
                .serve_connection(io, service);
            self.until_closing(connection, |connection| connection.graceful_shutdown()).await
        } else {
            let connection = http1::Builder::new()
                .timer(TokioTimer::new())
                .header_read_timeout(limits::NEXT_HEAD)
                .max_header_size(limits::HEAD_BYTES)
                .serve_connection(io, service);
            self.until_closing(connection, |connection| connection.graceful_shutdown()).await
        }
    }

    async fn until_closing<C: Future<Output = hyper::Result<()>>>(
        &self,
        connection: C,
        wind_up: impl FnOnce(Pin<&mut C>),
    ) -> io::Result<()> {
        let mut connection = pin!(connection);
        if let Some(ended) = self.closing.run_until_cancelled(connection.as_mut()).await {
            return ended.map_err(io::Error::other);
        }
        wind_up(connection.as_mut());
        connection.await.map_err(io::Error::other)
    }
}

/// Closing with bytes unread resets the connection, and a client that is still sending a body would
/// never see why it was refused.
async fn take_leave(mut stream: Box<dyn Stream>) -> io::Result<()> {
    stream.shutdown().await?;
    let mut unwanted = vec![0; 16 << 10];
    while timeout(LAST_WORD, stream.read(&mut unwanted)).await.unwrap_or(Ok(0))? > 0 {}
    Ok(())
}
