//! The Hugging Face cache folder, laid out and locked the way its other users expect.

use std::{
    fs::{self, File},
    io,
    os::unix::fs::symlink,
    path::{Path, PathBuf},
};

use super::source::Repository;

pub struct Cache<'a>(&'a Path);

impl<'a> Cache<'a> {
    pub fn new(root: &'a Path) -> Self {
        Self(root)
    }

    pub fn folder<'r>(&self, repository: Repository<'r>) -> Folder<'r> {
        let name = format!("models--{}--{}", repository.owner, repository.name);
        Folder {
            path: self.0.join(&name),
            locks: self.0.join(".locks").join(name),
            files: repository.files(),
        }
    }
}

/// One repository's part of the cache. Contents are blobs named by their checksum, and a snapshot is
/// a folder of links to them.
pub struct Folder<'a> {
    path: PathBuf,
    locks: PathBuf,
    files: Vec<&'a str>,
}

impl Folder<'_> {
    /// The newest snapshot with every file. `refs/main` will not do: another tool moves it as soon as
    /// it fetches one file of a later commit.
    pub fn snapshot(&self) -> Option<PathBuf> {
        let snapshots = fs::read_dir(self.path.join("snapshots")).ok()?.flatten().map(|entry| entry.path());
        snapshots
            .filter(|snapshot| self.files.iter().all(|file| snapshot.join(file).is_file()))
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
        let snapshot = self.snapshot_of(commit);
        fs::create_dir_all(&snapshot)?;
        match symlink(Path::new("../../blobs").join(checksum), snapshot.join(file)) {
            Err(error) if error.kind() == io::ErrorKind::AlreadyExists => Ok(()),
            linked => linked,
        }
    }

    /// Records the commit as the main branch, and gives its snapshot.
    pub fn set_main(&self, commit: &str) -> io::Result<PathBuf> {
        fs::write(self.path.join("refs/main"), commit)?;
        Ok(self.snapshot_of(commit))
    }

    fn snapshot_of(&self, commit: &str) -> PathBuf {
        self.path.join("snapshots").join(commit)
    }
}
