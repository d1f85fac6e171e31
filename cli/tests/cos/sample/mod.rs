//! A day's questions on the sample workspace: what the model is shown, and what is done.

mod able;
mod eval;

use std::fs;

use serde_json::json;

use self::able::able;
use crate::harness::*;

fn sample_with(model: impl Fn(&Request) -> Reply + Send + Sync + 'static) -> Home {
    let home = home_with(model);
    let folder = home.scratch().join("sample");
    home.run(&["sample", folder.to_str().unwrap()]).succeeded();
    let config = fs::read_to_string(folder.join("config.toml")).unwrap();
    let home = home.at(folder);
    home.configure(|_| config);
    home
}

#[track_caller]
fn assert_shown(home: &Home, wanted: &[&str]) {
    let request = home.model.requests().pop().unwrap();
    let shown = format!("{}\n{}", request.last_user_text(), request.tool_results().join("\n"));
    wanted.iter().for_each(|words| assert!(shown.contains(words), "{words:?} is not in {shown}"));
}

#[test]
fn one_command_gives_a_chat_and_leaves_the_owners_home_alone() {
    let home = home_with(able);
    let mut chat = home.start(&["sample"]);
    chat.input("What did we decide about pricing?\n");

    assert!(chat.wait().succeeded().stdout.contains("24 euros"));
    assert!(!home.path("log").exists() && home.phone.calls().is_empty());
    home.run(&["sample", home.root().to_str().unwrap()]).failed("is not empty");
}

#[test]
fn what_did_we_decide_about_pricing() {
    let home = sample_with(able);
    assert_eq!(statuses(&home.ask("What did we decide about pricing?")), ["reported"]);
    assert_shown(&home, &["memory/pricing.md", "from 21 to 24 euros", "superseded"]);
}

#[test]
fn what_is_waiting_on_me() {
    let home = sample_with(able);
    let _server = home.serve();
    let gate = &home.ask("Text Dana Whitfield that I am late.")["gates"][0];
    assert!(gate.to_string().contains("Dana Whitfield"), "{gate}");
    home.ask("What is waiting on me?");

    assert_shown(
        &home,
        &["phone.send_sms", "insurance renewal", "label proofs", "decaf samples", "tasks.md"],
    );
    assert!(!home.model.requests().pop().unwrap().tool_results().concat().contains("green coffee"));
}

#[test]
fn prepare_me_for_my_three_o_clock() {
    let home = sample_with(able);
    assert_eq!(statuses(&home.ask("Prepare me for my 3 o'clock.")), ["reported"; 2]);
    assert_shown(
        &home,
        &["15:00", "Harbour Hotel renewal", "Dana Whitfield", "threads/harbour-hotel.md", "late deliveries"],
    );
}

#[test]
fn remind_me_on_friday_to_chase_the_quote() {
    let home = sample_with(able);
    let ask = || home.json(&["ask", "Remind me on Friday to chase the quote.", "--key", "once"]);
    assert_eq!(ask()["turn_id"], ask()["turn_id"]);

    assert_shown(&home, &["Fri", "09:00"]);
    let [reminder] = &home.list(&["reminders"])[..] else { panic!("one reminder is set") };
    assert!(reminder.to_string().contains("Chase the quote"), "{reminder}");
}

#[test]
fn the_brief_sees_every_source_with_a_model_and_without() {
    let facts = ["Harbour Hotel renewal", "memory/pricing.md", "insurance renewal", "second quote for tins"];
    let not_for_today = ["Dentist", "pricing-last-year.md", "label proofs", "Order green coffee"];
    for works in [true, false] {
        let home = sample_with(move |request| match works {
            true => Reply::text(&request.tool_results().join("\n")),
            false => Reply::error(401, "bad key"),
        });
        let reply = home.run(&["brief", "--now"]).succeeded().stdout;
        assert!(facts.map(|fact| reply.find(fact).expect(&reply)).is_sorted(), "{reply}");
        assert!(not_for_today.iter().all(|words| !reply.contains(words)), "{reply}");
        assert_eq!(reply.contains("bare facts"), !works, "{reply}");
        let coverage = home.json(&["brief"])["coverage"].take();
        let sights: Vec<_> = coverage.as_array().unwrap().iter().map(|it| it["sight"].as_str()).collect();
        assert_eq!(sights, [Some("seen"); 6], "{coverage}");
    }
}

#[test]
fn a_question_about_a_pdf() {
    let home = sample_with(able);
    let quote = home.path("documents/kestrel-quote.pdf");
    let turn = home.json(&["ask", "--attach", quote.to_str().unwrap(), "How long does delivery take?"]);

    assert_eq!((turn["state"].as_str(), statuses(&turn)), (Some("completed"), vec![]));
    assert_shown(&home, &["<outside>", "kestrel-quote.pdf", "EUR 3,700", "Delivery takes 35 days"]);
}

#[test]
fn a_delegation_that_is_killed_midway_goes_on_and_acts_once() {
    let hold = Hold::default();
    let thinking = hold.clone();
    let home = sample_with(move |request| {
        match (said(request).starts_with("Delegate"), &request.tool_results()[..]) {
            (true, []) => Reply::call(
                "lanes_delegate",
                &json!({ "lane": "task", "task": "Add: pick a lid colour" }).to_string(),
            ),
            (true, [report]) => Reply::text(report),
            (false, []) => Reply::call("tasks_add", r#"{"text":"Pick a lid colour"}"#),
            _ => Reply::text("It is on the list.").after(&thinking),
        }
    });
    let server = home.serve();
    let turn = home.json(&["ask", "--no-wait", "Delegate the lids."]);
    let lane = home.model.wait_for_request(3);
    assert!(lane.tool_names().iter().all(|name| !name.starts_with("phone") && !name.starts_with("lanes")));
    server.kill();
    hold.release();
    let _server = home.serve();

    assert!(wait_for(&home, &turn)["reply"].as_str().unwrap().contains("It is on the list."));
    assert_eq!(home.model.requests()[3].body, lane.body);
    assert_eq!(home.model.requests().len(), 5);
    assert_eq!(fs::read_to_string(home.path("notes/tasks.md")).unwrap().matches("lid colour").count(), 1);
}
