//! `damaged/`: a numbered folder for each repair, with its report and the files that it replaced.

use std::{
    fs,
    path::{Path, PathBuf},
};

use cos_engine::{
    log::{
        At, Layout, LogError,
        archive::archive_files,
        files, frames,
        salvage::{ArchiveFile, Find},
    },
    record::Page,
};

use super::{forgotten::Forgotten, swap};

/// Beside the replaced files, it marks them as worth keeping.
pub const REPORT: &str = "REPORT";
/// Beside the replaced files, it says that they hold forgotten content, so only the strays are kept.
pub const UNFIT: &str = "UNFIT";
/// An archive of the pages that could be read, and had no place in the repaired log.
pub const STRAYS: &str = "strays";

pub fn folder(home: &Layout) -> PathBuf {
    home.root.join("damaged")
}

pub fn next_place(home: &Layout) -> Result<PathBuf, LogError> {
    let taken = swap::entries(&folder(home))?;
    let numbers = taken.iter().filter_map(|path| path.file_name()?.to_str()?.parse::<u32>().ok());
    Ok(folder(home).join((u64::from(numbers.max().unwrap_or(0)) + 1).to_string()))
}

/// Takes in the entries that a swap replaced, if a repair left its report with them.
pub fn adopt(home: &Layout, old: &Path) -> Result<(), LogError> {
    if !old.join(REPORT).exists() {
        return Ok(());
    }
    let old = Layout::new(old);
    swap::remove(&old.cache())?;
    if old.root.join(UNFIT).exists() {
        remove_copies(&old)?;
    }
    files::create_folder(&folder(home))?;
    swap::shift(&old.root, &next_place(home)?)
}

/// Whether any repair's replaced files are still there.
pub fn has_files(home: &Layout) -> Result<bool, LogError> {
    Ok(repairs(home)?.iter().any(|kept| kept.log().exists() || kept.archive().exists()))
}

pub fn stray_files(home: &Layout) -> Result<Vec<PathBuf>, LogError> {
    let folders = repairs(home)?.into_iter().map(|kept| archive_files(&kept.root.join(STRAYS)));
    Ok(folders.collect::<Result<Vec<_>, _>>()?.concat())
}

pub fn pages(file: ArchiveFile) -> impl Iterator<Item = Page> {
    file.filter_map(|find| if let Find::Page(page) = find { Some(page) } else { None })
}

/// Nobody can tell what a damaged file holds, so those go whole. Every page that could be read from
/// them is in the log or among the strays, and the strays lose only what is forgotten.
pub fn erase(home: &Layout, forgotten: &Forgotten) -> Result<(), LogError> {
    repairs(home)?.iter().try_for_each(remove_copies)?;
    for path in stray_files(home)? {
        let file = ArchiveFile::read(&path)?;
        let Some(format) = file.format else {
            fs::remove_file(&path).at(&path)?;
            files::sync_parent(&path)?;
            continue;
        };
        let mut bytes = Vec::new();
        frames::write_start(&mut bytes, &format).at(&path)?;
        for page in pages(file) {
            frames::write_frame(&mut bytes, &forgotten.erase_stray(&page).encode()).at(&path)?;
        }
        files::write_atomically(&path, &bytes)?;
    }
    Ok(())
}

fn remove_copies(kept: &Layout) -> Result<(), LogError> {
    swap::remove(&kept.log())?;
    swap::remove(&kept.archive())
}

fn repairs(home: &Layout) -> Result<Vec<Layout>, LogError> {
    Ok(swap::entries(&folder(home))?.into_iter().filter(|path| path.is_dir()).map(Layout::new).collect())
}
