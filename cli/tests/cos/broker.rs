//! Policy, rules, edits, questions, checks, tripwires and budgets, as an owner meets them.

use cos_fixtures::home::Terminal;
use cos_proto::v1::{event::Change, subscribe_request::Start};
use serde_json::{Value, json};

use crate::harness::*;

const SENT_FOLDER: &str =
    "[tools.phone.send_sms]\ncheck = { tool = \"list_sms\", match = { call_id = \"{call_id}\" } }\n";

fn home_set(keys: &str) -> Home {
    let home = home();
    home.configure(|usual| usual + keys);
    home
}

fn texts_sent(home: &Home) -> Vec<String> {
    home.phone.sent().into_iter().map(|sms| sms.text).collect()
}

/// In a conversation of its own, so that no earlier result taints it.
fn ask_afresh(home: &Home, text: &str) -> Value {
    home.json(&["ask", "--conversation", &uuid::Uuid::new_v4().to_string(), text])
}

#[test]
fn the_matrix_is_set_by_class_and_by_tool() {
    let home = home_set(
        "[policy]\nread = \"ask\"\nsend = \"allow\"\n[tools.phone.hang]\npolicy = \"deny\"\n[tools.phone.sned]\n",
    );
    let _server = home.serve();
    assert_eq!(statuses(&ask_afresh(&home, &text_sam("hi"))), ["reported"]);
    assert_eq!(statuses(&ask_afresh(&home, "call phone_list_sms {}")), ["waiting"]);
    assert_eq!(statuses(&ask_afresh(&home, "call phone_hang {}")), ["forbidden"]);
    assert_eq!(home.phone.calls(), ["send_sms"]);

    let tools = home.list(&["tools"]);
    let tool = |name: &str| tools.iter().find(|tool| tool["name"] == name).unwrap();
    assert_eq!([&tool("phone.hang")["class"], &tool("phone.hang")["policy"]], ["draft", "deny"]);
    assert!(tool("phone.sned")["reason"].as_str().unwrap().contains("spelling"));
}

#[test]
fn a_faulty_policy_names_its_line() {
    for (keys, complaint) in [
        ("[policy]\ncredential = \"allow\"\n", "line 18: the class credential"),
        ("[policy]\nsned = \"ask\"\n", "line 18: unknown variant"),
        ("[tripwires]\nburst = \"lots\"\n", "line 18: a rate is"),
        ("[tripwires]\npatterns = [\"(\"]\n", "line 18: this is not a regular expression"),
        ("[budgets]\nday = { usd = \"$5\" }\n", "line 18: expected a number of US dollars"),
        (
            "[tools.phone.send_sms]\ncheck = { tool = \"list_sms\", match = { to = \"{arguments.to}\" } }\n",
            "earlier, identical call",
        ),
    ] {
        home_set(keys).run(&["serve"]).failed(complaint);
    }
}

#[test]
fn like_approvals_lead_to_an_offer_and_a_rule_keeps_to_its_terms_across_a_restart() {
    let home = home();
    let server = home.serve();
    let mut last = String::new();
    for text in ["one", "two", "three"] {
        let turn = home.ask(&text_sam(text));
        last = home.run(&["approve", gate_id(&turn)]).succeeded().stderr;
        assert_eq!(last.contains("cos rule add"), text == "three");
        wait_for(&home, &turn);
    }
    assert!(home.list(&["rule", "list"]).is_empty(), "an offer is not a rule");
    let command = last.lines().find_map(|line| line.trim().strip_prefix("cos ")).unwrap();
    assert_eq!(command, "rule add --when=only:text,to --when=to=Sam --rate 3/day -- phone.send_sms");
    let rule = home.json(&command.split(' ').collect::<Vec<_>>());

    assert_eq!(home.ask(&text_sam("four"))["receipts"][0]["rule_id"], rule["rule_id"]);
    assert_eq!(statuses(&home.ask(r#"call phone_send_sms {"to":"Kim","text":"other"}"#)), ["waiting"]);
    server.kill();
    let _server = home.serve();
    let states = ["five", "six", "seven"].map(|text| home.ask(&text_sam(text))["state"].clone());
    assert_eq!(states, ["completed", "completed", "waiting"]);
    assert_eq!(home.json(&["rule", "list"])["used"], 3);

    home.json(&["rule", "revoke", rule["rule_id"].as_str().unwrap()]);
    assert!(home.list(&["rule", "list"]).is_empty());
    assert_eq!(home.files_holding("Sam"), Vec::<std::path::PathBuf>::new());
}

#[test]
fn a_rule_that_could_never_match_is_refused() {
    let home = home();
    for tool in ["phone.sned_sms", "phon.send_sms"] {
        home.run(&["rule", "add", tool, "--any-arguments"]).failed("no such tool");
    }
    for condition in ["too=Sam", "to!=Sam", "only:to,txet"] {
        home.run(&["rule", "add", "phone.send_sms", "--when", condition]).failed("does not take");
    }
    assert_eq!(
        home.json(&["rule", "add", "phone.send_sms", "--when", "to = Sam"])["conditions"][0],
        "to=Sam"
    );
}

#[test]
fn a_check_that_cannot_be_made_is_a_problem_and_shows_in_the_receipt() {
    let home = home_set(&SENT_FOLDER.replace("list_sms", "list_smss"));
    assert!(home.run(&["tools"]).succeeded().stdout.contains("needs phone.list_smss"));
    let turn = home.ask(&text_sam("late"));
    assert!(home.run(&["approve", gate_id(&turn)]).succeeded().stderr.contains("could not be made"));
}

#[test]
fn a_gate_says_what_was_asked_and_that_outside_text_was_read() {
    let home = home();
    home.ask("call phone_list_sms {}");
    let gate = &home.ask(&text_sam("late"))["gates"][0];
    assert_eq!([&gate["tainted"], &gate["request"]], [&json!(true), &json!(text_sam("late"))]);
    assert!(gate["reason"].as_str().unwrap().ends_with("This turn has read outside text."));
}

#[test]
fn an_edit_runs_in_place_of_the_original_and_the_model_is_told() {
    let home = home();
    let _server = home.serve();
    let turn = home.ask(&text_sam("rude"));
    home.run(&["approve", gate_id(&turn), "--arguments", r#"{"to":"Sam"}"#]).failed("'text'");
    let done = answer(&home, &["approve", "--arguments", r#"{"to":"Sam","text":"polite"}"#], &turn);
    assert_eq!(texts_sent(&home), ["polite"]);
    assert!(done["reply"].as_str().unwrap().contains("changed the arguments"), "{done:#}");
    home.run(&["approve", gate_id(&turn)]).failed("host approved it, with edited arguments");
}

#[test]
fn arguments_that_do_not_fit_the_schema_never_reach_a_gate() {
    let home = home();
    let turn = home.ask(r#"call phone_send_sms {"to":5}"#);
    assert_eq!(statuses(&turn), ["invalid"]);
    assert!(turn["reply"].as_str().unwrap().contains("want string"), "{turn:#}");
    assert_eq!(turn["receipts"][0]["tool"], "phone_send_sms");
    assert!(home.phone.calls().is_empty());
    assert_eq!(statuses(&home.ask("call owner_ask {}")), ["invalid"]);
    assert_eq!(statuses(&home.ask(r#"call notes_list {"folder":null}"#)), ["reported"]);
}

#[test]
fn a_question_survives_a_restart_and_its_answer_reaches_the_model() {
    let home = home();
    let server = home.serve();
    let turn = home.ask(r#"call owner_ask {"question":"Which day?"}"#);
    server.kill();
    let _server = home.serve();
    assert_eq!(home.json(&["gates"])["kind"], "question");
    home.run(&["approve", gate_id(&turn)]).failed("it is a question");
    home.json(&["answer", gate_id(&turn), "Friday"]);
    assert!(wait_for(&home, &turn)["reply"].as_str().unwrap().ends_with("Friday"));
    home.run(&["answer", gate_id(&turn), "Monday"]).failed("host answered it");
}

#[test]
fn a_turns_gates_are_one_card_at_a_terminal_and_can_be_edited_or_denied_with_a_reason() {
    let home = home_with(|request| match (said(request), request.tool_results().is_empty()) {
        (word, true) => Reply::calls(
            &[1, 2]
                .map(|nth| json!({ "to": "Sam", "text": format!("{word} {nth}") }).to_string())
                .each_ref()
                .map(|arguments| ("phone_send_sms", arguments.as_str())),
        ),
        _ => Reply::text(&format!("Done: {} End.", request.tool_results().join(" "))),
    });
    let card = "Run all 2 (y), none (n), or decide one by one (o)? ";
    let mut terminal = Terminal::open(&home, &[], &["chat"]);
    terminal.answer("> ", "all");
    terminal.answer(card, "y");
    terminal.expect("End.");
    terminal.answer("> ", "each");
    terminal.answer(card, "o");
    terminal.answer("Run it? [y/n] ", "n too late in the day");
    terminal.answer("Run it? [y/n] ", "e");
    terminal.answer("Run with: ", "\x15{\"to\":\"Sam\",\"text\":\"edited\"}");
    terminal.expect("too late in the day");
    terminal.expect("End.");
    assert_eq!(texts_sent(&home), ["all 1", "all 2", "edited"]);
}

#[test]
fn a_check_confirms_a_message_and_settles_an_outcome_that_a_crash_left_unknown() {
    let home = home_set(SENT_FOLDER);
    let server = home.serve();
    assert_eq!(statuses(&answer(&home, &["approve"], &home.ask(&text_sam("first")))), ["confirmed"]);

    home.phone.hold();
    let turn = home.ask(&text_sam("second"));
    home.json(&["approve", gate_id(&turn)]);
    home.phone.wait_for_sent(2);
    server.kill();
    home.phone.release();
    let _server = home.serve();
    assert_eq!(statuses(&wait_for(&home, &turn)), ["confirmed"]);
    assert_eq!(texts_sent(&home), ["first", "second"]);
}

#[test]
fn a_tool_that_says_ok_and_sends_nothing_is_not_confirmed() {
    let home = home_set(&SENT_FOLDER.replace("send_sms", "answer"));
    let _server = home.serve();
    answer(&home, &["approve"], &home.ask(&text_sam("an earlier one")));
    let turn = answer(
        &home,
        &["approve"],
        &home.ask(r#"call phone_answer {"content":[{"type":"text","text":"ok"}]}"#),
    );
    assert_eq!(
        [statuses(&turn)[0], turn["receipts"][0]["finding"].as_str().unwrap()],
        ["unconfirmed", "not_found"]
    );
    assert_eq!(home.phone.calls().iter().filter(|call| *call == "answer").count(), 1);
}

#[test]
fn writes_to_one_thing_run_in_order_while_others_go_on() {
    let home = home_set("[tools.phone.send_sms]\npolicy = \"allow\"\ntouches = [\"to\"]\n");
    let server = home.serve();
    home.phone.hold();
    let start = |to: &str, text: &str| {
        let call = format!("call phone_send_sms {}", json!({ "to": to, "text": text }));
        home.json(&["ask", "--no-wait", "--conversation", text, &call])
    };
    start("Sam", "first");
    home.phone.wait_for_sent(1);
    let second = start("sam", "second");
    wait_until("the second call", || {
        home.json(&["turn", turn_id(&second)])["receipts"][0]["status"] == "pending"
    });
    start("Kim", "other");
    home.phone.wait_for_sent(2);
    assert_eq!(texts_sent(&home), ["first", "other"]);

    // The lease of a turn that only a server will resume does not block a command that has none.
    server.kill();
    home.phone.release();
    assert_eq!(statuses(&wait_for(&home, &second)), ["reported"]);
}

#[tokio::test]
async fn a_tripwire_halts_everything_alerts_devices_and_outlasts_a_restart() {
    let home = home_set("[policy]\nsend = \"allow\"\n[tripwires]\nburst = \"2/hour\"\n");
    let server = home.serve();
    home.json(&["endpoint", "add", "glasses"]);
    let mut feed =
        Api::with_token(&server, &home.token("glasses")).subscribe(Start::FromBeginning(true)).await.unwrap();
    let turns = ["one", "two", "three"].map(|text| ask_afresh(&home, &text_sam(text)));
    assert_eq!(turns[2]["held"], true);
    let alert = feed.events_until(|event| event.kind == "broker.halted").await.pop().unwrap();
    assert!(
        matches!(alert.change, Some(Change::HaltChanged(halt)) if halt.by_tripwire && halt.reason.contains("burst"))
    );

    server.kill();
    let _server = home.serve();
    assert!(home.json(&["status"])["halt_reason"].as_str().unwrap().contains("burst"));
    assert_eq!(texts_sent(&home), ["one", "two"]);
    home.json(&["resume"]);
    assert_eq!(statuses(&wait_for(&home, &turns[2])), ["reported"]);
}

#[test]
fn a_days_budget_is_checked_before_each_request_and_kept_across_restarts() {
    let keys = "[budgets]\nday = { usd = 0.01 }\n";
    let home = home_set(keys);
    home.run(&["ask", "hello"]).failed("has no price");
    home.configure(|usual| usual + keys + "[prices.\"test/stand-in\"]\ninput = 5000\noutput = 5000\n");
    assert_eq!(home.ask("hello")["state"], "completed");
    home.run(&["ask", "again"]).failed("budget of $0.01");
    assert_eq!(home.model.requests().len(), 1);
}

#[test]
fn an_idle_server_asks_no_model() {
    let home = home();
    home.ask("hello");
    for _ in 0..3 {
        home.serve().stop();
    }
    assert_eq!(home.model.requests().len(), 1);
}

#[test]
fn a_proposed_policy_is_tried_on_past_calls_and_changes_nothing() {
    let home = home();
    answer(&home, &["approve"], &ask_afresh(&home, &text_sam("hello")));
    ask_afresh(&home, "call phone_list_sms {}");
    ask_afresh(&home, "call notes_list {}");
    let proposed = home.scratch().join("proposed.toml");
    std::fs::write(&proposed, "[policy]\nsend = \"allow\"\n[tools.phone.list_sms]\npolicy = \"deny\"\n")
        .unwrap();

    let before = home.files("");
    let changes = home.list(&["replay", "--policy", proposed.to_str().unwrap()]);
    let changes: Vec<_> =
        changes.iter().map(|change| [&change["tool"], &change["was"], &change["would_be"]]).collect();
    assert_eq!(changes, [["phone.send_sms", "asked", "allowed"], ["phone.list_sms", "allowed", "forbidden"]]);
    assert!(home.list(&["replay", "--policy", home.path("config.toml").to_str().unwrap()]).is_empty());
    assert!(home.files("") == before);
}

#[test]
fn a_call_whose_tool_has_changed_class_since_does_not_run() {
    let home = home();
    let turn = home.ask(&text_sam("late"));
    home.configure(|usual| usual.replace(r#"send_sms = "send""#, r#"send_sms = "credential""#));
    assert_eq!(statuses(&answer(&home, &["approve"], &turn)), ["failed"]);
    assert_eq!(home.phone.sent(), []);
}

#[test]
fn a_halt_holds_a_call_that_is_waiting_for_its_server_to_start() {
    let home = home();
    let turn = home.ask(&text_sam("late"));
    home.phone.stall_start();
    let _server = home.serve();
    home.json(&["approve", gate_id(&turn)]);
    home.json(&["halt"]);
    home.phone.finish_start();
    assert_eq!(wait_for(&home, &turn)["held"], true);
    assert_eq!(home.phone.sent(), []);
}

#[test]
fn a_call_that_a_rule_allowed_is_explained_by_that_rule_even_in_a_bundle() {
    let home = home();
    home.json(&["rule", "add", "phone.send_sms", "--when", "to=Sam"]);
    home.ask(&text_sam("late"));
    let started = home.json(&["audit", "--kind", "call_started"])["seq"].to_string();
    let bundle = home.scratch().join("incident.cos");
    let bundle = bundle.to_str().unwrap();
    home.json(&["export", bundle, "--turn", "1", "--unseal"]);
    home.json(&["verify", "--bundle", bundle]);

    let why = home.run(&["why", &started, "--bundle", bundle, "--unseal"]).succeeded().stdout;
    assert!(why.contains("rule_added") && why.contains("│ to=Sam"), "{why}");
    let config = home.path("config.toml");
    assert!(home.list(&["replay", "--bundle", bundle, "--policy", config.to_str().unwrap()]).is_empty());
    assert_eq!(home.list(&["audit", "--tool", "send_sms"])[0]["kind"], "broker.rule_added");
}
