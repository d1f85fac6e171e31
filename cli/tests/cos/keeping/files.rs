//! Looking into a home's files, and tampering with them.

use std::{
    collections::BTreeMap,
    fs,
    path::{Path, PathBuf},
    sync::Arc,
};

use cos_actors::{SystemClock, SystemEntropy};
use cos_engine::{
    broker::Policy,
    driver::Driver,
    event::Event,
    ids::TurnId,
    journal::Journal,
    log::{
        Format, Layout, Log, Pages,
        archive::{Archive, archive_files},
        salvage::{ArchiveFile, Find},
    },
    machine::{Boot, Context, Machine},
    ports::Clock,
    record::{Body, Page, Record},
};

use crate::harness::*;

pub type Files = BTreeMap<PathBuf, Vec<u8>>;

pub const COPIES: [&str; 2] = ["log", "archive"];

/// All but the lock, which every command writes its name in.
pub fn everything(home: &Home) -> Files {
    home.files("").into_iter().filter(|(path, _)| !path.ends_with("lock")).collect()
}

pub fn remove(home: &Home, name: &str) {
    let path = home.path(name);
    if path.is_dir() { fs::remove_dir_all(path) } else { fs::remove_file(path) }.unwrap();
}

/// Makes a folder of the home hold just what `from` held among `files`.
pub fn put(home: &Home, folder: &str, files: &Files, from: &Path) {
    fs::create_dir_all(home.path(folder)).and_then(|()| fs::remove_dir_all(home.path(folder))).unwrap();
    for (name, bytes) in files.iter().filter_map(|(path, bytes)| Some((path.strip_prefix(from).ok()?, bytes)))
    {
        let path = home.path(folder).join(name);
        fs::create_dir_all(path.parent().unwrap()).and_then(|()| fs::write(path, bytes)).unwrap();
    }
}

pub fn put_back(home: &Home, folder: &str, files: &Files) {
    put(home, folder, files, &home.path(folder));
}

pub fn edit(path: &Path, change: impl FnOnce(&mut Vec<u8>)) {
    let mut bytes = fs::read(path).unwrap();
    change(&mut bytes);
    fs::write(path, bytes).unwrap();
}

pub fn archive_file(home: &Home) -> PathBuf {
    archive_files(&home.path("archive")).unwrap().remove(0)
}

/// The pages of a stopped home.
pub fn pages(home: &Home) -> Vec<Page> {
    pages_in(&archive_file(home))
}

pub fn pages_in(file: &Path) -> Vec<Page> {
    let page = |find| if let Find::Page(page) = find { page } else { panic!("{find:?}") };
    ArchiveFile::read(file).unwrap().map(page).collect()
}

pub fn records(home: &Home) -> Vec<Arc<Record>> {
    pages(home).into_iter().flat_map(|page| page.records).collect()
}

/// Writes one copy anew, with good checksums, as someone who knows the format could.
pub fn forge(home: &Home, copy: &str, pages: &[Page]) {
    let layout = Layout::new(home.root());
    let format = Format::read(&layout.format()).unwrap().unwrap();
    remove(home, copy);
    if copy == "log" {
        let sled = Pages::open(&layout.log()).unwrap();
        pages.iter().try_for_each(|page| sled.put(page.last(), &page.encode())).unwrap();
        sled.sync().and_then(|()| format.write(&layout.format())).unwrap();
    } else {
        let mut archive = Archive::create(&layout.archive(), format).unwrap();
        pages.iter().try_for_each(|page| archive.put(page.last(), &page.encode())).unwrap();
        archive.sync().unwrap();
    }
}

/// Flips a bit in the archive's frame of this page.
pub fn break_frame(home: &Home, page: &Page) {
    edit(&archive_file(home), |bytes| {
        let at = bytes.windows(32).position(|window| window == page.chain.0).unwrap();
        bytes[at] ^= 1;
    });
}

/// Changes the first record of a turn that `change` takes, and gives its sequence number.
pub fn change_record(pages: &mut [Page], change: impl Fn(&Record) -> Option<Record>) -> u64 {
    let mut records = pages.iter_mut().flat_map(|page| &mut page.records).filter(|it| turn_of(it).is_some());
    records
        .find_map(|record| change(record).map(|new| std::mem::replace(record, new.into()).seq().0))
        .unwrap()
}

pub fn erase(record: &Record) -> Option<Record> {
    matches!(record.body(), Body::Sealed(_)).then(|| record.erased())
}

/// Stretches of all the sealed content that comes from a turn. They differ from any other bytes.
pub fn traces(records: &[Arc<Record>], turn: &str) -> Vec<Vec<u8>> {
    let records = records.iter().filter(|record| turn_of(record) == turn.parse().ok());
    let sealed =
        records.filter_map(|it| if let Body::Sealed(bytes) = it.body() { Some(bytes) } else { None });
    sealed.flat_map(|bytes| bytes.chunks_exact(16).step_by(bytes.len() / 64 + 1).map(Vec::from)).collect()
}

/// The home's top folders in which any of the traces is found.
pub fn holders(home: &Home, traces: &[Vec<u8>]) -> Vec<String> {
    let traces: std::collections::HashSet<_> = traces.iter().map(Vec::as_slice).collect();
    let starts: Vec<_> = (0..=u8::MAX).map(|byte| traces.iter().any(|trace| trace[0] == byte)).collect();
    let holds = |bytes: &[u8]| bytes.windows(16).any(|it| starts[usize::from(it[0])] && traces.contains(it));
    let top =
        |path: PathBuf| path.strip_prefix(home.root()).unwrap().iter().next().unwrap().display().to_string();
    let mut tops: Vec<_> = home.files("").into_iter().filter(|it| holds(&it.1)).map(|it| top(it.0)).collect();
    tops.dedup();
    tops
}

/// Gives a command to an entity of a stopped home, with no server to act on what follows.
pub fn tell<M: Machine>(home: &Home, id: M::Id, command: M::Command) {
    let log = Log::open(&Layout::new(home.root()), Arc::new(SystemEntropy)).unwrap();
    let (now, policy) = (SystemClock.now(), &Policy::default());
    Driver::<M>::once(
        &log,
        id,
        command,
        &Context { now, boot: Boot::default(), log: log.position(), policy },
    )
    .unwrap();
    log.close().unwrap();
}

fn turn_of(record: &Record) -> Option<TurnId> {
    Event::read(record, None).unwrap().turn(&record.header.entity)
}
