//! Any rate and any number of channels to 16 kHz mono. How the input is divided never changes the output.

use cos_engine::ports::speech::SAMPLES_PER_SECOND;
use rubato::{
    Async, FixedAsync, Resampler, SincInterpolationParameters, SincInterpolationType, WindowFunction,
    audioadapter_buffers::direct::InterleavedSlice,
};

use crate::limits::{CHANNELS, SAMPLE_RATES};

pub struct Mono {
    rate: u32,
    channels: Vec<Polarity>,
    resampling: Option<Resampling>,
}

impl Mono {
    /// Nothing for a rate or a number of channels beyond the limits.
    pub fn new(rate: u32, channels: usize) -> Option<Self> {
        if !SAMPLE_RATES.contains(&rate) || !(1..=CHANNELS).contains(&channels) {
            return None;
        }
        let resampling =
            if rate as usize == SAMPLES_PER_SECOND { None } else { Some(Resampling::new(rate)?) };
        Some(Self { rate, channels: vec![Polarity::default(); channels], resampling })
    }

    pub fn takes(&self, rate: u32, channels: usize) -> bool {
        (self.rate, self.channels.len()) == (rate, channels)
    }

    pub fn push(&mut self, interleaved: &[f32], out: &mut Vec<i16>) {
        let memory = 1.0 - 4.0 / self.rate as f32;
        let mixed = interleaved.chunks_exact(self.channels.len()).map(|frame| {
            let mut sum = tame(frame[0]);
            for (sample, polarity) in frame.iter().zip(&mut self.channels).skip(1) {
                sum = polarity.add(sum, tame(*sample), memory);
            }
            sum / frame.len() as f32
        });
        match &mut self.resampling {
            Some(resampling) => resampling.push(mixed, out),
            None => out.extend(mixed.map(quantise)),
        }
    }

    /// Gives the few milliseconds that the resampler holds back.
    pub fn finish(self, out: &mut Vec<i16>) {
        if let Some(resampling) = self.resampling {
            resampling.finish(self.rate, out);
        }
    }
}

/// Float files hold anything, and one NaN would spread through every filter.
fn tame(sample: f32) -> f32 {
    if sample.is_nan() { 0.0 } else { sample.clamp(-4.0, 4.0) }
}

fn quantise(sample: f32) -> i16 {
    (sample * 32768.0).round() as i16
}

/// Turns a channel over while it cancels the ones before it, as a miswired microphone makes it do.
#[derive(Clone, Default)]
struct Polarity {
    is_inverted: bool,
    /// The recent energy of the mix as it is, and as it would be with the channel turned over.
    kept: f32,
    turned: f32,
}

impl Polarity {
    /// Keeps the energies out of the slow, subnormal range.
    const FLOOR: f32 = 1e-14;

    fn add(&mut self, sum: f32, sample: f32, memory: f32) -> f32 {
        let sample = if self.is_inverted { -sample } else { sample };
        let (kept, turned) = (sum + sample, sum - sample);
        self.kept = self.kept * memory + kept * kept + Self::FLOOR;
        self.turned = self.turned * memory + turned * turned + Self::FLOOR;
        if self.turned <= 8.0 * self.kept {
            return kept;
        }
        *self = Self { is_inverted: !self.is_inverted, kept: self.turned, turned: self.kept };
        turned
    }
}

struct Resampling {
    resampler: Async<f32>,
    waiting: Vec<f32>,
    resampled: Vec<f32>,
    /// The filter's delay, which is yet to be dropped from the output.
    delay: usize,
    taken: u64,
    given: u64,
}

impl Resampling {
    /// It takes 2 ms at a time through a filter of 4 ms, so it holds back 4 ms at most.
    fn new(rate: u32) -> Option<Self> {
        let step = rate as usize / 500;
        let filter = SincInterpolationParameters::new(2 * step.max(16), WindowFunction::Hann2)
            .interpolation(SincInterpolationType::Linear);
        let ratio = SAMPLES_PER_SECOND as f64 / f64::from(rate);
        let resampler = Async::new_sinc(ratio, 1.0, &filter, step, 1, FixedAsync::Input).ok()?;
        let (resampled, delay) = (vec![0.0; resampler.output_frames_max()], resampler.output_delay());
        Some(Self { resampler, waiting: Vec::new(), resampled, delay, taken: 0, given: 0 })
    }

    fn push(&mut self, samples: impl Iterator<Item = f32>, out: &mut Vec<i16>) {
        let step = self.resampler.input_frames_next();
        for sample in samples {
            self.taken += 1;
            self.waiting.push(sample);
            if self.waiting.len() == step {
                let count = self.resample().expect("the buffers have the sizes that the resampler asked for");
                let early = self.delay.min(count);
                out.extend(self.resampled[early..count].iter().copied().map(quantise));
                self.delay -= early;
                self.given += (count - early) as u64;
                self.waiting.clear();
            }
        }
    }

    fn resample(&mut self) -> Option<usize> {
        let room = self.resampled.len();
        let input = InterleavedSlice::new(&self.waiting, 1, self.waiting.len()).ok()?;
        let mut output = InterleavedSlice::new_mut(&mut self.resampled, 1, room).ok()?;
        Some(self.resampler.process_into_buffer(&input, &mut output, None).ok()?.1)
    }

    fn finish(mut self, rate: u32, out: &mut Vec<i16>) {
        let owed = (self.taken * SAMPLES_PER_SECOND as u64).div_ceil(rate.into()).saturating_sub(self.given);
        let length = out.len() + owed as usize;
        while out.len() < length {
            self.push([0.0].into_iter(), out);
        }
        out.truncate(length);
    }
}
