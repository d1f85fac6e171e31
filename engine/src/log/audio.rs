//! Meetings' audio: sealed chunks, appended to one file a meeting, so that each costs one sync.
//! Only the events say where a chunk lies, so whatever a crash leaves between them does no harm.

use std::{
    collections::HashSet,
    fs::{self, File},
    io::{self, Write},
    os::unix::fs::{FileExt, OpenOptionsExt},
    path::PathBuf,
};

use parking_lot::Mutex;

use super::{At, Layout, LogError, files};
use crate::{codec, ids::MeetingId, keys::Keys, meeting::Place, ports::Entropy};

const ENDING: &str = ".sealed";

pub struct Audio {
    folder: PathBuf,
    /// The files whose names this process has synced. Appends hold it too.
    named: Mutex<HashSet<PathBuf>>,
}

impl Audio {
    pub fn new(home: &Layout) -> Self {
        Self { folder: home.audio(), named: Mutex::default() }
    }

    /// Returns once the chunk is synced.
    pub fn append(
        &self,
        (meeting, file): (MeetingId, u32),
        number: u32,
        bytes: Vec<u8>,
        (keys, entropy): (&Keys, &dyn Entropy),
    ) -> Result<Place, LogError> {
        let (path, sealed) =
            (self.path(meeting, file), keys.seal(bytes, &belonging(meeting, number), entropy));
        let mut named = self.named.lock();
        files::create_folder(&self.folder)?;
        let mut end = File::options().create(true).append(true).mode(0o600).open(&path).at(&path)?;
        let offset = end.metadata().at(&path)?.len();
        // On a full disk, half a chunk would take the room that the log needs.
        end.write_all(&sealed).or_else(|cause| end.set_len(offset).and(Err(cause))).at(&path)?;
        if offset == 0 || !named.contains(&path) {
            files::sync_parent(&path)?;
            named.insert(path.clone());
        }
        drop(named);
        end.sync_data().at(&path)?;
        Ok(Place { file, offset, bytes: sealed.len() as u32 })
    }

    /// Nothing if the chunk is gone or damaged.
    pub fn read(
        &self,
        meeting: MeetingId,
        number: u32,
        place: Place,
        keys: &Keys,
    ) -> Result<Option<Vec<u8>>, LogError> {
        let (path, mut sealed) = (self.path(meeting, place.file), vec![0; place.bytes as usize]);
        match File::open(&path).and_then(|file| file.read_exact_at(&mut sealed, place.offset)) {
            Ok(()) => Ok(keys.unseal(&sealed, &belonging(meeting, number))),
            Err(cause) if matches!(cause.kind(), io::ErrorKind::NotFound | io::ErrorKind::UnexpectedEof) => {
                Ok(None)
            }
            Err(cause) => Err(cause).at(&path),
        }
    }

    pub fn files(&self) -> Result<Vec<(MeetingId, u32)>, LogError> {
        let mut found = Vec::new();
        for entry in files::if_present(fs::read_dir(&self.folder)).at(&self.folder)?.into_iter().flatten() {
            let name = entry.at(&self.folder)?.file_name();
            let parts = name.to_str().and_then(|name| name.strip_suffix(ENDING)?.split_once('-'));
            found.extend(parts.and_then(|(meeting, file)| meeting.parse().ok().zip(file.parse().ok())));
        }
        Ok(found)
    }

    pub fn delete(&self, meeting: MeetingId, file: u32) -> Result<(), LogError> {
        let path = self.path(meeting, file);
        self.named.lock().remove(&path);
        files::if_present(fs::remove_file(&path)).at(&path)?;
        files::sync_parent(&path)
    }

    fn path(&self, meeting: MeetingId, file: u32) -> PathBuf {
        self.folder.join(format!("{meeting}-{file}{ENDING}"))
    }
}

fn belonging(meeting: MeetingId, number: u32) -> Vec<u8> {
    codec::encode(&("audio", meeting, number))
}
