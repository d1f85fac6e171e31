//! The files of one folder, for the length of one piece of work.

use std::{
    io::{self, Read, Write},
    path::{Path, PathBuf},
};

use cap_std::{
    ambient_authority,
    fs::{Dir, DirEntry, Permissions, ReadDir},
};
use parking_lot::Mutex;

use super::{
    FilesConfig, Grant,
    error::FolderError,
    fence::Fence,
    notes::steers_the_assistant,
    path::{self, is_markdown, or_top},
    text::Text,
};
use crate::limits::{FILE_BYTES, FILE_START_BYTES};

/// Keeps the tools, the filing and the tasks from getting between each other's last check and rename.
static RENAMING: Mutex<()> = Mutex::new(());

pub struct Folder<'a> {
    root: Dir,
    kind: Kind<'a>,
    writer: Writer,
}

/// On whose behalf files are written.
pub struct Writer {
    /// Names its drafts.
    pub id: String,
    /// What it writes may repeat outside text.
    pub tainted: bool,
}

enum Kind<'a> {
    /// With where it is, and where the home is.
    Notes(PathBuf, Option<PathBuf>),
    Granted(&'a Grant, Fence),
}

impl<'a> Folder<'a> {
    pub fn of_notes(root: &Path, writer: Writer) -> Result<Self, FolderError> {
        Ok(Self { root: open(root, "notes".into())?, kind: Kind::Notes(root.into(), None), writer })
    }

    /// Whatever the home's persona, skills and lanes link to is then not written either.
    pub fn with_home(mut self, path: &Path) -> Self {
        if let Kind::Notes(_, home) = &mut self.kind {
            *home = Some(path.into());
        }
        self
    }

    pub fn granted(grant: &'a Grant, files: &FilesConfig, writer: Writer) -> Result<Self, FolderError> {
        let root = open(&grant.root, format!("files.{}", grant.name))?;
        Ok(Self { root, kind: Kind::Granted(grant, Fence::around(grant, files)?), writer })
    }

    pub fn is_trusted(&self) -> bool {
        !matches!(self.kind, Kind::Granted(Grant { trusted: false, .. }, _))
    }

    /// A path as a model is shown it, and gives it back.
    pub fn shown(&self, path: &Path) -> String {
        match &self.kind {
            Kind::Notes(..) => path::shown(path),
            Kind::Granted(grant, _) => format!("{}/{}", grant.name, path::shown(path)),
        }
    }

    /// Whether these tools work on a file of this name.
    pub fn takes(&self, path: &Path) -> bool {
        !matches!(self.kind, Kind::Notes(..)) || is_markdown(path)
    }

    pub fn resolve(&self, given: &str) -> Result<PathBuf, FolderError> {
        let path = path::resolve(&self.root, given)?;
        if let Kind::Granted(_, fence) = &self.kind {
            for step in path.ancestors().collect::<Vec<_>>().into_iter().rev() {
                match self.root.metadata(or_top(step)) {
                    Err(error) if error.kind() == io::ErrorKind::NotFound => {}
                    found => fence.check(&found?)?,
                }
            }
        }
        Ok(path)
    }

    pub fn entries(&self, folder: &Path) -> io::Result<ReadDir> {
        self.root.read_dir(or_top(folder))
    }

    pub fn admit(&self, entry: &DirEntry) -> Result<(), FolderError> {
        match &self.kind {
            Kind::Notes(..) => Ok(()),
            Kind::Granted(_, fence) => fence.check(&entry.metadata()?),
        }
    }

    pub fn find(&self, given: &str) -> Result<Text, FolderError> {
        self.read(&self.resolve_file(given)?)
    }

    /// `path` was resolved, or found by a walk.
    pub fn read(&self, path: &Path) -> Result<Text, FolderError> {
        // Opening a pipe would wait for ever.
        if !self.root.metadata(or_top(path))?.is_file() {
            return Err(FolderError::NotAFile);
        }
        let (file, mut bytes) = (self.root.open(path)?, Vec::new());
        let found = file.metadata()?;
        if let Kind::Granted(_, fence) = &self.kind {
            fence.check(&found)?;
        }
        (&file).take(FILE_START_BYTES as u64).read_to_end(&mut bytes)?;
        if str::from_utf8(&bytes).is_err_and(|error| error.error_len().is_some()) {
            return Text::decode(bytes);
        }
        if found.len() <= FILE_BYTES as u64 {
            file.take(FILE_BYTES as u64).read_to_end(&mut bytes)?;
        }
        if found.len().max(bytes.len() as u64) > FILE_BYTES as u64 {
            return Err(FolderError::TooLarge);
        }
        Text::decode(bytes)
    }

    /// For a file that is not Markdown. Nothing if it has more than `most_bytes`.
    pub fn read_bytes(&self, path: &Path, most_bytes: usize) -> io::Result<Option<Vec<u8>>> {
        let mut bytes = Vec::new();
        self.root.open(path)?.take(most_bytes as u64 + 1).read_to_end(&mut bytes)?;
        Ok(Some(bytes).filter(|bytes| bytes.len() <= most_bytes))
    }

    /// What a model is shown of a file, and whether that is outside text.
    pub fn view(&self, file: &Text) -> (String, bool) {
        match file.is_marked() {
            true => (file.unmarked().plain(), true),
            false => (file.plain(), !self.is_trusted()),
        }
    }

    pub fn is_from_outside(&self, path: &Path) -> bool {
        !self.is_trusted() || (is_markdown(path) && self.read(path).is_ok_and(|file| file.is_marked()))
    }

    pub fn create(&self, given: &str, text: Text) -> Result<(), FolderError> {
        let path = self.resolve_writable(given)?;
        let is_free = || if self.root.try_exists(or_top(&path))? { Err(FolderError::Exists) } else { Ok(()) };
        is_free()?;
        self.store(&path, &if self.marks(&path) { text.marked() } else { text }, None, is_free)
    }

    /// Stores what `change` makes of a file, unless someone else has changed it meanwhile.
    pub fn change(
        &self,
        given: &str,
        change: impl FnOnce(&Text) -> Result<Text, FolderError>,
    ) -> Result<(), FolderError> {
        let path = self.resolve_writable(given)?;
        let file = self.read(&path)?;
        let mode = self.root.metadata(&path)?.permissions();
        if mode.readonly() {
            return Err(FolderError::ReadOnly);
        }
        let needs_mark = self.marks(&path) || (is_markdown(&path) && file.is_marked());
        let changed = if needs_mark { change(&file.unmarked())?.marked() } else { change(&file)? };
        let is_unchanged = || {
            (self.read(&path)?.stored() == file.stored()).then_some(()).ok_or(FolderError::ChangedMeanwhile)
        };
        self.store(&path, &changed, Some(mode), is_unchanged)
    }

    /// Other formats have no line that is sure to be harmless. An untrusted folder needs no mark.
    fn marks(&self, path: &Path) -> bool {
        self.writer.tainted && self.is_trusted() && is_markdown(path)
    }

    fn resolve_file(&self, given: &str) -> Result<PathBuf, FolderError> {
        Some(self.resolve(given)?).filter(|path| self.takes(path)).ok_or(FolderError::NotMarkdown)
    }

    fn resolve_writable(&self, given: &str) -> Result<PathBuf, FolderError> {
        let path = self.resolve_file(given)?;
        match &self.kind {
            Kind::Notes(root, home) if steers_the_assistant(root, home.as_deref(), given, &path) => {
                Err(FolderError::Protected)
            }
            Kind::Granted(Grant { writable: false, .. }, _) => Err(FolderError::NotWritable),
            _ => Ok(path),
        }
    }

    /// Editors take no lock, so `last_check` comes after the slow part, just before the rename.
    fn store(
        &self,
        path: &Path,
        text: &Text,
        mode: Option<Permissions>,
        last_check: impl FnOnce() -> Result<(), FolderError>,
    ) -> Result<(), FolderError> {
        let text = text.stored();
        if text.len() > FILE_BYTES {
            return Err(FolderError::TooLarge);
        }
        let draft = path.with_file_name(format!(".cos-{}.tmp", self.writer.id));
        self.root.create_dir_all(path.parent().unwrap_or(path))?;
        let mut file = self.root.create(&draft)?;
        let put_in_place = || {
            mode.map_or(Ok(()), |mode| file.set_permissions(mode))?;
            file.write_all(text.as_bytes())?;
            file.sync_all()?;
            let _alone = RENAMING.lock();
            last_check()?;
            Ok(self.root.rename(&draft, &self.root, path)?)
        };
        if let Err(error) = put_in_place() {
            if let Err(error) = self.root.remove_file(&draft) {
                tracing::warn!(writer = %self.writer.id, kind = %error.kind(), "a file's draft was left behind");
            }
            return Err(error);
        }
        self.sync_folders_above(path).map_err(FolderError::NotSynced)?;
        self.read(path).is_ok_and(|back| back.stored() == text).then_some(()).ok_or(FolderError::NotReadBack)
    }

    /// All of them, since any may be new.
    fn sync_folders_above(&self, path: &Path) -> io::Result<()> {
        path.ancestors().skip(1).try_for_each(|folder| self.root.open(or_top(folder))?.sync_all())
    }
}

fn open(root: &Path, setting: String) -> Result<Dir, FolderError> {
    Dir::open_ambient_dir(root, ambient_authority()).map_err(|cause| FolderError::NoFolder { setting, cause })
}
