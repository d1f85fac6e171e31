//! `web.fetch`

use async_trait::async_trait;
use cos_engine::{
    ids::ToolName,
    ports::tool::{Class, ToolOutcome},
    redact::Redactor,
};
use encoding_rs::{Encoding, UTF_8};
use mime::Mime;
use reqwest::{
    Response,
    header::{ACCEPT, CONTENT_TYPE, HeaderName, LOCATION},
};
use serde::Deserialize;
use tokio::task::spawn_blocking;
use url::Url;

use super::{
    address::Guard,
    error::WebError,
    html,
    http::{self, Http},
    outcome,
};
use crate::{
    builtin::{Call, Entry, Runner},
    limits::REDIRECTS,
    page::page,
};

const DESCRIPTION: &str = "Read a public web page as text, with its links. A long one comes in pages.";
const PARAMETERS: &str = r#"{"type":"object","properties":{"url":{"type":"string"},"offset":{"type":"integer"}},"required":["url"]}"#;
const OFF: &str = "The web is off. Add a [web] section to config.toml; an empty one will do.";

pub struct Fetch {
    http: Http,
    redactor: Redactor,
}

#[derive(Deserialize)]
struct Arguments {
    url: String,
    offset: Option<usize>,
}

pub fn entry(is_on: bool, redactor: &Redactor) -> Entry {
    let fetch = is_on.then(|| Box::new(Fetch::new(Guard::PUBLIC, redactor.clone())) as _);
    Entry::new(ToolName::new("web", "fetch"), Class::Read, DESCRIPTION, PARAMETERS, fetch.ok_or(OFF))
}

#[async_trait]
impl Runner for Fetch {
    async fn run(&self, call: Call) -> ToolOutcome {
        outcome(self.fetch(&call)).await
    }
}

impl Fetch {
    pub fn new(guard: Guard, redactor: Redactor) -> Self {
        Self { http: Http::new(Some(guard)), redactor }
    }

    async fn fetch(&self, call: &Call) -> Result<String, WebError> {
        let Arguments { url, offset } = call.parse()?;
        let asked = Url::parse(&url).map_err(|_| WebError::NotWeb)?;
        let (url, response) = self.follow(asked.clone()).await?;
        let kind =
            header(&response, CONTENT_TYPE).and_then(|kind| kind.parse().ok()).unwrap_or(mime::TEXT_HTML);
        let is_html = matches!(kind.subtype().as_str(), "html" | "xhtml");
        if !is_text(&kind) {
            return Err(WebError::NotText);
        }
        let charset =
            kind.get_param(mime::CHARSET).and_then(|it| Encoding::for_label(it.as_str().as_bytes()));
        let (body, redactor) = (http::body(response, crate::limits::WEB_BYTES).await?, self.redactor.clone());
        spawn_blocking(move || {
            let (text, ..) = charset.unwrap_or(UTF_8).decode(&body);
            let text = if is_html { html::readable(&text, &url).into() } else { text };
            let text =
                if text.trim().is_empty() { "[The page has no text. It may need scripts.]" } else { &text };
            let moved = if url == asked { String::new() } else { format!("[Redirected to <{url}>]\n") };
            Ok(page(&(moved + text), offset, &redactor)?)
        })
        .await?
    }

    /// Every hop passes the guard afresh.
    async fn follow(&self, mut url: Url) -> Result<(Url, Response), WebError> {
        for _ in 0..=REDIRECTS {
            let request = self.http.get(&url).await?.header(ACCEPT, "text/html, text/*;q=0.9, */*;q=0.1");
            let response = request.send().await?;
            match (response.status(), header(&response, LOCATION)) {
                (status, _) if status.is_success() => return Ok((url, response)),
                (status, Some(next)) if status.is_redirection() => {
                    url = url.join(next).map_err(|_| WebError::NotWeb)?;
                }
                (status, _) => return Err(WebError::Status(status)),
            }
        }
        Err(WebError::Redirects)
    }
}

fn header(response: &Response, name: HeaderName) -> Option<&str> {
    str::from_utf8(response.headers().get(name)?.as_bytes()).ok()
}

fn is_text(kind: &Mime) -> bool {
    let format = kind.suffix().unwrap_or(kind.subtype());
    kind.type_() == mime::TEXT || matches!(format.as_str(), "json" | "xml" | "javascript" | "yaml")
}
