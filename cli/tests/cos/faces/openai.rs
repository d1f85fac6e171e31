//! The OpenAI-compatible face.

use std::sync::atomic::{AtomicBool, Ordering};

use serde_json::{Value, json};

use super::{assert_says, fallible};
use crate::harness::{web::Answer, *};

pub fn chat(web: &Web, text: &str, stream: bool) -> Answer {
    let messages = json!([{ "role": "user", "content": text }]);
    web.post("/v1/chat/completions", &json!({ "model": "gpt-4o", "messages": messages, "stream": stream }))
}

pub fn text_of(chunks: &[Value]) -> String {
    chunks.iter().filter_map(|chunk| chunk["choices"][0]["delta"]["content"].as_str()).collect()
}

pub fn chunks(stream: Answer) -> Vec<Value> {
    stream.map(|frame| frame.data).collect()
}

#[test]
fn it_reads_the_last_user_message_of_what_clients_send() {
    let home = home();
    let server = home.serve();
    let web = Web::local(&server);
    let parts = json!([{ "type": "text", "text": "olá" }, { "type": "text", "text": "again" }]);
    let mut request = json!({
        "messages": [
            { "role": "system", "content": "You are a pirate." },
            { "role": "user", "content": [{ "type": "image_url", "image_url": { "url": "data:," } }] },
            { "role": "assistant", "content": null, "tool_calls": [] },
            { "role": "user", "content": parts, "name": "sam" },
        ],
        "temperature": 0.2, "n": 1, "stream": null, "stream_options": null, "tools": [], "tool_choice": "auto",
    });
    let completion = web.post("/v1/chat/completions", &request).json(200);
    assert_eq!(completion["choices"][0]["message"]["content"], "You said: olá\nagain");
    assert_eq!(
        json!([completion["object"], completion["usage"]["total_tokens"]]),
        json!(["chat.completion", 110])
    );
    assert!(!home.model.requests()[0].body.to_string().contains("pirate"));

    (request["stream"], request["stream_options"]) = (true.into(), json!({ "include_usage": true }));
    let chunks = chunks(web.post("/v1/chat/completions", &request));
    let [first, .., finish, usage, end] = &chunks[..] else { panic!("{chunks:#?}") };
    assert_eq!((text_of(&chunks), end), ("You said: olá\nagain".into(), &json!("[DONE]")));
    assert_eq!(
        [&first["choices"][0]["delta"]["role"], &finish["choices"][0]["finish_reason"]],
        ["assistant", "stop"]
    );
    assert_eq!(
        json!([usage["choices"], usage["usage"]["prompt_tokens"], usage["id"]]),
        json!([[], 100, first["id"]])
    );
    assert_eq!(web.get("/v1/models").json(200)["data"][0], web.get("/v1/models/cos").json(200));
}

#[test]
fn what_it_cannot_honour_is_refused_in_its_own_shape() {
    let home = home();
    let server = home.serve();
    let user = |content| json!([{ "role": "user", "content": content }]);
    for (request, complaint) in [
        (json!({}), "messages"),
        (json!({ "messages": [{ "role": "system", "content": "hi" }] }), "\"user\""),
        (json!({ "messages": user(json!("")) }), "empty"),
        (json!({ "messages": user(json!("x".repeat(300_000))) }), "256 KiB"),
        (json!({ "messages": user(json!([{ "type": "image_url" }])) }), "fetches none"),
        (json!({ "messages": user(json!("hi")), "n": 2 }), "one answer"),
        (json!({ "messages": user(json!("hi")), "response_format": { "type": "json_object" } }), "in text"),
        (json!({ "messages": user(json!("hi")), "tool_choice": "required" }), "own tools"),
    ] {
        let error = &Web::local(&server).post("/v1/chat/completions", &request).json(400)["error"];
        assert_says(&error["message"], complaint);
        assert_eq!(error["type"], "invalid_request_error");
    }
    assert!(home.model.requests().is_empty());
}

#[test]
fn a_retry_without_a_key_finds_its_turn_and_asking_again_makes_a_new_one() {
    let (home, hold) = home_that_thinks();
    let server = home.serve();
    let pad = Web::add(&home, &server, &["pad"]);
    let id = |web: &Web, text: &str| chat(web, text, false).json(200)["id"].clone();
    let left =
        chat(&pad, "think", true).until(|chunk| chunk["choices"][0]["delta"]["content"] != "").remove(0);
    let again = chat(&pad, "think", true);
    hold.release();
    let again = chunks(again);
    assert_eq!((text_of(&again), &again[0]["id"]), ("Let me see.".into(), &left.data["id"]));
    assert_eq!(home.model.requests().len(), 1);

    id(&pad, &text_sam("first"));
    let yes = id(&pad, "yes");
    server.kill();
    let server = home.serve();
    let [fresh, retrying] =
        ["0", "1"].map(|count| Web::of(&home, &server, "pad").with("X-Stainless-Retry-Count", count));
    assert_eq!((id(&retrying, "yes"), home.phone.sent().len()), (yes.clone(), 1));
    id(&fresh, &text_sam("second"));
    assert_ne!(id(&retrying, "yes"), yes);
    assert_eq!(home.phone.sent().len(), 2);
    assert_ne!(id(&fresh, "hello"), id(&fresh, "hello"));
}

#[test]
fn a_failure_is_an_error_and_never_a_reply() {
    let home = home_with(fallible);
    let server = home.serve();
    let web = Web::local(&server);
    let failed = chat(&web, "fail", false);
    assert!(failed.headers.contains("x-should-retry: false"));
    assert_eq!(failed.json(502)["error"]["cos"]["state"], "failed");
    assert_eq!(chunks(chat(&web, "fail", true)).last().unwrap()["error"]["code"], "turn_failed");
}

#[test]
fn a_stream_says_when_text_broke_off_or_was_cut_short() {
    let (has_broken, hold) = (AtomicBool::new(false), Hold::default());
    let breaking = hold.clone();
    let home = home_with(move |_| match has_broken.swap(true, Ordering::Relaxed) {
        false => Reply::text_then_drop_after("Half ", &breaking),
        true => Reply::truncated("Nearly all"),
    });
    let server = home.serve();
    let mut stream = chat(&Web::local(&server), "go on then", true);
    stream.until(|chunk| chunk["choices"][0]["delta"]["content"] == "Half ");
    hold.release();
    let rest = chunks(stream);
    assert_eq!(text_of(&rest), "\n\n[That broke off, and is no answer.]\n\nNearly all");
    assert_eq!(rest[rest.len() - 2]["choices"][0]["finish_reason"], "length");
}
