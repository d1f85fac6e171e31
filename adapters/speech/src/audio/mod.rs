//! Audio files, and slices of them, as 16 kHz mono samples.
//!
//! Bytes are pushed through a [`stream`]: a container finds the packets in them, a codec decodes those, and
//! the result is mixed down and resampled. The containers are our own because the libraries' pull from a
//! whole file. They look ahead, and cannot find their place again after bytes of unknown length are lost.

mod chunks;
mod codec;
mod containers;
mod file;
pub(crate) mod mono;
mod sound;
mod stream;

pub use chunks::Formats;
pub use containers::wav::wav;
pub use file::AudioFile;

const NO_AUDIO: &str = "it holds no audio that can be read; use WAV, MP3, M4A, FLAC, Ogg or WebM";
