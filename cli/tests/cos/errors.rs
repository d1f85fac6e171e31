//! Bad input and broken surroundings each get a clear error, and the right exit status.

use tonic::Code;

use crate::harness::*;

const LIMIT: usize = 256 << 10;

#[test]
fn wrong_usage_exits_with_2() {
    let home = home();
    let usages: [&[&str]; 5] =
        [&[], &["dance"], &["approve"], &["ask", "hello", "--loudly"], &["endpoint", "add", "../pad"]];
    for usage in usages {
        let ended = home.run(&[&["--json"], usage].concat());
        assert_eq!((ended.code, &*ended.stdout), (Some(2), ""), "{ended:#?}");
    }
}

#[test]
fn a_refusal_exits_with_1_and_stores_nothing() {
    let home = home();
    let _server = home.serve();
    let before = home.json(&["status"])["seq"].clone();
    let (turn, gate, long) = ("0".repeat(32), "0".repeat(16), "n".repeat(300));
    let refusals: [(&[&str], _); 12] = [
        (&["ask", ""], "is empty"),
        (&["ask", " \r\n"], "is empty"),
        (&["ask", "-"], "is empty"),
        (&["ask", "hello", "--key", &long], "limit of 256 bytes"),
        (&["ask", "hello", "--conversation", &long], "limit of 128 bytes"),
        (&["turn", &turn], "there is no turn"),
        (&["turn", "yesterday's", "--wait"], "32 hex digits"),
        (&["cancel", &turn], "there is no turn"),
        (&["approve", &gate], "there is no gate"),
        (&["deny", "é"], "16 hex digits"),
        (&["endpoint", "revoke", "pad"], "there is no endpoint"),
        (&["endpoint", "revoke", "host"], "built in"),
    ];
    for (command, complaint) in refusals {
        assert_eq!(home.run(&[&["--json"], command].concat()).failed(complaint).stdout, "");
    }
    assert_eq!(home.json(&["status"])["seq"], before);
}

#[tokio::test]
async fn text_is_taken_up_to_its_limit() {
    let home = home_with(|_| Reply::text("Read."));
    let server = home.serve();
    let api = Api::host(&home, &server);
    assert_eq!(api.ask(&"x".repeat(LIMIT)).await.reply, "Read.");

    let refusal = api.submit(&"x".repeat(LIMIT + 1), "").await.unwrap_err();
    assert_eq!(refusal.code(), Code::InvalidArgument);
    assert!(refusal.message().contains("256 KiB"), "{refusal}");
    assert_eq!(refusal.metadata().get(cos_proto::ERROR_CODE_KEY).unwrap(), "too_long");

    let mut piped = home.start(&["ask", "-"]);
    piped.input(&"x".repeat(LIMIT + 1));
    piped.wait().failed("256 KiB");
}

#[test]
fn a_dead_provider_fails_the_turn_and_names_itself() {
    let home = home_with(|request| match said(request) {
        "break off" => Reply::text_then_drop("Half an "),
        _ => Reply::error(401, "who are you?"),
    });
    let broken = home.run(&["--json", "ask", "break off"]).failed("The turn failed").object();
    assert!(broken["state"] == "failed" && broken["reply"].is_null(), "{broken:#}");
    assert_eq!(home.run(&["ask", "hello"]).failed("key").stdout, "");

    // Bound but not listening, so the port stays ours and refuses every connection.
    let socket = tokio::net::TcpSocket::new_v4().unwrap();
    socket.bind(([127, 0, 0, 1], 0).into()).unwrap();
    let dead = socket.local_addr().unwrap().to_string();
    home.configure(|usual| usual.replace(&home.model.url(), &format!("http://{dead}/v1")));
    home.run(&["ask", "anyone there?"]).failed(&dead);
    assert_eq!(home.list(&["turns"])[0]["text"], "anyone there?");
}

#[test]
fn a_broken_mcp_server_is_a_problem_in_the_status_and_turns_go_on() {
    let home = home();
    home.phone.break_start("no SIM card");
    let _server = home.serve();
    assert_eq!(home.ask("hello")["state"], "completed");
    let problems = home.json(&["status"])["problems"].to_string();
    assert!(problems.contains("phone"), "{problems}");
}

#[test]
fn without_json_standard_output_is_the_reply_alone() {
    let home = home();
    let ended = home.run(&["ask", "call phone_list_sms {}"]).succeeded();
    assert!(ended.stdout.starts_with("Done: ") && !ended.stdout.contains("reported"), "{ended:#?}");
    assert_eq!(ended.stderr, "[phone.list_sms: reported done]\n");
}

#[test]
fn a_piped_chat_gives_one_object_a_turn() {
    let home = home();
    let mut chat = home.start(&["--json", "chat"]);
    chat.input("\u{feff}olá\r\n\r\nadeus");
    let turns = chat.wait().succeeded().objects();
    assert_eq!(turns.iter().map(|turn| &turn["text"]).collect::<Vec<_>>(), ["olá", "adeus"]);
}
