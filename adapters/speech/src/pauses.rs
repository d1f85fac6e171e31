//! Where there is speech, and where a window can end without splitting a word.
//!
//! Speech is whatever rises well above the steady sound around it, in any band. So it does not matter how
//! quiet a recording is, and a fan or a hum is a pause however loud.

use std::{array, ops::Range};

use cos_engine::ports::speech::SAMPLES_PER_SECOND;

use crate::filter::{Filter, without_hum};

pub const fn millis(count: usize) -> usize {
    count * SAMPLES_PER_SECOND / 1000
}

const FRAME: usize = millis(20);
const BAND_CENTRES_HZ: [f32; BANDS] = [300.0, 700.0, 1600.0, 3600.0];
const BANDS: usize = 4;
/// Finds the edges of words. Anyone who speaks falls back to the background within a second and a half.
const SHARP: Ear = Ear { reach: 1, background_frames: 75, above_background: 8.0 };
/// Steady noise evens out over a longer time, so this finds speech that is barely above it.
const KEEN: Ear = Ear { reach: 7, background_frames: 150, above_background: 2.2 };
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

type Powers = [f32; BANDS];

struct Ear {
    /// It averages this many frames on each side.
    reach: usize,
    background_frames: usize,
    /// In power, and more than steady noise wanders.
    above_background: f32,
}

/// The stretches of speech, in order, as ranges of samples. They must be [`without_hum`].
pub fn speech(samples: &[i16]) -> Vec<Range<usize>> {
    let frames = powers(samples);
    let (sharp, keen, totals) = (SHARP.hear(&frames), KEEN.hear(&frames), totals(&frames));
    let is_sound = |at: usize| {
        let is_faint = keen[at] && !around(&sharp, at, KEEN.reach).contains(&true);
        let is_echo =
            around(&totals, at, NEIGHBOUR_FRAMES).iter().any(|&it| it > totals[at] * BELOW_NEIGHBOURS);
        (sharp[at] || is_faint) && !is_echo
    };
    let sounds: Vec<_> = (0..frames.len()).map(is_sound).collect();
    let mut stretches: Vec<Range<usize>> = Vec::new();
    let mut end = 0;
    for run in sounds.chunk_by(PartialEq::eq) {
        let start = end;
        end += run.len() * FRAME;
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
        let samples = &without_hum(samples.get(..length)?);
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
    let totals = totals(&powers(samples));
    let spans = totals.windows(BRIEF / FRAME).map(|span| span.iter().sum::<f32>()).enumerate();
    spans.min_by(|one, other| one.1.total_cmp(&other.1)).map_or(0, |(at, _)| at * FRAME + BRIEF / 2)
}

impl Ear {
    /// Whether each frame is above the background on both sides. So a fan that starts or stops is background at once.
    fn hear(&self, frames: &[Powers]) -> Vec<bool> {
        let (powers, span) = (averaged(frames, self.reach), self.background_frames.min(frames.len()));
        let stands_out = |at: usize| {
            let sides = [(at + 1).saturating_sub(span), at.min(powers.len() - span)];
            (0..BANDS).any(|band| {
                let limit = powers[at][band] / self.above_background;
                let has_lower =
                    |&start: &usize| powers[start..start + span].iter().any(|it| it[band] < limit);
                limit > LEAST_BACKGROUND && sides.iter().all(has_lower)
            })
        };
        (0..powers.len()).map(stands_out).collect()
    }
}

fn totals(frames: &[Powers]) -> Vec<f32> {
    averaged(frames, SHARP.reach).iter().map(|bands| bands.iter().sum()).collect()
}

fn averaged(frames: &[Powers], reach: usize) -> Vec<Powers> {
    let mean = |near: &[Powers]| {
        array::from_fn(|band| near.iter().map(|it| it[band]).sum::<f32>() / near.len() as f32)
    };
    (0..frames.len()).map(|at| mean(around(frames, at, reach))).collect()
}

fn around<T>(frames: &[T], at: usize, reach: usize) -> &[T] {
    &frames[at.saturating_sub(reach)..frames.len().min(at + reach + 1)]
}

/// The mean power of each band in each frame.
fn powers(samples: &[i16]) -> Vec<Powers> {
    let mut filters = BAND_CENTRES_HZ.map(Filter::band_pass);
    let frames = samples.chunks_exact(FRAME).map(|frame| {
        let mut sums = [0.0; BANDS];
        for &sample in frame {
            for (sum, filter) in sums.iter_mut().zip(&mut filters) {
                *sum += filter.next(sample.into()).powi(2);
            }
        }
        sums.map(|sum| sum / FRAME as f32)
    });
    frames.collect()
}

#[cfg(test)]
mod tests {
    use cos_engine::ports::speech::WINDOW_SAMPLES;
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { cases: 24, rng_seed: prop::test_runner::RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn a_cut_falls_in_a_pause_and_more_samples_never_move_it(
            words in prop::collection::vec((150..900_usize, 200..650_usize, 100..20_000_i16), 90),
            shown in 0..WINDOW_SAMPLES,
        ) {
            let sound = |&(word, pause, level): &(usize, usize, i16)| {
                let tone = (0..millis(word)).map(move |at| if at / 16 % 2 == 0 { level } else { -level });
                tone.chain(vec![0; millis(pause)])
            };
            let samples: Vec<_> = words.iter().flat_map(sound).collect();
            let length = cut(&samples[..WINDOW_SAMPLES]).unwrap();
            prop_assert!(samples[length - 1..=length] == [0, 0]);
            prop_assert_eq!(cut(&samples), Some(length));
            prop_assert!(cut(&samples[..shown]).is_none_or(|early| early == length && early <= shown));
        }
    }

    #[test]
    fn mains_hum_does_not_hide_a_pause() {
        let pause = millis(13_000)..millis(14_000);
        for hz in [50.0, 60.0] {
            let sample = |at: usize| {
                let is_word = !pause.contains(&at) && at % millis(400) < millis(250);
                let turns = hz * (at % SAMPLES_PER_SECOND) as f32 / SAMPLES_PER_SECOND as f32;
                let hum = 20_000.0 * (std::f32::consts::TAU * turns).sin();
                hum as i16 + i16::from(is_word) * [100, -100][at / 16 % 2]
            };
            let length = cut(&Vec::from_iter((0..WINDOW_SAMPLES).map(sample))).unwrap();
            assert!(pause.contains(&length), "{hz} Hz: {length}");
        }
    }

    #[test]
    fn sound_without_a_pause_is_cut_where_it_is_quietest() {
        let dip = millis(18_960)..millis(19_020);
        let level = |at| if dip.contains(&at) { 6000 } else { [9000, 1000][at / millis(60) % 2] };
        let samples: Vec<_> = (0..WINDOW_SAMPLES).map(|at| level(at) * [1, -1][at / 16 % 2]).collect();
        assert_eq!(speech(&samples).len(), 1);
        assert!(dip.contains(&cut(&samples).unwrap()), "{:?}", cut(&samples));
    }
}
