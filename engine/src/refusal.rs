//! Why a command was not carried out. A refusal stores nothing, and goes only to its caller.

use crate::{
    endpoint::Role,
    ids::{EndpointId, GateId, MessageNumber, RuleId, TurnId},
    limits,
    log::LogError,
};

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Refused(#[from] Refusal),
    #[error(transparent)]
    Log(#[from] LogError),
}

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error, strum::IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum Refusal {
    #[error("the {0} is empty")]
    Empty(&'static str),
    #[error("the {what} is {bytes} bytes, over the limit of {}; shorten it", Size(*.limit))]
    TooLong { what: &'static str, bytes: usize, limit: usize },
    #[error("this idempotency key was already used for turn {0}, with other content; use a new key")]
    KeyReused(TurnId),
    #[error(
        "{} turns are unfinished, which is the limit; answer their gates or cancel some",
        limits::UNFINISHED_TURNS
    )]
    TooManyTurns,
    #[error("more than {} commands are waiting; try again in a moment", limits::MAILBOX_COMMANDS)]
    Busy,
    #[error("there is no turn {0}")]
    UnknownTurn(TurnId),
    #[error("there is no turn {0}")]
    #[strum(serialize = "unknown_turn")]
    UnknownNumber(MessageNumber),
    #[error("there is no gate {0}; `cos gates` lists the open ones")]
    UnknownGate(GateId),
    #[error("gate {gate} is closed: {how}")]
    GateClosed { gate: GateId, how: String },
    #[error("one card answers at most {} gates", limits::CALLS_PER_ROUND)]
    TooManyAnswers,
    #[error("that answer does not fit gate {gate}: {advice}")]
    WrongAnswer { gate: GateId, advice: &'static str },
    #[error("the edited arguments cannot be used: {0}")]
    BadEdit(String),
    #[error("the rule cannot be added: {0}")]
    BadRule(&'static str),
    #[error("there is no rule {0}; `cos rule list` shows them")]
    UnknownRule(RuleId),
    #[error("there are {} rules, which is the limit; revoke one first", limits::RULES)]
    TooManyRules,
    #[error("there is no endpoint named {0}; `cos endpoint list` shows them")]
    UnknownEndpoint(EndpointId),
    #[error("the endpoint {0} already exists; revoke it first, or choose another name")]
    EndpointExists(EndpointId),
    #[error("the endpoint {0} had another role, and its turns stay under that name; choose another name")]
    EndpointHadAnotherRole(EndpointId),
    #[error("the endpoint {0} is built in, and can be neither added nor revoked")]
    BuiltInEndpoint(EndpointId),
    #[error("there are {} endpoints, which is the limit; revoke one first", limits::ENDPOINTS)]
    TooManyEndpoints,
    #[error("this cursor is from another history, such as the one before a restore; list the turns afresh")]
    ForeignCursor,
    #[error("cos was restored or repaired since; review it on the host, then run `cos resume` there")]
    UnderReview,
    #[error("a {role} endpoint may not {deed}")]
    Forbidden { role: Role, deed: &'static str },
    #[error("this token is unknown or was revoked; get a new one with `cos endpoint add`")]
    UnknownToken,
}

impl Refusal {
    pub fn check_length(what: &'static str, text: &str, limit: usize) -> Result<(), Self> {
        if text.len() > limit { Err(Self::TooLong { what, bytes: text.len(), limit }) } else { Ok(()) }
    }
}

struct Size(usize);

impl std::fmt::Display for Size {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self.0 {
            bytes if bytes % 1024 == 0 => write!(f, "{} KiB", bytes / 1024),
            bytes => write!(f, "{bytes} bytes"),
        }
    }
}
