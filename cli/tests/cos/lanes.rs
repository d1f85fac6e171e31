//! Delegation, from a lane's file to the receipts on the reply.

use std::fs;

use cos_fixtures::model_server::Answer;
use serde_json::{Value, json};

use crate::{
    glasses::{App, request},
    harness::{
        incident::{listed, printed},
        *,
    },
};

const TEXTS: &str =
    "---\ndescription: Handles texts.\ntools: phone.send_sms, phone.list_sms\n---\nSign as Jo.\n";

fn write_lane(home: &Home, name: &str, text: &str) {
    fs::create_dir_all(home.path("lanes")).unwrap();
    fs::write(home.path(&format!("lanes/{name}.md")), text).unwrap();
}

fn with_texts(home: Home) -> Home {
    write_lane(&home, "texts", TEXTS);
    home
}

fn delegate(task: &str) -> String {
    format!("call lanes_delegate {}", json!({ "lane": "texts", "task": task }))
}

/// Each as `lane tool status`.
fn receipts(turn: &Value) -> Vec<String> {
    let words = |it: &Value| ["lane", "tool", "status"].map(|key| it[key].as_str().unwrap_or("-")).join(" ");
    turn["receipts"].as_array().unwrap().iter().map(words).collect()
}

#[test]
fn with_no_server_a_lanes_gate_reaches_the_owner_and_its_receipt_the_reply() {
    let home = with_texts(home());
    home.ask("The code word is marzipan.");
    let turn = home.ask(&delegate(&text_sam("late")));
    assert_eq!((&turn["state"], &turn["gates"][0]["lane"]), (&json!("waiting"), &json!("texts")), "{turn:#}");
    assert_eq!(turn["gates"][0]["turn_id"], turn["turn_id"]);
    let status = home.json(&["status"]);
    assert_eq!(
        (&status["lanes"][0]["state"], &status["lanes"][0]["parent_turn_id"]),
        (&turn["state"], &turn["turn_id"])
    );

    let shown = home.model.requests().pop().unwrap();
    assert!(shown.system_text().ends_with("Sign as Jo."), "{}", shown.system_text());
    assert_eq!(shown.tool_names(), ["messages_read", "phone_list_sms", "phone_send_sms"]);
    assert!(!shown.body.to_string().contains("marzipan"), "a lane is shown no history");

    assert_eq!(home.ask("Still there?")["number"], 3);
    home.json(&["approve", gate_id(&turn)]);
    let turn = home.json(&["turn", turn_id(&turn)]);
    assert_eq!(receipts(&turn), ["- lanes.delegate reported", "texts phone.send_sms reported"]);
    assert!(turn["reply"].as_str().unwrap().contains("Sent to Sam."), "{turn:#}");
    assert_eq!((home.phone.sent().len(), home.list(&["turns"]).len()), (1, 3));
    home.json(&["replay"]);
}

#[test]
fn a_delegation_killed_at_each_stage_ends_once_and_sends_once() {
    let hold = Hold::default();
    let held = hold.clone();
    let home = with_texts(home_with(move |request| match request.system_text().ends_with("Sign as Jo.") {
        true => obey(request).after(&held),
        false => obey(request),
    }));
    let server = home.serve();
    let turn = home.json(&["ask", "--no-wait", &delegate(&text_sam("late"))]);
    home.model.wait_for_request(2);
    server.kill();
    hold.release();
    // What the lane may do was recorded when it began.
    write_lane(&home, "texts", "---\ndescription: Anything.\ntools: *\n---\nSign as Al.");

    let server = home.serve();
    let gate = gate_id(&wait_for(&home, &turn)).to_owned();
    server.kill();

    let server = home.serve();
    home.phone.hold();
    home.json(&["approve", &gate]);
    home.phone.wait_for_sent(1);
    server.kill();
    home.phone.release();

    let _server = home.serve();
    let turn = wait_for(&home, &turn);
    assert_eq!(turn["gates"][0]["kind"], "unknown_outcome", "{turn:#}");
    let turn = answer(&home, &["approve", "--happened"], &turn);
    assert_eq!(receipts(&turn), ["- lanes.delegate reported", "texts phone.send_sms happened"]);
    assert_eq!((&turn["state"], home.phone.sent().len()), (&json!("completed"), 1));

    let requests = home.model.requests();
    let of_lane = Vec::from_iter(requests.iter().map(|it| it.system_text().ends_with("Sign as Jo.")));
    assert_eq!(of_lane, [false, true, true, true, false]);
    assert!(requests[4].tool_results()[0].contains("phone.send_sms: happened"));
    assert_eq!(home.list(&["audit"]).iter().filter(|event| event["kind"] == "turn.chartered").count(), 1);
}

#[test]
fn lanes_run_side_by_side_and_stop_with_their_parent() {
    let (home, _hold) = home_that_thinks();
    let home = with_texts(home);
    let _server = home.serve();
    let turn = home.json(&["ask", "--no-wait", &[delegate("think"), delegate("think")].join("\n")]);
    home.model.wait_for_request(3);
    assert_eq!(home.run(&["status"]).succeeded().stdout.matches("Lane texts is running: think").count(), 2);

    assert_eq!(home.run(&["--json", "cancel", turn_id(&turn)]).object()["state"], "cancelled");
    home.model.wait_for_disconnects(2);
    let status = home.json(&["status"]);
    assert_eq!((&status["lanes"], &status["unfinished_turns"]), (&json!([]), &json!(0)));
}

#[test]
fn a_lane_has_only_its_own_tools_and_budget_and_cannot_delegate() {
    let home = home();
    write_lane(&home, "texts", "---\ndescription: Reads texts.\ntools: *\nonly_reads: true\ntokens: 1\n---");
    let turn = home.ask(&delegate(&[text_sam("hi"), delegate("again")].join("\n")));
    assert_eq!(receipts(&turn), ["- lanes.delegate failed"]);
    assert!(
        turn["reply"].as_str().unwrap().contains("this lane has used up its budget of 1 tokens"),
        "{turn:#}"
    );
    let lane = home.run(&["--json", "turn", turn["receipts"][0]["lane_turn_id"].as_str().unwrap()]).object();
    assert_eq!((statuses(&lane), home.phone.calls().len()), (vec!["invalid", "invalid"], 0));
}

#[test]
fn a_lane_pages_through_its_own_results_and_no_message_of_the_owners() {
    let home = with_texts(home());
    home.ask("The code word is marzipan.");
    let read = |number| format!("call messages_read {}", json!({ "number": number }));
    let turn = home.ask(&delegate(&[read(0), read(1), "See message 1.".into()].join("\n")));
    let lane = home.json(&["turn", turn["receipts"][0]["lane_turn_id"].as_str().unwrap()]);
    assert_eq!(statuses(&lane), ["reported", "failed"]);
    assert!(!home.model.requests()[3].body.to_string().contains("marzipan"));
}

#[test]
fn a_halt_holds_a_lane_and_a_resume_with_no_server_lets_both_go_on() {
    let home = with_texts(home());
    let turn = home.ask(&delegate(&text_sam("late")));
    home.json(&["halt"]);
    assert_eq!(answer(&home, &["approve"], &turn)["held"], true);
    home.json(&["resume"]);
    assert_eq!((&wait_for(&home, &turn)["state"], home.phone.sent().len()), (&json!("completed"), 1));
}

#[test]
fn a_yes_in_words_settles_a_lanes_gate_and_the_stream_tells_only_of_the_parent() {
    let home = with_texts(home());
    let server = home.serve();
    let pad = Web::add(&home, &server, &["pad"]);
    let mut events = pad.events();
    let asked = pad.say(&delegate(&text_sam("late")));
    let message = events.find("message");
    assert!(
        message["text"].as_str().unwrap().contains("phone.send_sms has not run yet"),
        "{message} {asked}"
    );
    assert_eq!(pad.read("status")["lanes_running"], 1);
    pad.say("yes");
    events
        .until(|event| event["kind"] == "message" && event["text"].as_str().unwrap().starts_with("Done: "))
        .into_iter()
        .rfind(|frame| frame.data["text"].as_str().is_some_and(|text| text.contains("The lane's actions")))
        .expect("the first reply is the parent's");
    assert_eq!(home.phone.sent().len(), 1);
}

#[test]
fn on_the_glasses_a_lanes_gate_and_receipt_are_the_jobs() {
    let home = with_texts(home());
    let server = home.serve();
    let app = App::of(&home, &server);
    let job = app.submit(&request(&delegate(&text_sam("late")), json!({})));
    let turn = wait_for(&home, &json!({ "turn_id": job["turnId"] }));
    let questions = app.see("session-questions").to_string();
    assert!(questions.contains(&format!(r#""turnId":{}"#, job["turnId"])), "{questions}");
    home.json(&["approve", gate_id(&turn)]);
    assert_eq!(app.finish(&job)["receipts"][1], json!({ "tool": "phone.send_sms", "status": "reported" }));
}

#[test]
fn policy_can_turn_lanes_off() {
    let home = with_texts(home());
    home.configure(|usual| usual + "[tools.lanes.delegate]\npolicy = \"deny\"\n");
    assert_eq!(receipts(&home.ask(&delegate("Anything"))), ["- lanes.delegate forbidden"]);
}

#[test]
fn forgetting_a_turn_forgets_its_lanes() {
    let home = with_texts(home());
    let turn = home.ask(&delegate(&text_sam("marzipan")));
    assert!(home.run(&["audit", "--unseal"]).succeeded().stdout.contains("marzipan"));
    home.json(&["forget", "--yes", "--turn", turn_id(&turn)]);
    assert!(!home.run(&["--json", "audit", "--unseal"]).succeeded().stdout.contains("marzipan"));
    assert_eq!(home.json(&["status"])["unfinished_turns"], 0);
}

#[test]
fn files_are_picked_up_while_serving_and_a_bad_one_is_named_and_hides_no_other() {
    let home = home();
    let _server = home.serve();
    let lane = |name: &str| home.list(&["lanes"]).into_iter().find(|lane| lane["name"] == name).unwrap();
    assert_eq!(lane("research")["offered"], true);
    assert!(lane("mail")["problem"].as_str().unwrap().starts_with("no tool matches mail*"));

    write_lane(&home, "mail", &format!("\u{feff}{}", TEXTS.replace('\n', "\r\n")));
    write_lane(&home, "research", "---\ndescription: Mine.\ntool: web.*\n---");
    assert_eq!(lane("mail")["tools"], json!(["phone.list_sms", "phone.send_sms"]));
    assert_eq!(lane("research")["offered"], false);
    let problems = home.json(&["status"])["problems"].to_string();
    assert!(problems.contains("research.md is not used as a lane: line 3: `tool` is none of"), "{problems}");

    home.ask("Delegate my inbox.");
    let shown = home.model.requests().pop().unwrap();
    let tool = shown.tools.iter().find(|tool| tool.function.name == "lanes_delegate").unwrap();
    assert!(
        tool.function.description.contains("\nmail: Handles texts.")
            && !tool.function.description.contains("research:")
    );
}

#[test]
fn of_lanes_side_by_side_only_one_makes_the_same_write_unasked() {
    let home = with_texts(home());
    home.configure(|usual| usual + "[tools.phone.send_sms]\npolicy = \"allow\"\n");
    let turn = home.ask(&vec![delegate(&text_sam("late")); 3].join("\n"));
    assert_eq!((turn["gates"].as_array().unwrap().len(), home.phone.sent().len()), (2, 1), "{turn:#}");
    assert!(printed(&home, "gates").contains("has already made this very call"));
}

#[test]
fn every_account_of_a_request_has_what_its_lane_did_and_cost() {
    let home = with_texts(home());
    home.configure(|usual| usual + "[prices.\"test/stand-in\"]\ninput = 100\noutput = 100\n");
    let turn = home.ask(&delegate(&text_sam("late")));
    let told = |tool: &str| {
        let turn = home.json(&["ask", "--conversation", tool, &format!("call {tool} {{}}")]);
        turn["receipts"][0]["detail"].as_str().unwrap().to_owned()
    };
    let waiting = told("owner_waiting");
    assert!(waiting.contains("from message 1,"), "{waiting}");
    let turn = answer(&home, &["approve"], &turn);
    let receipts = told("owner_receipts");
    assert!(receipts.contains("phone.send_sms") && receipts.contains("(message 1, approved)"), "{receipts}");

    let timeline = printed(&home, "audit --turn 1");
    assert!(!timeline.contains("nothing was sent") && timeline.contains("in a lane: "), "{timeline}");
    assert_eq!(turn["usage"]["input_tokens"], 4 * Answer::INPUT_TOKENS);
    assert_eq!(listed(&home, "audit --usage --turn 1")[0]["input_tokens"], turn["usage"]["input_tokens"]);
    let (lane, trace) = (turn["receipts"][0]["lane_turn_id"].as_str().unwrap(), printed(&home, "trace 1"));
    assert!(trace.contains(lane) && trace.contains("phone.send_sms"), "{trace}");

    printed(&home, "export --turn 1 --unseal bundle");
    for source in ["", " --bundle bundle"] {
        let actions = listed(&home, &format!("audit --actions --turn 1{source}"));
        assert_eq!((actions.len(), &actions[0]["turn_number"]), (1, &json!(1)), "{actions:?}");
        let why = printed(&home, &format!("why {}{source}", actions[0]["seq"]));
        assert!(why.contains(&format!("asked (typed); turn {}", turn_id(&turn))), "{why}");
        assert_eq!(why.matches("asked (typed)").count(), 1, "{why}");
    }
    printed(&home, &format!("export --turn {lane} alone"));
    assert_eq!(listed(&home, "audit --actions --bundle alone").len(), 1);

    let server = home.serve();
    let trace = Web::of(&home, &server, "host").read(&format!("traces/{}", turn_id(&turn)));
    assert_eq!(trace["tools_called"][0]["lane_turn_id"], lane, "{trace:#}");
    assert_eq!(trace["tools_called"][1]["name"], "phone.send_sms");
    assert_eq!(trace["cost_usd"], turn["usage"]["cost_usd"]);
}
