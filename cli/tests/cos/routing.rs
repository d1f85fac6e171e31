//! Several providers: which one answers, and what happens when it fails.

use cos_fixtures::{home::Terminal, model_server::ModelServer};
use serde_json::{Value, json};

use crate::harness::*;

fn out_of_credit() -> Reply {
    Reply::error(429, r#"{"error":{"message":"You exceeded your quota.","type":"insufficient_quota"}}"#)
}

/// The home's own model is `first/m`. The other, which obeys, is `second/stand-in`.
fn two_providers(
    first: impl Fn(&Request) -> Reply + Send + Sync + 'static,
    models: &str,
) -> (Home, ModelServer) {
    let (home, second) = (home_with(first), ModelServer::start(obey));
    let providers = format!(
        "[providers.first]\nurl = \"{}\"\nmodel = \"m\"\n[providers.second]\nurl = \"{}\"\n[models]\n{models}\n",
        home.model.url(),
        second.url()
    );
    home.configure(|usual| {
        let mut config: toml::Table = usual.parse().unwrap();
        config.retain(|key, _| !["providers", "models"].contains(&key));
        format!("{config}\n{providers}")
    });
    (home, second)
}

fn answerer(turn: &Value) -> &str {
    turn["model"].as_str().unwrap()
}

#[test]
fn an_empty_account_costs_one_request_and_later_turns_skip_it() {
    let (home, second) = two_providers(|_| out_of_credit(), "");
    let _server = home.serve();
    let asked = home.run(&["ask", "hello"]).succeeded();
    assert_eq!(asked.stdout, "You said: hello\n");
    assert!(
        asked.stderr.contains("second/stand-in answered, because first/m was out of credit"),
        "{}",
        asked.stderr
    );

    assert_eq!(home.ask("again")["fallbacks"], json!(["first/m was out of credit"]));
    assert_eq!((home.model.requests().len(), second.requests().len()), (1, 2));
    let status = home.json(&["status"]);
    assert_eq!(status["model"], "second/stand-in");
    assert!(status["problems"][0].as_str().unwrap().starts_with("first/m was out of credit"), "{status}");
    let listed = home.list(&["models"]);
    assert_eq!([&listed[0]["models"][0]["usable"], &listed[1]["models"][0]["usable"]], [false, true]);
    assert!(home.run(&["audit"]).stdout.contains("goes on with another model"));
}

#[test]
fn a_half_hour_rate_limit_goes_to_the_next_provider_at_once_and_is_honoured() {
    let limited = |_: &Request| {
        Reply::error(429, r#"{"error":{"message":"Slow down."}}"#).header("retry-after", "1800")
    };
    let (home, _second) = two_providers(limited, "");
    let _server = home.serve();

    assert_eq!(home.ask("hello")["fallbacks"], json!(["first/m was rate limited"]));
    assert_eq!(answerer(&home.ask("again")), "second/stand-in");
    home.run(&["ask", "--model", "first/m", "and you?"]).failed("not to be tried again for 30 min");
    assert_eq!(home.model.requests().len(), 1);
}

#[test]
fn falling_back_midway_keeps_the_finished_call_and_withdraws_the_half_answer() {
    let breaks_off = |request: &Request| match request.tool_results().is_empty() {
        true => obey(request),
        false => Reply::text_then_drop("I have sent"),
    };
    let (home, second) = two_providers(breaks_off, "");
    let _server = home.serve();
    let turn = answer(&home, &["approve"], &home.ask(&text_sam("late")));

    assert_eq!((turn["state"].as_str(), statuses(&turn)), (Some("completed"), vec!["reported"]));
    assert_eq!((home.phone.sent().len(), answerer(&turn)), (1, "second/stand-in"));
    let [request] = &second.requests()[..] else { panic!("the second provider is asked once") };
    assert_eq!((&request.flaw, request.tool_results().len()), (&None, 1));
    assert!(!format!("{} {turn}", request.body).contains("I have sent"));
}

#[test]
fn without_a_server_the_status_says_who_was_really_asked() {
    let (home, _second) = two_providers(|_| out_of_credit(), "");
    home.ask("hello");
    let status = home.run(&["status"]).stdout;
    assert!(status.contains("first/m is set to answer.\nsecond/stand-in was asked last."), "{status}");
}

#[test]
fn a_named_models_limits_are_learnt_from_its_listing_and_its_refusals() {
    let strict = |request: &Request| match request.body["max_tokens"].as_u64() {
        Some(..=1000) => obey(request),
        _ => Reply::error(
            400,
            r#"{"error":{"message":"This model supports at most 1000 completion tokens."}}"#,
        ),
    };
    let (home, _second) = two_providers(strict, "");
    home.model
        .route("/v1/models", |_| Reply::json(&json!({ "data": [{ "id": "m", "max_model_len": 8192 }] })));

    assert_eq!(answerer(&home.ask("hello")), "first/m");
    assert_eq!(
        Vec::from_iter(home.model.requests().iter().map(|it| it.body["max_tokens"].clone())),
        [2048, 1000]
    );
}

#[test]
fn a_terminal_is_told_who_took_over() {
    let (home, _second) = two_providers(|_| out_of_credit(), "");
    let mut terminal = Terminal::open(&home, &[], &["ask", "hello"]);
    terminal.expect("You said: hello");
    terminal.expect("because first/m was out of credit");
}

#[test]
fn a_model_that_is_asked_for_by_name_is_never_replaced() {
    let (home, second) = two_providers(|_| out_of_credit(), "aliases = { mine = \"first/other\" }");
    for name in ["first", "first/m", "mine"] {
        home.run(&["ask", "--model", name, "hello"]).failed("exceeded your quota");
    }
    home.run(&["ask", "--model", "third/m", "hello"]).failed("There is no provider or alias");

    assert_eq!(Vec::from_iter(home.model.requests().into_iter().map(|it| it.model)), ["m", "m", "other"]);
    assert!(second.requests().is_empty());
}

#[test]
fn with_no_fallbacks_the_turn_fails() {
    let (home, second) = two_providers(|_| out_of_credit(), "fallback = []");
    home.run(&["ask", "hello"]).failed("exceeded your quota");
    assert!(second.requests().is_empty());
}

#[test]
fn a_cue_or_the_client_chooses_the_tier() {
    let (home, _second) = two_providers(obey, "quick = \"first/m\"\nplan = \"second/large\"");
    let status = home.json(&["status"]);
    assert_eq!([&status["model"], &status["plan_model"]], ["first/m", "second/large"]);
    let _server = home.serve();

    assert_eq!(answerer(&home.ask("an explanation, please")), "first/m");
    assert_eq!(answerer(&home.ask("plan my week")), "second/large");
    assert_eq!(answerer(&home.json(&["ask", "--model", "quick", "plan my week"])), "first/m");
    assert_eq!(answerer(&home.json(&["ask", "--model", "plan", "--key", "k", "hello"])), "second/large");
    home.run(&["ask", "--model", "quick", "--key", "k", "hello"]).failed("key");
}

#[test]
fn a_provider_without_its_key_is_left_out_and_says_why() {
    let (home, _second) =
        two_providers(obey, "[providers.third]\nurl = \"http://127.0.0.1:9\"\nkey_env = \"UNSET_KEY\"");
    assert_eq!(answerer(&home.ask("hello")), "first/m");

    assert!(home.json(&["status"])["problems"][0].as_str().unwrap().contains("UNSET_KEY"));
    let listed = home.run(&["models"]).succeeded().stdout;
    assert!(listed.contains("third: not usable.") && listed.contains("UNSET_KEY is not set"), "{listed}");
    assert!(listed.lines().any(|line| line.split_whitespace().eq(["first/m", "quick,", "plan"])), "{listed}");
}

#[test]
fn no_clients_name_for_a_model_becomes_a_path_or_a_download() {
    let (home, _second) = two_providers(obey, "[providers.own]\nkind = \"embedded\"");
    for name in ["own//etc", "own/someone/model"] {
        home.run(&["ask", "--model", name, "hello"]).failed("name it in config.toml");
    }
}
