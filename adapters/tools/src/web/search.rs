//! `web.search`, by SearXNG or Brave. The owner chose the service, so it may be on a private network.

use async_trait::async_trait;
use cos_engine::{
    ids::ToolName,
    ports::tool::{Class, ToolOutcome},
    redact::Redactor,
};
use reqwest::{
    StatusCode,
    header::{ACCEPT, HeaderValue},
};
use serde::{Deserialize, de::IgnoredAny};
use tokio::task::spawn_blocking;
use url::Url;

use super::{
    address::is_web,
    error::WebError,
    html,
    http::{self, Http},
    outcome,
};
use crate::{
    builtin::{Call, Entry, Runner},
    limits::{PAGE_BYTES, SEARCH_RESULTS, WEB_QUERY_CHARS, WEB_SNIPPET_BYTES},
    page::head,
};

const DESCRIPTION: &str = "Search the web. Gives each result's title, URL and summary.";
const PARAMETERS: &str = r#"{"type":"object","properties":{"query":{"type":"string"}},"required":["query"]}"#;
const OFF: &str = r#"No search service is set. Under [web] in config.toml, give search = "searxng" and its url, or search = "brave" and key_env."#;

const BRAVE_URL: &str = "https://api.search.brave.com/res/v1/web/search";

pub struct SearchConfig {
    endpoint: Url,
    service: Service,
}

#[derive(Clone)]
enum Service {
    Searxng,
    Brave { key: HeaderValue },
}

impl SearchConfig {
    /// `url` is the instance's front page, or its `/search`. An error is advice for the owner.
    pub fn searxng(url: &str) -> Result<Self, &'static str> {
        let mut endpoint = endpoint(url)?;
        let front = endpoint.path().trim_end_matches('/');
        endpoint.set_path(&format!("{}/search", front.strip_suffix("/search").unwrap_or(front)));
        Ok(Self { endpoint, service: Service::Searxng })
    }

    /// `url` takes the place of Brave's own endpoint.
    pub fn brave(url: Option<&str>, key: &str) -> Result<Self, &'static str> {
        let mut key = HeaderValue::from_str(key).map_err(|_| "its key holds a control character")?;
        key.set_sensitive(true);
        Ok(Self { endpoint: endpoint(url.unwrap_or(BRAVE_URL))?, service: Service::Brave { key } })
    }
}

fn endpoint(url: &str) -> Result<Url, &'static str> {
    Url::parse(url).ok().filter(is_web).ok_or("`url` must start with http:// or https://")
}

struct Search {
    config: SearchConfig,
    http: Http,
    redactor: Redactor,
}

#[derive(Deserialize)]
struct Arguments {
    query: String,
}

#[derive(Deserialize)]
struct Results {
    results: Vec<Hit>,
    #[serde(default)]
    unresponsive_engines: Vec<IgnoredAny>,
}

/// It has no `web` when nothing was found.
#[derive(Deserialize)]
struct BraveAnswer {
    web: Option<Results>,
}

#[derive(Deserialize)]
struct Hit {
    url: Option<String>,
    title: Option<String>,
    #[serde(alias = "description")]
    content: Option<String>,
}

pub fn entry(config: Option<SearchConfig>, redactor: &Redactor) -> Entry {
    let search = config
        .map(|config| Box::new(Search { config, http: Http::new(None), redactor: redactor.clone() }) as _);
    Entry::new(ToolName::new("web", "search"), Class::Read, DESCRIPTION, PARAMETERS, search.ok_or(OFF))
}

#[async_trait]
impl Runner for Search {
    async fn run(&self, call: Call) -> ToolOutcome {
        outcome(self.search(&call)).await
    }
}

impl Search {
    async fn search(&self, call: &Call) -> Result<String, WebError> {
        let Arguments { query } = call.parse()?;
        if !(1..=WEB_QUERY_CHARS).contains(&query.trim().chars().count()) {
            return Err(WebError::Query);
        }
        let (mut url, service) = (self.config.endpoint.clone(), self.config.service.clone());
        url.query_pairs_mut().append_pair("q", query.trim()).extend_pairs(service.options());
        let mut request = self.http.get(&url).await?.header(ACCEPT, "application/json");
        if let Service::Brave { key } = &service {
            request = request.header("X-Subscription-Token", key);
        }
        let response = request.send().await?;
        if !response.status().is_success() {
            return Err(WebError::SearchRefused(response.status(), service.advice(response.status())));
        }
        let (body, redactor) = (http::body(response, crate::limits::WEB_BYTES).await?, self.redactor.clone());
        spawn_blocking(move || Ok(service.describe(service.hits(&body)?, &redactor))).await?
    }
}

impl Service {
    fn options(&self) -> &'static [(&'static str, &'static str)] {
        match self {
            Self::Searxng => &[("format", "json")],
            Self::Brave { .. } => &[("result_filter", "web"), ("text_decorations", "false")],
        }
    }

    fn advice(&self, status: StatusCode) -> &'static str {
        match (self, status.as_u16()) {
            (Self::Searxng, 403) => "Add `json` to `search.formats` in SearXNG's settings.yml.",
            (Self::Brave { .. }, 401 | 403 | 422) => {
                "Check the key under [web] in config.toml, or shorten the query."
            }
            (_, 429 | 500..) => "Try again later.",
            _ => "Check `url` under [web] in config.toml.",
        }
    }

    fn hits(&self, body: &[u8]) -> Result<Vec<Hit>, WebError> {
        let results: serde_json::Result<Option<Results>> = match self {
            Self::Searxng => serde_json::from_slice(body).map(Some),
            Self::Brave { .. } => serde_json::from_slice(body).map(|answer: BraveAnswer| answer.web),
        };
        match results.map_err(|_| WebError::NotResults)? {
            Some(Results { results, unresponsive_engines: down })
                if results.is_empty() && !down.is_empty() =>
            {
                Err(WebError::EnginesDown(down.len()))
            }
            found => Ok(found.map_or_else(Vec::new, |found| found.results)),
        }
    }

    /// Whole results only, so that no URL is cut.
    fn describe(&self, hits: Vec<Hit>, redactor: &Redactor) -> String {
        let described = hits.into_iter().filter_map(|hit| {
            let url = Url::parse(&hit.url?).ok().filter(is_web)?;
            let [title, summary] = [hit.title, hit.content].map(|text| {
                // Brave's texts are HTML even without decorations, and SearXNG's are plain.
                let text = text.unwrap_or_default();
                let text = if matches!(self, Self::Searxng) { text } else { html::readable(&text, &url) };
                let words = redactor.redact(&text).split_whitespace().collect::<Vec<_>>().join(" ");
                head(&words, WEB_SNIPPET_BYTES).to_owned()
            });
            Some(format!("{title} <{url}>\n  {summary}\n"))
        });
        let mut text = String::new();
        for result in described.take(SEARCH_RESULTS) {
            if text.len() + result.len() <= PAGE_BYTES {
                text += &result;
            }
        }
        if text.is_empty() { "Nothing was found.".into() } else { text }
    }
}
