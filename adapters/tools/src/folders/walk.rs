//! Finding the files that a listing or a search covers.

use std::{
    path::{Path, PathBuf},
    rc::Rc,
};

use cap_std::fs::DirEntry;

use super::{Job, Rules, error::FolderError, folder::Folder, path::is_hidden};
use crate::limits::{FOLDER_ENTRIES, SKIPPED_NAMED};

pub struct Found<'a> {
    pub folder: Rc<Folder<'a>>,
    pub path: PathBuf,
    pub shown: String,
}

impl Job {
    /// The files under `given`, in order. With no path, that is every granted folder.
    pub(super) fn walk(&self, given: &str, skipped: &mut Skipped) -> Result<Vec<Found<'_>>, FolderError> {
        let mut found = Vec::new();
        match &*self.rules {
            Rules::Files(files) if matches!(given, "" | "." | "./") => {
                for grant in &files.grants {
                    if let Err(error) = self.walk_one(&grant.name, &mut found, skipped) {
                        skipped.cut_short(format!("Skipped {}/: {error}", grant.name));
                    }
                }
            }
            _ => self.walk_one(given, &mut found, skipped)?,
        }
        found.sort_by(|one, other| one.shown.cmp(&other.shown));
        Ok(found)
    }

    fn walk_one<'a>(
        &'a self,
        given: &str,
        found: &mut Vec<Found<'a>>,
        skipped: &mut Skipped,
    ) -> Result<(), FolderError> {
        let (folder, inside) = self.locate(given)?;
        let (top, folder) = (folder.resolve(inside)?, Rc::new(folder));
        let is_whole = folder.walk(&top, &|path| folder.takes(path), &mut |path, file| match file {
            Ok(_) => found.push(Found { shown: folder.shown(&path), folder: folder.clone(), path }),
            // Its target is listed, or out of bounds.
            Err(FolderError::Link) => {}
            Err(error) => skipped.add(&folder, &path, &error),
        })?;
        if !is_whole {
            skipped.cut_short(format!("Only the first {FOLDER_ENTRIES} files were looked at."));
        }
        Ok(())
    }
}

impl Folder<'_> {
    /// Shows `visit` each wanted file under `top`, and whatever cannot be entered. False if there are too many.
    /// A link is shown as an error, and not followed.
    pub fn walk(
        &self,
        top: &Path,
        is_wanted: &dyn Fn(&Path) -> bool,
        visit: &mut dyn FnMut(PathBuf, Result<&DirEntry, FolderError>),
    ) -> Result<bool, FolderError> {
        let (mut pending, mut seen) = (vec![top.to_owned()], 0);
        while let Some(parent) = pending.pop() {
            let entries = match self.entries(&parent) {
                Ok(entries) => entries,
                Err(error) if parent == top => return Err(error.into()),
                Err(error) => {
                    visit(parent, Err(error.into()));
                    continue;
                }
            };
            for entry in entries {
                seen += 1;
                if seen > FOLDER_ENTRIES {
                    return Ok(false);
                }
                let entry = entry?;
                let (name, kind) = (entry.file_name(), entry.file_type()?);
                let path = parent.join(&name);
                if kind.is_symlink() && !is_hidden(&name) {
                    visit(path, Err(FolderError::Link));
                    continue;
                }
                if is_hidden(&name) || !(kind.is_dir() || (kind.is_file() && is_wanted(&path))) {
                    continue;
                }
                match self.admit(&entry) {
                    Ok(()) if kind.is_dir() => pending.push(path),
                    Err(FolderError::Secret) => {}
                    admitted => visit(path, admitted.map(|()| &entry)),
                }
            }
        }
        Ok(true)
    }
}

/// What a listing or a search had to leave out. It is told, and never hides the rest.
#[derive(Default)]
pub struct Skipped {
    lines: Vec<String>,
    count: usize,
    /// It names a file of an untrusted folder.
    pub tainted: bool,
}

impl Skipped {
    pub fn add(&mut self, folder: &Folder, path: &Path, why: &FolderError) {
        self.count += 1;
        if self.count <= SKIPPED_NAMED {
            self.tainted |= !folder.is_trusted();
            self.lines.push(format!("Skipped {}: {why}", folder.shown(path)));
        }
    }

    pub fn cut_short(&mut self, why: String) {
        self.lines.push(why);
    }

    /// `result`, with a line for each omission.
    pub fn after(mut self, result: String) -> String {
        if self.count > SKIPPED_NAMED {
            self.lines.push(format!("Skipped {} more.", self.count - SKIPPED_NAMED));
        }
        self.lines.iter().fold(result, |result, line| format!("{result}\n[{line}]"))
    }
}
