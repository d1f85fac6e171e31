//! The routes of cos.v1 over HTTP.

use cos_proto::v1::{self, devices_client::DevicesClient};
use serde_json::{Value, json};

use super::{assert_says, call, fallible, keys};
use crate::harness::*;

#[test]
fn a_faulty_request_is_refused_with_its_cause() {
    let home = home();
    let server = home.serve();
    let (local, pad) = (Web::local(&server), Web::add(&home, &server, &["pad"]));
    let utter = |web: &Web, body| web.post("/v1/cos/utterance", &body);
    utter(&pad, json!({ "text": "hi" })).refused(400, "source");
    utter(&pad, json!({ "text": "hi", "source": "dream" })).refused(400, "dream");
    utter(&pad, json!({ "text": " \n", "source": "typed" })).refused(400, "empty");
    utter(&local, json!({ "text": "hi", "source": "typed", "endpoint": "A B" }))
        .refused(400, "endpoint name");
    utter(&pad, json!({ "text": "hi", "source": "typed", "endpoint": "host" }))
        .refused(403, "another endpoint");
    pad.utter(&"é".repeat(8001)).refused(400, "8000");
    pad.send("POST", "/v1/cos/utterance", "{}").refused(400, "Content-Type");
    pad.keyed(&"k".repeat(257)).utter("hi").refused(400, "idempotency key");
    pad.answer("shout", &json!("c1"), Value::Null).refused(400, "shout");
    pad.answer("toggle", &json!("c1"), json!("i1")).refused(400, "no such view");
    pad.answer("step", &json!("s1"), json!(true)).refused(400, "`value`");
    pad.answer("gate", &json!("0123456789abcdef"), json!("yes")).refused(404, "no gate");
    pad.with("Last-Event-ID", "7").get("/v1/cos/events").refused(400, "Last-Event-ID");
    pad.with("Last-Event-ID", "00000000-1.1").get("/v1/cos/events").refused(409, "another history");
    for query in [
        "turns?limit",
        "turns?limit=0",
        "turns?limit=101",
        "turns?limit=x",
        "traces?limit=201",
        "traces?since=",
    ] {
        pad.get(&format!("/v1/cos/{query}")).refused(400, "");
    }
    for route in ["traces/nonsense", &format!("traces/{:032}", 0), "glance/art.png"] {
        pad.get(&format!("/v1/cos/{route}")).refused(404, "");
    }
    assert_eq!(pad.read("turns?unknown=1"), json!({ "turns": [] }));
    utter(&pad, json!({ "text": "é".repeat(8000), "source": "touch", "endpoint": "pad", "new": 1 }))
        .json(202);

    local.post("/v1/cos/ptt", &json!({})).refused(400, "down");
    pad.post("/v1/cos/ptt", &json!({ "down": true })).refused(403, "microphone");
    local.post("/v1/cos/ptt", &json!({ "down": true })).refused(503, "--mic");
}

#[test]
fn rows_status_and_traces_tell_what_happened() {
    let home = home_with(fallible);
    let server = home.serve();
    let pad = Web::add(&home, &server, &["pad"]);
    let model = "test/stand-in";
    let at_start = json!({ "state": "idle", "reason": null, "task": null, "model": model, "lanes_running": 0, "pending": null });
    assert_eq!(pad.read("status"), at_start);

    let (listed, held) = (pad.say("call phone_list_sms {}"), pad.say(&text_sam("late")));
    let pending = &pad.read("status")["pending"];
    assert_eq!([&pending["turn_id"], &pending["gate_id"]], [&held["turn_id"], &held["gates"][0]["gate_id"]]);
    assert_eq!([&pending["endpoint"], &pending["tool"]], ["pad", "phone.send_sms"]);
    assert_eq!(&pad.read("gates")["gates"][0], pending);
    assert_says(&pending["summary"], "late");

    let rows = pad.read("turns?limit=3")["turns"].as_array().unwrap().clone();
    assert_eq!(rows.iter().map(|row| &row["role"]).collect::<Vec<_>>(), ["assistant", "user", "assistant"]);
    assert_eq!(
        (keys(&rows[0]), turn_id(&rows[0])),
        ("endpoint role text ts turn_id".into(), turn_id(&listed))
    );
    assert_eq!(rows[0]["ts"].as_str().unwrap().len(), "2027-02-03T08:15:30.250Z".len());

    let trace = |turn| pad.read(&format!("traces/{}", turn_id(turn)));
    let fields = "cost_usd endpoint failed gates latency_ms model offered_total role rounds runtime tools_called \
                  tools_offered ts turn_id";
    let first = trace(&listed);
    assert_eq!(
        (keys(&first), keys(&first["tools_called"][0])),
        (fields.into(), "args_digest ms name ok".into())
    );
    assert_eq!(
        json!([first["rounds"], first["model"], first["tools_called"][0]["ok"]]),
        json!([2, model, true])
    );
    assert!(first["tools_offered"].as_array().unwrap().contains(&json!("phone.send_sms")));
    assert_eq!(trace(&held)["gates"], json!(["phone.send_sms:held"]));
    let yes = pad.say("yes");
    pad.wait(&held);
    assert_eq!(
        json!([trace(&yes)["role"], trace(&held)["gates"]]),
        json!(["confirmation", ["phone.send_sms:confirmed"]])
    );

    let failed = pad.say("fail");
    let status = pad.read("status");
    assert_eq!(
        json!([status["state"], status["task"], trace(&failed)["failed"]]),
        json!(["blocked", "fail", true])
    );
    assert_says(&status["reason"], "key");
    assert_eq!(pad.read("traces?limit=1")["traces"], json!([trace(&failed)]));
    let since = |time: &str| pad.read(&format!("traces?since={time}"))["traces"].as_array().unwrap().clone();
    assert_eq!(since(first["ts"].as_str().unwrap())[0], first);
    assert_eq!((since("2020-01-01T00:00:00+01:00").len(), since("2999-01-01T00%3A00%3A00Z").len()), (4, 0));

    let script = Web::add(&home, &server, &["script", "--role", "program"]);
    assert_eq!([script.read("status"), script.read("traces")], [at_start, json!({ "traces": [] })]);
    script.get(&format!("/v1/cos/traces/{}", turn_id(&listed))).refused(404, "no turn");
}

#[test]
fn a_running_turn_has_a_row_and_no_trace() {
    let (home, hold) = home_that_thinks();
    let server = home.serve();
    let web = Web::local(&server);
    let turn = web.utter("think").json(202);
    web.get(&format!("/v1/cos/traces/{}", turn_id(&turn))).refused(404, "still runs");
    assert_eq!(web.read("turns")["turns"].as_array().unwrap().len(), 1);
    assert_eq!(web.read("status")["state"], "thinking");
    hold.release();
    assert_eq!(web.wait(&turn)["message"], "Let me see.");
}

#[test]
fn tools_come_with_their_gate_and_schema() {
    let home = home();
    let server = home.serve();
    let tools = Web::local(&server).read("tools");
    let tool = |id| tools["tools"].as_array().unwrap().iter().find(|tool| tool["id"] == id).unwrap();
    assert_eq!([&tool("phone.send_sms")["gate"], &tool("ui.page")["gate"]], ["confirm", "open"]);
    assert_eq!(tool("glance.card")["parameters"]["properties"]["options"]["items"]["type"], "string");
}

#[tokio::test]
async fn devices_are_as_present_as_they_really_are_and_keep_what_they_said() {
    let home = home();
    let server = home.serve();
    let (host, glasses) = (Web::of(&home, &server, "host"), Web::add(&home, &server, &["glasses"]));
    home.json(&["endpoint", "add", "pad"]);
    let states = |web: &Web| {
        let it = web.read("devices");
        json!([
            it["glasses"]["mic"]["state"],
            it["glasses"]["speaker"]["state"],
            it["pad"]["state"],
            it["eink"]["state"]
        ])
    };
    assert_eq!(states(&host), json!(["unknown", "unknown", "not_connected", "unknown"]));

    let events = || home.list(&["audit"]).iter().filter(|it| it["kind"] == "endpoint.reported").count();
    for report in
        [json!({ "microphone": "silent" }), json!({ "speaker": "up" }), json!({ "microphone": "silent" })]
    {
        glasses.post("/v1/cos/devices", &report).json(200);
    }
    assert_eq!(events(), 2);
    glasses.post("/v1/cos/devices", &json!({ "battery": { "percent": 101 } })).refused(400, "0 to 100");
    let mut pad = DevicesClient::new(Api::with_token(&server, &home.token("pad")).link());
    let battery = Some(v1::Battery { percent: 40, charging: true });
    pad.report(v1::Hardware { battery, ..Default::default() }).await.unwrap();
    assert_eq!(states(&host), json!(["silent", "up", "connected", "unknown"]));
    let listed = pad.list(v1::ListDevicesRequest {}).await.unwrap().into_inner().devices;
    assert_eq!(listed[0].hardware.unwrap().microphone(), v1::Microphone::Silent);
    assert_eq!(listed[2].hardware.unwrap().battery, battery);

    let streams = || host.read("devices")["endpoints"][0]["streams"].clone();
    let stream = glasses.events();
    assert_eq!(streams(), 1);
    drop(stream);
    wait_until("the stream to be missed", || streams() == 0);

    let ask = call("devices_status", json!({}));
    assert_says(&host.say(&ask)["message"], r#""percent":40"#);
    let told = Web::add(&home, &server, &["script", "--role", "program"]).say(&ask)["message"].to_string();
    assert!(told.contains("script") && !told.contains("glasses"), "{told}");

    server.kill();
    let server = home.serve();
    assert_eq!(states(&Web::local(&server)), json!(["stale", "stale", "not_connected", "unknown"]));
    assert_eq!(states(&Web::of(&home, &server, "glasses"))[0], "silent");
}

#[test]
fn a_turn_that_goes_on_has_a_message_and_a_row_under_a_new_id_and_its_trace_comes_last() {
    let home = home();
    let server = home.serve();
    let pad = Web::add(&home, &server, &["pad"]);
    let held = pad.say(&text_sam("late"));
    for text in ["one", "two", "three"] {
        pad.say(text);
    }
    let mut events = pad.events();
    pad.answer("gate", &json!(gate_id(&held)), json!("yes")).json(202);
    let frames = events.turn();
    let result = &frames.iter().find(|frame| frame.data["kind"] == "message").unwrap().data;
    assert!(turn_id(result) != turn_id(&held) && turn_id(result).len() == 32);
    assert!(frames.iter().filter_map(|frame| frame.data.get("turn_id")).all(|id| *id == result["turn_id"]));

    let rows = pad.read("turns")["turns"].as_array().unwrap().clone();
    let said = |row: &Value| json!([row["turn_id"], row["text"]]);
    assert_eq!(
        (rows.len(), said(&rows[1]), said(&rows[8])),
        (9, json!([held["turn_id"], held["message"]]), said(result))
    );
    assert!(rows.is_sorted_by_key(|row| row["ts"].as_str().unwrap().to_owned()));
    assert_eq!(pad.read("turns?limit=1")["turns"], json!([rows[8]]));
    let outcome = pad.wait(result);
    assert_eq!([&outcome["message"], &outcome["continues"]], [&result["text"], &held["turn_id"]]);
    assert_eq!(
        pad.read(&format!("traces/{}", turn_id(result)))["gates"],
        json!(["phone.send_sms:confirmed"])
    );
    assert_eq!(pad.read("traces?limit=3")["traces"][2]["turn_id"], held["turn_id"]);
}
