//! What happens when files of the home are removed, swapped or from the future.

use std::{fs, os::unix::fs::PermissionsExt};

use crate::harness::*;

/// A start fails with `complaint`, and changes no byte of `folders`.
#[track_caller]
fn assert_refused(home: &Home, complaint: &str, folders: &[&str]) {
    let files = || folders.iter().map(|folder| home.files(folder)).collect::<Vec<_>>();
    let before = files();
    home.run(&["serve"]).failed(complaint);
    home.run(&["ask", "hello"]).failed(complaint);
    assert!(files() == before, "a file has changed");
}

#[test]
fn the_home_and_its_secrets_are_the_owners_alone() {
    let home = home();
    home.ask("hello");
    let mode = |name| fs::metadata(home.path(name)).unwrap().permissions().mode() & 0o777;
    assert_eq!(["", "key", "endpoints/host.token"].map(mode), [0o700, 0o600, 0o600]);
}

#[test]
fn deleting_the_cache_changes_nothing() {
    let home = home();
    let server = home.serve();
    let first = home.json(&["ask", "hello", "--key", "k"]);
    let waiting = home.ask(&text_sam("late"));
    home.json(&["endpoint", "add", "pad"]);
    let state = || [home.list(&["turns"]), home.list(&["gates"]), home.list(&["endpoint", "list"])];
    let before = state();
    server.stop();

    fs::remove_dir_all(home.path("cache")).unwrap();
    let _server = home.serve();
    assert_eq!(state(), before);
    assert_eq!(home.json(&["ask", "hello", "--key", "k"]), first);
    assert_eq!(statuses(&answer(&home, &["approve"], &waiting)), ["reported"]);
    assert_eq!(home.ask("and now?")["number"], 3);
}

#[test]
fn a_log_shorter_than_its_archive_is_refused() {
    let home = home();
    home.ask("first");
    let older = home.files("log");
    home.ask("second");
    fs::remove_dir_all(home.path("log")).unwrap();
    fs::create_dir(home.path("log")).unwrap();
    older.iter().for_each(|(path, bytes)| fs::write(path, bytes).unwrap());

    // sled rewrites its own files whenever it opens, so only the archive can be held to its bytes.
    assert_refused(&home, "cos repair", &["archive"]);
    fs::remove_dir_all(home.path("log")).unwrap();
    assert_refused(&home, "cos repair", &["archive"]);
}

#[test]
fn a_newer_format_is_refused_untouched() {
    let home = home();
    home.ask("hello");
    let format = fs::read_to_string(home.path("log/FORMAT")).unwrap();
    fs::write(home.path("log/FORMAT"), format.replace("format 1", "format 2")).unwrap();
    assert_refused(&home, "Upgrade cos", &["log", "archive", "cache", "key"]);
}

#[test]
fn a_missing_or_wrong_key_is_refused_and_the_right_one_brings_all_back() {
    let home = home();
    let turn = home.ask("hello");
    let key = fs::read(home.path("key")).unwrap();

    fs::remove_file(home.path("key")).unwrap();
    assert_refused(&home, "is missing", &["log", "archive"]);
    assert!(!home.path("key").exists());
    fs::write(home.path("key"), "0".repeat(64)).unwrap();
    assert_refused(&home, "was sealed with key", &["log", "archive", "key"]);

    fs::write(home.path("key"), key).unwrap();
    assert_eq!(home.json(&["turn", turn_id(&turn)]), turn);
}
