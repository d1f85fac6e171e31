//! What a server does ahead of any request: it watches the notes, reads the log when that is quiet, and embeds.
//!
//! A request brings the index up to date by itself, so nothing here is needed for a right answer.

use std::{
    fs,
    os::unix::fs::MetadataExt,
    path::Path,
    sync::{Arc, Weak, atomic::Ordering},
    thread,
    time::{Duration, Instant},
};

use cos_engine::ids::Seq;
use notify::{EventKindMask, RecommendedWatcher, RecursiveMode, Watcher};
use parking_lot::{Condvar, Mutex, MutexGuard};

use super::Library;
use crate::{
    folders::path::is_hidden,
    limits::memory::{RESCAN, RESCAN_UNWATCHED, SAVE_INTERVAL, SETTLING, TURNS_PER_STEP},
};

#[derive(Default)]
pub struct Bell {
    has_rung: Mutex<bool>,
    sound: Condvar,
}

impl Bell {
    pub fn ring(&self) {
        *self.has_rung.lock() = true;
        self.sound.notify_one();
    }

    /// Whether it has rung.
    fn wait(&self, longest: Duration) -> bool {
        let mut has_rung = self.has_rung.lock();
        self.sound.wait_while_for(&mut has_rung, |has_rung| !*has_rung, longest);
        std::mem::take(&mut has_rung)
    }
}

impl Library {
    pub(super) fn start_threads(self: &Arc<Self>) {
        let jobs = [("cos-index", Self::keep_up as fn(&Arc<Self>)), ("cos-meaning", Self::keep_embedding)];
        for (name, job) in jobs {
            let library = self.clone();
            if let Err(cause) = thread::Builder::new().name(name.into()).spawn(move || job(&library)) {
                tracing::warn!("searches will be slower, since a thread cannot be started: {cause}");
            }
        }
    }

    fn keep_up(self: &Arc<Self>) {
        let (mut watcher, mut watched) = (None, None);
        let (mut saved, mut log_seen) = (None::<Instant>, (Seq::ZERO, Instant::now()));
        loop {
            // A folder that is replaced takes its watcher with it.
            let folder = fs::metadata(&self.config.notes).ok().map(|found| (found.dev(), found.ino()));
            if folder != watched {
                (watcher, watched) = (watch(Arc::downgrade(self), &self.config.notes), folder);
                self.is_watched.store(watcher.is_some(), Ordering::SeqCst);
            }
            self.is_stale.store(true, Ordering::SeqCst);
            let Ok(mut state) = self.notes_as_they_are() else { return };
            let last = self.log().map_or(Seq::ZERO, |log| log.last());
            if last != log_seen.0 {
                log_seen = (last, Instant::now());
            }
            let is_quiet = log_seen.1.elapsed() >= RESCAN;
            while is_quiet
                && !self.is_closed.load(Ordering::SeqCst)
                && let Some(log) = self.log().filter(|log| log.last() == last)
                && self.catch_up(&mut state, &log, TURNS_PER_STEP) == Ok(false)
            {
                drop(log);
                MutexGuard::bump(&mut state);
            }
            if saved.is_none_or(|at| at.elapsed() >= SAVE_INTERVAL) && !self.is_closed.load(Ordering::SeqCst)
            {
                self.save(&mut state);
                saved = Some(Instant::now());
            }
            drop(state);
            self.embedding_wanted.ring();
            if self.scan_wanted.wait(if watcher.is_some() { RESCAN } else { RESCAN_UNWATCHED }) {
                thread::sleep(SETTLING);
            }
        }
    }

    fn keep_embedding(self: &Arc<Self>) {
        while self.config.embedder.is_some() && !self.is_closed.load(Ordering::Relaxed) {
            self.embedding_wanted.wait(RESCAN);
            let Some(embedder) = self.working_embedder() else { continue };
            let may_fetch = self.meaning.lock().is_wanted;
            if embedder.is_fetched() || (may_fetch && self.fetch(embedder).is_ok()) {
                // A failure is kept for the status.
                self.embed_for(Duration::MAX).unwrap_or_default();
            }
            embedder.rest();
        }
    }
}

/// Whatever happens, the whole folder is looked through again. That is cheap, and is right for every way that
/// editors, git and sync tools have of changing files.
fn watch(library: Weak<Library>, folder: &Path) -> Option<RecommendedWatcher> {
    let root = folder.canonicalize().ok()?;
    let top = root.clone();
    let matters =
        move |path: &Path| !path.strip_prefix(&top).is_ok_and(|inside| inside.iter().any(is_hidden));
    let hear = move |event: notify::Result<notify::Event>| {
        let Some(library) = library.upgrade() else { return };
        match event {
            Ok(event) if !event.paths.is_empty() && !event.paths.iter().any(|path| matters(path)) => return,
            Ok(_) => {}
            // Such as a new folder that there is no watch left for.
            Err(_) => library.is_watched.store(false, Ordering::SeqCst),
        }
        library.is_stale.store(true, Ordering::SeqCst);
        library.scan_wanted.ring();
    };
    let config = notify::Config::default().with_follow_symlinks(false).with_event_kinds(EventKindMask::CORE);
    let watcher = RecommendedWatcher::new(hear, config)
        .and_then(|mut watcher| watcher.watch(&root, RecursiveMode::Recursive).map(|()| watcher));
    watcher
        .inspect_err(|_| {
            tracing::warn!("the notes cannot be watched, so they are looked through each second")
        })
        .ok()
}
