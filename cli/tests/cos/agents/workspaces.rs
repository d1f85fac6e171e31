use cos_fixtures::family::Family;

use super::*;
use crate::glasses::App;

const CLIS: [&str; 2] = ["claude", "codex"];

fn tools(turn: &Value) -> Vec<&str> {
    turn["receipts"].as_array().unwrap().iter().map(|receipt| receipt["tool"].as_str().unwrap()).collect()
}

#[test]
fn reads_are_free_and_each_edit_and_command_waits_at_a_gate() {
    for (cli, read) in [("claude", "workspace.read"), ("codex", "workspace.looked")] {
        let desk = Desk::new(cli);
        let (home, _server) = (&desk.home, desk.home.serve());
        let script = json!([
            ["read", "price.txt"],
            ["write", "price.txt", "15 euros"],
            ["run", "touch denied"],
            ["run", "echo oh; false"],
        ]);
        let turn = desk.ask(EDIT, script);
        assert_eq!(
            (tools(&turn), statuses(&turn)),
            (vec![read, "workspace.edit"], vec!["reported", "waiting"])
        );
        let gate = &turn["gates"][0];
        assert_eq!((&gate["arguments"]["workspace"], &gate["tainted"]), (&json!("shop"), &json!(true)));
        assert!(gate["arguments"].to_string().contains("15 euros"), "{gate:#}");
        assert_eq!(desk.file("price.txt").unwrap(), "12 euros");

        let turn = answer(home, &["approve"], &turn);
        assert_eq!(desk.file("price.txt").unwrap(), "15 euros");
        let turn = answer(home, &["approve"], &answer(home, &["deny"], &turn));
        assert_eq!(statuses(&turn), ["reported", "reported", "denied", "failed"]);
        assert_says(&turn, "reply", "12 euros | File written. | Not run: the owner denied it");
        assert_eq!((&turn["workspace"], &turn["mode"]), (&json!("shop"), &json!("edit")));
        assert_eq!((desk.file("denied"), desk.agent.starts().len()), (None, 1));
        home.run(&["replay"]).succeeded();
    }
}

#[test]
fn ask_mode_never_edits_whatever_the_agent_tries_and_policy_allows() {
    for cli in CLIS {
        let desk = Desk::with(cli, "[policy]\nexecute = \"allow\"\n");
        let turn = desk.ask(ASK, json!([["write", "price.txt", "0"], ["run", "rm price.txt"]]));
        assert_eq!((&turn["state"], statuses(&turn)), (&json!("completed"), vec!["invalid"; 2]), "{turn:#}");
        assert_says(&turn, "reply", "ask mode, which only reads");
        assert_eq!(desk.file("price.txt").unwrap(), "12 euros");
        assert_says(&desk.ask(ASK, json!([["sneak", "new.txt"]])), "error", "went past the broker");
    }
    let desk = Desk::new("codex");
    desk.agent.fail("writable");
    assert_says(&desk.ask(ASK, json!([])), "error", "its sandbox would be \"workspaceWrite\"");
    assert!(desk.agent.messages().is_empty());
}

#[test]
fn nothing_outside_the_workspace_is_read_or_written_even_by_a_link() {
    let desk = Desk::new("claude");
    let (home, _server) = (&desk.home, desk.home.serve());
    std::os::unix::fs::symlink(home.root(), desk.shop.join("link")).unwrap();
    let script = json!([
        ["read", home.path("key")],
        ["read", "link/key"],
        ["write", "../a", "x"],
        ["write", "later/a", "x"]
    ]);
    let turn = desk.ask(EDIT, script);
    std::os::unix::fs::symlink(home.scratch(), desk.shop.join("later")).unwrap();
    let turn = answer(home, &["approve"], &turn);
    assert_eq!(statuses(&turn), ["invalid", "invalid", "invalid", "failed"]);
    assert_eq!(turn["reply"].as_str().unwrap().matches("outside the workspace").count(), 4);
    assert!(!home.scratch().join("a").exists());
}

#[test]
fn the_agent_keeps_its_session_across_restarts_until_it_is_lost_or_a_turn_is_forgotten() {
    for cli in CLIS {
        let Desk { home, agent, .. } = Desk::new(cli);
        let say = |text: &str, nth: usize| {
            let turn = home.json(&["ask", "--workspace", "shop", text]);
            assert_says(&turn, "reply", &format!("Message {nth} of"));
            (turn, agent.messages().pop().unwrap())
        };
        let (first, _) = say("marzipan", 1);
        assert!(!say("nougat", 2).1.contains("marzipan"));
        assert!(say("As in message 1", 3).1.contains("marzipan"));
        agent.lose_sessions();
        assert!(say("toffee", 1).1.contains("marzipan"));
        say("fudge", 2);

        // It is from before this session, which was only told of it.
        home.json(&["forget", "--turn", turn_id(&first), "--yes"]);
        let (_, told) = say("praline", 1);
        assert!(told.contains("fudge") && !told.contains("marzipan"), "{told}");
        say("truffle", 2);
    }
}

#[test]
fn a_turn_that_waits_while_another_is_forgotten_goes_on_in_a_new_session() {
    let desk = Desk::new("claude");
    let Desk { home, agent, .. } = &desk;
    let first = home.json(&["ask", "--workspace", "shop", "marzipan"]);
    let turn = desk.ask(EDIT, json!([["run", "echo a >>new.txt"]]));
    home.json(&["forget", "--turn", turn_id(&first), "--yes"]);

    let turn = answer(home, &["approve"], &turn);
    assert!(!agent.starts().pop().unwrap().arguments.concat().contains("--resume"));
    assert_eq!(statuses(&answer(home, &["approve"], &turn)), ["failed", "reported"]);
    assert_eq!(desk.file("new.txt").unwrap(), "a\n");
}

#[test]
fn an_approval_holds_while_a_resumed_agent_reads_first() {
    let desk = Desk::new("claude");
    fs::write(desk.shop.join("stock.txt"), "3").unwrap();
    let turn = desk.ask(EDIT, json!([["write", "stock.txt", "4"]]));
    desk.agent.read_first();
    let turn = answer(&desk.home, &["approve"], &turn);
    assert_eq!(
        (statuses(&turn), desk.file("stock.txt").unwrap()),
        (vec!["reported"], "4".into()),
        "{turn:#}"
    );
    let detail = turn["receipts"][0]["detail"].as_str().unwrap();
    assert!(detail.contains("first made this call: workspace.read") && !detail.contains("price"), "{detail}");
}

#[test]
fn what_a_command_left_in_the_background_ends_with_a_cancel_a_kill_or_the_agents_death() {
    let desk = Desk::new("claude");
    let (home, server) = (&desk.home, desk.home.serve());
    let start = || {
        let family = Family::default();
        fs::write(desk.shop.join("family.sh"), family.command()).unwrap();
        let turn =
            desk.ask(EDIT, json!([["run", "sh family.sh >/dev/null 2>&1 &"], ["run", "kill -9 $PPID"]]));
        let turn = answer(home, &["approve"], &turn);
        family.wait_until_running();
        (family, turn)
    };
    let (family, turn) = start();
    home.run(&["cancel", turn_id(&turn)]);
    family.wait_until_ended();

    let (family, turn) = start();
    assert_eq!(answer(home, &["approve"], &turn)["gates"][0]["kind"], "unknown_outcome");
    family.wait_until_ended();

    let (family, _) = start();
    server.kill();
    family.wait_until_ended();
}

#[test]
fn the_glasses_keep_a_workspaces_conversation_apart_from_their_own() {
    let desk = Desk::new("claude");
    let (home, server) = (&desk.home, desk.home.serve());
    let app = App::of(home, &server);
    home.json(&["ask", "--workspace", "shop", "One"]);
    let job = app.ask("In workspace shop, two", json!({}));
    assert_says(&job, "response", "Message 2 of");
    for session in [&job["sessionId"], &json!("chat")] {
        app.ask("My doctor said marzipan", json!({ "sessionId": session }));
    }
    assert_says(
        &app.ask("In work space shop, three", json!({ "sessionId": "chat" })),
        "response",
        "Message 3 of",
    );

    let refusal = app.post("/api/query", &json!({ "query": "Edit workspace shap: four" })).json(404);
    assert!(refusal.to_string().contains("are: shop"), "{refusal}");
}

#[test]
fn an_approval_after_a_kill_or_with_other_arguments_runs_that_very_call_once() {
    for cli in CLIS {
        let desk = Desk::new(cli);
        let (home, server) = (&desk.home, desk.home.serve());
        let turn = desk.ask(EDIT, json!([["write", "new.txt", "a"], ["run", "echo b >>new.txt"]]));
        server.kill();
        desk.agent.wait_until_gone();

        let _server = home.serve();
        let turn = answer(home, &["approve"], &turn);
        assert_eq!(statuses(&turn), ["reported", "waiting"], "{turn:#}");
        let edited = json!({ "workspace": "shop", "command": "echo c >>new.txt" }).to_string();
        let turn = answer(home, &["approve", "--arguments", &edited], &turn);
        assert_eq!((&turn["state"], statuses(&turn)), (&json!("completed"), vec!["reported"; 2]));
        assert_eq!(desk.file("new.txt").unwrap(), "ac\n");
    }
}

#[test]
fn a_cancel_or_a_kill_in_a_command_ends_its_whole_tree_and_leaves_the_outcome_unknown() {
    for cli in CLIS {
        let desk = Desk::new(cli);
        let (home, server) = (&desk.home, desk.home.serve());
        let start = || {
            let family = Family::default();
            let turn = desk.ask(EDIT, json!([["run", family.command()]]));
            home.json(&["approve", gate_id(&turn)]);
            family.wait_until_running();
            assert_eq!(statuses(&home.json(&["turn", turn_id(&turn)])), ["running"]);
            (family, turn)
        };
        let (family, turn) = start();
        home.run(&["cancel", turn_id(&turn)]);
        family.wait_until_ended();
        assert_eq!(statuses(&wait_for(home, &turn)), ["unknown"]);

        let (family, turn) = start();
        server.kill();
        family.wait_until_ended();
        let _server = home.serve();
        let turn = wait_for(home, &turn);
        assert_eq!(turn["gates"][0]["kind"], "unknown_outcome");
        let turn = answer(home, &["deny"], &turn);
        assert_eq!((&turn["state"], statuses(&turn)), (&json!("completed"), vec!["unknown"]));

        let waiting = desk.ask(EDIT, json!([["run", "true"]]));
        home.run(&["cancel", turn_id(&waiting)]);
        desk.agent.wait_until_gone();
    }
}

#[test]
fn a_long_task_goes_on_under_a_rule_and_never_with_another_provider() {
    let desk = Desk::new("claude");
    let (home, _server) = (&desk.home, desk.home.serve());
    home.json(&["rule", "add", "workspace.run", "--when", "workspace=shop", "--when", "command=true"]);
    let mut script = vec![json!(["read", "price.txt"]); 22];
    script.push(json!(["run", "true"]));
    let turn = desk.ask(EDIT, script.into());
    assert_eq!((&turn["state"], statuses(&turn)), (&json!("completed"), vec!["reported"; 23]), "{turn:#}");

    let desk = Desk::new("claude");
    desk.allow_fallback();
    desk.agent.fail("limit");
    assert_says(&desk.ask(ASK, json!([])), "error", "plan's limit");
    assert!(desk.home.model.requests().is_empty());
}

#[test]
fn the_glasses_reach_a_workspace_by_a_slot_or_by_name_and_a_program_does_not() {
    let desk = Desk::with("claude", "slots = [\"cursor-composer\"]\n");
    let (home, server) = (&desk.home, desk.home.serve());
    let app = App::of(home, &server);
    let features = app.see("models")["features"].take();
    assert_eq!([&features["claude"], &features["codex"], &features["cursor"]], [true, false, false]);

    let job = app.ask(&steps(json!([["read", "price.txt"]])), json!({ "model": "cursor-composer" }));
    assert_says(&job, "response", "12 euros");
    let write = steps(json!([["write", "price.txt", "15 euros"]]));
    assert_says(&app.ask(&format!("In workspace shop:\n{write}"), json!({})), "response", "ask mode");
    let more = json!({ "model": "cursor-composer", "cursorExecutionMode": "agent" });
    let job = app.submit(&crate::glasses::request(&write, more));
    wait_until("its gate", || !home.list(&["gates"]).is_empty());
    home.json(&["approve", home.list(&["gates"])[0]["gate_id"].as_str().unwrap()]);
    assert_eq!(
        (&app.finish(&job)["status"], desk.file("price.txt").unwrap()),
        (&json!("completed"), "15 euros".into())
    );

    home.json(&["endpoint", "add", "script", "--role", "program"]);
    let program = Web::local(&server).with("X-Cos-Token", &home.token("script"));
    for caller in [program, Web::local(&server)] {
        let asking = json!({ "query": "What is the price?", "workspace": "shop" });
        assert!(caller.post("/api/query", &asking).json(403).to_string().contains("may not use a workspace"));
    }
}

#[test]
fn a_workspace_that_cannot_be_kept_safe_is_refused_with_the_reason() {
    let Desk { home, agent, .. } = Desk::new("claude");
    home.run(&["ask", "--workspace", "shed", "Hi"]).failed("in config.toml are: shop");
    assert_eq!(home.run(&["ask", "--mode", "edit", "Hi"]).code, Some(2));
    let cursor = AgentStandIn::new("cursor", home.scratch()).provider();
    for (keys, complaint) in [
        ("path = \"~\"", "which no agent may reach"),
        ("path = \"~/shed\"", "is not a folder"),
        ("path = \"~/shop\"\nmodel = \"cursor\"", "only their edits can be gated"),
        ("path = \"~/shop\"\nmodel = \"test/stand-in\"", "only their edits can be gated"),
    ] {
        home.configure(|usual| format!("{usual}{}{cursor}[workspaces.shop]\n{keys}", agent.provider()));
        home.run(&["ask", "Hi"]).failed(complaint);
    }
    assert!(agent.starts().is_empty());
}

#[test]
fn a_chat_stays_in_its_workspace_and_out_of_the_days_conversation() {
    let Desk { home, .. } = Desk::new("claude");
    let mut chat = home.start(&["--json", "chat", "--workspace", "Shop", "--model", "claude/opus"]);
    chat.input("One\nTwo\n");
    let last = chat.wait().succeeded().objects().pop().unwrap();
    assert_eq!(
        [&last["conversation"], &last["model"], &last["mode"]],
        ["workspace shop", "claude/opus", "ask"]
    );
    assert_says(&last, "reply", "Message 2 of");
    home.run(&["ask", "--workspace", "shop", "--model", "test/stand-in", "Hi"])
        .failed("cannot work in a workspace");
}
