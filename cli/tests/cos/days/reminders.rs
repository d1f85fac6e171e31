use cos_fixtures::home::Terminal;
use cos_proto::v1::{Origin, event::Change, subscribe_request::Start};
use serde_json::Value;

use crate::{glasses::App, harness::*};

const REMINDER: &str = "Reminder: chase the quote";

fn wait_for_delivery(home: &Home) -> Value {
    let delivered = || home.list(&["turns"]).into_iter().find(|turn| turn["reply"] == REMINDER);
    wait_until("the reminder", || delivered().is_some());
    delivered().unwrap()
}

#[tokio::test]
async fn a_reminder_outlasts_kills_and_waits_for_each_face_to_connect() {
    let home = home();
    let server = home.serve();
    let cursor = Api::host(&home, &server).status().await.unwrap().cursor;
    let lens = App::of(&home, &server)
        .get("/api/display-stream")
        .until(|it| it["bootId"].is_string())
        .remove(0)
        .data;
    home.json(&["endpoint", "add", "pad"]);
    server.kill();
    let set = home.ask(r#"call reminders_set {"text":"chase the quote","when":"1s"}"#);
    assert!(statuses(&set) == ["confirmed"] && set["reply"].as_str().unwrap().contains("needs `cos serve`"));
    home.serve().kill();
    let server = home.serve();
    let turn = wait_for_delivery(&home);
    server.kill();

    let server = home.serve();
    let next = home.ask("snooze that");
    assert_eq!((&turn["number"], &next["number"], home.model.requests().len()), (&2.into(), &3.into(), 3));
    assert!(
        home.model.wait_for_request(3).messages.iter().any(|it| it.text == REMINDER),
        "it is in the history"
    );

    let mut feed = Api::host(&home, &server).subscribe(Start::Cursor(cursor.clone())).await.unwrap();
    let events = feed.events_until(|it| it.kind == "turn.ended" && it.turn_id == turn_id(&next)).await;
    let scheduled = events.into_iter().filter_map(|event| match event.change? {
        Change::TurnEnded(turn) if turn.origin() == Origin::Schedule => Some(turn.reply),
        _ => None,
    });
    assert_eq!(scheduled.collect::<Vec<_>>(), [REMINDER]);
    let is_last = |frame: &Value| frame["text"] == "You said: snooze that";
    let frames = Web::of(&home, &server, "pad").with("Last-Event-ID", &cursor).events().until(is_last);
    assert_eq!(
        frames.iter().filter(|it| it.data["kind"] == "message" && it.data["text"] == REMINDER).count(),
        1
    );
    let app = App::of(&home, &server);
    let resumed = format!(
        "/api/display-stream?bootId={}&eventId={}",
        lens["bootId"].as_str().unwrap(),
        lens["eventId"]
    );
    app.get(&resumed).until(|it| it["text"] == REMINDER && it["globalMsgNum"] == 2);
    assert_eq!(app.see("message/2")["response"], REMINDER);
    home.run(&["replay"]).succeeded();
}

#[test]
fn a_chat_shows_what_it_missed_and_what_arrives() {
    let home = home();
    let _server = home.serve();
    home.json(&["reminders", "add", "1ms", "chase", "the", "quote"]);
    wait_for_delivery(&home);
    let mut chat = Terminal::open(&home, &[], &["chat"]);
    chat.expect("[Message 1] Reminder: chase the quote");
    chat.expect("> ");
    home.json(&["reminders", "add", "1ms", "stretch"]);
    chat.expect("[Message 2] Reminder: stretch");
    chat.press("hello\r");
    chat.expect("You said: hello");
}

#[test]
fn forgetting_reaches_reminders_and_jobs() {
    let home = home();
    let _server = home.serve();
    let pending = home.ask(r#"call reminders_set {"text":"marzipan","when":"friday"}"#);
    home.json(&["reminders", "add", "1ms", "chase the quote"]);
    let delivered = wait_for_delivery(&home);
    let job = home.json(&["jobs", "add", "0 9 29 2 *", "count the walnuts"]);
    let job = job["schedule_id"].as_str().unwrap();
    let runs = [(); 2].map(|()| home.json(&["jobs", "run", job]));
    assert_eq!(runs[0]["reply"], "You said: count the walnuts");
    let unsealed = || home.run(&["--json", "audit", "--unseal"]).succeeded().stdout;
    let words = ["marzipan", "chase the quote", "walnuts"];
    assert!(words.iter().all(|word| unsealed().contains(word) && home.files_holding(word).is_empty()));

    let forget = |what, id| home.json(&["forget", "--yes", what, id]);
    let counts = |done: Value| (done["turns"].as_u64().unwrap(), done["schedules"].as_u64().unwrap());
    assert_eq!(counts(forget("--turn", turn_id(&pending))), (1, 1));
    assert_eq!(counts(forget("--turn", turn_id(&delivered))), (1, 1));
    assert_eq!(counts(forget("--turn", turn_id(&runs[0]))), (1, 0));
    assert_eq!((home.list(&["reminders"]).len(), home.list(&["jobs"]).len()), (0, 1));
    assert_eq!(counts(forget("--schedule", job)).1, 1);
    let left = unsealed();
    assert!(home.list(&["jobs"]).is_empty() && words.iter().all(|word| !left.contains(word)));
    home.run(&["verify"]).succeeded();
    home.run(&["replay"]).succeeded();
}

#[test]
fn no_message_from_this_machine_passes_over_a_reminder() {
    let home = home();
    let _server = home.serve();
    home.ask("before");
    home.json(&["reminders", "add", "1ms", "chase the quote"]);
    wait_for_delivery(&home);
    let job = home.json(&["jobs", "add", "0 9 29 2 *", "count"]);
    for _ in 0..21 {
        home.json(&["jobs", "run", job["schedule_id"].as_str().unwrap()]);
    }
    let asked = home.run(&["ask", "hi"]).succeeded();
    assert!(asked.stderr.contains("[Message 2] Reminder: chase the quote"), "{asked:?}");
    assert!(asked.stderr.contains("replies: 11.") && asked.stdout.trim() == "You said: hi", "{asked:?}");
    assert!(!home.run(&["ask", "again"]).succeeded().stderr.contains("[Message"));
    assert!(home.run(&["turns", "--limit", "30"]).succeeded().stdout.contains(REMINDER));
}

#[test]
fn with_no_server_an_overdue_reminder_is_named() {
    let home = home();
    home.json(&["reminders", "add", "1ms", "chase the quote"]);
    let mut chat = home.start(&["chat"]);
    chat.input("hi\n");
    let told = [chat.wait().stderr, home.run(&["ask", "hi"]).stderr, home.run(&["status"]).stdout];
    assert!(told.iter().all(|it| it.contains("was due") && it.contains("chase the quote")), "{told:?}");
    assert!(home.run(&["reminders"]).succeeded().stdout.contains(", overdue"));
}

#[test]
fn a_reminder_does_not_wait_for_a_long_turn() {
    let (home, hold) = home_that_thinks();
    let _server = home.serve();
    let long = home.json(&["ask", "--no-wait", "think"]);
    home.model.wait_for_request(1);
    home.json(&["reminders", "add", "1ms", "chase the quote"]);
    assert_eq!(wait_for_delivery(&home)["conversation"], "reminders");
    hold.release();
    assert_eq!(wait_for(&home, &long)["reply"], "Let me see.");
}

#[test]
fn forgetting_what_is_old_spares_what_is_still_to_come() {
    let home = home();
    let _server = home.serve();
    home.ask(r#"call reminders_set {"text":"renew the passport","when":"300d"}"#);
    home.json(&["reminders", "add", "1ms", "chase the quote"]);
    wait_for_delivery(&home);
    let job = home.json(&["jobs", "add", "0 9 29 2 *", "count the walnuts"]);
    home.json(&["jobs", "run", job["schedule_id"].as_str().unwrap()]);

    let done = home.json(&["forget", "--before", "2999-01-01", "--yes"]);
    assert_eq!((done["turns"].as_u64(), done["schedules"].as_u64()), (Some(3), Some(1)));
    assert_eq!(home.json(&["reminders"])["text"], "renew the passport");
    assert_eq!(home.json(&["jobs"])["text"], "count the walnuts");
    home.run(&["verify"]).succeeded();
    home.run(&["replay"]).succeeded();
}
