//! Turns that no crash interrupts.

use std::fs;

use crate::harness::*;

#[test]
fn a_conversation_is_remembered_and_its_messages_are_numbered() {
    let home = home();
    let _server = home.serve();
    let first = home.ask("my name is Zoë");
    home.json(&["ask", "marzipan", "--conversation", "elsewhere"]);
    let third = home.ask("who am I?");

    assert_eq!(first["reply"], "You said: my name is Zoë");
    assert_eq!([&first["number"], &third["number"]], [1, 3]);
    let prompt = home.model.wait_for_request(3).body.to_string();
    assert!(prompt.contains("my name is Zoë") && !prompt.contains("marzipan"), "{prompt}");
    assert_eq!(home.list(&["turns", "--limit", "1"]), [third]);
}

#[test]
fn a_key_gives_the_same_turn_again_and_refuses_other_words() {
    let home = home();
    let server = home.serve();
    let ask = ["--json", "ask", "hello", "--key", "k"];
    let racers = [(); 4].map(|()| home.start(&ask));
    let mut turns = racers.map(|racer| racer.wait().succeeded().object()).to_vec();
    server.kill();
    let _server = home.serve();
    turns.push(home.run(&ask).succeeded().object());

    assert!(turns.iter().all(|turn| *turn == turns[0]), "{turns:#?}");
    home.run(&["ask", "goodbye", "--key", "k"]).failed("already used");
    assert_eq!(home.model.requests().len(), 1);
}

#[test]
fn the_calls_of_one_round_run_together_and_answer_in_order() {
    let home = home();
    home.configure(|usual| {
        usual.replace(r#"send_sms = "send""#, r#"send_sms = "draft""#)
            + "[tools.phone.send_sms]\ntouches = []\n"
    });
    let _server = home.serve();
    home.phone.hold();
    let calls = [text_sam("one"), text_sam("two").replace("Sam", "Ana"), "call no_such_tool {}".into()];
    let turn = home.json(&["ask", "--no-wait", &calls.join("\n")]);
    home.phone.wait_for_sent(2);
    home.phone.release();

    assert_eq!(statuses(&wait_for(&home, &turn)), ["reported", "reported", "invalid"]);
    let request = home.model.wait_for_request(2);
    let results = request.tool_results();
    assert!(results[0].contains("Sam") && results[1].contains("Ana"), "{results:?}");
}

#[test]
fn a_note_is_written_unasked() {
    let home = home();
    let turn = home.ask(r#"call notes_create {"path":"shopping.md","text":"Oat milk"}"#);
    assert_eq!(statuses(&turn), ["confirmed"], "{turn:#}");
    assert_eq!(fs::read_to_string(home.path("notes/shopping.md")).unwrap().trim(), "Oat milk");
}

#[test]
fn a_huge_result_reaches_the_model_as_an_excerpt() {
    let home = home();
    let turn = answer(&home, &["approve"], &home.ask(r#"call phone_flood {"bytes":1000000}"#));
    assert_eq!(statuses(&turn), ["reported"]);
    let request = home.model.wait_for_request(2);
    let excerpt = request.tool_results()[0];
    assert!(excerpt.len() < 20_000 && excerpt.contains("of 1000000 bytes"), "{} bytes", excerpt.len());
}

#[test]
fn a_rate_limit_after_a_tool_repeats_only_the_request() {
    let home = home_with({
        let limit = std::sync::Once::new();
        move |request| {
            let mut reply = obey(request);
            if !request.tool_results().is_empty() {
                limit.call_once(|| reply = Reply::error(429, "slow down"));
            }
            reply
        }
    });
    let turn = answer(&home, &["approve"], &home.ask(&text_sam("late")));
    assert_eq!(turn["state"], "completed");
    assert_eq!((home.phone.sent().len(), home.model.requests().len()), (1, 3));
}

#[test]
fn a_cancel_hangs_up_on_the_model_and_frees_the_conversation() {
    let (home, _hold) = home_that_thinks();
    let _server = home.serve();
    let turn = home.json(&["ask", "--no-wait", "think"]);
    let next = home.json(&["ask", "--no-wait", "next"]);
    home.model.wait_for_request(1);
    assert_eq!(next["state"], "accepted");

    let cancelled = home.json(&["cancel", turn_id(&turn)]);
    assert!(cancelled["state"] == "cancelled" && cancelled["reply"].is_null(), "{cancelled:#}");
    home.model.wait_for_disconnects(1);
    assert_eq!(wait_for(&home, &next)["reply"], "You said: next");
    assert_eq!(home.json(&["cancel", turn_id(&next)])["state"], "completed");
}

#[test]
fn a_cancel_inside_a_tool_leaves_its_outcome_unknown() {
    let home = home();
    let _server = home.serve();
    let turn = home.json(&["ask", "--no-wait", "call phone_hang {}"]);
    wait_until("the call", || home.phone.calls() == ["hang"]);

    let turn = home.json(&["cancel", turn_id(&turn)]);
    assert_eq!((turn["state"].as_str(), statuses(&turn)), (Some("cancelled"), vec!["unknown"]));
    wait_until("the tool to hear of it", || home.phone.cancellations() == 1);
    assert_eq!(home.ask("call phone_hang {}")["state"], "waiting", "the same write again must ask");
}
