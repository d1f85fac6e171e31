//! Who may connect, and what each role may do.

use std::{
    os::unix::{fs::PermissionsExt, process::CommandExt},
    process::Command,
};

use cos_fixtures::home::Server;
use cos_proto::v1::{
    self, audit_client::AuditClient, endpoints_client::EndpointsClient, feed_client::FeedClient,
    rules_client::RulesClient, subscribe_request::Start,
};
use futures::TryStreamExt;
use tonic::{Code, Status};

use crate::harness::*;

fn add(home: &Home, server: &Server, name: &str, options: &[&str]) -> Api {
    home.json(&[&["endpoint", "add", name], options].concat());
    Api::with_token(server, &home.token(name))
}

fn code<T>(outcome: Result<T, Status>) -> Code {
    outcome.map_or_else(|status| status.code(), |_| Code::Ok)
}

async fn deny(api: &Api, turn: &v1::Turn) -> Code {
    let gate_id = turn.receipts[0].gate_id.clone();
    let request = v1::AnswerGateRequest { gate_id, answer: v1::Answer::Deny.into(), ..Default::default() };
    code(api.gates().answer(request).await)
}

/// Makes every request, about a turn of the host's where one is needed. It gives those that were let
/// through, and checks that the rest were refused for want of rights.
async fn allowed(api: &Api, host: &Api) -> String {
    let turn = host.ask(&text_sam("late")).await;
    let turn_id = || turn.turn_id.clone();
    let name = || "extra".to_owned();
    let mut endpoints = EndpointsClient::new(api.link());
    let mut rules = RulesClient::new(api.link());
    let terms = Some(v1::Terms { tool: "phone.fail".into(), conditions: Vec::new(), rate: "1/day".into() });
    let rule = v1::AddRuleRequest { terms, lifetime: "1d".into() };
    let rule_id = RulesClient::new(host.link()).add(rule.clone()).await.unwrap().into_inner().rule_id;
    let acknowledgement = v1::AcknowledgeRequest { cursor: turn.cursor.clone() };
    let outcomes = [
        ("status", code(api.status().await)),
        ("submit", code(api.submit("hello", "").await)),
        ("turns", code(api.turns().list(v1::ListTurnsRequest::default()).await)),
        ("gates", code(api.gates().list(v1::ListGatesRequest::default()).await)),
        ("subscribe", code(api.subscribe(Start::FromBeginning(true)).await)),
        ("acknowledge", code(FeedClient::new(api.link()).acknowledge(acknowledgement).await)),
        ("get", code(api.turns().get(v1::GetTurnRequest { turn_id: turn_id(), wait: false }).await)),
        ("follow", code(api.follow(&turn.turn_id).await)),
        ("answer", deny(api, &turn).await),
        ("cancel", code(api.turns().cancel(v1::CancelTurnRequest { turn_id: turn_id() }).await)),
        ("halt", code(api.control().halt(v1::HaltRequest {}).await)),
        ("resume", code(api.control().resume(v1::ResumeRequest {}).await)),
        ("audit", code(AuditClient::new(api.link()).read(v1::ReadAuditRequest::default()).await)),
        ("card", code(api.gates().answer_card(v1::AnswerCardRequest::default()).await)),
        ("tools", code(api.control().list_tools(v1::ListToolsRequest {}).await)),
        ("rules", code(rules.list(v1::ListRulesRequest {}).await)),
        ("add-rule", code(rules.add(rule).await)),
        ("revoke-rule", code(rules.revoke(v1::RevokeRuleRequest { rule_id }).await)),
        ("endpoints", code(endpoints.list(v1::ListEndpointsRequest {}).await)),
        ("add", code(endpoints.add(v1::AddEndpointRequest { name: name(), ..Default::default() }).await)),
        ("revoke", code(endpoints.revoke(v1::RevokeEndpointRequest { name: name() }).await)),
    ];
    let expected = [Code::Ok, Code::PermissionDenied, Code::Unauthenticated, Code::NotFound];
    assert!(outcomes.iter().all(|(_, code)| expected.contains(code)), "{outcomes:?}");
    outcomes.iter().filter(|(_, code)| *code == Code::Ok).map(|it| it.0).collect::<Vec<_>>().join(" ")
}

#[tokio::test]
async fn each_role_may_do_what_its_row_says() {
    let home = home();
    let server = home.serve();
    let host = Api::host(&home, &server);
    let program = "status submit turns gates subscribe acknowledge";
    let local = format!("{program} get follow");
    let device =
        format!("{local} answer cancel halt resume audit card tools rules add-rule revoke-rule endpoints");

    assert_eq!(allowed(&Api::with_token(&server, "cos_guess"), &host).await, "");
    assert_eq!(allowed(&Api::with_headers(&server, &[("origin", "null")]), &host).await, "");
    assert_eq!(allowed(&add(&home, &server, "bot", &["--role", "program"]), &host).await, program);
    assert_eq!(allowed(&Api::with_headers(&server, &[]), &host).await, local);
    assert_eq!(allowed(&add(&home, &server, "pad", &[]), &host).await, device);
    assert_eq!(allowed(&host, &host).await, format!("{device} add revoke"));
}

#[tokio::test]
async fn only_a_grant_lets_a_program_or_a_local_caller_answer() {
    let home = home();
    home.configure(|usual| usual + "[gates]\nlocal_may_answer = true\n");
    let server = home.serve();
    let bot = add(&home, &server, "bot", &["--role", "program"]);
    let trusted = add(&home, &server, "trusted", &["--role", "program", "--may-answer"]);
    let turn = bot.ask(&text_sam("late")).await;

    assert_eq!(deny(&bot, &turn).await, Code::PermissionDenied);
    assert_eq!(deny(&trusted, &turn).await, Code::NotFound);
    assert_eq!(deny(&trusted, &trusted.ask(&text_sam("late")).await).await, Code::Ok);
    assert_eq!(deny(&Api::with_headers(&server, &[]), &turn).await, Code::Ok);
}

#[tokio::test]
async fn a_program_sees_only_its_own_turns_and_conversations() {
    let home = home();
    let server = home.serve();
    let bot = add(&home, &server, "bot", &["--role", "program"]);
    let mut feed = bot.subscribe(Start::FromBeginning(true)).await.unwrap();
    let owners = home.json(&["ask", &text_sam("marzipan"), "--key", "k"]);

    let conversation = owners["conversation"].as_str().unwrap().to_owned();
    let (text, idempotency_key) = ("hello".into(), "k".into());
    let request = v1::SubmitRequest { text, idempotency_key, conversation, wait: true, ..Default::default() };
    let own = bot.turns().submit(request).await.unwrap().into_inner();

    assert!(!home.model.wait_for_request(2).body.to_string().contains("marzipan"));
    let events = feed.events_until(|event| event.seq == own.seq).await;
    assert!(events.iter().all(|it| it.turn_id.is_empty() || it.turn_id == own.turn_id), "{events:#?}");
    assert_eq!(bot.turns().list(v1::ListTurnsRequest::default()).await.unwrap().into_inner().turns, [own]);
    assert_eq!(bot.gates().list(v1::ListGatesRequest::default()).await.unwrap().into_inner().gates, []);
    assert_eq!(bot.status().await.unwrap().open_gates, 0);
}

#[tokio::test]
async fn a_web_page_or_a_proxy_needs_a_token_and_reaches_only_health_without() {
    let home = home();
    let server = home.serve();
    let bearer = format!("Bearer {}", home.token("host"));
    for header in [
        ("origin", "https://example.org"),
        ("origin", "http://localhost:1"),
        ("origin", "null"),
        ("sec-fetch-site", "cross-site"),
        (":authority", "rebound.example"),
        (":authority", "localhost.example:80"),
        ("host", "rebound.example"),
        ("forwarded", "for=192.0.2.1"),
        ("x-forwarded-for", "192.0.2.1"),
        ("x-real-ip", "192.0.2.1"),
    ] {
        let api = Api::with_headers(&server, &[header]);
        assert_eq!(code(api.status().await), Code::Unauthenticated, "{header:?}");
        assert!(api.is_healthy("").await);
        Api::with_headers(&server, &[header, ("authorization", &bearer)]).status().await.unwrap();
    }

    let status = |headers| http_status(server.address, "/cos.v1.Control/GetStatus", headers);
    assert_eq!(status(&["Origin: http://localhost", "Content-Type: application/grpc"]), 200);
    assert_eq!(status(&["Origin: http://localhost"]), 404);
    assert_eq!(status(&["Host: rebound.example"]), 401);
    assert_eq!(status(&["Host: rebound.example", "Origin: http://rebound.example"]), 401);
}

#[test]
#[ignore = "needs root"]
fn another_user_of_the_machine_needs_a_token() {
    const NOBODY: u32 = 65_534;
    let home = home();
    let server = home.serve();
    let status_line = |user| {
        let script = r#"exec 3<>"/dev/tcp/127.0.0.1/$0"
            printf 'GET /cos.v1.Control/GetStatus HTTP/1.1\r\nHost: localhost\r\n\r\n' >&3
            head -n 1 <&3"#;
        let mut bash = Command::new("/bin/bash");
        bash.args(["-c", script, &server.address.port().to_string()]).env_clear().current_dir("/").uid(user);
        String::from_utf8(bash.output().unwrap().stdout).unwrap()
    };
    // The same user gets as far as being told that this is no gRPC request.
    assert_eq!(status_line(0).trim(), "HTTP/1.1 404 Not Found");
    assert_eq!(status_line(NOBODY).trim(), "HTTP/1.1 401 Unauthorized");
}

#[tokio::test]
async fn revoking_a_token_ends_its_streams_and_outlasts_a_restart() {
    let home = home();
    let server = home.serve();
    let file = home.run(&["endpoint", "add", "pad"]).succeeded().stdout;
    assert_eq!(std::fs::metadata(file.trim()).unwrap().permissions().mode() & 0o777, 0o600);
    let token = home.token("pad");
    let pad = Api::with_token(&server, &token);
    let mut feed = pad.subscribe(Start::Cursor(pad.status().await.unwrap().cursor)).await.unwrap();

    home.json(&["endpoint", "revoke", "pad"]);
    assert_eq!(code(feed.next().await), Code::Unauthenticated);
    assert_eq!(code(pad.status().await), Code::Unauthenticated);
    server.kill();
    let server = home.serve();
    assert_eq!(code(Api::with_token(&server, &token).status().await), Code::Unauthenticated);
    assert_eq!(home.json(&["endpoint", "list"])["name"], "host");

    home.run(&["endpoint", "add", "pad", "--role", "program"]).failed("had another role");
    home.json(&["endpoint", "add", "pad"]);
}

#[tokio::test]
async fn revoking_a_token_ends_an_audit_that_it_is_reading() {
    let home = home();
    let server = home.serve();
    let pad = add(&home, &server, "pad", &[]);
    // Far more than fits the buffers on the way.
    futures::future::join_all((0..150).map(|_| pad.ask("hello"))).await;
    let mut audit = AuditClient::new(pad.link()).read(v1::ReadAuditRequest::default()).await.unwrap();

    home.json(&["endpoint", "revoke", "pad"]);
    assert_eq!(code(audit.get_mut().try_collect::<Vec<_>>().await), Code::Unauthenticated);
}
