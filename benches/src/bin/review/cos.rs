//! The real binary, on one home.

use std::{
    env, fs,
    io::{BufRead, BufReader, Read},
    path::{Path, PathBuf},
    process::{Command, Stdio},
    thread,
    time::{Duration, Instant},
};

use anyhow::{Context, Result, ensure};
use cos_benches::process::Process;
use cos_fixtures::model_server::{MODEL, ModelServer, Reply};
use serde_json::Value;

pub struct Cos {
    binary: PathBuf,
    home: PathBuf,
    _model: ModelServer,
}

/// One whole command, from its start to its exit.
pub struct Ran {
    pub ms: f64,
    pub objects: Vec<Value>,
}

impl Cos {
    pub fn at(home: &Path) -> Result<Self> {
        let model = ModelServer::start(|_| Reply::text("Hello."));
        let url = model.url();
        let config =
            format!("listen = '127.0.0.1:0'\nmodels.quick = 'test/{MODEL}'\nproviders.test.url = '{url}'\n");
        fs::write(home.join("config.toml"), config)?;
        Ok(Self { binary: env::current_exe()?.with_file_name("cos"), home: home.to_owned(), _model: model })
    }

    /// Returns once it is ready.
    pub fn serve(&self) -> Result<Process> {
        let mut server = Process::start(self.command(&["serve"]).stderr(Stdio::null()))?;
        let mut lines = BufReader::new(server.0.stdout.take().context("the server has no output")?).lines();
        lines.next().context("the server did not start")??;
        Ok(server)
    }

    pub fn run(&self, arguments: &[&str]) -> Result<Ran> {
        let started = Instant::now();
        finish(Process::start(&mut self.command(arguments))?, started)
    }

    /// Also gives its peak RSS in MiB. Its output must fit a pipe.
    pub fn run_watching_rss(&self, arguments: &[&str]) -> Result<(Ran, f64)> {
        let (started, process, mut peak) =
            (Instant::now(), Process::start(&mut self.command(arguments))?, f64::NAN);
        while let Ok(so_far) = process.peak_rss_mib() {
            peak = so_far;
            thread::sleep(Duration::from_millis(5));
        }
        Ok((finish(process, started)?, peak))
    }

    fn command(&self, arguments: &[&str]) -> Command {
        let mut command = Command::new(&self.binary);
        command.env_clear().env("HOME", &self.home).env("COS_HOME", &self.home);
        command.arg("--json").args(arguments).stdin(Stdio::null()).stdout(Stdio::piped());
        command
    }
}

fn finish(mut process: Process, started: Instant) -> Result<Ran> {
    let mut output = String::new();
    process.0.stdout.take().context("the command has no output")?.read_to_string(&mut output)?;
    ensure!(process.0.wait()?.success(), "a command failed: {output}");
    let ms = started.elapsed().as_secs_f64() * 1000.0;
    Ok(Ran { ms, objects: output.lines().map(serde_json::from_str).collect::<Result<_, _>>()? })
}
