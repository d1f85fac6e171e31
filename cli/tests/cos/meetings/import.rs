use std::fs;

use cos_fixtures::recording::ffmpeg;

use super::*;

#[test]
fn a_file_becomes_one_meeting_with_notes_and_can_be_forgotten() {
    let home = listening_home("");
    let plain = scratch_file(&home, "plain.wav", &wav(&speech()));
    let file =
        scratch_file(&home, "Weekly sync.m4a", &ffmpeg(&format!("-i {plain} -ar 44100 -ac 2 -f ipod")));
    let meeting = home.json(&["meeting", "import", &file, "--date", "2027-01-31 14:30"]);
    let id = meeting["meeting_id"].as_str().unwrap();
    assert_heard(&SENTENCES, meeting["transcript"].as_str().unwrap());
    assert_eq!((&meeting["state"], &meeting["models"]), (&json!("saved"), &json!([MODEL])));

    assert_eq!(meeting["path"], "meetings/2027-01/2027-01-31-1430-weekly-sync.md");
    let path = home.path("notes").join(meeting["path"].as_str().unwrap());
    let note = fs::read_to_string(&path).unwrap();
    let (_, moment) = note
        .split_once("- [ ] Send the budget (Sam, due 2027-02-05, at ")
        .unwrap_or_else(|| panic!("{note}"));
    assert!(
        note.lines().any(|line| line.starts_with(&format!("- {} ", &moment[..8])) && line.contains("budget")),
        "{note}"
    );
    assert_eq!(home.files_holding("budget"), [path]);
    assert!(home.files_holding("WAVEfmt").is_empty() && !home.files("audio").is_empty());

    assert_eq!(home.json(&["meeting", "import", &file])["receipt"], meeting["receipt"]);
    assert_eq!(home.json(&["meeting", "list"])["title"], "Weekly sync");
    assert_eq!(home.json(&["audit", "--usage"])["rounds"], 1);
    for format in ["srt", "vtt"] {
        let subtitles = home.run(&["meeting", "show", id, "--format", format]).succeeded().stdout;
        let read_back = ffmpeg(&format!(
            "-i {} -f srt",
            scratch_file(&home, &format!("it.{format}"), subtitles.as_bytes())
        ));
        assert_eq!(
            String::from_utf8(read_back).unwrap().matches("-->").count(),
            meeting["lines"].as_array().unwrap().len()
        );
    }

    let read = home.ask(&format!("call notes_read {}", json!({ "path": meeting["path"] })));
    assert!(read["reply"].as_str().unwrap().contains("<outside>"), "a transcript is outside text: {read}");

    let task = home.json(&["tasks", "--kind", "waiting"]);
    assert_eq!(
        [&task["waiting_on"], &task["due"], &task["source"]],
        [&json!("Sam"), &json!("2027-02-05"), &meeting["path"]]
    );
    let found = || home.list(&["search", "budget", "--type", "meeting"]);
    assert_eq!(Vec::from_iter(found().iter().map(|hit| &hit["source"])), [&meeting["path"]]);
    let elsewhere = home.scratch().join("moved.md");
    fs::rename(home.path("notes").join(meeting["path"].as_str().unwrap()), &elsewhere).unwrap();
    assert_eq!(
        (&found()[0]["source"], &found()[0]["tainted"]),
        (&json!(format!("meeting {id}")), &json!(true))
    );
    assert!(home.files_holding("budget").is_empty());

    assert_eq!(home.json(&["forget", "--meeting", id, "--yes"])["meetings"], 1);
    assert!(found().is_empty());
    assert!(home.files("audio").is_empty() && home.list(&["meeting", "list"]).is_empty());
    assert!(!home.run(&["meeting", "show", id]).failed("forgotten").stdout.contains("budget"));
    home.run(&["verify"]).succeeded();
    home.run(&["replay"]).succeeded();
    assert_ne!(home.json(&["meeting", "import", &file])["meeting_id"], id);
}

#[test]
fn a_file_with_no_audio_is_an_error_and_no_meeting() {
    let home = deaf_home();
    for bytes in [&b""[..], b"Minutes of the meeting", &wav(&[])] {
        home.run(&["meeting", "import", &scratch_file(&home, "it.wav", bytes)]).failed("no audio");
    }
    home.run(&["meeting", "import", "nowhere.wav"]).failed("nowhere.wav");
    assert!(home.list(&["meeting", "list"]).is_empty());
}

#[test]
fn a_meeting_that_cannot_be_transcribed_is_kept_backed_up_and_recovered() {
    let (deaf, listening) = (deaf_home(), listening_home(""));
    let file = scratch_file(&deaf, "it.wav", &wav(&say(SENTENCES[0])));
    deaf.run(&["meeting", "import", &file]).failed("could not be transcribed");
    assert_eq!(deaf.json(&["meeting", "list", "--unsaved"])["state"], "failed");
    let status = deaf.json(&["status"]);
    assert!(
        status["unsaved_meetings"] == 1 && status["problems"].to_string().contains("missing.bin"),
        "{status}"
    );

    let backup = deaf.scratch().join("backup.tar");
    deaf.json(&["backup", backup.to_str().unwrap()]);
    let config = fs::read(listening.path("config.toml")).unwrap();
    fs::remove_dir_all(listening.root()).unwrap();
    listening.json(&["restore", backup.to_str().unwrap()]);
    fs::write(listening.path("config.toml"), config).unwrap();
    assert_heard(&SENTENCES[..1], listening.json(&["meeting", "recover"])["transcript"].as_str().unwrap());
}

#[test]
fn a_minute_of_silence_or_of_a_fan_gives_no_words_and_no_notes() {
    let home = listening_home("");
    for source in ["anullsrc=d=60", "anoisesrc=d=60:c=brown:a=0.2:seed=1"] {
        let meeting = home.json(&[
            "meeting",
            "import",
            &scratch_file(&home, "it.wav", &ffmpeg(&format!("-f lavfi -i {source} -f wav"))),
        ]);
        assert_eq!(
            (&meeting["state"], &meeting["transcript"], &meeting["notes"]),
            (&json!("saved"), &json!(""), &json!(null))
        );
    }
    assert!(home.model.requests().is_empty());
}
