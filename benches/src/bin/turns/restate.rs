//! Restate with one partition, which is its fastest setting on two cores, and a Node worker.

use std::{
    fs::File,
    path::{Path, PathBuf},
    process::Command,
    time::{Duration, Instant},
};

use anyhow::{Context, Result, ensure};
use cos_benches::process::Process;
use cos_fixtures::instant::REPLY_BYTES;
use serde_json::json;
use tokio::{
    io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader},
    net::TcpStream,
};

use crate::load::{Client, Engine, QUESTION, new_id};

const INGRESS: &str = "127.0.0.1:8080";
const ADMIN: &str = "127.0.0.1:9070";
const WORKER: &str = "http://127.0.0.1:9080";
const START_PATIENCE: Duration = Duration::from_secs(30);

pub struct Restate([Process; 2]);

impl Engine for Restate {
    type Setup = PathBuf;
    type Client = Http;

    const CACHES: &[&str] = &[];

    async fn start(installed: &PathBuf, data: &Path) -> Result<Self> {
        let command = |program: &str| {
            let log = File::options().create(true).append(true).open(installed.join("output.log"))?;
            let mut command = Command::new(installed.join(program));
            command
                .current_dir(installed)
                .stdout(log.try_clone()?)
                .stderr(log)
                .env_clear()
                .env("HOME", installed);
            command.envs([
                ("DO_NOT_TRACK", "1"),
                ("RESTATE_DISABLE_TELEMETRY", "true"),
                ("RESTATE_LOGGING", "WARN"),
            ]);
            anyhow::Ok(command)
        };
        let options = "--node-name bench --log-filter warn --listen-mode tcp --bind-ip 127.0.0.1 \
                       --advertised-host 127.0.0.1 --default-num-partitions 1 --base-dir";
        let server = Process::start(command("restate-server")?.args(options.split_whitespace()).arg(data))?;
        let worker = Process::start(command("node")?.arg("worker.mjs"))?;

        let registration = json!({ "uri": WORKER }).to_string();
        until_it_works(async || {
            Http::connect(ADMIN).await?.post("/deployments", "", &registration).await.map(drop)
        })
        .await?;
        until_it_works(async || Http::connect(INGRESS).await?.turn().await).await?;
        Ok(Self([worker, server]))
    }

    async fn connect(&self) -> Result<Http> {
        Http::connect(INGRESS).await
    }

    fn processes(&self) -> &[Process] {
        &self.0
    }

    fn stop(self) -> Result<()> {
        self.0.into_iter().try_for_each(Process::stop)
    }
}

async fn until_it_works(attempt: impl AsyncFn() -> Result<()>) -> Result<()> {
    let started = Instant::now();
    loop {
        match attempt().await {
            Err(_) if started.elapsed() < START_PATIENCE => {
                tokio::time::sleep(Duration::from_millis(5)).await
            }
            outcome => return outcome.context("Restate did not start"),
        }
    }
}

/// Bare HTTP/1.1, so that the load takes as little of Restate's two cores as it can.
pub struct Http {
    stream: BufReader<TcpStream>,
    conversation: String,
}

impl Client for Http {
    async fn turn(&mut self) -> Result<()> {
        let (path, key) =
            (format!("/agent/{}/turn", self.conversation), format!("idempotency-key: {}\r\n", new_id()));
        let reply: String =
            serde_json::from_slice(&self.post(&path, &key, &json!(QUESTION).to_string()).await?)?;
        ensure!(reply.len() == REPLY_BYTES, "a turn went wrong: {reply}");
        Ok(())
    }
}

impl Http {
    async fn connect(address: &str) -> Result<Self> {
        let stream = TcpStream::connect(address).await?;
        stream.set_nodelay(true)?;
        Ok(Self { stream: BufReader::new(stream), conversation: new_id() })
    }

    async fn post(&mut self, path: &str, headers: &str, body: &str) -> Result<Vec<u8>> {
        let request = format!(
            "POST {path} HTTP/1.1\r\nhost: localhost\r\n{headers}content-type: application/json\r\n\
             content-length: {}\r\n\r\n{body}",
            body.len()
        );
        self.stream.write_all(request.as_bytes()).await?;
        let mut head = String::new();
        while !head.ends_with("\r\n\r\n") {
            ensure!(self.stream.read_line(&mut head).await? > 0, "the connection was closed");
        }
        ensure!(head.starts_with("HTTP/1.1 20"), "{head}");
        let length =
            head.lines().find_map(|line| line.strip_prefix("content-length: ")).context("no length")?;
        let mut body = vec![0; length.parse()?];
        self.stream.read_exact(&mut body).await?;
        Ok(body)
    }
}
