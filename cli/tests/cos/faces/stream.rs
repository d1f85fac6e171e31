//! The event stream of cos.v1 over HTTP.

use serde_json::json;

use super::{assert_says, call, fallible, outline};
use crate::harness::{web::Frame, *};

fn stored(frames: impl IntoIterator<Item = Frame>) -> Vec<Frame> {
    frames.into_iter().filter(|frame| frame.data["kind"] != "token").collect()
}

#[test]
fn each_kind_of_turn_gives_its_events_in_order() {
    let home = home_with(fallible);
    let server = home.serve();
    let pad = Web::add(&home, &server, &["pad"]);
    let mut events = pad.events();
    let mut hear = |text: &str| {
        pad.utter(text).json(202);
        events.turn()
    };
    let plain = hear("hello there");
    assert_eq!(outline(&plain), ["thinking", "status", "speaking", "message", "idle"]);
    let tokens: String =
        plain.iter().filter(|it| it.id.is_none()).map(|it| it.data["text"].as_str().unwrap()).collect();
    assert_eq!(tokens, "You said: hello there");
    assert_eq!(
        plain[1].data,
        json!({ "kind": "status", "task": "hello there", "model": "test/stand-in", "lanes_running": 0 })
    );

    let page = outline(&hear(&call("ui_page", json!({ "markdown": "# Pears" }))));
    assert_eq!(page[2..], ["tool running", "layout", "page", "tool ok", "speaking", "message", "idle"]);
    assert_eq!(outline(&hear("call no_such_tool {}"))[2], "tool refused");
    assert_eq!(outline(&hear("call ui_page {}"))[2], "tool error");
    assert_eq!(outline(&hear("fail")), ["thinking", "status", "message", "blocked"]);

    let gated = hear(&text_sam("late"));
    assert_eq!(outline(&gated), ["thinking", "status", "tool awaiting_confirmation", "message", "idle"]);
    assert_eq!(gated[3].data["gate_ids"], json!([gated[2].data["gate_id"]]));
    assert_says(&gated[3].data["text"], r#"{"text":"late","to":"Sam"}"#);
    assert_eq!(outline(&hear("yes")), ["thinking", "status", "message", "idle"]);
    assert_eq!(
        outline(&events.turn()),
        ["thinking", "tool running", "tool ok", "speaking", "message", "idle"]
    );

    pad.say(&text_sam("never"));
    pad.say("no");
    assert_eq!(events.until(|event| event["status"] == "cancelled").pop().unwrap().data["summary"], "denied");
}

#[test]
fn only_a_voice_turn_from_elsewhere_is_to_be_spoken() {
    let home = home();
    let server = home.serve();
    let local = Web::local(&server);
    let mut events = local.events();
    for (source, endpoint, speak) in
        [("voice", "mentra", Some(true)), ("typed", "mentra", None), ("voice", "host", None)]
    {
        local
            .post("/v1/cos/utterance", &json!({ "text": "hi", "source": source, "endpoint": endpoint }))
            .json(202);
        let message = events.find("message");
        assert_eq!((message["endpoint"].as_str(), message["speak"].as_bool()), (Some(endpoint), speak));
    }
    assert!(home.list(&["turns"]).iter().all(|turn| turn["endpoint"] == "local"));
}

#[test]
fn a_client_dropped_after_any_frame_gets_each_stored_event_once_and_in_order() {
    let home = home();
    let server = home.serve();
    let pad = Web::add(&home, &server, &["pad"]);
    let mut live = pad.events();
    let held = pad
        .say(&[call("ui_steps", json!({ "title": "T", "steps": ["a", "b"] })), text_sam("late")].join("\n"));
    pad.say("yes");
    pad.wait(&held);
    pad.say("the end");
    let is_the_end =
        |event: &serde_json::Value| event["text"] == "You said: the end" && event["final"] == true;
    let frames = live.until(is_the_end);
    assert!(frames.iter().all(|frame| frame.id.is_none() == (frame.data["kind"] == "token")));
    let all = stored(frames);
    server.kill();

    let server = home.serve();
    let pad = Web::of(&home, &server, "pad");
    for (before, frame) in all.iter().enumerate().rev().skip(1) {
        let mut resumed = pad.with("Last-Event-ID", frame.id.as_ref().unwrap()).events();
        assert_eq!(resumed.until(is_the_end), all[before + 1..]);
    }
    let mut by_query = pad.get(&format!("/v1/cos/events?last_event_id={}", all[0].id.as_ref().unwrap()));
    assert_eq!(by_query.until(is_the_end), all[1..]);
}

#[test]
fn a_program_hears_only_its_own_turns_and_no_more_once_revoked() {
    let home = home();
    let server = home.serve();
    let script = Web::add(&home, &server, &["script", "--role", "program"]);
    let (mut events, mut owners) = (script.events(), Web::local(&server).events());
    home.ask(&call("ui_page", json!({ "markdown": "private" })));
    owners.turn();
    script.say("mine");
    let heard = events.turn();
    assert_eq!(outline(&heard), ["thinking", "status", "speaking", "message", "idle"]);
    assert!(!format!("{heard:?}").contains("private"));

    home.json(&["endpoint", "revoke", "script"]);
    assert_eq!(events.next(), None);
}

/// The replies are more than the sockets' buffers hold.
#[test]
fn a_stalled_reader_holds_nobody_up_and_misses_nothing() {
    let chunk =
        json!({ "choices": [{ "delta": { "content": "x ".repeat(400_000) }, "finish_reason": "stop" }] });
    let home = home_with(move |_| Reply::raw([format!("data: {chunk}\n\ndata: [DONE]\n\n")]));
    let server = home.serve();
    let web = Web::local(&server);
    let (mut stalled, mut attentive, mut heard) = (web.events(), web.events(), Vec::new());
    const TURNS: usize = 5;
    for _ in 0..TURNS {
        web.utter("more").json(202);
        heard.extend(stored(attentive.turn()));
    }
    assert!(stored((0..TURNS).flat_map(|_| stalled.turn())) == heard);
}
