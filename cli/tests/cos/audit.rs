//! `cos audit`, `cos why` and `cos trace`.

use std::fs;

use cos_proto::v1::{self, audit_client::AuditClient};
use futures::TryStreamExt;
use serde_json::Value;
use tonic::Code;

use crate::harness::{incident::*, *};

const THE_MESSAGE: &str = "round_finished gate_opened call_gated gate_settled call_approved granted \
                           call_started call_finished gate_opened gate_closed grant_ended call_gated \
                           gate_settled call_dropped gate_closed";

#[tokio::test]
async fn a_filter_finds_every_event_of_the_calls_that_match() {
    let Incident { home, turn, server: _server } = incident().await;
    let found = |filter: &str| listed(&home, &format!("audit {filter}"));

    assert_eq!(kinds(&found("--outcome unknown")), THE_MESSAGE);
    for tool in ["phone.send_sms", "send_sms", "phone_send_sms", "phone"] {
        assert_eq!(kinds(&found(&format!("--turn {turn} --tool {tool}"))), THE_MESSAGE);
    }
    assert_eq!(kinds(&found("--class read")), "round_finished call_started call_finished");
    assert_eq!(column(&found("--class send --kind call_dropped"), "turn_number"), "2 3");
    assert_eq!(column(&found("--outcome denied,Reported --kind turn.round_finished"), "turn_number"), "3");
    assert_eq!(kinds(&found("--endpoint pad")), "granted gate_settled");
    assert_eq!(kinds(&found("--kind system")), "started started");
    assert_eq!(found("--turn 2"), found(&format!("--turn {turn}")));
    assert_eq!(found("--since yesterday --until now"), listed(&home, "audit"));
    assert_eq!(found("--until 1h"), Vec::<Value>::new());

    // Reading from the middle of a call still knows its tool, and how it ends after the period.
    let start = &found("--turn 2 --kind call_started")[0];
    let time = start["time"].as_str().unwrap();
    assert!(
        found(&format!("--since {time} --until {time} --tool send_sms --outcome unknown")).contains(start)
    );
}

#[test]
fn a_wrong_filter_says_what_would_be_right() {
    let home = home();
    home.run(&["audit"]).failed("there is no log");
    home.ask("hello");
    let wrong =
        [("--kind", "turn.accepted"), ("--class", "draft"), ("--outcome", "denied"), ("--since", "2h")];
    for (option, advice) in wrong {
        let ended = home.run(&["audit", option, "nonsense"]);
        assert!(ended.code == Some(2) && ended.stderr.contains(advice), "{ended:#?}");
    }
    home.run(&["audit", "--turn", "7"]).failed("there is no turn #7");
    home.run(&["trace", &"ab".repeat(16)]).failed("there is no turn abab");
    home.run(&["why", "9999"]).failed("there is no event 9999");
    home.run(&["audit", "--since", "today", "--until", "yesterday"]).failed("swap them");
}

#[tokio::test]
async fn actions_say_who_allowed_each_write_and_what_came_of_it() {
    let Incident { home, server: _server, .. } = incident().await;
    home.ask(r#"call notes_create {"path":"plan.md","text":"hi"}"#);
    home.ask("call phone_fax {}");
    home.ask(&text_sam("later"));

    let actions = listed(&home, "audit --actions");
    assert_eq!(column(&actions, "outcome"), "unknown denied confirmed invalid waiting");
    assert_eq!(column(&actions, "authority"), "gate null matrix null null");
    assert_eq!(column(&actions, "approved_by"), "pad null null null null");
    assert_eq!(column(&actions, "dropped_by"), "host host null null null");
    assert_eq!(column(&actions, "arguments"), "null null null null null");
    assert_eq!(listed(&home, "audit --actions --endpoint pad"), actions[..1]);
    assert_eq!(listed(&home, "audit --actions --class draft"), actions[2..3]);
    assert_eq!(listed(&home, "audit --actions --unseal")[0]["arguments"]["text"], ITS_WORD);
}

#[test]
fn a_reply_that_only_claims_to_have_sent_something_is_shown_up() {
    let home = home_with(|_| Reply::text("I have sent the message."));
    home.ask("text Sam");
    assert!(printed(&home, "audit --turn 1").contains("nothing was sent or changed"));
    assert_eq!(printed(&home, "audit --actions"), "");
}

#[test]
fn usage_is_by_local_day_and_an_unknown_price_is_not_zero() {
    let home = home();
    home.ask("call phone_list_sms {}");
    let day = |zone: &str| {
        home.configure(|usual| usual.replace("UTC", zone));
        let rows = listed(&home, "audit --usage");
        let tokens: u64 = rows.iter().map(|row| row["input_tokens"].as_u64().unwrap()).sum();
        assert_eq!((tokens, &rows[0]["cost_usd"]), (200, &Value::Null));
        rows[0]["day"].clone()
    };
    assert_ne!(day("Pacific/Kiritimati"), day("Pacific/Pago_Pago"));
    let table = printed(&home, "audit --usage");
    assert!(table.contains("unknown") && !table.contains('$'), "{table}");
}

#[tokio::test]
async fn why_runs_from_the_utterance_to_the_outcome_across_a_restart() {
    let Incident { home, server: _server, .. } = incident().await;
    let why = |kind: &str| {
        let seq = &listed(&home, &format!("audit --turn 2 --kind {kind}"))[0]["seq"];
        listed(&home, &format!("why {seq}"))
    };
    let chain = "accepted queued admitted round_started round_finished gate_opened gate_settled call_approved \
                 granted call_started started call_finished gate_opened gate_settled call_dropped";

    assert_eq!(kinds(&why("ended")), format!("{chain} round_started round_finished ended"));
    assert_eq!(kinds(&why("call_started")), chain);
    let parts = format!("{}subject background sequel sequel sequel sequel", "cause ".repeat(9));
    assert_eq!(column(&why("call_started"), "part"), parts);
    assert_eq!(kinds(&listed(&home, "why 1")), "started");

    // The reply waited for both calls, although its record names only one.
    let ended = &listed(&home, "audit --turn 3 --kind ended")[0]["seq"];
    let tools = column(&listed(&home, &format!("why {ended}")), "tool");
    assert!(tools.contains("phone.list_sms") && tools.contains("phone.send_sms"), "{tools}");
}

#[test]
fn why_explains_a_halt_and_a_cancel() {
    let home = home();
    let _server = home.serve();
    home.json(&["halt"]);
    let turn = home.ask(&text_sam("late"));
    home.json(&["cancel", turn_id(&turn)]);
    let ended = &listed(&home, "audit --kind ended")[0]["seq"];
    assert_eq!(
        kinds(&listed(&home, &format!("why {ended}"))),
        "halted accepted queued admitted round_started round_finished held cancel_requested call_dropped ended"
    );
}

#[tokio::test]
async fn a_trace_accounts_for_the_rounds_the_gates_the_tool_and_the_restart() {
    let Incident { home, server: _server, turn } = incident().await;
    let trace = home.json(&["trace", &turn]);
    let mut spans = trace["spans"].as_array().unwrap().clone();
    let end = |span: &Value| span["start_ms"].as_u64().unwrap() + span["length_ms"].as_u64().unwrap();
    assert_eq!(spans.iter().map(end).max(), trace["length_ms"].as_u64());

    spans.retain(|span| span["activity"] != "queue" && span["activity"] != "preparation");
    assert_eq!(column(&spans, "activity"), "model gate tool restart gate model");
    let results = column(&spans[1..5], "result");
    assert!(results.starts_with("pad approved it cut off") && results.ends_with("host said to drop it"));
}

#[tokio::test]
async fn a_live_a_killed_and_a_stopped_home_read_alike_and_stay_as_they_are() {
    let Incident { home, server, turn } = incident().await;
    let commands = [
        "audit --until now --kind turn,broker --unseal",
        "audit --since 5m --actions --csv",
        "audit --usage",
        &format!("audit --turn {turn}"),
        "audit --turn 3",
        "why 24",
        "trace 2",
        "replay --turn 2 --step",
        "replay --until 24",
    ];
    let review = || commands.map(|command| printed(&home, command));
    let review_changing_nothing = || {
        let (before, shown) = (home.files(""), review());
        printed(&home, "replay");
        printed(&home, "export --force --turn 2 bundle");
        assert!(home.files("") == before, "a file has changed");
        shown
    };
    let live = review();

    server.kill();
    assert_eq!(review_changing_nothing(), live);
    home.serve().stop();
    assert_eq!(review_changing_nothing(), live);
    assert_eq!((home.phone.sent().len(), home.model.requests().len()), (1, 5));
}

#[test]
fn a_cleanly_stopped_home_is_read_without_a_copy() {
    let mut home = home();
    home.serve().stop();
    home.set_variable("TMPDIR", home.scratch().join("absent"));
    assert_eq!(kinds(&listed(&home, "audit")), "started granted");
    home.serve().kill();
    home.run(&["audit"]).failed("absent");
}

#[test]
fn what_a_kill_kept_from_the_archive_is_shown_all_the_same() {
    let home = home();
    home.ask("first");
    let (archive, note) = (home.files("archive"), fs::read(home.path("cache/stopped")).unwrap());
    let server = home.serve();
    let turn = home.ask("second");
    server.kill();
    archive.iter().for_each(|(path, bytes)| fs::write(path, bytes).unwrap());
    // Not even the note of the earlier, clean stop hides it.
    fs::write(home.path("cache/stopped"), note).unwrap();

    assert_eq!(column(&listed(&home, "audit --since 1h --kind ended"), "turn_number"), "1 2");
    assert_eq!(home.json(&["trace", turn_id(&turn)])["state"], "completed");
}

#[test]
fn content_is_shown_only_when_unsealed_and_stays_text() {
    let home = home();
    let hostile = "=cmd|\x1b[2J\rforged\n     99  line;@x \u{202e}";
    home.ask(hostile);
    for command in
        ["audit", "audit --json", "audit --csv", "why 9", "replay --turn 1 --step", "replay --until 9"]
    {
        assert!(!printed(&home, command).contains("forged"), "{command}");
        let unsealed = printed(&home, &format!("{command} --unseal"));
        assert!(unsealed.contains("forged") && !unsealed.contains(['\x1b', '\r', '\u{202e}']), "{unsealed}");
        assert!(!unsealed.contains("\n     99"), "{unsealed}");
    }
    assert!(printed(&home, "audit --csv --unseal").contains(";'@x"));
    assert_eq!(listed(&home, "audit --unseal --kind accepted")[0]["content"]["text"], hostile);

    fs::remove_file(home.path("key")).unwrap();
    assert_eq!(listed(&home, "audit --kind accepted").len(), 1);
    home.run(&["audit", "--unseal"]).failed("key file");
}

#[test]
fn a_follower_gets_each_event_once_across_stops_and_kills() {
    let home = home();
    home.ask("before");
    let follower = home.start(&["--json", "audit", "--follow"]);
    let wait_for_endings =
        |count| wait_until("an ending", || follower.stdout().matches("turn.ended").count() == count);
    wait_for_endings(1);
    home.ask("with no server");
    wait_for_endings(2);
    let server = home.serve();
    home.ask("served");
    server.kill();
    let _server = home.serve();
    let turn = home.ask(&text_sam("late"));
    let of_one_turn = home.start(&["--json", "audit", "--follow", "--turn", "4", "--outcome", "denied"]);
    answer(&home, &["deny"], &turn);
    wait_for_endings(4);

    let seen = follower.kill().objects();
    assert_eq!(seen, listed(&home, "audit")[..seen.len()]);
    assert_eq!(of_one_turn.wait().succeeded().objects(), listed(&home, "audit --outcome denied"));
}

#[tokio::test]
async fn a_device_reads_facts_only_and_only_while_it_has_its_token() {
    let Incident { home, server, .. } = incident().await;
    let mut pad = AuditClient::new(Api::with_token(&server, &home.token("pad")).link());
    let mut local = AuditClient::new(Api::with_headers(&server, &[]).link());
    let all = v1::ReadAuditRequest::default;
    let (unsealed, trace) =
        (|| v1::ReadAuditRequest { unseal: true, ..all() }, || v1::TraceRequest { turn: "2".into() });
    let refusals = [
        pad.read(unsealed()).await.err(),
        pad.actions(unsealed()).await.err(),
        pad.why(v1::WhyRequest { seq: 9, unseal: true }).await.err(),
        pad.replay(v1::ReplayRequest {}).await.err(),
        local.actions(all()).await.err(),
        local.usage(all()).await.err(),
        local.why(v1::WhyRequest { seq: 9, unseal: false }).await.err(),
        local.trace(trace()).await.err(),
    ];
    assert_eq!(refusals.map(|it| it.unwrap().code()), [Code::PermissionDenied; 8]);
    assert_eq!(pad.trace(trace()).await.unwrap().into_inner().turn_number, 2);
    let unknown = pad.read(v1::ReadAuditRequest { classes: vec!["sent".into()], ..all() }).await.unwrap_err();
    assert!(unknown.code() == Code::InvalidArgument && unknown.message().contains("send, delete"));

    let quiet = v1::ReadAuditRequest { follow: true, kinds: vec!["halted".into()], ..all() };
    let follower = pad.read(quiet).await.unwrap().into_inner();
    home.json(&["endpoint", "revoke", "pad"]);
    assert_eq!(follower.try_collect::<Vec<_>>().await.unwrap_err().code(), Code::Unauthenticated);
}

/// There are more of them than the server has blocking threads.
#[tokio::test]
async fn readers_that_stall_hold_up_nobody() {
    let home = home();
    let server = home.serve();
    let host = Api::host(&home, &server);
    host.ask(&"x".repeat(70_000)).await;
    let mut stalled = Vec::new();
    for _ in 0..520 {
        let request = v1::ReadAuditRequest { follow: true, unseal: true, ..Default::default() };
        stalled.push(AuditClient::new(host.link()).read(request).await.unwrap());
    }
    assert_eq!(listed(&home, "audit --kind ended").len(), 1);
    server.stop();
}

#[tokio::test]
async fn turns_are_found_in_every_file_of_a_stopped_archive() {
    let home = home();
    let server = home.serve();
    let (host, mut turns) = (Api::host(&home, &server), Vec::new());
    while home.files("archive").len() < 2 {
        turns.push(host.ask(&"x".repeat(250_000)).await.turn_id);
    }
    home.json(&["status"]);
    let audits = || {
        let by_id = turns.iter().map(|turn| printed(&home, &format!("audit --turn {turn}")));
        by_id.chain([printed(&home, "audit"), printed(&home, "trace 2")]).collect::<Vec<_>>()
    };
    let live = audits();
    server.stop();
    assert_eq!(audits(), live);

    let first = home.files("archive").into_keys().next().unwrap();
    let mut bytes = fs::read(&first).unwrap();
    bytes[1 << 20] ^= 1;
    fs::write(&first, bytes).unwrap();
    home.run(&["audit"]).failed("cos repair");
}
