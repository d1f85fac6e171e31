//! A review's way to a log: the running server, a stopped home's files, or a bundle. It changes none of them.

use std::{
    path::PathBuf,
    time::{Duration, Instant},
};

use anyhow::{Result, ensure};
use clap::Args;
use cos_engine::ids::{Seq, Time};
use cos_replay::{
    bundle::Bundle,
    keep::swap,
    source::{HomeFiles, Source},
    when::When,
};
use jiff::{Timestamp, tz::TimeZone};

use crate::{
    client::{self, Client},
    home::{Home, Pause},
    session::{self, Access},
};

/// For the archive to catch up with a server, or for a server that is stopping to let go of the home.
const PATIENCE: Duration = Duration::from_secs(15);
pub const POLL_INTERVAL: Duration = Duration::from_millis(100);

#[derive(Args)]
pub struct Subject {
    /// Read this bundle, which needs no home and no key
    #[arg(long, value_name = "FILE")]
    bundle: Option<PathBuf>,
}

pub enum Found {
    Served(Client),
    Stopped(Pause),
    Bundle(Box<Bundle>),
}

pub enum Log {
    Served(Client),
    Here(Box<dyn Source>),
}

impl Subject {
    pub async fn find(&self, home: &Home) -> Result<Found> {
        if let Some(path) = &self.bundle {
            return Ok(Found::Bundle(Box::new(Bundle::open(path)?)));
        }
        if swap::is_under_way(&home.layout) {
            // Half of the files are old ones, until taking the lock completes the swap.
            session::access(home).await?;
        }
        Ok(match session::access_by(home, || home.try_pause()).await? {
            Access::Served { address, .. } => Found::Served(Client::new(home, address)?),
            Access::Exclusive(pause) => Found::Stopped(pause),
        })
    }

    /// Only `with_key` reads a stopped home's key.
    pub async fn open(&self, home: &Home, with_key: bool) -> Result<Log> {
        Ok(match self.find(home).await? {
            Found::Served(client) => Log::Served(client),
            Found::Stopped(_pause) => Log::Here(keyed(HomeFiles::stopped(&home.layout)?, home, with_key)?),
            Found::Bundle(bundle) => Log::Here(bundle),
        })
    }

    /// For work that is done in this process. Beside a server it reads the archive, once that has caught up.
    pub async fn open_here(&self, home: &Home, with_key: bool) -> Result<Box<dyn Source>> {
        persist(async || match self.open(home, with_key).await? {
            Log::Here(log) => Ok(log),
            Log::Served(client) => {
                keyed(archive_up_to(home, Seq(client.status().await?.seq)).await?, home, with_key)
            }
        })
        .await
    }
}

/// The server may be another command's, and end at any moment. The files are then there to be read.
pub async fn persist<T>(mut review: impl AsyncFnMut() -> Result<T>) -> Result<T> {
    let deadline = Instant::now() + PATIENCE;
    loop {
        match review().await {
            Err(error) if client::is_disconnect(&error) && Instant::now() < deadline => {
                tokio::time::sleep(POLL_INTERVAL).await;
            }
            outcome => return outcome,
        }
    }
}

async fn archive_up_to(home: &Home, durable: Seq) -> Result<HomeFiles> {
    let deadline = Instant::now() + PATIENCE;
    loop {
        let files = HomeFiles::archived(&home.layout)?;
        if files.last() >= durable {
            return Ok(files);
        }
        ensure!(Instant::now() < deadline, "the archive is behind the server; stop the server and try again");
        tokio::time::sleep(POLL_INTERVAL).await;
    }
}

fn keyed(files: HomeFiles, home: &Home, with_key: bool) -> Result<Box<dyn Source>> {
    Ok(Box::new(if with_key { files.with_key(&home.layout)? } else { files }))
}

#[derive(Args)]
pub struct Period {
    /// From this time on: today, yesterday, monday, 14:30, "2027-01-31 14:30", 2h, "3 days ago"
    #[arg(long, value_name = "TIME")]
    since: Option<When>,
    /// Up to this time. A day counts up to its end
    #[arg(long, value_name = "TIME")]
    until: Option<When>,
}

impl Period {
    pub fn resolve(&self, zone: &TimeZone) -> Result<(Option<Time>, Option<Time>)> {
        let now = Timestamp::now().to_zoned_datetime(zone.clone());
        let (since, until) = (self.since.map(|it| it.start(&now)), self.until.map(|it| it.end(&now)));
        ensure!(until.is_none() || since <= until, "--since is later than --until; swap them");
        Ok((since, until))
    }
}
