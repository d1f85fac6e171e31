//! Gates, as the app's questions.

use serde_json::{Value, json};

use super::{App, assert_has, request, text};
use crate::harness::{web::Answer, *};

fn list(app: &App) -> Value {
    app.see("session-questions?client=glasses")
}

fn reply(app: &App, item: &Value, mut answer: Value) -> Answer {
    answer["clientAnswerId"] = "first".into();
    app.post(&format!("/api/session-questions/{}/answer", text(&item["id"])), &answer)
}

#[test]
fn a_job_waits_at_its_gate_across_a_kill_and_one_answer_runs_its_call_once() {
    let home = home();
    let server = home.serve();
    let app = App::of(&home, &server);
    let job = app.submit(&request(&text_sam("late\u{202e}"), json!({ "activityToolMode": "off" })));
    app.follow(&job, &json!(0))
        .until(|event| event["data"]["text"] == "phone.send_sms waits for your answer");
    let item = &list(&app)["items"][0];
    assert_has(
        item,
        json!({ "kind": "approval", "tool": "phone.send_sms", "answerable": true, "sessionId": job["sessionId"] }),
    );
    assert!(text(&item["approval"]["detail"]).ends_with(r#"{"text":"late\u202e","to":"Sam"}"#), "{item}");
    assert_eq!(text(&item["id"]).len(), "pq_".len() + 24);

    server.kill();
    let server = home.serve();
    let app = App::of(&home, &server);
    assert_has(&list(&app), json!({ "pending": 1, "items": [item] }));
    let allow = || json!({ "decision": "allow" });
    assert_eq!(reply(&App(Web::local(&server)), item, allow()).status, 403);
    for unfit in [
        json!({}),
        json!({ "decision": "yes" }),
        json!({ "decision": "allow", "handBack": true }),
        json!({ "answers": [{ "other": "allow" }] }),
    ] {
        assert_eq!(reply(&app, item, unfit).json(400)["error"], "invalid_answer");
    }
    assert_eq!(
        reply(&app, item, allow()).json(200),
        json!({ "ok": true, "id": item["id"], "kind": "approval", "decision": "allow" })
    );
    assert_eq!(reply(&app, item, allow()).json(200)["replay"], true);
    assert_eq!(reply(&app, item, json!({ "decision": "deny" })).json(409)["error"], "already_answered");
    assert_eq!(app.finish(&job)["receipts"][0]["status"], "reported");
    assert_eq!(home.phone.sent().len(), 1);

    let after = list(&app);
    assert_has(&after, json!({ "pending": 0, "items": [] }));
    assert_has(&after["settled"][0], json!({ "id": item["id"], "resolution": "answered" }));
    assert_eq!(after["settled"][0].get("approval"), None);
    assert_eq!(
        reply(&app, &json!({ "id": "pq_000000000000000000000000" }), allow()).json(404)["error"],
        "not_found"
    );
}

#[test]
fn a_question_takes_words_and_an_unknown_outcome_one_of_three_choices() {
    let home = home();
    let server = home.serve();
    let app = App::of(&home, &server);
    let turn = home.ask(r#"call owner_ask {"question": "Which Sam?"}"#);
    let item = &list(&app)["items"][0];
    assert_eq!([&item["kind"], &item["questions"][0]["question"]], ["question", "Which Sam?"]);
    assert_eq!(
        [json!({ "decision": "allow" }), json!({ "answers": [{}] })].map(|it| reply(&app, item, it).status),
        [400; 2]
    );
    reply(&app, item, json!({ "answers": [{ "other": "The tall one" }] })).json(200);
    assert!(text(&wait_for(&home, &turn)["reply"]).contains("The tall one"));

    let job = app.submit(&request("call phone_hang {}", json!({})));
    wait_until("the tool to hang", || !home.phone.calls().is_empty());
    server.kill();
    let server = home.serve();
    let app = App::of(&home, &server);
    wait_until("the question", || list(&app)["pending"] == 1);
    let item = &list(&app)["items"][0];
    assert_eq!(item["questions"][0]["options"][0]["label"], "It happened");
    assert_eq!(reply(&app, item, json!({ "answers": [{ "labels": ["Perhaps"] }] })).json(400)["index"], 0);
    reply(&app, item, json!({ "answers": [{ "labels": ["It happened"] }] })).json(200);
    assert_eq!(app.finish(&job)["receipts"][0]["status"], "happened");
    assert_eq!(home.phone.calls().len(), 1);
}

#[test]
fn what_cannot_be_read_there_or_is_handed_back_stays_open_for_the_desk() {
    let home = home();
    let server = home.serve();
    let app = App::of(&home, &server);
    let (long, short) = (home.ask(&text_sam(&"x".repeat(5000))), home.ask(&text_sam("short")));
    let items = &list(&app)["items"];
    assert_eq!([&items[0]["answerable"], &items[1]["answerable"]], [false, true]);
    assert_eq!(reply(&app, &items[0], json!({ "decision": "allow" })).json(409)["error"], "handed_to_desk");
    assert_eq!(reply(&app, &items[1], json!({ "handBack": true })).json(200)["handedBack"], true);

    server.kill();
    let server = home.serve();
    let app = App::of(&home, &server);
    let now = list(&app);
    assert_has(&now, json!({ "pending": 1, "waitingAtMac": 1, "items": [items[0]] }));
    assert_eq!(now["settled"][0]["resolution"], "handed_to_desk");
    assert_eq!(statuses(&answer(&home, &["approve"], &short)), ["reported"]);
    home.run(&["cancel", turn_id(&long)]).succeeded();
    assert_eq!(reply(&app, &items[0], json!({ "decision": "deny" })).json(410)["error"], "hook_gone");
    assert_eq!(home.phone.sent().len(), 1);
}
