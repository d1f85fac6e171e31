//! Reviewing a large log through the real binary: a full replay, short audits, and a start after a kill.

mod cos;
mod history;

use std::{fs, path::PathBuf, time::Instant};

use anyhow::{Context, Result, ensure};
use clap::Parser;
use cos_benches::{figures::median, process::Process};

use crate::cos::Cos;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

#[derive(Parser)]
enum Command {
    /// Write a log whose turns are spread over the last 90 days
    Generate {
        home: PathBuf,
        #[arg(long, default_value_t = 1_000_000)]
        events: u64,
    },
    /// Time the commands on a generated home. It adds a few turns, and replaces the configuration
    Measure {
        home: PathBuf,
        #[arg(long, default_value_t = 5)]
        runs: usize,
    },
}

const ROWS: [&str; 6] = [
    "full replay, events/s",
    "full replay, peak RSS MiB",
    "audit of the oldest turn, ms",
    "audit of a turn in the middle, ms",
    "audit of the newest turn, ms",
    "audit of the last hour, ms",
];

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<()> {
    let (home, runs) = match Command::parse() {
        Command::Generate { home, events } => return history::write(&home, events).await,
        Command::Measure { home, runs } => (fs::canonicalize(home)?, runs),
    };
    let cos = Cos::at(&home)?;
    // Its first start is the first after the whole log was written, as after a kill at the end of a long run.
    let (server, first_start_ms) = start_and_ask(&cos)?;
    let turns = sample_turns(&cos)?;
    let idle_mib = server.rss_mib()?;
    let live = review(&cos, &turns, Some(&server), runs)?;
    server.stop()?;
    let stopped = review(&cos, &turns, None, runs)?;

    drop(start_and_ask(&cos)?);
    let killed = review(&cos, &turns, None, runs)?;
    let starts = (0..runs).map(|_| Ok(start_and_ask(&cos)?.1)).collect::<Result<Vec<_>>>()?;

    println!("| Median of {runs} runs | Live server | Stopped | Killed |\n| --- | --- | --- | --- |");
    for (nth, row) in ROWS.iter().enumerate() {
        println!("| {row} | {:.0} | {:.0} | {:.0} |", live[nth], stopped[nth], killed[nth]);
    }
    println!("\nA live replay runs in the server, whose RSS was {idle_mib:.0} MiB before it.");
    println!("\n| From starting `cos serve` to an answered turn | ms |\n| --- | --- |");
    println!("| after kill -9, median of {runs} | {:.0} |", median(starts));
    println!("| the first start on this home | {first_start_ms:.0} |");
    Ok(())
}

/// Dropping the server is a `kill -9`.
fn start_and_ask(cos: &Cos) -> Result<(Process, f64)> {
    let started = Instant::now();
    let server = cos.serve()?;
    let turn = cos.run(&["ask", "Hello"])?.objects.pop().unwrap_or_default();
    ensure!(turn["state"] == "completed", "the turn was not answered: {turn}");
    Ok((server, started.elapsed().as_secs_f64() * 1000.0))
}

/// The ids of the oldest turn, of one in the middle, and of the newest.
fn sample_turns(cos: &Cos) -> Result<Vec<String>> {
    let newest =
        cos.run(&["turns", "--limit", "1"])?.objects[0]["number"].as_u64().context("there is no turn")?;
    let id = |number: u64| {
        let trace = cos.run(&["trace", &number.to_string()])?;
        Ok(trace.objects[0]["turn_id"].as_str().context("a turn has no id")?.to_owned())
    };
    [1, newest.div_ceil(2), newest].into_iter().map(id).collect()
}

/// A figure for each of [`ROWS`]. A server does the replay itself, so its RSS is the one that counts.
fn review(cos: &Cos, turns: &[String], server: Option<&Process>, runs: usize) -> Result<Vec<f64>> {
    let (mut speeds, mut peak_mib) = (Vec::new(), 0.0);
    for _ in 0..runs {
        let (replay, own_mib) = cos.run_watching_rss(&["replay"])?;
        speeds.push(replay.objects[0]["events"].as_f64().context("no events")? / replay.ms * 1000.0);
        peak_mib = server.map_or(Ok(own_mib), Process::peak_rss_mib)?.max(peak_mib);
    }
    let mut figures = vec![median(speeds), peak_mib];
    for filter in turns.iter().map(|turn| ["--turn", turn]).chain([["--since", "1h"]]) {
        let audit = |_| {
            let audit = cos.run(&["audit", filter[0], filter[1]])?;
            ensure!(audit.objects.iter().any(|it| it["kind"] == "turn.ended"), "{filter:?} found no turn");
            Ok(audit.ms)
        };
        figures.push(median((0..runs).map(audit).collect::<Result<Vec<_>>>()?));
    }
    Ok(figures)
}
