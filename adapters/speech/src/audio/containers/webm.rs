//! WebM and Matroska, read as a flat run of elements, since a live recorder gives no sizes to nest by.

use std::{iter, time::Duration};

use super::{Container, Input, NO_SOUND_TRACK, Step, array, big_endian, flac, has, opus_head};
use crate::{
    audio::{codec::Encoding, sound::Sound},
    limits::{PACKET_BYTES, PICTURE_BYTES},
};

const EBML: u64 = 0x1A45_DFA3;
const SEGMENT: u64 = 0x1853_8067;
const INFO: u64 = 0x1549_A966;
const TRACKS: u64 = 0x1654_AE6B;
const CLUSTER: u64 = 0x1F43_B675;
const BLOCK_GROUP: u64 = 0xA0;
const BLOCK: u64 = 0xA1;
const SIMPLE_BLOCK: u64 = 0xA3;
/// The seek head, cues, tags, chapters, attachments, a block's additions, and void.
const FILLING: [u64; 7] = [0x114D_9B74, 0x1C53_BB6B, 0x1254_C367, 0x1043_A770, 0x1941_A469, 0x75A1, 0xEC];
/// Checksums, and the times and references of clusters and blocks.
const NUMBERS: [u64; 8] = [0xBF, 0xE7, 0xA7, 0xAB, 0x9B, 0xFA, 0xFB, 0x75A2];
/// A block that is to prove itself by what follows it is not waited for if it is longer.
const FOUND_BLOCK_BYTES: u64 = 8 * 1024;

pub fn begins(bytes: &[u8]) -> Option<bool> {
    // Past its size, the header's first child has an id of 0x42 and another byte.
    Some(has(bytes, 0, &EBML.to_be_bytes()[4..])? && has(bytes, 4 + width(*bytes.get(4)?), &[0x42])?)
}

#[derive(Default)]
pub struct Webm {
    track: Option<u64>,
    is_lost: bool,
    end: Option<u64>,
    length: Option<Duration>,
}

impl Container for Webm {
    fn read(&mut self, Input { bytes, position, .. }: Input, sound: &mut Sound) -> Option<Step> {
        if self.end.take_if(|end| *end == position).is_some() {
            sound.close();
        }
        if self.is_lost && !self.is_foothold(bytes)? || *bytes.first()? < 0x10 {
            return Some(Step::Stray);
        }
        self.is_lost = false;
        let Element { id, start, size } = Element::parse(bytes)?;
        let body = |size| bytes.get(start..start + size as usize);
        let passed = match (id, size) {
            (SEGMENT, _) => {
                self.end = size.filter(|size| *size > 0).map(|size| position + start as u64 + size);
                0
            }
            (CLUSTER | BLOCK_GROUP, _) => 0,
            (_, None | Some(PICTURE_BYTES..)) => return Some(Step::Stray),
            (INFO, Some(size)) if size <= PACKET_BYTES as u64 => {
                self.length = length(body(size)?);
                size
            }
            (TRACKS, Some(size)) if size <= PACKET_BYTES as u64 => {
                self.choose_track(body(size)?, sound);
                size
            }
            (BLOCK | SIMPLE_BLOCK, Some(size)) => match number(bytes.get(start..)?)?.0 {
                track if Some(track) == self.track && size <= PACKET_BYTES as u64 => {
                    match packets(body(size)?) {
                        Some(packets) => packets.into_iter().for_each(|packet| sound.play(packet)),
                        None => sound.lose(),
                    }
                    size
                }
                track @ 1..32 if self.track.is_some_and(|ours| ours != track) => size,
                _ => return Some(Step::Stray),
            },
            (EBML, Some(size)) if position == 0 => size,
            (_, Some(size)) if FILLING.contains(&id) || NUMBERS.contains(&id) && size <= 8 => size,
            _ => return Some(Step::Stray),
        };
        Some(Step::Take(start as u64 + passed))
    }

    fn stumble(&mut self) {
        self.is_lost = true;
    }

    fn skip(&mut self) {
        (self.is_lost, self.end) = (true, None);
    }

    fn expects_more(&self) -> bool {
        self.end.is_some()
    }

    fn duration(&self, _: u64, _: &[u8]) -> Option<Duration> {
        self.length
    }
}

impl Webm {
    /// A cluster, or a block of our track with another behind it. A browser's clusters last up to 30 seconds.
    fn is_foothold(&self, bytes: &[u8]) -> Option<bool> {
        let is_cluster = |bytes| has(bytes, 0, &CLUSTER.to_be_bytes()[4..]);
        if !has(bytes, 0, &[SIMPLE_BLOCK as u8])? {
            return is_cluster(bytes);
        }
        let Element { start, size: Some(size @ 4..FOUND_BLOCK_BYTES), .. } = Element::parse(bytes)? else {
            return Some(false);
        };
        let [track, _, _, flags] = array(bytes, start)?;
        if Some(u64::from(track ^ 0x80)) != self.track || flags & 0x79 != 0 {
            return Some(false);
        }
        let next = bytes.get(start + size as usize..)?;
        Some(has(next, 0, &[SIMPLE_BLOCK as u8])? || is_cluster(next)?)
    }

    fn choose_track(&mut self, tracks: &[u8], sound: &mut Sound) {
        const ENTRY: u64 = 0xAE;
        const NUMBER: u64 = 0xD7;
        const KIND: u64 = 0x83;
        const AUDIO_KIND: u64 = 2;
        let is_audio = |(id, entry): &(u64, &[u8])| *id == ENTRY && unsigned(entry, KIND) == Some(AUDIO_KIND);
        let Some((_, entry)) = children(tracks).find(is_audio) else { return sound.refuse(NO_SOUND_TRACK) };
        self.track = unsigned(entry, NUMBER);
        let (encoding, lead_in) = encoding(entry).unzip();
        sound.open(encoding, lead_in.unwrap_or_default());
    }
}

/// With its lead-in.
fn encoding(entry: &[u8]) -> Option<(Encoding, Duration)> {
    const CODEC: u64 = 0x86;
    const CODEC_HEADER: u64 = 0x63A2;
    const AUDIO: u64 = 0xE1;
    const RATE: u64 = 0xB5;
    const CHANNELS: u64 = 0x9F;
    const BITS: u64 = 0x6264;
    let head = child(entry, CODEC_HEADER).unwrap_or_default();
    let pcm = |is_float| {
        let audio = child(entry, AUDIO)?;
        let channels = unsigned(audio, CHANNELS).unwrap_or(1).try_into().ok()?;
        Encoding::pcm(is_float, unsigned(audio, BITS)? as usize / 8, float(audio, RATE)? as u32, channels)
    };
    let encoding = match child(entry, CODEC)?.split(|byte| *byte == 0).next()? {
        b"A_OPUS" => return opus_head(head),
        b"A_VORBIS" => Encoding::Vorbis(head.into()),
        b"A_FLAC" => Encoding::Flac(array::<{ flac::INFO_BYTES }>(head, 8)?.into()),
        b"A_AAC" => Encoding::aac(head)?,
        b"A_MPEG/L3" => Encoding::Mp3,
        b"A_PCM/INT/LIT" => pcm(false)?,
        b"A_PCM/FLOAT/IEEE" => pcm(true)?,
        _ => return None,
    };
    Some((encoding, Duration::ZERO))
}

fn length(info: &[u8]) -> Option<Duration> {
    const TICK_NANOSECONDS: u64 = 0x2A_D7B1;
    const TICKS: u64 = 0x4489;
    let nanoseconds = float(info, TICKS)? * unsigned(info, TICK_NANOSECONDS).unwrap_or(1_000_000) as f64;
    Duration::try_from_secs_f64(nanoseconds / 1e9).ok().filter(|length| !length.is_zero())
}

/// A block holds one packet, or several in one of three kinds of lacing.
fn packets(block: &[u8]) -> Option<Vec<&[u8]>> {
    let ([_, _, flags], rest) = block.get(number(block)?.1..)?.split_first_chunk()?;
    let lacing = flags >> 1 & 3;
    let (more, mut rest) = if lacing == 0 { (&0, rest) } else { rest.split_first()? };
    let mut lengths: Vec<usize> = Vec::new();
    for _ in 0..*more {
        let (length, used) = match (lacing, lengths.last()) {
            (1, _) => {
                let last = rest.iter().position(|byte| *byte < 255)?;
                (255 * last + usize::from(rest[last]), last + 1)
            }
            (2, _) => (rest.len() / (usize::from(*more) + 1), 0),
            (_, None) => number(rest).map(|(length, used)| (length as usize, used))?,
            (_, Some(previous)) => {
                let (biased, used) = number(rest)?;
                ((previous + biased as usize).checked_sub((1 << (7 * used - 1)) - 1)?, used)
            }
        };
        lengths.push(Some(length).filter(|length| *length <= block.len())?);
        rest = &rest[used..];
    }
    let mut packets =
        lengths.into_iter().map(|length| rest.split_off(..length)).collect::<Option<Vec<_>>>()?;
    packets.push(rest);
    packets.retain(|packet| !packet.is_empty());
    Some(packets)
}

struct Element {
    id: u64,
    /// Of its body.
    start: usize,
    size: Option<u64>,
}

impl Element {
    fn parse(bytes: &[u8]) -> Option<Self> {
        let id_bytes = width(*bytes.first()?);
        let (size, size_bytes) = number(bytes.get(id_bytes..)?)?;
        let is_known = size != (1 << (7 * size_bytes)) - 1;
        Some(Self {
            id: big_endian(bytes, 0, id_bytes)?,
            start: id_bytes + size_bytes,
            size: is_known.then_some(size),
        })
    }
}

fn width(first: u8) -> usize {
    (first | 1).leading_zeros() as usize + 1
}

/// A number of variable width, and that width.
fn number(bytes: &[u8]) -> Option<(u64, usize)> {
    let width = width(*bytes.first()?);
    Some((big_endian(bytes, 0, width)? & ((1 << (7 * width)) - 1), width))
}

fn children(mut rest: &[u8]) -> impl Iterator<Item = (u64, &[u8])> {
    iter::from_fn(move || {
        let Element { id, start, size } = Element::parse(rest)?;
        let body;
        (body, rest) = rest[start..].split_at_checked(size? as usize)?;
        Some((id, body))
    })
}

fn child(parent: &[u8], wanted: u64) -> Option<&[u8]> {
    children(parent).find_map(|(id, body)| (id == wanted).then_some(body))
}

fn unsigned(parent: &[u8], id: u64) -> Option<u64> {
    child(parent, id).and_then(|body| big_endian(body, 0, body.len()))
}

fn float(parent: &[u8], id: u64) -> Option<f64> {
    let body = child(parent, id)?;
    array(body, 0).map(f64::from_be_bytes).or(array(body, 0).map(|bytes| f32::from_be_bytes(bytes).into()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_kind_of_lacing_gives_its_packets() {
        let cases: [(&[u8], [usize; 3]); 3] = [
            (&[0x02, 2, 255, 45, 2], [300, 2, 1]),
            (&[0x04, 2], [101, 101, 101]),
            (&[0x06, 2, 0x40, 150, 0xBF - 10], [150, 140, 13]),
        ];
        for (lacing, lengths) in cases {
            let block = [&[0x81, 0, 0], lacing, &[7; 303]].concat();
            assert_eq!(packets(&block).unwrap().into_iter().map(<[u8]>::len).collect::<Vec<_>>(), lengths);
        }
    }
}
