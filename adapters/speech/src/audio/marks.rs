//! The marks by which a file begins, and those at which its reader can begin again. The library's probe
//! cannot do this: it waits for more bytes than a chunk may have, and finds MP3 frames in any slice.
//!
//! In these functions, `None` means that more bytes are needed.

use std::io::Cursor;

use symphonia::{
    core::{
        errors::Result,
        formats::{FormatOptions, FormatReader},
        io::{MediaSource, MediaSourceStream},
    },
    default::formats::*,
};

use super::contained;

const CLUSTER: &[u8] = b"\x1F\x43\xB6\x75";
const BLOCK: u8 = 0xA3;
/// So many frames must follow each other before bytes out of nowhere are taken for sound.
const CONVINCING_FRAMES: usize = 3;
const CONVINCING_BYTES: usize = 8 * 1024;

#[derive(Clone, Copy, PartialEq)]
pub enum Format {
    Adts,
    Aiff,
    Caf,
    Flac,
    Mp3,
    Mp4,
    Ogg,
    Wav,
    Webm,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Mark {
    File(Format),
    /// An ID3 tag of this length.
    Tag(usize),
    /// More of the file before.
    Foothold,
    Stray,
}

pub fn beginning(bytes: &[u8]) -> Option<Mark> {
    let has = |offset, expected: &[u8]| has(bytes, offset, expected);
    Some(Mark::File(match bytes.first()? {
        b'R' | b'B' if (has(0, b"RIFF")? || has(0, b"RF64")? || has(0, b"BW64")?) && has(8, b"WAVE")? => {
            Format::Wav
        }
        b'F' if has(0, b"FORM")? && has(8, b"AIF")? => Format::Aiff,
        b'c' if has(0, b"caff\0\x01")? => Format::Caf,
        b'O' if has(0, b"OggS\0\x02")? => Format::Ogg,
        b'f' if has(0, b"fLaC")? && has(5, b"\0\0\x22")? => Format::Flac,
        0x1A if has(1, b"\x45\xDF\xA3")? && has(5 + bytes.get(4)?.leading_zeros() as usize, b"\x42")? => {
            Format::Webm
        }
        0x00 if has(0, &[0; 3])? && has(4, b"ftyp")? => Format::Mp4,
        // A bare frame could be any slice, so only the summary that an encoder writes first is a beginning.
        0xFF if bytes.get(1)? & 0xE6 == 0xE2 && is_summary(bytes)? => Format::Mp3,
        b'I' if has(0, b"ID3")? => return tag(bytes),
        _ => return Some(Mark::Stray),
    }))
}

fn is_summary(bytes: &[u8]) -> Option<bool> {
    let body = 6 + bytes.get(6..37)?.iter().take_while(|byte| **byte == 0).count();
    Some(has(bytes, body, b"Xing")? || has(bytes, body, b"Info")?)
}

fn tag(bytes: &[u8]) -> Option<Mark> {
    Some(match array::<7>(bytes, 3)? {
        [2..=4, 0, flags, size @ ..] if flags & 15 == 0 && size.is_ascii() => {
            let frame = if flags & 16 == 0 { 10 } else { 20 };
            Mark::Tag(frame + size.iter().fold(0, |sum, byte| sum << 7 | usize::from(*byte)))
        }
        _ => Mark::Stray,
    })
}

/// Whether the bytes after a packet are the index with which WebM or fragmented MP4 may end.
pub fn is_closing_index(bytes: &[u8]) -> bool {
    bytes.windows(4).take(32).any(|name| matches!(name, b"\x1C\x53\xBB\x6B" | b"mfra"))
}

/// MP3 and AAC frames, which need no header.
pub fn bare_frames(bytes: &[u8]) -> Option<Mark> {
    let format = match bytes.first()? {
        0xFF if bytes.get(1)? & 0xF6 == 0xF0 => Format::Adts,
        0xFF if bytes.get(1)? & 0xE6 == 0xE2 => Format::Mp3,
        _ => return Some(Mark::Stray),
    };
    let front = &bytes[..bytes.len().min(CONVINCING_BYTES)];
    let are_in_step = || {
        let (mut reader, mut rest) = (format.reader(Cursor::new(front)).ok()?, front);
        for _ in 0..CONVINCING_FRAMES {
            let packet = reader.next_packet().ok()??.data;
            match find(rest, &packet).filter(|at| *at <= format.framing() && rest.starts_with(&front[..2])) {
                Some(at) => rest = &rest[at + packet.len()..],
                None => return Some(false),
            }
        }
        Some(true)
    };
    let verdict = contained(are_in_step).flatten().or((front.len() == CONVINCING_BYTES).then_some(false))?;
    Some(if verdict { Mark::File(format) } else { Mark::Stray })
}

impl Format {
    pub fn reader<'a>(self, source: impl MediaSource + 'a) -> Result<Box<dyn FormatReader + 'a>> {
        let (source, options) =
            (MediaSourceStream::new(Box::new(source), <_>::default()), FormatOptions::default());
        Ok(match self {
            Self::Adts => Box::new(AdtsReader::try_new(source, options)?),
            Self::Aiff => Box::new(AiffReader::try_new(source, options)?),
            Self::Caf => Box::new(CafReader::try_new(source, options)?),
            Self::Flac => Box::new(FlacReader::try_new(source, options)?),
            Self::Mp3 => Box::new(MpaReader::try_new(source, options)?),
            Self::Mp4 => Box::new(IsoMp4Reader::try_new(source, options)?),
            Self::Ogg => Box::new(OggReader::try_new(source, options)?),
            Self::Wav => Box::new(WavReader::try_new(source, options)?),
            Self::Webm => Box::new(MkvReader::try_new(source, options)?),
        })
    }

    /// The most bytes between two packets. The readers pass over damage in silence, so more is how it shows.
    pub fn framing(self) -> usize {
        match self {
            Self::Flac | Self::Mp3 | Self::Wav => 2,
            Self::Adts => 9,
            Self::Webm => 256,
            Self::Ogg => 2 * (27 + 255),
            Self::Aiff | Self::Caf | Self::Mp4 => usize::MAX,
        }
    }

    /// Whether it is a row of frames, with no index or other trailer of its own.
    pub fn is_frames(self) -> bool {
        matches!(self, Self::Adts | Self::Flac | Self::Mp3)
    }

    /// Whether these last bytes are the start of a packet, in the formats that may state no end.
    pub fn is_broken_off(self, rest: &[u8]) -> bool {
        self == Self::Webm && rest.starts_with(&[BLOCK]) || self.is_frames() && rest.starts_with(&[0xFF])
    }

    /// What a new reader needs from a file's first bytes: those before the first foothold.
    pub fn header(self, first: &[u8]) -> Option<Vec<u8>> {
        match self {
            Self::Flac => return Some([b"fLaC\x80", first.get(5..42)?].concat()),
            Self::Mp4 | Self::Ogg | Self::Webm => {}
            _ => return None,
        }
        let may_begin = |at: &usize| self != Self::Webm || first[*at..].starts_with(CLUSTER);
        let is_end = |at: &usize| self.is_foothold(&first[*at..], first) == Some(true);
        let end = (0..first.len()).filter(may_begin).find(is_end).unwrap_or(first.len());
        // An MP4 with sound before its first fragment would play that again.
        (self != Self::Mp4 || find(&first[..end], b"mdat").is_none()).then(|| first[..end].into())
    }

    pub fn is_foothold(self, bytes: &[u8], header: &[u8]) -> Option<bool> {
        let has = |offset, expected: &[u8]| has(bytes, offset, expected);
        Some(match self {
            Self::Flac => has(0, b"\xFF")? && array::<8>(bytes, 0)?[1] & 0xFE == 0xF8,
            Self::Mp4 => {
                has(0, b"\0")? && has(4, b"moof")? && has(12, b"mfhd")? && bytes.get(55).map(|_| true)?
            }
            // A page of the same stream that has a time, as those of its header do not.
            Self::Ogg => {
                has(0, b"OggS\0")?
                    && i64::from_le_bytes(array(bytes, 6)?) > 0
                    && has(14, header.get(14..18)?)?
            }
            Self::Webm if has(0, CLUSTER)? => {
                matches!(bytes.get(5 + bytes.get(4)?.leading_zeros() as usize)?, 0xBF | 0xE7)
            }
            // A browser's cluster lasts up to 30 s, so two blocks in a row will do.
            Self::Webm if has(0, &[BLOCK])? => match array(bytes, 1)? {
                [size @ 0x84..=0xFE, 0x81..=0x84, _, _, 0x80, _] => {
                    has(2 + usize::from(size ^ 0x80), &[BLOCK])?
                }
                [high @ 0x40..0x60, low, 0x81..=0x84, _, _, 0x80] => {
                    has(3 + usize::from(u16::from_be_bytes([high ^ 0x40, low])), &[BLOCK])?
                }
                _ => false,
            },
            _ => false,
        })
    }

    /// What goes between the header and a foothold, and where in the file that foothold then is.
    pub fn bridge(self, header: &[u8], foothold: &[u8]) -> (Vec<u8>, u64) {
        let length = header.len() as u64;
        // Some fragments give their own place in the file, and count from it.
        let place = array(foothold, 48)
            .map(u64::from_be_bytes)
            .filter(|place| (length + 16..1 << 48).contains(place));
        let bridge = match (self, place) {
            (Self::Webm, _) if !foothold.starts_with(CLUSTER) => [CLUSTER, b"\xFF\xE7\x81\0"].concat(),
            (Self::Mp4, Some(place)) if foothold[36..40] == *b"tfhd" && foothold[43] & 1 == 1 => {
                return ([header, b"\0\0\0\x01free", &(place - length).to_be_bytes()].concat(), place);
            }
            _ => Vec::new(),
        };
        ([header, &bridge].concat(), length + bridge.len() as u64)
    }
}

/// Says no at the first byte that differs.
pub fn has(bytes: &[u8], offset: usize, expected: &[u8]) -> Option<bool> {
    let found = bytes.get(offset..)?;
    match found.iter().zip(expected).all(|(found, expected)| found == expected) {
        true => (found.len() >= expected.len()).then_some(true),
        false => Some(false),
    }
}

pub fn array<const LENGTH: usize>(bytes: &[u8], offset: usize) -> Option<[u8; LENGTH]> {
    bytes.get(offset..)?.first_chunk().copied()
}

pub fn find(bytes: &[u8], wanted: &[u8]) -> Option<usize> {
    let first = wanted.first()?;
    bytes.windows(wanted.len()).position(|window| window[0] == *first && window == wanted)
}
