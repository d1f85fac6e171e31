use std::{
    fs::{self, File},
    io::{self, BufWriter, Read, Write},
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
};

use cos_engine::{
    ids::Seq,
    limits,
    log::{At, Format, LogError, archive, files, frames, salvage::Find},
    record::Page,
};
use tar::{Builder, EntryType, Header};
use tempfile::NamedTempFile;
use walkdir::WalkDir;

use super::{ARCHIVE, FILES, FORMAT, Hashing, RESERVED, SUM, Sum, check, is_fit};
use crate::keep::{
    KeepError, Keeper, Link, Result,
    copies::Copies,
    survey::{Side, Step, Survey},
    swap::Staging,
};

#[derive(Debug, Clone)]
pub struct Backup {
    pub head: Link,
    pub bytes: u64,
    /// Links and special files, what cos did not put in the home, and notes that are outside it.
    pub left_out: Vec<PathBuf>,
}

/// A backup in the making, under a name of its own until it is whole.
pub struct Destination {
    path: PathBuf,
    partial: NamedTempFile,
    may_replace: bool,
    /// Relative to the home.
    names: Vec<PathBuf>,
    left_out: Vec<PathBuf>,
}

impl Destination {
    /// Dropping the destination deletes this. So should whoever ends the process before that.
    pub fn partial(&self) -> &Path {
        self.partial.path()
    }
}

impl Keeper {
    /// `notes` is the folder that the configuration names, if it names one. It needs no lock.
    pub fn prepare_backup(
        &self,
        path: &Path,
        notes: Option<&Path>,
        may_replace: bool,
    ) -> Result<Destination> {
        if path.is_dir() {
            return Err(io::Error::other("it is a folder; name a file in it")).at(path).map_err(Into::into);
        }
        if path.symlink_metadata().is_ok() && !may_replace {
            return Err(KeepError::BackupExists(path.to_owned()));
        }
        let root = fs::canonicalize(&self.home.root).at(&self.home.root)?;
        let (mut names, mut left_out) = (FILES.map(PathBuf::from).to_vec(), Vec::new());
        if let Some(notes) = notes {
            match fs::canonicalize(notes).at(notes)?.strip_prefix(&root) {
                Ok(name) if names.iter().any(|known| name.starts_with(known)) => {}
                Ok(name) if is_fit(name) => names.push(name.to_owned()),
                _ => left_out.push(notes.to_owned()),
            }
        }

        for entry in fs::read_dir(&root).at(&root)? {
            let name = PathBuf::from(entry.at(&root)?.file_name());
            if is_fit(&name) && !names.iter().any(|known| known.starts_with(&name)) {
                left_out.push(root.join(name));
            }
        }

        let absolute = std::path::absolute(path).at(path)?;
        let (folder, name) =
            (absolute.parent().unwrap_or(&absolute), absolute.file_name().unwrap_or_default());
        let place = fs::canonicalize(folder).at(folder)?.join(name);
        let is_under = |name: &Path| place.starts_with(root.join(name));
        if names.iter().map(PathBuf::as_path).chain(RESERVED.map(Path::new)).any(is_under) {
            return Err(KeepError::BackupInsideHome(path.to_owned()));
        }
        let partial =
            tempfile::Builder::new().prefix(name).suffix(".partial").tempfile_in(folder).at(folder)?;
        Ok(Destination { path: absolute, partial, may_replace, names, left_out })
    }

    pub fn back_up(&self, to: Destination) -> Result<Backup> {
        let staging = Staging::begin(&self.home)?;
        self.write_backup(self.stopped_copies(&staging.scratch())?, to)
    }

    /// From the pages that a server gives. It needs no lock.
    pub fn back_up_live(
        &self,
        pages: impl Iterator<Item = Result<Page, LogError>>,
        to: Destination,
    ) -> Result<Backup> {
        let missing = || LogError::Damaged(format!("{} is missing", self.home.format().display()));
        let format = Format::read(&self.home.format())?.ok_or_else(missing)?;
        self.write_backup(
            Copies::one(format, Side::Log, Box::new(pages.map(|page| page.map(Find::Page)))),
            to,
        )
    }

    /// The log goes first, so that every file which one of its events names is there by then.
    fn write_backup(&self, copies: Copies, to: Destination) -> Result<Backup> {
        let Destination { path, partial, may_replace, names, mut left_out } = to;
        let format = copies.format.ok_or_else(|| LogError::Damaged("its FORMAT cannot be read".into()))?;
        format.keys(&self.home.key())?;
        let mut packer =
            Packer { tar: Builder::new(BufWriter::new(partial.as_file())), sum: Sum::default(), path: &path };
        let survey = packer.add_log(format, copies)?.sound()?;
        if survey.has_unerased {
            return Err(KeepError::ErasureUnfinished);
        }
        for name in names {
            packer.add_tree(&self.home.root, &name, &mut left_out)?;
        }
        packer.finish()?;
        partial.as_file().sync_all().at(&path)?;
        check(partial.path())?;

        let file = if may_replace { partial.persist(&path) } else { partial.persist_noclobber(&path) };
        let bytes = file.map_err(|failure| failure.error).and_then(|file| file.metadata()).at(&path)?.len();
        files::sync_parent(&path)?;
        Ok(Backup { head: survey.head, bytes, left_out })
    }
}

struct Packer<'a> {
    tar: Builder<BufWriter<&'a File>>,
    sum: Sum,
    path: &'a Path,
}

impl Packer<'_> {
    fn add_log(&mut self, format: Format, copies: Copies) -> Result<Survey> {
        self.add_own(Path::new(FORMAT), format.to_string().as_bytes())?;
        let name = |first| Path::new(ARCHIVE).join(archive::file_name(first));
        let (mut file, mut first) = (Vec::new(), Seq::ZERO);
        let survey = Survey::take(copies, |step| {
            let Step::Next(page) = step else { return Ok(()) };
            if file.is_empty() {
                first = page.first();
                frames::write_start(&mut file, &format).at(self.path)?;
            }
            frames::write_frame(&mut file, &page.encode()).at(self.path)?;
            if file.len() as u64 >= limits::ARCHIVE_FILE_BYTES {
                self.add_own(&name(first), &std::mem::take(&mut file))?;
            }
            Ok(())
        })?;
        if !file.is_empty() {
            self.add_own(&name(first), &file)?;
        }
        Ok(survey)
    }

    /// A link at the top is followed if it leads to a file, as a configuration's often does.
    fn add_tree(&mut self, root: &Path, top: &Path, left_out: &mut Vec<PathBuf>) -> Result<(), LogError> {
        let top = root.join(top);
        for entry in WalkDir::new(&top).follow_root_links(false).sort_by_file_name() {
            // The owner's files come and go meanwhile.
            let Some(entry) = files::if_present(entry.map_err(io::Error::from)).at(&top)? else { continue };
            let (path, kind) = (entry.path(), entry.file_type());
            let name = path.strip_prefix(root).unwrap_or(path);
            if kind.is_dir() {
                self.add(name, header(EntryType::Directory, 0o700, 0), io::empty(), path)?;
            } else if !(kind.is_file() || path == top && path.is_file()) {
                left_out.push(path.to_owned());
            } else if let Some(file) = files::if_present(File::open(path)).at(path)? {
                let found = file.metadata().at(path)?;
                let modified = u64::try_from(found.mtime()).unwrap_or(0);
                self.add(
                    name,
                    header(EntryType::Regular, 0o600 | found.mode() & 0o100, modified),
                    file,
                    path,
                )?;
            }
        }
        Ok(())
    }

    fn add_own(&mut self, name: &Path, bytes: &[u8]) -> Result<(), LogError> {
        self.add(name, header(EntryType::Regular, 0o600, 0), bytes, self.path)
    }

    /// The size is filled in afterwards, so a file may change its length while it is read.
    fn add(
        &mut self,
        name: &Path,
        mut header: Header,
        content: impl Read,
        from: &Path,
    ) -> Result<(), LogError> {
        let mut content = Hashing::new(content);
        let mut entry = self.tar.append_writer(&mut header, name).at(self.path)?;
        let mut chunk = Vec::new();
        while content.by_ref().take(1 << 16).read_to_end(&mut chunk).at(from)? > 0 {
            entry.write_all(&chunk).at(self.path)?;
            chunk.clear();
        }
        entry.finish().at(self.path)?;
        self.sum.add(name, content.hasher.finalize());
        Ok(())
    }

    fn finish(mut self) -> Result<(), LogError> {
        self.add_own(Path::new(SUM), self.sum.text().as_bytes())?;
        self.tar.into_inner().and_then(|mut file| file.flush()).at(self.path)
    }
}

fn header(kind: EntryType, mode: u32, modified: u64) -> Header {
    let mut header = Header::new_gnu();
    header.set_entry_type(kind);
    header.set_mode(mode);
    header.set_mtime(modified);
    header.set_uid(0);
    header.set_gid(0);
    header
}
