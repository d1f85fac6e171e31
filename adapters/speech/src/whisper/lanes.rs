//! Shares the processors out, so that a lower lane never delays a higher one.
//!
//! A window stops between two steps while a higher lane has work. The encoder is one long step that whisper.cpp
//! cannot interrupt, so on Linux a lower lane's threads also have a lower priority.

use std::{num::NonZero, thread};

use cos_engine::ports::speech::Lane;
use parking_lot::{Condvar, Mutex};

use crate::limits::WHISPER_THREADS;

pub struct Lanes {
    threads: usize,
    working: Mutex<[usize; 3]>,
    finished: Condvar,
}

/// One window's place in its lane.
pub struct Place<'a> {
    lanes: &'a Lanes,
    lane: Lane,
}

impl Lanes {
    pub fn new() -> Self {
        let threads = thread::available_parallelism().map_or(1, NonZero::get).min(WHISPER_THREADS);
        Self { threads, working: Mutex::default(), finished: Condvar::new() }
    }

    pub fn enter(&self, lane: Lane) -> Place<'_> {
        self.working.lock()[lane as usize] += 1;
        Place { lanes: self, lane }
    }
}

impl Place<'_> {
    /// Waits for the higher lanes, and gives the number of threads for the next step.
    pub fn wait(&self) -> usize {
        let (lane, mut working) = (self.lane as usize, self.lanes.working.lock());
        self.lanes
            .finished
            .wait_while(&mut working, |working| working[..lane].iter().any(|&windows| windows > 0));
        (self.lanes.threads / working[lane]).max(1)
    }
}

impl Drop for Place<'_> {
    fn drop(&mut self) {
        self.lanes.working.lock()[self.lane as usize] -= 1;
        self.lanes.finished.notify_all();
    }
}

/// Lowers the calling thread, and those that it starts, below the rest of the process. There is no way back.
#[cfg(target_os = "linux")]
pub fn lower_priority(lane: Lane) {
    use rustix::process::{getpid, getpriority_process, setpriority_process};

    let below = [0, 13, 19][lane as usize];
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
    use std::sync::mpsc;

    use super::*;

    #[test]
    fn each_lane_waits_for_all_above_it() {
        let (lanes, (steps, stepped)) = (Lanes::new(), mpsc::channel());
        let places = [Lane::Polish, Lane::Provisional, Lane::Committed].map(|lane| lanes.enter(lane));
        thread::scope(|scope| {
            for (place, steps) in places.into_iter().zip(std::iter::repeat_n(steps, 3)) {
                scope.spawn(move || {
                    place.wait();
                    steps.send(place.lane).unwrap();
                });
            }
        });
        assert_eq!(Vec::from_iter(stepped), [Lane::Committed, Lane::Provisional, Lane::Polish]);
    }
}
