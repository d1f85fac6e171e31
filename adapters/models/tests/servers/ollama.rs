//! What is particular to Ollama's own API.

use cos_engine::{policy::Price, ports::model::ModelFault};
use cos_fixtures::model_server::{self, Answer};

use super::*;

fn answering(answer: Answer) -> ModelServer {
    ModelServer::speaking(model_server::Api::Ollama, move |request| answer.to(request))
}

async fn ollama(config: ServerConfig, name: &str) -> Result<Arc<dyn Model>, ModelError> {
    ServerProvider::new(ServerConfig { api: Api::Ollama, ..config }).unwrap().model(name).await
}

#[tokio::test]
async fn the_window_is_stated_and_thinking_goes_back_with_the_calls() {
    let server = answering(Answer::text("").thinking("Hm.").calling("add", r#"{"n":1}"#));
    let model =
        ollama(ServerConfig { context_tokens: Some(9000), ..config(&server.url()) }, "m").await.unwrap();
    let mut next = after(ask(&model, &prompt()).await.unwrap());
    next.parameters.may_call_tools = false;
    ask(&model, &next).await.unwrap();

    let call = json!({ "id": "call_0", "function": { "name": "add", "arguments": { "n": 1 } } });
    let expected = json!({
        "model": "m", "stream": true, "truncate": false, "shift": false, "tools": [],
        "options": { "num_ctx": 9000, "num_predict": 64, "temperature": 0.7 },
        "messages": [
            { "role": "system", "content": "Be brief." },
            { "role": "user", "content": "Olá" },
            { "role": "assistant", "content": "", "thinking": "Hm.", "tool_calls": [call] },
            { "role": "tool", "content": "saved", "tool_name": "add", "tool_call_id": "call_0" },
        ],
    });
    assert_eq!(server.wait_for_request(2).body, expected);
}

#[tokio::test]
async fn a_model_without_tools_is_told_of_earlier_calls_in_words() {
    let server = answering(Answer::text("").calling("add", "{}"));
    let next = after(ask(&ollama(config(&server.url()), "doer").await.unwrap(), &prompt()).await.unwrap());
    server.route("/api/show", |_| Reply::json(&json!({ "capabilities": ["completion"] })));
    let talker = ollama(config(&server.url()), "talker").await.unwrap();
    ask(&talker, &next).await.unwrap();

    let request = server.wait_for_request(2);
    let texts: Vec<_> = request.messages.iter().map(|message| &*message.text).collect();
    assert_eq!(texts, ["Be brief.", "Olá", "[Called add with {}]", "[The result of add]\nsaved"]);
    assert!(request.tools.is_empty() && talker.notice().is_some() && !talker.sees_images());
}

#[tokio::test]
async fn only_a_model_that_runs_here_is_free() {
    let server = answering(Answer::text("ok"));
    for path in ["", "/", "/api", "/api/chat", "/v1/"] {
        let config = config(&format!("http://127.0.0.1:{}{path}", server.port()));
        assert_eq!(ollama(config.clone(), "qwen3").await.unwrap().price(), Some(Price::FREE));
        assert_eq!(ollama(config, "big:120b-cloud").await.unwrap().price(), None);
    }
}

#[tokio::test]
async fn a_model_that_is_missing_or_cannot_chat_is_refused_with_advice() {
    let server = answering(Answer::text("ok"));
    for (reply, advice) in [
        (Reply::error(404, r#"{"error":"model 'm' not found"}"#), "ollama pull"),
        (Reply::json(&json!({ "capabilities": ["embedding"] })), "cannot chat"),
    ] {
        server.route("/api/show", move |_| reply.clone());
        let error = ollama(config(&server.url()), "m").await.err().unwrap();
        assert!(error.fault == ModelFault::Rejected && error.message.contains(advice), "{error}");
    }
}
