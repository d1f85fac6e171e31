//! `cos.v1` as a pad or a pair of glasses uses it.

use cos_proto::v1::{self, event::Change, feed_client::FeedClient, subscribe_request::Start};
use tonic::Code;
use tonic_reflection::pb::v1::{
    ServerReflectionRequest, server_reflection_client::ServerReflectionClient,
    server_reflection_request::MessageRequest, server_reflection_response::MessageResponse,
};

use crate::harness::*;

#[tokio::test]
async fn reflection_lists_the_services_and_each_is_healthy() {
    let home = home();
    let server = home.serve();
    let api = Api::with_headers(&server, &[]);
    let list = ServerReflectionRequest {
        host: String::new(),
        message_request: Some(MessageRequest::ListServices(String::new())),
    };
    let answers =
        ServerReflectionClient::new(api.link()).server_reflection_info(futures::stream::iter([list])).await;
    let answer = answers.unwrap().into_inner().message().await.unwrap().unwrap().message_response;
    let Some(MessageResponse::ListServicesResponse(listed)) = answer else { panic!("{answer:?}") };

    let names: Vec<_> = listed.service.iter().map(|service| &*service.name).collect();
    for name in ["cos.v1.Turns", "cos.v1.Feed", "cos.v1.Gates", "grpc.health.v1.Health"] {
        assert!(names.contains(&name), "{names:?}");
    }
    for name in names.into_iter().filter(|name| name.starts_with("cos.")).chain([""]) {
        assert!(api.is_healthy(name).await, "{name}");
    }
    assert_eq!(http_status(server.address, "/healthz", &[]), 200);
}

#[tokio::test]
async fn a_subscriber_cut_off_after_any_event_resumes_with_no_gap_or_repeat() {
    let home = home();
    let server = home.serve();
    let mut live = Api::host(&home, &server).subscribe(Start::FromBeginning(true)).await.unwrap();
    answer(&home, &["approve"], &home.ask(&text_sam("late")));
    let all = live.events_until(|event| event.kind == "turn.ended").await;
    assert!(all.iter().map(|event| event.seq).eq(1..=all.len() as u64));
    server.kill();

    let server = home.serve();
    let api = Api::host(&home, &server);
    for (before, event) in all.iter().enumerate().rev().skip(1) {
        let mut resumed = api.subscribe(Start::Cursor(event.cursor.clone())).await.unwrap();
        assert_eq!(resumed.events_until(|event| event.kind == "turn.ended").await, all[before + 1..]);
    }
}

#[tokio::test]
async fn the_server_keeps_a_cursor_and_refuses_one_from_another_log() {
    let (home, elsewhere) = (home(), home());
    let server = home.serve();
    let api = Api::host(&home, &server);
    let turn = api.ask("hello").await;
    let acknowledgement = v1::AcknowledgeRequest { cursor: turn.cursor };
    FeedClient::new(api.link()).acknowledge(acknowledgement).await.unwrap();
    assert_eq!(api.subscribe(Start::FromAcknowledged(true)).await.unwrap().event().await.seq, turn.seq + 1);

    let foreign = elsewhere.json(&["status"])["cursor"].as_str().unwrap().into();
    assert_eq!(api.subscribe(Start::Cursor(foreign)).await.unwrap_err().code(), Code::OutOfRange);
    assert_eq!(api.subscribe(Start::Cursor("é".into())).await.unwrap_err().code(), Code::InvalidArgument);
}

#[tokio::test]
async fn a_late_joiner_gets_the_reply_from_its_start_and_the_stream_ends_with_the_turn() {
    let (home, hold) = home_that_thinks();
    let server = home.serve();
    let api = Api::host(&home, &server);
    let turn = api.submit("think", "").await.unwrap();
    api.follow(&turn.turn_id).await.unwrap().write_until(&mut String::new(), "me ").await;

    let (mut late, mut text) = (api.follow(&turn.turn_id).await.unwrap(), String::new());
    late.write_until(&mut text, "me ").await;
    hold.release();
    late.write_until(&mut text, "see.").await;

    let last = late.events_until(|event| event.kind == "turn.ended").await.pop().unwrap();
    let Some(Change::TurnEnded(turn)) = last.change else { panic!("{last:?}") };
    assert_eq!([&turn.reply, &text], ["Let me see."; 2]);
    assert_eq!(late.next().await.unwrap(), None);
}

#[tokio::test]
async fn a_stalled_subscriber_holds_nobody_up_and_misses_nothing() {
    let home = home();
    let server = home.serve();
    let mut stalled = Api::host(&home, &server).subscribe(Start::FromBeginning(true)).await.unwrap();
    let api = Api::host(&home, &server);
    let mut attentive = api.subscribe(Start::FromBeginning(true)).await.unwrap();

    let last = api.overfill_streams().await;
    let events = attentive.events_until(|event| event.seq == last.seq).await;
    assert!(stalled.events_until(|event| event.seq == last.seq).await == events);
}

#[tokio::test]
async fn turns_are_listed_newest_first_in_pages() {
    let home = home();
    let server = home.serve();
    let api = Api::host(&home, &server);
    for conversation in ["work", "home", "work", "work", "home"] {
        api.submit("hello", conversation).await.unwrap();
    }
    let page = async |before| {
        let request = v1::ListTurnsRequest { conversation: "work".into(), before, limit: 2 };
        let page = api.turns().list(request).await.unwrap().into_inner();
        (page.turns.iter().map(|turn| turn.number).collect::<Vec<_>>(), page.next_before)
    };
    let (first, next) = page(0).await;
    assert_eq!((first, page(next).await), (vec![4, 3], (vec![1], 0)));
}
