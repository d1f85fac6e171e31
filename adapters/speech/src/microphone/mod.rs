//! Recording from one input, or from two at once.

mod capture;
mod mixer;

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use cos_engine::ports::speech::{SAMPLES_PER_SECOND, SpeechError, duration_of};
use parking_lot::{Condvar, Mutex};

pub use self::capture::{Input, inputs};
use self::{capture::Capture, mixer::Mixer};
use crate::limits::INPUT_STALL;

const BLOCK_SAMPLES: usize = SAMPLES_PER_SECOND / 10;

/// Records from when it is opened until it is dropped. An input that goes away is opened again when it returns.
pub struct Microphone {
    captures: Vec<Capture>,
    shared: Arc<Shared>,
}

struct Shared {
    recording: Mutex<Recording>,
    has_block: Condvar,
}

struct Recording {
    mixer: Mixer,
    /// When each input last gave samples.
    heard: [Instant; 2],
    /// How many the first input has given, while all of them were zero.
    zeros: Option<usize>,
}

impl Microphone {
    /// Names are those of [`inputs`]; with none for the first, it is the system's default. This blocks.
    pub fn open(input: Option<&str>, second: Option<&str>) -> Result<Self, SpeechError> {
        let recording =
            Recording { mixer: Mixer::new(second.is_some()), heard: [Instant::now(); 2], zeros: Some(0) };
        let shared = Arc::new(Shared { recording: Mutex::new(recording), has_block: Condvar::new() });
        let names = [input].into_iter().chain(second.map(Some));
        let captures = names.enumerate().map(|(side, name)| {
            let shared = shared.clone();
            Capture::start(name, Arc::new(move |samples| shared.push(side, samples)))
        });
        Ok(Self { captures: captures.collect::<Result<_, _>>()?, shared })
    }

    /// All that is new, as soon as that is a tenth of a second or `patience` runs out. It may be nothing.
    pub fn read(&self, patience: Duration) -> Vec<i16> {
        let mut recording = self.shared.recording.lock();
        self.shared.has_block.wait_while_for(&mut recording, |it| it.mixer.ready() < BLOCK_SAMPLES, patience);
        recording.mixer.take()
    }

    /// Stops, and gives what has not been read.
    pub fn finish(self) -> Vec<i16> {
        self.shared.recording.lock().mixer.finish()
    }

    /// What the owner should know of the recording now.
    pub fn problem(&self) -> Option<String> {
        let recording = self.shared.recording.lock();
        let mut inputs = self.captures.iter().zip(recording.heard);
        if let Some((Capture { label, .. }, _)) = inputs.find(|(_, heard)| heard.elapsed() > INPUT_STALL) {
            return Some(format!("No sound is coming from {label}. Check that it is plugged in."));
        }
        if recording.zeros.is_some_and(|zeros| duration_of(zeros) > INPUT_STALL) {
            let label = &self.captures.first()?.label;
            return Some(format!(
                "Only silence is coming from {label}. Check that it is not muted, and that this terminal may use it."
            ));
        }
        recording
            .mixer
            .has_overflowed()
            .then(|| "Some sound was lost, because it was not read in time.".into())
    }
}

impl Shared {
    fn push(&self, side: usize, samples: &[i16]) {
        let mut recording = self.recording.lock();
        recording.heard[side] = Instant::now();
        if side == 0 {
            let still_silent = recording.zeros.filter(|_| samples.iter().all(|sample| *sample == 0));
            recording.zeros = still_silent.map(|zeros| zeros + samples.len());
        }
        recording.mixer.push(side, samples);
        if recording.mixer.ready() >= BLOCK_SAMPLES {
            self.has_block.notify_all();
        }
    }
}
