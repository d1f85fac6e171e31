//! A stopped home is reviewed on a copy, because opening sled changes its files.

use std::{fs, ops::Deref, os::unix::fs::symlink, path::Path};

use cos_engine::log::{At, Format, Layout, LogError, Reader, files};
use tempfile::TempDir;

use crate::ReplayError;

pub struct LogCopy {
    reader: Reader,
    /// Dropped after the reader that uses it.
    _scratch: TempDir,
}

impl LogCopy {
    /// Facts only. The caller holds the home's lock.
    pub fn open(home: &Layout) -> Result<Self, ReplayError> {
        let format = Format::read(&home.format())?.ok_or_else(|| ReplayError::NoLog(home.root.clone()))?;
        let scratch = tempfile::Builder::new().prefix("cos-review-").tempdir().at(&std::env::temp_dir())?;
        let copy = Layout::new(scratch.path());
        copy_files(&home.log(), &copy.log())?;
        copy_files(&home.index(), &copy.index())?;
        symlink(std::path::absolute(home.archive()).at(&home.root)?, copy.archive()).at(&copy.root)?;
        Ok(Self { reader: Reader::open_copy(&copy, format, None)?, _scratch: scratch })
    }
}

impl Deref for LogCopy {
    type Target = Reader;

    fn deref(&self) -> &Reader {
        &self.reader
    }
}

fn copy_files(from: &Path, to: &Path) -> Result<(), LogError> {
    files::create_folder(to)?;
    for entry in files::if_present(fs::read_dir(from)).at(from)?.into_iter().flatten() {
        let entry = entry.at(from)?;
        if entry.path().is_file() {
            fs::copy(entry.path(), to.join(entry.file_name())).at(to)?;
        }
    }
    Ok(())
}
