//! One run of one engine, on an empty data folder.

use std::{
    path::Path,
    time::{Duration, Instant},
};

use anyhow::Result;
use cos_benches::{
    figures::{percentile, stored_bytes},
    process::Process,
};
use tokio::time::sleep;

use crate::load::{Engine, Load, load};

const CLIENTS: usize = 64;
const WARM_UP_TURNS: usize = 200;
/// Enough that the steps in which a store grows do not matter.
const SINGLE_TURNS: usize = 20_000;

pub struct Run {
    pub turns_per_second: f64,
    pub loaded_p99_ms: f64,
    pub single_p50_ms: f64,
    pub cpu_micros_per_turn: f64,
    pub idle_rss_mib: f64,
    pub loaded_rss_mib: f64,
    pub start_ms: f64,
    pub kept_bytes_per_turn: f64,
    pub all_bytes_per_turn: f64,
    pub single_bytes_per_turn: f64,
}

pub async fn run<E: Engine>(setup: &E::Setup, scratch: &Path, length: Duration) -> Result<Run> {
    let folder = tempfile::tempdir_in(scratch)?;
    let data = folder.path();
    let launched = Instant::now();
    let engine = E::start(setup, data).await?;
    load(&engine, 1, 1, length).await?;
    let start_ms = launched.elapsed().as_secs_f64() * 1000.0;
    sleep(Duration::from_secs(2)).await;
    let idle_rss_mib = total(&engine, Process::rss_mib)?;
    let empty = stop(engine, data)?;

    let engine = E::start(setup, data).await?;
    let warm_up = load(&engine, 1, WARM_UP_TURNS, length).await?;
    let single = load(&engine, 1, SINGLE_TURNS, length).await?;
    let single_turns = (warm_up.latencies_ms.len() + single.latencies_ms.len()) as f64;
    let after_single = stop(engine, data)?;

    let engine = E::start(setup, data).await?;
    let warm_up = load(&engine, CLIENTS, usize::MAX, length / 4).await?;
    let cpu_before = total(&engine, Process::cpu_seconds)?;
    let (loaded, loaded_rss_mib) = load_watching_rss(&engine, length).await?;
    let cpu_seconds = total(&engine, Process::cpu_seconds)? - cpu_before;
    let turns = single_turns + (warm_up.latencies_ms.len() + loaded.latencies_ms.len()) as f64;
    let full = stop(engine, data)?;

    Ok(Run {
        turns_per_second: loaded.turns_per_second,
        cpu_micros_per_turn: cpu_seconds * 1e6 / loaded.latencies_ms.len() as f64,
        loaded_p99_ms: percentile(loaded.latencies_ms, 99),
        single_p50_ms: percentile(single.latencies_ms, 50),
        idle_rss_mib,
        loaded_rss_mib,
        start_ms,
        kept_bytes_per_turn: (full.kept - empty.kept) / turns,
        all_bytes_per_turn: (full.all - empty.all) / turns,
        single_bytes_per_turn: (after_single.kept - empty.kept) / single_turns,
    })
}

struct Bytes {
    all: f64,
    kept: f64,
}

fn stop<E: Engine>(engine: E, data: &Path) -> Result<Bytes> {
    engine.stop()?;
    let all = stored_bytes(data)?;
    let caches = E::CACHES.iter().map(|cache| stored_bytes(&data.join(cache))).sum::<Result<u64, _>>()?;
    Ok(Bytes { all: all as f64, kept: (all - caches) as f64 })
}

async fn load_watching_rss(engine: &impl Engine, length: Duration) -> Result<(Load, f64)> {
    let mut loading = std::pin::pin!(load(engine, CLIENTS, usize::MAX, length));
    let mut peak = 0.0;
    loop {
        tokio::select! {
            loaded = &mut loading => return Ok((loaded?, peak)),
            () = sleep(Duration::from_millis(200)) => peak = total(engine, Process::rss_mib)?.max(peak),
        }
    }
}

fn total(engine: &impl Engine, figure: fn(&Process) -> Result<f64>) -> Result<f64> {
    engine.processes().iter().map(figure).sum()
}
