//! When each event became durable.

use std::{
    pin::pin,
    sync::{Arc, mpsc},
    task::{Context, Wake, Waker},
    thread::{self, JoinHandle},
    time::Instant,
};

use anyhow::{Context as _, Result, anyhow};
use cos_engine::log::Log;

pub struct Commits(JoinHandle<Times>);

/// The last event of each commit, oldest first.
pub struct Times(Vec<(u64, Instant)>);

/// The committer's own thread calls this, so the time is right however late the watcher gets a core.
struct Stamp(mpsc::Sender<Instant>);

impl Wake for Stamp {
    fn wake(self: Arc<Self>) {
        self.0.send(Instant::now()).unwrap_or_default();
    }
}

impl Commits {
    /// A commit that comes while the watcher is not waiting gets the time of the one before it, so a
    /// delay can only come out too long.
    pub fn watch(log: &Log) -> Self {
        let mut progress = log.progress();
        Self(thread::spawn(move || {
            let ((stamp, stamps), mut times, mut time) = (mpsc::channel(), Vec::new(), Instant::now());
            let waker = Waker::from(Arc::new(Stamp(stamp)));
            loop {
                let now = progress.borrow_and_update().clone();
                times.push((now.durable.0, time));
                if now.stopped.is_some() {
                    return Times(times);
                }
                let mut changed = pin!(progress.changed());
                if changed.as_mut().poll(&mut Context::from_waker(&waker)).is_pending() {
                    time = stamps.recv().unwrap_or(time);
                }
            }
        }))
    }

    /// Call it once the log has closed.
    pub fn finish(self) -> Result<Times> {
        self.0.join().map_err(|_| anyhow!("the watcher of commits crashed"))
    }
}

impl Times {
    pub fn time_of(&self, seq: u64) -> Result<Instant> {
        let commit = self.0.get(self.0.partition_point(|(last, _)| *last < seq));
        Ok(commit.context("an event arrived that was never committed")?.1)
    }
}
