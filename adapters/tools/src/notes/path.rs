//! From the path that a model gave to the file that it means. `Dir` keeps every step inside the folder.

use std::{
    ffi::{OsStr, OsString},
    io::ErrorKind,
    path::{Component, Path, PathBuf},
};

use cap_std::fs::Dir;

use super::{error::NoteError, text::composed};
use crate::limits::NOTE_PATH_BYTES;

const PERSONA: &str = "persona.md";
/// These steer the assistant, so changing them always asks, which a draft does not.
const PROTECTED: [&str; 3] = ["skills", "lanes", PERSONA];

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
pub fn resolve(root: &Dir, given: &str) -> Result<PathBuf, NoteError> {
    if given.len() > NOTE_PATH_BYTES || given.contains(char::is_control) {
        return Err(NoteError::OddPath);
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

pub fn resolve_note(root: &Dir, given: &str) -> Result<PathBuf, NoteError> {
    Some(resolve(root, given)?).filter(|path| is_markdown(path)).ok_or(NoteError::NotMarkdown)
}

pub fn resolve_writable_note(root: &Dir, given: &str) -> Result<PathBuf, NoteError> {
    // macOS ignores case.
    let folded = |path: &Path| PathBuf::from(shown(path).to_uppercase());
    let path = resolve_note(root, given)?;
    let link_targets = PROTECTED.iter().filter_map(|name| root.canonicalize(name).ok());
    let mut protected = PROTECTED.iter().map(PathBuf::from).chain(link_targets);
    let names = [folded(&path), folded(Path::new(given.trim_start_matches("./")))];
    if protected.any(|place| names.iter().any(|name| name.starts_with(folded(&place))))
        || names.iter().any(|name| name.ends_with(folded(Path::new(PERSONA))))
    {
        return Err(NoteError::Protected);
    }
    Ok(path)
}

fn visible_names(path: &Path) -> Result<Vec<&OsStr>, NoteError> {
    let parts = path.components().filter(|part| *part != Component::CurDir);
    parts
        .map(|part| match part {
            Component::Normal(name) if !is_hidden(name) => Ok(name),
            _ => Err(NoteError::Outside),
        })
        .collect()
}

/// An accent can be stored as one character or as two, and most file systems tell those apart.
fn spelling_on_disk(root: &Dir, folder: &Path, name: &OsStr) -> Result<Option<OsString>, NoteError> {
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
