//! Leaves the long pauses out of a window. They cost time, and Whisper invents words in them.

use std::ops::Range;

use crate::pauses::millis;

/// Kept on each side of speech, for its faint beginnings and ends.
const MARGIN: usize = millis(500);
/// Whisper misses words in a very quiet recording, so one is raised to this peak.
const QUIET_PEAK: f32 = 0.25;

pub struct Packed {
    pub sound: Vec<f32>,
    /// The speech, as ranges of `sound`.
    pub speech: Vec<Range<usize>>,
    /// The parts of the window that `sound` is made of.
    kept: Vec<Range<usize>>,
}

impl Packed {
    pub fn new(window: &[i16], stretches: &[Range<usize>]) -> Self {
        let (mut kept, mut speech, mut left_out) = (Vec::<Range<usize>>::new(), Vec::new(), 0);
        for stretch in stretches {
            let wide = stretch.start.saturating_sub(MARGIN)..window.len().min(stretch.end + MARGIN);
            match kept.last_mut() {
                Some(last) if wide.start <= last.end => last.end = wide.end,
                last => {
                    left_out += wide.start - last.map_or(0, |last| last.end);
                    kept.push(wide);
                }
            }
            speech.push(stretch.start - left_out..stretch.end - left_out);
        }
        let samples = || kept.iter().flat_map(|part| &window[part.clone()]);
        let peak = samples().map(|sample| sample.unsigned_abs()).max().unwrap_or_default().max(1);
        let scale = (QUIET_PEAK / f32::from(peak)).max(1.0 / 32_768.0);
        Self { sound: samples().map(|&sample| f32::from(sample) * scale).collect(), speech, kept }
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

    /// How much speech there is from `at` on.
    pub fn speech_after(&self, at: usize) -> usize {
        self.speech.iter().map(|stretch| stretch.end.saturating_sub(stretch.start.max(at))).sum()
    }
}
