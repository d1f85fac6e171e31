//! MP4, M4A and QuickTime, with one index at either end or one for each fragment.

use std::{fs::File, io, os::unix::fs::FileExt, time::Duration};

use super::{
    Container, Input, NO_SOUND_TRACK, Step, has, is_name,
    mp4_index::{Header, Index, at},
};
use crate::{
    audio::sound::Sound,
    limits::{INDEX_BYTES, PACKET_BYTES},
};

const NO_INDEX: &str = "it has no index, which a recorder writes last, so no audio can be found in it; \
                        get a complete copy, or repair it with a tool such as untrunc";

pub fn begins(bytes: &[u8]) -> Option<bool> {
    Some(has(bytes, 0, &[0; 3])? && has(bytes, 4, b"ftyp")?)
}

#[derive(Default)]
pub struct Mp4 {
    /// An index that was fetched from further on in the file.
    fetched: Option<Vec<u8>>,
    has_seen_index: bool,
    index: Option<Index>,
    /// Of the box of packets that is being read.
    data_end: u64,
    is_lost: bool,
    has_gap: bool,
}

impl Container for Mp4 {
    fn read(&mut self, Input { bytes, position, .. }: Input, sound: &mut Sound) -> Option<Step> {
        if let Some(index) = self.fetched.take() {
            self.open(&index, sound);
        }
        if position < self.data_end {
            return self.packet(bytes, position, sound);
        }
        if self.is_lost && !(has(bytes, 0, &[0])? && has(bytes, 4, b"moof")? && has(bytes, 12, b"mfhd")?) {
            return Some(Step::Stray);
        }
        self.is_lost = false;
        let Header { name, start, size } = Header::parse(bytes)?;
        let body = || bytes.get(start..size as usize);
        match &name {
            _ if size < start as u64 || !is_name(name) => return Some(Step::Stray),
            b"ftyp" if position > 0 => return Some(Step::Stray),
            b"moov" | b"moof" if size > INDEX_BYTES => return Some(Step::Stray),
            b"moov" if !self.has_seen_index => self.open(body()?, sound),
            b"moof" => {
                let fragment = body()?;
                let index = self.index.as_mut();
                if index.is_none_or(|index| !index.read_fragment(fragment, position, self.has_gap)) {
                    sound.lose();
                }
            }
            b"mdat" => {
                if !self.has_seen_index {
                    match size {
                        u64::MAX => sound.refuse(NO_INDEX),
                        _ => self.open(at(bytes, &[b"moov"])?, sound),
                    }
                }
                self.data_end = position.saturating_add(size);
                return Some(Step::Take(start as u64));
            }
            b"ftyp" | b"moov" | b"free" | b"skip" | b"sidx" | b"styp" | b"mfra" | b"uuid" | b"emsg"
            | b"prft" => {}
            // Damage could claim all the fragments after it.
            _ if self.index.as_ref().is_some_and(|index| index.is_fragmented) => return Some(Step::Stray),
            _ => {}
        }
        Some(Step::Take(size))
    }

    fn stumble(&mut self) {
        self.is_lost = true;
    }

    fn skip(&mut self) {
        (self.is_lost, self.has_gap, self.data_end) = (true, true, 0);
        self.index.iter_mut().for_each(|index| index.runs.clear());
    }

    fn expects_more(&self) -> bool {
        self.index.as_ref().is_some_and(|index| !index.runs.is_empty())
    }

    fn duration(&self, _: u64, _: &[u8]) -> Option<Duration> {
        self.index.as_ref().and_then(|index| index.end?.checked_sub(index.lead_in))
    }
}

impl Mp4 {
    /// Fetches the index first, so that the packets need not be held. Nothing if it is another kind of file.
    pub fn with_index_of(file: &File, length: u64) -> io::Result<Option<Self>> {
        let mut position = 0;
        while position < length {
            let mut front = [0; 16];
            let count = file.read_at(&mut front, position)?;
            if position == 0 && begins(&front[..count]) != Some(true) {
                return Ok(None);
            }
            let Some(Header { name, start, size }) = Header::parse(&front[..count]) else { break };
            if size < start as u64 || size > length - position {
                break;
            }
            if &name == b"moov" && size <= INDEX_BYTES {
                let mut index = vec![0; size as usize - start];
                file.read_exact_at(&mut index, position + start as u64)?;
                return Ok(Some(Self { fetched: Some(index), ..Self::default() }));
            }
            position += size;
        }
        if length == 0 { Ok(None) } else { Err(io::Error::other(NO_INDEX)) }
    }

    fn open(&mut self, movie: &[u8], sound: &mut Sound) {
        (self.has_seen_index, self.index) = (true, Index::parse(movie));
        match &self.index {
            Some(index) => sound.open(index.encoding.clone(), index.lead_in),
            None => sound.refuse(NO_SOUND_TRACK),
        }
    }

    fn packet(&mut self, bytes: &[u8], position: u64, sound: &mut Sound) -> Option<Step> {
        let rest = Step::Take(self.data_end - position);
        let Some(index) = &mut self.index else { return Some(rest) };
        let Some(run) = index.runs.front().copied().filter(|run| run.offset < self.data_end) else {
            return Some(rest);
        };
        if run.offset > position {
            return Some(Step::Take(run.offset - position));
        }
        if run.offset < position || run.size as usize > PACKET_BYTES {
            index.runs.pop_front();
            sound.lose();
            return Some(Step::Take(0));
        }
        let packet = bytes.get(..run.size as usize)?;
        index.pass_packet();
        let is_last = index.runs.is_empty() && !index.is_fragmented;
        if is_last {
            sound.end_at(index.end);
        }
        sound.play(packet);
        if is_last {
            sound.close();
        }
        Some(Step::past(packet))
    }
}
