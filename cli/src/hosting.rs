//! Running the server in this process, for good or for the length of one command.

use std::{
    fs,
    net::{Ipv4Addr, Ipv6Addr, SocketAddr, TcpListener},
    sync::Arc,
    time::Duration,
};

use anyhow::{Context, Result};
use cos_actors::{Scope, Settings, SystemClock, SystemEntropy};
use cos_engine::{
    endpoint::Token,
    log::{At, Log},
    ports::Clock,
    redact::Redactor,
};
use cos_gateway::Server;
use cos_replay::source::CleanStop;

use crate::{
    config::Config,
    home::{Home, Lock},
    wiring::Wiring,
};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Purpose {
    Serve,
    /// A command that may run turns. Other commands can use its server meanwhile.
    RunTurns,
    /// A command that runs none.
    Manage,
}

pub struct Hosting {
    pub server: Server,
    /// Where this machine reaches it.
    pub address: SocketAddr,
    lock: Lock,
}

impl Hosting {
    pub async fn start(home: &Home, lock: Lock, purpose: Purpose) -> Result<Self> {
        let config = Config::load(home)?;
        let mut wiring = if purpose == Purpose::Manage { Wiring::bare() } else { Wiring::new(&config)? };
        let (listen, scope) = match purpose {
            Purpose::Serve => (config.listen()?, Scope::Everything),
            Purpose::RunTurns | Purpose::Manage => ((Ipv4Addr::LOCALHOST, 0).into(), Scope::OwnWork),
        };
        let listener = TcpListener::bind(listen).with_context(|| {
            format!("cannot listen on {listen}; set `listen` in {}", home.config().display())
        })?;
        let address = reachable(listener.local_addr()?);
        config.unused_keys().for_each(|key| tracing::warn!("this version does nothing with {key}"));
        if !listen.ip().is_loopback() {
            tracing::warn!("{listen} is not loopback, and traffic to it is not encrypted");
        }

        let log = Arc::new(Log::open(&home.layout, Arc::new(SystemEntropy))?);
        CleanStop::withdraw(&home.layout)?;
        let host_token = home.host_token_or_new(&lock)?;
        let installation_key = fs::read_to_string(home.layout.key()).at(&home.layout.key())?;
        let settings = Settings {
            scope,
            policy: config.policy(),
            redactor: Redactor::new(wiring.secrets.drain(..).chain([installation_key]))?,
            time_zone: config.time_zone()?,
            host_token: Token::hash(&host_token.0),
            local_may_answer: config.local_may_answer(),
        };
        let server = Server::start(log, listener, settings, || wiring.start()).await?;
        lock.announce((purpose != Purpose::Manage).then_some(address))?;
        Ok(Self { server, address, lock })
    }

    pub async fn stop(self, patience: Duration) -> Result<()> {
        self.lock.announce(None)?;
        let log = self.server.runtime().log().clone();
        self.server.stop(patience).await?;
        if let Err(cause) = CleanStop::record(&log, SystemClock.now()) {
            tracing::warn!("reviews of this home will be slower until its next stop: {cause}");
        }
        Ok(())
    }
}

fn reachable(mut address: SocketAddr) -> SocketAddr {
    if address.ip().is_unspecified() {
        address.set_ip(if address.is_ipv4() {
            Ipv4Addr::LOCALHOST.into()
        } else {
            Ipv6Addr::LOCALHOST.into()
        });
    }
    address
}
