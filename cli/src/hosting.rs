//! Running the server in this process, for good or for the length of one command.

use std::{
    fs,
    net::{Ipv4Addr, Ipv6Addr, SocketAddr, TcpListener},
    sync::Arc,
    time::Duration,
};

use anyhow::{Context, Result};
use cos_actors::{Scope, Settings, SystemClock};
use cos_engine::{endpoint::Token, log::At, policy::Policy, ports::Clock, redact::Redactor};
use cos_gateway::{Reach, Server, Upkeep};
use cos_replay::source::CleanStop;

use crate::{
    config::Config,
    home::{Home, Lock},
    wiring::{self, Wiring},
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
    site: Site,
}

/// What stays while the log is closed and opened again. Clients that connect meanwhile just wait.
struct Site {
    home: Home,
    config: Config,
    policy: Policy,
    purpose: Purpose,
    reach: Reach,
    upkeep: Upkeep,
    lock: Lock,
}

impl Hosting {
    pub async fn start(home: &Home, lock: Lock, purpose: Purpose) -> Result<Self> {
        let config = Config::load(home)?;
        let wiring = wiring(&config, purpose)?;
        let policy = wiring::policy(&config)?;
        let reach: Reach = match purpose {
            Purpose::Serve => config.listening()?.into(),
            _ => TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).context("cannot listen on loopback")?.into(),
        };
        let addresses = reach.addresses()?.into_iter().map(reachable);
        let address = addresses.min_by_key(|it| !it.ip().is_loopback()).context("there is no address")?;

        let upkeep = Upkeep::new(home.keeper()?, purpose != Purpose::RunTurns);
        let site = Site { home: home.clone(), config, policy, purpose, reach, upkeep, lock };
        let server = site.serve(wiring).await?;
        site.lock.announce((purpose != Purpose::Manage).then_some(address))?;
        Ok(Self { server, address, site })
    }

    /// Every one that it listens on, but the tailnet's.
    pub fn addresses(&self) -> Result<Vec<SocketAddr>> {
        Ok(self.site.reach.addresses()?)
    }

    /// Resolves once a client has asked for work that needs the log closed.
    pub async fn upkeep_wanted(&self) {
        self.site.upkeep.wanted().await;
    }

    /// Stops the server, does that work, and serves again.
    pub async fn do_upkeep(self, patience: Duration) -> Result<Self> {
        let Self { server, address, site } = self;
        // A log that has failed is what a repair is for, and opening it again shows what is left of that.
        server.stop(patience).await.unwrap_or_else(|cause| tracing::warn!("{cause}"));
        site.upkeep.perform();
        Ok(Self { server: site.serve(wiring(&site.config, site.purpose)?).await?, address, site })
    }

    pub async fn stop(self, patience: Duration) -> Result<()> {
        self.site.lock.announce(None)?;
        drop(self.site.reach);
        let log = self.server.runtime().log().clone();
        self.server.stop(patience).await?;
        if let Err(cause) = CleanStop::record(&log, SystemClock.now()) {
            tracing::warn!("reviews of this home will be slower until its next stop: {cause}");
        }
        Ok(())
    }
}

impl Site {
    async fn serve(&self, mut wiring: Wiring) -> Result<Server> {
        let Self { home, config, .. } = self;
        let log = Arc::new(self.upkeep.keeper.open()?);
        CleanStop::withdraw(&home.layout)?;
        let host_token = home.host_token_or_new(&self.lock)?;
        let installation_key = fs::read_to_string(home.layout.key()).at(&home.layout.key())?;
        let settings = Settings {
            scope: if self.purpose == Purpose::Serve { Scope::Everything } else { Scope::OwnWork },
            policy: self.policy.clone(),
            redactor: Redactor::new(wiring.secrets.drain(..).chain([installation_key]))?,
            time_zone: config.time_zone()?,
            host_token: Token::hash(&host_token.0),
            local_may_answer: config.local_may_answer(),
            brief: config.brief()?,
        };
        let redactor = settings.redactor.clone();
        Ok(Server::start(log, self.reach.clone(), settings, self.upkeep.clone(), move || {
            wiring.start(&redactor)
        })
        .await?)
    }
}

fn wiring(config: &Config, purpose: Purpose) -> Result<Wiring> {
    if purpose == Purpose::Manage { Wiring::bare(config) } else { Wiring::new(config) }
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
