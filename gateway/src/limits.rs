//! The gateway's bounds. `docs/limits.md` states them.

use std::time::Duration;

/// Of an HTTP request's body, unless its route says otherwise.
pub const BODY_BYTES: usize = 2 << 20;
/// Of a body that a stranger may send.
pub const PUBLIC_BODY_BYTES: usize = 4 << 10;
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
/// Any later continuation of a turn shares the id of the last of these.
pub const CONTINUATIONS: usize = 1023;
pub const GLANCE_FIELD_LETTERS: usize = 120;
/// Its status is `thinking` while one of this many latest turns runs.
pub const TURNS_BEHIND_STATUS: usize = 8;

/// An OpenAI client sends its whole history each time.
pub const CHAT_BODY_BYTES: usize = 8 << 20;

/// Or half of the files that the process may open, if that is less.
pub const CONNECTIONS: usize = 4096;
pub const STREAMS_PER_CONNECTION: u32 = 1024;
/// Of a request's first line and headers.
pub const HEAD_BYTES: usize = 64 << 10;
pub const HEADERS: usize = 100;
/// For a new connection's handshake and the head of its first request, or HTTP/2's preface.
pub const FIRST_HEAD: Duration = Duration::from_secs(10);
/// For the head of each later request, and so also how long HTTP/1 may idle.
pub const NEXT_HEAD: Duration = Duration::from_secs(30);
/// An HTTP/2 client that has dropped off the network is noticed within the sum of these two.
pub const PING_INTERVAL: Duration = Duration::from_secs(30);
pub const PING_TIMEOUT: Duration = Duration::from_secs(20);
/// How long a connection stays open only to be told why it is refused.
pub const REFUSAL: Duration = Duration::from_secs(5);

/// Different wrong tokens and codes that one address may try in a [`GUESS_WINDOW`].
pub const GUESSES: usize = 10;
pub const GUESS_WINDOW: Duration = Duration::from_secs(60);
/// Addresses whose guesses are counted at once. Any more count as over their limit.
pub const GUESSERS: usize = 4096;

/// For one run of the `tailscale` command. Getting a certificate takes longest.
pub const TAILSCALE_RUN: Duration = Duration::from_secs(120);
/// While Tailscale is down, the wait between two looks doubles from the first to the second.
pub const TAILSCALE_RETRY: [Duration; 2] = [Duration::from_millis(250), Duration::from_secs(30)];
/// How old a certificate that cos fetches or makes gets before it does so again.
pub const CERTIFICATE_AGE: Duration = Duration::from_secs(24 * 60 * 60);
/// Addresses of this machine for which a generated certificate is kept.
pub const GENERATED_CERTIFICATES: usize = 64;
