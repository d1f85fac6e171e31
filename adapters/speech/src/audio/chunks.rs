//! A meeting's chunks: whole files, or slices of one.

use std::mem;

use cos_engine::ports::speech::{Codecs, Decoder, SpeechError};

use super::{
    NO_AUDIO,
    containers::{Beginning, beginning},
    stream::Stream,
};
use crate::limits::{CHUNK_SAMPLES, HELD_BYTES, STRAY_BYTES};

const NO_BEGINNING: &str = "it is damaged, or part of a file whose beginning is missing";
const TOO_LONG: &str = "it holds more than an hour of audio; send it in smaller chunks";
const LATE_INDEX: &str = "it is part of a large MP4 file with its index at the end; record fragmented MP4";

pub struct Formats;

impl Codecs for Formats {
    fn begins_file(&self, chunk: &[u8]) -> bool {
        begins_file(chunk) == Some(true)
    }

    fn decoder(&self) -> Box<dyn Decoder> {
        Box::new(Chunks {
            stream: Stream::of_chunks(),
            undecided: Vec::new(),
            allowed_strays: 0,
            is_damaged: false,
        })
    }
}

/// Nothing if the bytes are too few to tell.
fn begins_file(bytes: &[u8]) -> Option<bool> {
    Some(!matches!(beginning(bytes)?, Beginning::Neither))
}

struct Chunks {
    stream: Stream,
    /// The latest chunks, while they could be the start of a header.
    undecided: Vec<u8>,
    /// After a gap comes the rest of a packet, which is no error.
    allowed_strays: usize,
    is_damaged: bool,
}

impl Chunks {
    /// A recorder that restarts leaves its last file anywhere, so only a chunk's edge tells of the next.
    fn feed(&mut self, chunk: Vec<u8>) {
        let mut earlier = mem::take(&mut self.undecided);
        if !earlier.is_empty() {
            earlier.extend_from_slice(&chunk);
        }
        for start in [&earlier, &chunk].into_iter().filter(|start| !start.is_empty()) {
            match begins_file(start) {
                Some(true) => {
                    (self.stream, self.allowed_strays) = (Stream::of_chunks(), 0);
                    self.undecided.clear();
                    return self.stream.feed(start);
                }
                None if self.undecided.is_empty() => self.undecided.clone_from(start),
                _ => {}
            }
        }
        self.stream.feed(&chunk);
    }

    fn decode(&mut self) -> Result<Vec<i16>, &'static str> {
        let (strays, losses) = (self.stream.strays, self.stream.sound.losses);
        let is_too_long = self.stream.run(CHUNK_SAMPLES + 1);
        let samples = self.stream.sound.take();
        if is_too_long || self.stream.unread().len() > HELD_BYTES {
            self.skip();
            return Err(if is_too_long { TOO_LONG } else { LATE_INDEX });
        }
        if !samples.is_empty() {
            self.is_damaged = self.allowed_strays == 0
                && (self.stream.sound.losses > losses || self.stream.strays > strays + STRAY_BYTES);
            self.allowed_strays = 0;
            return Ok(samples);
        }
        let sound = &self.stream.sound;
        let allowed = if sound.is_open() { self.allowed_strays.max(strays) } else { 0 };
        match sound.refusal {
            Some(reason) => Err(reason),
            None if self.stream.strays <= allowed && sound.losses == losses => Ok(samples),
            None if sound.is_open() || self.allowed_strays > 0 => Err(NO_BEGINNING),
            None => Err(NO_AUDIO),
        }
    }
}

impl Decoder for Chunks {
    fn push(&mut self, chunk: Vec<u8>) -> Result<Vec<i16>, SpeechError> {
        self.is_damaged = false;
        self.feed(chunk);
        self.decode().map_err(|reason| SpeechError(format!("a chunk cannot be decoded: {reason}")))
    }

    fn loss(&self) -> Option<SpeechError> {
        self.is_damaged.then(|| SpeechError("a chunk is damaged, so some of its sound is missing".into()))
    }

    fn held_back(&self) -> Option<SpeechError> {
        let held = self.stream.unread().len();
        (held > STRAY_BYTES || (held > 0 && self.stream.sound.total() == 0)).then(|| {
            SpeechError("the file stops short of what is needed to decode it, such as an index".into())
        })
    }

    fn skip(&mut self) {
        self.undecided.clear();
        self.allowed_strays = STRAY_BYTES;
        self.stream.skip();
    }
}
