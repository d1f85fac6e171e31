//! Every bound of the model providers.

use std::time::Duration;

const KIB: usize = 1024;
const MIB: usize = 1024 * KIB;

pub const CONNECT: Duration = Duration::from_secs(10);
/// A server on a CPU may load its model and read a long prompt for minutes before it says anything.
pub const FIRST_OUTPUT: Duration = Duration::from_secs(10 * 60);
/// Between two pieces of output. Ollama sends nothing while its model writes a tool call.
pub const SILENCE: Duration = Duration::from_secs(3 * 60);
/// One streamed event or unstreamed reply: a whole completion, with room for JSON's escapes.
pub const EVENT_BYTES: usize = 8 * MIB;
/// Of text, thinking and calls, in one reply from Anthropic.
pub const BLOCKS: usize = 256;

pub const ERROR_BODY_BYTES: usize = 64 * KIB;
pub const ERROR_BODY_WAIT: Duration = Duration::from_secs(5);
/// How much of a provider's own words an error quotes.
pub const QUOTE_CHARS: usize = 500;

/// For all the servers on this machine together.
pub const DISCOVERY: Duration = Duration::from_millis(700);
/// For a configured provider to list and describe its models.
pub const LISTING: Duration = Duration::from_secs(15);
pub const LISTING_BYTES: usize = 16 * MIB;
/// How many of Ollama's models, newest first, are looked at.
pub const OLLAMA_MODELS: usize = 64;

/// The window assumed when neither the owner nor the server states one.
pub const DEFAULT_CONTEXT_TOKENS: u32 = 32_768;
/// Ollama's smallest default. Its `/v1` route drops whatever does not fit, without an error.
pub const OLLAMA_V1_CONTEXT_TOKENS: u32 = 4096;
/// What Ollama's own API is asked for. It takes about 2 GB of memory with an 8B model.
pub const OLLAMA_CONTEXT_TOKENS: u32 = 16_384;
/// Many of their models take a million, but a full window is paid for again on every turn.
pub const ANTHROPIC_CONTEXT_TOKENS: u32 = 200_000;
pub const OPENAI_CONTEXT_TOKENS: u32 = 128_000;

/// A server that cos starts.
pub mod supervisor {
    use std::time::Duration;

    /// To load its model and answer.
    pub const START: Duration = Duration::from_secs(5 * 60);
    pub const POLL: Duration = Duration::from_millis(50);
    pub const PROBE: Duration = Duration::from_secs(2);
    /// Before another start, doubling with each failure in a row.
    pub const FIRST_PAUSE: Duration = Duration::from_secs(1);
    pub const LONGEST_PAUSE: Duration = Duration::from_secs(60);
    /// Once it has lasted this long, earlier failures no longer count.
    pub const STABLE: Duration = Duration::from_secs(60);
}

/// A hub that sends nothing for this long has failed.
pub const HUB_SILENCE: Duration = Duration::from_secs(60);
pub const HUB_REDIRECTS: usize = 5;

/// The model that runs inside this process.
pub mod embedded {
    use std::time::Duration;

    /// Whatever a model allows. On a CPU a longer prompt takes many minutes and gigabytes.
    pub const CONTEXT_TOKENS: usize = 8192;
    /// A prompt must leave this much of the window for the reply, unless it asks for less.
    pub const REPLY_TOKENS: usize = 256;
    /// Prose has about four. A prompt with more than this for each token of the window is refused unread.
    pub const BYTES_PER_TOKEN: usize = 16;
    /// Tokens of the prompt that are read in one pass.
    pub const BATCH_TOKENS: usize = 128;

    /// A reply has fallen into a loop once it ends in this many copies of one passage,
    pub const LOOP_COPIES: usize = 5;
    /// and they cover at least this many tokens.
    pub const LOOP_TOKENS: usize = 160;

    /// The weights leave memory after this long without a round.
    pub const IDLE: Duration = Duration::from_secs(10 * 60);
}

/// How long turns skip a provider that has failed. It doubles with each further failure.
pub const FIRST_REST: Duration = Duration::from_secs(30);
/// The same, for one that is out of credit or refuses its key.
pub const ACCOUNT_REST: Duration = Duration::from_secs(5 * 60);
pub const LONGEST_REST: Duration = Duration::from_secs(15 * 60);
/// A longer `Retry-After` counts as this.
pub const LONGEST_ASKED_REST: Duration = Duration::from_secs(24 * 60 * 60);
/// That one provider keeps ready.
pub const MODELS_IN_USE: usize = 64;

/// The agent CLIs. The counts are for each provider.
pub mod agents {
    use std::time::Duration;

    /// For a CLI to say whether it is signed in and which models it has.
    pub const PROBE: Duration = Duration::from_secs(30);
    /// A CLI says nothing while it thinks, retries or compacts.
    pub const SILENCE: Duration = Duration::from_secs(10 * 60);
    /// For the report of an edit or a command.
    pub const DEED: Duration = Duration::from_secs(30 * 60);
    /// For the report of a read, which a CLI may hold back until its other reads are allowed.
    pub const READ_AMONG_OTHERS: Duration = Duration::from_secs(3);
    /// Calls that follow each other this closely are one round.
    pub const BETWEEN_CALLS: Duration = Duration::from_millis(20);
    /// A command that has begun, and has not asked for leave within this, runs without it.
    pub const UNTIL_ASKED: Duration = Duration::from_secs(1);
    /// For a CLI to save its session and leave.
    pub const LEAVING: Duration = Duration::from_secs(5);

    pub const WORKING: usize = 8;
    /// Processes that wait for a result or a gate. The oldest is ended, and started again when needed,
    pub const PAUSED: usize = 4;
    /// and so is any that has waited this long.
    pub const PAUSE: Duration = Duration::from_secs(15 * 60);
    /// What a CLI is told to allow us, so that its own time-outs never come first.
    pub const PATIENCE: Duration = Duration::from_secs(60 * 60);

    pub const LINE_BYTES: usize = 32 << 20;
    pub const WAITING_CALLS: usize = 256;
    /// Other calls that a CLI may try, once it is told to make the approved one.
    pub const DETOURS: usize = 8;
    /// One file of Codex's rules.
    pub const RULES_BYTES: u64 = 1 << 20;
}

pub mod embedder {
    use std::time::Duration;

    /// What the MiniLM models are used with. The rest of a text is left out.
    pub const TEXT_TOKENS: usize = 256;
    /// Texts that pass through the model together.
    pub const BATCH_TEXTS: usize = 8;
    pub const IDLE: Duration = Duration::from_secs(600);
}
