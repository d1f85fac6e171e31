//! The real binary under load, through kills, power cuts, damaged files and a full disk.
//!
//! It prints what it counted, and exits 1 if any promise was broken.

mod damage;
mod ledger;
mod load;
mod outages;

use std::{env, path::PathBuf, process::ExitCode};

use anyhow::Result;
use clap::Parser;
use rand::{SeedableRng, rngs::StdRng};

#[derive(Parser)]
struct Options {
    #[arg(long, default_value_t = 1000)]
    kills: usize,
    /// These and the full disks need root and a loop device
    #[arg(long, default_value_t = 50)]
    power_cuts: usize,
    #[arg(long, default_value_t = 100)]
    damages: usize,
    #[arg(long, default_value_t = 5)]
    full_disks: usize,
    /// It fixes the moments and the places of the faults, though not the timing of the load
    #[arg(long, default_value_t = 1)]
    seed: u64,
}

pub struct Ordeal {
    binary: PathBuf,
    random: StdRng,
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<ExitCode> {
    let options = Options::parse();
    let binary = env::current_exe()?.with_file_name("cos");
    let mut ordeal = Ordeal { binary, random: StdRng::seed_from_u64(options.seed) };

    println!("{}", ledger::Counts::HEADING);
    let mut broken = 0;
    let mut report = |name: String, counts: ledger::Counts| {
        println!("| {name} {counts}");
        broken += counts.broken_promises();
    };
    report(format!("{} × `kill -9`", options.kills), ordeal.kills(options.kills).await?);
    report(format!("{} power cuts", options.power_cuts), ordeal.power_cuts(options.power_cuts).await?);
    report(format!("{} full disks", options.full_disks), ordeal.full_disks(options.full_disks).await?);

    let damages = ordeal.damages(options.damages).await?;
    println!("\n{damages}");
    Ok(if broken + damages.broken_promises() == 0 { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}
