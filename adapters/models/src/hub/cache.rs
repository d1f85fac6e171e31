//! The Hugging Face cache folder, laid out and locked the way its other users expect.

use std::{
    fs::{self, File},
    io,
    os::unix::fs::symlink,
    path::{Path, PathBuf},
};

use cos_engine::ports::hub::Wanted;

/// One repository's part of the cache. Contents are blobs named by their checksum, and a snapshot is
/// a folder of links to them.
pub struct Folder<'a> {
    path: PathBuf,
    locks: PathBuf,
    wanted: Wanted<'a>,
}

impl<'a> Folder<'a> {
    pub fn new(cache_dir: &Path, wanted: Wanted<'a>) -> Self {
        let name = format!("models--{}", wanted.repository.replace('/', "--"));
        Self { path: cache_dir.join(&name), locks: cache_dir.join(".locks").join(name), wanted }
    }

    /// The pinned or else the newest snapshot with every file. `refs/main` will not do: another tool moves it
    /// as soon as it fetches one file of a later commit.
    pub fn snapshot(&self) -> Option<PathBuf> {
        let snapshots = fs::read_dir(self.path.join("snapshots")).ok()?.flatten().map(|entry| entry.path());
        snapshots
            .filter(|snapshot| self.wanted.revision.is_none_or(|commit| snapshot.ends_with(commit)))
            .filter(|snapshot| self.wanted.files.iter().all(|file| snapshot.join(file).is_file()))
            .max_by_key(|snapshot| snapshot.metadata().and_then(|metadata| metadata.modified()).ok())
    }

    pub fn create(&self) -> io::Result<()> {
        [&self.path.join("blobs"), &self.path.join("refs"), &self.locks]
            .into_iter()
            .try_for_each(fs::create_dir_all)
    }

    pub fn blob(&self, checksum: &str) -> PathBuf {
        self.path.join("blobs").join(checksum)
    }

    pub fn partial_blob(&self, checksum: &str) -> PathBuf {
        self.blob(checksum).with_extension("incomplete")
    }

    /// Whoever writes a blob holds the lock on this file.
    pub fn lock_file(&self, checksum: &str) -> io::Result<File> {
        File::options().create(true).append(true).open(self.locks.join(checksum).with_extension("lock"))
    }

    /// Makes a blob a file of the commit's snapshot.
    pub fn link(&self, commit: &str, file: &str, checksum: &str) -> io::Result<()> {
        let link = self.snapshot_of(commit).join(file);
        link.parent().map(fs::create_dir_all).transpose()?;
        let up = "../".repeat(1 + Path::new(file).components().count());
        match symlink(format!("{up}blobs/{checksum}"), link) {
            Err(error) if error.kind() == io::ErrorKind::AlreadyExists => Ok(()),
            linked => linked,
        }
    }

    /// Gives the commit's snapshot, and records it as the main branch if that was wanted.
    pub fn finish(&self, commit: &str) -> io::Result<PathBuf> {
        if self.wanted.revision.is_none() {
            fs::write(self.path.join("refs/main"), commit)?;
        }
        Ok(self.snapshot_of(commit))
    }

    fn snapshot_of(&self, commit: &str) -> PathBuf {
        self.path.join("snapshots").join(commit)
    }
}
