//! The `FORMAT` file and the key file, both checked before sled opens.

use std::{collections::HashMap, fmt, fs, path::Path};

use super::{
    error::{At, LogError},
    files::{self, Layout},
};
use crate::{
    ids::{KeyId, LogId},
    keys::Keys,
    ports::Entropy,
};

pub const VERSION: u32 = 1;

/// Which log this is. Every archive file starts with the same text.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Format {
    pub log: LogId,
    pub key: KeyId,
}

impl fmt::Display for Format {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "format {VERSION}\nlog {}\nkey {}\n", self.log, self.key)
    }
}

impl Format {
    pub fn parse(bytes: &[u8], path: &Path) -> Result<Self, LogError> {
        let text = String::from_utf8_lossy(bytes);
        let fields: HashMap<_, _> = text.lines().filter_map(|line| line.trim().split_once(' ')).collect();
        if let Some(found) = fields.get("format").filter(|found| found.parse() != Ok(VERSION)) {
            let found = found.escape_debug().to_string();
            return Err(LogError::UnknownFormat { path: path.to_owned(), found });
        }
        let parsed = || {
            fields.get("format")?;
            Some(Self { log: fields.get("log")?.parse().ok()?, key: fields.get("key")?.parse().ok()? })
        };
        parsed().ok_or_else(|| LogError::Damaged(format!("{} does not say what it is", path.display())))
    }

    pub fn read(path: &Path) -> Result<Option<Self>, LogError> {
        files::if_present(fs::read(path)).at(path)?.map(|bytes| Self::parse(&bytes, path)).transpose()
    }

    pub fn write(&self, path: &Path) -> Result<(), LogError> {
        files::write_atomically(path, self.to_string().as_bytes())
    }

    /// The keys that this log was sealed with.
    pub fn keys(&self, path: &Path) -> Result<Keys, LogError> {
        match read_key(path)? {
            None => Err(LogError::KeyMissing(path.to_owned())),
            Some(keys) if keys.id() == self.key => Ok(keys),
            Some(keys) => {
                Err(LogError::WrongKey { path: path.to_owned(), found: keys.id(), expected: self.key })
            }
        }
    }

    /// Starts a new log, with the key that is there or a new one.
    pub(super) fn create(layout: &Layout, entropy: &dyn Entropy) -> Result<Self, LogError> {
        files::create_folder(&layout.log())?;
        let keys = match read_key(&layout.key())? {
            Some(keys) => keys,
            None => {
                let key = entropy.bytes();
                files::write_atomically(&layout.key(), format!("{}\n", hex::encode(key)).as_bytes())?;
                Keys::derive(&key)
            }
        };
        let format = Self { log: LogId(entropy.bytes()), key: keys.id() };
        format.write(&layout.format())?;
        Ok(format)
    }

    /// A new identity for a log that has lost its own.
    pub fn renew(key: &Path, entropy: &dyn Entropy) -> Result<Self, LogError> {
        let keys = read_key(key)?.ok_or_else(|| LogError::KeyMissing(key.to_owned()))?;
        Ok(Self { log: LogId(entropy.bytes()), key: keys.id() })
    }
}

fn read_key(path: &Path) -> Result<Option<Keys>, LogError> {
    let Some(text) = files::if_present(fs::read(path)).at(path)? else { return Ok(None) };
    let mut key = [0; 32];
    hex::decode_to_slice(text.trim_ascii(), &mut key).map_err(|_| LogError::KeyMalformed(path.to_owned()))?;
    Ok(Some(Keys::derive(&key)))
}
