//! The speech port. All sound in it is 16 kHz, mono and 16-bit.

use std::{sync::Arc, time::Duration};

use async_trait::async_trait;
use serde::{Deserialize, Serialize};

use super::model::Download;

pub const SAMPLES_PER_SECOND: usize = 16_000;
/// The most that one recognition takes.
pub const WINDOW_SAMPLES: usize = 30 * SAMPLES_PER_SECOND;

pub fn duration_of(samples: usize) -> Duration {
    Duration::from_secs(samples as u64) / SAMPLES_PER_SECOND as u32
}

/// The samples as a whole WAV file, which is the usual chunk.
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

#[async_trait]
pub trait Recogniser: Send + Sync {
    /// How long the first window of `samples` is, if they reach far enough to tell. They always do from
    /// [`WINDOW_SAMPLES`] on. It ends in a pause, and more samples never change it. This blocks.
    fn cut(&self, samples: &[i16]) -> Option<usize>;

    fn has_lane(&self, lane: Lane) -> bool;

    /// The words of one window. Its model may first have to be downloaded; dropping the future abandons
    /// the window, and not the download.
    async fn recognise(&self, lane: Lane, window: Arc<[i16]>) -> Result<Heard, SpeechError>;

    fn download(&self) -> Option<Download>;

    /// Of the committed lane's model. It loads nothing, and is quick.
    fn readiness(&self) -> Readiness;
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Readiness {
    AtHand,
    /// The first window downloads it.
    ToDownload,
    /// Its file is missing, or its last load failed. Each window tries again.
    Unusable(SpeechError),
}

/// Work in one lane never delays the lanes above it.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Lane {
    Committed,
    Provisional,
    Polish,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Heard {
    /// The one that really ran. It is stored unsealed, so it is never a whole path.
    pub model: String,
    /// In order, within the window, and none for silence or noise.
    pub phrases: Vec<Phrase>,
}

/// A sentence or less, with no long pause in it.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Phrase {
    pub start: Duration,
    pub end: Duration,
    pub text: String,
}

/// Turns a recording's chunks into samples. A chunk is a whole audio file, or any slice of one.
pub trait Codecs: Send + Sync {
    /// Whether these bytes begin a file, rather than go on with the one before. This is quick.
    fn begins_file(&self, chunk: &[u8]) -> bool;

    fn decoder(&self) -> Box<dyn Decoder>;
}

/// Takes chunks in order, from one that begins a file. Its methods block.
pub trait Decoder: Send {
    /// The samples that this chunk completes. After an error, later chunks may be readable again.
    fn push(&mut self, chunk: Vec<u8>) -> Result<Vec<i16>, SpeechError>;

    /// Why some sound of the last chunk is not among the samples that it gave, if that is so.
    fn loss(&self) -> Option<SpeechError>;

    /// Why more than a moment of sound would be lost if the file ended here, such as an index that has yet to come.
    fn held_back(&self) -> Option<SpeechError>;

    /// Chunks are missing before the next one, so decoding goes on from wherever the format allows.
    fn skip(&mut self);
}

/// Tells voices apart.
#[async_trait]
pub trait Voiceprinter: Send + Sync {
    /// Nothing for too little speech to tell.
    async fn print(&self, speech: Arc<[i16]>) -> Result<Option<Voiceprint>, SpeechError>;

    /// The least cosine at which two prints are one voice.
    fn threshold(&self) -> f32;

    /// Why it does not work, if its last try failed.
    fn problem(&self) -> Option<String>;
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Voiceprint {
    /// Names the model's contents. Prints of different models cannot be compared.
    pub model: String,
    /// Only the direction matters.
    pub vector: Vec<i8>,
}

/// For the owner: what went wrong and what to do. It may name a file, so it is never written to the process log.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct SpeechError(pub String);
