//! Where the log's files are, and how small ones are written so that they survive a power cut.

use std::{
    fs::{self, DirBuilder, File},
    io::{self, Write},
    os::unix::fs::{DirBuilderExt, OpenOptionsExt},
    path::{Path, PathBuf},
};

use super::error::{At, LogError};

#[derive(Debug, Clone)]
pub struct Layout {
    pub root: PathBuf,
}

impl Layout {
    pub fn new(root: impl Into<PathBuf>) -> Self {
        Self { root: root.into() }
    }

    pub fn key(&self) -> PathBuf {
        self.root.join("key")
    }

    pub fn log(&self) -> PathBuf {
        self.root.join("log")
    }

    pub fn format(&self) -> PathBuf {
        self.log().join("FORMAT")
    }

    pub fn archive(&self) -> PathBuf {
        self.root.join("archive")
    }

    pub fn audio(&self) -> PathBuf {
        self.root.join("audio")
    }

    pub fn attachments(&self) -> PathBuf {
        self.root.join("attachments")
    }

    pub fn lanes(&self) -> PathBuf {
        self.root.join("lanes")
    }

    pub fn gists(&self) -> PathBuf {
        self.cache().join("gists")
    }

    pub fn cache(&self) -> PathBuf {
        self.root.join("cache")
    }

    pub fn index(&self) -> PathBuf {
        self.cache().join("index")
    }
}

/// Creates a folder that only its owner can enter, and any missing above it.
pub fn create_folder(path: &Path) -> Result<(), LogError> {
    if path.is_dir() || path.as_os_str().is_empty() {
        return Ok(());
    }
    path.parent().map_or(Ok(()), create_folder)?;
    DirBuilder::new().recursive(true).mode(0o700).create(path).at(path)?;
    sync_parent(path)
}

/// Creates or empties a file that only its owner can read.
pub fn create_file(path: &Path) -> Result<File, LogError> {
    File::options().write(true).create(true).truncate(true).mode(0o600).open(path).at(path)
}

/// Afterwards, and after any crash, the file has its old bytes or all of the new ones.
pub fn write_atomically(path: &Path, bytes: &[u8]) -> Result<(), LogError> {
    let staged = path.with_added_extension("new");
    let mut file = create_file(&staged)?;
    file.write_all(bytes).and_then(|()| file.sync_all()).at(path)?;
    rename(&staged, path)
}

pub fn rename(from: &Path, to: &Path) -> Result<(), LogError> {
    fs::rename(from, to).at(from)?;
    sync_parent(to)
}

pub fn sync_parent(path: &Path) -> Result<(), LogError> {
    let parent = path.parent().filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(Path::new("."));
    File::open(parent).and_then(|folder| folder.sync_all()).at(parent)
}

pub fn remove_folder(path: &Path) -> Result<(), LogError> {
    if_present(fs::remove_dir_all(path)).at(path).map(drop)
}

pub fn if_present<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        other => other.map(Some),
    }
}
