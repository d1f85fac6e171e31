//! One-time codes, rotation, and the limit on guesses.

use cos_fixtures::home::Terminal;
use cos_proto::v1::{self, endpoints_client::EndpointsClient};
use qrcode::{Color, EcLevel, QrCode};
use serde_json::{Value, json};
use tonic::Code;

use crate::harness::*;

fn pair(web: &Web, code: &Value) -> web::Answer {
    web.post("/v1/cos/pair", &json!({ "code": code }))
}

#[tokio::test]
async fn a_code_gives_one_token_of_which_no_file_holds_a_copy() {
    let home = home();
    home.run(&["endpoint", "pair"]).failed("start `cos serve` first");
    let server = home.serve();
    let stranger = Web::local(&server).with("Origin", "https://example.org");
    let (first, second) =
        (home.json(&["endpoint", "pair"]), home.json(&["endpoint", "pair", "--role", "program"]));
    assert_eq!([&first["name"], &second["name"]], ["device", "device-2"]);
    assert_eq!(first["link"], format!("http://{}/#pair={}", server.address, first["code"].as_str().unwrap()));
    assert_eq!(home.list(&["endpoint", "list"]).len(), 1);

    let code = first["code"].as_str().unwrap();
    let as_typed =
        format!(" {}-{} ", &code[..4], &code[4..]).to_lowercase().replace('0', "o").replace('1', "l");
    let paired = pair(&stranger, &as_typed.into()).json(200);
    assert_eq!([&paired["endpoint"], &paired["role"]], ["device", "device"]);
    pair(&stranger, &first["code"]).refused(403, "wrong, used or expired");

    let mut browser =
        EndpointsClient::new(Api::with_headers(&server, &[("origin", "https://example.org")]).link());
    let claim = v1::ClaimRequest { code: second["code"].as_str().unwrap().into() };
    let claimed = browser.claim(claim.clone()).await.unwrap().into_inner();
    assert_eq!(claimed.endpoint.unwrap().role(), v1::Role::Program);
    assert_eq!(browser.claim(claim).await.unwrap_err().code(), Code::PermissionDenied);
    home.run(&["endpoint", "pair", "device"]).failed("already exists");

    let unclaimed = home.json(&["endpoint", "pair"]);
    let log = server.kill().stderr;
    let server = home.serve();
    pair(&Web::local(&server), &unclaimed["code"]).refused(403, "`cos endpoint pair`");
    for token in [paired["token"].as_str().unwrap(), &claimed.token] {
        Api::with_token(&server, token).status().await.unwrap();
        assert!(home.files_holding(token).is_empty() && !log.contains(token));
    }
    assert!(home.files_holding(code).is_empty() && !log.contains(code));
}

#[test]
fn a_terminal_shows_the_qr_code_and_says_when_the_device_has_paired() {
    let home = home();
    let server = home.serve();
    let mut terminal =
        Terminal::open(&home, &[], &["endpoint", "pair", "phone", "--url", "https://cos.example/"]);
    terminal.expect("within 5 minutes");
    let screen = terminal.screen();
    let code = screen.split_once("enter the code ").unwrap().1[..9].to_owned();

    let expected = format!("https://cos.example/#pair={}", code.replace('-', ""));
    let expected = QrCode::with_error_correction_level(expected, EcLevel::L).unwrap();
    let rows = screen.lines().filter_map(|line| line.split_once("\x1b[30;107m")?.1.split('\x1b').next());
    let halves =
        rows.flat_map(|row| ["█▀", "█▄"].map(|dark| Vec::from_iter(row.chars().map(|it| dark.contains(it)))));
    let modules = halves.skip(4).take(expected.width()).flat_map(|row| row[4..4 + expected.width()].to_vec());
    assert!(modules.eq(expected.to_colors().into_iter().map(|color| color == Color::Dark)), "{screen}");

    pair(&Web::local(&server), &code.into()).json(200);
    terminal.expect("Paired as phone.");
    terminal.wait().succeeded();
    let plain = home.run(&["endpoint", "pair"]).succeeded().stdout;
    assert!(plain.contains("Only this machine can reach") && !plain.contains('\x1b'), "{plain}");
}

#[test]
fn revoking_adding_and_ctrl_c_each_withdraw_a_code() {
    let home = home();
    let server = home.serve();
    let web = Web::local(&server);
    let invite = |name| home.json(&["endpoint", "pair", name])["code"].take();
    let (revoked, overtaken, claimed) = (invite("one"), invite("two"), invite("three"));
    web.post("/api/pairing/claim", &json!({ "code": claimed, "nonce": "a-long-nonce" })).json(202);
    home.json(&["endpoint", "add", "two"]);
    pair(&web, &overtaken).refused(403, "wrong, used or expired");
    for name in ["one", "two", "three"] {
        home.json(&["endpoint", "revoke", name]);
    }
    home.run(&["endpoint", "revoke", "one"]).failed("no endpoint named");
    assert_eq!(web.get("/api/pairing/claim/a-long-nonce").json(200), json!({ "state": "expired" }));

    let mut terminal = Terminal::open(&home, &[], &["endpoint", "pair", "four"]);
    terminal.expect("within 5 minutes");
    let stopped = terminal.screen().split_once("enter the code ").unwrap().1[..9].into();
    terminal.press("\x03");
    terminal.expect("the code no longer works");
    for code in [revoked, overtaken, stopped] {
        pair(&web, &code).refused(403, "wrong, used or expired");
    }
}

#[test]
fn rotating_a_token_ends_the_old_one_and_its_streams_and_keeps_the_rest() {
    let home = home();
    let server = home.serve();
    let old = Web::add(&home, &server, &["bot", "--role", "program", "--may-answer"]);
    old.post("/api/query", &json!({ "query": "mine" })).for_each(drop);
    let stream = old.get("/api/display-stream");

    let file = home.run(&["endpoint", "rotate", "bot"]).succeeded().stdout;
    assert_eq!(std::fs::read_to_string(file.trim()).unwrap(), home.token("bot"));
    assert!(stream.into_iter().all(|frame| frame.event == "ready"));
    assert_eq!(old.get("/api/message/1").status, 401);
    home.run(&["endpoint", "rotate", "nobody"]).failed("no endpoint named");
    let old_host = home.token("host");
    home.json(&["endpoint", "rotate", "host"]);

    server.kill();
    let server = home.serve();
    assert_eq!(Web::of(&home, &server, "bot").get("/api/message/1").json(200)["query"], "mine");
    assert_eq!(Web::local(&server).with("X-Cos-Token", &old_host).get("/api/models").status, 401);
    let bot = &home.list(&["endpoint", "list"])[0];
    assert_eq!([&bot["role"], &bot["may_answer"]], [&json!("program"), &json!(true)]);
}

#[tokio::test]
async fn guesses_are_limited_and_lock_no_valid_token_out() {
    let home = home();
    let server = home.serve();
    let (pad, lost) = (Web::add(&home, &server, &["pad"]), Web::add(&home, &server, &["lost"]));
    let (web, code) = (Web::local(&server), &home.json(&["endpoint", "pair"])["code"]);
    let guess = |nth: usize| web.with("X-Cos-Token", &format!("cos_guess{nth}")).get("/api/models");
    home.json(&["endpoint", "revoke", "lost"]);
    (0..20).for_each(|_| assert_eq!(lost.get("/api/models").status, 401));
    (0..5).for_each(|nth| assert_eq!(guess(nth).status, 401));
    (0..4).for_each(|nth| assert_eq!(pair(&web, &format!("GUESS00{nth}").into()).status, 403));

    let limited = guess(5);
    assert!(limited.headers.contains("retry-after: 60"), "{limited:?}");
    assert_eq!(limited.json(429)["error"], "too_many_guesses");
    assert_eq!(
        Api::with_token(&server, "cos_other").status().await.unwrap_err().code(),
        Code::ResourceExhausted
    );
    pair(&web, code).refused(429, "wait a minute");
    assert_eq!([&lost, &pad, &web].map(|web| web.get("/api/models").status), [401, 200, 200]);
    let log = server.stop().stderr;
    assert!(log.matches("wrong tokens or codes").count() == 1 && !log.contains("guess0"), "{log}");
}
