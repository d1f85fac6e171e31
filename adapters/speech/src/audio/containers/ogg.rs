//! Ogg with Opus, Vorbis or FLAC. Each link of a chain is a file of its own.

use std::time::Duration;

use symphonia_core::{checksum::Crc32, io::Monitor};

use super::{
    Container, Input, OPUS_CLOCK, Step, array, big_endian, flac, has, little_endian, opus_head, time,
};
use crate::{
    audio::{codec::Encoding, sound::Sound},
    limits::PACKET_BYTES,
};

const CAPTURE: &[u8] = b"OggS\0";
const HEADER_BYTES: usize = 27;
const CONTINUES: u8 = 1;
const FIRST: u8 = 2;
const LAST: u8 = 4;
const OPUS: &[u8] = b"OpusHead";
const VORBIS: &[u8] = b"\x01vorbis";
const FLAC: &[u8] = b"\x7FFLAC";

pub fn begins(bytes: &[u8]) -> Option<bool> {
    if !has(bytes, 0, CAPTURE)? || *bytes.get(5)? != FIRST {
        return Some(false);
    }
    let body = HEADER_BYTES + usize::from(*bytes.get(HEADER_BYTES - 1)?);
    Some(has(bytes, body, OPUS)? || has(bytes, body, VORBIS)? || has(bytes, body, FLAC)?)
}

#[derive(Default)]
pub struct Ogg {
    serial: u64,
    /// The last other stream that was seen before any gap: a video's pictures.
    companion: Option<u64>,
    has_gap: bool,
    is_past_first_pages: bool,
    has_ended: bool,
    /// Unknown after a gap.
    next_page: Option<u64>,
    first_packet: Vec<u8>,
    /// Absent in the middle of a packet whose start was lost.
    packet: Option<Vec<u8>>,
    ticks_per_second: u64,
    lead_in: Duration,
}

struct Page<'a> {
    flags: u8,
    ticks: u64,
    serial: u64,
    number: u64,
    lengths: &'a [u8],
    body: &'a [u8],
    whole: &'a [u8],
}

impl Container for Ogg {
    fn read(&mut self, Input { bytes, position, .. }: Input, sound: &mut Sound) -> Option<Step> {
        if !has(bytes, 0, CAPTURE)? {
            return Some(Step::Stray);
        }
        let page = Page::parse(bytes)?;
        if !page.is_intact() || page.flags & FIRST != 0 && self.is_past_first_pages {
            return Some(Step::Stray);
        }
        self.is_past_first_pages |= page.flags & FIRST == 0;
        if position == 0 {
            self.serial = page.serial;
        }
        if page.serial == self.serial {
            self.page(&page, sound);
        } else if !self.has_gap && !self.has_ended {
            self.companion = Some(page.serial);
        } else if self.companion != Some(page.serial) {
            sound.lose();
        }
        Some(Step::past(page.whole))
    }

    fn skip(&mut self) {
        (self.has_gap, self.is_past_first_pages, self.next_page, self.packet) = (true, true, None, None);
    }

    fn expects_more(&self) -> bool {
        !self.has_ended
    }

    fn duration(&self, _: u64, tail: &[u8]) -> Option<Duration> {
        let starts =
            (0..tail.len()).rev().map(|start| &tail[start..]).filter(|rest| rest.starts_with(CAPTURE));
        let mut pages = starts.filter_map(Page::parse).filter(|page| Some(page.serial) != self.companion);
        // The last page of a chain tells only of its own link.
        let last = pages.find(|page| page.ticks != u64::MAX).filter(|page| page.serial == self.serial)?;
        time(last.ticks, self.ticks_per_second)?.checked_sub(self.lead_in)
    }
}

impl Ogg {
    fn page(&mut self, page: &Page, sound: &mut Sound) {
        if self.next_page.replace(page.number + 1).is_some_and(|expected| expected != page.number) {
            sound.lose();
            self.packet = None;
        }
        if page.flags & CONTINUES == 0 {
            self.packet = Some(Vec::new());
        }
        self.has_ended = page.flags & LAST != 0;
        if self.has_ended {
            sound.end_at(time(page.ticks, self.ticks_per_second));
        }
        let mut rest = page.body;
        for length in page.lengths {
            let (segment, after) = rest.split_at(usize::from(*length));
            rest = after;
            // Only the tags, with their cover art, are ever longer.
            if let Some(packet) = self.packet.as_mut().filter(|packet| packet.len() < PACKET_BYTES) {
                packet.extend_from_slice(segment);
            }
            if *length < 255
                && let Some(packet) = self.packet.replace(Vec::new())
            {
                self.deliver(packet, sound);
            }
        }
        if self.has_ended {
            sound.close();
        }
    }

    fn deliver(&mut self, packet: Vec<u8>, sound: &mut Sound) {
        let first = self.first_packet.as_slice();
        match packet.as_slice() {
            [] => {}
            _ if first.is_empty() => {
                self.identify(&packet, sound);
                self.first_packet = packet;
            }
            [5, ..] if first.starts_with(VORBIS) => {
                sound.open(Some(Encoding::Vorbis([first, &packet].concat())), Duration::ZERO);
            }
            [3, ..] if first.starts_with(VORBIS) => {}
            [..=0xFE, ..] if first.starts_with(FLAC) => {}
            tags if tags.starts_with(b"OpusTags") => {}
            _ => sound.play(&packet),
        }
    }

    fn identify(&mut self, packet: &[u8], sound: &mut Sound) {
        if let Some((encoding, lead_in)) = opus_head(packet) {
            (self.ticks_per_second, self.lead_in) = (OPUS_CLOCK, lead_in);
            sound.open(Some(encoding), lead_in);
        } else if packet.starts_with(FLAC) {
            self.ticks_per_second = big_endian(packet, 27, 3).unwrap_or(0) >> 4;
            let info = array::<{ flac::INFO_BYTES }>(packet, 17);
            sound.open(info.map(|info| Encoding::Flac(info.into())), Duration::ZERO);
        } else {
            self.ticks_per_second = little_endian(packet, 12, 4).unwrap_or(0);
        }
    }
}

impl<'a> Page<'a> {
    fn parse(bytes: &'a [u8]) -> Option<Self> {
        let lengths = bytes.get(HEADER_BYTES..HEADER_BYTES + usize::from(*bytes.get(HEADER_BYTES - 1)?))?;
        let start = HEADER_BYTES + lengths.len();
        let whole = bytes.get(..start + lengths.iter().copied().map(usize::from).sum::<usize>())?;
        Some(Self {
            flags: bytes[5],
            ticks: little_endian(bytes, 6, 8)?,
            serial: little_endian(bytes, 14, 4)?,
            number: little_endian(bytes, 18, 4)?,
            lengths,
            body: &whole[start..],
            whole,
        })
    }

    fn is_intact(&self) -> bool {
        let mut checksum = Crc32::new(0);
        for part in [&self.whole[..22], &[0; 4], &self.whole[26..]] {
            checksum.process_buf_bytes(part);
        }
        little_endian(self.whole, 22, 4) == Some(checksum.crc().into())
    }
}
