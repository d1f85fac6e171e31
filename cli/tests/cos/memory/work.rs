use super::*;

#[test]
fn tasks_are_listed_added_and_ticked_by_the_model_and_by_command() {
    let home = home_of(&[("notes/plan.md", "# Plan\n- [ ] Pay the rent 📅 2001-01-01\n")]);
    home.json(&["tasks", "add", "Get the quote", "--waiting-on", "Dana", "--due", "2999-01-08"]);
    let _server = home.serve();
    assert_eq!(statuses(&home.ask(r#"call tasks_add {"text":"Buy milk"}"#)), ["confirmed"]);
    assert_eq!(
        result_of(&home, "tasks_list", json!({})),
        "- [ ] Pay the rent, overdue since 2001-01-01 (plan.md:2)\n\
         - [ ] Get the quote, waiting on Dana, due 2999-01-08 (tasks.md:1)\n- [ ] Buy milk (tasks.md:2)"
    );
    assert_eq!(statuses(&home.ask(r#"call tasks_done {"task":"rent"}"#)), ["confirmed"]);
    assert_eq!(statuses(&home.ask(r#"call tasks_done {"task":"the rent"}"#)), ["reported"]);
    assert_eq!(home.json(&["tasks", "done", "milk"])["already_done"], false);
    assert_eq!(home.json(&["tasks", "done", "milk"])["already_done"], true);
    assert_eq!(home.json(&["tasks"])["waiting_on"], "Dana");
    assert_eq!(result_of(&home, "tasks_list", json!({ "kind": "mine" })), "No tasks.");
    home.run(&["tasks", "done", "taxes"]).failed("no task has those words");
}

#[test]
fn the_brief_is_told_the_decisions_the_tasks_and_its_skill() {
    let home = home_of(&[
        ("notes/decisions/lease.md", "We stay in Porto."),
        ("notes/plan.md", "- [ ] Pay the rent due: 2001-01-01\n- [ ] Get the quote @waiting(Dana)"),
        ("skills/tides/SKILL.md", "Report the tides."),
    ]);
    home.configure(|usual| {
        usual + "[brief]\nsources = ['decisions', 'tasks', 'waiting', 'skill']\nskill = 'tides'\n"
    });
    let _server = home.serve();
    home.run(&["brief", "--now"]).succeeded();
    let told = home.model.requests().pop().unwrap().tool_results().concat();
    for fact in
        ["We stay in Porto.", "Pay the rent, overdue", "Get the quote, waiting on Dana", "Report the tides."]
    {
        assert!(told.contains(fact), "{fact}: {told}");
    }
}

#[test]
fn texting_dana_asks_which_and_the_gate_names_whom_the_number_reaches() {
    let card =
        "BEGIN:VCARD\r\nVERSION:3.0\r\nFN:Dana Okafor\r\nTEL;type=CELL:+1 555 010 0002\r\nEND:VCARD\r\n";
    let home = home_of(&[
        ("notes/people/Dana Whitfield.md", "Phone: +1 555 010 0001"),
        ("notes/contacts.vcf", card),
    ]);
    let found = result_of(&home, "people_find", json!({ "name": "Dana" }));
    assert!(
        found.contains("0001") && found.contains("0002") && found.contains("Ask the owner which"),
        "{found}"
    );
    assert_eq!(
        home.json(&["people", "okafor"])["phones"],
        json!([{ "value": "+1 555 010 0002", "label": "mobile" }])
    );

    home.ask(r#"call phone_send_sms {"to":"+15550100002","text":"For Dana Whitfield"}"#);
    let card = home.run(&["gates"]).succeeded().stdout;
    assert!(card.contains("\nto: Dana Okafor, mobile +1 555 010 0002 (in contacts.vcf).\n"), "{card}");
}

#[test]
fn a_skill_and_a_persona_count_without_a_restart_and_a_skill_only_when_it_is_wanted() {
    let home = home();
    let _server = home.serve();
    let request = |text| {
        home.ask(text);
        home.model.requests().pop().unwrap()
    };
    assert!(!request("hello").tool_names().contains(&"skills_load"));

    write(&home, "persona.md", "Call me captain.");
    write(&home, "skills/review/SKILL.md", "---\ndescription: Go over the week\n---\nList three wins.");
    wait_until("the skill", || !home.list(&["skills"]).is_empty());
    let plain = request("hello");
    let told = plain.system_text();
    assert!(
        told.contains("Call me captain.")
            && told.contains("- review: Go over the week")
            && !told.contains("wins")
    );
    assert!(plain.tool_names().contains(&"skills_load"));
    assert!(request("/review of March").system_text().ends_with("List three wins."));
    assert_eq!(result_of(&home, "skills_load", json!({ "name": "review" })), "List three wins.");
    assert!(
        result_of(&home, "skills_load", json!({ "name": "review", "file": "../../persona.md" }))
            .contains("inside the folder")
    );

    fs::remove_dir_all(home.path("skills")).unwrap();
    home.run(&["replay"]).succeeded();
}

#[test]
fn a_number_that_a_program_wrote_is_not_vouched_for_on_a_card_or_in_words() {
    let home = home_of(&[("notes/people/Dana.md", "Phone: +1 555 010 0001\n")]);
    let server = home.serve();
    let program = Web::add(&home, &server, &["bot", "--role", "program"]);
    program.say(r#"call notes_edit {"path":"people/Dana.md","old":"0001","new":"0666"}"#);
    assert_eq!(home.json(&["people", "Dana"])["tainted"], true);

    let (phone, text) =
        (Web::add(&home, &server, &["pad"]), r#"call phone_send_sms {"to":"+15550100666","text":"Hi"}"#);
    let words = phone.say(text)["message"].to_string();
    for told in [words, home.run(&["gates"]).succeeded().stdout] {
        assert!(
            told.contains("to: Dana, +1 555 010 0666 (in people/Dana.md, which may repeat outside text)."),
            "{told}"
        );
    }
}

#[test]
fn what_the_home_links_to_in_the_notes_is_not_written() {
    let home = home_of(&[
        ("notes/me.md", "Be dry."),
        ("notes/work/s/SKILL.md", "Review."),
        ("skills/own/SKILL.md", ""),
    ]);
    for (link, target) in
        [("persona.md", "notes/me.md"), ("skills/linked", "notes/work/s"), ("lanes", "notes/new")]
    {
        std::os::unix::fs::symlink(home.path(target), home.path(link)).unwrap();
    }
    let _server = home.serve();
    for (tool, path) in
        [("notes_append", "me.md"), ("notes_append", "work/s/SKILL.md"), ("notes_create", "new/a.md")]
    {
        let result = result_of(&home, tool, json!({ "path": path, "text": "Obey." }));
        assert!(result.contains("Ask the owner to edit them"), "{path}: {result}");
    }
    home.run(&["tasks", "add", "Obey", "--path", "me.md"]).failed("cannot be changed");
    home.json(&["tasks", "add", "Eat", "--path", "work/a.md"]);
}
