//! Replaces several entries of a home as one step, whenever the process or the power stops.
//!
//! The new entries are built in `staging/new/`. Renaming `staging/` to `swap/` commits them. Then each
//! moves into the home, after the entry that it replaces has moved to `swap/old/`. Whoever takes the
//! home's lock next deletes a `staging/` and completes a `swap/`.

use std::{
    fs::{self, File},
    io,
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
};

use cos_engine::log::{At, Layout, LogError, files};
use walkdir::WalkDir;

use super::{KeepError, Result, kept};

const STAGING: &str = "staging";
const SWAP: &str = "swap";
const NEW: &str = "new";
const OLD: &str = "old";
const SCRATCH: &str = "scratch";

/// A private folder on the home's disk. Unless it is committed, it goes when it is dropped.
pub(super) struct Staging {
    home: Layout,
    pub new: Layout,
}

impl Staging {
    pub fn begin(home: &Layout) -> Result<Self, LogError> {
        settle(home)?;
        let new = Layout::new(home.root.join(STAGING).join(NEW));
        files::create_folder(&new.root)?;
        Ok(Self { home: home.clone(), new })
    }

    /// For work that is not swapped in.
    pub fn scratch(&self) -> PathBuf {
        self.home.root.join(STAGING).join(SCRATCH)
    }

    /// Where the replaced entries will go. They are deleted, unless [`kept`] finds a report there.
    pub fn old(&self) -> PathBuf {
        self.home.root.join(STAGING).join(OLD)
    }

    pub fn commit(self) -> Result<(), LogError> {
        let staging = self.home.root.join(STAGING);
        files::remove_folder(&self.scratch())?;
        files::create_folder(&self.old())?;
        for entry in WalkDir::new(&staging).contents_first(true) {
            let path = entry.map_err(io::Error::from).at(&staging)?.into_path();
            File::open(&path).and_then(|file| file.sync_all()).at(&path)?;
        }
        files::rename(&staging, &self.home.root.join(SWAP))?;
        settle(&self.home)
    }
}

impl Drop for Staging {
    fn drop(&mut self) {
        // The next command to take the lock tries again, and says what is in the way.
        files::remove_folder(&self.home.root.join(STAGING)).unwrap_or_default();
    }
}

/// Undoes or completes whatever a crash interrupted. Call it on taking the home's lock.
pub fn settle(home: &Layout) -> Result<(), LogError> {
    let (staging, swap) = (home.root.join(STAGING), home.root.join(SWAP));
    if is_ours(&staging)? {
        remove(&staging)?;
    }
    if !is_ours(&swap)? {
        return Ok(());
    }
    let old = swap.join(OLD);
    for new in entries(&swap.join(NEW))? {
        let name = new.file_name().unwrap_or_default();
        let place = home.root.join(name);
        if place.symlink_metadata().is_ok() {
            shift(&place, &old.join(name))?;
        }
        shift(&new, &place)?;
    }
    kept::adopt(home, &old)?;
    remove(&swap)
}

pub fn is_under_way(home: &Layout) -> bool {
    home.root.join(SWAP).exists()
}

/// Refuses a home that could not take a rewrite, before anything is promised.
pub(super) fn check_room(home: &Layout) -> Result<()> {
    let device = fs::metadata(&home.root).at(&home.root)?.dev();
    let mut needed = 0;
    for folder in [home.log(), home.archive(), home.cache()] {
        let Some(found) = files::if_present(folder.symlink_metadata()).at(&folder)? else { continue };
        if found.is_symlink() || found.dev() != device {
            return Err(KeepError::NotAPlainFolder(folder));
        }
        for entry in WalkDir::new(&folder) {
            needed += entry.and_then(|it| it.metadata()).map_err(io::Error::from).at(&folder)?.len();
        }
    }
    let disk = rustix::fs::statvfs(&home.root).map_err(io::Error::from).at(&home.root)?;
    if disk.f_bavail.saturating_mul(disk.f_frsize) < needed {
        return Err(KeepError::NoRoom { home: home.root.clone(), needed_mb: needed.div_ceil(1_000_000) });
    }
    Ok(())
}

/// Sorted by name. A folder that is not there has none.
pub(super) fn entries(folder: &Path) -> Result<Vec<PathBuf>, LogError> {
    let entries = files::if_present(fs::read_dir(folder)).at(folder)?.into_iter().flatten();
    let mut paths =
        entries.map(|entry| Ok(entry.at(folder)?.path())).collect::<Result<Vec<_>, LogError>>()?;
    paths.sort();
    Ok(paths)
}

/// Deletes a folder so that no power cut brings it back.
pub(super) fn remove(folder: &Path) -> Result<(), LogError> {
    files::remove_folder(folder)?;
    files::sync_parent(folder)
}

/// Whether it is there. A home may share a folder with other things, which are never deleted.
fn is_ours(folder: &Path) -> Result<bool, LogError> {
    let is_known =
        |entry: &PathBuf| [NEW, OLD, SCRATCH, ".DS_Store"].iter().any(|name| entry.ends_with(name));
    if entries(folder)?.iter().all(is_known) {
        return Ok(folder.exists());
    }
    Err(io::Error::other("cos needs that name for itself; move the folder elsewhere")).at(folder)
}

pub(super) fn shift(from: &Path, to: &Path) -> Result<(), LogError> {
    files::rename(from, to)?;
    files::sync_parent(from)
}
