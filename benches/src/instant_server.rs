//! The server as `cos serve` runs it, but with an instant model and tool for its adapters.

use std::{
    net::{SocketAddr, TcpListener},
    path::PathBuf,
    sync::Arc,
    time::Duration,
};

use anyhow::Result;
use cos_actors::{Ports, Scope, Settings, SystemClock, SystemEntropy};
use cos_engine::{broker::Policy, endpoint::Token, log::Layout, redact::Redactor};
use cos_fixtures::instant::{InstantModel, InstantTool};
use cos_gateway::{Server, Upkeep};
use cos_replay::keep::Keeper;
use tokio::signal::unix::{SignalKind, signal};

pub const TOKEN: &str = "for-the-benchmark-only";

/// Prints its address once it is ready.
pub async fn serve(home: PathBuf) -> Result<()> {
    let mut terminate = signal(SignalKind::terminate())?;
    let (server, address) = start(home).await?;
    println!("{address}");
    terminate.recv().await;
    Ok(server.stop(Duration::ZERO).await?)
}

pub async fn start(home: PathBuf) -> Result<(Server, SocketAddr)> {
    let listener = TcpListener::bind("127.0.0.1:0")?;
    let address = listener.local_addr()?;
    let (clock, entropy) = (Arc::new(SystemClock), Arc::new(SystemEntropy));
    let keeper = Keeper { home: Layout::new(home), clock, entropy, program: "cos".into() };
    let log = Arc::new(keeper.open()?);
    let settings = Settings {
        scope: Scope::Everything,
        policy: Policy::default(),
        redactor: Redactor::new([TOKEN.into()])?,
        time_zone: jiff::tz::TimeZone::system(),
        host_token: Token::hash(TOKEN),
        local_may_answer: false,
        brief: None,
    };
    let ports = || Ports {
        agents: None,
        media: None,
        memory: None,
        meetings: None,
        days: Default::default(),
        clock: Arc::new(SystemClock),
        models: Arc::new(InstantModel::default()),
        tools: Arc::new(InstantTool::default()),
    };
    Ok((Server::start(log, listener, settings, Upkeep::new(keeper, false), ports).await?, address))
}
