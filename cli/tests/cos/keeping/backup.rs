use std::{
    fs,
    io::Read,
    os::unix::fs::{PermissionsExt, symlink},
    path::{Path, PathBuf},
};

use serde_json::json;

use super::{files::*, *};

#[track_caller]
fn back_up(home: &Home) -> (String, Value) {
    let file = home.scratch().join("backup.tar").display().to_string();
    let made = home.json(&["backup", &file]);
    (file, made)
}

fn write(path: &Path, text: &str) {
    fs::create_dir_all(path.parent().unwrap()).and_then(|()| fs::write(path, text)).unwrap();
}

fn mode(path: impl AsRef<Path>) -> u32 {
    fs::metadata(path).unwrap().permissions().mode() & 0o777
}

#[track_caller]
fn assert_not_restored(home: &Home, file: &str, complaint: &str) {
    home.run(&["restore", file]).failed(complaint);
    assert_eq!(everything(home).into_keys().collect::<Vec<_>>(), Vec::<PathBuf>::new());
}

#[test]
fn a_backup_of_a_live_home_holds_all_that_was_acknowledged() {
    let home = lived_in();
    let long_name = format!("notes/{}/caf\u{e9} {}.md", "folder".repeat(20), "name".repeat(30));
    let names =
        [&long_name, "audio/a.wav", "attachments/b.pdf", "persona.md", "skills/a/SKILL.md", "lanes/a.md"];
    names.iter().for_each(|name| write(&home.path(name), name));
    let server = home.serve();
    home.json(&["endpoint", "add", "pad"]);
    home.ask("just now");
    let (file, made) = back_up(&home);
    assert_eq!(mode(&file), 0o600);
    server.kill();

    let is_plain =
        |path: &PathBuf| !["log", "archive", "cache"].iter().any(|top| path.starts_with(home.path(top)));
    let plain = || everything(&home).into_iter().filter(|it| is_plain(&it.0)).collect::<Files>();
    let before = plain();
    remove(&home, "");
    assert_eq!(home.json(&["restore", &file])["head"], made["head"]);
    assert_eq!(plain(), before);
    assert_eq!(
        ["", "key", "notes", &long_name].map(|name| mode(home.path(name))),
        [0o700, 0o600, 0o700, 0o600]
    );
    assert_grew_from(&home, made["head"].as_str().unwrap());
    assert_eq!(texts(&home)[3..], ["just now"]);
}

#[tokio::test]
async fn a_write_that_ran_after_the_backup_is_not_run_again() {
    let home = lived_in();
    let (file, _) = back_up(&home);
    let server = home.serve();
    let turn = wait_for(&home, &home.list(&["turns"])[0]);
    answer(&home, &["approve"], &turn);
    let cursor = home.json(&["status"])["cursor"].as_str().unwrap().to_owned();
    server.stop();

    remove(&home, "");
    assert_eq!(home.json(&["restore", &file])["unfinished_turns"], 1);
    let server = home.serve();
    assert_under_review(&home);
    let from_before = cos_proto::v1::subscribe_request::Start::Cursor(cursor);
    assert!(Api::host(&home, &server).subscribe(from_before).await.is_err());
    home.json(&["resume"]);
    wait_until("the write to be asked about", || !home.list(&["gates"]).is_empty());
    let turn = wait_for(&home, &turn);
    assert_eq!(turn["gates"][0]["kind"], "unknown_outcome");
    assert_eq!(statuses(&answer(&home, &["approve", "--happened"], &turn)), ["happened"]);
    assert_eq!(home.phone.sent().len(), 1);
}

#[test]
fn a_stopped_home_is_not_changed_and_no_file_is_replaced_unasked() {
    let home = lived_in();
    let before = everything(&home);
    write(&home.scratch().join("mine"), "precious");
    home.run(&["backup", "mine"]).failed("already exists");
    assert_eq!(fs::read_to_string(home.scratch().join("mine")).unwrap(), "precious");
    assert!(home.run(&["backup", "mine", "--force"]).succeeded().stdout.contains("holds the key"));
    home.run(&["backup", "cos/notes/backup"]).failed("outside the home");
    home.run(&["backup", "cos"]).failed("it is a folder");
    home.run(&["backup", "no/such/folder"]).failed("no/such");
    assert!(everything(&home) == before);
}

#[test]
fn a_damaged_log_gives_no_backup_and_keeps_the_last() {
    let home = lived_in();
    let (file, _) = back_up(&home);
    let good = fs::read(&file).unwrap();
    remove(&home, "log/db");
    home.run(&["backup", &file, "--force"]).failed("cos repair");
    assert!(fs::read(&file).unwrap() == good);
    let mut beside = fs::read_dir(home.scratch()).unwrap().map(|entry| entry.unwrap().path());
    assert_eq!(beside.find(|path| path.extension().is_some_and(|it| it == "partial")), None);
}

#[test]
fn notes_in_the_home_are_taken_and_the_rest_is_named() {
    let home = lived_in();
    write(&home.path("mine/plan.md"), "inside");
    write(&home.scratch().join("outside/plan.md"), "outside");
    symlink(home.scratch().join("outside"), home.path("mine/link")).unwrap();
    home.configure(|usual| format!("notes = \"~/outside\"\n{usual}"));
    let left_out = json!([home.scratch().join("outside"), home.path("mine")]);
    assert_eq!(home.json(&["backup", "other"])["left_out"], left_out);

    home.configure(|usual| format!("notes = \"mine\"\n{usual}"));
    let (file, made) = back_up(&home);
    assert_eq!(made["left_out"], json!([home.path("mine/link")]));
    remove(&home, "");
    home.json(&["restore", &file]);
    assert_eq!(home.files("mine").into_values().collect::<Vec<_>>(), [b"inside"]);
}

#[test]
fn only_an_empty_home_is_restored_into() {
    let home = lived_in();
    let (file, _) = back_up(&home);
    let before = everything(&home);
    home.run(&["restore", &file]).failed("only into an empty home");
    assert!(everything(&home) == before);
}

#[test]
fn a_backup_that_is_cut_or_changed_restores_nothing() {
    let home = lived_in();
    write(&home.path("notes/plan.md"), "a note to change");
    let (file, _) = back_up(&home);
    let whole = fs::read(&file).unwrap();
    remove(&home, "");
    let find = |text: &[u8]| whole.windows(text.len()).position(|it| it == text).unwrap();
    for at in [0, 530, find(b"cos log\n") + 300, find(b"config.toml"), find(b"a note to"), find(b"SUM\0")] {
        fs::write(&file, &whole[..at]).unwrap();
        assert_not_restored(&home, &file, "not a whole backup");
        fs::write(&file, [&whole[..at], &[!whole[at]], &whole[at + 1..]].concat()).unwrap();
        assert_not_restored(&home, &file, "not a whole backup");
    }
    fs::write(&file, &whole).unwrap();
    edit(file.as_ref(), |bytes| bytes[find(b"format 1") + 7] = b'2');
    assert_not_restored(&home, &file, "Upgrade cos");
}

/// Makes the backup anew with a good `SUM`, after `change` has had its entries.
fn repack(file: &str, whole: &[u8], change: impl FnOnce(&mut Vec<(tar::Header, Vec<u8>)>)) {
    let mut entries = Vec::new();
    for mut entry in tar::Archive::new(whole).entries().unwrap().map(Result::unwrap) {
        entries.push((entry.header().clone(), Vec::new()));
        entry.read_to_end(&mut entries.last_mut().unwrap().1).unwrap();
    }
    let (sum_header, _) = entries.pop().unwrap();
    change(&mut entries);
    let (mut tar, mut sum) = (tar::Builder::new(fs::File::create(file).unwrap()), blake3::Hasher::new());
    for (mut header, bytes) in entries {
        sum.update(&header.path_bytes()).update(&[0]).update(blake3::hash(&bytes).as_bytes());
        header.set_cksum();
        tar.append(&header, &bytes[..]).unwrap();
    }
    tar.append(&sum_header, format!("{}\n", sum.finalize()).as_bytes()).unwrap();
}

#[test]
fn a_backup_cannot_write_outside_the_home_or_do_without_its_key() {
    let home = lived_in();
    let (file, _) = back_up(&home);
    let (whole, outside) = (fs::read(&file).unwrap(), home.scratch().join("escaped"));
    remove(&home, "");
    let regular =
        ["../../../escaped", "notes/../../../../escaped", outside.to_str().unwrap(), "log/db", "swap/new/x"];
    let links = [("notes/link", tar::EntryType::Symlink), ("notes/link", tar::EntryType::Link)];
    for (name, kind) in regular.map(|name| (name, tar::EntryType::Regular)).into_iter().chain(links) {
        let mut header = tar::Header::new_gnu();
        header.as_old_mut().name.iter_mut().zip(name.bytes()).for_each(|(slot, byte)| *slot = byte);
        header.set_entry_type(kind);
        header.set_size(0);
        repack(&file, &whole, |entries| entries.push((header, Vec::new())));
        assert_not_restored(&home, &file, "has no place in a home");
        assert!(!outside.exists());
    }
    repack(&file, &whole, |entries| entries.retain(|(header, _)| *header.path_bytes() != *b"key"));
    assert_not_restored(&home, &file, "lacks the key");
    repack(&file, &whole, |_| {});
    home.json(&["restore", &file]);
}
