//! Message numbers, eras and the archive.

use serde_json::{Value, json};

use super::{App, assert_has, request, text};
use crate::harness::*;

fn column<'a>(rows: &'a Value, name: &str) -> Vec<&'a Value> {
    rows.as_array().unwrap().iter().map(|row| &row[name]).collect()
}

#[test]
fn a_number_that_the_app_chose_is_its_own_alias_of_the_permanent_one() {
    let home = home();
    let server = home.serve();
    let (app, pad) = (App::of(&home, &server), App(Web::add(&home, &server, &["pad"])));
    assert_eq!(app.see("message-counter"), json!({ "max": 0, "era": "legacy" }));
    home.ask("from the desk");
    app.ask("in a race with the desk", json!({ "globalMsgNum": 1 }));
    app.ask("far ahead", json!({ "globalMsgNum": 300 }));
    app.ask("the same number again", json!({ "globalMsgNum": 300 }));

    let query = |app: &App, number| app.see(&format!("message/{number}"))["query"].take();
    assert_eq!(
        [1, 3, 300].map(|it| query(&app, it)),
        ["in a race with the desk", "far ahead", "the same number again"]
    );
    assert_eq!([query(&pad, 1), home.json(&["turn", "1"])["text"].take()], ["from the desk"; 2]);
    assert_eq!([&app, &pad].map(|it| it.see("message-counter")["max"].take()), [300, 4]);
    let listed = app.see("sessions/today/all-messages");
    assert_eq!(json!(column(&listed["messages"], "no")), json!([null, 1, 300, 300]));
    assert_eq!(app.see("message/300")["response"], "You said: the same number again");
    let status = |number| app.get(&format!("/api/message/{number}")).status;
    assert_eq!(["0", "-1", "x", "299", "18446744073709551615"].map(status), [400, 400, 400, 404, 404]);
}

#[test]
fn a_new_era_counts_from_one_for_that_device_alone() {
    let home = home();
    let server = home.serve();
    let app = App::of(&home, &server);
    let old = request("before", json!({ "globalMsgNum": 1 }));
    app.finish(&app.submit(&old));
    assert_eq!(app.post("/api/message-era/reset", &json!({})).status, 400);
    let reset = app.post("/api/message-era/reset", &json!({ "confirm": true })).json(200);
    assert_has(&reset, json!({ "ok": true, "previousEra": "legacy", "max": 0, "archived": 1 }));

    server.kill();
    let server = home.serve();
    let (app, era) = (App::of(&home, &server), &reset["era"]);
    assert_eq!(app.see("message-counter"), json!({ "max": 0, "era": era }));
    assert_eq!(app.get("/api/message/1").status, 404);
    for stale in [json!({}), json!({ "messageEra": "legacy" }), json!({ "messageEra": "of another server" })]
    {
        let asked = request("stale", stale);
        assert_has(
            &app.post("/api/query", &asked).json(409),
            json!({ "error": "message_era_mismatch", "era": era }),
        );
        assert_eq!(app.post("/api/query-jobs", &asked).json(409)["error"]["code"], "message_era_mismatch");
    }
    assert_has(&app.submit(&old), json!({ "messageEra": "legacy", "globalMsgNum": 1 }));

    app.ask("after", json!({ "globalMsgNum": 1, "messageEra": era }));
    assert_eq!(home.ask("from the desk")["number"], 3);
    let messages = &app.see("sessions/today/all-messages")["messages"];
    assert_eq!(column(messages, "no"), [1, 1, 2]);
    assert_eq!(column(messages, "messageEra"), [&json!("legacy"), era, era]);
    assert_eq!(
        [1, 2].map(|it| app.see(&format!("message/{it}"))["query"].take()),
        ["after", "from the desk"]
    );
    assert_eq!(
        Web::local(&server).get("/api/message-counter").json(200),
        json!({ "max": 3, "era": "legacy" })
    );
}

#[test]
fn the_archive_has_each_local_days_chats_and_nothing_that_was_forgotten() {
    let home = home();
    // Their dates always differ.
    let in_zone = |zone| home.configure(|usual| usual.replace("UTC", zone));
    in_zone("Etc/GMT+12");
    home.json(&["ask", "--conversation", "errands", "the day before"]);
    in_zone("Etc/GMT-14");
    let server = home.serve();
    let app = App::of(&home, &server);
    let job = app.ask("first\nof two lines", json!({ "model": "opus" }));
    let regretted = home.json(&["ask", "--conversation", "errands", "marzipan"]);
    assert_eq!(app.see("archive")["archives"][0]["exchangeCount"], 2);
    app.ask("second", json!({ "sessionId": job["sessionId"] }));

    let days = &app.see("archive")["archives"];
    assert_has(&days[0], json!({ "summary": "first", "chatCount": 2, "exchangeCount": 3 }));
    assert_has(&days[1], json!({ "summary": "the day before", "chatCount": 1, "exchangeCount": 1 }));
    assert_eq!(
        app.post("/api/archive/now", &json!({})).json(200),
        json!({ "archived": 2, "date": days[0]["date"] })
    );
    assert_eq!(app.see("message/1")["date"], days[1]["date"]);
    let day = format!("archive/{}", text(&days[0]["date"]));
    let chat = &app.see(&day)["chats"][0];
    assert_has(chat, json!({ "id": 0, "sessionId": job["sessionId"], "exchangeCount": 2 }));
    assert_eq!(column(&chat["exchanges"], "role"), ["user", "assistant", "user", "assistant"]);
    assert_has(
        &chat["exchanges"][0],
        json!({ "clientJobId": job["clientJobId"], "modelPreference": "opus", "globalMsgNum": 2 }),
    );
    assert_eq!(column(&app.see(&format!("{day}/chats"))["chats"], "summary"), ["first", "marzipan"]);
    assert_eq!(
        column(&app.see(&format!("{day}/chats/1/messages"))["messages"], "text"),
        ["You said: marzipan"]
    );
    assert_eq!(column(&app.see(&format!("{day}/messages"))["messages"], "chatIndex"), [0, 1, 0]);
    assert_eq!(app.get(&format!("/api/{day}/chats/2/messages")).status, 404);

    home.json(&["forget", "--turn", turn_id(&regretted), "--yes"]);
    for route in [day.clone(), format!("{day}/chats"), format!("{day}/messages")] {
        assert!(!app.see(&route).to_string().contains("marzipan"));
    }
    assert_eq!(app.get("/api/message/3").status, 404);
}

#[test]
fn an_encoded_date_is_only_ever_a_bad_date() {
    let home = home();
    let server = home.serve();
    let app = App::of(&home, &server);
    for date in [
        "..%2Fkey",
        "%2e%2e%2f%2e%2e%2fconfig.toml",
        "2027-01-02%2F..%2F..%2Fkey",
        "2027-01-02%00",
        "20270102",
        "2027-02-30",
    ] {
        for rest in ["", "/chats", "/messages", "/chats/0/messages"] {
            assert_eq!(app.get(&format!("/api/archive/{date}{rest}")).json(400)["error"], "invalid_date");
        }
    }
    assert_eq!(
        ["2001-01-01", "1901-01-01"].map(|date| app.get(&format!("/api/archive/{date}")).status),
        [404; 2]
    );
    for name in ["..%2F..%2Fkey", "..%2Fconfig.toml.md"] {
        assert_eq!(app.get(&format!("/api/meetings/detail?domain=..&month=..&filename={name}")).status, 404);
    }
}
