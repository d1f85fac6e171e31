//! Where a WAV file's samples are. The library believes the stated lengths, which a recorder that streams or
//! dies gets wrong, and it does not know RF64. So it is shown only the format and the samples.

use std::time::Duration;

use super::{
    input::Input,
    marks::{array, has},
    reading::Ending,
};
use crate::limits::{PACKET_BYTES, STRAY_BYTES};

/// What shows where samples begin, after a gap.
const ALIGNING_BYTES: usize = 2048;
/// The library wants a loudspeaker for each channel, and the format names only so many.
const LOUDSPEAKERS: usize = 18;

pub struct Wave {
    /// The `fmt ` chunk.
    format: Vec<u8>,
    /// The real number, if the library is told of only one.
    pub hidden_channels: Option<usize>,
    block_bytes: usize,
    sample_bytes: usize,
    is_float: bool,
    frames_per_block: usize,
    rate: u32,
    /// Unknown if the recorder streamed or died.
    pub samples_end: Option<u64>,
    pub file_end: u64,
}

impl Wave {
    /// Takes the input up to the first sample.
    pub fn read(input: &mut Input) -> Option<Self> {
        let number = |bytes: &[u8], offset| array(bytes, offset).map(u32::from_le_bytes);
        let (start, mut long_length, mut format) = (input.position, None, Vec::new());
        let file_end = start + 8 + u64::from(number(input.unread(), 4)?);
        input.pass(12);
        let length = loop {
            let (name, length) = input.decide(|bytes| array::<4>(bytes, 0).zip(number(bytes, 4)))?;
            let whole = 8 + length as usize;
            match &name {
                b"data" => break length,
                b"fmt " if whole <= PACKET_BYTES => {
                    format = input.decide(|bytes| bytes.get(..whole).map(Vec::from))?
                }
                b"ds64" => long_length = Some(u64::from_le_bytes(input.decide(|bytes| array(bytes, 16))?)),
                // The padding of a chunk of odd length, which not every writer adds.
                [0, ..] if (input.position - start) % 2 == 1 => {
                    input.pass(1);
                    continue;
                }
                _ if !name.iter().all(|byte| (b' '..=b'~').contains(byte)) => return None,
                _ => {}
            }
            input.pass(whole);
        };
        input.pass(8);
        let is_empty = length == 0 && input.decide(|bytes| has(bytes, 0, b"LIST"))?;
        // What recorders write in place of a length that they do not know yet.
        let is_unknown = matches!(length, 0 | 0x7FFF_0000..=0x8000_0000 | 0xFFFF_0000..) && !is_empty;
        let length = if is_unknown { long_length.filter(|length| *length > 0) } else { Some(length.into()) };
        let short = |offset| array(&format, offset).map(u16::from_le_bytes).map(usize::from);
        let (channels, bits) = (short(10)?, short(22)?);
        let hidden_channels = (channels > LOUDSPEAKERS && bits >= 8).then_some(channels);
        Some(Self {
            block_bytes: short(20)?.max(bits / 8 * channels).max(1),
            sample_bytes: bits / 8,
            is_float: short(8)? == 3 || short(32) == Some(3),
            frames_per_block: if bits < 8 { short(26)? } else { 1 },
            rate: number(&format, 12)?,
            samples_end: length.and_then(|length| input.position.checked_add(length)),
            file_end,
            format: if hidden_channels.is_some() { as_mono(format, bits / 8) } else { format },
            hidden_channels,
        })
    }

    /// For a file with just so many bytes of samples.
    pub fn header(&self, bytes: usize) -> Vec<u8> {
        let (padding, length) = (&[0][..self.format.len() % 2], u32::try_from(bytes).unwrap_or(u32::MAX));
        [b"RIFF\xFF\xFF\xFF\xFFWAVE", &*self.format, padding, b"data", &length.to_le_bytes()].concat()
    }

    /// How many of the unread bytes are whole blocks of samples.
    pub fn ready(&self, position: u64, unread: &[u8]) -> usize {
        let left = self.samples_end.map_or(u64::MAX, |end| end.saturating_sub(position));
        left.min(unread.len() as u64) as usize / self.block_bytes * self.block_bytes
    }

    pub fn has_ended(&self, position: u64) -> bool {
        self.samples_end.is_some_and(|end| position + self.block_bytes as u64 > end)
    }

    pub fn ending(&self, position: u64) -> Ending {
        match self.samples_end {
            None => Ending::Open,
            Some(_) if self.has_ended(position) => Ending::Finished,
            Some(_) => Ending::CutShort,
        }
    }

    /// A few bytes after the stated end are junk. More are sound: the recorder died after it last wrote the length.
    pub fn goes_on(&self, position: u64, bytes: &[u8]) -> Option<bool> {
        let is_at_end = self.samples_end == Some(position) && self.file_end <= position;
        Some(is_at_end && !matches!(&bytes.get(..STRAY_BYTES)?[..4], b"LIST" | b"id3 "))
    }

    pub fn duration(&self, position: u64, file_bytes: u64) -> Option<Duration> {
        let bytes = self.samples_end.unwrap_or(file_bytes).min(file_bytes).checked_sub(position)?;
        let frames = (bytes / self.block_bytes as u64).saturating_mul(self.frames_per_block as u64);
        Duration::from_secs(frames).checked_div(self.rate)
    }

    /// Where the first sample begins after a gap, judged by its top byte. The channel does not matter, since
    /// they are mixed. Compressed blocks cannot be found so.
    pub fn alignment(&self, bytes: &[u8]) -> Option<Option<usize>> {
        let (bytes, width) = (bytes.get(..ALIGNING_BYTES)?, self.sample_bytes);
        let oddness = |offset: &usize| {
            let tops = || bytes[*offset..].chunks_exact(width).map(|sample| sample[width - 1] as i8);
            match self.is_float {
                // The top of the exponent, for anything from full scale down to far below hearing.
                true => tops().filter(|top| !matches!(top & 0x7F, 0x30..=0x3F)).count(),
                // The low bytes of a sample that was widened never change, and are not its top.
                false if width > 2 && tops().all(|top| top == 0) => usize::MAX,
                false => tops().map(|top| usize::from(top.unsigned_abs())).sum(),
            }
        };
        let is_silent = width > 1 && bytes[..ALIGNING_BYTES / 2].iter().all(|byte| *byte == 0);
        Some(if is_silent { None } else { (0..width.min(8)).min_by_key(oddness) })
    }
}

/// Rewrites the number of channels, the size of a block and, if the format has them, the loudspeakers.
fn as_mono(mut format: Vec<u8>, sample_bytes: usize) -> Vec<u8> {
    for (offset, value) in [(10, 1), (20, sample_bytes as u16), (28, 1), (30, 0)] {
        if let Some(field) = format.get_mut(offset..offset + 2) {
            field.copy_from_slice(&value.to_le_bytes());
        }
    }
    format
}
