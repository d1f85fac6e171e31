//! FLAC. A frame does not say how long it is, so its end is where its checksum comes out right.

use std::time::Duration;

use symphonia_core::{
    checksum::{Crc8Ccitt, Crc16Ansi},
    io::Monitor,
};

use super::{Container, Input, Step, array, big_endian, has, time};
use crate::{
    audio::{codec::Encoding, sound::Sound},
    limits::PACKET_BYTES,
};

pub const INFO_BYTES: usize = 34;

pub fn begins(bytes: &[u8]) -> Option<bool> {
    Some(has(bytes, 0, b"fLaC")? && has(bytes, 5, &[0, 0, INFO_BYTES as u8])?)
}

#[derive(Default)]
pub struct Flac {
    is_in_frames: bool,
    length: Option<Duration>,
    samples_left: Option<u64>,
    /// Of one sample in all channels, uncompressed.
    sample_bits: u64,
    /// How far the frame at the front has been searched for its end, and the checksum so far.
    searched: (usize, u16),
    /// A checksum that ends in zeros comes out right before them, so they may be left over.
    spare_zeros: u8,
}

impl Container for Flac {
    fn read(&mut self, Input { bytes, position, .. }: Input, sound: &mut Sound) -> Option<Step> {
        if self.is_in_frames {
            return self.frame(bytes, sound);
        }
        if position == 0 {
            let info = array::<INFO_BYTES>(bytes, 8)?;
            let bits = big_endian(&info, 10, 8)?;
            self.samples_left = Some(bits & 0xF_FFFF_FFFF).filter(|samples| *samples > 0);
            self.length = self.samples_left.and_then(|samples| time(samples, bits >> 44));
            self.sample_bits = ((bits >> 41 & 7) + 1) * ((bits >> 36 & 31) + 1);
            sound.open(Some(Encoding::Flac(info.into())), Duration::ZERO);
            return Some(Step::Take(4));
        }
        let length = big_endian(bytes, 1, 3)?;
        self.is_in_frames = bytes[0] & 0x80 != 0;
        Some(Step::Take(4 + length))
    }

    fn stumble(&mut self) {
        (self.searched, self.spare_zeros) = ((0, 0), 0);
    }

    fn skip(&mut self) {
        self.stumble();
        (self.is_in_frames, self.samples_left) = (true, None);
    }

    fn expects_more(&self) -> bool {
        self.samples_left > Some(0)
    }

    fn duration(&self, _: u64, _: &[u8]) -> Option<Duration> {
        self.length
    }
}

impl Flac {
    fn frame(&mut self, bytes: &[u8], sound: &mut Sound) -> Option<Step> {
        if self.spare_zeros > 0 && *bytes.first()? == 0 {
            self.spare_zeros -= 1;
            return Some(Step::Take(1));
        }
        let samples = if sound.is_open() { samples_in(bytes)? } else { 0 };
        if samples == 0 {
            return Some(Step::Stray);
        }
        let is_last = self.samples_left.is_some_and(|left| left <= samples);
        let longest = PACKET_BYTES.min((samples * self.sample_bits / 4) as usize + 1024);
        let mut checksum = Crc16Ansi::new(self.searched.1);
        for end in self.searched.0 + 1..=longest {
            checksum.process_byte(*bytes.get(end - 1)?);
            self.searched = (end, checksum.crc());
            let may_end = checksum.crc() == 0 && (is_last || bytes.get(end).is_none_or(|next| *next == 0xFF));
            if may_end && sound.try_play(&bytes[..end]) {
                (self.searched, self.spare_zeros) = ((0, 0), 2);
                self.samples_left = self.samples_left.map(|left| left.saturating_sub(samples));
                if is_last {
                    sound.close();
                }
                return Some(Step::Take(end as u64));
            }
        }
        Some(Step::Stray)
    }
}

/// Zero unless a frame's header is at the front.
fn samples_in(bytes: &[u8]) -> Option<u64> {
    if !has(bytes, 0, &[0xFF])? || bytes.get(1)? & 0xFE != 0xF8 {
        return Some(0);
    }
    let [codes, _, number] = array(bytes, 2)?;
    let after_number = 4 + number.leading_ones().max(1) as usize;
    let (samples, size_bytes) = match codes >> 4 {
        0 => return Some(0),
        1 => (192, 0),
        code @ 2..=5 => (144 << code, 0),
        6 => (big_endian(bytes, after_number, 1)? + 1, 1),
        7 => (big_endian(bytes, after_number, 2)? + 1, 2),
        code => (1 << code, 0),
    };
    let rate_bytes = match codes & 15 {
        12 => 1,
        13 | 14 => 2,
        _ => 0,
    };
    let mut checksum = Crc8Ccitt::new(0);
    checksum.process_buf_bytes(bytes.get(..=after_number + size_bytes + rate_bytes)?);
    Some(if checksum.crc() == 0 { samples } else { 0 })
}
