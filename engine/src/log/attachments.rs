//! Attachments: a folder of sealed files for each, with an empty mark for each turn that has it.
//! The files and the mark are synced before the event that names them.

use std::{
    fs,
    path::{Path, PathBuf},
    time::SystemTime,
};

use serde::de::DeserializeOwned;

use super::{At, Layout, LogError, files};
use crate::{
    attachment::Part,
    codec,
    ids::{AttachmentId, TurnId},
    keys::{Keys, SEALING_BYTES},
    ports::Entropy,
};

const MARK: &str = "turn-";
/// Each file ends in a checksum, so that it can be verified without the key.
const SUM_BYTES: usize = 4;

pub struct Attachments {
    folder: PathBuf,
}

impl Attachments {
    pub fn new(home: &Layout) -> Self {
        Self { folder: home.attachments() }
    }

    /// Returns once it is synced.
    pub fn write(
        &self,
        id: AttachmentId,
        part: Part,
        bytes: Vec<u8>,
        (keys, entropy): (&Keys, &dyn Entropy),
    ) -> Result<(), LogError> {
        let mut sealed = keys.seal(bytes, &belonging(id, part), entropy);
        sealed.extend(crc32fast::hash(&sealed).to_le_bytes());
        files::create_folder(&self.folder_of(id))?;
        files::write_atomically(&self.path(id, part), &sealed)
    }

    /// Nothing if it is gone or damaged.
    pub fn read(&self, id: AttachmentId, part: Part, keys: &Keys) -> Result<Option<Vec<u8>>, LogError> {
        Ok(self.sealed(id, part)?.and_then(|sealed| keys.unseal(&sealed, &belonging(id, part))))
    }

    pub fn decoded<T: DeserializeOwned>(
        &self,
        id: AttachmentId,
        part: Part,
        keys: &Keys,
    ) -> Result<Option<T>, LogError> {
        Ok(self.read(id, part, keys)?.and_then(|bytes| codec::decode(&bytes).ok()))
    }

    pub fn is_sound(&self, id: AttachmentId, part: Part) -> Result<bool, LogError> {
        Ok(self.sealed(id, part)?.is_some())
    }

    /// The length of each piece of an upload that has come.
    pub fn pieces(&self, id: AttachmentId) -> Result<Vec<u64>, LogError> {
        let mut lengths = Vec::new();
        loop {
            let path = self.path(id, Part::Piece(lengths.len() as u32));
            let Some(file) = files::if_present(fs::metadata(&path)).at(&path)? else { return Ok(lengths) };
            lengths.push(file.len().saturating_sub((SEALING_BYTES + SUM_BYTES) as u64));
        }
    }

    /// Deletes the file as it came, which may hold credentials or where a photo was taken.
    pub fn drop_upload(&self, id: AttachmentId) -> Result<(), LogError> {
        let pieces = (0..self.pieces(id)?.len() as u32).rev().map(Part::Piece);
        pieces.chain([Part::Upload]).try_for_each(|part| remove(&self.path(id, part)))
    }

    pub fn mark(&self, id: AttachmentId, turn: TurnId) -> Result<(), LogError> {
        let path = self.folder_of(id).join(format!("{MARK}{turn}"));
        files::create_file(&path).and_then(|_| files::sync_parent(&path))
    }

    pub fn turns(&self, id: AttachmentId) -> Result<Vec<TurnId>, LogError> {
        Ok(names(&self.folder_of(id))?
            .iter()
            .filter_map(|name| name.strip_prefix(MARK)?.parse().ok())
            .collect())
    }

    pub fn ids(&self) -> Result<Vec<AttachmentId>, LogError> {
        Ok(names(&self.folder)?.iter().filter_map(|name| name.parse().ok()).collect())
    }

    pub fn has_any(&self) -> bool {
        self.folder.exists()
    }

    pub fn last_changed(&self, id: AttachmentId) -> Result<SystemTime, LogError> {
        let folder = self.folder_of(id);
        fs::metadata(&folder).and_then(|it| it.modified()).at(&folder)
    }

    /// Its marks go last, so that what a crash leaves is still found by whoever tries again.
    pub fn delete(&self, id: AttachmentId) -> Result<(), LogError> {
        let folder = self.folder_of(id);
        remove(&self.path(id, Part::About))?;
        for name in names(&folder)?.iter().filter(|name| !name.starts_with(MARK)) {
            remove(&folder.join(name))?;
        }
        files::remove_folder(&folder)?;
        files::sync_parent(&folder)
    }

    fn sealed(&self, id: AttachmentId, part: Part) -> Result<Option<Vec<u8>>, LogError> {
        let path = self.path(id, part);
        let mut bytes = files::if_present(fs::read(&path)).at(&path)?.unwrap_or_default();
        let sum = bytes.split_off(bytes.len().saturating_sub(SUM_BYTES));
        Ok((sum == crc32fast::hash(&bytes).to_le_bytes() && !bytes.is_empty()).then_some(bytes))
    }

    fn folder_of(&self, id: AttachmentId) -> PathBuf {
        self.folder.join(id.to_string())
    }

    fn path(&self, id: AttachmentId, part: Part) -> PathBuf {
        self.folder_of(id).join(part.to_string())
    }
}

fn names(folder: &Path) -> Result<Vec<String>, LogError> {
    let entries = files::if_present(fs::read_dir(folder)).at(folder)?.into_iter().flatten();
    entries.map(|entry| Ok(entry.at(folder)?.file_name().to_string_lossy().into_owned())).collect()
}

fn remove(path: &Path) -> Result<(), LogError> {
    files::if_present(fs::remove_file(path)).at(path).map(drop)
}

fn belonging(id: AttachmentId, part: Part) -> Vec<u8> {
    codec::encode(&("attachment", id, part.to_string()))
}
