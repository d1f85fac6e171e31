//! Kaldi's filter bank, less its mean over time: what WeSpeaker and 3D-Speaker models listen to.

use std::{array, f32::consts::TAU};

use cos_engine::ports::speech::SAMPLES_PER_SECOND;
use realfft::{FftError, RealFftPlanner};

pub const BINS: usize = 80;
const FRAME_SAMPLES: usize = SAMPLES_PER_SECOND * 25 / 1000;
const STEP_SAMPLES: usize = SAMPLES_PER_SECOND * 10 / 1000;
const FFT_SAMPLES: usize = FRAME_SAMPLES.next_power_of_two();
const LOWEST_HZ: f32 = 20.0;
const PRE_EMPHASIS: f32 = 0.97;

/// Whose recipe a model was trained with.
#[derive(Clone, Copy)]
pub enum Recipe {
    /// A Hamming window, on samples as they are.
    WeSpeaker,
    /// Kaldi's own window, on samples between -1 and 1.
    ThreeDSpeaker,
}

impl Recipe {
    /// With the scale of the samples in it.
    fn window(self) -> [f32; FRAME_SAMPLES] {
        let cosines = array::from_fn(|index| (TAU * index as f32 / (FRAME_SAMPLES - 1) as f32).cos());
        cosines.map(|cosine| match self {
            Self::WeSpeaker => 0.54 - 0.46 * cosine,
            Self::ThreeDSpeaker => (0.5 - 0.5 * cosine).powf(0.85) / 32768.0,
        })
    }
}

pub fn features(samples: &[i16], recipe: Recipe) -> Result<Vec<[f32; BINS]>, FftError> {
    let (fft, window, filters) =
        (RealFftPlanner::new().plan_fft_forward(FFT_SAMPLES), recipe.window(), filters());
    let (mut spectrum, mut frames) = (fft.make_output_vec(), Vec::new());
    for frame in samples.windows(FRAME_SAMPLES).step_by(STEP_SAMPLES) {
        let offset = frame.iter().copied().map(f32::from).sum::<f32>() / FRAME_SAMPLES as f32;
        let centred = |index: usize| f32::from(frame[index]) - offset;
        let mut padded = [0.0; FFT_SAMPLES];
        for (index, weight) in window.iter().enumerate() {
            padded[index] = weight * (centred(index) - PRE_EMPHASIS * centred(index.saturating_sub(1)));
        }
        fft.process(&mut padded, &mut spectrum)?;
        frames.push(filters.each_ref().map(|filter| {
            let energy: f32 = filter.iter().map(|(line, weight)| weight * spectrum[*line].norm_sqr()).sum();
            energy.max(f32::EPSILON).ln()
        }));
    }
    for bin in 0..BINS {
        let mean = frames.iter().map(|frame| frame[bin]).sum::<f32>() / frames.len() as f32;
        frames.iter_mut().for_each(|frame| frame[bin] -= mean);
    }
    Ok(frames)
}

/// Triangles on the mel scale, each as the lines of the spectrum that it covers and their weights.
fn filters() -> [Vec<(usize, f32)>; BINS] {
    let mel = |hz: f32| 1127.0 * (hz / 700.0).ln_1p();
    let spacing = (mel(SAMPLES_PER_SECOND as f32 / 2.0) - mel(LOWEST_HZ)) / (BINS + 1) as f32;
    array::from_fn(|bin| {
        let peak = mel(LOWEST_HZ) + (bin + 1) as f32 * spacing;
        let weight = |line| {
            1.0 - (mel((line * SAMPLES_PER_SECOND) as f32 / FFT_SAMPLES as f32) - peak).abs() / spacing
        };
        (0..FFT_SAMPLES / 2).map(|line| (line, weight(line))).filter(|(_, weight)| *weight > 0.0).collect()
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The expected values are from kaldi-native-fbank, with no dither and the mean taken off.
    #[test]
    fn the_features_are_kaldis() {
        let noise = |index: i64| ((index * index * 7919 + index * 104_729) % 2001 - 1000) as i16;
        let samples: Vec<_> = (0..1000).map(|index| if index < 400 { 0 } else { noise(index) }).collect();
        let cases = [
            (Recipe::WeSpeaker, [7.175, 7.925, 9.388, 8.110, 9.507]),
            (Recipe::ThreeDSpeaker, [2.068, 2.602, 4.223, 2.906, 4.307]),
        ];
        for (recipe, expected) in cases {
            let frames = features(&samples, recipe).unwrap();
            let found = [0, 1, 10, 40, 79].map(|bin| frames[3][bin]);
            assert_eq!(frames.len(), 4);
            assert!(
                found.iter().zip(expected).all(|(found, expected)| (found - expected).abs() < 0.002),
                "{found:?}"
            );
        }
    }
}
