//! From the path that a model gave to the file that it means. `Dir` keeps every step inside the folder.

use std::{
    ffi::{OsStr, OsString},
    io::ErrorKind,
    path::{Component, Path, PathBuf},
};

use cap_std::fs::Dir;

use super::{error::FolderError, text::composed};
use crate::limits::PATH_BYTES;

pub fn is_hidden(name: &OsStr) -> bool {
    name.as_encoded_bytes().starts_with(b".")
}

pub fn is_markdown(path: &Path) -> bool {
    path.extension().is_some_and(|end| end.eq_ignore_ascii_case("md") || end.eq_ignore_ascii_case("markdown"))
}

/// A path as a model is shown it.
pub fn shown(path: &Path) -> String {
    composed(&path.to_string_lossy()).replace(char::is_control, "\u{fffd}")
}

/// `Dir` has no name for itself but this one.
pub fn or_top(folder: &Path) -> &Path {
    if folder.as_os_str().is_empty() { Path::new(".") } else { folder }
}

/// The path without links, spelt as on disk as far as it exists.
pub fn resolve(root: &Dir, given: &str) -> Result<PathBuf, FolderError> {
    if given.len() > PATH_BYTES || given.contains(char::is_control) {
        return Err(FolderError::OddPath);
    }
    let mut path = PathBuf::new();
    for name in visible_names(Path::new(given))? {
        match spelling_on_disk(root, &path, name)? {
            Some(name) => path = root.canonicalize(path.join(name))?,
            None => path.push(name),
        }
    }
    Ok(visible_names(&path)?.into_iter().collect())
}

fn visible_names(path: &Path) -> Result<Vec<&OsStr>, FolderError> {
    let parts = path.components().filter(|part| *part != Component::CurDir);
    parts
        .map(|part| match part {
            Component::Normal(name) if !is_hidden(name) => Ok(name),
            _ => Err(FolderError::Outside),
        })
        .collect()
}

/// An accent can be stored as one character or as two, and most file systems tell those apart.
fn spelling_on_disk(root: &Dir, folder: &Path, name: &OsStr) -> Result<Option<OsString>, FolderError> {
    if root.symlink_metadata(folder.join(name)).is_ok() {
        return Ok(Some(name.to_owned()));
    }
    let entries = match root.read_dir(or_top(folder)) {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
        entries => entries?,
    };
    let wanted = shown(Path::new(name));
    for entry in entries {
        let stored = entry?.file_name();
        if shown(Path::new(&stored)) == wanted {
            return Ok(Some(stored));
        }
    }
    Ok(None)
}
