//! `kill -9` anywhere, and still one answer.

use cos_fixtures::home::Server;
use serde_json::Value;

use crate::harness::*;

fn restart(home: &Home, server: Server) -> Server {
    server.kill();
    home.serve()
}

#[track_caller]
fn assert_one_reply(home: &Home, turn: &Value) {
    assert_eq!(turn["state"], "completed", "{turn:#}");
    assert_eq!(home.list(&["turns"]).len(), 1);
    assert_eq!(home.list(&["audit"]).iter().filter(|event| event["kind"] == "turn.ended").count(), 1);
    assert_eq!(home.model.requests().iter().find_map(|request| request.flaw.clone()), None);
}

/// Gives a turn whose message went out just before the kill.
fn kill_inside_the_tool(home: &Home) -> Value {
    let server = home.serve();
    let turn = home.ask(&text_sam("late"));
    home.phone.hold();
    home.json(&["approve", gate_id(&turn)]);
    home.phone.wait_for_sent(1);
    server.kill();
    home.phone.release();
    turn
}

#[test]
fn during_the_model_call_the_turn_resumes_by_itself_and_its_client_keeps_waiting() {
    let (home, hold) = home_that_thinks();
    let server = home.serve();
    let client = home.start(&["--json", "ask", "think"]);
    home.model.wait_for_request(1);
    server.kill();
    hold.release();

    let _server = home.serve();
    let turn = client.wait().succeeded().object();
    assert_eq!(turn["reply"], "Let me see.");
    assert_eq!(home.model.requests().len(), 2);
    assert_one_reply(&home, &turn);
}

#[test]
fn at_the_gate_it_keeps_its_id_and_a_finished_call_stays_finished() {
    let home = home();
    let server = home.serve();
    let turn = home.ask(&format!("call phone_list_sms {{}}\n{}", text_sam("late")));
    let _server = restart(&home, restart(&home, server));

    assert_eq!(home.json(&["gates"]), turn["gates"][0]);
    assert_one_reply(&home, &answer(&home, &["approve"], &turn));
    assert_eq!(home.phone.calls(), ["list_sms", "send_sms"]);
    assert_eq!(home.model.requests().len(), 2);
}

#[test]
fn inside_a_write_the_owner_says_what_to_do() {
    let choices: [(&[&str], _, _); 3] = [
        (&["approve", "--happened"], "happened", 1),
        (&["deny"], "unknown", 1),
        (&["approve"], "reported", 2),
    ];
    for (choice, status, messages) in choices {
        let home = home();
        let turn = kill_inside_the_tool(&home);
        let _server = restart(&home, restart(&home, home.serve()));
        let turn = wait_for(&home, &turn);
        assert_eq!(turn["gates"][0]["kind"], "unknown_outcome", "{turn:#}");
        assert_eq!(home.phone.sent().len(), 1);

        let turn = answer(&home, choice, &turn);
        assert_one_reply(&home, &turn);
        assert_eq!((statuses(&turn), home.phone.sent().len()), (vec![status], messages));
        assert_eq!(home.model.requests().len(), 2);
    }
}

#[test]
fn inside_an_idempotent_write_it_runs_again_unasked_with_the_same_call_id() {
    let home = home();
    home.configure(|usual| usual.replace("classes =", "idempotent = [\"send_sms\"]\nclasses ="));
    let turn = kill_inside_the_tool(&home);
    let _server = home.serve();
    let turn = wait_for(&home, &turn);
    assert_one_reply(&home, &turn);
    let sent = home.phone.sent();
    assert_eq!(sent.len(), 2);
    assert!(sent.iter().all(|sms| sms.call_id.as_deref() == turn["receipts"][0]["call_id"].as_str()));
}

#[test]
fn just_before_the_reply_only_the_last_round_is_asked_for_again() {
    let hold = Hold::default();
    let last_word = hold.clone();
    let home = home_with(move |request| match request.tool_results().len() {
        0 => obey(request),
        _ => Reply::text_then_hang("It is sent.", &last_word, ""),
    });
    let server = home.serve();
    let turn = home.ask(&text_sam("late"));
    home.json(&["approve", gate_id(&turn)]);
    home.model.wait_for_request(2);
    server.kill();
    hold.release();

    let server = home.serve();
    home.model.wait_for_request(3);
    let turn = wait_for(&home, &turn);
    let _server = restart(&home, server);
    assert_eq!(wait_for(&home, &turn), turn);
    assert_eq!(turn["reply"], "It is sent.");
    assert_one_reply(&home, &turn);
    let results: Vec<_> = home.model.requests().iter().map(|request| request.tool_results().len()).collect();
    assert_eq!((results, home.phone.sent().len()), (vec![0, 1, 1], 1));
}

#[tokio::test]
async fn amid_busy_turns_none_is_lost_and_no_write_happens_twice() {
    let home = home();
    home.configure(|usual| usual.replace(r#"send_sms = "send""#, r#"send_sms = "draft""#));
    let mut acknowledged = Vec::new();
    for round in 0..6 {
        let sent_before = home.phone.sent().len();
        let server = home.serve();
        let api = Api::host(&home, &server);
        for conversation in ["a", "b", "c", "d", "e", "f"] {
            let text = text_sam(&format!("{round}{conversation}"));
            acknowledged.push(api.submit(&text, conversation).await.unwrap().turn_id);
        }
        home.phone.wait_for_sent(sent_before + round);
        server.kill();
    }

    let server = home.serve();
    let api = Api::host(&home, &server);
    for turn_id in &acknowledged {
        let turn = api.wait(turn_id).await;
        let receipt = &turn.receipts[0];
        let sent =
            home.phone.sent().iter().filter(|it| it.call_id.as_ref() == Some(&receipt.call_id)).count();
        let is_put_to_the_owner = !receipt.gate_id.is_empty();
        assert!(
            if is_put_to_the_owner { sent <= 1 } else { sent == 1 && !turn.reply.is_empty() },
            "{turn:#?}"
        );
    }
}

#[test]
fn no_mcp_server_outlives_its_cos() {
    let home = home();
    let server = home.serve();
    home.json(&["ask", "--no-wait", "call phone_hang {}"]);
    wait_until("the tool's child", || home.phone.running_pids().len() == 2);
    server.kill();
    wait_until("the orphans to end", || home.phone.running_pids().is_empty());

    let _server = home.serve();
    home.ask("call phone_list_sms {}");
    assert_eq!(home.phone.running_pids().len(), 1);
}
