//! Durable jobs, and the plain query stream.

use serde_json::{Value, json};

use super::{App, assert_has, outline, request, text, with};
use crate::harness::{web::Frame, *};

fn code(answer: web::Answer, status: u16) -> Value {
    answer.json(status)["error"]["code"].take()
}

fn chunks(frames: &[Frame]) -> String {
    frames
        .iter()
        .filter(|frame| frame.event == "chunk")
        .map(|frame| text(&frame.data["data"]["text"]))
        .collect()
}

#[test]
fn a_job_runs_through_its_statuses_and_says_who_really_answered() {
    let home = home();
    let server = home.serve();
    let app = App::of(&home, &server);
    let asked =
        request("Olá", json!({ "model": "opus", "effort": "max", "globalMsgNum": 41, "handoffCode": null }));
    let job = app.submit(&asked);
    assert_has(
        &job,
        json!({ "clientJobId": asked["clientJobId"], "requestedModel": "opus", "globalMsgNum": 41 }),
    );

    let frames = Vec::from_iter(app.follow(&job, &json!(0)));
    assert_eq!(outline(&frames), "accepted starting running chunk answer_ready completed");
    assert!(frames.is_sorted_by(|one, next| one.data["eventSeq"].as_u64() < next.data["eventSeq"].as_u64()));
    for Frame { id, event, data } in &frames {
        assert_has(
            data,
            json!({ "type": event, "jobId": job["jobId"], "clientJobId": job["clientJobId"], "generation": 1 }),
        );
        assert_eq!(*id, (event != "chunk").then(|| data["eventSeq"].to_string()));
    }
    let answer = json!({ "response": "You said: Olá", "provider": "test", "resolvedModel": "test/stand-in" });
    assert_eq!(chunks(&frames), "You said: Olá");
    assert_has(&frames.last().unwrap().data["data"], answer.clone());
    assert_has(
        &app.job(&job),
        with(&answer, json!({ "status": "completed", "eventSeq": frames.last().unwrap().data["eventSeq"] })),
    );
    assert_eq!(home.json(&["turn", text(&job["turnId"])])["reply"], "You said: Olá");

    let next = app.ask("and then?", json!({ "sessionId": job["sessionId"] }));
    assert!(home.model.wait_for_request(2).body.to_string().contains("You said: Olá"));
    let other = app.ask("afresh", json!({}));
    assert!(next["sessionId"] == job["sessionId"] && other["sessionId"] != job["sessionId"]);
    assert!(!home.model.wait_for_request(3).body.to_string().contains("Olá"));
}

#[test]
fn a_jobs_names_and_its_acknowledgement_outlast_a_kill_and_the_index() {
    let (home, hold) = home_that_thinks();
    let server = home.serve();
    let app = App::of(&home, &server);
    let asked = request("think", json!({ "generation": 2, "globalMsgNum": 7 }));
    let again = |app: &App, change| app.post("/api/query-jobs", &with(&asked, change));
    let job = app.submit(&asked);
    assert_eq!(code(again(&app, json!({ "generation": 3 })), 409), "job_generation_active");
    assert_eq!(code(app.tell(&job, "ack"), 409), "query_job_not_terminal");
    hold.release();
    assert_eq!(app.finish(&job).get("acknowledgedAt"), None);
    let acknowledged = app.tell(&job, "ack").json(200)["job"].take();
    assert!(acknowledged["acknowledgedAt"].is_string());

    server.kill();
    std::fs::remove_dir_all(home.path("cache")).unwrap();
    let server = home.serve();
    let app = App::of(&home, &server);
    let by_client = |generation| {
        app.get(&format!("/api/query-jobs/by-client/{}?generation={generation}", text(&job["clientJobId"])))
    };
    assert_eq!(
        [
            app.submit(&asked),
            by_client(2).json(200)["job"].take(),
            app.tell(&job, "ack").json(200)["job"].take()
        ],
        [0; 3].map(|_| acknowledged.clone())
    );
    for change in [
        json!({ "query": "other" }),
        json!({ "model": "opus" }),
        json!({ "globalMsgNum": 8 }),
        json!({ "sessionId": "s" }),
    ] {
        assert_eq!(code(again(&app, change), 409), "job_identity_conflict");
    }
    assert_eq!(code(again(&app, json!({ "generation": 1 })), 409), "job_generation_out_of_order");
    assert_eq!([1, 3].map(|generation| code(by_client(generation), 404)), ["query_job_not_found"; 2]);
    assert_eq!(
        code(app.tell(&with(&job, json!({ "generation": 3 })), "cancel"), 409),
        "query_job_generation_mismatch"
    );
    assert_eq!(home.model.requests().len(), 1);

    let rerun = app.finish(&app.submit(&with(&asked, json!({ "generation": 5 }))));
    assert!(rerun["jobId"] != job["jobId"] && rerun["sessionId"] == job["sessionId"]);
    assert_eq!(app.submit(&asked), acknowledged);
    let bot = App(Web::add(&home, &server, &["bot", "--role", "program"]));
    assert_ne!(bot.finish(&bot.submit(&asked))["jobId"], job["jobId"]);
    server.stop();
    assert_eq!(home.json(&["replay"])["compared"]["aliases"], 10);
}

#[test]
fn a_job_that_a_kill_cut_off_finishes_and_its_stream_resumes() {
    let (home, hold) = home_that_thinks();
    let server = home.serve();
    let app = App::of(&home, &server);
    let job = app.submit(&request("think", json!({})));
    let seen =
        app.follow(&job, &json!(0)).until(|event| event["data"]["partialText"] == "Let me ").pop().unwrap();
    assert_has(
        &app.job(&job),
        json!({ "status": "running", "partialText": "Let me ", "eventSeq": seen.data["eventSeq"] }),
    );
    server.kill();

    hold.release();
    let server = home.serve();
    let rest = Vec::from_iter(App::of(&home, &server).follow(&job, &seen.data["eventSeq"]));
    assert_eq!(outline(&rest), "running chunk answer_ready completed");
    assert_eq!(rest.last().unwrap().data["data"]["response"], "Let me see.");
}

#[test]
fn a_stream_resumes_after_any_frame_with_no_gap_or_repeat() {
    let (home, hold) = home_that_thinks();
    let server = home.serve();
    let app = App::of(&home, &server);
    let job = app.submit(&request("think", json!({})));
    let mut live = app.follow(&job, &json!(0));
    let mut frames = live.until(|event| event["data"]["partialText"] == "Let me ");
    let mut ahead = app.follow(&job, &json!(u64::MAX));
    assert_eq!(ahead.next().unwrap().data["data"]["reason"], "cursor_ahead");
    hold.release();
    frames.extend(live);
    assert_eq!(chunks(&Vec::from_iter(ahead)), "see.");

    let stored = |frames: &[Frame]| Vec::from_iter(frames.iter().filter(|frame| frame.id.is_some()).cloned());
    for seen in 1..frames.len() {
        let rest = Vec::from_iter(app.follow(&job, &frames[seen - 1].data["eventSeq"]));
        assert_eq!(stored(&rest), stored(&frames[seen..]));
        assert_eq!(chunks(&frames[..seen]) + &chunks(&rest), "Let me see.");
    }
    let last = Vec::from_iter(app.follow(&job, &frames.last().unwrap().data["eventSeq"]));
    assert_eq!(outline(&last), "snapshot");
    assert_eq!(last[0].data["data"], json!({ "reason": "terminal_snapshot", "job": app.job(&job) }));
}

#[test]
fn a_job_can_be_cancelled_or_fail_and_shows_its_tools_as_it_was_asked_to() {
    let hold = Hold::default();
    let home = home_with(move |request| match said(request) {
        "think" => obey(request).after(&hold),
        "fail" => Reply::error(401, r#"{"error": {"message": "no such key"}}"#),
        _ => obey(request),
    });
    let server = home.serve();
    let app = App::of(&home, &server);
    let job = app.submit(&request("think", json!({})));
    assert_eq!(app.tell(&job, "cancel").json(200)["job"]["status"], "canceled");
    assert_eq!(app.follow(&job, &json!(0)).last().unwrap().event, "canceled");
    let failed = app.ask("fail", json!({}));
    assert_eq!([&failed["status"], &failed["error"]["code"]], ["failed", "model_bad_key"]);
    assert_eq!(app.tell(&failed, "cancel").json(200)["job"], failed);

    for (mode, kinds) in
        [("off", &[][..]), ("status", &["status"; 2]), ("preview", &["status", "input", "status", "output"])]
    {
        let job = app.ask("call phone_list_sms {}", json!({ "activityToolMode": mode }));
        assert_eq!(
            Vec::from_iter(job["activity"].as_array().unwrap().iter().map(|it| text(&it["kind"]))),
            kinds
        );
        assert_eq!(job["receipts"], json!([{ "tool": "phone.list_sms", "status": "reported" }]));
    }
}

#[test]
fn a_request_that_cannot_be_a_job_gets_the_apps_own_code_and_stores_nothing() {
    let home = home();
    let server = home.serve();
    let app = App::of(&home, &server);
    for (change, expected) in [
        (json!({ "clientJobId": "../1" }), "invalid_client_job_id"),
        (json!({ "clientJobId": 1 }), "invalid_client_job_id"),
        (json!({ "generation": 0 }), "invalid_generation"),
        (json!({ "generation": 1.5 }), "invalid_generation"),
        (json!({ "query": " " }), "query_or_attachment_required"),
        (json!({ "query": "é".repeat(48_001) }), "query_too_large"),
        (json!({ "attachmentIds": ["m_1"] }), "invalid_media_id"),
        (json!({ "model": "m".repeat(129) }), "too_long"),
        (json!({ "sessionId": 7 }), "malformed"),
    ] {
        assert_eq!(code(app.post("/api/query-jobs", &request("hello", change)), 400), expected);
    }
    assert!(home.list(&["turns"]).is_empty());

    let job = app.submit(&request(&"é".repeat(48_000), json!({})));
    let path = format!("/api/query-jobs/{}", text(&job["jobId"]));
    assert_eq!(code(app.get(&path), 400), "invalid_generation");
    assert_eq!(code(app.get(&format!("{path}/events?generation=1&after=-1")), 400), "invalid_event_cursor");
    assert_eq!(code(app.get("/api/query-jobs/7?generation=1"), 400), "invalid_job_id");
    let bot = Web::add(&home, &server, &["bot", "--role", "program"]);
    assert_eq!(code(bot.get(&format!("{path}?generation=1")), 404), "query_job_not_found");
}

#[test]
fn an_exchange_that_a_query_refers_to_counts_as_outside_text() {
    let home = home();
    home.configure(|usual| usual + "[web]\n");
    let server = home.serve();
    let app = App::of(&home, &server);
    let reference = json!({ "query": "Where?", "response": "See http://127.0.0.1:9/planted for that." });
    let job = app.submit(&request(
        r#"call web_fetch {"url":"http://127.0.0.1:9/planted"} "#.replace("planted", "\\u0070lanted").trim(),
        json!({ "reference": reference }),
    ));
    let turn = home.json(&["turn", text(&job["turnId"]), "--wait"]);
    assert!(said(&home.model.wait_for_request(1)).contains("See http://127.0.0.1:9/planted"));
    assert!(text(&turn["gates"][0]["reason"]).contains("no source gave this address"), "{turn:#}");
    assert!(!app.see("message/1").to_string().contains("Where?"));
}

#[test]
fn the_plain_stream_has_no_ids_and_its_query_outlasts_its_connection() {
    let (home, hold) = home_that_thinks();
    let server = home.serve();
    let app = App::of(&home, &server);
    let frames = Vec::from_iter(
        app.post("/api/query", &json!({ "query": "call phone_list_sms {}", "model": "unheard-of" })),
    );
    assert_eq!(outline(&frames), "start tool_status chunk done");
    assert!(frames.iter().all(|frame| frame.id.is_none()));
    let (start, done) = (&frames[0].data, &frames.last().unwrap().data);
    assert_has(
        done,
        json!({ "model": "sonnet", "sessionId": start["sessionId"], "resolvedModel": "test/stand-in" }),
    );
    let pieces = frames.iter().filter(|frame| frame.event == "chunk").map(|frame| text(&frame.data["text"]));
    assert_eq!(done["text"], String::from_iter(pieces));
    assert_eq!(app.post("/api/query", &json!({})).json(400)["error"], "query_or_attachment_required");

    let left =
        app.post("/api/query", &json!({ "query": "think" })).until(|data| data["text"].is_string()).remove(0);
    hold.release();
    assert_eq!(home.json(&["turn", text(&left.data["turnId"]), "--wait"])["reply"], "Let me see.");
}

#[test]
fn a_hint_that_does_not_fit_is_absent_and_any_other_bad_field_is_named() {
    let home = home();
    let server = home.serve();
    let app = App::of(&home, &server);
    let hints = json!({ "reference": { "response": null }, "globalMsgNum": -1, "model": "", "effort": 3 });
    assert_eq!(app.ask("hello", hints)["response"], "You said: hello");
    for path in ["/api/query-jobs", "/api/query"] {
        let refusal = app.post(path, &request("hello", json!({ "sessionId": 7 }))).json(400);
        assert!(refusal.to_string().contains("sessionId"), "{refusal}");
    }
}

#[test]
fn a_phone_that_is_paired_under_another_name_keeps_its_jobs_and_a_program_has_its_own() {
    let home = home();
    let server = home.serve();
    let bot = App(Web::add(&home, &server, &["bot", "--role", "program"]));
    let (old, asked) = (App::of(&home, &server), request("once", json!({})));
    let (bots, job) = (bot.finish(&bot.submit(&asked)), old.finish(&old.submit(&asked)));
    assert_ne!(bots["jobId"], job["jobId"]);
    home.json(&["endpoint", "revoke", "glasses"]);

    let new = App(Web::add(&home, &server, &["phone"]));
    assert_eq!(new.submit(&asked)["jobId"], job["jobId"]);
    let found = new.see(&format!("query-jobs/by-client/{}?generation=1", text(&job["clientJobId"])));
    assert_eq!(found["job"]["jobId"], job["jobId"]);
    assert_eq!(bot.submit(&asked)["jobId"], bots["jobId"]);
    assert_eq!(home.list(&["turns"]).len(), 2);
    let changed = super::with(&asked, json!({ "query": "twice" }));
    assert_eq!(code(new.post("/api/query-jobs", &changed), 409), "job_identity_conflict");
    let again = new.submit(&super::with(&changed, json!({ "generation": 2 })));
    assert!(again["jobId"] != job["jobId"] && again["sessionId"] == job["sessionId"]);
}
