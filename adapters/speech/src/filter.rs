//! Second-order filters.

use std::f32::consts::TAU;

use cos_engine::ports::speech::SAMPLES_PER_SECOND;

const LOWEST_SPEECH_HZ: f32 = 100.0;
/// The stages of an eighth-order Butterworth filter. It takes 48 dB off 50 Hz, and 35 dB off 60 Hz.
const STEEP_QUALITIES: [f32; 4] = [0.5098, 0.6013, 0.9, 2.5629];

/// Takes out mains hum and rumble, which can be far louder than the speech. No sample depends on a later one.
pub fn without_hum(samples: &[i16]) -> Vec<i16> {
    let mut stages = STEEP_QUALITIES.map(|quality| Filter::high_pass(LOWEST_SPEECH_HZ, quality));
    let filtered = |&sample: &i16| stages.iter_mut().fold(sample.into(), |sample, stage| stage.next(sample));
    samples.iter().map(filtered).map(|sample| sample.round() as i16).collect()
}

pub struct Filter {
    forward: [f32; 3],
    feedback: [f32; 2],
    memory: [f32; 2],
}

impl Filter {
    /// Keeps digital silence from decaying into subnormal numbers, which are slow.
    const BIAS: f32 = 1e-6;

    /// About an octave wide.
    pub fn band_pass(centre_hz: f32) -> Self {
        Self::new(centre_hz, 1.25, |width, _| [width, 0.0, -width])
    }

    fn high_pass(edge_hz: f32, quality: f32) -> Self {
        Self::new(edge_hz, quality, |_, cos| [0.5, -1.0, 0.5].map(|it| it * (1.0 + cos)))
    }

    fn new(hz: f32, quality: f32, forward: impl Fn(f32, f32) -> [f32; 3]) -> Self {
        let (sin, cos) = (TAU * hz / SAMPLES_PER_SECOND as f32).sin_cos();
        let width = sin / (2.0 * quality);
        let scaled = |it: f32| it / (1.0 + width);
        Self {
            forward: forward(width, cos).map(scaled),
            feedback: [2.0 * cos, width - 1.0].map(scaled),
            memory: [0.0; 2],
        }
    }

    pub fn next(&mut self, sample: f32) -> f32 {
        let [last, earlier] = self.memory;
        let now = sample + Self::BIAS + self.feedback[1] * earlier + self.feedback[0] * last;
        self.memory = [now, last];
        self.forward[0] * now + self.forward[1] * last + self.forward[2] * earlier
    }
}
