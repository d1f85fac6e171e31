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
