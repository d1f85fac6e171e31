//! Finding things in an archive, which has no index but its files' names.

use std::{
    fs::File,
    os::unix::fs::FileExt,
    path::{Path, PathBuf},
    sync::OnceLock,
};

use cos_engine::{
    ids::{Seq, TurnId},
    log::{
        At, Format, LogError,
        archive::archive_files,
        frames::{Frame, Frames},
    },
    record::Page,
};
use memchr::memmem::Finder;

/// Small enough to stay in the processor's cache between the read and the search.
const SEARCH_CHUNK_BYTES: usize = 128 << 10;

pub(super) struct Archive {
    folder: PathBuf,
    format: Format,
    volumes: Vec<Volume>,
}

/// One file.
struct Volume {
    path: PathBuf,
    first: Seq,
    /// Each page's first record, and where its frame starts.
    contents: OnceLock<Vec<(Seq, u64)>>,
}

impl Archive {
    pub fn open(folder: &Path, format: Format) -> Result<Self, LogError> {
        let volume = |path: PathBuf| match path.file_stem().and_then(|name| name.to_str()?.parse().ok()) {
            Some(first) => Ok(Volume { path, first: Seq(first), contents: OnceLock::new() }),
            None => Err(LogError::Damaged(format!("{} is not named after an event", path.display()))),
        };
        let volumes = archive_files(folder)?.into_iter().map(volume).collect::<Result<_, _>>()?;
        Ok(Self { folder: folder.to_owned(), format, volumes })
    }

    /// The pages that hold the records after `after`, up to `until`. They stop at the first error.
    pub fn pages(&self, after: Seq, until: Seq) -> impl Iterator<Item = Result<Page, LogError>> {
        let (mut reached, mut frames) = (after, None);
        std::iter::from_fn(move || {
            let page = (reached < until).then(|| self.read_on(&mut frames, reached.next()))?;
            reached = page.as_ref().map_or(until, Page::last);
            Some(page)
        })
    }

    /// The first records of the pages that seem to name a turn, newest file first.
    ///
    /// An id is random, so compression leaves its first mention in a page as it is, but for a byte
    /// or two at either end. That finds it without unpacking anything, though not with certainty.
    pub fn hints(&self, turn: TurnId) -> impl Iterator<Item = Result<Vec<Seq>, LogError>> {
        let middle = Finder::new(&turn.0[4..12]).into_owned();
        self.volumes.iter().rev().map(move |volume| {
            let offsets = volume.search(&middle)?;
            let contents = if offsets.is_empty() { &[] } else { volume.contents()? };
            let page_at = |offset| contents[..contents.partition_point(|(_, start)| *start <= offset)].last();
            Ok(offsets.into_iter().filter_map(page_at).map(|(first, _)| *first).collect())
        })
    }

    fn read_on(&self, frames: &mut Option<Frames>, seq: Seq) -> Result<Page, LogError> {
        let volume = self.volumes[..self.volumes.partition_point(|volume| volume.first <= seq)].last();
        let missing = |path: &Path| LogError::Damaged(format!("event {seq} is not in {}", path.display()));
        let volume = volume.ok_or_else(|| missing(&self.folder))?;
        let frames = match frames {
            Some(frames) if seq != volume.first => frames,
            _ => frames.insert(volume.frames_from(seq, self.format)?),
        };
        let Frame::Whole(payload) = frames.next_frame()? else { return Err(missing(&volume.path)) };
        Some(frames.decode(&payload)?)
            .filter(|it| it.record(seq).is_some())
            .ok_or_else(|| missing(&volume.path))
    }
}

impl Volume {
    fn frames_from(&self, seq: Seq, format: Format) -> Result<Frames, LogError> {
        let mut frames = Frames::open(&self.path)?;
        if frames.format != format {
            return Err(LogError::Damaged(format!("{} belongs to another log", self.path.display())));
        }
        if seq > self.first {
            let contents = self.contents()?;
            let page = contents[..contents.partition_point(|(first, _)| *first <= seq)].last();
            page.map_or(Ok(()), |(_, offset)| frames.seek(*offset))?;
        }
        Ok(frames)
    }

    /// It ends where the frames stop making sense, as they do in the tail that a crash leaves.
    fn contents(&self) -> Result<&[(Seq, u64)], LogError> {
        if let Some(contents) = self.contents.get() {
            return Ok(contents);
        }
        let (mut frames, mut contents) = (Frames::open(&self.path)?, Vec::new());
        let (mut offset, mut previous) = (frames.offset, Seq::ZERO);
        while let Some(first) = frames.skim()?.filter(|first| *first > previous) {
            contents.push((first, offset));
            (offset, previous) = (frames.offset, first);
        }
        Ok(self.contents.get_or_init(|| contents))
    }

    fn search(&self, finder: &Finder) -> Result<Vec<u64>, LogError> {
        let file = File::open(&self.path).at(&self.path)?;
        let (mut chunk, mut offsets) = (vec![0; SEARCH_CHUNK_BYTES + finder.needle().len() - 1], Vec::new());
        for start in (0..file.metadata().at(&self.path)?.len()).step_by(SEARCH_CHUNK_BYTES) {
            let read = file.read_at(&mut chunk, start).at(&self.path)?;
            offsets.extend(finder.find_iter(&chunk[..read]).map(|at| start + at as u64));
        }
        Ok(offsets)
    }
}
