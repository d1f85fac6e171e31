//! A home in a scratch folder, and short ways to write to its log.

use std::{
    fs,
    path::{Path, PathBuf},
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering},
    },
};

use cos_engine::{
    broker::Policy,
    driver::Driver,
    ids::{Digest, Seq, Time},
    journal::{Journal, Records},
    log::{Layout, Log, LogError, archive::archive_files, frames::FRAME_HEADER_BYTES},
    machine::{Boot, Context, Machine},
    ports::Entropy,
    record::{Append, Entity},
    text,
};
use tempfile::TempDir;

pub struct Counting;

impl Entropy for Counting {
    fn fill(&self, bytes: &mut [u8]) {
        static DRAWS: AtomicU64 = AtomicU64::new(0);
        let draw = DRAWS.fetch_add(1, Ordering::Relaxed).to_le_bytes();
        blake3::Hasher::new().update(&draw).finalize_xof().fill(bytes);
    }
}

pub struct Home {
    pub layout: Layout,
    _scratch: TempDir,
}

impl Home {
    pub fn new() -> Self {
        let scratch = tempfile::tempdir().unwrap();
        Self { layout: Layout::new(scratch.path()), _scratch: scratch }
    }

    /// A closed log with a page for each text.
    pub fn with(texts: &[&str]) -> Self {
        let home = Self::new();
        home.add(texts);
        home
    }

    pub fn add(&self, texts: &[&str]) {
        let log = self.open();
        texts.iter().for_each(|text| sync(&log, store(&log, text)));
        log.close().unwrap();
    }

    pub fn open(&self) -> Log {
        self.try_open().unwrap()
    }

    pub fn try_open(&self) -> Result<Log, LogError> {
        Log::open(&self.layout, Arc::new(Counting))
    }

    #[track_caller]
    pub fn refusal(&self) -> LogError {
        self.try_open().err().expect("the log opened")
    }

    pub fn texts(&self) -> Vec<String> {
        let log = self.open();
        (1..=log.last().0).map(|seq| text_at(&log, Seq(seq))).collect()
    }

    /// The files as they are now, which is what a `kill -9` would leave.
    pub fn copy(&self) -> Self {
        let copy = Self::new();
        replace(&copy.layout.root, &self.layout.root);
        copy
    }

    pub fn archive_files(&self) -> Vec<PathBuf> {
        archive_files(&self.layout.archive()).unwrap()
    }

    pub fn archive_bytes(&self) -> Vec<u8> {
        self.archive_files().iter().flat_map(|path| fs::read(path).unwrap()).collect()
    }
}

/// Makes the folder `to` a copy of `from`.
pub fn replace(to: &Path, from: &Path) {
    fs::create_dir_all(to).and_then(|()| fs::remove_dir_all(to)).and_then(|()| fs::create_dir(to)).unwrap();
    for entry in fs::read_dir(from).unwrap().map(Result::unwrap) {
        match entry.path().is_dir() {
            true => replace(&to.join(entry.file_name()), &entry.path()),
            false => drop(fs::copy(entry.path(), to.join(entry.file_name())).unwrap()),
        }
    }
}

pub fn edit(path: &Path, change: impl FnOnce(&mut Vec<u8>)) {
    let mut bytes = fs::read(path).unwrap();
    change(&mut bytes);
    fs::write(path, bytes).unwrap();
}

/// Where each page's frame starts in an archive file.
pub fn page_offsets(file: &[u8]) -> Vec<usize> {
    let next = |at: &usize| {
        let length = u32::from_le_bytes(*file[*at..].first_chunk().unwrap()) as usize;
        Some(at + FRAME_HEADER_BYTES as usize + length).filter(|next| *next < file.len())
    };
    std::iter::successors(Some(8), next).skip(1).collect()
}

pub fn entity(number: u8) -> Entity {
    Entity::Text(Digest([number; 16]))
}

/// One event for each text, to follow what the entity has.
pub fn append(log: &Log, entity: Entity, texts: &[&str]) -> Append {
    let expected = log.head(&entity).unwrap();
    let mut append = Append {
        entity,
        expected,
        time: Time(1),
        cause: None,
        endpoint: None,
        unfinished: false,
        drafts: Vec::new(),
    };
    let (keys, entropy) = log.sealing();
    for text in texts {
        append.push(&mut text::Event::Stored { text: Arc::<str>::from(*text).into() }, keys, entropy);
    }
    append
}

pub fn store(log: &Log, text: &str) -> Seq {
    log.append(log.last().next(), append(log, entity(0), &[text])).unwrap();
    log.last()
}

pub fn tell<M: Machine>(log: &Log, id: M::Id, command: M::Command) {
    let context =
        Context { now: Time(1), boot: Boot::default(), log: log.position(), policy: &Policy::default() };
    Driver::<M>::once(log, id, command, &context).unwrap();
}

pub fn sync(log: &Log, seq: Seq) {
    tokio::runtime::Builder::new_current_thread().build().unwrap().block_on(log.durable(seq)).unwrap();
}

pub fn text_at(log: &Log, seq: Seq) -> String {
    let text::Event::Stored { text } = log.record(seq).unwrap().event(log.keys()).unwrap();
    text.get().unwrap().to_string()
}
