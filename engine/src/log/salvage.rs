//! Reading what a copy of the log can still give, past any damage.

use std::{
    fs::{self, File},
    io::{self, Read},
    panic::{self, AssertUnwindSafe},
    path::{Path, PathBuf},
};

use super::{
    error::{At, LogError},
    format::Format,
    frames::{self, FRAME_HEADER_BYTES, Frame, MAGIC},
    index::Index,
    pages::Pages,
    reader::Reader,
};
use crate::{ids::Seq, limits, record::Page};

/// A power cut leaves zeros in place of whole sectors, of which a file's last may be short.
const SECTOR_BYTES: usize = 512;
const BAD_SECTOR: i32 = 5;

#[derive(Debug, PartialEq, Eq)]
pub enum Find {
    Page(Page),
    /// What is wrong at this point.
    Damage(String),
    /// A file ends in this many bytes of a frame, as it may after a crash.
    Torn(u64),
}

/// One archive file. It goes on after damage, from the next whole frame.
pub struct ArchiveFile {
    pub path: PathBuf,
    /// Absent if the file's start is damaged.
    pub format: Option<Format>,
    bytes: Vec<u8>,
    at: usize,
    has_bad_start: bool,
}

impl ArchiveFile {
    /// The last frame may take a file past its size.
    pub const MOST_BYTES: u64 = limits::ARCHIVE_FILE_BYTES + 2 * limits::DECODE_BYTES as u64;

    pub fn read(path: &Path) -> Result<Self, LogError> {
        let mut bytes = Vec::new();
        let read = File::open(path).at(path)?.take(Self::MOST_BYTES).read_to_end(&mut bytes);
        up_to_bad_sector(read).at(path)?;
        Self::new(bytes, path)
    }

    pub fn new(bytes: Vec<u8>, path: &Path) -> Result<Self, LogError> {
        let text = bytes.get(MAGIC.len()..).and_then(payload);
        let format = text.map(|text| Format::parse(text, path)).transpose()?;
        let start = text.filter(|_| bytes.starts_with(MAGIC));
        let at = start.map_or(0, |text| MAGIC.len() + FRAME_HEADER_BYTES as usize + text.len());
        Ok(Self { path: path.to_owned(), format, has_bad_start: start.is_none(), bytes, at })
    }

    /// Its format, without reading the rest of it.
    pub fn format(path: &Path) -> Result<Option<Format>, LogError> {
        let mut start = Vec::new();
        up_to_bad_sector(File::open(path).at(path)?.take(4096).read_to_end(&mut start)).at(path)?;
        Ok(Self::new(start, path)?.format)
    }

    fn page_at(&self, at: usize) -> Option<(Page, usize)> {
        let frame = &self.bytes[at..];
        let payload = claimed_payload(frame).filter(|it| Page::could_be(it)).and_then(|_| payload(frame))?;
        Some((Page::decode(payload).ok()?, at + FRAME_HEADER_BYTES as usize + payload.len()))
    }

    /// Whether the frame at `at` was cut short, as opposed to written whole and changed since.
    fn is_torn(&self, at: usize) -> bool {
        let frame = &self.bytes[at..];
        let Some((header, rest)) = frame.split_first_chunk::<8>() else { return true };
        let last_sector = (self.bytes.len() - 1) / SECTOR_BYTES * SECTOR_BYTES;
        let has_wrong_length =
            frames::checksum((rest.len() as u32).to_le_bytes(), rest).to_le_bytes() == header[4..];
        (claimed_payload(frame).is_none() && !has_wrong_length)
            || self.bytes[last_sector.max(at)..].iter().all(|byte| *byte == 0)
    }
}

impl Iterator for ArchiveFile {
    type Item = Find;

    fn next(&mut self) -> Option<Find> {
        let (start, end) = (self.at, self.bytes.len());
        let has_bad_start = std::mem::take(&mut self.has_bad_start);
        if start == end && !has_bad_start {
            return None;
        }
        if let Some((page, next)) = self.page_at(start).filter(|_| !has_bad_start) {
            self.at = next;
            return Some(Find::Page(page));
        }
        self.at = (start..end).find(|at| self.page_at(*at).is_some()).unwrap_or(end);
        Some(if self.at == end && !has_bad_start && self.is_torn(start) {
            Find::Torn((end - start) as u64)
        } else {
            Find::Damage(format!("bytes {start} to {} of {} cannot be read", self.at, self.path.display()))
        })
    }
}

fn claimed_payload(frame: &[u8]) -> Option<&[u8]> {
    let length = u32::from_le_bytes(*frame.first_chunk()?);
    frame.get(FRAME_HEADER_BYTES as usize..)?.get(..length as usize)
}

fn payload(frame: &[u8]) -> Option<&[u8]> {
    let is_whole = matches!(frames::read_frame(&mut &*frame), Ok(Frame::Whole(_)));
    claimed_payload(frame).filter(|_| is_whole)
}

/// A disk that cannot read on has given what it can. Whatever is missing shows as damage.
pub fn up_to_bad_sector<T>(result: io::Result<T>) -> io::Result<()> {
    match result {
        Err(error) if error.raw_os_error() == Some(BAD_SECTOR) => Ok(()),
        other => other.map(drop),
    }
}

/// Shows `found` all that the sled in `folder` can give. That changes its files, so give it a copy.
pub fn read_sled(folder: &Path, mut found: impl FnMut(Find) -> Result<(), LogError>) -> Result<(), LogError> {
    let pages = match open(folder) {
        Err(LogError::Damaged(_) | LogError::Io { .. }) => {
            found(Find::Damage("sled cannot open it".into()))?;
            remove_all_but_data(folder)?;
            open(folder)
        }
        opened => opened,
    };
    sled_finds(&pages?, Seq::MAX).try_for_each(found)
}

/// Reads all of the index in `folder`, and gives the record that it has reached. Give it a copy.
pub fn read_index(folder: &Path) -> Result<Seq, LogError> {
    surviving(|| Index::open(folder)?.check())
}

impl Reader {
    /// What sled gives of the pages up to `until`, which must be durable.
    pub fn finds(&self, until: Seq) -> impl Iterator<Item = Find> {
        sled_finds(&self.pages, until)
    }

    /// Reads all of the index, and gives the record that it has reached.
    pub fn read_index(&self) -> Result<Seq, LogError> {
        surviving(|| self.index.check())
    }
}

fn open(folder: &Path) -> Result<Pages, LogError> {
    surviving(|| Pages::open_as_found(folder))
}

/// sled can do without its settings and its snapshot, but not with damaged ones.
fn remove_all_but_data(folder: &Path) -> Result<(), LogError> {
    for entry in fs::read_dir(folder).at(folder)? {
        let path = entry.at(folder)?.path();
        if path.is_file() && !path.ends_with("db") {
            fs::remove_file(&path).at(&path)?;
        }
    }
    Ok(())
}

fn sled_finds(pages: &Pages, until: Seq) -> impl Iterator<Item = Find> {
    let mut next = Some(Seq(1));
    std::iter::from_fn(move || {
        let seq = next.filter(|seq| *seq <= until)?;
        match surviving(|| pages.holding(seq)) {
            Ok(page) => {
                next = Some(page.last().next());
                Some(Find::Page(page))
            }
            Err(_) if surviving(|| pages.ends_before(seq)) == Ok(true) => None,
            Err(_) => {
                next = end_of_damage(pages, seq);
                Some(Find::Damage("sled cannot read it".into()))
            }
        }
    })
}

/// Each failure can take sled a second, so this leaps ahead and then narrows down.
fn end_of_damage(pages: &Pages, Seq(start): Seq) -> Option<Seq> {
    let is_past = |seq| {
        surviving(|| pages.holding(Seq(seq))).is_ok() || surviving(|| pages.ends_before(Seq(seq))) == Ok(true)
    };
    let mut leaps = (0..limits::SALVAGE_LEAPS).map(|power| start.saturating_add(1 << power));
    let (mut bad, mut good) = (start, leaps.find(|seq| is_past(*seq))?);
    while bad + 1 < good {
        let middle = bad.midpoint(good);
        *(if is_past(middle) { &mut good } else { &mut bad }) = middle;
    }
    Some(Seq(good)).filter(|_| good > start)
}

/// sled panics on some damage.
pub fn surviving<T, E: From<LogError>>(work: impl FnOnce() -> Result<T, E>) -> Result<T, E> {
    panic::catch_unwind(AssertUnwindSafe(work))
        .unwrap_or_else(|_| Err(LogError::Damaged("sled cannot read its files".into()).into()))
}
