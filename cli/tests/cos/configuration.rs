//! `config.toml`, as people write and save it.

use std::fs;

use crate::harness::*;

#[test]
fn files_saved_on_windows_work_like_any_other() {
    let home = home();
    fs::write(home.path("provider.key"), "\u{feff}open-sesame-123\r\n").unwrap();
    fs::create_dir(home.scratch().join("Anotações")).unwrap();
    home.configure(|usual| {
        format!("\u{feff}notes = \"~/Anotações\" # café\n{usual}key_file = \"provider.key\"")
            .replace('\n', "\r\n")
    });
    home.ask(r#"call notes_create {"path":"a.md","text":"Olá"}"#);
    assert!(home.scratch().join("Anotações/a.md").exists());
    assert_eq!(home.model.wait_for_request(1).authorization.unwrap(), "Bearer open-sesame-123");
}

#[test]
fn a_fault_names_its_line_and_starts_nothing() {
    let home = home();
    // What is replaced, by what, the start of the line that is blamed, and the complaint.
    for (sound, faulty, blamed, complaint) in [
        ("timezone", "timezome", "timezome", "unknown field `timezome`"),
        ("classes", "clases", "clases", "unknown field `clases`"),
        ("[models]", "speech.language = \"elvish\"\n[models]", "speech", "no such language"),
        ("[models]", "[model]", "[model]", "unknown field `model`"),
        ("\"UTC\"", "\"Mars/Olympus\"", "timezone", "no such time zone"),
        ("\"UTC\"", "“UTC”", "timezone", "quot"),
        ("127.0.0.1:0", "127.0.0.1", "listen", "an address and a port"),
        ("[models]", "[speech]\nvoice_threshold = 50\n[models]", "voice_threshold", "from 0 to 1"),
        ("[models]", "[speech]\nvoiceprints = \"a/b/c.onnx@main\"\n[models]", "voiceprints", "40 digits"),
        ("\"test/", "\"tset/", "quick", "there is no [providers.tset]"),
        ("\"send\"", "\"sned\"", "classes", "unknown variant `sned`"),
        ("timezone = \"UTC\"", "notes = \"nowhere\"", "notes", "is not a folder"),
        ("kind = \"openai\"", "key = \"hunter2\"", "key", "keep the key out of this file"),
        ("kind = \"openai\"", "key_env = \"hunter2\"", "[providers", "not its value"),
        ("kind = \"openai\"", "key_env = \"UNSET\"", "[providers", "UNSET is not set"),
        ("kind = \"openai\"", "key_file = \"lost.key\"", "[providers", "lost.key"),
        ("kind = \"openai\"", "key_command = [\"false\"]", "[providers", "key_command failed"),
        ("url = \"http", "url = \"htp", "[providers", "http"),
    ] {
        home.configure(|usual| usual.replacen(sound, faulty, 1).replace('\n', "\r\n"));
        let text = fs::read_to_string(home.path("config.toml")).unwrap();
        let line = 1 + text.lines().position(|line| line.starts_with(blamed)).unwrap();
        let ended = home.run(&["serve"]).failed(&format!("config.toml, line {line}: ")).failed(complaint);
        assert!(!ended.stderr.contains("hunter2"), "{ended:#?}");
    }
    assert!(!home.path("log").exists() && home.phone.pids().is_empty());
}

#[test]
fn a_port_that_is_taken_points_to_the_setting() {
    let home = home();
    home.configure(|usual| usual.replace("127.0.0.1:0", &format!("127.0.0.1:{}", home.model.port())));
    home.run(&["serve"]).failed("set `listen`");
}
