//! What a server's "no" means, and what the owner can do about it.

use std::time::{Duration, SystemTime};

use cos_engine::ports::model::{ModelError, ModelFault};
use reqwest::{Response, header::HeaderMap};
use serde_json::Value;
use tokio::time::timeout;

use super::{Api, Server};
use crate::{http, limits};

#[derive(Default)]
pub(crate) struct Refusal {
    /// Absent for an error that follows a 200 and names no status of its own.
    status: Option<u16>,
    /// The server's own words.
    message: String,
    /// The error's type, code and message, in lower case.
    clues: String,
    retry_after: Option<Duration>,
    should_retry: Option<bool>,
    /// The limits that it states when a request is past them.
    pub context_tokens: Option<u32>,
    pub output_tokens: Option<u32>,
}

#[derive(Clone, Copy)]
enum Cause {
    NoCredit,
    ContextOverflow,
    NeedsJinja,
    NoTools,
    BadKey,
    RateLimit,
    Overload,
    Redirect,
    NotFound,
    NotPulled,
    NoMemory,
    BadRequest,
    FailedMidway,
}

/// Bodies outrank statuses: an empty account can be a 400, 402 or 429, and a missing flag a 500.
const CLUES: &[(Cause, &[&str])] = &[
    (Cause::NoCredit, &["insufficient_quota", "spend_limit_exceeded", "usage_limit_exceeded"]),
    (Cause::NoCredit, &["credit_balance", "credit balance", "insufficient balance"]),
    (Cause::NoCredit, &["billing_error", "spend_limit_reached", "you have reached your specified"]),
    // It is over the account's tokens a minute by itself, so waiting would not help.
    (Cause::ContextOverflow, &["request too large for", "request_too_large"]),
    (Cause::RateLimit, &["rate_limit_exceeded", "rate_limit_error", "slow_down"]),
    (Cause::ContextOverflow, &["context_length_exceeded", "exceed_context_size", "prompt is too long"]),
    (Cause::ContextOverflow, &["context length", "context size", "context window", "input token count"]),
    (Cause::ContextOverflow, &["context limit", "maximum prompt length"]),
    (Cause::BadRequest, &["roles must alternate", "length 9"]),
    (Cause::NoMemory, &["more system memory"]),
    (Cause::NeedsJinja, &["--jinja"]),
    (Cause::NoTools, &["does not support tools", "support tool use", "--enable-auto-tool-choice"]),
    (Cause::BadKey, &["invalid_api_key", "authentication_error", "api key not valid"]),
    (Cause::BadKey, &["incorrect api key"]),
    (Cause::Overload, &["overloaded"]),
];

impl Refusal {
    pub async fn read(response: Response) -> Self {
        let status = Some(response.status().as_u16());
        let retry_after = retry_after(response.headers());
        let should_retry = header(response.headers(), "x-should-retry").map(|value| value == "true");
        let refusal =
            match timeout(limits::ERROR_BODY_WAIT, http::read_body(response, limits::ERROR_BODY_BYTES)).await
            {
                Ok(Ok(Some(body))) => {
                    let as_text = |_| Value::from(String::from_utf8_lossy(&body));
                    Self::from_json(&serde_json::from_slice(&body).unwrap_or_else(as_text))
                }
                // The status alone still tells what to do.
                _ => Self::default(),
            };
        Self { status, retry_after: retry_after.or(refusal.retry_after), should_retry, ..refusal }
    }

    /// Takes `{"error": {…}}`, `{"error": "…"}`, either inside an array, or the error alone.
    pub fn from_json(body: &Value) -> Self {
        let body = body.get(0).unwrap_or(body);
        let error = body.get("error").unwrap_or(body);
        let stated = [error, &error["message"], &error["detail"]].into_iter().find_map(Value::as_str);
        let mut message = stated.map_or_else(|| error.to_string(), str::to_owned);
        // OpenRouter's message is generic, and this is that of the provider behind it.
        if let Some(upstream) = error["metadata"]["raw"].as_str() {
            message = format!("{message}: {upstream}");
        }
        let number_after = |leads: &[&str]| {
            let rest = leads.iter().find_map(|lead| Some(message.split_once(lead)?.1))?;
            rest.split(|letter: char| !letter.is_ascii_digit()).next()?.parse().ok()
        };
        let window = error["n_ctx"].as_u64().and_then(|tokens| tokens.try_into().ok());
        Self {
            context_tokens: window.or_else(|| number_after(&["maximum context length is "])),
            output_tokens: number_after(&[
                "supports at most ",
                "`max_tokens` must be less than or equal to `",
            ]),
            status: error["code"].as_u64().filter(|code| (400..600).contains(code)).map(|code| code as u16),
            clues: format!(
                "{} {} {} {message}",
                error["type"], error["code"], error["details"]["error_code"]
            )
            .to_lowercase(),
            message,
            // Gemini's, such as "34s".
            retry_after: (error["details"].as_array().into_iter().flatten())
                .find_map(|detail| seconds(detail["retryDelay"].as_str()?.strip_suffix('s')?)),
            should_retry: None,
        }
    }

    /// Whether the request was refused for holding `parameter`.
    pub fn objects_to(&self, parameter: &str) -> bool {
        matches!(self.cause(), Cause::BadRequest) && self.clues.contains(parameter)
    }

    pub fn explain(&self, server: &Server) -> ModelError {
        let (fault, event, advice) = match self.cause() {
            Cause::NotFound if server.api() == Api::Ollama && self.clues.contains("model") => {
                Cause::NotPulled
            }
            cause => cause,
        }
        .meaning();
        let status = self.status.map(|status| format!(" (HTTP {status})")).unwrap_or_default();
        let quote = match server.quote(&self.message) {
            quote if quote.is_empty() => quote,
            quote => format!(" It said: {quote}"),
        };
        let error = server.error(fault, format!("{event}{status}. {advice}{quote}"));
        ModelError { retry_after: self.retry_after, ..error }
    }

    fn cause(&self) -> Cause {
        let named = CLUES.iter().find(|(_, clues)| clues.iter().any(|clue| self.clues.contains(clue)));
        if let Some((cause, _)) = named {
            return *cause;
        }
        match (self.status, self.should_retry) {
            (None, _) => Cause::FailedMidway,
            (Some(300..=399), _) => Cause::Redirect,
            (Some(401), _) => Cause::BadKey,
            // OpenRouter holds budget for the requests in flight.
            (Some(402), _) if self.retry_after.is_some() => Cause::RateLimit,
            (Some(402), _) => Cause::NoCredit,
            (Some(404 | 405), _) => Cause::NotFound,
            (Some(413), _) => Cause::ContextOverflow,
            (_, Some(false)) => Cause::BadRequest,
            (Some(429), _) => Cause::RateLimit,
            (Some(408 | 409 | 500 | 502..), _) | (_, Some(true)) => Cause::Overload,
            _ => Cause::BadRequest,
        }
    }
}

impl Cause {
    /// The fault, what happened, and what to do.
    fn meaning(self) -> (ModelFault, &'static str, &'static str) {
        use ModelFault::*;
        match self {
            Self::NoCredit => (OutOfCredit, "has no credit left", "Add credit, or raise the spending limit."),
            Self::ContextOverflow => (
                ContextOverflow,
                "found the prompt too long",
                "Send less, start a new conversation, or give the model a larger context.",
            ),
            Self::NeedsJinja => (Rejected, "has tool calls turned off", "Restart llama-server with --jinja."),
            Self::NoTools => (
                Rejected,
                "cannot call tools with this model",
                "Name one that can, such as qwen3, under [models] in config.toml.",
            ),
            Self::BadKey => (
                BadKey,
                "wants a valid key",
                "Check the provider's key_env, key_file or key_command in config.toml.",
            ),
            Self::RateLimit => (RateLimited, "is limiting requests", "Try again in a while."),
            Self::Overload => (Overloaded, "is busy or failing", "Try again in a while."),
            Self::Redirect => (
                Rejected,
                "answered with a redirect, which is never followed",
                "Put the final address in the provider's url in config.toml.",
            ),
            Self::NotFound => (
                Rejected,
                "has no such model or route",
                "Check the model's name and the provider's url, which usually ends in /v1.",
            ),
            Self::NotPulled => {
                (Rejected, "does not have this model", "Check its name, or fetch it with `ollama pull`.")
            }
            Self::NoMemory => (
                Unavailable,
                "has too little memory for this model",
                "Choose a smaller one, or lower the provider's context_tokens in config.toml.",
            ),
            Self::BadRequest => {
                (Rejected, "refused the request", "Check the provider and its model in config.toml.")
            }
            Self::FailedMidway => (Broken, "failed while replying", "Try again."),
        }
    }
}

fn header<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    headers.get(name)?.to_str().ok()
}

fn seconds(text: &str) -> Option<Duration> {
    Duration::try_from_secs_f64(text.parse().ok()?).ok()
}

fn retry_after(headers: &HeaderMap) -> Option<Duration> {
    let date = |text: &str| httpdate::parse_http_date(text).ok();
    // By the server's own clock, since ours may be wrong.
    let now = || header(headers, "date").and_then(date).unwrap_or_else(SystemTime::now);
    let until_date = |text: &str| Some(date(text)?.duration_since(now()).unwrap_or_default());
    header(headers, "retry-after-ms").and_then(|millis| Some(seconds(millis)? / 1000)).or_else(|| {
        header(headers, "retry-after").and_then(|text| seconds(text).or_else(|| until_date(text)))
    })
}
