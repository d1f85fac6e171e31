//! What is particular to Codex in a workspace, where it runs some commands without asking.

use super::*;

#[test]
fn it_takes_no_workspace_while_a_rule_of_its_own_allows_a_command() {
    let desk = Desk::new("codex");
    for folder in [desk.agent.home().join("rules"), desk.shop.join(".codex/rules")] {
        fs::create_dir_all(&folder).unwrap();
        let file = folder.join("default.rules");
        fs::write(&file, r#"prefix_rule(pattern=["rm"], decision="allow")"#).unwrap();
        for mode in [ASK, EDIT] {
            let turn = desk.ask(mode, json!([["look", "rm price.txt"]]));
            assert_says(&turn, "error", "outside its sandbox");
            assert_says(&turn, "error", "rules/default.rules");
        }
        fs::write(&file, r#"prefix_rule(pattern=["rm"], decision="forbidden")"#).unwrap();
    }
    assert!(desk.agent.messages().is_empty());
    assert_says(&desk.ask(ASK, json!([["read", "price.txt"]])), "reply", "12 euros");
}

#[test]
fn a_standing_rule_covers_the_bare_command_and_only_in_the_folder_that_it_names() {
    let desk = Desk::new("codex");
    let (home, _server) = (&desk.home, desk.home.serve());
    fs::create_dir(desk.shop.join("src")).unwrap();
    home.json(&["rule", "add", "workspace.run", "--when", "workspace=shop", "--when", "command=touch made"]);
    let script =
        json!([["run", "touch made"], ["run", "touch made", home.scratch()], ["run", "touch made", "src"]]);
    let turn = desk.ask(EDIT, script);
    assert_eq!(statuses(&turn), ["reported", "invalid", "waiting"], "{turn:#}");
    assert_eq!(turn["gates"][0]["arguments"]["folder"], "src");
    assert!(desk.file("made").is_some() && !home.scratch().join("made").exists());
}

#[test]
fn a_command_that_did_not_ask_is_on_record_once_and_before_it_ends() {
    let desk = Desk::new("codex");
    let (home, _server) = (&desk.home, desk.home.serve());
    let script = steps(json!([["look", "until [ -e go ]; do sleep 0.05; done", home.scratch()]]));
    let asking = home.start(&["--json", "ask", "--workspace", "shop", &script]);
    wait_until("the agent to begin", || !desk.agent.messages().is_empty());
    wait_until("its receipt", || statuses(&home.json(&["turn", "1"])) == ["reported"]);
    fs::write(home.scratch().join("go"), "").unwrap();
    assert_eq!(statuses(&asking.wait().succeeded().object()), ["reported"]);
}

#[test]
fn it_is_not_started_when_a_look_would_be_refused() {
    let (forbidding, halted) = (Desk::with("codex", "[policy]\nread = \"deny\"\n"), Desk::new("codex"));
    halted.home.json(&["halt"]);
    for (desk, why) in [(forbidding, "does not allow workspace.looked"), (halted, "actions are halted")] {
        assert_says(&desk.ask(ASK, json!([["read", "price.txt"]])), "error", why);
        assert!(desk.agent.starts().is_empty());
    }
}
