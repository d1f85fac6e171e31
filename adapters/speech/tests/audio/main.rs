//! Audio files and a meeting's chunks, against what ffmpeg writes.

#![cfg(test)]

mod chunks;
mod files;
mod losses;

use std::{fs, time::Duration};

use cos_engine::ports::speech::{SAMPLES_PER_SECOND, SpeechError};
use cos_fixtures::recording::{GLIDE, record};
use cos_speech::audio::AudioFile;

const MILLISECOND: usize = SAMPLES_PER_SECOND / 1000;
/// As a browser's MediaRecorder writes it: no size, no duration, and long clusters.
const LIVE_WEBM: &str = "-c:a libopus -b:a 32k -live 1 -cluster_time_limit 30000 -f webm";
const FRAGMENTED_MP4: &str = "-c:a aac -movflags empty_moov+default_base_moof -frag_duration 250000 -f mp4";

/// Formats that can be decoded as they arrive, and again after a gap.
const STREAMING: [(u32, &str); 11] = [
    (48_000, LIVE_WEBM),
    (22_050, "-c:a libvorbis -cluster_time_limit 250 -f webm"),
    (16_000, "-f wav"),
    (22_050, "-c:a pcm_s24le -f wav"),
    (48_000, "-c:a libopus -page_duration 250000 -f ogg"),
    (16_000, "-c:a libvorbis -page_duration 250000 -f ogg"),
    (22_050, "-f mp3"),
    (16_000, "-sample_fmt s16 -f flac"),
    (16_000, "-f adts"),
    (16_000, FRAGMENTED_MP4),
    (48_000, "-c:a libopus -movflags frag_keyframe+empty_moov -frag_duration 250000 -f mp4"),
];

struct Read {
    samples: Vec<i16>,
    duration: Option<Duration>,
    loss: Option<String>,
}

fn try_read(bytes: &[u8]) -> Result<Read, SpeechError> {
    let file = tempfile::Builder::new().suffix(".txt").tempfile().unwrap();
    fs::write(&file, bytes).unwrap();
    let audio = AudioFile::open(&file)?;
    let mut read = Read { samples: Vec::new(), duration: audio.duration(), loss: None };
    for block in audio {
        assert_eq!(read.loss, None, "an error is the last item");
        match block {
            Ok(samples) => read.samples.extend(samples),
            Err(error) => read.loss = Some(error.0),
        }
    }
    Ok(read)
}

#[track_caller]
fn read_whole(bytes: &[u8]) -> Vec<i16> {
    let read = try_read(bytes).unwrap();
    assert_eq!(read.loss, None);
    read.samples
}

fn glide(rate: u32, seconds: f32, options: &str) -> Vec<u8> {
    record(GLIDE, rate, seconds, options)
}

/// The cosine of the two, as far as both reach.
fn likeness(one: &[i16], other: &[i16]) -> f64 {
    let length = one.len().min(other.len());
    let dot = |one: &[i16], other: &[i16]| -> f64 {
        one[..length].iter().zip(other).map(|(one, other)| f64::from(*one) * f64::from(*other)).sum()
    };
    dot(one, other) / (dot(one, one) * dot(other, other)).sqrt()
}

fn find(bytes: &[u8], wanted: &[u8]) -> usize {
    bytes.windows(wanted.len()).position(|window| window == wanted).unwrap()
}
