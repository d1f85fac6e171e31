//! The second copy: a folder of append-only files, each named after its first record.

use std::{
    fs::{self, File},
    io::{BufWriter, Write},
    path::{Path, PathBuf},
};

use super::{
    error::{At, LogError},
    files,
    format::Format,
    frames::{self, Frame, Frames},
    pages::Pages,
};
use crate::{
    ids::{Hash, Seq},
    limits,
    record::chain_start,
};

const EXTENSION: &str = "coslog";

pub fn file_name(first: Seq) -> String {
    format!("{:020}.{EXTENSION}", first.0)
}

/// The archive's files, oldest first.
pub fn archive_files(folder: &Path) -> Result<Vec<PathBuf>, LogError> {
    let entries = files::if_present(fs::read_dir(folder)).at(folder)?.into_iter().flatten();
    let mut paths = entries.map(|entry| Ok(entry.at(folder)?.path())).collect::<Result<Vec<_>, _>>()?;
    paths.retain(|path| path.extension().is_some_and(|extension| extension == EXTENSION));
    paths.sort();
    Ok(paths)
}

/// Where an archive's whole frames end. Finding it changes nothing.
pub struct ArchiveEnd {
    pub seq: Seq,
    pub chain: Hash,
    file: Option<(PathBuf, u64)>,
    /// What the last file holds from its first broken frame on.
    loose_bytes: u64,
}

impl ArchiveEnd {
    fn start(format: &Format) -> Self {
        Self { seq: Seq::ZERO, chain: chain_start(format.log), file: None, loose_bytes: 0 }
    }

    pub fn find(folder: &Path, format: &Format) -> Result<Self, LogError> {
        let mut end = Self::start(format);
        for path in archive_files(folder)?.into_iter().rev() {
            let mut frames = Frames::open(&path)?;
            if frames.format != *format {
                return Err(LogError::Damaged(format!("{} belongs to another log", path.display())));
            }
            let mut last = None;
            while let Frame::Whole(payload) = frames.next_frame()? {
                last = Some(payload);
            }
            let loose_bytes = fs::metadata(&path).at(&path)?.len().saturating_sub(frames.offset);
            if end.file.is_none() {
                (end.file, end.loose_bytes) = (Some((path, frames.offset)), loose_bytes);
            } else if loose_bytes > 0 {
                return Err(LogError::Damaged(format!("{} has a broken frame", path.display())));
            }
            if let Some(payload) = last {
                let page = frames.decode(&payload)?;
                return Ok(Self { seq: page.last(), chain: page.chain, ..end });
            }
        }
        Ok(end)
    }

    /// A page is durable in sled before the archive gets any of it. So the loose bytes are either
    /// pages that sled can give again, or the only trace of events that it has lost.
    pub(super) fn check_loose_bytes(&self, pages: &Pages, last: Seq) -> Result<(), LogError> {
        let (mut seq, mut chain, mut owed) = (self.seq, self.chain, self.loose_bytes);
        let mut pages = pages.between(seq, last);
        while owed > 0 {
            let page =
                pages.next().transpose()?.filter(|page| page.follows(seq, chain)).ok_or_else(|| {
                    LogError::Damaged(format!(
                        "its archive is broken, and holds more than it does after event {seq}"
                    ))
                })?;
            owed = owed.saturating_sub(frames::FRAME_HEADER_BYTES + page.encode().len() as u64);
            (seq, chain) = (page.last(), page.chain);
        }
        Ok(())
    }
}

pub struct Archive {
    folder: PathBuf,
    format: Format,
    file: Option<BufWriter<File>>,
    file_bytes: u64,
    last: Seq,
}

impl Archive {
    /// Starts one in a folder that has none.
    pub fn create(folder: &Path, format: Format) -> Result<Self, LogError> {
        Self::resume(folder, format, ArchiveEnd::start(&format))
    }

    /// Goes on from `end`, cutting off its loose bytes, which must have been checked.
    pub(super) fn resume(folder: &Path, format: Format, end: ArchiveEnd) -> Result<Self, LogError> {
        files::create_folder(folder)?;
        let mut archive =
            Self { folder: folder.to_owned(), format, file: None, file_bytes: 0, last: end.seq };
        if let Some((path, whole_bytes)) = end.file {
            let file = File::options().append(true).open(&path).at(&path)?;
            file.set_len(whole_bytes).at(&path)?;
            (archive.file, archive.file_bytes) = (Some(BufWriter::with_capacity(1 << 16, file)), whole_bytes);
        }
        Ok(archive)
    }

    pub fn last(&self) -> Seq {
        self.last
    }

    /// `bytes` is the encoded page that follows. It is not durable before [`Self::sync`].
    pub fn put(&mut self, last: Seq, bytes: &[u8]) -> Result<(), LogError> {
        if self.file_bytes >= limits::ARCHIVE_FILE_BYTES {
            self.sync()?;
            self.file = None;
        }
        let file = match self.file.take() {
            Some(file) => file,
            None => self.start_file()?,
        };
        self.file_bytes += frames::write_frame(self.file.insert(file), bytes).at(&self.folder)?;
        self.last = last;
        Ok(())
    }

    pub fn sync(&mut self) -> Result<(), LogError> {
        let Some(file) = &mut self.file else { return Ok(()) };
        file.flush().and_then(|()| file.get_ref().sync_data()).at(&self.folder)
    }

    fn start_file(&mut self) -> Result<BufWriter<File>, LogError> {
        let path = self.folder.join(file_name(self.last.next()));
        let mut start = Vec::new();
        self.file_bytes = frames::write_start(&mut start, &self.format).at(&path)?;
        files::write_atomically(&path, &start)?;
        Ok(BufWriter::with_capacity(1 << 16, File::options().append(true).open(&path).at(&path)?))
    }
}
