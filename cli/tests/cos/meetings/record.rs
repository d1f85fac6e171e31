use cos_fixtures::microphone::Microphones;
use serde_json::Value;

use super::*;

fn with_microphones(mut home: Home, microphones: &Microphones) -> Home {
    let (name, value) = microphones.variable();
    home.set_variable(name, value);
    home
}

fn spooled(home: &Home) -> usize {
    let folders = fs::read_dir(home.path("audio/spool")).into_iter().flatten().flatten();
    let files = folders.flat_map(|folder| fs::read_dir(folder.path()).into_iter().flatten().flatten());
    files.filter(|file| file.file_name().to_str().unwrap().parse::<u32>().is_ok()).count()
}

#[test]
fn two_inputs_are_recorded_whole_while_the_server_comes_and_goes() {
    let (near, far) = (say(SENTENCES[0]), say(SENTENCES[2]));
    let far = [vec![0; near.len()], silence(1.5), far].concat();
    let microphones = Microphones::playing(&[silence(0.5), near].concat()).with("call", &far);
    let home = with_microphones(listening_home(""), &microphones);
    let server = home.serve();
    let length = format!("{}s", far.len() / 16_000 + 2);
    let record =
        home.start(&["--json", "meeting", "record", "--also", "call", "--title", "Call", "--for", &length]);
    wait_until("a chunk to arrive", || {
        home.list(&["meeting", "list"]).iter().any(|it| it["held"] != json!([]))
    });
    server.kill();
    wait_until("chunks to be spooled", || spooled(&home) >= 2);
    let _server = home.serve();

    let meeting: Value = record.wait().succeeded().objects().pop().unwrap();
    assert_heard(&[SENTENCES[0], SENTENCES[2]], meeting["transcript"].as_str().unwrap());
    assert_eq!((&meeting["receipt"]["gaps"], &meeting["title"]), (&json!([]), &json!("Call")));
    assert!(home.files("audio/spool").is_empty());
}

#[test]
fn what_a_killed_recorder_had_spooled_is_sealed_and_recovered() {
    let microphones = Microphones::playing(&[silence(0.5), say(SENTENCES[1])].concat());
    let home = with_microphones(listening_home(""), &microphones);
    let record = home.start(&["meeting", "record", "--dictate"]);
    wait_until("the sentence to be spooled", || spooled(&home) >= 3);
    assert!(home.run(&["meeting", "recover"]).succeeded().stderr.contains("nothing to recover"));
    record.kill();
    assert!(home.files_holding("WAVEfmt").is_empty());
    assert!(home.run(&["status"]).succeeded().stdout.contains("cos meeting recover"));
    let recovered = home.json(&["meeting", "recover"]);
    assert_heard(&SENTENCES[1..2], recovered["transcript"].as_str().unwrap());
    assert!(home.list(&["turns"]).is_empty());
    let submit = ["meeting", "recover", recovered["meeting_id"].as_str().unwrap(), "--submit"];
    assert_eq!(home.json(&submit), home.json(&submit));
    assert_eq!(home.json(&["turns"])["state"], "completed");
    assert!(home.files("audio/spool").is_empty());
}

#[test]
fn a_dictation_ends_at_a_signal_and_its_words_go_with_its_turn() {
    let microphones = Microphones::playing(&[silence(0.5), say(SENTENCES[1])].concat());
    let home = with_microphones(listening_home(""), &microphones);
    let mut record = home.start(&["--json", "meeting", "record", "--dictate"]);
    wait_until("the sentence to be spooled", || spooled(&home) >= 3);
    record.terminate();
    let turn = record.wait().succeeded().object();
    assert_heard(&["You said", SENTENCES[1]], turn["reply"].as_str().unwrap());

    let forgotten = home.json(&["forget", "--turn", turn_id(&turn), "--yes"]);
    assert_eq!((&forgotten["turns"], &forgotten["meetings"]), (&json!(1), &json!(1)));
    assert!(home.files("audio").is_empty() && home.files("notes").is_empty());
}

#[test]
fn with_no_microphone_it_says_so_and_leaves_nothing() {
    let microphones = Microphones::default();
    let home = with_microphones(deaf_home(), &microphones);
    home.run(&["meeting", "record"]).failed("input");
    assert!(home.list(&["meeting", "list"]).is_empty() && !home.path("audio").exists());
}

#[test]
fn forgetting_takes_what_a_killed_recorder_had_spooled_too() {
    let microphones = Microphones::playing(&silence(1.0));
    let home = with_microphones(deaf_home(), &microphones);
    let server = home.serve();
    let record = home.start(&["meeting", "record"]);
    wait_until("the meeting to begin", || !home.list(&["meeting", "list"]).is_empty());
    server.kill();
    wait_until("a chunk to be spooled", || spooled(&home) >= 1);
    record.kill();
    home.json(&[
        "forget",
        "--yes",
        "--meeting",
        home.json(&["meeting", "list"])["meeting_id"].as_str().unwrap(),
    ]);
    assert!(home.files("audio").is_empty());
}
