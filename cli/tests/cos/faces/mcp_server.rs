//! Bare `cos mcp`.

use cos_fixtures::home::Process;
use serde_json::{Value, json};

use super::{assert_says, keys, one_then_another};
use crate::harness::*;

/// A client of `cos mcp`, past the handshake.
pub struct Mcp {
    process: Process,
    requests: usize,
}

impl Mcp {
    pub fn start(home: &Home, options: &[&str]) -> Self {
        let mut mcp = Self { process: home.start(&[&["mcp"], options].concat()), requests: 0 };
        let client = json!({ "name": "test", "version": "1" });
        let hello = mcp.request(
            "initialize",
            json!({ "protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": client }),
        );
        assert_eq!(hello["result"]["serverInfo"]["name"], "cos");
        mcp.process.input("{\"jsonrpc\":\"2.0\",\"method\":\"notifications/initialized\"}\n");
        mcp
    }

    fn request(&mut self, method: &str, params: Value) -> Value {
        self.requests += 1;
        let request = json!({ "jsonrpc": "2.0", "id": self.requests, "method": method, "params": params });
        self.process.input(&format!("{request}\n"));
        wait_until("cos mcp to answer", || self.process.stdout().matches('\n').count() == self.requests);
        serde_json::from_str(self.process.stdout().lines().last().unwrap()).unwrap()
    }

    /// The JSON in the result's one block of text.
    pub fn call(&mut self, name: &str, arguments: Value) -> Value {
        let result = &self.request("tools/call", json!({ "name": name, "arguments": arguments }))["result"];
        let body: Value = serde_json::from_str(result["content"][0]["text"].as_str().unwrap()).unwrap();
        assert_eq!(result["isError"], body["status"] == "refused" || body["status"] == "timeout");
        body
    }

    fn say(&mut self, text: &str) -> Value {
        self.call("cos.say", json!({ "text": text }))
    }
}

#[test]
fn it_is_a_program_that_can_neither_name_a_tool_nor_lift_a_gate() {
    let home = home();
    let mut mcp = Mcp::start(&home, &[]);
    assert_says(&mcp.say("hello")["reason"], "cos serve");
    let _server = home.serve();
    let owners = home.ask("private");

    let said = mcp.say("hello");
    assert_eq!(keys(&said), "data_trust gates held message receipts status trace turn_id");
    assert_eq!([&said["status"], &said["message"]], ["ok", "You said: hello"]);
    assert_eq!(mcp.call("cos.trace", json!({ "turn_id": said["turn_id"] })), said["trace"]);
    assert_eq!(mcp.call("cos.trace", json!({ "turn_id": owners["turn_id"] }))["status"], "refused");
    assert_eq!(mcp.call("cos.turns", json!({}))["turns"].as_array().unwrap().len(), 2);
    assert_eq!(mcp.call("cos.status", json!({}))["healthy"], true);
    assert_eq!(mcp.call("cos.devices.status", json!({}))["endpoints"][0]["role"], "program");
    assert!(mcp.call("cos.tools.list", json!({})).to_string().contains("phone.send_sms"));
    assert_eq!(mcp.request("tools/call", json!({ "name": "phone.send_sms" }))["error"]["code"], -32602);
    for faulty in [
        json!({}),
        json!({ "text": 1 }),
        json!({ "text": "hi", "timeout_s": 0 }),
        json!({ "text": "hi", "endpoint": "host" }),
    ] {
        assert_eq!(mcp.call("cos.say", faulty)["status"], "refused");
    }

    let held = mcp.say(&text_sam("late"));
    assert_eq!([&held["status"], &held["held"]["tool"]], ["held", "phone.send_sms"]);
    assert_says(
        &mcp.call("cos.confirm", json!({ "turn_id": held["turn_id"], "decision": "yes" }))["reason"],
        "grants",
    );
    assert_says(&mcp.say("yes")["message"], "may not answer");
    assert_eq!((home.phone.sent().len(), home.list(&["gates"]).len()), (0, 1));

    home.json(&["endpoint", "revoke", "mcp"]);
    assert_says(&mcp.say("hello")["reason"], "revoked");
    assert_says(&Mcp::start(&home, &[]).say("hello")["reason"], "cos endpoint add mcp --role program");
    assert_says(&Mcp::start(&home, &["--endpoint", "host"]).say("hello")["reason"], "not a program");
    mcp.process.wait().succeeded();
}

#[test]
fn with_the_owners_grant_it_confirms_its_own_gates_and_no_others() {
    let home = home();
    let server = home.serve();
    home.json(&["endpoint", "add", "mcp", "--role", "program", "--may-answer"]);
    let (mut mcp, owners) = (Mcp::start(&home, &[]), home.ask(&text_sam("the owner's")));
    let held = mcp.say(&[text_sam("one"), text_sam("two")].join("\n"));
    server.kill();
    let _server = home.serve();
    let mut confirm = |turn: &Value, gate: &Value, decision| {
        mcp.call("cos.confirm", json!({ "turn_id": turn["turn_id"], "gate_id": gate, "decision": decision }))
    };
    assert_eq!(confirm(&owners, &json!(gate_id(&owners)), "yes")["status"], "refused");
    assert_says(&confirm(&held, &Value::Null, "yes")["reason"], "2 gates");
    assert_eq!(confirm(&held, &held["gates"][0]["gate_id"], "no")["status"], "held");
    assert_eq!(statuses(&confirm(&held, &held["gates"][1]["gate_id"], "yes")), ["denied", "reported"]);
    assert_eq!(home.phone.sent().len(), 1);
}

#[test]
fn a_turn_outlasts_a_timeout() {
    let (home, hold) = home_that_thinks();
    let _server = home.serve();
    let mut mcp = Mcp::start(&home, &[]);
    let late = mcp.call("cos.say", json!({ "text": "think", "timeout_s": 1 }));
    assert_eq!(late["status"], "timeout");
    hold.release();
    assert_eq!(mcp.call("cos.wait", json!({ "turn_id": late["turn_id"] }))["message"], "Let me see.");
}

#[test]
fn a_confirmation_that_comes_twice_does_not_reach_the_next_gate() {
    let home = home_with(one_then_another);
    let _server = home.serve();
    home.json(&["endpoint", "add", "mcp", "--role", "program", "--may-answer"]);
    let mut mcp = Mcp::start(&home, &[]);
    let mut yes = json!({ "turn_id": mcp.say("both")["turn_id"], "decision": "yes" });
    let second = mcp.call("cos.confirm", yes.clone());
    assert_says(&mcp.call("cos.confirm", yes.clone())["reason"], "`gate_id`");
    assert_eq!(home.phone.sent().len(), 1);
    yes["gate_id"] = gate_id(&second).into();
    assert_eq!(mcp.call("cos.confirm", yes)["message"], "Both went.");
}
