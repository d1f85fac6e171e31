//! A closed loop: each client has one connection and one conversation, and one turn at a time.

use std::{
    cell::RefCell,
    path::Path,
    time::{Duration, Instant},
};

use anyhow::Result;
use cos_benches::process::Process;
use futures::future::try_join_all;

pub const QUESTION: &str = "What is on my calendar today?";

/// A durable engine under test.
pub trait Engine: Sized {
    type Setup: ?Sized;
    type Client: Client;

    /// Folders of its data that it can rebuild.
    const CACHES: &[&str];

    async fn start(setup: &Self::Setup, data: &Path) -> Result<Self>;
    async fn connect(&self) -> Result<Self::Client>;
    fn processes(&self) -> &[Process];
    fn stop(self) -> Result<()>;
}

pub trait Client {
    /// Three durable steps under a new idempotency key. It fails unless the whole reply comes back.
    async fn turn(&mut self) -> Result<()>;
}

pub struct Load {
    pub latencies_ms: Vec<f64>,
    pub turns_per_second: f64,
}

pub async fn load(engine: &impl Engine, clients: usize, most_turns: usize, length: Duration) -> Result<Load> {
    let latencies_ms = RefCell::new(Vec::new());
    let started = Instant::now();
    let converse = async || {
        let mut client = engine.connect().await?;
        while latencies_ms.borrow().len() < most_turns && started.elapsed() < length {
            let sent = Instant::now();
            client.turn().await?;
            latencies_ms.borrow_mut().push(sent.elapsed().as_secs_f64() * 1000.0);
        }
        anyhow::Ok(())
    };
    try_join_all((0..clients).map(|_| converse())).await?;
    let latencies_ms = latencies_ms.into_inner();
    Ok(Load { turns_per_second: latencies_ms.len() as f64 / started.elapsed().as_secs_f64(), latencies_ms })
}

pub fn new_id() -> String {
    uuid::Uuid::new_v4().simple().to_string()
}
