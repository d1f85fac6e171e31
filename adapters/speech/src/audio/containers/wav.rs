//! WAV and RF64.

use std::time::Duration;

use cos_engine::ports::speech::SAMPLES_PER_SECOND;
use symphonia_core::codecs::audio::well_known::*;

use super::{
    Beginning, Container, Input, Step, array, beginning, has, is_closing_tag, is_name, little_endian, time,
};
use crate::{
    audio::{
        codec::{Encoding, Pcm},
        sound::Sound,
    },
    limits::{PACKET_BYTES, STRAY_BYTES},
};

const STEP_BYTES: usize = 64 * 1024;
/// Frames that show where samples begin, after a gap.
const ALIGNING_FRAMES: usize = 256;

/// One 16 kHz mono WAV file.
pub fn wav(samples: &[i16]) -> Vec<u8> {
    let rate = SAMPLES_PER_SECOND as u32;
    let length = u32::try_from(2 * samples.len()).unwrap_or(u32::MAX);
    let mut file = [
        b"RIFF".as_slice(),
        &length.saturating_add(36).to_le_bytes(),
        b"WAVEfmt \x10\0\0\0\x01\0\x01\0",
        &rate.to_le_bytes(),
        &(2 * rate).to_le_bytes(),
        b"\x02\0\x10\0data",
        &length.to_le_bytes(),
    ]
    .concat();
    file.extend(samples.iter().flat_map(|sample| sample.to_le_bytes()));
    file
}

pub fn begins(bytes: &[u8]) -> Option<bool> {
    Some(
        (has(bytes, 0, b"RIFF")? || has(bytes, 0, b"RF64")? || has(bytes, 0, b"BW64")?)
            && has(bytes, 8, b"WAVE")?,
    )
}

#[derive(Default)]
pub struct Wav {
    place: Place,
    format: Option<Format>,
    file_end: u64,
    /// The length of the samples, from an RF64 header.
    long_length: Option<u64>,
    data_start: u64,
    /// Unknown if the recorder streamed or died.
    data_end: Option<u64>,
}

#[derive(Default, PartialEq)]
enum Place {
    #[default]
    Header,
    Samples,
    SomewhereInSamples,
    Trailer,
    Lost,
}

struct Format {
    encoding: Encoding,
    block_bytes: usize,
    bytes_per_second: u64,
}

impl Container for Wav {
    fn read(&mut self, input: Input, sound: &mut Sound) -> Option<Step> {
        match self.place {
            Place::Header => self.header(input, sound),
            Place::Samples => self.samples(input, sound),
            Place::SomewhereInSamples => self.align(input.bytes, sound),
            Place::Trailer => self.trailer(input, sound),
            Place::Lost => Some(Step::Stray),
        }
    }

    fn skip(&mut self) {
        let is_pcm = matches!(self.format, Some(Format { encoding: Encoding::Pcm(_), .. }));
        let is_within = matches!(self.place, Place::Samples | Place::SomewhereInSamples);
        self.place = if is_pcm && is_within { Place::SomewhereInSamples } else { Place::Lost };
        self.data_end = None;
    }

    fn expects_more(&self) -> bool {
        self.place == Place::Samples && self.data_end.is_some()
    }

    fn duration(&self, file_bytes: u64, _: &[u8]) -> Option<Duration> {
        let end = self.data_end.unwrap_or(file_bytes).min(file_bytes);
        time(end.checked_sub(self.data_start)?, self.format.as_ref()?.bytes_per_second)
    }
}

impl Wav {
    fn header(&mut self, Input { bytes, position, .. }: Input, sound: &mut Sound) -> Option<Step> {
        let (name, length) = (array(bytes, 0)?, little_endian(bytes, 4, 4)?);
        match &name {
            _ if position == 0 => {
                self.file_end = 8 + length;
                return Some(Step::Take(12));
            }
            b"fmt " if length <= PACKET_BYTES as u64 => {
                self.format = Format::parse(bytes.get(8..8 + length as usize)?);
            }
            b"ds64" => {
                self.file_end = little_endian(bytes, 8, 8)?.saturating_add(8);
                self.long_length = Some(little_endian(bytes, 16, 8)?).filter(|length| *length > 0);
            }
            b"data" => {
                let is_empty = length == 0 && has(bytes, 8, b"LIST")?;
                // What recorders write in place of a length that they do not know yet.
                let is_unknown = matches!(length, 0 | 0x7FFF_0000..=0x8000_0000 | 0xFFFF_0000..) && !is_empty;
                let length = if is_unknown { self.long_length } else { Some(length) };
                self.data_start = position + 8;
                self.data_end = length.and_then(|length| self.data_start.checked_add(length));
                self.open(sound);
                return Some(Step::Take(8));
            }
            // The padding of a chunk of odd length, which not every writer adds.
            [0, ..] if position % 2 == 1 => return Some(Step::Take(1)),
            _ if !is_name(name) => return Some(Step::Stray),
            _ => {}
        }
        Some(Step::Take(8 + length))
    }

    fn open(&mut self, sound: &mut Sound) {
        sound.open(self.format.as_ref().map(|format| format.encoding.clone()), Duration::ZERO);
        self.place = if sound.is_open() { Place::Samples } else { Place::Lost };
    }

    fn samples(&mut self, Input { bytes, position, .. }: Input, sound: &mut Sound) -> Option<Step> {
        let Format { encoding, block_bytes, .. } = self.format.as_ref()?;
        let left = self.data_end.map_or(u64::MAX, |end| end.saturating_sub(position));
        if left < *block_bytes as u64 {
            sound.close();
            self.place = Place::Trailer;
            return Some(Step::Take(left + (position + left) % 2));
        }
        let most = if matches!(encoding, Encoding::Pcm(_)) { STEP_BYTES } else { *block_bytes };
        let length = left.min(most.min(bytes.len()) as u64) as usize / block_bytes * block_bytes;
        let packet = Some(&bytes[..length]).filter(|packet| !packet.is_empty())?;
        sound.play(packet);
        Some(Step::past(packet))
    }

    fn trailer(&mut self, Input { bytes, position, is_from_disk }: Input, sound: &mut Sound) -> Option<Step> {
        let is_foreign = !matches!(beginning(bytes)?, Beginning::Neither) || is_closing_tag(bytes)?;
        if is_foreign || position >= self.file_end && !is_from_disk {
            return Some(Step::Stray);
        }
        let (name, length) = (array::<4>(bytes, 0)?, little_endian(bytes, 4, 4)?);
        if is_name(name) && (position + 8 + length <= self.file_end || matches!(&name, b"LIST" | b"id3 ")) {
            return Some(Step::Take(8 + length + length % 2));
        }
        // A few bytes are junk. More are sound: the recorder died after it last wrote the length, or that overflowed.
        bytes.get(STRAY_BYTES)?;
        self.data_end = None;
        self.open(sound);
        let (read, block_bytes) = (position - self.data_start, self.format.as_ref()?.block_bytes);
        Some(Step::Take(read.next_multiple_of(block_bytes as u64) - read))
    }

    /// Finds where samples begin. It does not matter which channel comes first, since they are mixed.
    fn align(&mut self, bytes: &[u8], sound: &mut Sound) -> Option<Step> {
        let Some(Format { encoding: Encoding::Pcm(pcm), block_bytes, .. }) = self.format else {
            return Some(Step::Stray);
        };
        let width = block_bytes / usize::from(pcm.channels);
        let bytes = bytes.get(..ALIGNING_FRAMES * block_bytes)?;
        let first_half = &bytes[..bytes.len() / 2];
        if width > 1 && first_half.iter().all(|byte| *byte == 0) {
            sound.play(first_half);
            return Some(Step::past(first_half));
        }
        self.place = Place::Samples;
        let offset =
            (0..width).min_by_key(|offset| oddness(&bytes[*offset..], pcm.id == CODEC_ID_PCM_F32LE, width));
        Some(Step::Take(offset.unwrap_or(0) as u64))
    }
}

/// How unlike sound these bytes are, if a sample begins with the first.
fn oddness(bytes: &[u8], is_single_float: bool, width: usize) -> u64 {
    let tops = || bytes.chunks_exact(width).map(|sample| sample[width - 1] as i8);
    if is_single_float || width == 8 {
        // The top of the exponent, for anything from full scale down to far below hearing.
        return tops().filter(|top| !matches!(top & 0x7F, 0x30..=0x3F)).count() as u64;
    }
    // The low bytes of a sample that was widened never change, and are not its top.
    if width > 2 && tops().all(|top| top == 0) {
        return u64::MAX;
    }
    tops().map(|top| u64::from(top.unsigned_abs())).sum()
}

impl Format {
    fn parse(chunk: &[u8]) -> Option<Self> {
        const EXTENSIBLE: u16 = 0xFFFE;
        let short = |offset| array(chunk, offset).map(u16::from_le_bytes);
        let tag = if short(0)? == EXTENSIBLE { short(24)? } else { short(0)? };
        let (channels, rate) = (short(2)?, u32::from_le_bytes(array(chunk, 4)?));
        let stated_block = usize::from(short(12)?);
        // The stated block is wider than the bits for 24 in 32, and narrower only by a writer's mistake.
        let width = usize::from(short(14)?.div_ceil(8)).max(stated_block.checked_div(channels.into())?);
        let encoding = match tag {
            1 | 3 => Encoding::pcm(tag == 3, width, rate, channels)?,
            6 if width == 1 => Encoding::Pcm(Pcm { id: CODEC_ID_PCM_ALAW, rate, channels }),
            7 if width == 1 => Encoding::Pcm(Pcm { id: CODEC_ID_PCM_MULAW, rate, channels }),
            2 | 0x11 if stated_block > 0 => {
                let id = if tag == 2 { CODEC_ID_ADPCM_MS } else { CODEC_ID_ADPCM_IMA_WAV };
                let frames_per_block = short(18)?;
                let bytes_per_second =
                    (stated_block as u64 * u64::from(rate)).checked_div(frames_per_block.into())?;
                let encoding = Encoding::Adpcm { id, rate, channels, frames_per_block };
                return Some(Self { encoding, block_bytes: stated_block, bytes_per_second });
            }
            _ => return None,
        };
        let block_bytes = width * usize::from(channels);
        Some(Self { encoding, block_bytes, bytes_per_second: block_bytes as u64 * u64::from(rate) })
    }
}
