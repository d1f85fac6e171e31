//! Over streamable HTTP.

use super::*;

#[tokio::test(flavor = "multi_thread")]
async fn both_generations_page_call_and_tell_of_new_tools() {
    for prepare in [|_: &StandIn| {}, StandIn::drop_initialize] {
        let (phone, _remote) = Phone::start_remote(prepare, |_, _| {}).await;
        assert_eq!(phone.problem(), "");
        assert!(phone.check("send_sms", sms(), Outcome::Reported, "Sent to Inês.").await.tainted);
        assert_eq!(phone.server.sent()[0].call_id, Some(CALL.to_string()));
        phone.check("reject", json!({}), Outcome::Failed, "not a number").await;
        phone.check("grow", json!({}), Outcome::Reported, "").await;
        wait_until("the new tool", || phone.traits("grown").is_some());
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn whatever_breaks_after_dispatch_is_unknown_and_is_not_sent_again() {
    for mishap in ["hang-up", "cut-stream", "lost-session", "bad-gateway"] {
        let (phone, remote) = Phone::start_remote(|_| {}, |_, remote| remote.suffer(mishap)).await;
        phone.check("send_sms", sms(), Outcome::Unknown, "may or may not").await;
        remote.suffer("nothing");
        phone.wait_for_service().await;
        assert_eq!(remote.posted().iter().filter(|tool| *tool == "send_sms").count(), 1, "{mishap}");
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_call_without_an_answer_ends_unknown_and_others_go_on() {
    let (mut phone, _remote) = Phone::start_remote(|_| {}, |_, _| {}).await;
    phone.server.hold();
    let slow = phone.begin("send_sms", sms());
    phone.server.wait_for_sent(1);
    phone.check("list_sms", json!({}), Outcome::Reported, "private words").await;
    slow.abort();

    phone.config.timeout = Duration::from_secs(1);
    phone.restart().await;
    phone.check("send_sms", sms(), Outcome::Unknown, "did not answer within 1s").await;
    assert_eq!(phone.server.wait_for_sent(2).len(), 2);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_forgotten_session_fails_the_call_and_is_replaced_without_repeating_it() {
    let (phone, remote) = Phone::start_remote(|_| {}, |_, _| {}).await;
    phone.check("list_sms", json!({}), Outcome::Reported, "").await;
    remote.forget_session();
    phone.check("send_sms", sms(), Outcome::Failed, "othing was done").await;
    phone.wait_for_service().await;
    assert!(phone.server.sent().is_empty());
}

#[tokio::test(flavor = "multi_thread")]
async fn a_server_that_cannot_be_reached_fails_calls_and_is_a_problem() {
    let (phone, mut remote) = Phone::start_remote(|_| {}, |_, _| {}).await;
    remote.kill();
    phone.check("send_sms", sms(), Outcome::Failed, "othing was done").await;
    wait_until("the cause", || phone.problem().contains("cannot be reached"));
    assert!(phone.traits("send_sms").is_some());
}

#[tokio::test(flavor = "multi_thread")]
async fn an_answer_over_the_limit_is_unknown() {
    let (phone, _remote) = Phone::start_remote(|_| {}, |_, _| {}).await;
    phone.check("flood", json!({"bytes": TOOL_RESULT_BYTES}), Outcome::Unknown, "may or may not").await;
    phone.wait_for_service().await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_token_is_sent_is_not_shown_and_follows_no_redirect() {
    let token = "plain-looking-words";
    let (phone, remote) = Phone::start_remote(
        |_| {},
        |ours, remote| {
            ours.token = Some(token.into());
            remote.demand_token(token);
        },
    )
    .await;
    phone.check("answer", echo(token), Outcome::Reported, "[credential removed]").await;

    remote.redirect();
    phone.check("send_sms", sms(), Outcome::Failed, "othing was done").await;
    wait_until("the cause", || phone.problem().contains("redirects"));
    assert!(remote.paths().iter().all(|path| path == "/mcp"));

    remote.revoke_access();
    wait_until("the cause", || phone.problem().contains("refused the configured token"));
}
