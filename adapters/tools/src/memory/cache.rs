//! The index on disk, in sealed shards. One that does not open is made again from its sources, so none is synced.

use std::{collections::BTreeMap, fs, io::Write, mem, path::PathBuf};

use cos_engine::{
    codec,
    journal::Journal,
    log::{At, Log, LogError, files},
};

use super::index::{Entry, Index};

/// Raise it when an entry's form changes, or how one is made from its source.
const LAYOUT: u32 = 2;

pub struct Cache<'a> {
    pub log: &'a Log,
    /// Everything else that the entries depend on, such as where the notes are.
    pub setting: String,
    pub embedder: &'a str,
}

impl Cache<'_> {
    pub fn load(&self, index: &mut Index) {
        for file in fs::read_dir(self.folder()).into_iter().flatten().flatten() {
            let Some((embedder, entries)) = self.read(&file) else {
                fs::remove_file(file.path()).unwrap_or_else(|cause| warn(&cause.kind()));
                continue;
            };
            for mut entry in entries {
                if let Some(content) = entry.content.as_mut().filter(|_| embedder != self.embedder) {
                    content.vectors = None;
                }
                index.put(entry);
            }
        }
        index.unsaved_shards.clear();
    }

    pub fn save(&self, index: &mut Index) {
        let unsaved = mem::take(&mut index.unsaved_shards);
        let mut shards = BTreeMap::from_iter(unsaved.into_iter().map(|shard| (shard, Vec::new())));
        if shards.is_empty() {
            return;
        }
        for (_, entry) in index.entries() {
            shards.entry(entry.shard()).and_modify(|entries| entries.push(entry));
        }
        shards
            .iter()
            .try_for_each(|(shard, entries)| self.write(*shard, entries))
            .unwrap_or_else(|it| warn(&it));
    }

    fn read(&self, file: &fs::DirEntry) -> Option<(String, Vec<Entry>)> {
        let place = self.place(file.file_name().to_str()?);
        codec::decode(&self.log.sealing().0.unseal(&fs::read(file.path()).ok()?, &place)?).ok()
    }

    fn write(&self, shard: u64, entries: &[&Entry]) -> Result<(), LogError> {
        let ((keys, entropy), name) = (self.log.sealing(), format!("{shard}.sealed"));
        let sealed = keys.seal(codec::encode(&(self.embedder, entries)), &self.place(&name), entropy);
        let path = self.folder().join(name);
        files::create_folder(&self.folder())?;
        files::create_file(&path)?.write_all(&sealed).at(&path)
    }

    fn folder(&self) -> PathBuf {
        self.log.layout().cache().join("memory")
    }

    fn place(&self, name: &str) -> Vec<u8> {
        format!("memory {LAYOUT} {} {name} {}", self.log.format().log, self.setting).into_bytes()
    }
}

fn warn(cause: &dyn std::fmt::Display) {
    tracing::warn!("the search index cannot be saved, so the next start makes it again: {cause}");
}
