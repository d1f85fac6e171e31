//! One model of a server: a request out, and its reply read to the end marker.

use std::{pin::pin, sync::Arc};

use async_trait::async_trait;
use cos_engine::{
    ids::ModelName,
    limits::{CALLS_PER_ROUND, COMPLETION_BYTES},
    policy::Price,
    ports::model::{Completion, Model, ModelError, ModelFault, Prompt, TextSink},
};
use futures::StreamExt;
use parking_lot::Mutex;
use reqwest::{Response, header::CONTENT_TYPE};

use super::{Api, Card, Deadline, Dialect, Framing, Refusal, Server};
use crate::{anthropic, limits, ollama, openai};

pub(crate) struct Served {
    server: Arc<Server>,
    name: ModelName,
    model: String,
    dialect: Mutex<Dialect>,
}

/// All that a request is made from.
pub(crate) struct Question<'a> {
    pub prompt: &'a Prompt,
    pub name: &'a ModelName,
    /// The server's own name for it.
    pub model: &'a str,
    pub card: Card,
    pub dialect: Dialect,
}

pub(crate) struct Request {
    pub path: &'static str,
    pub header: Option<(&'static str, &'static str)>,
    pub json: Vec<u8>,
}

/// A completion in the making, in one API's terms.
pub(crate) trait Draft: Send {
    const FRAMING: Framing;

    /// True at the end marker.
    fn add(&mut self, frame: &str) -> Result<bool, ModelError>;

    /// For a server that did not stream after all.
    fn add_whole(&mut self, body: &str) -> Result<(), ModelError>;

    fn text(&self) -> &str;

    /// All that the model has written, with the reasoning that is not kept.
    fn output_bytes(&self) -> usize;

    fn call_count(&self) -> usize;

    /// To be called only once the reply is known to be whole.
    fn finish(self, model: &ModelName) -> Result<Completion, ModelError>;
}

impl Served {
    pub fn new(server: Arc<Server>, model: &str) -> Self {
        Self {
            name: ModelName::new(server.provider(), model),
            model: model.to_owned(),
            dialect: Mutex::new(Dialect::expected(server.host(), model)),
            server,
        }
    }

    pub fn card(&self) -> Card {
        self.server.card(&self.model)
    }

    /// A request that is refused for its wording alone is reworded and sent again, since that costs nothing.
    async fn send(&self, prompt: &Prompt) -> Result<Response, ModelError> {
        let mut dialect = *self.dialect.lock();
        loop {
            let request = self.request(prompt, dialect)?;
            let post = || async { self.server.post(&request).await };
            let response = self.server.reviving(post).await?;
            if response.status().is_success() {
                self.dialect.lock().adopt(dialect);
                return Ok(response);
            }
            let refusal = Refusal::read(response).await;
            let asked =
                prompt.parameters.max_output_tokens.min(self.card().output_tokens.unwrap_or(u32::MAX));
            let output_tokens = refusal.output_tokens.filter(|tokens| (1..asked).contains(tokens));
            if refusal.context_tokens.or(output_tokens).is_some() {
                let stated =
                    Card { context_tokens: refusal.context_tokens, output_tokens, ..Card::default() };
                self.server.learn(&self.model, stated);
            }
            match dialect.corrected_by(&refusal) {
                same if same == dialect && output_tokens.is_none() => {
                    return Err(refusal.explain(&self.server));
                }
                corrected => dialect = corrected,
            }
        }
    }

    fn request(&self, prompt: &Prompt, dialect: Dialect) -> Result<Request, ModelError> {
        let question = Question { prompt, name: &self.name, model: &self.model, card: self.card(), dialect };
        let request = match self.server.api() {
            Api::OpenAi => openai::request(&question),
            Api::Anthropic => anthropic::request(&question),
            Api::Ollama => ollama::request(&question),
        };
        request.map_err(|error| {
            let event =
                format!("was not asked: a tool's schema or a stored reply is not valid JSON ({error}).");
            self.server.error(ModelFault::Rejected, event)
        })
    }

    async fn exchange<D: Draft>(
        &self,
        prompt: &Prompt,
        mut draft: D,
        on_text: &mut TextSink<'_>,
    ) -> Result<Completion, ModelError> {
        let server = &*self.server;
        let deadline =
            Deadline::after(if server.is_hosted() { limits::SILENCE } else { limits::FIRST_OUTPUT });
        let response = deadline.wait(server, self.send(prompt)).await??;
        if has_type(&response, "text/html") {
            return Err(ModelError { fault: ModelFault::Rejected, ..server.unreadable(&"it is a web page") });
        } else if has_type(&response, "application/json") {
            // The closing brace is its end marker.
            let body = deadline.wait(server, server.read(response, limits::EVENT_BYTES)).await??;
            draft.add_whole(&String::from_utf8_lossy(&body))?;
            self.show(&draft, 0, on_text)?;
        } else {
            self.read_stream(response, deadline, &mut draft, on_text).await?;
        }
        let completion = draft.finish(&self.name)?;
        if completion.size_bytes() > COMPLETION_BYTES {
            return Err(server.too_large(COMPLETION_BYTES));
        }
        Ok(completion)
    }

    async fn read_stream<D: Draft>(
        &self,
        response: Response,
        mut deadline: Deadline,
        draft: &mut D,
        on_text: &mut TextSink<'_>,
    ) -> Result<(), ModelError> {
        let mut frames = pin!(D::FRAMING.frames(response));
        while let Some(frame) = deadline.wait(&self.server, frames.next()).await? {
            let frame = frame.map_err(|error| self.server.broke_off(&*error))?;
            let (output_bytes, shown_bytes) = (draft.output_bytes(), draft.text().len());
            let has_ended = draft.add(&frame)?;
            self.show(draft, shown_bytes, on_text)?;
            if has_ended {
                return Ok(());
            }
            // Keep-alives and empty chunks buy no time.
            if draft.output_bytes() > output_bytes {
                deadline = Deadline::after(limits::SILENCE);
            }
        }
        Err(self.server.error(ModelFault::Broken, "broke off its reply before the end. Try again."))
    }

    /// Passes on the new text, if the draft is still within bounds.
    fn show(
        &self,
        draft: &impl Draft,
        shown_bytes: usize,
        on_text: &mut TextSink<'_>,
    ) -> Result<(), ModelError> {
        if draft.output_bytes() > COMPLETION_BYTES {
            return Err(self.server.too_large(COMPLETION_BYTES));
        }
        if draft.call_count() > CALLS_PER_ROUND {
            let event = format!("made over {CALLS_PER_ROUND} tool calls in one reply. Ask for less at once.");
            return Err(self.server.error(ModelFault::Broken, event));
        }
        if draft.text().len() > shown_bytes {
            on_text(&draft.text()[shown_bytes..]);
        }
        Ok(())
    }
}

#[async_trait]
impl Model for Served {
    fn name(&self) -> &ModelName {
        &self.name
    }

    fn context_tokens(&self) -> u32 {
        self.card().context_tokens.unwrap_or(limits::DEFAULT_CONTEXT_TOKENS)
    }

    fn price(&self) -> Option<Price> {
        self.card().price
    }

    fn sees_images(&self) -> bool {
        self.card().sees_images == Some(true)
    }

    fn notice(&self) -> Option<String> {
        (!self.card().may_call_tools())
            .then(|| format!("{} cannot call tools, so it can only talk.", self.name))
    }

    async fn complete(&self, prompt: &Prompt, on_text: &mut TextSink<'_>) -> Result<Completion, ModelError> {
        let server = &*self.server;
        match server.api() {
            Api::OpenAi => self.exchange(prompt, openai::Reply::new(server), on_text).await,
            Api::Anthropic => self.exchange(prompt, anthropic::Reply::new(server), on_text).await,
            Api::Ollama => self.exchange(prompt, ollama::Reply::new(server), on_text).await,
        }
    }
}

impl Question<'_> {
    pub fn output_tokens(&self) -> u32 {
        self.prompt.parameters.max_output_tokens.min(self.card.output_tokens.unwrap_or(u32::MAX))
    }

    pub fn temperature(&self) -> Option<f64> {
        let hundredths = self.prompt.parameters.temperature.filter(|_| !self.dialect.no_temperature)?;
        Some(f64::from(hundredths) / 100.0)
    }
}

fn has_type(response: &Response, media_type: &str) -> bool {
    response
        .headers()
        .get(CONTENT_TYPE)
        .is_some_and(|value| value.as_bytes().starts_with(media_type.as_bytes()))
}
