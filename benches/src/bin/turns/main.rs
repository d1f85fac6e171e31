//! Durable turns: cos and tuned Restate, one after the other, under the same load from the same code.

mod cos;
mod load;
mod measure;
mod restate;

use std::{path::PathBuf, time::Duration};

use anyhow::Result;
use clap::Parser;
use cos_benches::{figures::median, instant_server};

use crate::{cos::Cos, measure::Run, restate::Restate};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

#[derive(Parser)]
enum Command {
    Measure {
        /// Where the data goes. Its disk is the one that is measured
        #[arg(long)]
        scratch: PathBuf,
        /// Where `benches/run` installed Restate. Without it, only cos is measured
        #[arg(long)]
        restate: Option<PathBuf>,
        #[arg(long, default_value_t = 3)]
        runs: usize,
        /// Of each load
        #[arg(long, default_value_t = 8)]
        seconds: u64,
    },
    /// The server under test
    Serve { home: PathBuf },
}

enum Better {
    Higher,
    Lower,
}

type Row = (&'static str, Better, fn(&Run) -> f64);

const ROWS: [Row; 10] = [
    ("turns/s, 64 clients", Better::Higher, |run| run.turns_per_second),
    ("p99 ms, 64 clients", Better::Lower, |run| run.loaded_p99_ms),
    ("p50 ms, 1 client", Better::Lower, |run| run.single_p50_ms),
    ("server CPU µs a turn", Better::Lower, |run| run.cpu_micros_per_turn),
    ("RSS MiB, idle", Better::Lower, |run| run.idle_rss_mib),
    ("RSS MiB, 64 clients", Better::Lower, |run| run.loaded_rss_mib),
    ("ms to first reply, empty", Better::Lower, |run| run.start_ms),
    ("bytes a turn, without caches", Better::Lower, |run| run.kept_bytes_per_turn),
    ("bytes a turn, with caches", Better::Lower, |run| run.all_bytes_per_turn),
    ("bytes a turn, 1 client, without caches", Better::Lower, |run| run.single_bytes_per_turn),
];

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<()> {
    let (scratch, restate, runs, length) = match Command::parse() {
        Command::Serve { home } => return instant_server::serve(home).await,
        Command::Measure { scratch, restate, runs, seconds } => {
            (scratch, restate, runs, Duration::from_secs(seconds))
        }
    };
    let (mut ours, mut theirs) = (Vec::new(), Vec::new());
    for _ in 0..runs {
        ours.push(measure::run::<Cos>(&(), &scratch, length).await?);
        if let Some(installed) = &restate {
            theirs.push(measure::run::<Restate>(installed, &scratch, length).await?);
        }
    }

    println!(
        "| Median of {runs} runs | cos | Restate, tuned | cos is better by |\n| --- | --- | --- | --- |"
    );
    for (name, better, figure) in ROWS {
        let (ours, theirs) = (median(ours.iter().map(figure)), median(theirs.iter().map(figure)));
        let ratio = match better {
            Better::Higher => ours / theirs,
            Better::Lower => theirs / ours,
        };
        println!("| {name} | {} | {} | {}× |", rounded(ours), rounded(theirs), rounded(ratio));
    }
    println!("\n| Syncs a turn, 1 client | One call | Submit, then wait |\n| --- | --- | --- |");
    for (name, [together, apart]) in cos::syncs_per_turn(&scratch).await? {
        println!("| {name} | {together:.2} | {apart:.2} |");
    }
    Ok(())
}

fn rounded(figure: f64) -> String {
    match figure {
        100.0.. => format!("{figure:.0}"),
        10.0.. => format!("{figure:.1}"),
        0.0.. => format!("{figure:.2}"),
        _ => "-".into(),
    }
}
