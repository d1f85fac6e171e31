//! The three HTTP APIs as subjects.

use async_trait::async_trait;
use cos_engine::ports::model::ModelFault::{self, *};
use cos_fixtures::model_server::{Answer, Api, Hold, MODEL, ModelServer, Reply};
use cos_models::{Provider, ServerConfig, ServerProvider};
use parking_lot::Mutex;
use serde_json::{Value, json};

use crate::{Play, Stage, Subject};

#[async_trait]
impl Subject for Api {
    fn frames(&self, answer: &Answer) -> Vec<String> {
        answer.frames(*self, &Value::Null)
    }

    async fn stage(&self, plays: Vec<Play>) -> Stage {
        let plays = Mutex::new(plays.into_iter());
        let server = ModelServer::speaking(*self, move |request| match plays.lock().next().unwrap() {
            Play::Send(pieces) => request.api.stream(pieces),
            Play::Stall(bytes) => request.api.stream([bytes]).then_hang(&Hold::default()),
            Play::Refuse(fault) => refusal(request.api, fault),
        });
        let api = match self {
            Api::OpenAi => cos_models::Api::OpenAi,
            Api::Anthropic => cos_models::Api::Anthropic,
            Api::Ollama => cos_models::Api::Ollama,
        };
        let config =
            ServerConfig { provider: "test".into(), api, url: Some(server.url()), ..Default::default() };
        let model = ServerProvider::new(config).unwrap().model(MODEL).await.unwrap();
        Stage { model, _far_side: Box::new(server) }
    }
}

/// Where a provider has several forms, this is the one whose status misleads.
fn refusal(api: Api, fault: ModelFault) -> Reply {
    #[rustfmt::skip]
    let (status, kind, message) = match (api, fault) {
        (Api::OpenAi, OutOfCredit) => (429, "insufficient_quota", "You exceeded your current quota."),
        (Api::OpenAi, RateLimited) => (429, "tokens", "Rate limit reached."),
        (Api::OpenAi, Overloaded) => (503, "server_error", "The server is overloaded."),
        (Api::OpenAi, ContextOverflow) => (400, "invalid_request_error", "The maximum context length is 8."),
        (Api::OpenAi, BadKey) => (401, "invalid_request_error", "Incorrect API key provided."),
        (Api::Anthropic, OutOfCredit) => (400, "invalid_request_error", "Your credit balance is too low."),
        (Api::Anthropic, RateLimited) => (429, "rate_limit_error", "This request would exceed the limit."),
        (Api::Anthropic, Overloaded) => (529, "overloaded_error", "Overloaded"),
        (Api::Anthropic, ContextOverflow) => (400, "invalid_request_error", "prompt is too long: 9 > 8"),
        (Api::Anthropic, BadKey) => (401, "authentication_error", "invalid x-api-key"),
        (Api::Ollama, OutOfCredit) => (402, "", "payment required"),
        (Api::Ollama, RateLimited) => (429, "", "too many requests"),
        (Api::Ollama, Overloaded) => (503, "", "server busy, maximum pending requests exceeded"),
        (Api::Ollama, ContextOverflow) => (500, "", "the input length exceeds the context length"),
        (Api::Ollama, BadKey) => (401, "", "unauthorized"),
        (_, other) => panic!("no refusal means {other}"),
    };
    let error = if api == Api::Ollama { json!(message) } else { json!({ "type": kind, "message": message }) };
    Reply::error(status, &json!({ "error": error }).to_string())
}
