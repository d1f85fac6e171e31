//! Makes a home from a backup. Until all of it has been checked and halted, the home stays empty.

use std::{
    fs::{File, FileTimes, Permissions},
    io,
    os::unix::fs::PermissionsExt,
    path::Path,
};

use cos_engine::{
    ids::Time,
    log::{At, Layout, LogError, files},
    system::Recovery,
};

use super::{
    KeepError, Keeper, Link, Result,
    backup::{self, Entry},
    rewrite::Rewrite,
    swap::{self, Staging},
};

/// What a folder may hold and still count as empty. The last two are settled on taking the lock.
const NOTHING: [&str; 5] = ["lock", "lost+found", ".DS_Store", "staging", "swap"];

#[derive(Debug, Clone, Copy)]
pub struct Restored {
    pub head: Link,
    /// The time of the backup's last event.
    pub time: Time,
    pub unfinished_turns: usize,
}

impl Keeper {
    /// It needs no lock.
    pub fn check_empty(&self) -> Result<()> {
        let mut entries = swap::entries(&self.home.root)?.into_iter();
        let found = entries.find(|entry| !NOTHING.iter().any(|name| entry.ends_with(name)));
        found.map_or(Ok(()), |entry| Err(KeepError::HomeNotEmpty(entry)))
    }

    pub fn restore(&self, path: &Path) -> Result<Restored> {
        self.check_empty()?;
        // Nothing is unpacked from a file that is not whole.
        let (format, _) = backup::check(path)?;
        let staging = Staging::begin(&self.home)?;
        let mut rewrite = Rewrite::begin(&staging.new, format)?;
        let (_, survey) =
            backup::read(path, |page| rewrite.put(page.clone()), |entry| unpack(entry, &staging.new))?;
        rewrite.finish()?;
        format.keys(&staging.new.key()).map_err(|_| backup::bad(path, "it lacks the key of its log"))?;
        let unfinished_turns =
            self.with_staged_log(&staging, |log| self.halt_for_review(log, Recovery::Restore))?;
        staging.commit()?;
        Ok(Restored { head: survey.head, time: survey.head_time, unfinished_turns })
    }
}

/// Only plain files and folders are ever made, so no path can lead out through a link.
fn unpack(Entry { name, content, modified, is_executable }: Entry, new: &Layout) -> Result<(), LogError> {
    let path = new.root.join(name);
    let Some(content) = content else { return files::create_folder(&path) };
    path.parent().map_or(Ok(()), files::create_folder)?;
    let mut file = File::create_new(&path).at(&path)?;
    file.set_permissions(Permissions::from_mode(if is_executable { 0o700 } else { 0o600 })).at(&path)?;
    io::copy(content, &mut file).at(&path)?;
    file.set_times(FileTimes::new().set_modified(modified)).at(&path)
}
