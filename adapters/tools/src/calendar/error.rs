//! Why a calendar could not be read or written. No message holds an address, which may be a secret.

use reqwest::StatusCode;

use crate::{
    builtin::WrongArguments,
    limits::{CALENDAR_BYTES, CALENDAR_TIMEOUT},
    web::WebError,
};

#[derive(Debug, thiserror::Error)]
pub enum CalendarError {
    #[error("it cannot be read: {0}")]
    File(#[from] std::io::Error),
    #[error("it is larger than {} MiB", CALENDAR_BYTES >> 20)]
    TooLarge,
    #[error("it cannot be reached: {0}")]
    Unreachable(String),
    #[error("its server's answer broke off: {0}")]
    BrokeOff(String),
    #[error("its server gave no whole answer within {CALENDAR_TIMEOUT:?}")]
    TooSlow,
    #[error("its server answered {0}{advice}", advice = advice(*.0))]
    Status(StatusCode),
    #[error("its server redirects too often, or to an address without TLS")]
    Redirect,
    #[error("its server does not speak CalDAV at that address")]
    NotDav,
    #[error("set `name` to one of the calendars of that account: {0}")]
    WhichCollection(String),
    #[error("give `calendar` as one of those that can be written: {0}")]
    WhichCalendar(String),
    #[error("there is no event with that id; list the calendar again")]
    UnknownEvent,
    #[error("the event with that id has another title; list the calendar again")]
    OtherTitle,
    #[error("the event was changed meanwhile; list the calendar again")]
    Changed,
    #[error("give start and end both as YYYY-MM-DD HH:MM or both as dates, with the end after the start")]
    BadTimes,
    #[error(transparent)]
    Arguments(#[from] WrongArguments),
    #[error("the work was cut off, which is a bug in cos")]
    Crashed(#[from] tokio::task::JoinError),
}

impl CalendarError {
    /// Whether a write that ended so may have taken effect.
    pub fn leaves_doubt(&self) -> bool {
        matches!(self, Self::BrokeOff(_) | Self::TooSlow)
            || matches!(self, Self::Status(it) if it.is_server_error())
    }
}

fn advice(status: StatusCode) -> &'static str {
    match status {
        StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN => "; check its user, password and rights",
        StatusCode::NOT_FOUND | StatusCode::GONE => "; check its address",
        _ => "",
    }
}

impl From<reqwest::Error> for CalendarError {
    fn from(error: reqwest::Error) -> Self {
        if error.is_connect() {
            WebError::from(error).into()
        } else {
            Self::BrokeOff(WebError::from(error).cause())
        }
    }
}

impl From<WebError> for CalendarError {
    fn from(error: WebError) -> Self {
        if matches!(error, WebError::TooLarge) { Self::TooLarge } else { Self::Unreachable(error.cause()) }
    }
}
