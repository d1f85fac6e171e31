//! A TCP connection that remembers whose it is.

use std::{
    io::{self, IoSlice},
    net::SocketAddr,
    pin::Pin,
    sync::Arc,
    task::{Context, Poll},
};

use tokio::{
    io::{AsyncRead, AsyncWrite, ReadBuf},
    net::TcpStream,
    sync::OnceCell,
    task::spawn_blocking,
};
use tonic::transport::server::Connected;

use super::socket_owner;

pub struct Connection {
    stream: TcpStream,
    peer: Peer,
}

#[derive(Clone)]
pub struct Peer {
    theirs: SocketAddr,
    ours: SocketAddr,
    is_this_user: Arc<OnceCell<bool>>,
}

impl Connection {
    pub fn new(stream: TcpStream) -> io::Result<Self> {
        // A peer that has already gone has no address, and is nobody.
        let theirs = stream.peer_addr().unwrap_or(([0, 0, 0, 0], 0).into());
        Ok(Self { peer: Peer { theirs, ours: stream.local_addr()?, is_this_user: Arc::default() }, stream })
    }
}

impl Peer {
    /// It asks the system once for each connection, and only for one that brings no token.
    pub async fn is_this_user(&self) -> bool {
        let (theirs, ours) = (self.theirs, self.ours);
        let ask = async || {
            let answer = spawn_blocking(move || socket_owner::is_this_user(theirs, ours)).await;
            answer.unwrap_or_else(|cause| Err(cause.into())).unwrap_or_else(|cause| {
                tracing::warn!("cannot tell whose a local connection is, so it needs a token: {cause}");
                false
            })
        };
        theirs.ip().to_canonical().is_loopback() && *self.is_this_user.get_or_init(ask).await
    }
}

impl Connected for Connection {
    type ConnectInfo = Peer;

    fn connect_info(&self) -> Peer {
        self.peer.clone()
    }
}

impl AsyncRead for Connection {
    fn poll_read(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        into: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_read(cx, into)
    }
}

impl AsyncWrite for Connection {
    fn poll_write(mut self: Pin<&mut Self>, cx: &mut Context<'_>, bytes: &[u8]) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.stream).poll_write(cx, bytes)
    }

    fn poll_write_vectored(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        parts: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.stream).poll_write_vectored(cx, parts)
    }

    fn is_write_vectored(&self) -> bool {
        self.stream.is_write_vectored()
    }

    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_flush(cx)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_shutdown(cx)
    }
}
