//! The files of the notes folder, for the length of one call.

use std::{
    io::{self, Read, Write},
    path::{Path, PathBuf},
};

use cap_std::{
    ambient_authority,
    fs::{Dir, Permissions},
};
use cos_engine::ids::CallId;

use super::{
    error::NoteError,
    path::{self, is_hidden, is_markdown, or_top, shown},
    text::Note,
};
use crate::limits::{FOLDER_ENTRIES, NOTE_BYTES, SKIPPED_NAMED};

pub struct Folder {
    root: Dir,
    call: CallId,
}

impl Folder {
    pub fn open(root: &Path, call: CallId) -> Result<Self, NoteError> {
        let root = Dir::open_ambient_dir(root, ambient_authority()).map_err(NoteError::NoFolder)?;
        Ok(Self { root, call })
    }

    pub fn find(&self, given: &str) -> Result<Note, NoteError> {
        self.read(&path::resolve_note(&self.root, given)?)
    }

    pub fn read(&self, path: &Path) -> Result<Note, NoteError> {
        // Opening a pipe would wait for ever.
        if !self.root.metadata(path)?.is_file() {
            return Err(NoteError::NotMarkdown);
        }
        let mut bytes = Vec::new();
        self.root.open(path)?.take(NOTE_BYTES as u64 + 1).read_to_end(&mut bytes)?;
        if bytes.len() > NOTE_BYTES { Err(NoteError::TooLarge) } else { Note::decode(bytes) }
    }

    /// The notes under `given`, by path. Links are passed over: their targets are listed, or out of bounds.
    pub fn notes(&self, given: &str, skipped: &mut Skipped) -> Result<Vec<PathBuf>, NoteError> {
        let top = path::resolve(&self.root, given)?;
        let (mut notes, mut folders, mut seen) = (Vec::new(), vec![top.clone()], 0);
        while let Some(folder) = folders.pop() {
            let entries = match self.root.read_dir(or_top(&folder)) {
                Ok(entries) => entries,
                Err(error) if folder == top => return Err(error.into()),
                Err(error) => {
                    skipped.add(&folder, &error.into());
                    continue;
                }
            };
            for entry in entries {
                seen += 1;
                if seen > FOLDER_ENTRIES {
                    skipped.cut_short(format!("Only the first {FOLDER_ENTRIES} files were looked at."));
                    folders.clear();
                    break;
                }
                let entry = entry?;
                let (name, kind) = (entry.file_name(), entry.file_type()?);
                match folder.join(&name) {
                    _ if is_hidden(&name) => {}
                    path if kind.is_dir() => folders.push(path),
                    path if kind.is_file() && is_markdown(&path) => notes.push(path),
                    _ => {}
                }
            }
        }
        notes.sort_by_cached_key(|path| shown(path));
        Ok(notes)
    }

    pub fn create(&self, given: &str, text: &str) -> Result<(), NoteError> {
        let path = path::resolve_writable_note(&self.root, given)?;
        let is_free = || if self.root.try_exists(&path)? { Err(NoteError::Exists) } else { Ok(()) };
        is_free()?;
        self.store(&path, text, None, is_free)
    }

    /// Stores what `change` makes of a note, unless someone else has changed it meanwhile.
    pub fn change(
        &self,
        given: &str,
        change: impl FnOnce(&Note) -> Result<String, NoteError>,
    ) -> Result<(), NoteError> {
        let path = path::resolve_writable_note(&self.root, given)?;
        let note = self.read(&path)?;
        let mode = self.root.metadata(&path)?.permissions();
        if mode.readonly() {
            return Err(NoteError::ReadOnly);
        }
        let is_unchanged =
            || (self.read(&path)?.stored() == note.stored()).then_some(()).ok_or(NoteError::ChangedMeanwhile);
        self.store(&path, &change(&note)?, Some(mode), is_unchanged)
    }

    /// Editors take no lock, so `last_check` comes after the slow part, just before the rename.
    fn store(
        &self,
        path: &Path,
        text: &str,
        mode: Option<Permissions>,
        last_check: impl FnOnce() -> Result<(), NoteError>,
    ) -> Result<(), NoteError> {
        if text.len() > NOTE_BYTES {
            return Err(NoteError::TooLarge);
        }
        let draft = path.with_file_name(format!(".cos-{}.tmp", self.call));
        self.root.create_dir_all(path.parent().unwrap_or(path))?;
        let mut file = self.root.create(&draft)?;
        let put_in_place = || {
            mode.map_or(Ok(()), |mode| file.set_permissions(mode))?;
            file.write_all(text.as_bytes())?;
            file.sync_all()?;
            last_check()?;
            Ok(self.root.rename(&draft, &self.root, path)?)
        };
        if let Err(error) = put_in_place() {
            if let Err(error) = self.root.remove_file(&draft) {
                tracing::warn!(call = %self.call, kind = %error.kind(), "a note's draft was left behind");
            }
            return Err(error);
        }
        self.sync_folders_above(path).map_err(NoteError::NotSynced)
    }

    /// All of them, since any may be new.
    fn sync_folders_above(&self, path: &Path) -> io::Result<()> {
        path.ancestors().skip(1).try_for_each(|folder| self.root.open(or_top(folder))?.sync_all())
    }
}

/// What a listing or a search had to leave out. It is told, and never hides the rest.
#[derive(Default)]
pub struct Skipped {
    lines: Vec<String>,
    count: usize,
}

impl Skipped {
    pub fn add(&mut self, path: &Path, why: &NoteError) {
        self.count += 1;
        if self.count <= SKIPPED_NAMED {
            self.lines.push(format!("Skipped {}: {why}", shown(path)));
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
