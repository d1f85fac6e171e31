//! MCP servers: adding one, logging in, and turns while one is slow.

use std::fs;

use cos_fixtures::{
    home::Terminal,
    mcp::{RemoteStandIn, StandIn},
};
use serde_json::{Value, json};

use crate::harness::*;

fn other(home: &Home) -> StandIn {
    StandIn::new(home.scratch().join("other"))
}

fn add<'a>(options: &[&'a str], command: &'a [String]) -> Vec<&'a str> {
    [&["mcp", "add", "crm"], options, &["--"]]
        .concat()
        .into_iter()
        .chain(command.iter().map(|it| &**it))
        .collect()
}

fn config(home: &Home) -> String {
    fs::read_to_string(home.path("config.toml")).unwrap()
}

/// Runs a command that prints an address, and opens that.
fn run_with_browser(home: &Home, remote: &RemoteStandIn, arguments: &[&str]) -> String {
    let mut process = home.start(&[&["--json"], arguments].concat());
    wait_until("the address", || process.stdout().ends_with('\n') || !process.is_running());
    let asked: Value = serde_json::from_str(&process.stdout()).unwrap();
    assert!(remote.browse(asked["open"].as_str().unwrap()));
    process.wait().succeeded().stdout
}

#[test]
fn add_only_prints_without_a_terminal_and_with_yes_keeps_the_owners_text() {
    let home = home();
    home.configure(|usual| format!("\u{feff}# café\n{usual}# the end").replace('\n', "\r\n"));
    let (before, crm) = (config(&home), other(&home));
    let odd = "a\" = \"draft\" # \u{202e}";
    crm.also_list(&json!([{ "name": odd, "description": "\u{1b}[2J\n  9  read", "inputSchema": {} }]));
    let command = crm.command();

    let shown = home.run(&add(&[], &command)).succeeded().stdout;
    assert!(shown.contains("Nothing was saved") && !shown.contains(['\u{1b}', '\u{202e}']), "{shown}");
    assert_eq!(config(&home), before);

    assert!(home.run(&add(&["--yes"], &command)).succeeded().stdout.contains("restart"));
    let after = config(&home);
    assert!(after.starts_with(&before) && !after.replace("\r\n", "").contains('\n'), "{after}");
    let classes = &after.parse::<toml::Table>().unwrap()["mcp"]["crm"]["classes"];
    assert_eq!([&classes["send_sms"], &classes[odd]].map(|it| it.as_str().unwrap()), ["send", "execute"]);
    assert_eq!(statuses(&home.ask("call crm_list_sms {}")), ["reported"]);
    assert_eq!(home.list(&["mcp", "list"])[0], json!({ "name": "crm", "at": command[0] }));
    home.run(&add(&["--yes"], &command)).failed("already has [mcp.crm]");
}

#[test]
fn at_a_terminal_the_owner_changes_a_class_before_it_is_saved() {
    let home = home();
    let command = other(&home).command();
    let mut terminal = Terminal::open(&home, &[], &add(&["--allow", "*_sms"], &command));
    terminal.expect("1  read        list_sms");
    terminal.answer("Save?", "3 send");
    terminal.expect("from 1 to 2");
    terminal.answer("Save?", "1 spend");
    terminal.expect("1  spend       list_sms");
    terminal.answer("Save?", "y");
    terminal.wait().succeeded();
    assert!(config(&home).ends_with("list_sms = \"spend\"\nsend_sms = \"send\"\n"), "{}", config(&home));
}

#[test]
fn a_server_that_does_not_work_is_not_added() {
    let home = home();
    let (before, crm) = (config(&home), other(&home));
    crm.break_start("no licence");
    home.run(&add(&["--yes"], &crm.command())).failed("no licence");
    assert_eq!(config(&home), before);
}

#[test]
fn mistakes_in_a_section_are_named_without_quoting_a_secret() {
    let home = home();
    for (keys, complaint) in [
        ("", "either a command"),
        ("url = \"ftp://127.0.0.1/hunter2\"", "https://"),
        ("command = [\"true\"]\ntoken_env = \"A\"", "only for a server with a url"),
        ("url = \"URL\"\nsecret_env = [\"A\"]", "only for a server with a command"),
        ("url = \"URL\"\ntoken = \"hunter2\"", "token_env"),
        ("url = \"URL\"\ntoken_env = \"A\"\ntoken_file = \"a\"", "only one of"),
        ("url = \"URL\"\ntoken_command = [\"false\"]", "token_command failed"),
    ] {
        home.configure(|usual| format!("{usual}[mcp.crm]\n{}\n", keys.replace("URL", &home.model.url())));
        assert!(!home.run(&["ask", "hello"]).failed(complaint).stderr.contains("hunter2"));
    }
}

#[test]
fn a_token_from_a_file_reaches_the_server() {
    let home = home();
    let remote = RemoteStandIn::start(other(&home));
    remote.demand_token("plain-looking-words");
    fs::write(home.scratch().join("crm.token"), "\u{feff}Bearer plain-looking-words\r\n").unwrap();
    home.json(&["mcp", "add", "crm", "--yes", "--url", &remote.url, "--token-file", "crm.token"]);
    assert_eq!(statuses(&home.ask("call crm_list_sms {}")), ["reported"]);
    assert!(home.files_holding("plain-looking-words").is_empty());
}

#[test]
fn add_logs_in_and_a_running_server_takes_up_a_later_login() {
    let home = home();
    let remote = RemoteStandIn::start(other(&home));
    remote.revoke_access();
    home.run(&["mcp", "add", "crm", "--url", &remote.url]).failed("needs a login");
    run_with_browser(&home, &remote, &["mcp", "add", "crm", "--yes", "--url", &remote.url]);
    remote.revoke_access();
    remote.revoke_refresh();

    let server = home.serve();
    let problems = || home.json(&["status"])["problems"].to_string();
    wait_until("the problem", || problems().contains("run `cos mcp login crm`"));
    let printed = run_with_browser(&home, &remote, &["mcp", "login", "crm"]);
    wait_until("the connection", || problems() == "[]");
    assert_eq!(statuses(&home.ask("call crm_list_sms {}")), ["reported"]);

    let logged = server.stop().stderr;
    for token in remote.tokens() {
        assert_eq!(home.files_holding(&token), [home.path("logins/crm.json")]);
        assert!(!printed.contains(&token) && !logged.contains(&token));
    }
}

#[test]
fn a_server_that_hangs_at_start_holds_up_no_turn_and_a_resumed_call_still_finds_it() {
    let home = home();
    let turn = home.ask(&text_sam("late"));
    home.phone.stall_start();
    let _server = home.serve();
    home.json(&["approve", gate_id(&turn)]);
    assert_eq!(home.json(&["ask", "hello", "--conversation", "b"])["state"], "completed");
    assert!(home.json(&["status"])["problems"].to_string().contains("still starting"));

    home.phone.finish_start();
    assert_eq!(statuses(&wait_for(&home, &turn)), ["reported"]);
}

#[test]
fn an_approved_write_waits_for_a_server_that_fails_at_first() {
    let home = home();
    let turn = home.ask(&text_sam("late"));
    home.phone.break_start("no signal");
    let _server = home.serve();
    wait_until("the failure", || home.json(&["status"])["problems"].to_string().contains("no signal"));
    home.json(&["approve", gate_id(&turn)]);
    wait_until("the call", || statuses(&home.json(&["turn", turn_id(&turn)])) == ["running"]);

    home.phone.mend_start();
    assert_eq!(statuses(&wait_for(&home, &turn)), ["reported"]);
}

#[test]
fn a_server_cannot_be_added_under_the_name_of_built_in_tools() {
    let home = home();
    home.configure(|usual| usual + "[web]\n");
    home.run(&["mcp", "add", "web", "--yes", "--", "true"]).failed("have this name");
    home.run(&["tools"]).succeeded();
}

#[test]
fn a_write_without_an_answer_ends_unknown_is_not_repeated_and_holds_up_no_other_conversation() {
    let home = home();
    home.configure(|usual| usual.replace("[mcp.phone]", "[mcp.phone]\ntimeout = \"1s\""));
    let _server = home.serve();
    let turn = home.json(&["ask", "--no-wait", "call phone_hang {}"]);
    assert_eq!(home.json(&["ask", "hello", "--conversation", "b"])["state"], "completed");
    assert_eq!(wait_for(&home, &turn)["gates"][0]["kind"], "unknown_outcome");
    assert_eq!(home.phone.calls(), ["hang"]);
}

#[test]
fn after_sigterm_or_sigkill_and_a_restart_a_server_has_one_process() {
    let home = home();
    for (round, is_gentle) in [true, false, true].into_iter().enumerate() {
        let server = home.serve();
        assert_eq!(statuses(&home.ask("call phone_list_sms {}")), ["reported"]);
        wait_until("the last one to end", || home.phone.running_pids() == home.phone.pids()[round..]);
        assert_eq!(home.phone.running_pids().len(), 1);
        drop(if is_gentle { server.stop() } else { server.kill() });
    }
}
