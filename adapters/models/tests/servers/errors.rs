//! Which fault each refusal is, and what its message tells the owner.

use std::time::Duration;

use cos_engine::ports::model::ModelFault::*;

use super::*;

#[tokio::test]
async fn the_body_decides_before_the_status() {
    #[rustfmt::skip]
    let cases = [
        (429, r#"{"error":{"code":"rate_limit_exceeded","message":"See billing"}}"#, RateLimited, "See billing"),
        (429, r#"{"error":{"type":"insufficient_quota","message":"m"}}"#, OutOfCredit, "Add credit"),
        (429, r#"{"error":{"code":"project_spend_limit_exceeded"}}"#, OutOfCredit, "Add credit"),
        (400, r#"{"error":{"message":"Your credit balance is too low"}}"#, OutOfCredit, "Add credit"),
        (402, r#"{"error":{"code":402,"message":"m"}}"#, OutOfCredit, "Add credit"),
        (400, r#"{"error":{"code":"context_length_exceeded"}}"#, ContextOverflow, "too long"),
        (400, r#"{"error":{"code":400,"type":"exceed_context_size_error"}}"#, ContextOverflow, "too long"),
        (400, r#"{"object":"error","message":"The maximum context length is 8"}"#, ContextOverflow, "is 8"),
        (400, r#"{"error":{"message":"m","metadata":{"raw":"prompt is too long"}}}"#, ContextOverflow, "Send less"),
        (400, r#"{"error":"gemma does not support tools"}"#, Rejected, "Name one that can"),
        (500, r#"{"error":{"code":500,"message":"tools param requires --jinja flag"}}"#, Rejected, "Restart"),
        (400, r#"[{"error":{"code":400,"message":"API key not valid."}}]"#, BadKey, "key_env"),
        (401, r#"{"error":{"message":"Wrong key: sk-not-a-real-key"}}"#, BadKey, "Wrong key: [hidden]"),
        (404, r#"{"error":"model 'm' not found"}"#, Rejected, "model's name"),
        (422, r#"{"detail":"one\u001b[2J\ntwo"}"#, Rejected, "one [2J two"),
        (408, "", Overloaded, "HTTP 408"),
        (502, "<html>Bad Gateway</html>", Overloaded, "Bad Gateway"),
        (503, r#"{"error":{"code":"server_is_overloaded"}}"#, Overloaded, "Try again"),
        (200, r#"{"error":{"code":429,"message":"m"}}"#, RateLimited, "Try again"),
        (200, r#"{"status":"ok"}"#, Broken, "OpenAI-compatible"),
    ];
    for (status, body, fault, expected) in cases {
        let error = failure(Reply::error(status, body)).await;
        assert_eq!(error.fault, fault, "{body}");
        assert!(error.message.contains(expected), "{error}");
    }
}

#[tokio::test]
async fn an_error_after_a_200_fails_the_reply() {
    for (chunk, fault) in [
        (json!({ "error": "the runner stopped" }), Broken),
        (
            json!({ "error": { "code": 502, "message": "m" }, "choices": [{ "finish_reason": "error" }] }),
            Overloaded,
        ),
        (json!({ "choices": [{ "error": { "code": "context_length_exceeded" } }] }), ContextOverflow),
        (piece(Some(0), "nameless", "", "{}"), Broken),
    ] {
        assert_eq!(failure(stream([delta(json!({ "content": "Half" })), chunk])).await.fault, fault);
    }
}

#[tokio::test]
async fn headers_say_whether_to_retry() {
    let fault =
        async |status, name, value| failure(Reply::error(status, "{}").header(name, value)).await.fault;
    assert_eq!(fault(402, "retry-after", "3").await, RateLimited);
    assert_eq!(fault(500, "x-should-retry", "false").await, Rejected);
    assert_eq!(fault(400, "x-should-retry", "true").await, Overloaded);
    assert_eq!(fault(200, "content-type", "text/html").await, Rejected);
}

#[tokio::test]
async fn retry_after_is_read_in_every_form() {
    let limited = |value: &str| Reply::error(429, "").header("retry-after", value);
    let wait = async |reply| failure(reply).await.retry_after;
    assert_eq!(wait(limited("1.5")).await, Some(Duration::from_millis(1500)));
    assert_eq!(wait(limited("9").header("retry-after-ms", "250")).await, Some(Duration::from_millis(250)));
    assert_eq!(wait(limited("Sun, 06 Nov 1994 08:49:37 GMT")).await, Some(Duration::ZERO));
    for nonsense in ["soon", "-1", "NaN", "1e99"] {
        assert_eq!(wait(limited(nonsense)).await, None);
    }
    for date in
        ["Sun, 06 Nov 1994 09:49:37 GMT", "Sunday, 06-Nov-94 09:49:37 GMT", "Sun Nov  6 09:49:37 1994"]
    {
        let reply = limited(date).header("date", "Sun, 06 Nov 1994 08:49:37 GMT");
        assert_eq!(wait(reply).await, Some(Duration::from_secs(3600)));
    }
    let gemini = r#"[{"error":{"code":429,"details":[{"violations":[]},{"retryDelay":"34s"}]}}]"#;
    assert_eq!(wait(Reply::error(429, gemini)).await, Some(Duration::from_secs(34)));
}

#[tokio::test]
async fn a_dead_provider_is_named_without_its_credentials() {
    // Bound but not listening, so it refuses connections and no other test can take it.
    let socket = tokio::net::TcpSocket::new_v4().unwrap();
    socket.bind("127.0.0.1:0".parse().unwrap()).unwrap();
    let address = socket.local_addr().unwrap();
    let config = config(&format!("http://me:hunter2@{address}/v1?token=hunter2"));
    let model = named(config.clone(), "m");

    let error = ask(&model, &prompt()).await.err().unwrap();
    assert_eq!(error.fault, Unreachable);
    assert!(error.message.contains(&format!("http://{address}/v1 cannot be reached")), "{error}");
    let shown = format!("{error:?} {config:?} {:?}", ServerProvider::new(config.clone()));
    assert!(!shown.contains("hunter2") && !shown.contains(KEY), "{shown}");
}

#[tokio::test]
async fn a_redirect_is_not_followed() {
    let elsewhere = serving(Reply::text("caught"));
    let target = format!("{}/chat/completions", elsewhere.url());
    assert_eq!(failure(Reply::error(307, "").header("location", &target)).await.fault, Rejected);
    assert!(elsewhere.requests().is_empty());
}
