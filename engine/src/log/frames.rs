//! An archive file: checksummed frames, of which the first says which log the pages after it belong to.

use std::{
    fs::File,
    io::{self, BufReader, Read, Seek, SeekFrom, Write},
    path::{Path, PathBuf},
};

use super::{
    error::{At, LogError},
    format::Format,
};
use crate::{ids::Seq, limits, record::Page};

pub(super) const MAGIC: &[u8; 8] = b"cos log\n";
pub const FRAME_HEADER_BYTES: u64 = 8;

/// Gives the number of bytes written.
pub fn write_start(to: &mut impl Write, format: &Format) -> io::Result<u64> {
    to.write_all(MAGIC)?;
    Ok(MAGIC.len() as u64 + write_frame(to, format.to_string().as_bytes())?)
}

/// Gives the number of bytes written.
pub fn write_frame(to: &mut impl Write, payload: &[u8]) -> io::Result<u64> {
    let length = u32::try_from(payload.len()).map_err(io::Error::other)?.to_le_bytes();
    to.write_all(&length)?;
    to.write_all(&checksum(length, payload).to_le_bytes())?;
    to.write_all(payload)?;
    Ok(FRAME_HEADER_BYTES + payload.len() as u64)
}

/// It covers the length, so that the zeros a power cut leaves are not an empty frame.
pub(super) fn checksum(length: [u8; 4], payload: &[u8]) -> u32 {
    let mut hasher = crc32fast::Hasher::new();
    hasher.update(&length);
    hasher.update(payload);
    hasher.finalize()
}

pub enum Frame {
    Whole(Vec<u8>),
    /// The file ends inside it, or its checksum is wrong.
    Broken,
    End,
}

pub struct Frames<R = BufReader<File>> {
    from: R,
    pub path: PathBuf,
    pub format: Format,
    /// Where the last whole frame ends.
    pub offset: u64,
}

impl Frames {
    pub fn open(path: &Path) -> Result<Self, LogError> {
        Self::new(BufReader::with_capacity(1 << 16, File::open(path).at(path)?), path)
    }

    /// `offset` is where a frame starts.
    pub fn seek(&mut self, offset: u64) -> Result<(), LogError> {
        self.offset = self.from.seek(SeekFrom::Start(offset)).at(&self.path)?;
        Ok(())
    }

    /// Passes over a frame without checking it, and gives the first record that its page claims to hold.
    pub fn skim(&mut self) -> Result<Option<Seq>, LogError> {
        let mut start = [0; FRAME_HEADER_BYTES as usize + Page::OUTLINE_BYTES];
        match self.from.read_exact(&mut start) {
            Err(error) if error.kind() == io::ErrorKind::UnexpectedEof => return Ok(None),
            other => other.at(&self.path)?,
        }
        let [a, b, c, d, _, _, _, _, page @ ..] = start;
        let length = u32::from_le_bytes([a, b, c, d]);
        self.from.seek_relative(i64::from(length) - page.len() as i64).at(&self.path)?;
        self.offset += FRAME_HEADER_BYTES + u64::from(length);
        Ok(Page::outline(&page).ok().map(|(first, _)| first))
    }
}

impl<R: Read> Frames<R> {
    pub fn new(mut from: R, path: &Path) -> Result<Self, LogError> {
        let start = read_up_to(&mut from, MAGIC.len()).at(path)?;
        match read_frame(&mut from).at(path)? {
            Frame::Whole(text) if start == MAGIC => {
                let offset = (MAGIC.len() + text.len()) as u64 + FRAME_HEADER_BYTES;
                Ok(Self { from, path: path.to_owned(), format: Format::parse(&text, path)?, offset })
            }
            _ => Err(LogError::Damaged(format!("{} does not start as an archive file", path.display()))),
        }
    }

    pub fn next_frame(&mut self) -> Result<Frame, LogError> {
        let frame = read_frame(&mut self.from).at(&self.path)?;
        if let Frame::Whole(payload) = &frame {
            self.offset += FRAME_HEADER_BYTES + payload.len() as u64;
        }
        Ok(frame)
    }

    pub fn decode(&self, payload: &[u8]) -> Result<Page, LogError> {
        Page::decode(payload).map_err(|cause| {
            LogError::Damaged(format!("a page in {} cannot be read ({cause})", self.path.display()))
        })
    }
}

pub fn read_frame(from: &mut impl Read) -> io::Result<Frame> {
    let header = read_up_to(from, FRAME_HEADER_BYTES as usize)?;
    let ([length, expected], []) = header.as_chunks::<4>() else {
        return Ok(if header.is_empty() { Frame::End } else { Frame::Broken });
    };
    let size = u32::from_le_bytes(*length) as usize;
    if size > limits::DECODE_BYTES {
        return Ok(Frame::Broken);
    }
    let payload = read_up_to(from, size)?;
    let is_whole = payload.len() == size && checksum(*length, &payload) == u32::from_le_bytes(*expected);
    Ok(if is_whole { Frame::Whole(payload) } else { Frame::Broken })
}

fn read_up_to(from: &mut impl Read, size: usize) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::with_capacity(size.min(1 << 16));
    from.take(size as u64).read_to_end(&mut bytes)?;
    Ok(bytes)
}
