//! Sound in, words out. Audio never leaves the machine.

pub mod audio;
pub mod limits;
mod pauses;
mod whisper;

pub use whisper::{Language, Whisper, WhisperConfig, WhisperModel};
