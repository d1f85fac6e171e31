//! How long after its commit an event reaches each of many subscribers, over SSE and over gRPC.
//!
//! The server runs on its own threads in this process, so that commits and arrivals share one clock.

mod commits;
mod subscribers;

use std::{path::PathBuf, time::Duration};

use anyhow::{Result, ensure};
use clap::Parser;
use cos_benches::{figures::percentile, instant_server};
use cos_fixtures::instant::NO_TOOL;
use cos_proto::v1::{self, turns_client::TurnsClient};
use futures::future::try_join_all;
use rustix::process::{Resource, getrlimit, setrlimit};
use tokio::time::{sleep, timeout};

use crate::{
    commits::Commits,
    subscribers::{Face, connect, signed},
};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// The first connections and allocations are no part of the figure.
const WARM_UP_TURNS: usize = 5;
const PATIENCE: Duration = Duration::from_secs(120);

#[derive(Parser)]
struct Options {
    /// Where the data goes
    #[arg(long)]
    scratch: PathBuf,
    /// Each has a connection of its own
    #[arg(long, default_value_t = 500)]
    subscribers: usize,
    #[arg(long, default_value_t = 200)]
    turns: usize,
    /// Between one turn's end and the next one's start
    #[arg(long, default_value_t = 100)]
    pause_ms: u64,
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<()> {
    let options = Options::parse();
    let mut files = getrlimit(Resource::Nofile);
    files.current = files.maximum;
    setrlimit(Resource::Nofile, files)?;

    println!("| {} subscribers, ms from commit | Deliveries | p50 | p99 | Slowest |", options.subscribers);
    println!("| --- | --- | --- | --- | --- |");
    for (name, face) in [("SSE", Face::Sse), ("gRPC", Face::Grpc)] {
        let delays = measure(face, &options).await?;
        let [p50, p99] = [50, 99].map(|percent| percentile(delays.iter().copied(), percent));
        let slowest = delays.iter().copied().fold(0.0, f64::max);
        println!("| {name} | {} | {p50:.1} | {p99:.1} | {slowest:.1} |", delays.len());
    }
    Ok(())
}

/// The delay of every stored event at every subscriber, in milliseconds.
async fn measure(face: Face, options: &Options) -> Result<Vec<f64>> {
    let data = tempfile::tempdir_in(&options.scratch)?;
    let (server, address) = instant_server::start(data.path().into()).await?;
    let commits = Commits::watch(server.runtime().log());
    let (turns, mut listeners) = (WARM_UP_TURNS + options.turns, Vec::new());
    for _ in 0..options.subscribers {
        listeners.push(face.subscribe(address, turns).await?);
    }

    let (mut client, mut warm) = (TurnsClient::new(connect(address).await?), 0);
    for turn in 0..turns {
        let request = v1::SubmitRequest { text: NO_TOOL.into(), wait: true, ..Default::default() };
        let ended = client.submit(signed(request)?).await?.into_inner();
        warm = if turn < WARM_UP_TURNS { ended.seq } else { warm };
        sleep(Duration::from_millis(options.pause_ms)).await;
    }
    let arrivals =
        timeout(PATIENCE, try_join_all(listeners)).await??.into_iter().collect::<Result<Vec<_>>>()?;
    server.stop(Duration::ZERO).await?;

    let heard = |nth: usize| arrivals[nth].iter().map(|(seq, _)| seq);
    ensure!((0..arrivals.len()).all(|nth| heard(nth).eq(heard(0))), "the subscribers got different events");
    let commits = commits.finish()?;
    let measured = arrivals.iter().flatten().filter(|(seq, _)| *seq > warm);
    measured
        .map(|(seq, arrived)| Ok(arrived.duration_since(commits.time_of(*seq)?).as_secs_f64() * 1e3))
        .collect()
}
