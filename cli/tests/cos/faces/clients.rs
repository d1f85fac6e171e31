//! Real clients: curl, the official OpenAI and MCP packages, and the example pad.

use std::{path::Path, process::Command};

use cos_fixtures::home::Process;
use serde_json::{Value, json};

use super::{call, fallible};
use crate::harness::*;

const ROOT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/..");

fn start(home: &Home, program: &str, arguments: &[&str]) -> Process {
    let mut command = Command::new(program);
    command
        .args(arguments)
        .current_dir(ROOT)
        .env_clear()
        .env("HOME", home.scratch())
        .env("COS_HOME", home.root());
    command
        .env("PATH", "/usr/bin:/bin")
        .env("PYTHONDONTWRITEBYTECODE", "1")
        .env("PYTHONPATH", "target/python");
    Process::start(command, home.scratch())
}

fn python(home: &Home, arguments: &[&str]) -> Process {
    let python = format!("{ROOT}/target/clients/bin/python");
    assert!(
        Path::new(ROOT).join("target/python/cos").exists(),
        "the clients are missing; run `scripts/setup test`"
    );
    start(home, &python, arguments)
}

#[test]
fn curl_talks_and_follows_the_stream() {
    let home = home();
    let server = home.serve();
    let url = |route| format!("http://{}/v1/cos/{route}", server.address);
    let curl = |arguments: &[&str]| {
        start(&home, "curl", &[&["--silent", "--fail", "--no-buffer"], arguments].concat())
    };
    let stream = curl(&["--dump-header", "-", &url("events")]);
    wait_until("curl to connect", || stream.stdout().contains("text/event-stream"));
    let body = r#"{"text": "hello", "source": "typed"}"#;
    let turn = curl(&["-H", "Content-Type: application/json", "-d", body, &url("utterance")])
        .wait()
        .succeeded()
        .object();
    wait_until("the reply", || stream.stdout().contains(r#""state":"idle""#));
    assert!(stream.stdout().contains("You said: hello") && stream.stdout().contains(turn_id(&turn)));
}

#[test]
fn the_openai_package_works_and_its_retry_does_not_act_twice() {
    let hold = Hold::default();
    let slow = hold.clone();
    let home = home_with(move |request| {
        match said(request).starts_with("slow") && !request.tool_results().is_empty() {
            true => obey(request).after(&slow),
            false => fallible(request),
        }
    });
    home.configure(|usual| usual + "[tools.phone.send_sms]\npolicy = \"allow\"\n");
    let server = home.serve();
    home.json(&["endpoint", "add", "app"]);
    let (url, slowly) = (format!("http://{}/v1", server.address), format!("slow\n{}", text_sam("once")));
    let client = python(&home, &["fixtures/clients/openai_client.py", &url, &home.token("app"), &slowly]);
    wait_until("the client to retry", || client.stdout().contains("retrying") || !client.stderr().is_empty());
    hold.release();
    client.wait().succeeded();
    assert_eq!(home.phone.sent().len(), 1);
}

#[test]
fn the_mcp_sdk_works_with_and_without_the_handshake() {
    let home = home();
    let _server = home.serve();
    let arguments = ["fixtures/clients/mcp_client.py", env!("CARGO_BIN_EXE_cos"), &text_sam("late")];
    python(&home, &arguments).wait().succeeded();
    assert_eq!((home.list(&["gates"]).len(), home.phone.sent().len()), (2, 0));
}

#[test]
fn the_example_pad_talks_ticks_and_approves_across_a_restart() {
    let home = home();
    let server = home.serve();
    let address = server.address.to_string();
    home.configure(|usual| usual.replace("127.0.0.1:0", &address));
    let token = home.json(&["endpoint", "add", "pad"])["token_file"].as_str().unwrap().to_owned();
    let mut pad = python(&home, &["examples/pad/pad.py", "--address", &address, &token]);
    let mut enter = |line: &str, shows: &str| {
        pad.input(&format!("{line}\n"));
        wait_until(shows, || pad.stdout().contains(shows) || !pad.is_running());
        assert!(pad.is_running());
    };
    enter("hello", "cos: You said: hello");
    enter(
        &call("ui_checklist", json!({ "title": "Trip\u{1b}[2J", "items": ["Passport"] })),
        "[ ] i1 Passport",
    );
    let list: Value = Web::local(&server).read("views")["events"][1]["id"].take();
    enter(&format!("/tick {} i1", list.as_str().unwrap()), "[x] i1 Passport");
    enter("/approve nonsense", "not a gate id");

    let held = home.ask(&text_sam("late"));
    enter("", &format!("/approve {}", gate_id(&held)));
    server.kill();
    let _server = home.serve();
    enter(&format!("/approve {}", gate_id(&held)), "phone.send_sms: reported");
    let shown = pad.wait().succeeded().stdout;
    assert!(!shown.contains('\u{1b}') && shown.matches("You said: hello").count() == 1, "{shown}");
    assert_eq!(home.phone.sent().len(), 1);
}
