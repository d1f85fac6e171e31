//! A backup is one tar file: `log/FORMAT`, the log as `archive/` files, the home's other files, and
//! last `SUM`, a hash of all of them.

mod read;
mod write;

use std::{
    io::{self, Read},
    os::unix::ffi::OsStrExt,
    path::{Component, Path},
};

pub(super) use self::read::{Entry, bad, check, read};
pub use self::write::{Backup, Destination};

const FORMAT: &str = "log/FORMAT";
const ARCHIVE: &str = "archive";
const SUM: &str = "SUM";
/// What a home holds besides its log. `notes` in the configuration may name one more.
const FILES: [&str; 10] = [
    "key",
    "config.toml",
    "endpoints",
    "logins",
    "notes",
    "audio",
    "attachments",
    "lanes",
    "skills",
    "persona.md",
];
/// Names at the top of a home that a backup's other files may not have.
const RESERVED: [&str; 8] = ["log", ARCHIVE, "cache", "lock", "staging", "swap", "damaged", SUM];

/// Whether a file of that name stays inside a home, and out of the log's way.
fn is_fit(name: &Path) -> bool {
    let is_reserved = |top: Component| RESERVED.iter().any(|it| top.as_os_str().eq_ignore_ascii_case(it));
    name.components().all(|part| matches!(part, Component::Normal(_)))
        && name.components().next().is_some_and(|top| !is_reserved(top))
}

/// tar has no checksum of what its files hold, and cannot tell that some are missing at its end.
#[derive(Default)]
struct Sum(blake3::Hasher);

impl Sum {
    fn add(&mut self, name: &Path, content: blake3::Hash) {
        self.0.update(name.as_os_str().as_bytes()).update(&[0]).update(content.as_bytes());
    }

    fn text(&self) -> String {
        format!("{}\n", self.0.finalize())
    }
}

struct Hashing<R> {
    from: R,
    hasher: blake3::Hasher,
}

impl<R> Hashing<R> {
    fn new(from: R) -> Self {
        Self { from, hasher: blake3::Hasher::new() }
    }
}

impl<R: Read> Read for Hashing<R> {
    fn read(&mut self, into: &mut [u8]) -> io::Result<usize> {
        let count = self.from.read(into)?;
        self.hasher.update(&into[..count]);
        Ok(count)
    }
}
