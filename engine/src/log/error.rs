use std::{
    io,
    path::{Path, PathBuf},
};

use crate::{
    codec::DecodeError,
    ids::{KeyId, Seq, Version},
    record::Entity,
};

/// Holds facts only, so it may go to the process log.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum LogError {
    #[error(
        "the disk that holds {} is full, so cos has stopped writing. Nothing that it acknowledged is lost. \
         Free some space, then start it again", .path.display()
    )]
    DiskFull { path: PathBuf },
    #[error("cannot use {}: {cause}", .path.display())]
    Io { path: PathBuf, cause: String },
    #[error("the log is damaged: {0}. Run `cos repair`, which rebuilds it from its other copy")]
    Damaged(String),
    #[error(
        "the log ends at event {log}, but its archive goes on to {archive}, so events are missing from it. \
         Run `cos repair` to get them back"
    )]
    ShorterThanArchive { log: Seq, archive: Seq },
    #[error(
        "both copies of the log end at event {log}, but it had reached {index}, so events are lost. \
         Run `cos repair`, which starts a review, or restore a backup"
    )]
    ShorterThanIndex { log: Seq, index: Seq },
    #[error(
        "{} is in format {found}, and this cos reads format {}. Upgrade cos; nothing was changed",
        .path.display(), super::format::VERSION
    )]
    UnknownFormat { path: PathBuf, found: String },
    #[error(
        "the key file {} is missing, and the log cannot be read without it. Put it back from a backup, \
         or set COS_HOME to an empty folder to start afresh", .0.display()
    )]
    KeyMissing(PathBuf),
    #[error("{} is not a key file: expected 64 hex digits. Put the right one back from a backup", .0.display())]
    KeyMalformed(PathBuf),
    #[error(
        "{} holds key {found}, but the log was sealed with key {expected}. Put the right one back from a backup",
        .path.display()
    )]
    WrongKey { path: PathBuf, found: KeyId, expected: KeyId },
    #[error("{entity} is at version {found}, not {expected}: it has a second writer")]
    Conflict { entity: Entity, expected: Version, found: Version },
    #[error("there is no event {0}")]
    NoSuchEvent(Seq),
    #[error("cos is shutting down; try again once it is back")]
    Closed,
}

impl LogError {
    pub fn unreadable(seq: Seq, cause: DecodeError) -> Self {
        Self::Damaged(format!("event {seq} cannot be read ({cause})"))
    }
}

/// Names the file that an error is about.
pub trait At<T> {
    fn at(self, path: &Path) -> Result<T, LogError>;
}

impl<T> At<T> for io::Result<T> {
    fn at(self, path: &Path) -> Result<T, LogError> {
        self.map_err(|error| {
            let path = path.to_owned();
            // sled passes some errors on as text, without their kind.
            let full = matches!(error.kind(), io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded)
                || error.to_string().contains("No space left on device");
            if full { LogError::DiskFull { path } } else { LogError::Io { path, cause: error.to_string() } }
        })
    }
}

impl<T> At<T> for sled::Result<T> {
    fn at(self, path: &Path) -> Result<T, LogError> {
        match self {
            Ok(value) => Ok(value),
            Err(sled::Error::Io(error)) => Err(error).at(path),
            Err(_) => Err(LogError::Damaged(format!("sled cannot read {}", path.display()))),
        }
    }
}
