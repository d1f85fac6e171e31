//! The gateway's bounds. `docs/limits.md` states them.

use std::time::Duration;

/// Of an HTTP request's body, unless its route says otherwise.
pub const BODY_BYTES: usize = 2 << 20;
/// How long a request's body may stay silent.
pub const BODY_SILENCE: Duration = Duration::from_secs(10);
/// After one [`BODY_SILENCE`] of grace. A phone with one bar sends more.
pub const BODY_BYTES_PER_SECOND: usize = 4 << 10;
/// How long an event stream stays silent before it sends a comment.
pub const STREAM_KEEPALIVE: Duration = Duration::from_secs(15);

/// Of `cos.v1` over HTTP.
pub const UTTERANCE_LETTERS: usize = 8000;
pub const DEFAULT_TURN_ROWS: usize = 20;
pub const TURN_ROWS: usize = 100;
pub const DEFAULT_TRACES: usize = 50;
pub const TRACES: usize = 200;
pub const GLANCE_FIELD_LETTERS: usize = 120;
/// Its status is `thinking` while one of this many latest turns runs.
pub const TURNS_BEHIND_STATUS: usize = 8;

/// An OpenAI client sends its whole history each time.
pub const CHAT_BODY_BYTES: usize = 8 << 20;
