//! The bounds of the glasses' protocol.

use std::{ops::RangeInclusive, time::Duration};

pub const QUERY_LETTERS: usize = 48_000;
/// Of each half of an exchange that a query refers to.
pub const REFERENCE_LETTERS: usize = 8_000;
pub const ANSWER_LETTERS: usize = 128_000;
pub const ACTIVITY_LETTERS: usize = 400;
pub const ACTIVITY_LINES: usize = 64;
/// Each chunk of a job repeats all its text so far, so they are not sent token by token.
pub const CHUNK_INTERVAL: Duration = Duration::from_millis(50);
/// How far back in the log the display stream replays. That is some 200 turns.
pub const REPLAYED_RECORDS: u64 = 2000;
pub const SUMMARY_LETTERS: usize = 160;
/// A call whose arguments take more cannot be read on the glasses, and so cannot be approved there.
pub const APPROVAL_LETTERS: usize = 4000;
/// 8 MiB of photos, in base64.
pub const PHOTOS_BODY_BYTES: usize = 12 << 20;
pub const LISTED_GATES: usize = 32;
pub const SETTLED_GATES_SHOWN_FOR: Duration = Duration::from_secs(10 * 60);
pub const NONCE_BYTES: RangeInclusive<usize> = 8..=256;
/// Of a meeting's `sessionId`, and of a draft's id.
pub const LABEL_BYTES: RangeInclusive<usize> = 3..=96;
pub const LEAST_AUDIO_BYTES: usize = 100;
pub const DRAFT_CHUNKS: u32 = 600;
pub const NAMED_GAPS: usize = 50;
pub const DEFAULT_MEETINGS: usize = 20;
pub const LISTED_MEETINGS: usize = 200;

pub const MEMORY_DAYS: u16 = 30;
pub const DEFAULT_MEMORIES: usize = 20;
pub const DEFAULT_THREADS: usize = 30;
pub const LISTED_NOTES: usize = 50;
pub const THREAD_LETTERS: usize = 4000;
