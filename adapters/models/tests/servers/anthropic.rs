//! What is particular to Anthropic's Messages.

use cos_engine::ports::model::{ModelFault::*, Usage};
use cos_fixtures::model_server::Answer;

use super::*;

fn claude(server: &ModelServer, name: &str) -> Arc<dyn Model> {
    named(ServerConfig { api: Api::Anthropic, ..config(&server.url()) }, name)
}

fn events(blocks: &[(Value, &[Value])], stop_reason: &str, usage: Value) -> Reply {
    let mut events = vec![json!({ "type": "message_start", "message": { "usage": usage } })];
    for (index, (block, deltas)) in blocks.iter().enumerate() {
        events.push(json!({ "type": "content_block_start", "index": index, "content_block": block }));
        events.extend(
            deltas.iter().map(|it| json!({ "type": "content_block_delta", "index": index, "delta": it })),
        );
    }
    let (delta, usage) =
        (json!({ "stop_reason": stop_reason }), json!({ "output_tokens": 7, "input_tokens": null }));
    events.push(json!({ "type": "message_delta", "delta": delta, "usage": usage }));
    Reply::raw(
        events.iter().chain([&json!({ "type": "new_kind" }), &json!({ "type": "message_stop" })]).map(event),
    )
}

/// It thinks and makes a call, and then answers.
fn thinker() -> ModelServer {
    ModelServer::start(|request| match request.tool_results()[..] {
        [] => Answer::text("Looking.").thinking("Let me see.").calling("add", "{}").to(request),
        _ => Answer::text("Done").to(request),
    })
}

fn has_thinking(body: &Value) -> bool {
    body["messages"][1]["content"][0]["type"] == "thinking"
}

#[tokio::test]
async fn the_fixed_part_the_earlier_turns_and_the_end_are_marked_for_the_cache() {
    let server = ModelServer::start(|request| Answer::text("ok").to(request));
    let mut prompt = prompt();
    let answer = Message::Assistant { text: "Hello".into(), calls: Vec::new(), state: None };
    prompt.turns.insert(0, Arc::new([Message::User { text: "Hi".into() }, answer]));
    prompt.parameters.may_call_tools = false;
    ask(&claude(&server, "m"), &prompt).await.unwrap();

    let marked = |text| json!([{ "type": "text", "text": text, "cache_control": { "type": "ephemeral" } }]);
    let expected = json!({
        "model": "m", "max_tokens": 64, "stream": true, "temperature": 0.7,
        "system": marked("Be brief."),
        "tools": [{ "name": "add", "description": "Adds a note", "input_schema": { "type": "object" } }],
        "tool_choice": { "type": "none" },
        "messages": [
            { "role": "user", "content": [{ "type": "text", "text": "Hi" }] },
            { "role": "assistant", "content": marked("Hello") },
            { "role": "user", "content": marked("Olá") },
        ],
    });
    let request = server.wait_for_request(1);
    assert_eq!((request.body, request.authorization.as_deref()), (expected, Some(KEY)));
}

#[tokio::test]
async fn thinking_goes_back_intact_and_in_order_to_its_own_model_only() {
    let text = |text| json!({ "type": "text", "text": text });
    let call = |id| json!({ "type": "tool_use", "id": id, "name": "add", "input": {} });
    let redacted = json!({ "type": "redacted_thinking", "data": "xyz" });
    let signed = [json!({ "type": "signature_delta", "signature": "s" })];
    let blocks: [(_, &[_]); 7] = [
        (json!({ "type": "thinking", "thinking": "" }), &signed),
        (text("É um. "), &[]),
        (call("a"), &[json!({ "type": "input_json_delta", "partial_json": "" })]),
        (redacted.clone(), &[]),
        (json!({ "type": "new_kind" }), &[json!({ "type": "input_json_delta", "partial_json": "{" })]),
        (text(""), &[json!({ "type": "text_delta", "text": "Two." })]),
        (call("b"), &[]),
    ];
    let server = serving(events(&blocks, "tool_use", Value::Null));
    let model = claude(&server, "m");
    let next = after(ask(&model, &prompt()).await.unwrap());

    // The stand-in did not make that signature, and refuses it.
    ask(&model, &next).await.unwrap();
    let thinking = json!({ "type": "thinking", "thinking": "", "signature": "s" });
    let sent = |nth| server.wait_for_request(nth).body["messages"][1]["content"].clone();
    assert_eq!(sent(2), json!([thinking, text("É um. "), call("a"), redacted, text("Two."), call("b")]));
    assert_eq!(sent(3), json!([text("É um. Two."), call("a"), call("b")]));

    ask(&claude(&server, "other"), &next).await.unwrap();
    assert_eq!(sent(4), sent(3));
}

#[tokio::test]
async fn thinking_that_is_bound_to_a_prompt_that_has_changed_does_not_fail_the_turn() {
    // The second is a proxy's name for such a model, so only a refusal tells.
    for (name, requests) in [("claude-sonnet-5-5", 3), ("house-5-5", 4)] {
        let server = thinker();
        let model = claude(&server, name);
        let next = after(ask(&model, &prompt()).await.unwrap());
        let changed = Prompt { system: "Be briefer.".into(), ..next.clone() };
        for prompt in [changed, next] {
            assert_eq!(ask(&model, &prompt).await.unwrap().text, "Done");
        }
        assert_eq!(server.requests().len(), requests);
        assert!(has_thinking(&server.wait_for_request(requests).body));
    }
}

#[tokio::test]
async fn only_models_that_bind_their_thinking_are_asked_to_drop_it() {
    for (name, is_asked) in [
        ("claude-sonnet-4-5-20250929", false),
        ("claude-opus-5-20260724", false),
        ("claude-3-7-sonnet-latest", false),
        ("claude-fable-5", false),
        ("anthropic/claude-opus-5.5", true),
        ("claude-fable-5-1", true),
        ("claude-haiku-6", true),
    ] {
        // The stand-in refuses it for all of these, as a proxy may.
        let server = thinker();
        ask(&claude(&server, name), &prompt()).await.unwrap();
        assert_eq!(server.requests().len(), 1 + usize::from(is_asked), "{name}");
    }
}

#[tokio::test]
async fn usage_counts_all_three_kinds_of_input() {
    let usage = json!({
        "input_tokens": 3, "cache_creation_input_tokens": 20, "cache_read_input_tokens": 100, "output_tokens": 1,
    });
    let server = serving(events(&[], "end_turn", usage));
    let completion = ask(&claude(&server, "m"), &prompt()).await.unwrap();
    let expected = Usage { input_tokens: 123, cached_tokens: 100, output_tokens: 7, cost_micros: None };
    assert_eq!((completion.usage, completion.cache_write_tokens), (Some(expected), 20));
}

#[tokio::test]
async fn each_way_to_stop_or_refuse_has_its_meaning() {
    let stopping = |reason| events(&[], reason, Value::Null);
    let error = |kind, message| json!({ "type": "error", "error": { "type": kind, "message": message } });
    let refusing = |status, kind, message| Reply::error(status, &error(kind, message).to_string());
    let capped =
        r#"{"error":{"type":"rate_limit_error","details":{"error_code":"enforced_spend_limit_reached"}}}"#;
    let unstreamed =
        json!({ "type": "message", "content": [{ "type": "text", "text": "a" }], "stop_reason": "end_turn" });
    for (reply, expected) in [
        (stopping("stop_sequence"), Ok(false)),
        (stopping("model_context_window_exceeded"), Ok(true)),
        (stopping("refusal"), Err(Rejected)),
        (Reply::json(&unstreamed), Ok(false)),
        (Reply::raw([event(&json!({ "type": "message_stop" }))]), Err(Broken)),
        (Reply::raw([event(&error("overloaded_error", "Overloaded"))]), Err(Overloaded)),
        (Reply::raw([event(&error("rate_limit_error", "m"))]), Err(RateLimited)),
        (Reply::error(429, capped), Err(OutOfCredit)),
        (refusing(402, "billing_error", "m"), Err(OutOfCredit)),
        (
            refusing(400, "invalid_request_error", "You have reached your specified API limits."),
            Err(OutOfCredit),
        ),
        (refusing(413, "request_too_large", "m"), Err(ContextOverflow)),
        (refusing(403, "permission_error", "m"), Err(Rejected)),
        (refusing(404, "not_found_error", "model: m"), Err(Rejected)),
        (refusing(504, "timeout_error", "m"), Err(Overloaded)),
    ] {
        let server = serving(reply);
        let outcome = ask(&claude(&server, "m"), &prompt()).await;
        assert_eq!(outcome.map(|completion| completion.truncated).map_err(|error| error.fault), expected);
    }
}

#[tokio::test]
async fn a_listing_puts_sonnet_first_and_informs_a_model_that_is_already_in_use() {
    let server = thinker();
    let small = json!({
        "id": "claude-small", "max_input_tokens": 9000, "max_tokens": 32,
        "capabilities": { "image_input": { "supported": false } },
    });
    let data = json!([{ "id": "claude-fable-5-1", "max_input_tokens": 1_000_000 }, { "id": "claude-sonnet-5" }, small]);
    server.route("/v1/models", move |_| Reply::json(&json!({ "data": data })));
    let url = format!("http://127.0.0.1:{}", server.port());
    let provider = ServerProvider::new(ServerConfig { api: Api::Anthropic, ..config(&url) }).unwrap();

    let small = provider.model("claude-small").await.unwrap();
    assert_eq!((small.context_tokens(), small.sees_images()), (200_000, true));
    assert_eq!(provider.list().await.unwrap(), ["claude-sonnet-5", "claude-fable-5-1", "claude-small"]);
    assert_eq!((small.context_tokens(), small.sees_images()), (9000, false));
    assert_eq!(provider.model("claude-fable-5-1").await.unwrap().context_tokens(), 200_000);
    ask(&small, &prompt()).await.unwrap();
    assert_eq!(server.wait_for_request(1).body["max_tokens"], 32);
}
