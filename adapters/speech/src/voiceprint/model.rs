//! A speaker-embedding model in memory.

use std::{error::Error, fs::File, io::Read, path::Path, sync::Arc};

use cos_engine::ports::speech::Voiceprint;
use rten::{RunOptions, ThreadPool, ValueView};

use super::features::{BINS, Recipe, features};
use crate::limits::{VOICE_MODEL_BYTES, VOICE_PIECE_SAMPLES};

type Result<T> = std::result::Result<T, Box<dyn Error>>;

pub struct Model {
    network: rten::Model,
    digest: String,
    recipe: Recipe,
    /// Of one thread, which leaves the other cores to the recogniser.
    pool: Arc<ThreadPool>,
}

impl Model {
    pub fn load(path: &Path) -> Result<Self> {
        let mut bytes = Vec::new();
        if File::open(path)?.take(VOICE_MODEL_BYTES).read_to_end(&mut bytes)? as u64 == VOICE_MODEL_BYTES {
            return Err("it is too large".into());
        }
        let digest = blake3::hash(&bytes).to_hex()[..16].into();
        let network = rten::Model::load(bytes)?;
        let recipe =
            if network.find_node("feats").is_some() { Recipe::WeSpeaker } else { Recipe::ThreeDSpeaker };
        Ok(Self { network, digest, recipe, pool: Arc::new(ThreadPool::with_num_threads(1)) })
    }

    /// Long speech is heard in equal pieces, whose directions are averaged.
    pub fn print(&self, speech: &[i16]) -> Result<Voiceprint> {
        let pieces = speech.len().div_ceil(VOICE_PIECE_SAMPLES);
        let mut sum = Vec::new();
        for piece in speech.chunks_exact(speech.len() / pieces).filter(|piece| has_sound(piece)) {
            let embedding = self.embed(piece)?;
            if !sum.is_empty() && sum.len() != embedding.len() {
                return Err("the size of its output varies".into());
            }
            sum.resize(embedding.len(), 0.0);
            let length = embedding.iter().map(|value| value * value).sum::<f32>().sqrt();
            sum.iter_mut().zip(embedding).for_each(|(sum, value)| *sum += value / length);
        }
        let peak = sum.iter().map(|value| value.abs()).fold(0.0, f32::max);
        if !peak.is_normal() || !sum.iter().all(|value| value.is_finite()) {
            return Err("its output is no voiceprint".into());
        }
        let vector = sum.iter().map(|value| (value / peak * f32::from(i8::MAX)).round() as i8).collect();
        Ok(Voiceprint { model: self.digest.clone(), vector })
    }

    fn embed(&self, speech: &[i16]) -> Result<Vec<f32>> {
        let frames = features(speech, self.recipe)?;
        let input = ValueView::from_shape([1, frames.len(), BINS], frames.as_flattened())?;
        let options = RunOptions::default().with_thread_pool(Some(self.pool.clone()));
        Ok(self.network.run_one(input.into(), Some(options))?.into_shape_vec::<f32, 2>()?.1)
    }
}

pub fn has_sound(samples: &[i16]) -> bool {
    samples.iter().any(|sample| *sample != samples[0])
}
