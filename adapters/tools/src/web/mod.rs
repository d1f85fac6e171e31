//! Searching the web, and reading its pages.

mod address;
mod error;
mod fetch;
mod html;
mod http;
mod search;
#[cfg(test)]
mod tests;

use cos_engine::{
    ports::tool::{Outcome, ToolOutcome},
    redact::Redactor,
};
use tokio::time::timeout;

pub use self::search::SearchConfig;
pub(crate) use self::{
    error::WebError,
    http::{Http, body},
};
use crate::{builtin::Entry, limits::WEB_TIMEOUT};

/// Having one switches `web.fetch` on.
pub struct WebConfig {
    pub search: Option<SearchConfig>,
}

pub fn entries(config: Option<WebConfig>, redactor: &Redactor) -> [Entry; 2] {
    let fetch = fetch::entry(config.is_some(), redactor);
    [search::entry(config.and_then(|web| web.search), redactor), fetch]
}

/// A read changes nothing, so one that runs out of time has simply failed.
async fn outcome(work: impl Future<Output = Result<String, WebError>>) -> ToolOutcome {
    match timeout(WEB_TIMEOUT, work).await.unwrap_or(Err(WebError::TooSlow)) {
        Ok(text) => ToolOutcome { outcome: Outcome::Reported, text, tainted: true },
        Err(error) => {
            ToolOutcome { outcome: Outcome::Failed, text: error.to_string(), tainted: error.quotes_outside() }
        }
    }
}
