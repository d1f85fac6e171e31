//! Every bound of the speech adapter.

use std::{ops::RangeInclusive, time::Duration};

use cos_engine::ports::speech::SAMPLES_PER_SECOND;

const KIB: usize = 1024;
const MIB: usize = 1024 * KIB;

/// A Whisper model leaves memory after this long without a window.
pub const WHISPER_IDLE: Duration = Duration::from_secs(10 * 60);
/// More threads than this make Whisper no faster.
pub const WHISPER_THREADS: usize = 8;
/// Recognised at once. They share the threads, and finish sooner than one after the other.
pub const COMMITTED_WINDOWS: usize = 2;
/// How often, in one window, a segment with too few words is read again.
pub const SECOND_READINGS: usize = 3;
/// Whisper was trained with a prompt of at most 223 tokens, and one more marks it.
pub const VOCABULARY_TOKENS: usize = 223;

pub const SAMPLE_RATES: RangeInclusive<u32> = 1_000..=768_000;
pub const CHANNELS: usize = 255;
/// What one chunk of a meeting may decode to.
pub const CHUNK_SAMPLES: usize = 3600 * SAMPLES_PER_SECOND;
/// From one packet to the next, in a file of one track. More is taken for damage.
pub const PACKET_BYTES: usize = 256 * KIB;
/// The same for a file's header, for a video, and for slices that wait for the index at their file's end.
pub const HELD_BYTES: usize = 256 * MIB;
/// The samples in each channel of one packet.
pub const PACKET_FRAMES: u64 = 128 * 1024;
/// Packets in a row that give no sound: pictures, or damage.
pub const IDLE_PACKETS: usize = 100_000;
/// Tries in a row to begin a file, or to go on after damage, that find no packet.
pub const FRUITLESS_READERS: usize = 256;
/// Unreadable bytes before or after the sound, or after a gap, that are no sign of a loss.
pub const STRAY_BYTES: usize = 4 * KIB;
/// A file that shows no sign of sound in this many unreadable bytes is not read any further.
pub const SEARCH_BYTES: usize = MIB;

/// Recorded sound that waits to be read. Beyond it, the oldest is dropped.
pub const UNREAD_SAMPLES: usize = 120 * SAMPLES_PER_SECOND;
/// How far one input may run ahead of the other before it goes on alone.
pub const INPUT_LEAD_SAMPLES: usize = SAMPLES_PER_SECOND / 4;
/// An input that gives nothing for this long is reported.
pub const INPUT_STALL: Duration = Duration::from_secs(2);
/// Between tries to open an input that went away.
pub const INPUT_RETRY: Duration = Duration::from_secs(1);

pub const VOICE_MODEL_BYTES: u64 = 512 * MIB as u64;
/// Less speech gives no voiceprint, and more is not listened to.
pub const VOICEPRINT_SAMPLES: RangeInclusive<usize> = SAMPLES_PER_SECOND..=120 * SAMPLES_PER_SECOND;
/// What the model is given at once.
pub const VOICE_PIECE_SAMPLES: usize = 10 * SAMPLES_PER_SECOND;
/// The wait before a broken voiceprint model is tried again. It doubles, and the first failure has none.
pub const VOICE_RETRY: RangeInclusive<Duration> = Duration::from_secs(15)..=Duration::from_secs(15 * 60);
