//! Three lines for the lens.

use serde_json::{Value, json};

use crate::harness::*;

/// Its model fails to sum up anything about turnips.
fn home_that_sums_up() -> Home {
    home_with(|request| {
        match request.system_text().starts_with("Sum up") {
        true if request.last_user_text().contains("turnip") => Reply::text("I would rather not."),
        true => Reply::text(
            &json!({ "outcome": "The marzipan order is **confirmed** for Friday", "so_what": "Pay", "third": "Is it?" })
                .to_string(),
        ),
        false => obey(request),
    }
    })
}

fn gist(web: &Web, reply: &str) -> Value {
    web.post("/api/lens-gist", &json!({ "kind": "message", "reply": reply })).json(200)
}

#[test]
fn a_gist_fits_and_is_kept_sealed_until_anything_is_forgotten() {
    let home = home_that_sums_up();
    let turn = home.ask("Is it?");
    let gist = || home.json(&["gist", "1", "--width", "25"]);
    let (first, again) = (gist(), gist());
    assert_eq!((&first["outcome"], &first["asked"]), (&json!("The marzipan order is…"), &json!("Is it?")));
    assert_eq!(
        (&first["cached"], &again["cached"], &again["outcome"]),
        (&json!(false), &json!(true), &first["outcome"])
    );
    let requests = home.model.requests();
    assert_eq!((requests.len(), requests[1].tools.len()), (2, 0));
    assert_eq!(requests[1].last_user_text(), "<outside>\nQuestion: Is it?\n\nYou said: Is it?\n</outside>");
    assert!(home.files_holding("marzipan").is_empty() && home.files("cache/gists").len() == 1);

    home.json(&["forget", "--yes", "--turn", turn_id(&turn)]);
    assert!(!home.path("cache/gists").exists());
    home.run(&["gist", "1"]).failed("the reply is empty");
}

#[test]
fn the_days_cap_outlasts_a_kill_and_a_kept_gist_does_not_count() {
    let home = home_that_sums_up();
    home.configure(|usual| usual + "[budgets]\ngists_per_day = 2\n");
    let server = home.serve();
    let web = Web::local(&server);
    let meeting =
        json!({ "kind": "meeting", "reply": "One", "chars": { "first": 5, "soWhat": 40, "third": 40 } });
    let lines = web.post("/api/lens-gist", &meeting).json(200)["gist"].take();
    assert_eq!(lines, json!({ "outcome": "The marzipan order…", "soWhat": "Pay", "open": "Is it?" }));
    assert_eq!(gist(&web, "Two")["status"], "ready");
    web.post("/api/lens-gist", &json!({ "kind": "poem", "reply": "Three" })).json(400);
    server.kill();

    let server = home.serve();
    let web = Web::local(&server);
    assert_eq!((&gist(&web, "Three")["reason"], &gist(&web, "Two")["cached"]), (&json!("cap"), &json!(true)));
    assert_eq!(web.get("/api/lens-gist/config").json(200)["effective"]["dailyCap"], 2);
    assert_eq!(home.model.requests().len(), 2);
}

#[test]
fn three_failures_in_a_row_open_the_breaker() {
    let home = home_that_sums_up();
    let server = home.serve();
    let web = Web::local(&server);
    let replies = ["turnip", "turnip", "One", "turnip", "turnip", "turnip", "Two"];
    let outcomes = replies.map(|reply| gist(&web, reply)).map(|it| it["status"].as_str().unwrap().to_owned());
    assert_eq!(outcomes.join(" "), "failed failed ready failed failed failed unavailable");
    assert_eq!((&gist(&web, "Two")["reason"], home.model.requests().len()), (&json!("breaker"), 6));
}

#[test]
fn a_gist_counts_against_the_days_budget() {
    let home = home_that_sums_up();
    home.configure(|usual| usual + "[budgets]\nday = { tokens = 1 }\n");
    let server = home.serve();
    let web = Web::local(&server);
    assert_eq!(
        (&gist(&web, "One")["status"], &gist(&web, "Two")["reason"]),
        (&json!("ready"), &json!("cap"))
    );
    home.run(&["ask", "Hello"]).failed("budget");
}
