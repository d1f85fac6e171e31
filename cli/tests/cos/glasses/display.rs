//! The display stream.

use serde_json::{Value, json};

use super::{App, assert_has, outline, stranger, text};
use crate::harness::{
    web::{Answer, Frame},
    *,
};

const STREAM: &str = "/api/display-stream";

/// With what `ready` said.
pub fn open(web: &Web, rest: &str) -> (Answer, Value) {
    let mut stream = web.get(&format!("{STREAM}{rest}"));
    assert_eq!(stream.line().unwrap(), "retry: 3000");
    let ready = stream.next().unwrap();
    assert_eq!(ready.event, "ready");
    (stream, ready.data)
}

fn until_done(stream: &mut Answer, reply: &str) -> Vec<Frame> {
    stream.until(|data| data["text"] == reply && data["sessionId"].is_string())
}

#[test]
fn it_shows_the_turns_of_every_face_and_of_a_job_only_its_ends() {
    let home = home();
    let server = home.serve();
    let app = App::of(&home, &server);
    let (mut stream, ready) = open(&app, "");
    assert_has(&ready, json!({ "bootId": app.see("health")["boot_id"], "contentAuthorized": true }));

    let job = app.ask("by job", json!({ "globalMsgNum": 9, "model": "haiku" }));
    let mut frames = until_done(&mut stream, "You said: by job");
    assert_eq!(outline(&frames), "start done");
    for frame in &frames {
        assert_has(
            &frame.data,
            json!({ "jobId": job["jobId"], "generation": 1, "globalMsgNum": 9, "messageEra": "legacy", "model": "haiku" }),
        );
    }
    let turn = home.ask("by terminal");
    frames.extend(until_done(&mut stream, "You said: by terminal"));
    assert_eq!(outline(&frames[2..]), "start chunk done");
    assert_has(&frames.last().unwrap().data, json!({ "turnId": turn["turn_id"], "globalMsgNum": 2 }));

    let cursors = Vec::from_iter(frames.iter().map(|frame| &frame.data["_cosDisplayCursor"]));
    assert!(cursors.is_sorted_by(|one, next| one["eventId"].as_u64() < next["eventId"].as_u64()));
    for (frame, cursor) in frames.iter().zip(cursors) {
        assert_eq!(
            frame.id,
            (frame.event != "chunk").then(|| format!("{}:{}", text(&ready["bootId"]), cursor["eventId"]))
        );
    }
}

#[test]
fn a_cursor_resumes_it_even_after_a_kill_and_one_that_cannot_is_told_why() {
    let home = home();
    let server = home.serve();
    let (mut stream, ready) = open(&App::of(&home, &server), "");
    home.ask("seen");
    let seen = until_done(&mut stream, "You said: seen").pop().unwrap().id.unwrap();
    home.ask("missed");
    server.kill();

    let server = home.serve();
    let app = App::of(&home, &server);
    let from_the_start = format!("?bootId={}&eventId={}", text(&ready["bootId"]), ready["eventId"]);
    let (mut by_address, now) = open(&app, &from_the_start);
    assert_eq!(
        outline(&until_done(&mut by_address, "You said: missed")),
        "start chunk done start chunk done"
    );
    let mut by_header = open(&app.with("Last-Event-ID", &seen), &from_the_start).0;
    assert_eq!(outline(&until_done(&mut by_header, "You said: missed")), "start chunk done");

    let gap = |boot: &str, event: u64| {
        open(&app, &format!("?bootId={boot}&eventId={event}")).0.next().unwrap().data
    };
    let foreign = gap("00000000-0000-4000-8000-000000000000", 5);
    assert_has(
        &foreign,
        json!({ "reason": "boot_changed", "watermark": { "bootId": now["bootId"], "eventId": now["eventId"] } }),
    );
    assert_eq!(gap(text(&now["bootId"]), u64::MAX)["reason"], "cursor_ahead");
    let mut probe = open(&app, &format!("{from_the_start}&probe=1")).0;
    home.ask("new");
    assert_eq!(outline(&until_done(&mut probe, "You said: new")), "start chunk done");
}

#[tokio::test]
async fn a_lens_that_was_away_for_long_gets_a_gap_and_not_all_of_history() {
    let home = home();
    let server = home.serve();
    let (app, api) = (App::of(&home, &server), Api::host(&home, &server));
    let ready = open(&app, "").1;
    futures::future::join_all((0..300).map(|_| api.ask("hello"))).await;
    let mut stream =
        open(&app, &format!("?bootId={}&eventId={}", text(&ready["bootId"]), ready["eventId"])).0;
    assert_eq!(stream.next().unwrap().data["reason"], "buffer_overflow");
}

#[test]
fn a_ticket_stands_for_its_token_there_and_nowhere_else() {
    let home = home();
    let server = home.serve();
    let (app, page) = (App::of(&home, &server), stranger(&server));
    let ticket = text(&app.see("models")["displayStreamTicket"]).to_owned();
    let (expires, digits) = ticket.split_once('.').unwrap();
    let lifetime = expires.parse::<i64>().unwrap() - jiff::Timestamp::now().as_second();
    assert!((800..=900).contains(&lifetime) && digits.len() == 64, "{ticket}");
    let assert_gets_nothing = |rest: &str| {
        let (stream, ready) = open(&page, rest);
        assert_has(&ready, json!({ "contentAuthorized": false, "eventId": 0 }));
        assert_eq!(stream.count(), 0);
    };
    for rest in [
        String::new(),
        format!("/{expires}.{}", "0".repeat(64)),
        format!("/9{ticket}"),
        format!("/1.{digits}"),
    ] {
        assert_gets_nothing(&rest);
    }
    assert_eq!(page.with("X-Cos-Token", &ticket).get("/api/models").status, 401);
    assert_eq!(Web::local(&server).get("/api/models").json(200).get("displayStreamTicket"), None);

    let bot = App(Web::add(&home, &server, &["bot", "--role", "program"]));
    let mut bots = open(&page, &format!("/{}", text(&bot.see("models")["displayStreamTicket"]))).0;
    let mut stream = open(&page, &format!("/{ticket}")).0;
    home.ask("the owner's");
    bot.ask("its own", json!({}));
    assert_eq!(outline(&until_done(&mut bots, "You said: its own")), "start done");
    until_done(&mut stream, "You said: its own");

    home.json(&["endpoint", "revoke", "glasses"]);
    home.ask("too late");
    assert_eq!(stream.count(), 0);
    assert_gets_nothing(&format!("/{ticket}"));
}
