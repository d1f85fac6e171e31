//! One server to a home, and a clean end to it.

use std::time::{Duration, Instant};

use cos_proto::v1::subscribe_request::Start;

use crate::harness::*;

#[test]
fn a_second_server_exits_and_changes_no_file() {
    let home = home();
    let mut server = home.serve();
    // Frozen, the first one cannot be what changes a file.
    server.process.freeze();
    let before = home.files("");
    home.run(&["serve"]).failed("already running").failed(&server.address.to_string());
    assert!(home.files("") == before);

    server.process.thaw();
    assert_eq!(home.ask("still there?")["state"], "completed");
}

#[tokio::test]
async fn sigterm_takes_under_five_seconds_whatever_hangs_and_the_work_goes_on_later() {
    let (home, hold) = home_that_thinks();
    let server = home.serve();
    let _stalled = Api::host(&home, &server).subscribe(Start::FromBeginning(true)).await.unwrap();
    Api::host(&home, &server).overfill_streams().await;
    let thinking = home.json(&["ask", "--no-wait", "think", "--conversation", "a"]);
    let hanging = home.json(&["ask", "--no-wait", "call phone_hang {}", "--conversation", "b"]);
    wait_until("the tool's child", || home.phone.running_pids().len() == 2);

    let start = Instant::now();
    server.stop();
    assert!(start.elapsed() < Duration::from_secs(5), "it took {:?}", start.elapsed());
    wait_until("the MCP server to end", || home.phone.running_pids().is_empty());

    hold.release();
    let _server = home.serve();
    assert_eq!(wait_for(&home, &thinking)["reply"], "Let me see.");
    assert_eq!(wait_for(&home, &hanging)["gates"][0]["kind"], "unknown_outcome");
}

#[test]
fn sigterm_lets_a_short_tool_finish() {
    let home = home();
    let mut server = home.serve();
    let turn = home.ask(&text_sam("late"));
    home.phone.hold();
    home.json(&["approve", gate_id(&turn)]);
    home.phone.wait_for_sent(1);
    server.process.terminate();
    wait_until("the server to refuse new work", || http_status(server.address, "/healthz", &[]) == 503);
    home.phone.release();
    server.process.wait().succeeded();

    assert_eq!(statuses(&wait_for(&home, &turn)), ["reported"]);
    assert_eq!(home.phone.sent().len(), 1);
}
