//! Leaves the long pauses and the lone noises out of a window. They cost time, and Whisper invents words in them.

use std::ops::Range;

use crate::{
    filter::without_hum,
    pauses::{self, millis},
};

/// Kept on each side of speech, for its faint beginnings and ends.
const MARGIN: usize = millis(500);
/// Whisper misses words in a very quiet recording, so one is raised to this peak.
const QUIET_PEAK: f32 = 0.25;

/// The detector takes frames of 16 ms. A voice scores this on average for a fifth of a second, even a whisper.
const DETECTOR_FRAME: usize = 256;
const VOICE_FRAMES: usize = 12;
const VOICE_SCORE: f32 = 0.6;

pub struct Packed {
    pub sound: Vec<f32>,
    /// The speech, as ranges of `sound`.
    pub speech: Vec<Range<usize>>,
    /// The parts of the window that `sound` is made of.
    kept: Vec<Range<usize>>,
}

impl Packed {
    pub fn new(window: &[i16]) -> Self {
        let window = &without_hum(window);
        let (mut samples, mut speech, mut kept) = (Vec::new(), Vec::new(), Vec::new());
        for group in pauses::speech(window).chunk_by(|one, next| next.start - one.end <= 2 * MARGIN) {
            let part =
                group[0].start.saturating_sub(MARGIN)..window.len().min(group[group.len() - 1].end + MARGIN);
            if has_voice(&audible(&window[part.clone()])) {
                let left_out = part.start - samples.len();
                speech.extend(group.iter().map(|stretch| stretch.start - left_out..stretch.end - left_out));
                samples.extend(&window[part.clone()]);
                kept.push(part);
            }
        }
        Self { sound: audible(&samples), speech, kept }
    }

    /// Where a place in `sound` is in the window.
    pub fn unpack(&self, mut at: usize) -> usize {
        for part in &self.kept {
            if at <= part.len() {
                return part.start + at;
            }
            at -= part.len();
        }
        self.kept.last().map_or(0, |last| last.end)
    }

    /// The place at which `amount` of speech has passed since `start`.
    pub fn advance(&self, start: usize, mut amount: usize) -> usize {
        for stretch in &self.speech {
            let part = stretch.start.max(start)..stretch.end;
            if !part.is_empty() && amount <= part.len() {
                return part.start + amount;
            }
            amount -= part.len();
        }
        start
    }

    /// The parts of `span` that are speech.
    pub fn stretches(&self, span: Range<usize>) -> impl Iterator<Item = Range<usize>> {
        let parts = self.speech.iter().map(move |it| it.start.max(span.start)..it.end.min(span.end));
        parts.filter(|part| !part.is_empty())
    }

    pub fn speech_in(&self, span: Range<usize>) -> usize {
        self.stretches(span).map(|part| part.len()).sum()
    }
}

/// Tells a voice from a knock, a gust or a beep. The large models cannot: they thank each one.
pub fn has_voice(sound: &[f32]) -> bool {
    let mut detector = earshot::Detector::default();
    let scores: Vec<_> =
        sound.chunks_exact(DETECTOR_FRAME).map(|frame| detector.predict_f32(frame)).collect();
    scores.windows(VOICE_FRAMES).any(|span| span.iter().sum::<f32>() >= VOICE_SCORE * VOICE_FRAMES as f32)
}

fn audible(samples: &[i16]) -> Vec<f32> {
    let peak = samples.iter().map(|sample| sample.unsigned_abs()).max().unwrap_or_default().max(1);
    let scale = (QUIET_PEAK / f32::from(peak)).max(1.0 / 32_768.0);
    samples.iter().map(|&sample| f32::from(sample) * scale).collect()
}
