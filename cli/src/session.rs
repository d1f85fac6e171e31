//! A command's way to the core: the running server or, when there is none, one of its own.

use std::{
    net::SocketAddr,
    time::{Duration, Instant},
};

use anyhow::{Result, bail};
use tokio::time::{sleep, timeout};

use crate::{
    client::{self, Client},
    first_run,
    home::{Holder, HolderKind, Home, Lock},
    hosting::{Hosting, Purpose},
    show::Out,
    signals::Signals,
};

const POLL_INTERVAL: Duration = Duration::from_millis(20);
/// For a server that is starting, or a command that has the home to itself.
const LOCK_PATIENCE: Duration = Duration::from_secs(60);
const SILENCE_PATIENCE: Duration = Duration::from_secs(5);
const RESTART_PATIENCE: Duration = Duration::from_secs(15);
/// Enough to outlast the wait for running tools. While the log is closed, one try simply waits.
const UPKEEP_TRIES: u32 = 1000;

pub enum Access<L = Lock> {
    Served { address: SocketAddr, by: HolderKind },
    Exclusive(L),
}

/// Waits until the home either has a server or is ours.
pub async fn access(home: &Home) -> Result<Access> {
    access_by(home, || home.try_lock(HolderKind::Command)).await
}

pub async fn access_by<L>(home: &Home, lock: impl Fn() -> Result<Result<L, Holder>>) -> Result<Access<L>> {
    let deadline = Instant::now() + LOCK_PATIENCE;
    loop {
        match lock()? {
            Ok(lock) => return Ok(Access::Exclusive(lock)),
            Err(holder) => match holder.address {
                Some(address) => return Ok(Access::Served { address, by: holder.kind }),
                None if Instant::now() < deadline => sleep(POLL_INTERVAL).await,
                None => bail!(
                    "another cos {} is busy with {}; try again later",
                    holder.kind,
                    home.root().display()
                ),
            },
        }
    }
}

/// Puts a request that is safe to repeat to the server, however often that closes its log meanwhile.
/// With no server, it does the same work alone.
pub async fn served_or_alone<T>(
    home: &Home,
    mut request: impl AsyncFnMut(&Client) -> Result<T>,
    alone: impl AsyncFnOnce(Lock) -> Result<T>,
) -> Result<T> {
    let mut tries = 0;
    loop {
        let address = match access(home).await? {
            Access::Exclusive(lock) => return alone(lock).await,
            Access::Served { address, .. } => address,
        };
        match request(&Client::new(home, address)?).await {
            Err(error) if client::is_disconnect(&error) && tries < UPKEEP_TRIES => tries += 1,
            outcome => return outcome,
        }
        sleep(5 * POLL_INTERVAL).await;
    }
}

pub struct Session {
    client: Client,
    home: Home,
    purpose: Purpose,
    server: Server,
}

enum Server {
    Own(Box<Hosting>),
    Other(HolderKind),
}

impl Session {
    /// Runs `work`, and then stops this command's own server, if it has one, whatever came of it.
    pub async fn run<T>(
        home: &Home,
        purpose: Purpose,
        out: Out,
        work: impl AsyncFnOnce(&mut Self) -> Result<T>,
    ) -> Result<T> {
        let access = access(home).await?;
        if matches!(access, Access::Exclusive(_)) && purpose == Purpose::RunTurns && out.is_interactive() {
            first_run::offer_models(home).await?;
        }
        if let Access::Served { address, by } = access
            && timeout(SILENCE_PATIENCE, Client::new(home, address)?.status()).await.is_err()
        {
            aside!("The cos {by} that holds this home does not answer. Is it suspended? Waiting for it.");
        }
        let mut signals = Signals::catch()?;
        let mut session = Self::open(home, access, purpose).await?;
        let handles_ctrl_c = out.is_interactive() && purpose == Purpose::RunTurns;
        let outcome = tokio::select! {
            outcome = work(&mut session) => outcome,
            () = async { if handles_ctrl_c { signals.termination().await } else { signals.any().await } } => {
                Err(anyhow::anyhow!("stopped; whatever was accepted is kept, and a server carries it on"))
            }
        };
        let closed = session.close().await;
        outcome.and_then(|value| closed.map(|()| value))
    }

    /// All of a command that runs no turn, and whose `request` is safe to repeat.
    pub async fn manage<T>(
        home: &Home,
        out: Out,
        request: impl AsyncFnMut(&Client) -> Result<T>,
    ) -> Result<T> {
        Self::run(home, Purpose::Manage, out, async |session| session.persist(request).await).await
    }

    /// Whether work would stop when this command, or another, ends.
    pub fn is_temporary(&self) -> bool {
        !matches!(self.server, Server::Other(HolderKind::Server))
    }

    pub fn has_own_server(&self) -> bool {
        matches!(self.server, Server::Own(_))
    }

    /// For a request whose failure does not matter.
    pub fn client(&self) -> &Client {
        &self.client
    }

    /// Repeats a request that is safe to repeat, across a restart of the server.
    pub async fn persist<T>(&mut self, mut request: impl AsyncFnMut(&Client) -> Result<T>) -> Result<T> {
        loop {
            match request(&self.client).await {
                Err(error) if client::is_disconnect(&error) && self.reconnect().await? => {}
                outcome => return outcome,
            }
        }
    }

    /// With its own server, a command lets a tool finish rather than leave its outcome unknown.
    pub async fn let_tools_finish(&self) -> Result<()> {
        let Server::Own(hosting) = &self.server else { return Ok(()) };
        let is_busy = || hosting.server.runtime().running_tools() > 0;
        if is_busy() {
            aside!("Waiting for a tool to finish. Ctrl-C gives up on it, and leaves its outcome unknown.");
        }
        let mut signals = Signals::catch()?;
        while is_busy() && timeout(POLL_INTERVAL, signals.interruption()).await.is_err() {}
        Ok(())
    }

    async fn open(home: &Home, access: Access, purpose: Purpose) -> Result<Self> {
        let (address, server) = match access {
            Access::Served { address, by } => (address, Server::Other(by)),
            Access::Exclusive(lock) => {
                let hosting = Hosting::start(home, lock, purpose).await?;
                (hosting.address, Server::Own(Box::new(hosting)))
            }
        };
        Ok(Self { client: Client::new(home, address)?, home: home.clone(), purpose, server })
    }

    /// It takes over from another command, but only waits for a server, whose place it would block.
    async fn reconnect(&mut self) -> Result<bool> {
        let Server::Other(was) = self.server else { return Ok(false) };
        let deadline = Instant::now() + RESTART_PATIENCE;
        if was == HolderKind::Server {
            aside!(
                "Lost the server. Waiting {} s for `cos serve` to start again.",
                RESTART_PATIENCE.as_secs()
            );
        }
        let mut signals = Signals::catch()?;
        while Instant::now() < deadline && timeout(5 * POLL_INTERVAL, signals.interruption()).await.is_err() {
            match access(&self.home).await? {
                Access::Exclusive(_) if was == HolderKind::Server => {}
                access => {
                    *self = Self::open(&self.home, access, self.purpose).await?;
                    if self.client.status().await.is_ok() {
                        return Ok(true);
                    }
                }
            }
        }
        Ok(false)
    }

    async fn close(self) -> Result<()> {
        if let Server::Own(hosting) = &self.server {
            hosting.server.runtime().drain(Duration::ZERO).await;
        }
        self.let_tools_finish().await?;
        drop(self.client);
        match self.server {
            Server::Own(hosting) => hosting.stop(Duration::ZERO).await,
            Server::Other(_) => Ok(()),
        }
    }
}
