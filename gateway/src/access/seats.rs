//! Bounds the connections. When there is no room, the oldest that has proved no identity makes way, so
//! strangers cannot crowd the owner out.

use std::{
    collections::BTreeMap,
    sync::{Arc, Once},
};

use parking_lot::Mutex;
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use tokio_util::sync::CancellationToken;

use crate::limits;

#[derive(Clone)]
pub struct Seats {
    pub limit: usize,
    taken: Arc<Mutex<Taken>>,
}

#[derive(Default)]
struct Taken {
    arrivals: u64,
    strangers: BTreeMap<u64, CancellationToken>,
    known: usize,
}

pub struct Seat {
    /// Every seat is held by somebody known, so this one lasts only to say so.
    pub is_spare: bool,
    pub evicted: CancellationToken,
    arrival: u64,
    known: Once,
    taken: Arc<Mutex<Taken>>,
}

impl Seats {
    /// It leaves half of the process's files to the log and the tools, and asks for more if that is few.
    pub fn new() -> Self {
        let (wanted, files) = (2 * limits::CONNECTIONS as u64, getrlimit(Resource::Nofile));
        let most = files.maximum.unwrap_or(wanted).min(wanted);
        let mut open = files.current.unwrap_or(wanted).min(wanted);
        if open < most && setrlimit(Resource::Nofile, Rlimit { current: Some(most), ..files }).is_ok() {
            open = most;
        }
        Self { limit: open as usize / 2, taken: Arc::default() }
    }

    pub fn take(&self) -> Seat {
        let mut taken = self.taken.lock();
        if taken.known + taken.strangers.len() >= self.limit
            && let Some((_, oldest)) = taken.strangers.pop_first()
        {
            oldest.cancel();
        }
        taken.arrivals += 1;
        let (arrival, evicted) = (taken.arrivals, CancellationToken::new());
        taken.strangers.insert(arrival, evicted.clone());
        Seat {
            is_spare: taken.known >= self.limit,
            evicted,
            arrival,
            known: Once::new(),
            taken: self.taken.clone(),
        }
    }
}

impl Seat {
    /// Its holder has proved an identity.
    pub fn keep(&self) {
        self.known.call_once(|| {
            let mut taken = self.taken.lock();
            taken.strangers.remove(&self.arrival);
            taken.known += 1;
        });
    }
}

impl Drop for Seat {
    fn drop(&mut self) {
        let mut taken = self.taken.lock();
        taken.strangers.remove(&self.arrival);
        taken.known -= usize::from(self.known.is_completed());
    }
}
