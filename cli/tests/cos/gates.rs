//! Nothing is done on the owner's behalf without permission.

use serde_json::json;

use crate::harness::*;

#[test]
fn a_message_is_sent_once_its_gate_is_approved_and_the_first_answer_wins() {
    let home = home();
    let _server = home.serve();
    let turn = home.ask(&text_sam("late"));
    let gate = home.json(&["gates"]);
    assert_eq!([&turn["state"], &gate["kind"], &gate["tool"]], ["waiting", "approval", "phone.send_sms"]);
    assert_eq!(gate["arguments"], json!({ "to": "Sam", "text": "late" }));
    assert_eq!(home.ask("meanwhile")["state"], "completed");
    home.run(&["approve", gate_id(&turn), "--happened"]).failed("has not run");
    assert_eq!(home.phone.sent(), []);

    let done = answer(&home, &["approve"], &turn);
    assert_eq!(statuses(&done), ["reported"]);
    assert_eq!(answer(&home, &["approve"], &turn), done);
    home.run(&["deny", gate_id(&turn)]).failed("is closed");
    assert_eq!(home.phone.sent().len(), 1);
}

#[test]
fn a_denial_reaches_the_model_with_its_reason() {
    let home = home();
    let _server = home.serve();
    let turn = answer(&home, &["deny", "--reason", "too blunt"], &home.ask(&text_sam("no")));
    assert_eq!(statuses(&turn), ["denied"]);
    assert!(turn["reply"].as_str().unwrap().contains("too blunt"), "{turn:#}");
    assert_eq!(home.phone.sent(), []);
}

#[test]
fn a_cancelled_turn_takes_its_gate_with_it() {
    let home = home();
    let _server = home.serve();
    let turn = home.ask(&text_sam("late"));
    assert_eq!(statuses(&home.json(&["cancel", turn_id(&turn)])), ["cancelled"]);
    assert!(home.list(&["gates"]).is_empty());
    home.run(&["approve", gate_id(&turn)]).failed("is closed");
    assert_eq!(home.phone.sent(), []);
}

#[tokio::test]
async fn a_gate_that_expires_fails_closed() {
    let home = home();
    home.configure(|usual| usual + "[gates]\nlifetime = \"100ms\"\n");
    let server = home.serve();
    let api = Api::host(&home, &server);
    let turn = api.submit(&text_sam("late"), "").await.unwrap();
    api.follow(&turn.turn_id).await.unwrap().events_until(|event| event.kind == "turn.ended").await;

    assert_eq!(statuses(&home.json(&["turn", &turn.turn_id])), ["expired"]);
    home.run(&["approve", &api.wait(&turn.turn_id).await.receipts[0].gate_id]).failed("expired");
    assert_eq!(home.phone.sent(), []);
}

#[test]
fn a_halt_outlasts_a_restart_and_holds_even_an_approved_call() {
    let home = home();
    let server = home.serve();
    let turn = home.ask(&text_sam("late"));
    home.json(&["halt"]);
    assert_eq!(answer(&home, &["approve"], &turn)["held"], true);
    server.kill();

    let _server = home.serve();
    assert_eq!(home.json(&["status"])["halted"], true);
    assert_eq!(home.ask("words alone")["state"], "completed");
    assert_eq!(wait_for(&home, &turn)["held"], true);
    assert_eq!(home.phone.sent(), []);

    home.json(&["resume"]);
    assert_eq!(statuses(&wait_for(&home, &turn)), ["reported"]);
    assert_eq!(home.phone.sent().len(), 1);
}

#[test]
fn a_write_that_gets_no_answer_is_put_to_the_owner() {
    let home = home();
    home.configure(|usual| usual.replace("classes =", "timeout = \"100ms\"\nclasses ="));
    let _server = home.serve();
    let turn = home.ask("call phone_hang {}");
    assert_eq!(turn["gates"][0]["kind"], "unknown_outcome", "{turn:#}");
    assert_eq!(statuses(&answer(&home, &["deny"], &turn)), ["unknown"]);
    assert_eq!(home.phone.calls(), ["hang"]);
}
