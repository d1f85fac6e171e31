//! Keeps one model in memory while it is in use.

use std::{
    sync::{Arc, Weak, mpsc},
    thread,
    time::Duration,
};

use cos_engine::ports::speech::SpeechError;
use parking_lot::Mutex;

use super::no_thread;

pub struct Slot<T> {
    idle: Duration,
    kept: Mutex<Option<Kept<T>>>,
}

/// A thread owns the value. It lets go and ends after a silence, so nothing wakes once the value is gone.
struct Kept<T> {
    value: Weak<T>,
    uses: mpsc::Sender<()>,
}

impl<T: Send + Sync + 'static> Slot<T> {
    pub fn new(idle: Duration) -> Self {
        Self { idle, kept: Mutex::default() }
    }

    /// Blocks while another caller loads it. A failure leaves the slot empty.
    pub fn get(&self, load: impl FnOnce() -> Result<T, SpeechError>) -> Result<Arc<T>, SpeechError> {
        let mut kept = self.kept.lock();
        let known = kept.as_ref().and_then(|kept| Some((kept.value.upgrade()?, kept.uses.send(()).is_ok())));
        let value = match known {
            Some((value, true)) => return Ok(value),
            Some((value, false)) => value,
            None => Arc::new(load()?),
        };
        let ((uses, used), idle, owned) = (mpsc::channel(), self.idle, value.clone());
        let keep = move || {
            while used.recv_timeout(idle).is_ok() {}
            drop(owned);
        };
        thread::Builder::new().name("cos-whisper-idle".into()).spawn(keep).map_err(no_thread)?;
        *kept = Some(Kept { value: Arc::downgrade(&value), uses });
        Ok(value)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_value_is_loaded_once_and_a_failure_is_not_kept() {
        let slot = Slot::new(Duration::from_secs(3600));
        assert!(slot.get(|| Err(SpeechError("No hub.".into()))).is_err());
        assert_eq!(*slot.get(|| Ok(1)).unwrap(), 1);
        assert_eq!(*slot.get(|| Ok(2)).unwrap(), 1);
    }

    #[test]
    fn an_idle_value_is_dropped_and_loaded_again() {
        let slot = Slot::new(Duration::from_millis(1));
        for _ in 0..2 {
            let (alive, dropped) = mpsc::channel::<()>();
            slot.get(|| Ok(alive.clone())).unwrap().send(()).unwrap();
            drop(alive);
            assert_eq!(dropped.iter().count(), 1);
        }
    }
}
