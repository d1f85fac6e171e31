//! Records the home, with the real binary. `docs/format.md` says when that may be done.

use std::fs;

use cos_engine::{
    limits,
    turn::{Command, Turn},
};
use cos_proto::v1::{self, feed_client::FeedClient};
use serde_json::{Value, json};

use super::{events, fixture, recorded_home, shapes::shapes, state};
use crate::{harness::*, keeping::files::*};

/// It is in the repository, so it protects nothing.
const TEST_KEY: &str = "7e577e577e577e577e577e577e577e577e577e577e577e577e577e577e577e57\n";

const POLICY: &str = r#"
[gates]
lifetime = "1000000h"
[budgets]
day = { tokens = 1000000000 }
[tools.phone]
crash.policy = "deny"
answer.check = { tool = "list_sms", match = { call_id = "{call_id}" } }
"#;

/// It always runs, so that it still works when it is needed. It saves only if `COS_RECORD_FORMAT` is set.
#[tokio::test]
async fn the_script_gives_every_kind_of_event() {
    let never = Hold::default();
    let home = home_with(move |request| match said(request) {
        "think" => obey(request).after(&never),
        "fail" => Reply::error(401, r#"{"error": {"message": "no such key"}}"#),
        text if text.starts_with("long") => Reply::text("That is long."),
        _ => obey(request),
    });
    home.configure(|usual| usual + POLICY);
    fs::write(home.path("key"), TEST_KEY).unwrap();
    live_through_everything(&home).await;
    let recorded: Vec<_> = events(&home).into_iter().map(|event| event["kind"].clone()).collect();
    cos_engine::event::Event::kinds().for_each(|kind| assert!(recorded.contains(&json!(kind)), "no {kind}"));
    if std::env::var_os("COS_RECORD_FORMAT").is_some() {
        save(&home);
    }
}

async fn live_through_everything(home: &Home) {
    let ask = |conversation, text: &str| {
        home.run(&["--json", "ask", "--conversation", conversation, text]).object()
    };
    let start =
        |conversation, text: &str| home.json(&["ask", "--no-wait", "--conversation", conversation, text]);
    let server = home.serve();
    home.json(&["ask", "hello", "--key", "first", "--conversation", "kept"]);
    ask("long", &"long, ol\u{e1}! ".repeat(2000));
    ask("errands", "fail");
    ask("errands", "call phone_list_sms {}\ncall no_such_tool {}");
    answer(home, &["approve"], &ask("errands", &text_sam("approved")));
    answer(home, &["deny", "--reason", "not now"], &ask("errands", &text_sam("denied")));
    let edit = ["approve", "--arguments", r#"{"to":"Sam","text":"edited"}"#];
    answer(home, &edit, &ask("errands", &text_sam("original")));
    answer(home, &["approve"], &ask("errands", r#"call phone_answer {"content":[]}"#));
    ask("errands", "call phone_crash {}\ncall phone_send_sms {}");
    let conditions = ["--when", "to=Sam", "--when", "text~by*", "--for", "365d"];
    let rule = home.json(&[&["rule", "add", "phone.send_sms"], &conditions[..]].concat());
    ask("errands", &text_sam("by-rule"));
    home.json(&["rule", "revoke", rule["rule_id"].as_str().unwrap()]);
    let regretted = ask("kept", "something to forget");
    home.json(&["forget", "--turn", turn_id(&regretted), "--yes"]);

    for command in [&["add", "pad"][..], &["add", "script", "--role", "program"], &["revoke", "script"]] {
        home.json(&[&["endpoint"], command].concat());
    }
    let cursor = home.json(&["status"])["cursor"].as_str().unwrap().into();
    let pad = Api::with_token(&server, &home.token("pad"));
    FeedClient::new(pad.link()).acknowledge(v1::AcknowledgeRequest { cursor }).await.unwrap();

    let (mut server, asked) = (server, home.model.requests().len());
    let parked = start("thoughts", "think");
    for nth in 1..=limits::INTERRUPTIONS_PER_ROUND {
        home.model.wait_for_request(asked + usize::from(nth));
        server.kill();
        server = home.serve();
    }
    assert_eq!(wait_for(home, &parked)["parked"], true);
    home.json(&["cancel", turn_id(&parked)]);

    let hangs = |count| {
        wait_until("a tool to hang", || home.phone.calls().iter().filter(|it| *it == "hang").count() == count)
    };
    let cancelled = start("errands", r#"call phone_hang {"nth": 1}"#);
    hangs(1);
    home.json(&["cancel", turn_id(&cancelled)]);
    let recovered = start("errands", r#"call phone_hang {"nth": 2}"#);
    hangs(2);
    server.kill();
    // Only a race with a halt gets the real broker to do this.
    tell::<Turn>(home, turn_id(&recovered).parse().unwrap(), Command::Withhold { call: 0, attempt: 1 });

    remove(home, "archive");
    home.json(&["repair"]);
    let server = home.serve();
    let held = ask("held", "call phone_list_sms {}");
    home.json(&["resume"]);
    wait_until("the write to be asked about", || !home.list(&["gates"]).is_empty());
    answer(home, &["approve", "--happened"], &wait_for(home, &recovered));
    wait_until("the held turn to end", || wait_for(home, &held)["state"] == "completed");
    home.json(&["halt"]);
    home.json(&["resume"]);
    ask("waiting", &text_sam("still waiting"));
    server.stop();
}

fn save(home: &Home) {
    let lines = |values: Vec<Value>| values.iter().map(|value| format!("{value}\n")).collect::<String>();
    let verdict = home.json(&["verify"]);
    for copy in COPIES {
        put(home, fixture("home").join(copy).to_str().unwrap(), &home.files(copy), &home.path(copy));
    }
    fs::write(fixture("home/key"), TEST_KEY).unwrap();
    fs::write(fixture("head.jsonl"), lines(vec![json!([verdict["seq"], verdict["head"]])])).unwrap();
    fs::write(fixture("events.jsonl"), lines(events(home))).unwrap();
    fs::write(fixture("state.jsonl"), lines(state(&recorded_home()))).unwrap();
    fs::write(fixture("shapes.txt"), shapes().join("\n") + "\n").unwrap();
}
