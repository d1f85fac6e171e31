//! Audio files, and slices of them, as 16 kHz mono samples.
//!
//! symphonia's readers find the packets, and a [`track`] decodes, mixes and resamples them. The readers pull,
//! so the [`player`] that drives them has a thread of its own, which takes turns with a [`stream`]'s owner.

mod chunks;
mod file;
mod input;
mod marks;
pub(crate) mod mono;
mod player;
mod reading;
mod stream;
mod track;
mod wave;

pub use chunks::Formats;
pub use cos_engine::ports::speech::wav;
pub use file::AudioFile;

const NO_AUDIO: &str = "it holds no audio that can be read; use WAV, MP3, M4A, FLAC, Ogg or WebM";

/// The library may panic on a damaged file.
fn contained<T>(work: impl FnOnce() -> T) -> Option<T> {
    std::panic::catch_unwind(std::panic::AssertUnwindSafe(work)).ok()
}
