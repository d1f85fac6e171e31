//! From the microphone to the spool, on a thread that waits for nothing else.

use std::{
    mem,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::{Duration, Instant},
};

use anyhow::Result;
use cos_engine::ports::speech::{SAMPLES_PER_SECOND, duration_of};
use cos_speech::{audio::wav, microphone::Microphone};
use tokio::{
    sync::watch,
    task::{JoinHandle, spawn_blocking},
};

use super::Spool;
use crate::show::safe;

/// The most that a killed recorder loses, and how far the provisional words trail.
const CHUNK_SAMPLES: usize = 2 * SAMPLES_PER_SECOND;
const PATIENCE: Duration = Duration::from_millis(200);

pub struct Inputs {
    pub main: Option<String>,
    pub second: Option<String>,
}

/// How many chunks are spooled, and their length.
pub type Captured = (u32, Duration);

pub struct Capture {
    spooled: watch::Receiver<Captured>,
    is_stopping: Arc<AtomicBool>,
    thread: JoinHandle<Result<()>>,
}

impl Capture {
    /// The spool is only made once the microphone is open.
    pub async fn start(
        inputs: Inputs,
        length: Duration,
        spool: impl FnOnce() -> Result<Spool>,
    ) -> Result<(Self, Arc<Spool>)> {
        let microphone =
            spawn_blocking(move || Microphone::open(inputs.main.as_deref(), inputs.second.as_deref()))
                .await??;
        let (spool, (progress, spooled)) = (Arc::new(spool()?), watch::channel(Captured::default()));
        let is_stopping = Arc::<AtomicBool>::default();
        let (into, stopping) = (spool.clone(), is_stopping.clone());
        let thread = spawn_blocking(move || run(microphone, length, &into, &progress, &stopping));
        Ok((Self { spooled, is_stopping, thread }, spool))
    }

    pub fn spooled(&self) -> watch::Receiver<Captured> {
        self.spooled.clone()
    }

    /// Resolves when its time is up, or it has failed.
    pub fn ended(&self) -> impl Future<Output = ()> + use<> {
        let mut spooled = self.spooled();
        async move { while spooled.changed().await.is_ok() {} }
    }

    /// What is spooled, and why it ended early if it did.
    pub async fn stop(self) -> Result<(Captured, Result<()>)> {
        self.is_stopping.store(true, Ordering::Relaxed);
        let outcome = self.thread.await?;
        Ok((*self.spooled.borrow(), outcome))
    }
}

fn run(
    microphone: Microphone,
    length: Duration,
    spool: &Spool,
    progress: &watch::Sender<Captured>,
    is_stopping: &AtomicBool,
) -> Result<()> {
    let spool = |samples: Vec<i16>| {
        let (chunks, spooled) = *progress.borrow();
        spool.put(chunks, wav(&samples))?;
        progress.send_replace((chunks + 1, spooled + duration_of(samples.len())));
        anyhow::Ok(())
    };
    let (mut samples, mut problem, began) = (Vec::new(), None, Instant::now());
    // By the clock, so that it ends even if the input stalls.
    while began.elapsed() < length && !is_stopping.load(Ordering::Relaxed) {
        samples.extend(microphone.read(PATIENCE));
        if samples.len() >= CHUNK_SAMPLES {
            spool(mem::take(&mut samples))?;
        }
        if let (earlier, Some(now)) = (mem::replace(&mut problem, microphone.problem()), &problem)
            && earlier.as_ref() != Some(now)
        {
            aside!("{}", safe::text(now));
        }
    }
    samples.extend(microphone.finish());
    if samples.is_empty() { Ok(()) } else { spool(samples) }
}
