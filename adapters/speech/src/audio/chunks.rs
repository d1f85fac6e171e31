//! A meeting's chunks: whole files, or slices of one.

use std::mem;

use cos_engine::ports::speech::{Codecs, Decoder, SpeechError};

use super::{
    NO_AUDIO,
    marks::{Mark, beginning},
    stream::{Pause, Report, Stream, Supply},
};
use crate::limits::{CHUNK_SAMPLES, STRAY_BYTES};

const NO_BEGINNING: &str = "it is damaged, or part of a file whose beginning is missing";
const TOO_LONG: &str = "it holds more than an hour of audio; send it in smaller chunks";
const NO_THREAD: &str = "the system has no thread to spare; try again later";

pub struct Formats;

impl Codecs for Formats {
    fn begins_file(&self, chunk: &[u8]) -> bool {
        begins_file(chunk) == Some(true)
    }

    fn decoder(&self) -> Box<dyn Decoder> {
        Box::new(Chunks { stream: None, undecided: Vec::new(), allowed_strays: 0, is_damaged: false })
    }
}

/// Nothing if the bytes are too few to tell.
fn begins_file(bytes: &[u8]) -> Option<bool> {
    Some(beginning(bytes)? != Mark::Stray)
}

struct Chunks {
    stream: Option<Stream>,
    /// The latest chunks, while they could be the start of a header.
    undecided: Vec<u8>,
    /// After a gap comes the rest of a packet, which is no error.
    allowed_strays: usize,
    is_damaged: bool,
}

impl Chunks {
    /// A recorder that restarts leaves its last file anywhere, so only a chunk's edge tells of the next.
    fn next_bytes(&mut self, chunk: Vec<u8>) -> Vec<u8> {
        let mut earlier = mem::take(&mut self.undecided);
        if !earlier.is_empty() {
            earlier.extend_from_slice(&chunk);
        }
        for start in [&earlier, &chunk].into_iter().filter(|start| !start.is_empty()) {
            match begins_file(start) {
                Some(true) => {
                    (self.stream, self.allowed_strays) = (None, 0);
                    self.undecided.clear();
                    return start.clone();
                }
                None if self.undecided.is_empty() => self.undecided.clone_from(start),
                _ => {}
            }
        }
        chunk
    }

    fn decode(&mut self, bytes: Vec<u8>) -> Result<Vec<i16>, &'static str> {
        let stream = match &mut self.stream {
            Some(stream) => stream,
            none => none.insert(Stream::start(None).map_err(|_| NO_THREAD)?),
        };
        let (strays, losses) = (stream.report.strays, stream.report.losses);
        let mut samples = stream.turn(Supply::Bytes(bytes));
        while stream.pause == Pause::Full && samples.len() <= CHUNK_SAMPLES {
            samples.extend(stream.go_on());
        }
        if samples.len() > CHUNK_SAMPLES {
            (self.stream, self.allowed_strays) = (None, STRAY_BYTES);
            return Err(TOO_LONG);
        }
        let report = &stream.report;
        if !samples.is_empty() {
            self.is_damaged =
                self.allowed_strays == 0 && (report.losses > losses || report.strays > strays + STRAY_BYTES);
            self.allowed_strays = 0;
            return Ok(samples);
        }
        let allowed = if report.has_track { self.allowed_strays.max(strays) } else { 0 };
        match report.refusal {
            Some(reason) => Err(reason),
            None if report.strays <= allowed && report.losses == losses => Ok(samples),
            None if report.has_track || self.allowed_strays > 0 => Err(NO_BEGINNING),
            None => Err(NO_AUDIO),
        }
    }
}

impl Decoder for Chunks {
    fn push(&mut self, chunk: Vec<u8>) -> Result<Vec<i16>, SpeechError> {
        self.is_damaged = false;
        let bytes = self.next_bytes(chunk);
        self.decode(bytes).map_err(|reason| SpeechError(format!("a chunk cannot be decoded: {reason}")))
    }

    fn loss(&self) -> Option<SpeechError> {
        self.is_damaged.then(|| SpeechError("a chunk is damaged, so some of its sound is missing".into()))
    }

    fn held_back(&self) -> Option<SpeechError> {
        let Report { held, total, .. } = self.stream.as_ref()?.report;
        (held > STRAY_BYTES || (held > 0 && total == 0)).then(|| {
            SpeechError("the file stops short of what is needed to decode it, such as an index".into())
        })
    }

    fn skip(&mut self) {
        self.undecided.clear();
        self.allowed_strays = STRAY_BYTES;
        if let Some(stream) = &mut self.stream {
            stream.turn(Supply::Gap);
            while stream.pause == Pause::Full {
                stream.go_on();
            }
        }
    }
}
