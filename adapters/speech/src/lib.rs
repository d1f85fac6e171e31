//! Sound in, words out. Audio never leaves the machine.

pub mod audio;
mod filter;
pub mod limits;
pub mod microphone;
mod pauses;
mod transcribe;
pub mod voiceprint;
mod whisper;

pub use transcribe::{Transcribed, transcribe};
pub use whisper::{Language, Whisper, WhisperConfig, WhisperModel};
