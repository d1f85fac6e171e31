//! Every bound of the tools.

use std::time::Duration;

use cos_engine::limits::EXCERPT_BYTES;

const KIB: usize = 1024;
const MIB: usize = 1024 * KIB;

pub const NOTE_BYTES: usize = 8 * MIB;
pub const NOTE_PATH_BYTES: usize = KIB;
/// Files and folders that one listing or search looks at.
pub const FOLDER_ENTRIES: usize = 200_000;
/// Leaves room, in what a model is shown, for the line that says how to go on.
pub const PAGE_BYTES: usize = EXCERPT_BYTES - KIB;
pub const NOTES_TIMEOUT: Duration = Duration::from_secs(30);

pub const SEARCH_WORDS: usize = 32;
/// Text that one search reads.
pub const SEARCH_BYTES: usize = 256 * MIB;
pub const SEARCH_RESULTS: usize = 10;
pub const SNIPPETS_PER_NOTE: usize = 3;
pub const SNIPPET_BYTES: usize = 240;
/// Unreadable files that a result names; the rest are counted.
pub const SKIPPED_NAMED: usize = 5;

/// How long `ready` waits for MCP servers.
pub const READY_WAIT: Duration = Duration::from_secs(10);
/// For a server's handshake, and for its list of tools. Its first start may have to download it.
pub const START_TIMEOUT: Duration = Duration::from_secs(120);
pub const FIRST_RESTART_DELAY: Duration = Duration::from_millis(250);
pub const LONGEST_RESTART_DELAY: Duration = Duration::from_secs(300);
/// A server that served this long starts again from the first delay.
pub const STABLE_RUN: Duration = Duration::from_secs(30);
/// How long a server that is told to stop may take.
pub const STOP_WAIT: Duration = Duration::from_secs(1);
/// How long the pipes of a server that has exited are still read.
pub const DRAIN_WAIT: Duration = Duration::from_millis(200);
/// The descriptions and schemas of one server together.
pub const TOOL_LIST_BYTES: usize = 2 * MIB;
pub const STDERR_TAIL_BYTES: usize = KIB;

pub const COMPILED_SCHEMAS: usize = 1024;
/// What a model is told of arguments that do not fit their schema.
pub const OBJECTION_BYTES: usize = 2 * KIB;
