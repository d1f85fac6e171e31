//! `cos transcribe`, with the real Whisper.

use std::fs;

use cos_fixtures::{
    home::Terminal,
    speech::{MODEL, hub_variables, say, silence, wav, word_errors},
};

use crate::harness::*;

const FIRST: &str = "Please send the report to the whole team before the meeting.";
const SECOND: &str = "We will talk about the budget next week.";

/// Its scratch folder has `talk.wav`, in which the second sentence starts after half a minute.
fn home_that_hears(speech_keys: &str) -> Home {
    let mut home = home();
    for (name, value) in hub_variables() {
        home.set_variable(&name, value);
    }
    home.configure(|usual| format!("{usual}\n[speech]\n{speech_keys}"));
    fs::write(home.scratch().join("talk.wav"), wav(&[say(FIRST), silence(30.0), say(SECOND)].concat()))
        .unwrap();
    home
}

#[test]
fn a_file_becomes_timed_phrases_with_no_server_and_no_log() {
    let home = home_that_hears("model = \"base\"\nlanguage = \"English\"");
    let ended = home.run(&["--json", "transcribe", "talk.wav"]).succeeded();
    let heard = ended.object();
    assert!(word_errors(&format!("{FIRST} {SECOND}"), heard["text"].as_str().unwrap()) <= 2, "{heard:#}");
    assert_eq!(heard["model"], MODEL);
    let last = heard["phrases"].as_array().unwrap().last().unwrap();
    assert!((33_000..35_000).contains(&last["start_ms"].as_u64().unwrap()), "{heard:#}");
    assert_eq!(ended.stderr, "");
    assert!(!home.path("log").exists() && home.phone.pids().is_empty());
}

#[test]
fn a_file_that_is_cut_short_gives_its_words_and_then_fails() {
    let home = home_that_hears(&format!("model = \"{MODEL}\""));
    let whole = fs::read(home.scratch().join("talk.wav")).unwrap();
    fs::write(home.scratch().join("half.wav"), &whole[..whole.len() / 2]).unwrap();
    let screen = Terminal::open(&home, &[], &["transcribe", "half.wav"]).wait();
    assert_eq!(screen.code, Some(1));
    let places = ["before the meeting", "cut short"].map(|text| screen.stdout.find(text));
    assert!(places[0].is_some() && places.is_sorted(), "{}", screen.stdout);
}

#[test]
fn a_wrong_file_or_model_is_explained() {
    let home = home_that_hears("model = \"models/base.bin\"");
    home.run(&["transcribe", "nothing.wav"]).failed("nothing.wav");
    home.run(&["transcribe", "talk.wav"]).failed(&home.path("models/base.bin").display().to_string());

    home.configure(|usual| usual + "[speech]\nmodel = \"~/talk.wav\"");
    let ended = home.run(&["--json", "transcribe", "talk.wav"]).failed("not a ggml file");
    assert_eq!(ended.stdout, "");
}
