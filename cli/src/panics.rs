//! sled panics on some damage to its files. That is not a bug to report, but a log to repair.

use std::{
    panic::{self, AssertUnwindSafe},
    sync::atomic::{AtomicBool, Ordering},
};

use anyhow::Result;
use cos_engine::log::LogError;

static HAS_SLED_PANICKED: AtomicBool = AtomicBool::new(false);

/// Runs `work` with sled's panics kept off the terminal, on every thread.
pub fn explained<T>(work: impl FnOnce() -> Result<T>) -> Result<T> {
    let usual = panic::take_hook();
    panic::set_hook(Box::new(move |panic| {
        if !panic.location().is_some_and(|place| place.file().contains("sled-0.")) {
            usual(panic);
        } else if !HAS_SLED_PANICKED.swap(true, Ordering::Relaxed) {
            tracing::warn!("sled has met damage in its files");
        }
    }));
    panic::catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|panic| {
        if !HAS_SLED_PANICKED.load(Ordering::Relaxed) {
            panic::resume_unwind(panic);
        }
        Err(LogError::Damaged("sled cannot read its files".into()).into())
    })
}
