//! Opening sled changes its files, so a review opens a copy. The caller keeps writers out meanwhile.

use std::{fs, os::unix::fs::PermissionsExt, path::Path};

use cos_engine::log::{At, Layout, LogError, Pages, Projections, files};
use tempfile::TempDir;

pub(super) struct PagesCopy {
    pub pages: Pages,
    /// Dropped after the database in it.
    _scratch: TempDir,
}

impl PagesCopy {
    pub fn open(home: &Layout) -> Result<Self, LogError> {
        let scratch = copy_of(&home.log())?;
        Ok(Self { pages: Pages::open(scratch.path())?, _scratch: scratch })
    }
}

/// Those of a stopped home. They are empty if its cache has been deleted.
pub fn stored_projections(home: &Layout) -> Result<Projections, LogError> {
    Projections::of_copy(copy_of(&home.index())?.path())
}

fn copy_of(folder: &Path) -> Result<TempDir, LogError> {
    let private = fs::Permissions::from_mode(0o700);
    let scratch = tempfile::Builder::new().prefix("cos-review-").permissions(private).tempdir();
    let scratch = scratch.at(&std::env::temp_dir())?;
    for entry in files::if_present(fs::read_dir(folder)).at(folder)?.into_iter().flatten() {
        let entry = entry.at(folder)?;
        if entry.path().is_file() {
            fs::copy(entry.path(), scratch.path().join(entry.file_name())).at(scratch.path())?;
        }
    }
    Ok(scratch)
}
