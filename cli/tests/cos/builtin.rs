//! The built-in tools, from `config.toml` to what the model is told.

use std::fs;

use cos_fixtures::{
    family::Family,
    site::{Site, response},
};
use serde_json::{Value, json};

use crate::harness::*;

const SHELL: &str = "[shell]\nenabled = true\n";

fn home_and(sections: &str) -> Home {
    let home = home();
    home.configure(|usual| usual + sections);
    home
}

fn reply(turn: &Value) -> &str {
    turn["reply"].as_str().unwrap_or_else(|| panic!("no reply in {turn:#}"))
}

#[test]
fn only_what_is_configured_is_offered() {
    for (sections, expected) in [
        ("[shell]\n[files]\n", ""),
        ("[web]\n", "web_fetch"),
        (SHELL, "shell_run"),
        ("[files]\nall = { path = \"~\" }\n", "files_list files_read files_search"),
    ] {
        let home = home_and(sections);
        home.ask("run a command on my files");
        let request = home.model.wait_for_request(1);
        let mut names = request.tool_names();
        names.retain(|name| ["web", "shell", "files"].iter().any(|source| name.starts_with(source)));
        assert_eq!(names.join(" "), expected);
    }
}

#[test]
fn a_faulty_section_names_its_line() {
    for (sections, complaint) in [
        ("[web]\nsearch = \"searxng\"", "needs a url"),
        ("[web]\nsearch = \"searxng\"\nurl = \"localhost:8888\"", "must start with http"),
        ("[web]\nsearch = \"brave\"", "needs key_env"),
        ("[web]\nsearch = \"brave\"\nkey = \"hunter2\"", "keep the key out"),
        ("[web]\nkey_env = \"KEY\"", "add search ="),
        ("[files.docs]\npath = \"~/nowhere\"", "is not a folder"),
        ("[files.docs]\npath = \".\"", "in the home of cos"),
        ("[mcp.web]\ncommand = [\"true\"]\n[web]", "give the server another"),
    ] {
        let home = home_and(sections);
        let lines = fs::read_to_string(home.path("config.toml")).unwrap().lines().count();
        let line = 1 + lines - sections.lines().count();
        home.run(&["serve"]).failed(&format!("config.toml, line {line}: ")).failed(complaint);
    }
}

#[test]
fn a_search_runs_unasked_hides_its_key_and_taints_the_notes_that_follow() {
    let hit = json!({"url": "https://tea.test/", "title": "Tea", "description": "by open-sesame-123"});
    let site = Site::start(move |_, _| {
        response(200, "server: brave", json!({"web": {"results": [hit]}}).to_string())
    });
    let mut home =
        home_and(&format!("[web]\nsearch = \"brave\"\nkey_env = \"BRAVE\"\nurl = \"{}\"", site.url("/")));
    home.set_variable("BRAVE", "open-sesame-123");
    let _server = home.serve();
    let turn = home.ask(r#"call web_search {"query":"tea"}"#);
    assert!(
        reply(&turn).contains("<outside>\nTea <https://tea.test/>\n  by [credential removed]"),
        "{turn:#}"
    );
    assert!(site.requests()[0].contains("open-sesame-123"));

    assert_eq!(statuses(&home.ask(r#"call notes_create {"path":"a.md","text":"Tea"}"#)), ["confirmed"]);
    assert!(fs::read_to_string(home.path("notes/a.md")).unwrap().starts_with("Tea\n<!-- cos:tainted"));
    assert!(reply(&home.ask(r#"call notes_read {"path":"a.md"}"#)).contains("<outside>\nTea\n"));
}

#[test]
fn a_fetch_reaches_this_machine_neither_directly_nor_by_a_proxy() {
    let site = Site::start(|_, _| response(200, "content-type: text/plain", "private"));
    let mut home = home_and("[web]\n");
    for variable in ["http_proxy", "HTTP_PROXY", "ALL_PROXY"] {
        home.set_variable(variable, site.url(""));
    }
    let call = |host| format!("call web_fetch {}\n", json!({"url": format!("http://{host}:{}/", site.port)}));
    let turn = home.ask(&["127.0.0.1", "localhost"].map(call).concat());
    assert_eq!(reply(&turn).matches("Only public addresses").count(), 2, "{turn:#}");
    assert!(site.requests().is_empty());
}

#[test]
fn a_grant_around_the_home_reaches_no_secret_and_its_writes_ask() {
    let home = home_and("key_file = \"~/api.txt\"\n[files]\nall = { path = \"~\", writable = true }\n");
    fs::write(home.scratch().join("api.txt"), "open-sesame-123").unwrap();
    fs::write(home.scratch().join("list.txt"), "tea").unwrap();
    let _server = home.serve();
    let read = |path| format!("call files_read {}\n", json!({"path": format!("all/{path}")}));
    let turn = home.ask(&["list.txt", "api.txt", "cos/key", "cos/endpoints/host.token"].map(read).concat());
    assert!(reply(&turn).contains("<outside>\ntea"), "{turn:#}");
    assert_eq!(reply(&turn).matches("private to cos").count(), 3, "{turn:#}");

    let turn = home.ask(r#"call files_edit {"path":"all/list.txt","old":"tea","new":"milk"}"#);
    assert_eq!(statuses(&answer(&home, &["approve"], &turn)), ["confirmed"]);
    assert_eq!(fs::read_to_string(home.scratch().join("list.txt")).unwrap(), "milk");
}

#[test]
fn an_approved_command_ends_with_a_cancel_and_with_a_killed_server() {
    let home = home_and(SHELL);
    let server = home.serve();
    let start = |family: &Family| {
        let turn = home.ask(&format!("call shell_run {}", json!({"command": family.command()})));
        home.json(&["approve", gate_id(&turn)]);
        family.wait_until_running();
        turn
    };
    let (cancelled, orphaned) = (Family::default(), Family::default());
    home.json(&["cancel", turn_id(&start(&cancelled))]);
    cancelled.wait_until_ended();

    start(&orphaned);
    server.kill();
    orphaned.wait_until_ended();
}
