use super::*;

const CLIS: [&str; 3] = ["claude", "codex", "cursor"];

#[test]
fn an_agent_gets_our_tools_behind_the_broker_an_empty_folder_and_none_of_our_secrets() {
    for cli in CLIS {
        let mut desk = Desk::new(cli);
        for name in ["ANTHROPIC_API_KEY", "OPENAI_API_KEY", "CURSOR_API_KEY", "CLAUDECODE"] {
            desk.home.set_variable(name, "marzipan");
        }
        let (Desk { home, agent, .. }, _server) = (&desk, desk.home.serve());
        let turn = desk.ask(&[], json!([["call", "phone_list_sms", {}], sms()]));
        assert_eq!((statuses(&turn), home.phone.sent().len()), (vec!["reported", "waiting"], 0), "{turn:#}");

        let turn = answer(home, &["approve"], &turn);
        assert_eq!((statuses(&turn), home.phone.sent().len()), (vec!["reported", "reported"], 1));
        assert_eq!(turn["model"], format!("{cli}/best"));
        assert_says(&turn, "reply", "Message 1 of this session. | <outside>");
        // Only Cursor Agent cannot wait for a result.
        assert_eq!(agent.messages().len(), if cli == "cursor" { 3 } else { 1 });
        agent.wait_until_gone();

        for start in agent.starts() {
            let seen = format!("{:?} {:?}", start.arguments, start.environment);
            let secrets = ["marzipan", "COS_HOME", "+15550100", "chief of staff", home.token("host").trim()]
                .map(String::from);
            assert!(!secrets.iter().any(|secret| seen.contains(secret)), "{seen}");
            assert!(start.found.iter().all(|name| ["system.md", ".cursor"].contains(&name.as_str())));
            wait_until("its folder to go", || !start.folder.exists());
        }
    }
}

#[test]
fn after_a_kill_a_new_run_is_told_what_was_done_and_repeats_nothing() {
    for cli in CLIS {
        let desk = Desk::new(cli);
        let (Desk { home, agent, .. }, server) = (&desk, desk.home.serve());
        home.ask("Sam likes marzipan.");
        home.phone.hold();
        let turn = desk.ask(&[], json!([sms()]));
        home.json(&["approve", gate_id(&turn)]);
        home.phone.wait_for_sent(1);
        server.kill();
        agent.wait_until_gone();

        home.phone.release();
        let _server = home.serve();
        let turn = answer(home, &["approve", "--happened"], &wait_for(home, &turn));
        assert_eq!((&turn["state"], statuses(&turn)), (&json!("completed"), vec!["happened"]));
        assert_eq!(home.phone.sent().len(), 1);
        let message = agent.messages().pop().unwrap();
        assert!(message.contains("marzipan") && message.contains("says that it took effect"), "{message}");
    }
}

#[test]
fn few_processes_wait_at_gates_and_a_turn_whose_process_was_ended_goes_on() {
    let desk = Desk::new("claude");
    let (Desk { home, agent, .. }, _server) = (&desk, desk.home.serve());
    let turns: Vec<_> =
        (0..=cos_models::limits::agents::PAUSED).map(|_| desk.ask(&[], json!([sms()]))).collect();
    wait_until("the oldest to be ended", || agent.running() < turns.len());
    assert_eq!(agent.running(), turns.len() - 1);

    assert_eq!(answer(home, &["approve"], &turns[0])["state"], "completed");
    turns.iter().for_each(|turn| drop(home.run(&["cancel", turn_id(turn)])));
    agent.wait_until_gone();
    assert_eq!(home.phone.sent().len(), 1);
}

#[test]
fn its_own_tools_are_refused_or_stop_it_and_what_it_did_is_on_record() {
    let desk = Desk::new("claude");
    let target = desk.shop.join("new.txt");
    let turn = desk.ask(&[], json!([["write", target, "x"]]));
    assert_says(&turn, "reply", "Use only the tools of cos.");
    assert!(!target.exists());
    assert_says(&desk.ask(&[], json!([["sneak", "a"]])), "error", "without asking, it used its tool Write {");

    assert_says(&Desk::new("codex").ask(&[], json!([["look", "ls -a"]])), "error", "ls -a");

    let desk = Desk::new("cursor");
    assert_says(
        &desk.ask(&[], json!([["read", "plan.txt"]])),
        "reply",
        "readToolCall {\"path\":\"plan.txt\"}",
    );
    assert_says(&desk.ask(&[], json!([["read", desk.shop]])), "error", "went past the broker");
    assert_says(&desk.ask(&[], json!([["run", "sleep 60"]])), "error", "shellToolCall");
    desk.agent.wait_until_gone();
}

#[test]
fn no_fallback_and_no_summary_hides_that_an_agent_went_past_the_broker() {
    for (cli, step) in [("claude", "sneak"), ("codex", "look"), ("cursor", "run")] {
        let desk = Desk::new(cli);
        desk.allow_fallback();
        let turn = desk.ask(&[], json!([[step, "true"]]));
        assert_says(&turn, "error", "went past the broker");
        assert!(turn["state"] == "failed" && desk.home.model.requests().is_empty(), "{turn:#}");
        let audit = desk.home.run(&["audit", "--turn", "1"]).succeeded().stdout;
        assert!(
            audit.contains("UNKNOWN what that changed") && !audit.contains("nothing was sent"),
            "{audit}"
        );
    }
}

#[test]
fn a_failure_says_what_to_do() {
    for cli in CLIS {
        let desk = Desk::new(cli);
        for (failure, advice) in
            [("too-long", "too long"), ("limit", "plan's limit"), ("signed-out", "login`")]
        {
            desk.agent.fail(failure);
            assert_says(&desk.ask(&["--conversation", failure], json!([])), "error", advice);
        }
    }
    let home = home();
    let absent = json!([home.scratch().join("absent")]);
    home.configure(|_| format!("[providers.mine]\nkind = \"claude-cli\"\ncommand = {absent}"));
    home.run(&["ask", "Hello"]).failed("Claude Code, of [providers.mine], is not installed");
}

#[test]
fn cos_models_says_what_each_has_what_is_not_brokered_and_who_is_signed_out() {
    for (cli, model) in [("claude", "opus"), ("codex", "frontier"), ("cursor", "composer-2")] {
        let Desk { home, agent, .. } = Desk::new(cli);
        let listed = || home.list(&["models"]).into_iter().find(|it| it["provider"] == cli).unwrap();
        let provider = listed();
        let names = incident::column(provider["models"].as_array().unwrap(), "name");
        assert!(provider["usable"] == true && names.contains(&format!("{cli}/{model}")), "{provider:#}");
        assert!(!names.contains("retired") && !names.contains("Tip"), "{names}");
        assert_eq!(provider["caveat"].to_string().contains("not fully brokered"), cli != "claude");

        agent.fail("signed-out");
        assert_says(&listed(), "reason", "is not signed in");
        assert!(agent.messages().is_empty());
    }
}
