//! The chunks that the server has yet to acknowledge: a folder under `audio/spool/`, sealed like all audio.

use std::{
    fs::{self, File, TryLockError},
    path::{Path, PathBuf},
};

use anyhow::{Context, Result};
use cos_actors::{SystemClock, SystemEntropy};
use cos_engine::{
    codec,
    ids::{EndpointId, Time},
    keys::Keys,
    log::{At, Format, files},
    ports::Clock,
};
use cos_gateway::wire;
use cos_proto::v1::{self, forget_request::Subject};
use serde::{Deserialize, Serialize};

use super::holds;
use crate::{client::Client, home::Home};

const ABOUT: &str = "about";

pub struct Spool {
    pub about: About,
    folder: PathBuf,
    keys: Keys,
    /// Shows that its recorder is alive.
    _lock: File,
}

#[derive(Serialize, Deserialize)]
pub struct About {
    key: String,
    title: String,
    started: Time,
    pub is_dictation: bool,
}

impl About {
    pub fn now(title: String, is_dictation: bool) -> Self {
        Self { key: uuid::Uuid::new_v4().to_string(), title, started: SystemClock.now(), is_dictation }
    }
}

impl Spool {
    pub fn create(home: &Home, about: About) -> Result<Self> {
        let folder = spools(home).join(&about.key);
        files::create_folder(&folder)?;
        let lock = File::open(&folder).and_then(|lock| lock.lock().map(|()| lock)).at(&folder)?;
        let spool = Self { about, folder, keys: keys(home)?, _lock: lock };
        spool.write(ABOUT, codec::encode(&spool.about)).map(|()| spool)
    }

    /// Those whose recorder has gone.
    pub fn abandoned(home: &Home) -> Result<Vec<Self>> {
        let open = |(folder, lock): (PathBuf, File)| {
            let keys = keys(home)?;
            let about = codec::decode(&read(&keys, &folder, ABOUT)?)?;
            Ok(Self { about, folder, keys, _lock: lock })
        };
        unlocked(home)?.into_iter().map(open).collect()
    }

    pub fn remark(home: &Home) -> Result<Option<&'static str>> {
        Ok((!unlocked(home)?.is_empty())
            .then_some("A recording was cut off. `cos meeting recover` saves it."))
    }

    /// Deletes what recorders that have gone left of one meeting, or of those that began before a time.
    pub fn forget(home: &Home, subject: &Subject) -> Result<()> {
        let is_meant = |spool: &Self| match subject {
            Subject::MeetingId(id) => {
                id.parse() == Ok(spool.keys.meeting_id(&EndpointId::HOST, &spool.about.key))
            }
            Subject::Before(time) => spool.about.started < wire::time(*time),
            _ => false,
        };
        Self::abandoned(home)?.into_iter().filter(is_meant).try_for_each(|spool| spool.delete())
    }

    pub fn put(&self, number: u32, audio: Vec<u8>) -> Result<()> {
        self.write(&number.to_string(), audio)
    }

    /// Begins the meeting if need be, sends what the server lacks, and gives the meeting as it then is.
    pub async fn deliver(&self, client: &Client) -> Result<v1::Meeting> {
        let About { key, title, started, is_dictation } = &self.about;
        let (key, title, started_at) = (key.clone(), title.clone(), Some(wire::timestamp(*started)));
        let begin = v1::BeginMeetingRequest { key, title, started_at, dictation: *is_dictation };
        let meeting = client.meetings().begin(begin.clone()).await?.into_inner();
        self.send(client, &meeting).await?;
        Ok(client.meetings().begin(begin).await?.into_inner())
    }

    pub async fn send(&self, client: &Client, meeting: &v1::Meeting) -> Result<()> {
        for number in self.numbers()? {
            let name = number.to_string();
            if !holds(meeting, number) {
                let (meeting_id, audio) =
                    (meeting.meeting_id.clone(), read(&self.keys, &self.folder, &name)?);
                client
                    .meetings()
                    .put_chunk(v1::PutChunkRequest { meeting_id, number, audio, speaker: String::new() })
                    .await?;
            }
            fs::remove_file(self.folder.join(name)).at(&self.folder)?;
        }
        Ok(())
    }

    pub fn delete(&self) -> Result<()> {
        Ok(files::remove_folder(&self.folder)?)
    }

    fn numbers(&self) -> Result<Vec<u32>> {
        let mut numbers = Vec::new();
        for entry in fs::read_dir(&self.folder).at(&self.folder)? {
            numbers.extend(
                entry.at(&self.folder)?.file_name().to_str().and_then(|name| name.parse::<u32>().ok()),
            );
        }
        numbers.sort_unstable();
        Ok(numbers)
    }

    fn write(&self, name: &str, bytes: Vec<u8>) -> Result<()> {
        let sealed = self.keys.seal(bytes, &belonging(&self.folder, name), &SystemEntropy);
        Ok(files::write_atomically(&self.folder.join(name), &sealed)?)
    }
}

fn spools(home: &Home) -> PathBuf {
    home.layout.audio().join("spool")
}

fn unlocked(home: &Home) -> Result<Vec<(PathBuf, File)>> {
    let (spools, mut found) = (spools(home), Vec::new());
    for entry in files::if_present(fs::read_dir(&spools)).at(&spools)?.into_iter().flatten() {
        let folder = entry.at(&spools)?.path();
        let Some(lock) = files::if_present(File::open(&folder)).at(&folder)? else { continue };
        match lock.try_lock() {
            Ok(()) if folder.join(ABOUT).exists() => found.push((folder, lock)),
            Ok(()) | Err(TryLockError::WouldBlock) => {}
            Err(TryLockError::Error(cause)) => return Ok(Err(cause).at(&folder)?),
        }
    }
    Ok(found)
}

fn keys(home: &Home) -> Result<Keys> {
    let format = Format::read(&home.layout.format())?.context("the home has no log yet")?;
    Ok(format.keys(&home.layout.key())?)
}

fn read(keys: &Keys, folder: &Path, name: &str) -> Result<Vec<u8>> {
    let path = folder.join(name);
    let opened = keys.unseal(&fs::read(&path).at(&path)?, &belonging(folder, name));
    opened.with_context(|| format!("{} is damaged; move it away, and the rest can be saved", path.display()))
}

fn belonging(folder: &Path, name: &str) -> Vec<u8> {
    codec::encode(&("spool", folder.file_name().unwrap_or_default().as_encoded_bytes(), name))
}
