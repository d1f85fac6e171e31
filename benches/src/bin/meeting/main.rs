//! Meetings through the real binary: how fast chunks are acknowledged and saves answered, and what a bad
//! connection and a dying server do to the transcript. It exits 1 if they cost more than a point of word errors.

mod latency;
mod link;
mod recording;
mod survival;

use std::{env, path::PathBuf, process::ExitCode};

use anyhow::Result;
use clap::Parser;
use cos_fixtures::{
    home::Home,
    model_server::Reply,
    speech::{MODEL, hub_variables},
};
use rand::{SeedableRng, rngs::StdRng};

use self::recording::Recording;

#[derive(Parser)]
struct Options {
    /// WAV clips, and a transcripts.tsv with the columns `file` and `text`
    clips: PathBuf,
    #[arg(long, default_value_t = 30)]
    minutes: usize,
    #[arg(long, default_value_t = 10)]
    kills: usize,
    #[arg(long, default_value_t = 1)]
    seed: u64,
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<ExitCode> {
    let options = Options::parse();
    let mut random = StdRng::seed_from_u64(options.seed);
    let recording = Recording::of_clips(&options.clips, options.minutes, &mut random)?;
    latency::measure(&home()?, &recording).await?;
    let is_within_a_point =
        survival::measure([&home()?, &home()?], &recording, options.kills, &mut random).await?;
    Ok(if is_within_a_point { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

fn home() -> Result<Home> {
    let mut home =
        Home::new(env::current_exe()?.with_file_name("cos"), |_| Reply::text(r#"{"summary": "Readings."}"#));
    hub_variables().into_iter().for_each(|(name, value)| home.set_variable(&name, value));
    home.configure(|usual| format!("{usual}[speech]\nmodel = \"{MODEL}\"\n"));
    Ok(home)
}
