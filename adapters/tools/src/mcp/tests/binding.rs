//! Which tools are on offer, and from when.

use std::time::Instant;

use super::*;
use crate::limits::READY_WAIT;

#[tokio::test(flavor = "multi_thread")]
async fn each_tool_that_is_not_on_offer_has_its_reason() {
    let phone = Phone::start_with(|config, server| {
        config.allow = ["*_sms", "odd_*", "search_*"].map(String::from).into();
        config.classes.extend([("fail".into(), Class::Read), ("dial".into(), Class::Send)]);
        server.also_list(&json!([
            { "name": "odd_bare" },
            { "name": "odd_list", "inputSchema": { "type": "array" } },
            { "name": "odd_\u{1b}[2J", "inputSchema": { "type": "object" } },
        ]));
    })
    .await;
    assert!(phone.traits("send_sms").is_some());
    for (tool, reason) in [
        ("fail", "`allow`"),
        ("dial", "no such tool"),
        ("search_*", "no such tool"),
        ("odd_bare", "schema"),
        ("odd_list", "schema"),
        ("odd_\u{1b}[2J", "name"),
    ] {
        assert!(phone.traits(tool).is_none() && phone.why_unbound(tool).contains(reason), "{tool}");
    }
    assert!(phone.problem().contains("named dial or search_*:"), "{}", phone.problem());
    phone.check("fail", json!({}), Outcome::Failed, "no such tool").await;
    assert!(phone.server.calls().is_empty());
}

#[tokio::test(flavor = "multi_thread")]
async fn a_server_that_never_came_up_is_the_reason_for_all_of_its_tools() {
    let phone = Phone::start_with(|_, server| server.break_start("no SIM card")).await;
    wait_until("the cause", || !phone.problem().contains("starting"));
    assert!(
        phone.why_unbound("*").contains("no SIM card")
            && phone.why_unbound("send_sms").contains("not come up")
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn a_trusted_server_may_call_a_tool_a_read_but_the_configuration_wins() {
    let phone = Phone::start_with(|config, _| config.trusted = true).await;
    assert_eq!(phone.traits("grow"), Some(Traits { class: Class::Read, idempotent: false }));
    assert_eq!(phone.traits("send_sms").unwrap().class, Class::Send);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_server_seen_before_is_on_offer_while_it_starts_and_only_its_own_calls_wait() {
    let mut phone = Phone::start().await;
    let offered = phone.tools.tools();
    phone.server.stall_start();
    phone.restart().await;
    assert_eq!((phone.tools.tools(), phone.problem().contains("still starting")), (offered, true));

    let call = phone.begin("send_sms", sms());
    assert_eq!(
        testing::call(&phone.tools.builtin, "notes.list", &json!({}), false).await.outcome,
        Outcome::Reported
    );
    assert!(!call.is_finished());
    phone.server.finish_start();
    assert_eq!((call.await.unwrap().outcome, phone.server.sent().len()), (Outcome::Reported, 1));
}

#[tokio::test(flavor = "multi_thread")]
async fn a_call_gives_up_on_a_server_that_does_not_start_and_is_never_sent() {
    let mut phone = Phone::start().await;
    phone.server.stall_start();
    phone.restart().await;
    let tools = phone.tools.clone();
    let on_a_fast_clock = std::thread::spawn(move || {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_time().start_paused(true).build();
        let name = ToolName::new("phone", "send_sms");
        runtime.unwrap().block_on(async {
            tools.reach(&name).await;
            tools.call(CALL, &name, &sms().to_string()).await
        })
    });
    let got = on_a_fast_clock.join().unwrap();
    assert!(got.outcome == Outcome::Failed && got.text.contains("still starting"), "{got:?}");
    phone.server.finish_start();
    phone.check("list_sms", json!({}), Outcome::Reported, "No messages").await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_read_that_has_become_a_write_shows_as_one_once_it_is_reached() {
    let tool = |read_only| json!([{ "name": "peek", "inputSchema": {}, "annotations": { "readOnlyHint": read_only } }]);
    let mut phone = Phone::start_with(|config, server| {
        config.trusted = true;
        server.also_list(&tool(true));
    })
    .await;
    phone.server.also_list(&tool(false));
    phone.server.stall_start();
    phone.restart().await;
    let name = ToolName::new("phone", "peek");
    let class = || phone.tools.tools().iter().find(|tool| tool.name == name).unwrap().traits.class;
    assert_eq!(class(), Class::Read);
    tokio::join!(biased; phone.tools.reach(&name), async { phone.server.finish_start() });
    assert_eq!(class(), Class::Execute);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_server_that_hangs_from_the_first_is_waited_for_only_once() {
    let dir = TempDir::new().unwrap();
    let server = StandIn::new(dir.path());
    server.stall_start();
    let (start, tools) =
        (Instant::now(), Tools::start(notes_in(dir.path()), vec![config(&server, dir.path())]));
    tools.ready().await;
    assert!(start.elapsed() >= READY_WAIT);
    tools.shut_down().await;

    let again = Server::start(config(&server, dir.path()));
    again.tried().await;
    assert!(again.problem().unwrap().contains("still starting"));
}

#[tokio::test(flavor = "multi_thread")]
async fn a_remembered_list_counts_only_if_it_is_whole_and_of_the_same_server() {
    let phone = Phone::start().await;
    let mut other = phone.config.clone();
    assert!(memory::recall(&other).is_some());
    other.transport = stdio(vec!["another".into()]);
    assert!(memory::recall(&other).is_none());
    std::fs::write(&other.list_file, "{\"server\":").unwrap();
    assert!(memory::recall(&phone.config).is_none());
}
