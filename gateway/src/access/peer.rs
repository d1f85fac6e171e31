//! The far end of a connection. Each of its requests carries it, as an `Arc<Peer>`.

use std::{
    net::{IpAddr, SocketAddr},
    sync::Arc,
    time::Instant,
};

use cos_engine::refusal::{Error, Refusal};
use tokio::{sync::OnceCell, task::spawn_blocking};
use tonic::Status;

use super::{Guesses, Seat, socket_owner};
use crate::wire;

pub struct Peer {
    pub seat: Seat,
    pub bar: Option<Bar>,
    ends: Ends,
    guesses: Arc<Guesses>,
    is_this_user: OnceCell<bool>,
}

#[derive(Debug, Clone, Copy)]
pub struct Ends {
    pub theirs: SocketAddr,
    pub ours: SocketAddr,
}

/// Why a connection is refused, whatever its token.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Bar {
    Foreign(IpAddr),
    Unencrypted,
    Crowded { limit: usize },
}

impl Ends {
    /// A listener on `::` gives IPv4 addresses in their IPv6 form.
    pub fn new(theirs: SocketAddr, ours: SocketAddr) -> Self {
        let [theirs, ours] = [theirs, ours].map(|it| SocketAddr::new(it.ip().to_canonical(), it.port()));
        Self { theirs, ours }
    }

    pub fn are_one_machine(self) -> bool {
        self.theirs.ip().is_loopback() || self.theirs.ip() == self.ours.ip()
    }
}

impl Peer {
    pub fn new(ends: Ends, seat: Seat, bar: Option<Bar>, guesses: Arc<Guesses>) -> Self {
        Self { seat, bar, ends, guesses, is_this_user: OnceCell::new() }
    }

    /// It asks the system once for each connection, and only for one that brings no token.
    pub async fn is_this_user(&self) -> bool {
        let Ends { theirs, ours } = self.ends;
        let ask = async || {
            let answer = spawn_blocking(move || socket_owner::is_this_user(theirs, ours)).await;
            answer.unwrap_or_else(|cause| Err(cause.into())).unwrap_or_else(|cause| {
                tracing::warn!("cannot tell whose a local connection is, so it needs a token: {cause}");
                false
            })
        };
        theirs.ip().is_loopback() && *self.is_this_user.get_or_init(ask).await
    }

    /// For a secret that is short enough to guess. Past the limit, not even a right one is tried.
    pub async fn try_code<T>(
        &self,
        code: &str,
        attempt: impl Future<Output = Result<T, Error>>,
    ) -> Result<T, Status> {
        if self.guesses.is_spent(self.ends.theirs.ip(), code, Instant::now()) {
            return Err(wire::too_many_guesses());
        }
        attempt.await.map_err(|error| self.refuse(code, error))
    }

    /// What to say to a secret that was tried, and failed.
    pub fn refuse(&self, secret: &str, error: Error) -> Status {
        let (by, now) = (self.ends.theirs.ip(), Instant::now());
        if matches!(error, Error::Refused(Refusal::UnknownToken | Refusal::UnknownCode)) {
            if self.guesses.is_spent(by, secret, now) {
                return wire::too_many_guesses();
            }
            self.guesses.note_wrong(by, secret, now);
        }
        wire::status(error)
    }
}
