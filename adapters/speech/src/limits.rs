//! Every bound of the speech adapter.

use std::time::Duration;

/// A Whisper model leaves memory after this long without a window.
pub const WHISPER_IDLE: Duration = Duration::from_secs(10 * 60);
/// More threads than this make Whisper no faster.
pub const WHISPER_THREADS: usize = 8;
/// Recognised at once. They share the threads, and finish sooner than one after the other.
pub const COMMITTED_WINDOWS: usize = 2;
/// Whisper was trained with a prompt of at most 223 tokens, and one more marks it.
pub const VOCABULARY_TOKENS: usize = 223;
