//! Each container finds its packets in the bytes that have come so far.
//!
//! In the functions that look at a stream's front, `None` means that more bytes are needed.

mod flac;
pub mod mp4;
mod mp4_index;
mod mpeg;
mod ogg;
pub mod wav;
mod webm;

use std::time::Duration;

use super::{codec::Encoding, sound::Sound};

pub const CLOSING_TAG_BYTES: u64 = 128;
const NO_SOUND_TRACK: &str = "it has no sound track, and so no audio";
/// Opus counts time at this rate, whatever the recording's was.
const OPUS_CLOCK: u64 = 48_000;

pub trait Container: Send {
    /// Deals with the first thing in the input, which may be empty.
    fn read(&mut self, input: Input, sound: &mut Sound) -> Option<Step>;

    /// A byte was passed over as damage, so what follows is trusted only on good evidence.
    fn stumble(&mut self) {}

    /// An unknown number of bytes is missing before the next input.
    fn skip(&mut self);

    /// Whether the file has promised more than has come.
    fn expects_more(&self) -> bool;

    fn duration(&self, file_bytes: u64, tail: &[u8]) -> Option<Duration>;
}

#[derive(Clone, Copy)]
pub struct Input<'a> {
    pub bytes: &'a [u8],
    pub position: u64,
    pub is_from_disk: bool,
}

pub enum Step {
    /// These bytes are dealt with, even if not all have come.
    Take(u64),
    /// The first byte begins nothing that this container knows.
    Stray,
}

impl Step {
    fn past(bytes: &[u8]) -> Self {
        Self::Take(bytes.len() as u64)
    }
}

pub enum Beginning {
    File(Box<dyn Container>),
    /// An ID3v2 tag of this length, which a file follows.
    Tag(u64),
    Neither,
}

/// For bytes with no header. Only MP3 and AAC frames can be read without one.
pub fn headerless() -> Box<dyn Container> {
    Box::<mpeg::Mpeg>::default()
}

pub fn beginning(bytes: &[u8]) -> Option<Beginning> {
    Some(match bytes.first()? {
        b'R' | b'B' if wav::begins(bytes)? => Beginning::File(Box::<wav::Wav>::default()),
        b'O' if ogg::begins(bytes)? => Beginning::File(Box::<ogg::Ogg>::default()),
        b'f' if flac::begins(bytes)? => Beginning::File(Box::<flac::Flac>::default()),
        0x1A if webm::begins(bytes)? => Beginning::File(Box::<webm::Webm>::default()),
        0x00 if mp4::begins(bytes)? => Beginning::File(Box::<mp4::Mp4>::default()),
        0xFF if mpeg::begins(bytes)? => Beginning::File(headerless()),
        b'I' if has(bytes, 0, b"ID3")? => match array::<7>(bytes, 3)? {
            [2..=4, 0, flags, size @ ..] if flags & 15 == 0 && size.iter().all(|byte| *byte < 128) => {
                let frame = if flags & 16 == 0 { 10 } else { 20 };
                Beginning::Tag(frame + size.iter().fold(0, |sum, byte| sum << 7 | u64::from(*byte)))
            }
            _ => Beginning::Neither,
        },
        _ => Beginning::Neither,
    })
}

/// An ID3v1 tag.
pub fn is_closing_tag(bytes: &[u8]) -> Option<bool> {
    has(bytes, 0, b"TAG")
}

/// Says no at the first byte that differs.
fn has(bytes: &[u8], offset: usize, expected: &[u8]) -> Option<bool> {
    let found = bytes.get(offset..)?;
    match found.iter().zip(expected).all(|(found, expected)| found == expected) {
        true => (found.len() >= expected.len()).then_some(true),
        false => Some(false),
    }
}

fn array<const LENGTH: usize>(bytes: &[u8], offset: usize) -> Option<[u8; LENGTH]> {
    bytes.get(offset..)?.first_chunk().copied()
}

fn big_endian(bytes: &[u8], offset: usize, length: usize) -> Option<u64> {
    Some(bytes.get(offset..)?.get(..length)?.iter().fold(0, |sum, byte| sum << 8 | u64::from(*byte)))
}

fn little_endian(bytes: &[u8], offset: usize, length: usize) -> Option<u64> {
    Some(bytes.get(offset..)?.get(..length)?.iter().rfold(0, |sum, byte| sum << 8 | u64::from(*byte)))
}

fn time(ticks: u64, per_second: u64) -> Option<Duration> {
    Duration::try_from_secs_f64(ticks as f64 / per_second as f64).ok()
}

/// From an Ogg `OpusHead`, which WebM uses too: the encoding and its lead-in.
fn opus_head(head: &[u8]) -> Option<(Encoding, Duration)> {
    let encoding = Encoding::Opus(head.strip_prefix(b"OpusHead")?.into());
    Some((encoding, time(little_endian(head, 10, 2)?, OPUS_CLOCK)?))
}

/// Whether it could name a chunk of a WAV file or a box of an MP4 file.
fn is_name(name: [u8; 4]) -> bool {
    name.iter().all(|byte| byte.is_ascii_graphic() || *byte == b' ')
}
