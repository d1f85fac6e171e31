//! sled, used so that it keeps what it is given.
//!
//! Its `flush` does not reach the disk's platter, so [`Store::sync`] also syncs the file. It never
//! syncs the files that it moves large values to, so [`Store::put_large`] splits them. Its batches
//! take a lock that every database in the process shares, so none are used: what a crash leaves is
//! a prefix of the writes, and that is enough.

use std::{
    fs::{self, File, TryLockError},
    io,
    panic::{self, AssertUnwindSafe},
    path::{Path, PathBuf},
    thread,
    time::{Duration, Instant},
};

use sled::IVec;

use super::{
    error::{At, LogError},
    files,
};
use crate::limits;

/// sled's own threads may hold its lock for a moment after it is dropped.
const LOCK_PATIENCE: Duration = Duration::from_secs(5);

pub(super) struct Store {
    db: sled::Db,
    file: File,
    pub path: PathBuf,
}

impl Store {
    pub fn open(path: &Path, cache_bytes: u64) -> Result<Self, LogError> {
        files::create_folder(path)?;
        let is_new = !Self::exists(path);
        let config = sled::Config::new().path(path).cache_capacity(cache_bytes).flush_every_ms(None);
        clear_the_way(path).at(path)?;
        let db = panic::catch_unwind(AssertUnwindSafe(|| config.open()))
            .map_err(|_| LogError::Damaged(format!("sled cannot open {}", path.display())))?
            .at(path)?;
        let file = File::options().write(true).open(path.join("db")).at(path)?;
        if is_new {
            File::open(path.join("conf")).and_then(|conf| conf.sync_all()).at(path)?;
        }
        let store = Self { db, file, path: path.to_owned() };
        // A killed process leaves writes that can be read and are not yet on disk.
        store.sync()?;
        files::sync_parent(&path.join("db"))?;
        Ok(store)
    }

    pub fn exists(path: &Path) -> bool {
        path.join("db").exists()
    }

    pub fn sync(&self) -> Result<(), LogError> {
        self.db.flush().at(&self.path)?;
        self.file.sync_data().at(&self.path)
    }

    pub fn get(&self, key: &[u8]) -> Result<Option<IVec>, LogError> {
        self.db.get(key).at(&self.path)
    }

    pub fn put(&self, key: &[u8], value: &[u8]) -> Result<(), LogError> {
        debug_assert!(value.len() <= limits::SLED_VALUE_BYTES);
        self.db.insert(key, value).at(&self.path).map(drop)
    }

    pub fn remove(&self, key: &[u8]) -> Result<(), LogError> {
        self.db.remove(key).at(&self.path).map(drop)
    }

    /// The entries from `from` up to and including `to`.
    pub fn range(
        &self,
        from: &[u8],
        to: &[u8],
    ) -> impl DoubleEndedIterator<Item = Result<(IVec, IVec), LogError>> + use<'_> {
        self.db.range(from..=to).map(|entry| entry.at(&self.path))
    }

    pub fn with_prefix(
        &self,
        prefix: &[u8],
    ) -> impl DoubleEndedIterator<Item = Result<(IVec, IVec), LogError>> + use<'_> {
        self.db.scan_prefix(prefix).map(|entry| entry.at(&self.path))
    }

    /// Stores a value of any size under a key that has none. Part 0 goes last, so it proves the rest.
    pub fn put_large(&self, key: &[u8], value: &[u8]) -> Result<(), LogError> {
        let part_key = |part: u16| [key, &part.to_be_bytes()].concat();
        let mut parts = (0..=u16::MAX).zip(value.chunks(limits::SLED_VALUE_BYTES));
        let first = parts.next();
        parts.chain(first).try_for_each(|(part, bytes)| self.put(&part_key(part), bytes))
    }

    pub fn get_large(&self, key: &[u8]) -> Result<Option<Vec<u8>>, LogError> {
        let mut value = Vec::new();
        for entry in self.with_prefix(key) {
            let (part_key, bytes) = entry?;
            if value.is_empty() && !part_key.ends_with(&[0, 0]) {
                break;
            }
            value.extend_from_slice(&bytes);
        }
        Ok((!value.is_empty()).then_some(value))
    }

    pub fn remove_large(&self, key: &[u8]) -> Result<(), LogError> {
        self.with_prefix(key).try_for_each(|entry| self.remove(&entry?.0))
    }
}

/// Waits for sled's lock, and deletes a snapshot that a crash cut short, which sled would take for damage.
fn clear_the_way(path: &Path) -> io::Result<()> {
    let Some(db) = files::if_present(File::open(path.join("db")))? else { return Ok(()) };
    let deadline = Instant::now() + LOCK_PATIENCE;
    while let Err(cause) = db.try_lock() {
        match cause {
            TryLockError::WouldBlock if Instant::now() < deadline => thread::sleep(Duration::from_millis(2)),
            cause => return Err(cause.into()),
        }
    }
    for entry in fs::read_dir(path)? {
        let file = entry?.path();
        if file.extension().is_some_and(|extension| extension == "generating") {
            fs::remove_file(file)?;
        }
    }
    db.unlock()
}
