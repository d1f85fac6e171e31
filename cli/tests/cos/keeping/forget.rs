use cos_fixtures::home::Terminal;

use super::{files::*, *};

#[track_caller]
fn forget(home: &Home, turn: &Value) -> Value {
    home.json(&["forget", "--turn", turn_id(turn), "--yes"])
}

/// A stopped home whose middle turn has words, arguments, a result and a denial's reason to lose.
fn with_secret() -> (Home, Value, Vec<Vec<u8>>) {
    let home = home_with(|request| match request.tool_results().len() {
        0 => obey(request),
        _ => Reply::text("As you wish."),
    });
    let server = home.serve();
    home.ask("before");
    let turn = home.ask(&format!("{}\n{}", "swordfish ".repeat(2000), text_sam("swordfish")));
    answer(&home, &["deny", "--reason", "swordfish is a secret"], &turn);
    home.ask("after");
    server.stop();
    let traces = traces(&records(&home), turn_id(&turn));
    assert_eq!(holders(&home, &traces), ["archive", "log"]);
    (home, turn, traces)
}

#[track_caller]
fn assert_gone(home: &Home, traces: &[Vec<u8>]) {
    assert_eq!(holders(home, traces), [""; 0]);
    head(home);
    home.run(&["replay"]).succeeded();
    assert_eq!(texts(home)[..3], ["before", "", "after"]);
}

#[test]
fn the_sealed_bytes_leave_every_file_and_the_chain_stays() {
    for is_live in [false, true] {
        let (home, turn, traces) = with_secret();
        let server = is_live.then(|| home.serve());
        let before = head(&home);
        let said = home.run(&["forget", "--turn", turn_id(&turn), "--yes"]).succeeded().stdout;
        assert!(said.contains("Earlier backups") && said.contains("keep their own words"), "{said}");
        assert_gone(&home, &traces);
        assert_grew_from(&home, &before);
        assert_eq!(home.json(&["status"])["halted"], false);

        assert_eq!(home.ask("and now?")["reply"], "You said: and now?");
        let prompt = home.model.requests().pop().unwrap().body.to_string();
        assert!(prompt.contains("You said: before") && !prompt.contains("swordfish"), "{prompt}");
        assert_eq!(forget(&home, &turn)["turns"], 0);
        server.map(|server| server.stop());
    }
}

#[test]
fn a_repair_does_not_bring_it_back_from_a_stale_copy() {
    for stale in COPIES {
        let (home, turn, traces) = with_secret();
        let before = everything(&home);
        forget(&home, &turn);
        put_back(&home, stale, &before);
        problem(&home);
        home.run(&["forget", "--turn", turn_id(&turn), "--yes"]).failed("cos repair");
        assert_says(&home.json(&["repair"])["remarks"], "held forgotten content");
        assert_gone(&home, &traces);
    }
}

#[test]
fn it_stays_forgotten_when_its_record_is_lost_or_cut_off() {
    for is_stale in [false, true] {
        let (home, turn, traces) = with_secret();
        let (before, length) = (everything(&home), pages(&home).len());
        forget(&home, &turn);
        let pages = pages(&home);
        // With a stale sled the hole is just before the record. With none, it is the record.
        break_frame(&home, &pages[length + usize::from(!is_stale)]);
        if is_stale {
            put_back(&home, "log", &before)
        } else {
            remove(&home, "log")
        }
        assert_says(&home.json(&["repair"])["losses"], "are gone");
        assert_gone(&home, &traces);
    }
}

#[test]
fn it_leaves_the_files_that_a_repair_kept_and_the_strays_keep_the_rest() {
    let (home, secret, traces_of_secret) = with_secret();
    let (pages, records) = (pages(&home), records(&home));
    let turns = home.list(&["turns"]);
    let [after, before] = [0, 2].map(|at| traces(&records, turn_id(&turns[at])));
    break_frame(&home, &pages[2]);
    remove(&home, "log");
    home.json(&["repair"]);
    assert_eq!(holders(&home, &traces_of_secret), ["damaged"]);

    assert_eq!(forget(&home, &secret)["deleted_damaged_files"], true);
    assert_eq!(holders(&home, &traces_of_secret), [""; 0]);
    assert_eq!(holders(&home, &after), ["damaged"]);
    assert!(holders(&home, &before).contains(&"log".into()));
    head(&home);
}

#[test]
fn a_conversation_goes_whole_and_can_go_on() {
    let home = home();
    let _server = home.serve();
    let ask = |conversation, text| home.json(&["ask", "--conversation", conversation, text]);
    for (conversation, text) in [("trip", "one"), ("work", "two"), ("trip", "three")] {
        ask(conversation, text);
    }
    assert_eq!(home.json(&["forget", "--conversation", "trip", "--yes"])["turns"], 2);
    assert_eq!(ask("trip", "four")["reply"], "You said: four");
    assert_eq!(texts(&home), ["", "two", "", "four"]);
    home.run(&["forget", "--conversation", "tirp", "--yes"]).failed("no conversation");
    home.run(&["forget", "--turn", &"0".repeat(32), "--yes"]).failed("there is no turn");
    head(&home);
}

#[test]
fn a_date_takes_the_turns_that_began_before_it() {
    let home = lived_in();
    let forget_before = |date: &str| home.json(&["forget", "--before", date, "--yes"])["turns"].clone();
    assert_eq!(forget_before("2001-01-01"), 0);
    assert_eq!(forget_before(home.list(&["turns"])[1]["accepted_at"].as_str().unwrap()), 1);
    assert_eq!(texts(&home)[..2], ["", "second"]);
    assert_eq!(forget_before("2999-01-01T12:00"), 2);
    assert_eq!(home.run(&["forget", "--before", "03/04/2026", "--yes"]).code, Some(2));
}

#[test]
fn unfinished_turns_are_cancelled_and_the_others_go_on() {
    let (home, hold) = home_that_thinks();
    let _server = home.serve();
    let start = |name| home.json(&["ask", "think", "--no-wait", "--conversation", name]);
    let (waiting, thinking, other) = (home.ask(&text_sam("late")), start("one"), start("other"));
    home.model.wait_for_request(3);
    for turn in [&waiting, &thinking] {
        forget(&home, turn);
        let turn = wait_for(&home, turn);
        assert_eq!((&turn["state"], &turn["forgotten"]), (&"cancelled".into(), &true.into()));
    }
    assert!(home.list(&["gates"]).is_empty());
    hold.release();
    assert_eq!(wait_for(&home, &other)["reply"], "Let me see.");
    head(&home);
}

#[test]
fn it_asks_first_and_without_a_terminal_refuses() {
    let home = lived_in();
    let arguments = ["forget", "--before", "2999-01-01"];
    let before = everything(&home);
    home.run(&arguments).failed("--yes");
    assert!(everything(&home) == before);
    for (line, code, first) in [("", 1, "first"), ("y", 0, "")] {
        let mut terminal = Terminal::open(&home, &[], &arguments);
        terminal.expect("3 turns");
        terminal.answer("Forget? [y/N] ", line);
        assert_eq!(terminal.wait().code, Some(code));
        assert_eq!(texts(&home)[0], first);
    }
}

#[test]
fn a_command_that_is_serving_has_to_end_first() {
    let home = lived_in();
    let mut chat = Terminal::open(&home, &[], &["chat", "--conversation", "new"]);
    chat.expect("> ");
    home.run(&["forget", "--before", "2999-01-01", "--yes"]).failed("end it first");
    assert_eq!(texts(&home), all_texts());
}
