//! Why a CLI gave no answer, and what the owner can do about it.

use std::{
    io,
    time::{Duration, SystemTime, UNIX_EPOCH},
};

use cos_engine::{
    intake::one_line,
    ports::{
        agent::Cli,
        model::{ModelError, ModelFault},
    },
};

use crate::limits;

#[derive(Debug, Clone)]
pub struct Trouble {
    pub cause: Cause,
    /// The CLI's own words, or ours.
    detail: String,
    retry_after: Option<Duration>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Cause {
    Missing,
    NotStarted,
    Outdated,
    SignedOut,
    PlanLimit,
    RateLimit,
    NoCredit,
    TooLong,
    Overload,
    Offline,
    SessionGone,
    Refused,
    /// It used a tool of its own that we had not allowed.
    Unbrokered,
    /// These two would let it, so it was given no message.
    Unconfined,
    OwnRules,
    Broke,
}

const CLUES: &[(Cause, &[&str])] = &[
    (Cause::SessionGone, &["no conversation found"]),
    (
        Cause::Outdated,
        &["unknown option", "unknown command", "unexpected argument", "unrecognized subcommand"],
    ),
    (Cause::NoCredit, &["credit balance", "billing_error", "out of credits"]),
    (Cause::PlanLimit, &["hit your", "usage limit", "usagelimitexceeded"]),
    (Cause::TooLong, &["prompt is too long", "contextwindowexceeded", "context window"]),
    (Cause::SignedOut, &["not logged in", "/login", "unauthorized", "authentication_failed"]),
    (Cause::SignedOut, &["authentication required", "not authenticated"]),
    (Cause::RateLimit, &["rate_limit", "rate limit"]),
    (Cause::Overload, &["overloaded"]),
    (Cause::Offline, &["unable to connect", "connection error", "connectionfailed"]),
    (Cause::Refused, &["cannot use this model", "selected model", "invalid_request", "badrequest"]),
];

impl Trouble {
    pub fn new(cause: Cause, detail: impl Into<String>) -> Self {
        Self { cause, detail: detail.into(), retry_after: None }
    }

    pub fn from_words(words: impl Into<String>, otherwise: Cause) -> Self {
        Self::from_failure(words, "", None, otherwise)
    }

    /// `code` is the CLI's name for the error, and `status` that of the service behind it.
    pub fn from_failure(words: impl Into<String>, code: &str, status: Option<u64>, otherwise: Cause) -> Self {
        let words = words.into();
        let clues = format!("{code} {words}").to_lowercase();
        let named = CLUES.iter().find(|(_, known)| known.iter().any(|clue| clues.contains(clue)));
        let by_status = match status {
            Some(401) => Cause::SignedOut,
            Some(402) => Cause::NoCredit,
            Some(413) => Cause::TooLong,
            Some(429) => Cause::RateLimit,
            Some(400..=404) => Cause::Refused,
            Some(500..) => Cause::Overload,
            _ => otherwise,
        };
        // A status says more than a connection that "failed" with it.
        let named =
            named.map(|(cause, _)| *cause).filter(|cause| *cause != Cause::Offline || status.is_none());
        Self::new(named.unwrap_or(by_status), words)
    }

    pub fn silent(wait: Duration) -> Self {
        Self::new(Cause::Broke, format!("it said nothing for {} seconds", wait.as_secs()))
    }

    /// `reset` is in seconds since 1970. It matters only to a limit.
    pub fn until(self, reset: Option<u64>) -> Self {
        let is_limit = matches!(self.cause, Cause::PlanLimit | Cause::RateLimit);
        let reset =
            reset.filter(|_| is_limit).and_then(|reset| UNIX_EPOCH.checked_add(Duration::from_secs(reset)));
        Self { retry_after: reset.and_then(|reset| reset.duration_since(SystemTime::now()).ok()), ..self }
    }

    pub fn explain(self, cli: Cli, provider: &str) -> ModelError {
        use ModelFault::*;
        let sign_in = match cli {
            Cli::Claude => "is not signed in. Run `claude auth login` as the user that runs cos.",
            Cli::Codex => "is not signed in. Run `codex login` as the user that runs cos.",
            Cli::Cursor => "is not signed in. Run `cursor-agent login` as the user that runs cos.",
        };
        let (fault, meaning) = match self.cause {
            Cause::Missing => (Unavailable, "is not installed. Install it, or give its path as `command`."),
            Cause::NotStarted => (Unavailable, "could not be started. Check the provider's `command`."),
            Cause::Outdated => (Unavailable, "does not know an option that cos needs. Update it."),
            Cause::SignedOut => (BadKey, sign_in),
            // With no time given, trying again in a moment would be of no use.
            Cause::PlanLimit if self.retry_after.is_none() => (OutOfCredit, "has used up its plan's limit."),
            Cause::PlanLimit => (RateLimited, "has used up its plan's limit for now."),
            Cause::RateLimit => (RateLimited, "is being limited. Try again in a while."),
            Cause::NoCredit => (OutOfCredit, "has no credit left. Add credit, or sign in with a plan."),
            Cause::TooLong => (ContextOverflow, "found the prompt too long. Start a new conversation."),
            Cause::Overload => (Overloaded, "found its service busy or failing. Try again in a while."),
            Cause::Offline => (Unreachable, "cannot reach its service. Check the network."),
            Cause::Refused => (Rejected, "refused the request. Check the model's name."),
            Cause::Unbrokered => {
                (Unbrokered, "was stopped, because it went past the broker. Check what came of that.")
            }
            Cause::Unconfined => {
                (Unavailable, "was not asked, because it could act without leave. Check its configuration.")
            }
            Cause::OwnRules => (
                Unavailable,
                "takes no workspace while a rule of its own may allow a command, which would run unasked and \
                 outside its sandbox. Move that file away, or give Codex another CODEX_HOME in `command`.",
            ),
            Cause::SessionGone | Cause::Broke => (Broken, "failed while replying."),
        };
        let detail: String = one_line(&self.detail).chars().take(limits::QUOTE_CHARS).collect();
        let detail = if detail.is_empty() { detail } else { format!(" ({detail})") };
        let message = format!("{cli}, of [providers.{provider}], {meaning}{detail}");
        ModelError { retry_after: self.retry_after, ..ModelError::new(fault, message) }
    }
}

impl From<io::Error> for Trouble {
    fn from(error: io::Error) -> Self {
        Self::new(Cause::Broke, error.to_string())
    }
}
