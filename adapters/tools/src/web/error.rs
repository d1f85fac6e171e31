//! What goes wrong on the web, in words for the model and the owner. None repeats a URL.

use std::{error::Error, iter};

use reqwest::StatusCode;

use crate::{
    builtin::WrongArguments,
    limits::{REDIRECTS, URL_BYTES, WEB_BYTES, WEB_QUERY_CHARS, WEB_TIMEOUT},
    page::PastEnd,
};

#[derive(Debug, thiserror::Error)]
pub enum WebError {
    #[error(transparent)]
    Arguments(#[from] WrongArguments),
    #[error("Only a full http:// or https:// URL of at most {URL_BYTES} bytes can be fetched.")]
    NotWeb,
    #[error("A URL with a user name or a password is not fetched.")]
    Credentials,
    #[error("That leads to this machine or a private network. Only public addresses are fetched.")]
    NotPublic,
    #[error("The page redirects more than {REDIRECTS} times.")]
    Redirects,
    #[error("The server answered {0}.")]
    Status(StatusCode),
    #[error("That is not a web page or text, so it cannot be read.")]
    NotText,
    #[error("The answer is larger than {} MiB.", WEB_BYTES >> 20)]
    TooLarge,
    #[error("There was no whole answer within {WEB_TIMEOUT:?}.")]
    TooSlow,
    #[error("The request failed: {0}.")]
    Network(String),
    #[error(transparent)]
    PastEnd(#[from] PastEnd),
    #[error("Give a query of 1 to {WEB_QUERY_CHARS} characters.")]
    Query,
    #[error("The search service answered {0}. {1}")]
    SearchRefused(StatusCode, &'static str),
    #[error("The search service's answer holds no list of results. Check `url` under [web] in config.toml.")]
    NotResults,
    #[error("SearXNG found nothing, and {0} of its engines did not answer. Try again later.")]
    EnginesDown(usize),
    #[error("The work was cut off, which is a bug in cos.")]
    Crashed(#[from] tokio::task::JoinError),
}

impl WebError {
    /// For the middle of another sentence.
    pub fn cause(self) -> String {
        if let Self::Network(cause) = self { cause } else { self.to_string() }
    }

    /// A certificate's error lists the names in it.
    pub fn quotes_outside(&self) -> bool {
        matches!(self, Self::Network(_))
    }
}

/// Only the innermost cause says anything, such as "Connection refused".
impl From<reqwest::Error> for WebError {
    fn from(error: reqwest::Error) -> Self {
        let error: &dyn Error = &error.without_url();
        let cause = iter::successors(Some(error), |&error| error.source()).last().unwrap_or(error);
        match cause.downcast_ref() {
            Some(Self::NotPublic) => Self::NotPublic,
            _ => Self::Network(cause.to_string()),
        }
    }
}
