//! Shares the processors out, so that a lower lane never delays a higher one.
//!
//! A window stops between two steps while a higher lane has work. The encoder is one long step that whisper.cpp
//! cannot interrupt, so a lower lane has only half the threads and, on Linux, a lower priority.

use std::{
    cell::Cell,
    num::NonZero,
    thread,
    time::{Duration, Instant},
};

use cos_engine::ports::speech::{Lane, SpeechError};
use parking_lot::{Condvar, Mutex};
use rustix::time::{ClockId, clock_gettime};

use super::failed;
use crate::limits::WHISPER_THREADS;

/// The machine is busy once a window's threads have lacked a processor for this long.
const STARVED: Duration = Duration::from_millis(10);

pub struct Lanes {
    threads: usize,
    working: Mutex<[usize; 3]>,
    finished: Condvar,
}

/// One window's place in its lane.
pub struct Pace<'a> {
    lanes: &'a Lanes,
    lane: Lane,
    is_abandoned: &'a dyn Fn() -> bool,
    /// Time without a processor, beyond the quarter of each step that allows for its serial part.
    starved: Cell<Duration>,
}

impl Lanes {
    pub fn new() -> Self {
        let threads = thread::available_parallelism().map_or(1, NonZero::get).min(WHISPER_THREADS);
        Self { threads, working: Mutex::default(), finished: Condvar::new() }
    }

    pub fn enter<'a>(&'a self, lane: Lane, is_abandoned: &'a dyn Fn() -> bool) -> Pace<'a> {
        self.working.lock()[lane as usize] += 1;
        Pace { lanes: self, lane, is_abandoned, starved: Cell::default() }
    }
}

impl Pace<'_> {
    /// Waits for the higher lanes, and gives this window's share of the threads. It fails once abandoned.
    pub fn wait(&self) -> Result<usize, SpeechError> {
        let (lane, mut working) = (self.lane as usize, self.lanes.working.lock());
        self.lanes.finished.wait_while(&mut working, |working| working[..lane].iter().any(|&it| it > 0));
        let sharers = if self.lane == Lane::Committed { working[lane] } else { 2 };
        if (self.is_abandoned)() { Err(failed()) } else { Ok((self.lanes.threads / sharers).max(1)) }
    }

    /// Runs `step` in its turn, with the number of threads to use. They spin while they wait for each other,
    /// hundreds of times a step. On a busy machine that is far slower than one thread.
    pub fn step<E>(
        &self,
        most_threads: usize,
        step: impl FnOnce(usize) -> Result<(), E>,
    ) -> Result<(), SpeechError> {
        let threads = self
            .wait()
            .map(|share| if self.starved.get() > STARVED { 1 } else { share.min(most_threads) })?;
        let (started, used_before) = (Instant::now(), processor_time());
        step(threads).map_err(|_| failed())?;
        let (took, used) = (started.elapsed(), processor_time().saturating_sub(used_before));
        if threads > 1 {
            self.starved.update(|starved| (starved + took * 3 / 4).saturating_sub(used / threads as u32));
        }
        Ok(())
    }
}

fn processor_time() -> Duration {
    clock_gettime(ClockId::ProcessCPUTime).try_into().unwrap_or_default()
}

impl Drop for Pace<'_> {
    fn drop(&mut self) {
        self.lanes.working.lock()[self.lane as usize] -= 1;
        self.lanes.finished.notify_all();
    }
}

/// Lowers the calling thread, and those that it starts, below the rest of the process. There is no way back.
#[cfg(target_os = "linux")]
pub fn lower_priority(lane: Lane) {
    use rustix::process::{getpid, getpriority_process, setpriority_process};

    // Any lower, and other programs would starve the lane.
    let below = [0, 5, 10][lane as usize];
    let lowered = getpriority_process(Some(getpid()))
        .and_then(|usual| setpriority_process(Some(rustix::thread::gettid()), usual + below));
    if let Err(error) = lowered {
        tracing::debug!(?lane, %error, "a lane keeps its priority");
    }
}

/// Elsewhere a priority belongs to the whole process.
#[cfg(not(target_os = "linux"))]
pub fn lower_priority(_: Lane) {}

#[cfg(test)]
mod tests {
    use std::sync::{Barrier, mpsc};

    use super::*;

    #[test]
    fn each_lane_waits_for_all_above_it() {
        let (lanes, (steps, stepped)) = (Lanes::new(), mpsc::channel());
        let all_entered = Barrier::new(3);
        thread::scope(|scope| {
            for lane in [Lane::Polish, Lane::Provisional, Lane::Committed] {
                let (lanes, steps, all_entered) = (&lanes, &steps, &all_entered);
                scope.spawn(move || {
                    let pace = lanes.enter(lane, &|| false);
                    all_entered.wait();
                    pace.step(1, |_| steps.send(lane)).unwrap();
                });
            }
        });
        assert_eq!(Vec::from_iter(stepped.try_iter()), [Lane::Committed, Lane::Provisional, Lane::Polish]);
    }
}
