//! The `cos` binary: configuration, wiring and commands.

/// `eprintln!` without its panic, which would end cos in the middle of a tool once its terminal has closed.
macro_rules! aside {
    ($($words:tt)*) => {{
        use std::io::Write as _;
        writeln!(std::io::stderr(), $($words)*).unwrap_or_default()
    }};
}

mod arrivals;
mod attach;
mod client;
mod commands;
mod config;
mod deciding;
mod eval;
mod first_run;
mod follow;
mod home;
mod hosting;
mod keyboard;
mod panics;
mod recording;
mod review;
mod sample;
mod session;
mod show;
mod signals;
mod wiring;

use std::{io, process::ExitCode};

use clap::Parser;
use tracing::Level;
use tracing_subscriber::{filter::Targets, prelude::*};

use crate::{
    commands::Command,
    home::Home,
    show::{Out, safe},
};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// A self-hosted chief of staff that survives any crash and asks before it acts.
///
/// Everything it keeps is under $COS_HOME, which is ~/.cos by default.
#[derive(Parser)]
#[command(name = "cos", version)]
struct Cli {
    /// Print one JSON object a line, and nothing else
    #[arg(long, global = true)]
    json: bool,
    #[command(subcommand)]
    command: Command,
}

fn main() -> ExitCode {
    let cli = Cli::parse();
    if matches!(cli.command, Command::Serve) {
        start_process_log();
    }
    match panics::explained(|| run(cli)) {
        Ok(code) => code,
        // The reader has all that it wanted, as in `cos audit | head`.
        Err(error)
            if error.downcast_ref().is_some_and(|it: &io::Error| it.kind() == io::ErrorKind::BrokenPipe) =>
        {
            ExitCode::SUCCESS
        }
        Err(error) => {
            aside!("cos: {}", safe::text(&client::explain(&error)));
            ExitCode::FAILURE
        }
    }
}

fn run(cli: Cli) -> anyhow::Result<ExitCode> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let ended = runtime.block_on(cli.command.run(&Home::locate()?, Out::new(cli.json)));
    // A thread that still waits for the keyboard must not hold the exit up.
    runtime.shutdown_background();
    ended
}

/// Only our own crates are heard, since only they are known to log facts alone.
fn start_process_log() {
    let lines = tracing_subscriber::fmt::layer().with_writer(io::stderr).with_target(false);
    tracing_subscriber::registry()
        .with(lines.with_filter(Targets::new().with_target("cos", Level::INFO)))
        .init();
}
