//! Each kind of model server through the real binary, and what its rounds cost.

use cos_fixtures::model_server::{Answer, Api as Spoken, LocalServer};
use serde_json::{Value, json};

use crate::harness::*;

const PRICE: &str = "[prices.\"test/stand-in\"]\ninput = 3\noutput = 15\n";

#[test]
fn a_turn_with_thinking_and_a_tool_runs_on_each_api() {
    for (kind, api) in
        [("openai", Spoken::OpenAi), ("anthropic", Spoken::Anthropic), ("ollama", Spoken::Ollama)]
    {
        let home = home_with(|request| match request.tool_results()[..] {
            [] => Answer::text("Looking.").thinking("Hm.").calling("phone_list_sms", "{}").to(request),
            _ => Answer::text("Nothing new.").to(request),
        });
        home.model.route("/api/show", |_| Reply::json(&json!({ "capabilities": ["completion", "tools"] })));
        home.configure(|usual| usual.replace("\"openai\"", &format!("\"{kind}\"")));
        for _ in 0..2 {
            assert_eq!(home.ask("Any texts?")["reply"], "Nothing new.");
        }
        let requests = home.model.requests();
        assert!(requests.iter().all(|request| request.api == api && request.flaw.is_none()), "{requests:?}");
        let thoughts: Vec<_> = requests.iter().map(|it| it.body.to_string().matches("Hm.").count()).collect();
        assert_eq!(thoughts, [0, 1, 0, 1], "{kind}");
    }
}

#[test]
fn a_cost_is_known_or_free_or_said_to_be_unknown() {
    let home = home();
    for (keys, cost, in_words) in [
        ("", Value::Null, "cost unknown"),
        ("free = true", json!(0.0), "free"),
        (&format!("free = true\n{PRICE}"), json!(0.00045), "$0.00045"),
    ] {
        home.configure(|usual| usual + keys);
        let turn = home.ask("hello");
        assert_eq!((&turn["usage"]["input_tokens"], &turn["usage"]["cost_usd"]), (&json!(100), &cost));
        for command in ["turn", "trace"] {
            let printed = home.run(&[command, turn_id(&turn)]).succeeded().stdout;
            assert!(printed.contains(&format!("100 tokens in, 10 out, {in_words}")), "{printed}");
        }
    }
}

#[test]
fn a_sum_with_a_round_that_reported_nothing_says_so() {
    let home = home_with(|request| match request.tool_results()[..] {
        [] => Reply::call("phone_list_sms", "{}"),
        _ => Reply::json(&json!({ "choices": [{ "message": { "content": "Nothing new." } }] })),
    });
    home.configure(|usual| usual + PRICE);
    let turn = home.ask("Any texts?");
    let usage = &turn["usage"];
    assert_eq!(
        json!([usage["cost_usd"], usage["known_cost_usd"], usage["unpriced_rounds"]]),
        json!([null, 0.00045, 1])
    );
    assert!(home.run(&["turn", turn_id(&turn)]).stdout.contains("$0.00045 and 1 round of unknown cost"));
}

#[test]
fn the_owners_server_is_started_and_does_not_outlive_a_killed_cos() {
    let (home, local) = (home(), LocalServer::default());
    home.configure(|usual| {
        format!("{}start = {}\n", usual.replace(&home.model.url(), &local.url()), json!(local.command()))
    });
    let server = home.serve();
    assert!(local.pids().is_empty());
    assert_eq!(home.ask("hello")["reply"], "Ready");
    server.kill();
    local.wait_until_ended();
    assert_eq!(local.pids().len(), 1);
}
