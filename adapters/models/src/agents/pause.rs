//! Where runs wait for a result. A gate may take a day, and a process is large, so few wait, and not for
//! long. Nothing is lost with one: the log has all that a new run needs.

use std::{
    collections::VecDeque,
    sync::{Arc, Weak},
};

use parking_lot::Mutex;
use tokio::task::AbortHandle;

use super::run::Run;
use crate::limits::agents as limits;

type Seat = Mutex<Option<Run>>;

/// Oldest first.
#[derive(Default)]
pub struct Lounge(Mutex<VecDeque<Weak<Seat>>>);

/// Dropping it ends the run.
pub struct Paused {
    seat: Arc<Seat>,
    timer: AbortHandle,
}

impl Lounge {
    pub fn pause(&self, run: Run) -> Paused {
        let seat = Arc::new(Mutex::new(Some(run)));
        let mut seats = self.0.lock();
        seats.retain(|seat| seat.upgrade().is_some_and(|seat| seat.lock().is_some()));
        seats.push_back(Arc::downgrade(&seat));
        let too_many = seats.len().saturating_sub(limits::PAUSED);
        seats.drain(..too_many).for_each(end);

        let expiring = Arc::downgrade(&seat);
        let timer = tokio::spawn(async move {
            tokio::time::sleep(limits::PAUSE).await;
            end(expiring);
        });
        Paused { seat, timer: timer.abort_handle() }
    }
}

impl Paused {
    /// Nothing if it was ended meanwhile.
    pub fn resume(&self) -> Option<Run> {
        self.seat.lock().take()
    }
}

impl Drop for Paused {
    fn drop(&mut self) {
        self.timer.abort();
    }
}

fn end(seat: Weak<Seat>) {
    if let Some(seat) = seat.upgrade() {
        *seat.lock() = None;
    }
}
