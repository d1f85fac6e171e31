//! Where there is speech, and where a window can end without splitting a word.
//!
//! Speech is whatever rises well above the steady sound around it, in any band. So it does not matter how
//! quiet a recording is, and a fan or a hum is a pause however loud.

use std::{array, f32::consts::TAU, ops::Range};

use cos_engine::ports::speech::SAMPLES_PER_SECOND;

pub const fn millis(count: usize) -> usize {
    count * SAMPLES_PER_SECOND / 1000
}

const FRAME: usize = millis(20);
const BAND_CENTRES_HZ: [f32; BANDS] = [300.0, 700.0, 1600.0, 3600.0];
const BANDS: usize = 4;
/// Anyone who speaks falls back to the background within this many frames.
const BACKGROUND_FRAMES: usize = 75;
/// In power. Steady noise wanders to about five times its own least.
const ABOVE_BACKGROUND: f32 = 8.0;
/// Rounding to 16 bits makes less.
const LEAST_BACKGROUND: f32 = 0.1;
/// The echo of a word, and the breath after it, are this much weaker than the word.
const BELOW_NEIGHBOURS: f32 = 1000.0;
const NEIGHBOUR_FRAMES: usize = 20;
/// A click is shorter than this, and so is the stop inside a word.
const BRIEF: usize = millis(100);

const SHORTEST_WINDOW: usize = millis(10_000);
/// Once there are so many samples, a pause this long will do. The last always gives a cut.
const CHECKPOINTS: [(usize, usize); 4] = [
    (millis(16_000), millis(600)),
    (millis(20_000), millis(400)),
    (millis(24_000), millis(250)),
    (millis(27_000), 0),
];
/// How much of a long pause is left to the next window.
const LEAD_IN: usize = millis(300);

/// The stretches of speech, in order, as ranges of samples.
pub fn speech(samples: &[i16]) -> Vec<Range<usize>> {
    let powers = powers(samples);
    let totals: Vec<f32> = powers.iter().map(|bands| bands.iter().sum()).collect();
    let sounds: Vec<_> =
        (0..powers.len()).map(|at| stands_out(&powers, at) && !is_echo(&totals, at)).collect();
    let mut stretches: Vec<Range<usize>> = Vec::new();
    let mut end = 0;
    for run in sounds.chunk_by(PartialEq::eq) {
        let start = end;
        end = samples.len().min(start + run.len() * FRAME);
        match stretches.last_mut() {
            _ if !run[0] => {}
            Some(last) if start - last.end < BRIEF => last.end = end,
            _ if end - start >= BRIEF => stretches.push(start..end),
            _ => {}
        }
    }
    stretches
}

/// It looks only at fixed lengths of `samples`, which is why more of them never change the answer.
pub fn cut(samples: &[i16]) -> Option<usize> {
    CHECKPOINTS.into_iter().find_map(|(length, enough)| {
        let samples = samples.get(..length)?;
        let speech = speech(samples);
        let starts = [0].into_iter().chain(speech.iter().map(|it| it.end));
        let ends = speech.iter().map(|it| it.start).chain([length]);
        let pauses = starts.zip(ends).map(|(start, end)| start.max(SHORTEST_WINDOW)..end);
        match pauses.max_by_key(Range::len).filter(|pause| pause.len() >= enough.max(BRIEF)) {
            Some(pause) => Some(pause.end - LEAD_IN.min(pause.len() / 2)),
            None => (enough == 0).then(|| SHORTEST_WINDOW + quietest(&samples[SHORTEST_WINDOW..])),
        }
    })
}

fn quietest(samples: &[i16]) -> usize {
    let totals: Vec<f32> = powers(samples).iter().map(|bands| bands.iter().sum()).collect();
    let spans = totals.windows(BRIEF / FRAME).map(|span| span.iter().sum::<f32>()).enumerate();
    spans.min_by(|one, other| one.1.total_cmp(&other.1)).map_or(0, |(at, _)| at * FRAME + BRIEF / 2)
}

/// Above the background on both sides, so that a fan that starts or stops is background at once.
fn stands_out(powers: &[[f32; BANDS]], at: usize) -> bool {
    let span = BACKGROUND_FRAMES.min(powers.len());
    let sides = [(at + 1).saturating_sub(span), at.min(powers.len() - span)];
    (0..BANDS).any(|band| {
        let is_far_below =
            |frame: &[f32; BANDS]| frame[band].max(LEAST_BACKGROUND) * ABOVE_BACKGROUND < powers[at][band];
        sides.iter().all(|&start| powers[start..start + span].iter().any(is_far_below))
    })
}

fn is_echo(totals: &[f32], at: usize) -> bool {
    let near = &totals[at.saturating_sub(NEIGHBOUR_FRAMES)..totals.len().min(at + NEIGHBOUR_FRAMES)];
    near.iter().any(|&total| total > totals[at] * BELOW_NEIGHBOURS)
}

/// The mean power of each band, around each frame.
fn powers(samples: &[i16]) -> Vec<[f32; BANDS]> {
    let mut filters = BAND_CENTRES_HZ.map(BandPass::new);
    let frames = samples.chunks(FRAME).map(|frame| {
        let mut sums = [0.0; BANDS];
        for &sample in frame {
            for (sum, filter) in sums.iter_mut().zip(&mut filters) {
                *sum += filter.next(sample.into()).powi(2);
            }
        }
        sums.map(|sum| sum / frame.len() as f32)
    });
    let frames: Vec<_> = frames.collect();
    let around = |at: usize| {
        let near = &frames[at.saturating_sub(1)..frames.len().min(at + 2)];
        array::from_fn(|band| near.iter().map(|frame| frame[band]).sum::<f32>() / near.len() as f32)
    };
    (0..frames.len()).map(around).collect()
}

/// A second-order filter about an octave wide.
struct BandPass {
    gain: f32,
    feedback: [f32; 2],
    memory: [f32; 2],
}

impl BandPass {
    /// Keeps digital silence from decaying into subnormal numbers, which are slow.
    const BIAS: f32 = 1e-6;

    fn new(centre_hz: f32) -> Self {
        let (sin, cos) = (TAU * centre_hz / SAMPLES_PER_SECOND as f32).sin_cos();
        let width = sin / 2.5;
        let [gain, feedback @ ..] = [width, 2.0 * cos, width - 1.0].map(|it| it / (1.0 + width));
        Self { gain, feedback, memory: [0.0; 2] }
    }

    fn next(&mut self, sample: f32) -> f32 {
        let [last, earlier] = self.memory;
        let now = sample + Self::BIAS + self.feedback[1] * earlier + self.feedback[0] * last;
        self.memory = [now, last];
        self.gain * (now - earlier)
    }
}
