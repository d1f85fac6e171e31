//! A long recording, made of short clips of real speech.

use std::path::Path;

use anyhow::Result;
use cos_benches::clips;
use cos_engine::ports::speech::SAMPLES_PER_SECOND;
use cos_fixtures::speech::{silence, wav};
use rand::{RngExt, rngs::StdRng, seq::SliceRandom};

pub const CHUNK_SECONDS: usize = 5;

pub struct Recording {
    /// WAV files of 160 KB, cut without regard to the words.
    pub chunks: Vec<Vec<u8>>,
    pub words: String,
}

impl Recording {
    /// The clips are shuffled anew each time round, with pauses of up to a second and a half.
    pub fn of_clips(folder: &Path, minutes: usize, random: &mut StdRng) -> Result<Self> {
        let (mut clips, mut samples, mut words) = (clips::read(folder)?, Vec::new(), Vec::new());
        for nth in (0..clips.len()).cycle() {
            if samples.len() >= minutes * 60 * SAMPLES_PER_SECOND {
                break;
            } else if nth == 0 {
                clips.shuffle(random);
            }
            samples.extend(clips[nth].samples.iter().chain(&silence(random.random_range(0.0..1.5))));
            words.push(clips[nth].text.clone());
        }
        Ok(Self {
            chunks: samples.chunks(CHUNK_SECONDS * SAMPLES_PER_SECOND).map(wav).collect(),
            words: words.join(" "),
        })
    }
}
