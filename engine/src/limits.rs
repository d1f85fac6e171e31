//! Every bound of the core. `docs/limits.md` states them for users.

use std::{ops::RangeInclusive, time::Duration};

const KIB: usize = 1024;
const MIB: usize = 1024 * KIB;

pub const TURN_TEXT_BYTES: usize = 256 * KIB;
pub const IDEMPOTENCY_KEY_BYTES: usize = 256;
pub const CONVERSATION_NAME_BYTES: usize = 128;
pub const REPLY_TO_GATE_BYTES: usize = 4 * KIB;
pub const UNFINISHED_TURNS: usize = 1024;
pub const DEFAULT_TURNS_PER_PAGE: usize = 20;
pub const TURNS_PER_PAGE: usize = 200;
/// A page of turns or gates ends early once it is this large, so that it fits a gRPC message.
pub const PAGE_BYTES: usize = MIB;
pub const ENDPOINTS: usize = 256;
pub const PAIRING_LIFETIME: Duration = Duration::from_secs(5 * 60);
/// That are out at once; the oldest is dropped first.
pub const PAIRING_CODES: usize = 16;
/// A code ends once this many wrong ones have been tried, from whatever address.
pub const PAIRING_MISSES: u32 = 1000;
pub const TICKET_LIFETIME: Duration = Duration::from_secs(15 * 60);
pub const PREFERENCE_BYTES: usize = 128;
pub const MODEL_NAME_BYTES: usize = 256;
/// That one endpoint remembers.
pub const ERAS: usize = 64;
pub const LISTED_DAYS: usize = 1000;
/// How much of one day is read at once.
pub const TURNS_OF_A_DAY: usize = 1000;
pub const DAY_BYTES: usize = 8 * MIB;
/// The list of gates that were settled lately looks no further back among the broker's records.
pub const RECENT_BROKER_RECORDS: usize = 256;
/// Commands from clients that may wait for one entity.
pub const MAILBOX_COMMANDS: usize = 4096;

pub const ROUNDS_PER_TURN: usize = 16;
/// In a workspace, each read, edit and command is a round.
pub const ROUNDS_IN_WORKSPACE: usize = 256;
/// There, the tests are run again after each edit.
pub const ROUNDS_WITH_ONE_CALL_IN_WORKSPACE: usize = 32;
/// An agent sends all its context again, mostly cached, with each step.
pub const TURN_TOKENS_IN_WORKSPACE: u64 = 20_000_000;
/// Requests for one round, excused ones aside.
pub const ATTEMPTS_PER_ROUND: u8 = 3;
/// Requests that a restart cut off, or that came before the provider was up after one.
pub const EXCUSED_ATTEMPTS_PER_ROUND: u8 = 100;
/// How long after a start the turns from before it wait for their provider.
pub const PROVIDER_START_UP: Duration = Duration::from_secs(60);
/// Each later delay is four times the one before.
pub const FIRST_RETRY_DELAY: Duration = Duration::from_millis(400);
/// A provider that asks for a longer wait fails the turn instead.
pub const RETRY_DELAY: Duration = Duration::from_secs(60);
/// With another model at hand, a failed request is made again only if it and the wait take no longer than this.
pub const PATIENCE_BEFORE_FALLBACK: Duration = Duration::from_secs(5);
pub const FALLBACKS_PER_TURN: usize = 8;
/// The text, calls and provider state of one round together.
pub const COMPLETION_BYTES: usize = MIB;
pub const OUTPUT_TOKENS: u32 = 8192;
pub const CALLS_PER_ROUND: usize = 32;

/// Unasked runs of a call that is safe to repeat.
pub const ATTEMPTS_PER_CALL: u16 = 3;
pub const TOOL_RESULT_BYTES: usize = 16 * MIB;
/// How much of one tool result, or of one earlier message, a model is shown.
pub const EXCERPT_BYTES: usize = 16 * KIB;

/// The window of earlier turns moves by this many at once, so that provider caches keep hitting.
pub const HISTORY_STEP_TURNS: u64 = 16;
pub const HISTORY_CACHE_BYTES: u64 = 8 * MIB as u64;
/// How much of an earlier turn's result is shown when the history does not fit in full.
pub const BRIEF_RESULT_BYTES: usize = 400;
/// What a model is asked to keep a summary to.
pub const SUMMARY_BYTES: usize = 6 * KIB;
/// A conversation that has no summary gets one of no more than its latest turns.
pub const TURNS_SUMMARISED_AT_ONCE: u64 = 128;
pub const TURNS_AFTER_A_FAILED_SUMMARY: u64 = 4;
/// A turn goes on without the summary that it needs after this long.
pub const SUMMARY_WAIT: Duration = Duration::from_secs(60);
/// That one request can name by their numbers.
pub const RECALLED_MESSAGES: usize = 5;
/// How much of a request's start, and of its end, is searched for cues.
pub const CUE_BYTES: usize = 2 * KIB;

/// From this many on, a model is shown the relevant few and a way to find the rest.
pub const MANY_TOOLS: usize = 70;
pub const TOOLS_BY_REQUEST: usize = 12;
pub const TOOLS_BY_SEARCH: usize = 8;
/// Tools that an earlier turn was shown stay until they take more than this.
pub const LINGERING_TOOL_BYTES: usize = 12 * KIB;
/// Sets of system text and tools that are kept ready.
pub const KEPT_OFFERS: usize = 32;

/// A turn is stopped when it makes one call in this many rounds.
pub const ROUNDS_WITH_ONE_CALL: usize = 5;
/// A turn is parked when this many restarts in a row have cut one of its rounds off.
pub const INTERRUPTIONS_PER_ROUND: u8 = 8;
/// The waits before each look of a check, since a sent folder can lag.
pub const CHECK_DELAYS: [Duration; 3] = [Duration::ZERO, Duration::from_secs(1), Duration::from_secs(3)];

pub const LANES: usize = 32;
pub const LANE_FILE_BYTES: u64 = 64 * KIB as u64;
pub const LANE_DESCRIPTION_BYTES: usize = 300;
pub const LANES_PER_TURN: usize = 8;
/// For one task, unless the lane's file says otherwise.
pub const LANE_TOKENS: u64 = 400_000;

pub const ATTACHMENT_BYTES: usize = 64 * MIB;
pub const ATTACHMENTS_PER_TURN: usize = 5;
pub const UPLOAD_PIECE_BYTES: usize = 8 * MIB;
pub const UPLOAD_PIECES: usize = 1024;
/// For one endpoint: files that no turn has yet, whole or not.
pub const UNATTACHED_FILES: usize = 64;
pub const UNATTACHED_LIFETIME: Duration = Duration::from_secs(24 * 60 * 60);
pub const ATTACHMENT_PAGE_BYTES: usize = 12 * KIB;
pub const PICTURES_IN_A_PROMPT: usize = 20;
pub const TOOL_PICTURES_PER_CALL: usize = 5;

pub const GIST_TEXT_LETTERS: usize = 12_000;
pub const GIST_QUESTION_LETTERS: usize = 2_000;
pub const GISTS_PER_DAY: u32 = 200;
pub const GISTS_AT_ONCE: usize = 2;
pub const GIST_PATIENCE: Duration = Duration::from_secs(30);
/// After this many failures in a row, no gist is tried for the next.
pub const GIST_FAILURES: u32 = 3;
pub const GIST_PAUSE: Duration = Duration::from_secs(5 * 60);
pub const GIST_LIFETIME: Duration = Duration::from_secs(30 * 24 * 60 * 60);

pub const TURN_TOKENS: u64 = 2_000_000;
pub const DAY_COST_MICROS: u64 = 20_000_000;

pub const RULES: usize = 4096;
pub const RULE_CONDITIONS_BYTES: usize = 16 * KIB;
pub const RULE_LIFETIME: Duration = Duration::from_secs(366 * 24 * 60 * 60);
/// The largest count in a rule's or a tripwire's rate.
pub const RATE_COUNT: u32 = 1000;
pub const APPROVALS_FOR_AN_OFFER: usize = 3;
pub const REMEMBERED_APPROVALS: usize = 128;
/// A call that names more takes its whole source.
pub const THINGS_PER_CALL: usize = 64;
pub const THING_LETTERS: usize = 256;

/// This and the next count for the owner's endpoints together, and for each program apart.
pub const VIEWS_OF_A_KIND: usize = 16;
/// A call or a tap is known for a repeat until this many others have followed it.
pub const REMEMBERED_VIEW_CHANGES: usize = 1024;
pub const PAGE_VIEW_BYTES: usize = 64 * KIB;
/// A title, an item, a step, a question or a choice.
pub const VIEW_LINE_LETTERS: usize = 500;
pub const CHECKLIST_ITEMS: RangeInclusive<usize> = 1..=12;
pub const STEPS: RangeInclusive<usize> = 1..=20;
pub const CHOICES: RangeInclusive<usize> = 2..=6;
pub const CARD_LINE_LETTERS: usize = 60;
pub const CARD_ALERT_LETTERS: usize = 40;
pub const CARD_OPTIONS: RangeInclusive<usize> = 0..=2;
pub const CARD_OPTION_LETTERS: usize = 24;
pub const CARD_MINUTES: RangeInclusive<usize> = 1..=1440;
pub const CARD_ANSWER_LETTERS: usize = 200;

/// For this long, whatever an endpoint says next answers the question that a turn of its own has asked.
pub const QUESTION_ATTENTION: Duration = Duration::from_secs(10 * 60);
/// A retry that has no key finds its turn for this long after the turn's end.
pub const UNKEYED_RETRY: Duration = Duration::from_secs(15 * 60);
/// For this long, the same answer again without a key may be a repeat, and settles no further gate.
pub const REPEATED_ANSWER: Duration = Duration::from_secs(15);
/// An endpoint with no open stream counts as present for this long after a request.
pub const PRESENCE: Duration = Duration::from_secs(30);
/// The newest events are kept decoded for all subscribers, up to either bound.
pub const SHARED_EVENTS: usize = 512;
pub const SHARED_EVENT_BYTES: usize = 8 * MIB;

pub const GATE_LIFETIME: Duration = Duration::from_secs(24 * 60 * 60);
/// Writes with an unknown outcome that the broker remembers; the oldest is dropped first.
pub const UNRESOLVED_WRITES: usize = 4096;

pub const CHUNK_BYTES: usize = 25 * MIB;
/// Enough for the longest meeting in chunks of half a second.
pub const MEETING_CHUNKS: u32 = 100_000;
pub const MEETING_LENGTH: Duration = Duration::from_secs(12 * 60 * 60);
pub const MEETING_BYTES: u64 = 16 << 30;
pub const UNFINISHED_MEETINGS: usize = 1024;
/// The drafts of a query are looked for among this many of the newest recordings,
pub const RECORDINGS_BEHIND_QUERY: usize = 32;
/// and its endpoint's previous turn among this many turns.
pub const TURNS_BEHIND_QUERY: usize = 256;
/// Of a meeting's title, and of a speaker's name.
pub const NAME_BYTES: usize = 512;
pub const MEETING_VOICES: usize = 32;
pub const SAMPLES_PER_VOICE: usize = 8;
/// How much of a recording a voice is enrolled from.
pub const ENROLLMENT: Duration = Duration::from_secs(30);
/// How long the live transcript waits for a missing chunk.
pub const GAP_PATIENCE: Duration = Duration::from_secs(20);
/// An unsaved meeting that has had no chunk for this long shows in the status.
pub const STRANDED_MEETING: Duration = Duration::from_secs(2 * 60);
pub const IDLE_MEETING: Duration = Duration::from_secs(4 * 60 * 60);
pub const IDLE_AFTER_LATE_CHUNK: Duration = Duration::from_secs(40);
/// These two count from the last save.
pub const MEETING_AUDIO_LIFETIME: Duration = Duration::from_secs(7 * 24 * 60 * 60);
pub const DICTATION_AUDIO_LIFETIME: Duration = Duration::from_secs(72 * 60 * 60);
/// Each later delay is four times the one before, up to the next.
pub const FIRST_MEETING_RETRY: Duration = Duration::from_secs(1);
pub const MEETING_RETRY: Duration = Duration::from_secs(15 * 60);
/// Failed requests in a row, since each may cost money.
pub const NOTES_ATTEMPTS: u32 = 8;
/// Replies in a row that are not notes.
pub const NOTES_MISSES: u32 = 2;
/// How often a part is halved for a model that finds it too long.
pub const NOTES_OVERFLOWS: u32 = 4;
pub const NOTES_PART_BYTES: usize = 96 * KIB;
/// How many of a reply's opening braces are tried as the start of the notes.
pub const NOTES_OPENINGS: usize = 16;

/// Reminders and jobs that have times ahead of them.
pub const SCHEDULES: usize = 1000;
pub const SCHEDULE_TEXT_BYTES: usize = 8 * KIB;
/// What arrives later than this says so.
pub const LATENESS: Duration = Duration::from_secs(5 * 60);
/// How late a job or a brief may still run, by default and at most.
pub const CATCH_UP: Duration = Duration::from_secs(3 * 60 * 60);
pub const LONGEST_CATCH_UP: Duration = Duration::from_secs(24 * 60 * 60);
/// A clock that goes back further than this was wrong before.
pub const CLOCK_SETBACK: Duration = Duration::from_secs(2 * 24 * 60 * 60);
pub const SKIPS_AT_ONCE: usize = 10_000;
pub const KEPT_RUNS: usize = 30;
/// A day.
pub const BRIEFS_BY_HAND: u8 = 5;
/// Runs in a row with a refused key or no credit, after which a job pauses.
pub const JOB_LOCKOUTS: u8 = 3;
/// Of each source, in a brief that no model wrote.
pub const FACT_BYTES: usize = 4 * KIB;
/// How far ahead the welcome card looks, and how long it waits for a calendar or the weather.
pub const WELCOME_HORIZON: Duration = Duration::from_secs(24 * 60 * 60);
pub const WELCOME_WAIT: Duration = Duration::from_secs(4);
/// How long a reminder waits behind a running turn of the day's conversation.
pub const REMINDER_PATIENCE: Duration = Duration::from_secs(2);
/// For the tools that list what waits and what was done: lines, turns read, and bytes of a call's arguments.
pub const LISTED_LINES: usize = 100;
pub const TURNS_FOR_RECEIPTS: usize = 5000;
pub const LISTED_ARGUMENT_BYTES: usize = 300;

/// sled moves larger values into files that it never syncs.
pub const SLED_VALUE_BYTES: usize = 4 * KIB;
/// The most that a decoder allocates for one page, record or snapshot.
pub const DECODE_BYTES: usize = 64 * MIB;
pub const ARCHIVE_FILE_BYTES: u64 = 8 * MIB as u64;
/// A salvage looks this many times for the end of damage in sled, each time twice as far ahead.
pub const SALVAGE_LEAPS: u32 = 24;
pub const ENTITIES_PER_FORGETTING: usize = 4096;
pub const EVENTS_PER_SNAPSHOT: u64 = 128;
