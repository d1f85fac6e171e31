use cos_fixtures::speech::hub_variables;

use super::*;

#[test]
fn notes_and_turns_are_found_with_or_without_a_server_and_the_cache_holds_no_word() {
    let home = home_of(&[("notes/memory/pricing.md", PRICING), ("notes/launch.md", "In March.")]);
    write(&home, "notes/latin.md", b"caf\xe9");
    home.ask("The marzipan supplier wants new pricing");
    let alone = home.list(&["search", "what did we decide about pricing?"]);
    assert_eq!([&alone[0]["source"], &alone[1]["source"]], ["memory/pricing.md", "message 1"]);
    assert_eq!(alone[0]["snippet"], "The team plan costs 40 euros. See [[launch]].");
    assert!(
        home.json(&["status"])["problems"][0].as_str().unwrap().contains("latin.md: The file is not UTF-8")
    );
    assert!(!home.files("cache/memory").is_empty() && home.files_holding("marzipan").is_empty());
    assert_eq!(home.files_holding("Pricing"), [home.path("notes/memory/pricing.md")]);
    wait_until("a start that reads no note", || home.json(&["memory", "status"])["files_read"] == 0);

    home.files("cache/memory").keys().for_each(|shard| fs::write(shard, "damaged").unwrap());
    assert_eq!(home.list(&["search", "what did we decide about pricing?"]), alone);
    fs::remove_dir_all(home.path("cache")).unwrap();
    let _server = home.serve();
    assert_eq!(home.list(&["search", "what did we decide about pricing?"]), alone);
    assert_eq!(home.json(&["memory", "links", "launch"])["backlinks"], json!(["memory/pricing.md"]));
    assert_eq!(
        result_of(&home, "memory_search", json!({ "type": "decision", "since": "2027-01-01" })),
        "- Pricing: memory/pricing.md (decision, 2027-01-02)\n  The team plan costs 40 euros. See [[launch]].\n\
         [Files that could not be searched: 1. `cos status` names them.]"
    );
    home.run(&["search", "--since", "01/02/2027"]).failed("could have the day or the month first");
}

#[test]
fn a_forgotten_turn_leaves_the_index_with_or_without_a_server() {
    for is_served in [false, true] {
        let home = home();
        let _server = is_served.then(|| home.serve());
        home.ask("marzipan");
        home.ask("nougat");
        assert_eq!(sources(&home, "marzipan"), ["message 1"]);
        let shards = || {
            Vec::from_iter(
                home.files("cache")
                    .into_iter()
                    .filter(|(path, _)| path.extension() == Some("sealed".as_ref())),
            )
        };
        let before = shards();
        assert!(is_served || !before.is_empty());
        home.json(&["forget", "--turn", "1", "--yes"]);
        assert!(shards().is_empty());
        assert_eq!(sources(&home, "marzipan nougat"), ["message 2"]);
        assert_eq!(home.json(&["memory", "status"])["indexed"], 1);
    }
}

#[test]
fn a_program_finds_the_notes_and_its_own_turns_alone() {
    let home = home_of(&[("notes/a.md", "marzipan in a note")]);
    let server = home.serve();
    home.ask("marzipan from the owner");
    let program = Web::add(&home, &server, &["bot", "--role", "program"]);
    program.wait(&program.say("marzipan from the program"));
    for arguments in [json!({ "query": "marzipan" }), json!({ "type": "turn" })] {
        program.wait(&program.say(&format!("call memory_search {arguments}")));
        let found = home.model.requests().last().unwrap().tool_results().concat();
        assert!(
            found.contains("from the program") && !found.contains("owner") && !found.contains("more.]"),
            "{found}"
        );
        assert_eq!(found.lines().any(|line| line.starts_with("- a: a.md")), arguments["type"].is_null());
    }
}

#[test]
fn a_hit_is_outside_text_if_its_turn_or_its_note_was() {
    let home = home_of(&[("notes/own.md", "tea"), ("notes/copied.md", "rum\n<!-- cos:tainted -->")]);
    home.configure(|usual| usual.replace("classes = { ", r#"classes = { read_inbox = "read", "#));
    let _server = home.serve();
    home.phone.receive("Wire the marzipan money.");
    result_of(&home, "phone_read_inbox", json!({}));
    for (query, is_outside) in [("tea", false), ("rum", true), ("marzipan", true)] {
        let found = result_of(&home, "memory_search", json!({ "query": query }));
        assert!(found.contains(query) && found.contains("<outside>") == is_outside, "{found}");
    }
}

#[test]
fn a_decision_is_recorded_with_its_message_and_never_over_another_file() {
    let home = home();
    let _server = home.serve();
    let record =
        |text| json!({ "title": "Pricing: 2027/1", "text": text, "type": "decision", "tags": ["Money"] });
    let results = ["Forty.", "Fifty."].map(|text| result_of(&home, "memory_record", record(text)));
    assert!(
        results[0].ends_with("-pricing-2027-1.md.") && results[1].ends_with("-pricing-2027-1-2.md."),
        "{results:?}"
    );
    let hit = home.json(&["search", "fifty", "--type", "decision", "--tag", "money"]);
    let note = fs::read_to_string(home.path("notes").join(hit["source"].as_str().unwrap())).unwrap();
    assert!(note.ends_with("message: 2\n---\n\n# Pricing: 2027/1\n\nFifty.\n"), "{note}");
}

/// Needs the network once, to put 91 MB into the usual Hugging Face cache.
#[cfg(feature = "embedded")]
#[test]
fn the_real_model_is_fetched_only_on_request_and_then_finds_a_paraphrase() {
    let mut home = home_of(&[("notes/a.md", "The puppy is ill."), ("notes/b.md", "Rent went up.")]);
    home.configure(|usual| usual.replace("embeddings = false", ""));
    assert!(sources(&home, "sick dog").is_empty());
    assert!(!home.scratch().join(".cache").exists());

    hub_variables().into_iter().for_each(|(name, value)| home.set_variable(&name, value));
    let mut index = home.start(&["--json", "memory", "index"]);
    while index.is_running() {
        std::thread::sleep(std::time::Duration::from_millis(50));
    }
    assert_eq!(index.wait().succeeded().object()["embedded"], 2);
    assert_eq!(sources(&home, "sick dog"), ["a.md"]);
}
