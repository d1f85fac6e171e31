//! Commands that have to be their own server.

use cos_fixtures::home::Terminal;

use crate::harness::*;

#[test]
fn a_gate_is_opened_by_one_command_and_answered_by_the_next() {
    let home = home();
    let turn = home.ask(&text_sam("late"));
    assert_eq!(home.json(&["gates"]), turn["gates"][0]);
    assert!(home.run(&["approve", gate_id(&turn)]).succeeded().stdout.contains("Sent to Sam."));
    assert_eq!(home.json(&["turn", turn_id(&turn)])["state"], "completed");
    assert_eq!(home.phone.sent().len(), 1);
    wait_until("the MCP servers to end", || home.phone.running_pids().is_empty());
}

#[test]
fn no_wait_is_refused() {
    let home = home();
    home.run(&["ask", "--no-wait", "hello"]).failed("cos serve");
    assert!(home.list(&["turns"]).is_empty());
}

#[test]
fn a_command_runs_only_its_own_work() {
    let (home, hold) = home_that_thinks();
    let server = home.serve();
    let [kept, dropped] = [(); 2].map(|()| home.json(&["ask", "--no-wait", "think"]));
    home.model.wait_for_request(1);
    server.kill();
    hold.release();

    assert_eq!(home.ask("mine")["reply"], "You said: mine");
    assert_eq!(home.json(&["cancel", turn_id(&dropped)])["state"], "cancelled");
    assert_eq!(home.json(&["status"])["unfinished_turns"], 1);
    assert_eq!(home.model.requests().len(), 2);

    let _server = home.serve();
    assert_eq!(wait_for(&home, &kept)["reply"], "Let me see.");
}

#[test]
fn a_command_does_not_exit_in_the_middle_of_a_tool() {
    let home = home();
    let turn = home.ask(&text_sam("late"));
    home.phone.hold();
    let mut approval = home.start(&["approve", gate_id(&turn)]);
    home.phone.wait_for_sent(1);
    approval.terminate();
    wait_until("the command to say so", || approval.stderr().contains("Waiting for a tool to finish"));
    home.phone.release();
    approval.wait().failed("stopped");

    assert_eq!(statuses(&home.json(&["turn", turn_id(&turn)])), ["reported"]);
}

#[test]
fn a_command_takes_over_when_the_one_that_served_it_ends() {
    let (home, hold) = home_that_thinks();
    let mut chat = home.start(&["chat"]);
    chat.input("hello\n");
    wait_until("the reply", || chat.stdout().contains("You said: hello"));
    home.run(&["ask", "--no-wait", "hello"]).failed("cos serve");
    let guest = home.start(&["ask", "think"]);
    home.model.wait_for_request(2);

    chat.wait().succeeded();
    hold.release();
    assert_eq!(guest.wait().succeeded().stdout, "Let me see.\n");
}

#[test]
fn many_commands_at_once_all_get_their_answers() {
    let home = home();
    let commands: [&[&str]; 6] =
        [&["ask", "hello"], &["status"], &["gates"], &["turns"], &["resume"], &["endpoint", "list"]];
    std::thread::scope(|scope| {
        for command in [commands[0]; 2].into_iter().chain(commands) {
            let home = &home;
            scope.spawn(move || (0..5).for_each(|_| drop(home.run(command).succeeded())));
        }
    });
    let turns = home.list(&["turns"]);
    assert_eq!(turns.len(), 15);
    assert!(turns.iter().all(|turn| turn["state"] == "completed"), "{turns:#?}");
}

#[test]
fn a_halt_and_a_recovery_can_be_seen_through_without_a_server() {
    let home = home();
    home.json(&["halt"]);
    assert_eq!(home.ask("call phone_list_sms {}")["held"], true);
    home.json(&["resume"]);
    assert_eq!(home.json(&["turn", "1", "--wait"])["state"], "completed");

    let turn = home.ask(&text_sam("late"));
    std::fs::remove_dir_all(home.path("log")).unwrap();
    home.run(&["audit"]).failed("cos repair");
    home.json(&["repair"]);
    assert!(home.list(&["gates"]).is_empty(), "the old gate would say that the call has not run");
    home.json(&["resume"]);
    let asked = wait_for(&home, &turn);
    assert_eq!(asked["gates"][0]["kind"], "unknown_outcome");
    assert_eq!(statuses(&answer(&home, &["approve", "--happened"], &asked)), ["happened"]);
    assert_eq!(home.phone.sent(), []);
}

#[test]
fn a_write_that_a_kill_cut_off_is_not_repeated_unasked_and_the_next_chat_brings_it_up() {
    let home = home();
    home.json(&["rule", "add", "phone.send_sms", "--when", "to=Sam"]);
    let server = home.serve();
    home.phone.hold();
    home.json(&["ask", "--no-wait", &text_sam("rent")]);
    home.phone.wait_for_sent(1);
    server.kill();
    home.phone.release();

    assert!(home.run(&["gates"]).succeeded().stderr.contains("A turn is unfinished"));
    let again = home.ask(&text_sam("rent"));
    assert!(again["gates"][0]["reason"].as_str().unwrap().contains("cut off earlier"), "{again:#}");

    let mut terminal = Terminal::open(&home, &[], &["chat"]);
    terminal.expect("Carrying on with message 1");
    terminal.answer("did it happen (h)? ", "h");
    terminal.expect("Carrying on with message 2");
    terminal.expect("Run it? [y/n] ");
    home.json(&["deny", gate_id(&again)]);
    terminal.answer("settled elsewhere. Press Enter.", "");
    terminal.expect("[phone.send_sms: denied]");
    assert_eq!(home.phone.sent().len(), 1);
}
