//! MP3, and AAC in ADTS: bare frames, each with a header of its own.

use std::time::Duration;

use super::{Container, Input, Step, array, big_endian, has, time};
use crate::audio::{
    codec::{AAC_RATES, Encoding},
    sound::Sound,
};

/// So many headers must follow each other before bytes out of nowhere are taken for frames.
const CONVINCING_FRAMES: usize = 3;
const DECODER_DELAY_FRAMES: u64 = 529;

/// A bare frame could be any slice, so only the summary that an encoder writes first is a beginning.
pub fn begins(bytes: &[u8]) -> Option<bool> {
    Frame::parse(array(bytes, 0)?).map_or(Some(false), |frame| frame.is_summary(bytes))
}

#[derive(Default)]
pub struct Mpeg {
    shape: Option<Shape>,
    is_in_step: bool,
    /// What the summary promised.
    frames_left: Option<u64>,
    length: Option<Duration>,
    /// For a file with no summary.
    bytes_per_second: u64,
    start: u64,
}

#[derive(Clone, Copy, PartialEq)]
struct Shape {
    is_aac: bool,
    rate: u32,
    channels: u16,
}

struct Frame {
    shape: Shape,
    bytes: usize,
    samples: u64,
    /// Where the packet begins in AAC, and where a summary would in MP3.
    body: usize,
}

impl Container for Mpeg {
    fn read(&mut self, Input { bytes, position, .. }: Input, sound: &mut Sound) -> Option<Step> {
        if !has(bytes, 0, &[0xFF])? {
            return Some(Step::Stray);
        }
        let Some(frame) = Frame::parse(array(bytes, 0)?) else { return Some(Step::Stray) };
        if frame.is_summary(bytes)? {
            self.summary(&frame, bytes.get(..frame.bytes)?, sound);
            return Some(Step::Take(frame.bytes as u64));
        }
        let is_expected = self.is_in_step && self.shape == Some(frame.shape);
        if !is_expected && !frame.is_followed(bytes)? {
            return Some(Step::Stray);
        }
        let whole = bytes.get(..frame.bytes)?;
        if self.shape != Some(frame.shape) || !sound.is_open() {
            let bytes_per_second = frame.bytes as u64 * u64::from(frame.shape.rate) / frame.samples;
            *self = Self { shape: Some(frame.shape), bytes_per_second, start: position, ..Self::default() };
            sound.open(Some(frame.shape.encoding()), Duration::ZERO);
        }
        self.is_in_step = true;
        sound.play(if frame.shape.is_aac { &whole[frame.body..] } else { whole });
        self.frames_left = self.frames_left.map(|left| left.saturating_sub(1));
        if self.frames_left == Some(0) {
            sound.close();
        }
        Some(Step::past(whole))
    }

    fn stumble(&mut self) {
        self.is_in_step = false;
    }

    fn skip(&mut self) {
        (self.is_in_step, self.frames_left) = (false, None);
    }

    fn expects_more(&self) -> bool {
        // Some encoders count the summary itself.
        self.frames_left > Some(1)
    }

    fn duration(&self, file_bytes: u64, _: &[u8]) -> Option<Duration> {
        // The size of the first frame says nothing of the others in AAC.
        let is_steady = !self.shape?.is_aac;
        self.length.or(time(file_bytes.checked_sub(self.start)?, self.bytes_per_second).filter(|_| is_steady))
    }
}

impl Mpeg {
    /// Reads the Xing frame, and LAME's part of it that gives the lead-in and the padding.
    fn summary(&mut self, frame: &Frame, whole: &[u8], sound: &mut Sound) {
        let flags = big_endian(whole, frame.body + 4, 4).unwrap_or(0);
        let frames = big_endian(whole, frame.body + 8, 4).filter(|frames| flags & 1 == 1 && *frames > 0);
        let fields = [4, 4, 100, 4].into_iter().enumerate().filter(|(bit, _)| flags >> bit & 1 == 1);
        let lame = frame.body + 8 + fields.map(|(_, length)| length).sum::<usize>();
        let trims = big_endian(whole, lame + 21, 3).filter(|_| has(whole, lame, b"L") == Some(true));
        let (lead_in, padding) = trims.map_or((0, 0), |trims| {
            ((trims >> 12) + DECODER_DELAY_FRAMES, (trims & 0xFFF).saturating_sub(DECODER_DELAY_FRAMES))
        });
        let time = |samples| time(samples, frame.shape.rate.into());
        let end = frames.map(|frames| (frames * frame.samples).saturating_sub(padding));
        sound.open(Some(Encoding::Mp3), time(lead_in).unwrap_or_default());
        sound.end_at(end.and_then(time));
        let length = end.and_then(|end| time(end.saturating_sub(lead_in)));
        *self = Self {
            shape: Some(frame.shape),
            is_in_step: true,
            frames_left: frames,
            length,
            ..Self::default()
        };
    }
}

impl Shape {
    fn encoding(self) -> Encoding {
        if self.is_aac { Encoding::Aac { rate: self.rate, channels: self.channels } } else { Encoding::Mp3 }
    }
}

impl Frame {
    fn parse(header: [u8; 6]) -> Option<Self> {
        match header {
            [0xFF, second, ..] if second & 0xF6 == 0xF0 => Self::aac(header),
            [0xFF, second, ..] if second & 0xE6 == 0xE2 => Self::mp3(header),
            _ => None,
        }
    }

    fn mp3([_, second, third, fourth, ..]: [u8; 6]) -> Option<Self> {
        const MPEG_1: [usize; 14] = [32, 40, 48, 56, 64, 80, 96, 112, 128, 160, 192, 224, 256, 320];
        const MPEG_2: [usize; 14] = [8, 16, 24, 32, 40, 48, 56, 64, 80, 96, 112, 128, 144, 160];
        let channels = if fourth >> 6 == 3 { 1 } else { 2 };
        let (divisor, kilobits, samples, side_bytes) = match second >> 3 & 3 {
            3 => (1, MPEG_1, 1152, [17, 32]),
            2 => (2, MPEG_2, 576, [9, 17]),
            0 => (4, MPEG_2, 576, [9, 17]),
            _ => return None,
        };
        let rate = [44_100, 48_000, 32_000].get(usize::from(third >> 2 & 3))? / divisor;
        let kilobits = kilobits.get(usize::from(third >> 4).checked_sub(1)?)?;
        let bytes = samples * 125 * kilobits / rate as usize + usize::from(third >> 1 & 1);
        let body = 4 + side_bytes[usize::from(channels - 1)];
        Some(Self { shape: Shape { is_aac: false, rate, channels }, bytes, samples: samples as u64, body })
    }

    fn aac(header: [u8; 6]) -> Option<Self> {
        let bits = big_endian(&header, 2, 4)?;
        let rate = *AAC_RATES.get((bits >> 26 & 15) as usize)?;
        let (channels, bytes) = ((bits >> 22 & 7) as u16, (bits >> 5 & 0x1FFF) as usize);
        let (is_low_complexity, body) = (bits >> 30 == 1, if header[1] & 1 == 1 { 7 } else { 9 });
        let shape = Shape { is_aac: true, rate, channels };
        (is_low_complexity && bytes > body).then_some(Self { shape, bytes, samples: 1024, body })
    }

    fn is_summary(&self, bytes: &[u8]) -> Option<bool> {
        Some(!self.shape.is_aac && (has(bytes, self.body, b"Xing")? || has(bytes, self.body, b"Info")?))
    }

    fn is_followed(&self, bytes: &[u8]) -> Option<bool> {
        let mut offset = self.bytes;
        for _ in 1..CONVINCING_FRAMES {
            match Self::parse(array(bytes, offset)?) {
                Some(next) if next.shape == self.shape => offset += next.bytes,
                _ => return Some(false),
            }
        }
        Some(true)
    }
}
