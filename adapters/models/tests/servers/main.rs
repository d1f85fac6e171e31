//! The HTTP providers against the stand-in server. A module that names no API is about the OpenAI-compatible one.
#![cfg(test)]

mod abilities;
mod anthropic;
mod deviations;
mod discovery;
mod errors;
mod ollama;
mod real;
mod requests;
mod streams;
mod supervision;

use std::sync::Arc;

use cos_engine::ports::model::{Completion, Message, Model, ModelError, Parameters, Prompt, ToolSchema};
use cos_engine::ports::process::Program;
use cos_fixtures::model_server::{ModelServer, Reply};
use cos_models::{Api, Provider, ServerConfig, ServerProvider, Start};
use futures::FutureExt;
use serde_json::{Value, json};

const KEY: &str = "sk-not-a-real-key";
const DONE: &str = "data: [DONE]\n\n";

fn config(url: &str) -> ServerConfig {
    ServerConfig {
        provider: "test".into(),
        url: Some(url.into()),
        key: Some(KEY.into()),
        ..Default::default()
    }
}

/// A model that the owner has named, which takes no request.
fn named(config: ServerConfig, name: &str) -> Arc<dyn Model> {
    ServerProvider::new(config).unwrap().model(name).now_or_never().unwrap().unwrap()
}

fn model_at(url: &str) -> Arc<dyn Model> {
    named(config(url), "m")
}

fn start(command: Vec<String>) -> Start {
    Start { program: Program { command, ..Program::default() }, launcher: Arc::new(cos_tools::Processes) }
}

fn serving(reply: Reply) -> ModelServer {
    ModelServer::start(move |_| reply.clone())
}

/// A question followed by `more`.
fn prompt_with(more: impl IntoIterator<Item = Message>) -> Prompt {
    let tool = ToolSchema {
        name: "add".into(),
        description: "Adds a note".into(),
        parameters: r#"{"type":"object"}"#.into(),
    };
    Prompt {
        system: "Be brief.".into(),
        tools: Arc::new([tool]),
        turns: vec![[Message::User { text: "Olá".into() }].into_iter().chain(more).collect()],
        parameters: Parameters { max_output_tokens: 64, temperature: Some(70), may_call_tools: true },
    }
}

fn prompt() -> Prompt {
    prompt_with([])
}

/// The prompt of the next round, with a result for each call.
fn after(Completion { text, calls, state, .. }: Completion) -> Prompt {
    let results = calls.clone().into_iter().map(|call| Message::Tool {
        call_id: call.id,
        name: call.name,
        text: "saved".into(),
    });
    prompt_with([Message::Assistant { text, calls, state }].into_iter().chain(results))
}

/// Also checks that the streamed text adds up to the completion's, and that no error shows the key.
async fn ask(model: &Arc<dyn Model>, prompt: &Prompt) -> Result<Completion, ModelError> {
    let mut streamed = String::new();
    let result = model.complete(prompt, &mut |text| streamed.push_str(text)).await;
    match &result {
        Ok(completion) => assert_eq!(completion.text, streamed),
        Err(error) => assert!(!error.message.contains(KEY), "{error}"),
    }
    result
}

async fn outcome(reply: Reply) -> Result<Completion, ModelError> {
    let server = serving(reply);
    ask(&model_at(&server.url()), &prompt()).await
}

async fn failure(reply: Reply) -> ModelError {
    outcome(reply).await.err().expect("an error")
}

fn event(chunk: &Value) -> String {
    format!("data: {chunk}\n\n")
}

fn stream(chunks: impl IntoIterator<Item = Value>) -> Reply {
    Reply::raw(chunks.into_iter().map(|chunk| event(&chunk)).chain([DONE.to_owned()]))
}

fn delta(delta: Value) -> Value {
    json!({ "choices": [{ "delta": delta }] })
}

fn finish(reason: &str) -> Value {
    json!({ "choices": [{ "delta": {}, "finish_reason": reason }] })
}

/// One piece of a call. A null or empty part is left out.
fn piece(index: Option<u32>, id: &str, name: &str, arguments: impl Into<Value>) -> Value {
    let present = |mut object: Value| {
        object.as_object_mut().unwrap().retain(|_, value| !value.is_null() && value != "");
        object
    };
    let function = present(json!({ "name": name, "arguments": arguments.into() }));
    delta(json!({ "tool_calls": [present(json!({ "index": index, "id": id, "function": function }))] }))
}

/// Each call as `id:name(arguments)`.
fn calls(completion: &Completion) -> Vec<String> {
    completion.calls.iter().map(|call| format!("{}:{}({})", call.id, call.name, call.arguments)).collect()
}
