//! Whether the glasses' jobs are as fast with many stored queries as with none, on the real binary.

mod load;
mod model;

use std::{env, fs, path::PathBuf};

use anyhow::Result;
use clap::Parser;
use cos_benches::figures::{median, percentile};
use cos_fixtures::{
    home::{Home, Server, script::obey},
    speech,
};
use tempfile::TempDir;

use self::load::{Load, Phase};

const CLIENTS: usize = 16;
/// Queries from one client, then from all of them.
const SERIAL: u64 = 150;
const PARALLEL: u64 = 320;

#[derive(Parser)]
struct Arguments {
    /// Where the homes go. It should be on a real disk
    #[arg(long)]
    scratch: PathBuf,
    #[arg(long, default_value_t = 100_000)]
    stored: u64,
    #[arg(long, default_value_t = 9)]
    runs: usize,
    /// Afterwards, serve an empty home and the full one until Ctrl-C, for another load generator
    #[arg(long)]
    keep_serving: bool,
}

/// A home with the endpoint `glasses`.
struct Site {
    home: Home,
    _folder: TempDir,
}

type Figure = (&'static str, fn(&[Phase; 2]) -> f64);

const FIGURES: [Figure; 5] = [
    ("accepted p50 ms, 1 client", |[one, _]| median(one.queries.iter().map(|it| it.accepted))),
    ("completed p50 ms, 1 client", |[one, _]| median(one.queries.iter().map(|it| it.completed))),
    ("completed/s, 1 client", |[one, _]| one.per_second),
    ("completed p99 ms, 16 clients", |[_, all]| percentile(all.queries.iter().map(|it| it.completed), 99)),
    ("completed/s, 16 clients", |[_, all]| all.per_second),
];

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<()> {
    let (arguments, model) = (Arguments::parse(), model::start().await?);
    fs::create_dir_all(&arguments.scratch)?;
    let full = Site::new(&arguments, &model)?;
    let server = full.home.serve();
    full.load(&server).await?.run(CLIENTS, arguments.stored).await?;
    server.stop();

    // They take turns, so that a change in the machine's speed falls on both.
    let (mut with_none, mut with_many) = (Vec::new(), Vec::new());
    for _ in 0..arguments.runs {
        with_none.push(Site::new(&arguments, &model)?.measure().await?);
        with_many.push(full.measure().await?);
    }
    println!("| Median of {} runs | None stored | {} stored | Change |", arguments.runs, arguments.stored);
    println!("| --- | --- | --- | --- |");
    for (name, figure) in FIGURES {
        let [none, many] = [&with_none, &with_many].map(|runs| median(runs.iter().map(figure)));
        println!("| {name} | {none:.2} | {many:.2} | {:+.0}% |", 100.0 * (many / none - 1.0));
    }

    if arguments.keep_serving {
        let empty = Site::new(&arguments, &model)?;
        let _servers = [("empty", &empty), ("full", &full)].map(|(name, site)| {
            let (server, token) = (site.home.serve(), site.home.path("endpoints/glasses.token"));
            println!(
                "{name}: http://{}, process {}, token in {}",
                server.address,
                server.process.id(),
                token.display()
            );
            server
        });
        tokio::signal::ctrl_c().await?;
    }
    Ok(())
}

impl Site {
    fn new(arguments: &Arguments, model: &str) -> Result<Self> {
        let folder = TempDir::new_in(&arguments.scratch)?;
        let mut home =
            Home::new(env::current_exe()?.with_file_name("cos"), obey).at(folder.path().canonicalize()?);
        speech::hub_variables().into_iter().for_each(|(name, value)| home.set_variable(&name, value));
        let models = format!(
            "models.quick = 'test/instant'\nproviders.test.url = '{model}'\nspeech.model = '{}'",
            speech::MODEL
        );
        home.configure(|_| format!("listen = '127.0.0.1:0'\n{models}\n"));
        home.json(&["endpoint", "add", "glasses"]);
        Ok(Self { home, _folder: folder })
    }

    async fn load(&self, server: &Server) -> Result<Load> {
        Load::new(format!("http://{}", server.address), self.home.token("glasses")).await
    }

    /// On a server that has just started, so no cache hides the size of the log.
    async fn measure(&self) -> Result<[Phase; 2]> {
        let server = self.home.serve();
        let load = self.load(&server).await?;
        let phases = [load.run(1, SERIAL).await?, load.run(CLIENTS, PARALLEL).await?];
        server.stop();
        Ok(phases)
    }
}
