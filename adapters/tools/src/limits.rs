//! Every bound of the tools.

use std::time::Duration;

use cos_engine::limits::EXCERPT_BYTES;

const KIB: usize = 1024;
const MIB: usize = 1024 * KIB;

pub const FILE_BYTES: usize = 8 * MIB;
/// A file that is not text by here is not read any further.
pub const FILE_START_BYTES: usize = 8 * KIB;
pub const PATH_BYTES: usize = KIB;
/// Files and folders that one listing or search looks at.
pub const FOLDER_ENTRIES: usize = 200_000;
/// Leaves room, in what a model is shown, for the line that says how to go on.
pub const PAGE_BYTES: usize = EXCERPT_BYTES - KIB;
pub const FOLDER_TIMEOUT: Duration = Duration::from_secs(30);

pub const SEARCH_WORDS: usize = 32;
/// Text that one search reads.
pub const SEARCH_BYTES: usize = 256 * MIB;
pub const SEARCH_RESULTS: usize = 10;
pub const SNIPPETS_PER_FILE: usize = 3;
pub const SNIPPET_BYTES: usize = 240;
/// Unreadable files that a result names; the rest are counted.
pub const SKIPPED_NAMED: usize = 5;

pub const URL_BYTES: usize = 8 * KIB;
/// An answer from the web, and again the text that is made of it.
pub const WEB_BYTES: usize = 8 * MIB;
pub const REDIRECTS: usize = 10;
pub const WEB_CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
/// For a whole search or fetch, with its redirects.
pub const WEB_TIMEOUT: Duration = Duration::from_secs(30);
/// Deeper lists of a page are indented no further.
pub const LIST_DEPTH: usize = 8;
/// Brave's own limit.
pub const WEB_QUERY_CHARS: usize = 400;
/// The title of a search result, and its summary.
pub const WEB_SNIPPET_BYTES: usize = 500;

pub const DEFAULT_COMMAND_SECONDS: u64 = 60;
pub const COMMAND_SECONDS: u64 = 3600;
/// Kept of each end of a command's output. Far less is shown, so that redaction sees across the cut.
pub const OUTPUT_END_BYTES: usize = 256 * KIB;

/// How long `ready` waits for MCP servers that cos has never seen.
pub const READY_WAIT: Duration = Duration::from_secs(3);
/// How long a call waits for its own server to start.
pub const STARTING_WAIT: Duration = Duration::from_secs(30);
/// How often a server that is down is tried while a call waits for it.
pub const RETRY_FOR_A_CALL: Duration = Duration::from_secs(1);
/// For a server's handshake, and for its list of tools. Its first start may have to download it.
pub const START_TIMEOUT: Duration = Duration::from_secs(120);
pub const FIRST_RESTART_DELAY: Duration = Duration::from_millis(250);
pub const LONGEST_RESTART_DELAY: Duration = Duration::from_secs(300);
/// A server that served this long starts again from the first delay.
pub const STABLE_RUN: Duration = Duration::from_secs(30);
/// How long a server that is told to stop may take.
pub const STOP_WAIT: Duration = Duration::from_secs(1);
/// How long the search for what it left behind is waited for.
pub const SWEEP_WAIT: Duration = Duration::from_secs(1);
/// How long the pipes of a server that has exited are still read.
pub const DRAIN_WAIT: Duration = Duration::from_millis(200);
/// The descriptions and schemas of one server together.
pub const TOOL_LIST_BYTES: usize = 2 * MIB;
pub const TOOL_LIST_PAGES: usize = 256;
pub const TOOL_NAME_BYTES: usize = 128;
pub const STDERR_TAIL_BYTES: usize = KIB;

pub const COMPILED_SCHEMAS: usize = 1024;
/// What a model is told of arguments that do not fit their schema.
pub const OBJECTION_BYTES: usize = 2 * KIB;

pub const MCP_CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
/// Requests to one HTTP server that have had no first byte of an answer. Further ones queue.
pub const CALLS_IN_FLIGHT: usize = 64;
/// How often an HTTP server is asked for its tools. Many can tell neither of a change nor of their end.
pub const RELIST_INTERVAL: Duration = Duration::from_secs(300);

/// For one request to an authorization server, or from the browser.
pub const OAUTH_TIMEOUT: Duration = Duration::from_secs(30);
pub const OAUTH_ANSWER_BYTES: usize = MIB;
/// How long the owner has in the browser.
pub const LOGIN_WAIT: Duration = Duration::from_secs(600);
pub const BROWSER_CONNECTIONS: usize = 32;
pub const BROWSER_REQUEST_BYTES: u64 = 64 * KIB as u64;
/// How often a server that is down looks for a new login.
pub const LOGIN_POLL: Duration = Duration::from_secs(1);
/// An access token is renewed this long before it expires.
pub const RENEWAL_MARGIN: Duration = Duration::from_secs(60);
/// A server's latest tokens, which are removed from what it says.
pub const TOKENS_REDACTED: usize = 16;
/// A shorter one is not redacted, since it could be an ordinary word.
pub const SHORTEST_TOKEN_BYTES: usize = 8;

/// How many names a meeting's file tries before it gives up.
pub const FILING_NAMES: u32 = 1000;

/// One calendar file or answer.
pub const CALENDAR_BYTES: usize = 64 * MIB;
pub const CALENDAR_FILES: usize = 50_000;
/// Of components in a file, and of folders in a calendar.
pub const CALENDAR_NESTING: usize = 8;
/// For one request.
pub const CALENDAR_TIMEOUT: Duration = Duration::from_secs(20);
/// How long a calendar that was fetched from an address is used before it is fetched again.
pub const CALENDAR_FRESHNESS: Duration = Duration::from_secs(2 * 60);
pub const AGENDA_PERIOD: Duration = Duration::from_secs(367 * 24 * 60 * 60);
pub const AGENDA_EVENTS: usize = 2000;
/// For each calendar.
pub const AGENDA_PROBLEMS: usize = 10;
/// Days and times that are tried for one event's repeats, and for all of a calendar's.
pub const RULE_STEPS: usize = 100_000;
pub const RULE_STEPS_PER_CALENDAR: usize = 20_000_000;
pub const EVENT_NAME_BYTES: usize = 300;
pub const EVENT_DESCRIPTION_BYTES: usize = 2 * KIB;
pub const EVENT_ATTENDEES: usize = 30;
/// What the descriptions in one listing share.
pub const LISTED_DESCRIPTION_BYTES: usize = 4 * KIB;
pub const WEATHER_FRESHNESS: Duration = Duration::from_secs(10 * 60);

/// For one request.
pub const DASHBOARD_TIMEOUT: Duration = Duration::from_secs(15);

pub mod board {
    use std::time::Duration;

    /// The dashboard gives no more at once.
    pub const PAGE_ITEMS: usize = 100;
    /// Tickets, or goals, and the time for all of them.
    pub const ITEMS: usize = 10_000;
    pub const READING: Duration = Duration::from_secs(60);
    pub const USUAL_SHOWN: usize = 10;
    pub const SHOWN: usize = 200;
    pub const QUERY_BYTES: usize = 1024;
    /// As many as can be shown still fit one gRPC message.
    pub const FIELD_BYTES: usize = 12 * 1024;
}

pub mod memory {
    use std::time::Duration;

    use super::{KIB, MIB};

    pub const QUERY_BYTES: usize = 2 * KIB;
    pub const DEFAULT_HITS: usize = 8;
    pub const HITS: usize = 200;
    pub const SNIPPET_BYTES: usize = 400;
    /// A title, or anything else that is shown on one line.
    pub const LINE_BYTES: usize = 300;
    /// The newest turns that can be searched.
    pub const TURNS: usize = 200_000;
    /// A longer word is data, such as an image in base64.
    pub const WORD_BYTES: usize = 64;
    pub const STEMS_KEPT: usize = 100_000;
    pub const FRONT_MATTER_LINES: usize = 1000;
    /// Of one file. The rest are not reported.
    pub const PROBLEMS_PER_FILE: usize = 3;
    pub const PROBLEMS: usize = 50;
    /// With their photos.
    pub const CONTACTS_BYTES: usize = 64 * MIB;
    /// A longer line is no task.
    pub const TASK_BYTES: usize = 4 * KIB;
    /// Of one meeting, that are told apart from their revisions.
    pub const ACTION_ITEMS: usize = 500;
    /// Tasks or people that are named when a request fits several.
    pub const CANDIDATES: usize = 10;
    pub const SPOKEN_NAMES: usize = 60;

    /// A text is embedded in passages, and only its first ones.
    pub const PASSAGE_BYTES: usize = 800;
    pub const PASSAGES: usize = 128;
    pub const PASSAGES_PER_BATCH: usize = 64;
    /// How long a search embeds first, if nothing does so in the background.
    pub const EMBEDDING_PER_SEARCH: Duration = Duration::from_secs(1);
    pub const EMBEDDING_PER_REQUEST: Duration = Duration::from_secs(3);
    pub const EMBEDDER_RETRY: Duration = Duration::from_secs(600);

    /// A folder with no more files is looked through for each request, which is quicker than hearing of a change.
    pub const FEW_FILES: usize = 200;
    /// A file this new may change again and keep its times.
    pub const UNSETTLED: Duration = Duration::from_millis(100);
    /// Lets an editor or git finish before the folder is looked through.
    pub const SETTLING: Duration = Duration::from_millis(200);
    /// A watcher hears nothing of what other machines do to a shared folder.
    pub const RESCAN: Duration = Duration::from_secs(30);
    pub const RESCAN_UNWATCHED: Duration = Duration::from_secs(1);
    pub const SAVE_INTERVAL: Duration = Duration::from_secs(60);
    /// Turns that are indexed in the background before a request gets its turn.
    pub const TURNS_PER_STEP: usize = 500;

    pub const SKILLS: usize = 200;
    /// Of the list in the prompt. Skills beyond it can still be called and loaded.
    pub const SKILL_LIST_BYTES: usize = 2 * KIB;
    pub const SKILL_DESCRIPTION_BYTES: usize = 200;
    pub const SKILL_BYTES: usize = 64 * KIB;
    pub const PERSONA_BYTES: usize = 16 * KIB;
    pub const GUIDANCE_FRESH: Duration = Duration::from_millis(500);
}
