//! What is sent, and where.

use cos_engine::ports::model::{ModelFault, ToolCall};
use cos_models::ConfigError;

use super::*;

#[tokio::test]
async fn a_prompt_becomes_a_plain_chat_request() {
    let server = serving(Reply::text("Hello there"));
    let mut prompt = prompt();
    prompt.parameters.may_call_tools = false;
    assert_eq!(ask(&model_at(&server.url()), &prompt).await.unwrap().text, "Hello there");

    let function = json!({ "name": "add", "description": "Adds a note", "parameters": { "type": "object" } });
    let expected = json!({
        "model": "m",
        "messages": [{ "role": "system", "content": "Be brief." }, { "role": "user", "content": "Olá" }],
        "tools": [{ "type": "function", "function": function }],
        "tool_choice": "none",
        "max_tokens": 64,
        "temperature": 0.7,
        "stream": true,
        "stream_options": { "include_usage": true },
    });
    assert_eq!(server.wait_for_request(1).body, expected);
}

#[tokio::test]
async fn a_tool_loop_satisfies_a_strict_server() {
    let server = ModelServer::start(|request| match &request.tool_results()[..] {
        [] => Reply::calls(&[("add", r#"{"n":1}"#), ("add", r#"{"n":2}"#)]),
        results => Reply::text(&results.join(" ")),
    });
    let model = model_at(&server.url());
    let Completion { text, calls, state, .. } = ask(&model, &prompt()).await.unwrap();
    let result = |call: ToolCall| Message::Tool {
        call_id: call.id,
        name: call.name,
        text: call.arguments.to_string(),
    };
    let assistant = Message::Assistant { text, calls: calls.clone(), state };

    let paired = prompt_with([assistant.clone()].into_iter().chain(calls.into_iter().map(result)));
    assert_eq!(ask(&model, &paired).await.unwrap().text, r#"{"n":1} {"n":2}"#);
    assert_eq!(ask(&model, &prompt_with([assistant])).await.err().unwrap().fault, ModelFault::Rejected);
}

#[tokio::test]
async fn urls_work_as_people_type_them() {
    let server = serving(Reply::text("ok"));
    for path in
        ["", "/", "/v1", "/v1/", "/v1/chat/completions", "/v1/chat/completions/", "/v1?version=1", "/v1 "]
    {
        let model = model_at(&format!("http://127.0.0.1:{}{path}", server.port()));
        assert_eq!(ask(&model, &prompt()).await.unwrap().text, "ok", "{path}");
    }
}

#[tokio::test]
async fn keys_work_as_editors_save_them() {
    let server =
        ModelServer::start(|request| Reply::text(request.authorization.as_deref().unwrap_or("none")));
    for (key, sent) in [("\u{feff}secret\r\n", "Bearer secret"), (" \n", "none")] {
        let model = named(ServerConfig { key: Some(key.into()), ..config(&server.url()) }, "m");
        assert_eq!(ask(&model, &prompt()).await.unwrap().text, sent);
    }
}

#[test]
fn a_bad_configuration_is_refused_at_once() {
    let error = |config| ServerProvider::new(config).unwrap_err();
    for url in ["", "localhost:8080/v1", "127.0.0.1:8080", "ftp://localhost"] {
        assert_eq!(error(config(url)), ConfigError::Scheme);
    }
    assert!(matches!(error(config("http://localhost:99999")), ConfigError::Url(_)));
    let good = config("http://localhost");
    assert_eq!(error(ServerConfig { key: Some("a\nb".into()), ..good.clone() }), ConfigError::Key);
    assert_eq!(error(ServerConfig { url: None, ..good }), ConfigError::NoUrl);
}

#[test]
fn the_assumed_window_is_small_where_overflow_is_silent() {
    assert_eq!(model_at("http://localhost:11434").context_tokens(), 4096);
    assert_eq!(model_at("https://models.example").context_tokens(), 32_768);
    let stated = ServerConfig { context_tokens: Some(9000), ..config("http://localhost:11434") };
    assert_eq!(named(stated, "m").context_tokens(), 9000);
}
