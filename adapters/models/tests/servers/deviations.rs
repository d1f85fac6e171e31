//! The ways in which servers that call themselves compatible differ.

use cos_engine::ports::model::{ModelFault, ToolCall, Usage};

use super::*;

async fn check(chunks: impl IntoIterator<Item = Value>, expected: &[&str]) {
    assert_eq!(calls(&outcome(stream(chunks)).await.unwrap()), expected);
}

#[tokio::test]
async fn interleaved_calls_are_matched_by_index_or_else_by_id() {
    let expected = [r#"a:add({"n":1})"#, r#"b:add({"n":2})"#];
    let (first, second) = (Some(0), Some(1));
    let by_index = [
        piece(first, "a", "add", ""),
        piece(second, "b", "add", r#"{"n":"#),
        piece(first, "", "", r#"{"n":1}"#),
        piece(second, "", "", "2}"),
    ];
    check(by_index, &expected).await;
    let by_id = [
        piece(None, "a", "add", ""),
        piece(None, "b", "add", r#"{"n":"#),
        piece(None, "a", "", r#"{"n":1}"#),
        piece(None, "", "", "2}"),
    ];
    check(by_id, &expected).await;
}

#[tokio::test]
async fn parallel_calls_stay_apart_without_a_useful_index_or_id() {
    for index in [None, Some(0)] {
        let two =
            |first, second| [piece(index, first, "add", "{}"), piece(index, second, "add", r#"{"n":2}"#)];
        check(two("a", "b"), &["a:add({})", r#"b:add({"n":2})"#]).await;
        check(two("", ""), &[":add({})", r#":add({"n":2})"#]).await;
        check(two("a", "a"), &["a:add({})", r#":add({"n":2})"#]).await;
        check([piece(index, "", "add", ""), piece(index, "", "list", "")], &[":add({})", ":list({})"]).await;
    }
}

#[tokio::test]
async fn a_fresh_id_or_a_repeated_name_on_every_piece_is_one_call() {
    for (index, ids, name) in [
        (Some(0), ["a", "b", "c"], ""),
        (None, ["a", "b", "c"], ""),
        (Some(0), ["a", "b", "c"], "add"),
        (Some(0), ["a", "a", "a"], "add"),
        (None, ["a", "", ""], "add"),
    ] {
        let pieces = [
            piece(index, ids[0], "add", r#"{"n":"#),
            piece(index, ids[1], name, "{}"),
            piece(index, ids[2], name, "}"),
        ];
        check(pieces, &[r#"a:add({"n":{}})"#]).await;
    }
}

#[tokio::test]
async fn arguments_may_be_an_object_absent_or_broken() {
    check([piece(Some(0), "a", "add", json!({ "n": 1 }))], &[r#"a:add({"n":1})"#]).await;
    check([piece(Some(0), "a", "add", Value::Null)], &["a:add({})"]).await;
    check([piece(Some(0), "a", "add", "{'n':")], &["a:add({'n':)"]).await;
}

#[tokio::test]
async fn the_calls_decide_unless_the_reply_was_cut_short() {
    let ending_in = |reason| [piece(Some(0), "a", "add", "{}"), finish(reason), finish("")];
    for reason in ["tool_calls", "stop", ""] {
        check(ending_in(reason), &["a:add({})"]).await;
    }
    let cut = outcome(stream(ending_in("length"))).await.unwrap();
    assert!(cut.truncated && cut.calls.is_empty());
    assert_eq!(failure(stream(ending_in("content_filter"))).await.fault, ModelFault::Rejected);
    assert_eq!(failure(stream(ending_in("error"))).await.fault, ModelFault::Broken);
}

#[tokio::test]
async fn only_the_answer_is_text() {
    let thinking = json!({ "type": "thinking", "thinking": [{ "type": "text", "text": "hmm" }] });
    let chunks = [
        json!({ "choices": [], "prompt_filter_results": [] }),
        delta(json!({ "role": "assistant", "content": null, "tool_calls": null, "reasoning": "hmm" })),
        delta(json!({ "reasoning_content": "hmm" })),
        delta(json!({ "content": [thinking, { "type": "text", "text": "Rain" }, { "type": "reference" }] })),
        json!({ "choices": [{ "delta": { "content": " today" }, "finish_reason": "stop" }], "error": null }),
    ];
    let completion = outcome(stream(chunks)).await.unwrap();
    assert_eq!((&*completion.text, completion.state), ("Rain today", None));
}

#[tokio::test]
async fn a_server_may_ignore_the_request_to_stream() {
    let call = json!({ "id": "a", "function": { "name": "add", "arguments": "{}" } });
    let reply = json!({ "choices": [{ "message": { "content": "On it", "tool_calls": [call] } }] });
    let completion = outcome(Reply::json(&reply)).await.unwrap();
    assert_eq!((&*completion.text, calls(&completion)), ("On it", vec!["a:add({})".to_owned()]));
}

#[tokio::test]
async fn usage_is_read_wherever_it_is() {
    let usage = json!({
        "prompt_tokens": 90, "completion_tokens": 7, "prompt_tokens_details": { "cached_tokens": 64 }, "cost": 0.0012,
    });
    let expected = Usage { input_tokens: 90, cached_tokens: 64, output_tokens: 7, cost_micros: Some(1200) };
    for chunk in [json!({ "choices": [], "usage": usage }), json!({ "x_groq": { "usage": usage } })] {
        assert_eq!(outcome(stream([chunk, finish("stop")])).await.unwrap().usage, Some(expected));
    }
    assert_eq!(outcome(stream([finish("stop")])).await.unwrap().usage, None);
}

#[tokio::test]
async fn reasoning_goes_back_to_its_own_model_only() {
    let detail = |detail: Value| delta(json!({ "reasoning_details": [detail] }));
    let sealed = json!({ "type": "reasoning.encrypted", "index": 0, "data": "xyz" });
    let signature = json!({ "google": { "thought_signature": "abc" } });
    let server = serving(stream([
        delta(json!({ "reasoning_content": "Let me " })),
        delta(json!({ "reasoning_content": "see." })),
        detail(json!({ "type": "reasoning.text", "index": 0, "text": "Let me ", "signature": null })),
        detail(json!({ "type": "reasoning.text", "index": 0, "text": "see." })),
        detail(json!({ "type": "reasoning.text", "index": 0, "signature": "s" })),
        detail(sealed.clone()),
        delta(
            json!({ "tool_calls": [{ "id": "a", "function": { "name": "add" }, "extra_content": signature }] }),
        ),
        piece(None, "b", "add", "{}"),
    ]));
    let model = model_at(&server.url());
    let Completion { text, calls, state, .. } = ask(&model, &prompt()).await.unwrap();
    let result = |id: &str| Message::Tool { call_id: id.into(), name: "add".into(), text: "saved".into() };
    let next = prompt_with([Message::Assistant { text, calls, state }, result("a"), result("b")]);

    ask(&model, &next).await.unwrap();
    let call = |id| json!({ "id": id, "type": "function", "function": { "name": "add", "arguments": "{}" } });
    let plain = json!({ "role": "assistant", "content": null, "tool_calls": [call("a"), call("b")] });
    let mut signed = plain.clone();
    signed["reasoning_content"] = json!("Let me see.");
    signed["reasoning_details"] =
        json!([{ "type": "reasoning.text", "index": 0, "text": "Let me see.", "signature": "s" }, sealed]);
    signed["tool_calls"][0]["extra_content"] = signature;
    assert_eq!(server.wait_for_request(2).body["messages"][2], signed);

    let other = named(config(&server.url()), "other");
    ask(&other, &next).await.unwrap();
    assert_eq!(server.wait_for_request(3).body["messages"][2], plain);
}

#[tokio::test]
async fn a_refused_parameter_is_not_sent_again() {
    for (parameter, complaint) in [
        ("max_tokens", "Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens' instead."),
        ("temperature", "Unsupported value: 'temperature' does not support 0.7 with this model."),
        ("stream_options", "Unknown field: stream_options"),
    ] {
        let refusal = Reply::error(400, &json!({ "error": { "message": complaint } }).to_string());
        let server = ModelServer::start(move |request| match request.body.get(parameter) {
            Some(_) => refusal.clone(),
            None => Reply::text("ok"),
        });
        let model = model_at(&server.url());
        for _ in 0..2 {
            assert_eq!(ask(&model, &prompt()).await.unwrap().text, "ok");
        }
        assert_eq!(server.requests().len(), 3);

        let body = server.wait_for_request(3).body;
        assert_eq!(body.get(parameter), None);
        assert_eq!(body.get("max_tokens").or(body.get("max_completion_tokens")), Some(&json!(64)));
    }
}

#[tokio::test]
async fn a_history_is_reworded_for_a_server_that_objects_to_it() {
    type Check = fn(&Value) -> bool;
    let checks: [(u16, &str, Check); 4] = [
        (500, "Jinja Exception: Conversation roles must alternate user/assistant", |messages| {
            messages[1]["content"] == "Olá\n\nAgain"
        }),
        (400, "Tool call id was call_1 but must be a-z, A-Z, 0-9, with a length of 9.", |messages| {
            messages[4]["tool_call_id"].as_str().unwrap().len() == 9
        }),
        (400, "Function call is missing a thought_signature in functionCall parts.", |messages| {
            messages[3]["tool_calls"][0]["extra_content"]["google"]["thought_signature"].is_string()
        }),
        (400, "The `reasoning_content` in the thinking mode must be passed back to the API.", |messages| {
            messages[3]["reasoning_content"].is_string()
        }),
    ];
    let calls = vec![ToolCall { id: "call_1".into(), name: "add".into(), arguments: "{}".into() }];
    let history = prompt_with([
        Message::User { text: "Again".into() },
        Message::Assistant { text: String::new(), calls, state: None },
        Message::Tool { call_id: "call_1".into(), name: "add".into(), text: "saved".into() },
    ]);
    for (status, complaint, is_acceptable) in checks {
        let refusal = Reply::error(status, &json!({ "error": { "message": complaint } }).to_string());
        let stubborn = serving(refusal.clone());
        assert_eq!(
            ask(&model_at(&stubborn.url()), &history).await.err().unwrap().fault,
            ModelFault::Rejected
        );

        let server = ModelServer::start(move |request| match is_acceptable(&request.body["messages"]) {
            true => Reply::text("ok"),
            false => refusal.clone(),
        });
        assert_eq!(ask(&model_at(&server.url()), &history).await.unwrap().text, "ok");
        assert_eq!((server.requests().len(), stubborn.requests().len()), (2, 2), "{complaint}");
    }
}

#[tokio::test]
async fn reasoning_is_turned_off_only_where_it_rules_out_tools() {
    let refusal = r#"{"error":{"message":"Function tools with reasoning_effort are not supported"}}"#;
    let server = ModelServer::start(move |request| {
        match request.tools.is_empty() != (request.body["reasoning_effort"] == "none") {
            true => Reply::text("ok"),
            false => Reply::error(400, refusal),
        }
    });
    let model = model_at(&server.url());
    for prompt in [prompt(), Prompt { tools: Arc::new([]), ..prompt() }] {
        assert_eq!(ask(&model, &prompt).await.unwrap().text, "ok");
    }
}
