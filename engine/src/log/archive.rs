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
};
use crate::{
    ids::{Hash, Seq},
    limits,
    record::chain_start,
};

const EXTENSION: &str = "coslog";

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
}

impl ArchiveEnd {
    pub fn find(folder: &Path, format: &Format) -> Result<Self, LogError> {
        let mut end = Self { seq: Seq::ZERO, chain: chain_start(format.log), file: None };
        for path in archive_files(folder)?.into_iter().rev() {
            let mut frames = Frames::open(&path)?;
            if frames.format != *format {
                return Err(LogError::Damaged(format!("{} belongs to another log", path.display())));
            }
            let mut last = None;
            while let Frame::Whole(payload) = frames.next_frame()? {
                last = Some(payload);
            }
            end.file.get_or_insert((path, frames.offset));
            if let Some(payload) = last {
                let page = frames.decode(&payload)?;
                return Ok(Self { seq: page.last(), chain: page.chain, ..end });
            }
        }
        Ok(end)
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
    /// Goes on from `end`, cutting off the half-written frame that a crash may have left after it.
    pub fn resume(folder: &Path, format: Format, end: ArchiveEnd) -> Result<Self, LogError> {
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
        let path = self.folder.join(format!("{:020}.{EXTENSION}", self.last.next().0));
        let mut start = Vec::new();
        self.file_bytes = frames::write_start(&mut start, &self.format).at(&path)?;
        files::write_atomically(&path, &start)?;
        Ok(BufWriter::with_capacity(1 << 16, File::options().append(true).open(&path).at(&path)?))
    }
}
