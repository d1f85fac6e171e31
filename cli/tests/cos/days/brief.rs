use cos_fixtures::site::{Site, response};
use serde_json::json;

use super::with_calendar;
use crate::{glasses::App, harness::*};

#[test]
fn with_no_server_and_no_model_the_brief_lists_the_facts() {
    let home = with_calendar(home_with(|request| match said(request).starts_with("Morning brief") {
        true => Reply::error(401, "bad key"),
        false => obey(request),
    }));
    answer(&home, &["approve"], &home.ask(&text_sam("on my way")));
    home.ask(&text_sam("late"));
    assert!(home.run(&["brief"]).succeeded().stderr.contains("no brief yet"));
    home.json(&["brief", "set", "--sources", "done,waiting,calendar"]);
    let reply = home.run(&["brief", "--now"]).succeeded().stdout;
    let parts = [
        "## Done on your behalf",
        "on my way",
        "## Waiting on you",
        "Approval of phone.send_sms",
        "## Calendar",
        "bare facts",
    ];
    assert!(parts.map(|part| reply.find(part).expect(&reply)).is_sorted(), "{reply}");

    let latest = home.json(&["brief"]);
    assert_eq!(
        (latest["reply"].as_str(), &latest["coverage"][0]["sight"]),
        (Some(reply.trim_end()), &json!("seen"))
    );
    assert!(home.model.requests().iter().all(|request| request.flaw.is_none()));
    home.run(&["replay"]).succeeded();
}

#[test]
fn the_glasses_set_it_up_and_run_it() {
    let hold = Hold::default();
    let thinking = hold.clone();
    let home = with_calendar(home_with(move |_| Reply::text("A quiet day.").after(&thinking)));
    let server = home.serve();
    let app = App::of(&home, &server);
    let put = |body: &serde_json::Value| {
        app.with("Content-Type", "application/json").send("PUT", "/api/morning-brief", body.to_string())
    };
    let first = app.see("morning-brief");
    assert_eq!(
        (&first["status"]["gate"], &first["config"]["days"]),
        (&json!("disabled"), &json!([1, 2, 3, 4, 5]))
    );
    assert_eq!(put(&first["config"]).json(200)["config"]["sources"], first["config"]["sources"]);
    assert_eq!(put(&json!({ "time": "25:00" })).json(400)["error"]["code"], "bad_schedule");

    let sources = json!([
        { "id": "custom", "enabled": true, "options": { "instruction": "One Portuguese word" } },
        { "id": "health", "enabled": false },
        { "id": "calendar", "enabled": true },
    ]);
    let status =
        put(&json!({ "enabled": true, "time": "06:45", "sources": sources })).json(200)["status"].take();
    assert!(
        status["gate"] == "ready" && status["nextRunAt"].as_str().unwrap().contains(":00.000Z"),
        "{status}"
    );
    assert_eq!(home.json(&["brief", "off"])["sources"], json!(["custom", "calendar"]));

    let run = || app.post("/api/morning-brief/run", &json!({}));
    let started = run().json(202)["run"].take();
    assert_eq!((&started["trigger"], &started["globalMsgNum"]), (&json!("manual"), &json!(1)));
    assert_eq!(run().json(409)["error"]["code"], "already_running");
    assert!(said(&home.model.wait_for_request(1)).ends_with("- One Portuguese word\n- Calendar"));
    hold.release();
    for number in ["1", "2", "3", "4"] {
        home.json(&["turn", number, "--wait"]);
        run().json(202);
    }
    home.json(&["turn", "5", "--wait"]);
    assert_eq!(run().json(429)["error"]["code"], "too_many_briefs");
    assert_eq!(app.see("message/1")["response"], "A quiet day.");
    assert_eq!(app.see("morning-brief/runs")["runs"][4]["preview"], "A quiet day.");
    assert_eq!(app.see("morning-brief/coverage")["sources"][0]["state"], "seen");
}

#[test]
fn a_fetch_that_would_ask_does_not_hold_it_up() {
    let site = Site::start(|_, _| response(200, "content-type: text/plain", "news"));
    let fetch = json!({ "url": site.url("/news") }).to_string();
    let home = with_calendar(home_with(move |request| match request.tool_results()[..] {
        [_, fetched] => Reply::text(fetched),
        _ => Reply::call("web_fetch", &fetch),
    }));
    let calendar = std::fs::read_to_string(home.path("config.toml")).unwrap();
    home.configure(|_| calendar + "[web]\n");
    home.json(&["brief", "set", "--sources", "calendar", "--catch-up", "2h"]);
    let reply = home.run(&["brief", "--now"]).succeeded().stdout;
    assert!(reply.contains("a brief cannot wait") && site.requests().is_empty(), "{reply}");
    assert!(home.list(&["gates"]).is_empty());
    home.run(&["replay"]).succeeded();
}

#[test]
fn a_model_that_says_nothing_or_loops_still_gives_the_facts() {
    for (loops, why) in [(false, "was empty"), (true, "the same call")] {
        let home = with_calendar(home_with(move |request| match said(request) {
            "thanks" => obey(request),
            _ if loops => Reply::call("calendar_list", "{}"),
            _ => Reply::text(""),
        }));
        let reply = home.run(&["brief", "--now"]).succeeded().stdout;
        assert!(reply.contains("## Calendar") && reply.contains(why), "{reply}");
        assert_eq!(home.ask("thanks")["reply"], "You said: thanks");
        assert!(home.model.requests().iter().all(|request| request.flaw.is_none()));
        home.run(&["replay"]).succeeded();
    }
}
