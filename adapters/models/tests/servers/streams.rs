//! Streams that are dropped, stalled or endless.

use cos_engine::{
    limits::{CALLS_PER_ROUND, COMPLETION_BYTES},
    ports::model::ModelFault,
};
use cos_fixtures::model_server::Hold;
use cos_models::limits::{EVENT_BYTES, FIRST_OUTPUT, SILENCE};
use tokio::{sync::Notify, time};

use super::*;

#[tokio::test]
async fn events_are_read_however_they_are_spaced() {
    let text = event(&delta(json!({ "content": "Olá" })));
    let stream = format!("\u{feff}{text}: keep-alive\r\n\r\ndata:\r\n\r\ndata:[DONE]");
    assert_eq!(outcome(Reply::raw(stream.as_bytes().chunks(1))).await.unwrap().text, "Olá");
}

#[tokio::test]
async fn text_before_a_dropped_connection_is_shown_but_not_completed() {
    let server = serving(Reply::text_then_drop("Half an "));
    let mut shown = String::new();
    let outcome = model_at(&server.url()).complete(&prompt(), &mut |text| shown.push_str(text)).await;
    assert_eq!((&*shown, outcome.err().unwrap().fault), ("Half an ", ModelFault::Broken));
}

#[tokio::test]
async fn text_arrives_while_the_reply_is_still_open() {
    let hold = Hold::default();
    let server = serving(Reply::text_then_hang("One ", &hold, "two"));
    let completion = model_at(&server.url()).complete(&prompt(), &mut |_| hold.release()).await;
    assert_eq!(completion.unwrap().text, "One two");
}

#[tokio::test]
async fn dropping_the_request_closes_its_connection() {
    let server = serving(Reply::text_then_hang("One", &Hold::default(), ""));
    let (model, prompt, started) = (model_at(&server.url()), prompt(), Notify::new());
    let mut on_text = |_: &str| started.notify_one();
    tokio::select! {
        _ = model.complete(&prompt, &mut on_text) => panic!("the reply is held"),
        () = started.notified() => {}
    }
    tokio::task::spawn_blocking(move || server.wait_for_disconnects(1)).await.unwrap();
}

#[tokio::test]
async fn silence_before_any_output_ends_at_the_longer_limit() {
    let server = serving(Reply::text("late").after(&Hold::default()));
    let (model, prompt) = (model_at(&server.url()), prompt());
    let skip_ahead = async {
        server.request(1).await;
        time::pause();
    };
    let (outcome, ()) = tokio::join!(ask(&model, &prompt), skip_ahead);
    let error = outcome.err().unwrap();
    assert!(error.message.contains(&format!("nothing for {} seconds", FIRST_OUTPUT.as_secs())), "{error}");
}

#[tokio::test]
async fn silence_after_some_output_ends_at_the_shorter_limit() {
    let server = serving(Reply::text_then_hang("One", &Hold::default(), ""));
    let error = model_at(&server.url()).complete(&prompt(), &mut |_| time::pause()).await.err().unwrap();
    assert_eq!(error.fault, ModelFault::Broken);
    assert!(error.message.contains(&format!("nothing for {} seconds", SILENCE.as_secs())), "{error}");
}

#[tokio::test]
async fn sizes_are_bounded() {
    let half = "x".repeat(COMPLETION_BYTES / 2);
    let text = |text: &str| delta(json!({ "content": text }));
    assert!(outcome(stream([text(&half), text(&half)])).await.is_ok());

    let too_many = (0..=CALLS_PER_ROUND as u32).map(|index| piece(Some(index), "", "add", "{}"));
    for (reply, expected) in [
        (stream([text(&half), text(&half), text("x")]), "over 1 MiB"),
        (
            stream([delta(json!({ "reasoning_content": half })), piece(None, "a", "add", &*half)]),
            "over 1 MiB",
        ),
        (Reply::raw(["data: ".to_owned(), "x".repeat(EVENT_BYTES)]), "over 8 MiB"),
        (stream(too_many), "over 32 tool calls"),
    ] {
        let error = failure(reply).await;
        assert!(error.message.contains(expected), "{error}");
    }
}
