//! What an MP4 file's index says of its first sound track.

use std::{collections::VecDeque, iter, time::Duration};

use super::{OPUS_CLOCK, array, big_endian, flac, time};
use crate::audio::codec::Encoding;

pub struct Index {
    pub encoding: Option<Encoding>,
    pub lead_in: Duration,
    pub end: Option<Duration>,
    pub is_fragmented: bool,
    /// The packets that are yet to come.
    pub runs: VecDeque<Run>,
    track: u64,
    default_size: u64,
}

/// Packets of one size that follow each other. Keeping them so keeps memory in step with the index's size.
#[derive(Clone, Copy)]
pub struct Run {
    pub offset: u64,
    pub size: u32,
    count: u32,
}

impl Index {
    pub fn parse(movie: &[u8]) -> Option<Self> {
        let is_sound =
            |track: &&[u8]| at(track, &[b"mdia", b"hdlr"]).and_then(|kind| array(kind, 8)) == Some(*b"soun");
        let track = all(movie, b"trak").find(is_sound)?;
        let (id, _) = after_dates(at(track, &[b"tkhd"])?)?;
        let (clock, ticks) = after_dates(at(track, &[b"mdia", b"mdhd"])?)?;
        let table = at(track, &[b"mdia", b"minf", b"stbl"])?;
        let (encoding, own_lead_in) = encoding(table).unzip();
        let fragments = at(movie, &[b"mvex"]);
        let defaults =
            all(fragments.unwrap_or_default(), b"trex").find(|it| big_endian(it, 4, 4) == Some(id));
        let mut index = Self {
            encoding,
            lead_in: first_edit(track)
                .and_then(|ticks| time(ticks, clock))
                .or(own_lead_in)
                .unwrap_or_default(),
            end: time(ticks, clock).filter(|_| fragments.is_none() && ticks > 0),
            is_fragmented: fragments.is_some(),
            runs: VecDeque::new(),
            track: id,
            default_size: defaults.and_then(|defaults| big_endian(defaults, 16, 4)).unwrap_or(0),
        };
        if index.read_table(table).is_none() {
            // A packet that never comes makes the file known as incomplete.
            index.add(u64::MAX, 1, 1);
        }
        Some(index)
    }

    /// Whether all of it could be read, and all before it was.
    pub fn read_fragment(&mut self, fragment: &[u8], position: u64, has_gap: bool) -> bool {
        let was_finished = self.runs.drain(..).len() == 0;
        all(fragment, b"traf").all(|track| self.read_runs(track, position, has_gap).is_some()) && was_finished
    }

    pub fn pass_packet(&mut self) {
        if let Some(Run { offset, size, count: count @ 2.. }) = self.runs.pop_front() {
            self.runs.push_front(Run { offset: offset.saturating_add(size.into()), size, count: count - 1 });
        }
    }

    /// Gives the offset after the packets.
    fn add(&mut self, offset: u64, size: u64, count: u64) -> u64 {
        if size > 0 && count > 0 {
            self.runs.push_back(Run { offset, size: size as u32, count: count as u32 });
        }
        offset.saturating_add(size * count)
    }

    /// With one size for all, or else with each of `sizes`.
    fn add_all(&mut self, offset: u64, count: u64, sizes: Sizes<impl Iterator<Item = u64>>) -> Option<u64> {
        match sizes {
            Sizes::All(size) => Some(self.add(offset, size, count)),
            Sizes::Each(mut sizes) => {
                (0..count).try_fold(offset, |offset, _| Some(self.add(offset, sizes.next()?, 1)))
            }
        }
    }

    fn read_table(&mut self, table: &[u8]) -> Option<()> {
        let (offsets, width) = at(table, &[b"stco"]).zip(Some(4)).or(at(table, &[b"co64"]).zip(Some(8)))?;
        let sizes = at(table, &[b"stsz"])?;
        let (common_size, mut sizes) = (big_endian(sizes, 4, 4)?, column(sizes.get(12..)?, 4, 4));
        let groups = at(table, &[b"stsc"])?;
        let mut groups = column(groups.get(8..)?, 12, 4)
            .zip(column(groups.get(12..).unwrap_or_default(), 12, 4))
            .peekable();
        let mut count = 0;
        for (number, offset) in (1..).zip(column(offsets.get(8..)?, width, width)) {
            while let Some((_, packets)) = groups.next_if(|(first, _)| *first <= number) {
                count = packets;
            }
            let sizes = if common_size > 0 { Sizes::All(common_size) } else { Sizes::Each(&mut sizes) };
            self.add_all(offset, count, sizes)?;
        }
        Some(())
    }

    fn read_runs(&mut self, track: &[u8], fragment_start: u64, has_gap: bool) -> Option<()> {
        let header = at(track, &[b"tfhd"])?;
        if big_endian(header, 4, 4)? != self.track {
            return Some(());
        }
        let flags = big_endian(header, 1, 3)?;
        let has_base = flags & 1 != 0;
        // Recorders give the fragment's own place as the base, and after a gap we count from elsewhere.
        let base = if has_base && !has_gap { big_endian(header, 8, 8)? } else { fragment_start };
        let default_size = match flags & 0x10 {
            0 => self.default_size,
            _ => big_endian(header, 8 + 8 * usize::from(has_base) + fields(flags & 0xA), 4)?,
        };
        let mut offset = base;
        for run in all(track, b"trun") {
            let (flags, count) = (big_endian(run, 1, 3)?, big_endian(run, 4, 4)?);
            if flags & 1 != 0 {
                offset = base.checked_add_signed(i32::from_be_bytes(array(run, 8)?).into())?;
            }
            let sizes = match flags & 0x200 {
                0 => Sizes::All(default_size),
                _ => Sizes::Each(column(run.get(8 + fields(flags & 0x105)..)?, fields(flags & 0xF00), 4)),
            };
            offset = self.add_all(offset, count, sizes)?;
        }
        Some(())
    }
}

enum Sizes<Each> {
    All(u64),
    Each(Each),
}

/// The bytes that the optional fields with these flags take.
fn fields(flags: u64) -> usize {
    4 * flags.count_ones() as usize
}

/// The number at the front of each row.
fn column(rows: &[u8], row_bytes: usize, width: usize) -> impl Iterator<Item = u64> {
    rows.chunks(row_bytes).map_while(move |row| big_endian(row, 0, width))
}

/// In a track's or a medium's header, the first number after the dates and the time that follows it.
fn after_dates(header: &[u8]) -> Option<(u64, u64)> {
    let width = time_width(header)?;
    Some((big_endian(header, 4 + 2 * width, 4)?, big_endian(header, 8 + 2 * width, width)?))
}

fn time_width(versioned: &[u8]) -> Option<usize> {
    Some(if *versioned.first()? == 1 { 8 } else { 4 })
}

/// Where playing starts. An edit of -1 is a pause before it.
fn first_edit(track: &[u8]) -> Option<u64> {
    let edits = at(track, &[b"edts", b"elst"])?;
    let width = time_width(edits)?;
    column(edits.get(8 + width..)?, 2 * width + 4, width).find(|ticks| ticks >> (8 * width - 1) == 0)
}

/// With the lead-in that the codec's own header states.
fn encoding(table: &[u8]) -> Option<(Encoding, Duration)> {
    let (name, entry) = boxes(at(table, &[b"stsd"])?.get(8..)?).next()?;
    // QuickTime's versions of the entry are longer, and wrap the codec's header once more.
    let inner = entry.get(*[28, 44, 64].get(big_endian(entry, 8, 2)? as usize)?..)?;
    let inner = at(inner, &[b"wave"]).unwrap_or(inner);
    let encoding = match &name {
        b"mp4a" => described(at(inner, &[b"esds"])?.get(4..)?)?,
        b".mp3" => Encoding::Mp3,
        b"alac" => Encoding::Alac(at(inner, &[b"alac"])?.get(4..)?.into()),
        b"fLaC" => Encoding::Flac(array::<{ flac::INFO_BYTES }>(at(inner, &[b"dfLa"])?, 8)?.into()),
        b"Opus" => {
            let head = at(inner, &[b"dOps"])?;
            return Some((Encoding::Opus(head.into()), time(big_endian(head, 2, 2)?, OPUS_CLOCK)?));
        }
        _ => return None,
    };
    Some((encoding, Duration::ZERO))
}

/// Reads MPEG-4's descriptors of a stream, its decoder and that decoder's settings, each inside the last.
fn described(descriptor: &[u8]) -> Option<Encoding> {
    fn body(descriptor: &[u8]) -> Option<&[u8]> {
        descriptor.get(2 + descriptor.iter().skip(1).position(|length| *length < 0x80)?..)
    }

    let stream = body(descriptor)?;
    let optional_bytes = 2 * (stream.get(2)? & 0xA0).count_ones() as usize;
    let decoder = body(stream.get(3 + optional_bytes..)?)?;
    match decoder.first()? {
        0x40 | 0x67 => Encoding::aac(body(decoder.get(13..)?)?),
        0x69 | 0x6B => Some(Encoding::Mp3),
        _ => None,
    }
}

/// Of a box.
pub struct Header {
    pub name: [u8; 4],
    /// Of its body.
    pub start: usize,
    /// With the header. The largest number if it runs to the end of the file.
    pub size: u64,
}

impl Header {
    pub fn parse(bytes: &[u8]) -> Option<Self> {
        let (start, size) = match big_endian(bytes, 0, 4)? {
            0 => (8, u64::MAX),
            1 => (16, big_endian(bytes, 8, 8)?),
            size => (8, size),
        };
        Some(Self { name: array(bytes, 4)?, start, size })
    }
}

fn boxes(mut rest: &[u8]) -> impl Iterator<Item = ([u8; 4], &[u8])> {
    iter::from_fn(move || {
        let Header { name, start, size } = Header::parse(rest)?;
        Some((name, rest.split_off(..size as usize)?.get(start..)?))
    })
}

fn all<'a>(parent: &'a [u8], wanted: &[u8; 4]) -> impl Iterator<Item = &'a [u8]> {
    boxes(parent).filter_map(move |(name, body)| (name == *wanted).then_some(body))
}

/// The body of the box at the end of a path of names.
pub fn at<'a>(parent: &'a [u8], path: &[&[u8; 4]]) -> Option<&'a [u8]> {
    path.iter().try_fold(parent, |parent, name| all(parent, name).next())
}
