//! The note that a clean stop leaves in the cache. Without it a review is slower, and no less right.

use std::{fs, path::PathBuf, time::SystemTime};

use cos_engine::{
    codec,
    ids::{Hash, Seq, Time},
    log::{At, Layout, Log, LogError, files},
};
use serde::{Deserialize, Serialize};

/// It says that the archive holds everything, so that sled need not be opened.
#[derive(Serialize, Deserialize)]
pub struct CleanStop {
    pub(super) last: Seq,
    pub(super) chain: Hash,
    /// Ever longer before the stop, newest first, each with a position that is before it.
    signposts: Vec<(Time, Seq)>,
    /// Whoever opens sled afterwards changes this, and the note no longer counts.
    written: Option<SystemTime>,
}

impl CleanStop {
    /// Leaves the note for a log that has been closed without a failure.
    pub fn record(log: &Log, now: Time) -> Result<(), LogError> {
        let last = log.last();
        let Some(page) = log.pages(last.previous(), last).next().transpose()? else { return Ok(()) };
        // Each is a quarter older than the one before, so a search reads at most that much too much.
        let ages = std::iter::successors(Some(60_000), |age| Some(age + age / 4));
        let times = ages.map_while(|age| now.0.checked_sub(age)).map(Time);
        let signposts = times.map(|time| Ok((time, log.before(time)?))).collect::<Result<_, LogError>>()?;
        let note = Self { last, chain: page.chain, signposts, written: Self::last_write(log.layout())? };
        files::write_atomically(&path(log.layout()), &codec::encode(&note))
    }

    /// Before anything is appended. A power cut could lose the change of sled's time, but not this.
    pub fn withdraw(home: &Layout) -> Result<(), LogError> {
        let path = path(home);
        files::if_present(fs::remove_file(&path)).at(&path)?.map_or(Ok(()), |()| files::sync_parent(&path))
    }

    /// When sled was last written to.
    pub fn last_write(home: &Layout) -> Result<Option<SystemTime>, LogError> {
        let path = home.log().join("db");
        files::if_present(fs::metadata(&path).and_then(|file| file.modified())).at(&path)
    }

    pub(super) fn read(home: &Layout) -> Result<Option<Self>, LogError> {
        let (path, written) = (path(home), Self::last_write(home)?);
        let bytes = files::if_present(fs::read(&path)).at(&path)?;
        Ok(bytes.and_then(|bytes| codec::decode::<Self>(&bytes).ok()).filter(|note| note.written == written))
    }

    pub(super) fn before(&self, time: Time) -> Seq {
        self.signposts.iter().find(|(earlier, _)| *earlier <= time).map_or(Seq::ZERO, |(_, seq)| *seq)
    }
}

fn path(home: &Layout) -> PathBuf {
    home.cache().join("stopped")
}
