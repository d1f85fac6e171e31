//! What a crash can leave of an erasure, a repair or a restore.

use std::fs;

use cos_engine::{
    record::Entity,
    system::{Event, System},
};

use super::{files::*, *};

/// The first turn is on record as forgotten, and nothing has been erased.
fn half_forgotten() -> (Home, Vec<Vec<u8>>) {
    let home = lived_in();
    let turn = home.list(&["turns"]).pop().unwrap();
    let entities = vec![Entity::Turn(turn_id(&turn).parse().unwrap())];
    tell::<System>(&home, (), Event::Forgotten { entities });
    let traces = traces(&records(&home), turn_id(&turn));
    (home, traces)
}

/// Leaves the home as a swap of `new` for `old` is after so many of its renames.
fn stop_swap(home: &Home, old: &Files, new: &Files, names: &[&str], renames: usize) {
    put_back(home, "", old);
    fs::create_dir_all(home.path("swap/old")).unwrap();
    let mut steps = Vec::new();
    for name in names {
        put(home, &format!("swap/new/{name}"), new, &home.path(name));
        steps.extend([
            (name.to_string(), format!("swap/old/{name}")),
            (format!("swap/new/{name}"), name.to_string()),
        ]);
    }
    steps[..renames].iter().for_each(|(from, to)| fs::rename(home.path(from), home.path(to)).unwrap());
}

#[test]
fn an_erasure_is_finished_by_any_start_or_by_a_repair() {
    for command in ["status", "repair"] {
        let (home, traces) = half_forgotten();
        put(&home, "staging/new/archive", &home.files(""), &home.path("archive"));
        assert_eq!(holders(&home, &traces), ["archive", "log", "staging"]);
        assert_eq!(home.json(&["verify"])["erasure_pending"], true);
        home.run(&["backup", "file"]).failed("yet to be erased");

        home.json(&[command]);
        assert_eq!(holders(&home, &traces), [""; 0]);
        assert_eq!(home.json(&["verify"])["erasure_pending"], false);
        assert_eq!(home.json(&["status"])["halted"], false);
    }
}

#[test]
fn an_erasure_that_meets_damage_leaves_it_to_a_repair() {
    let (home, traces) = half_forgotten();
    let mut pages = pages(&home);
    pages.remove(3);
    forge(&home, "log", &pages);
    let archive = home.files("archive");
    home.run(&["serve"]).failed("cos repair");
    assert!(home.files("archive") == archive);
    home.json(&["repair"]);
    assert_eq!(holders(&home, &traces), [""; 0]);
    assert_eq!(texts(&home)[..2], ["", "second"]);
}

#[test]
fn a_swap_goes_on_from_any_of_its_renames() {
    let (home, traces) = half_forgotten();
    let old = everything(&home);
    home.json(&["repair"]);
    let new = everything(&home);
    for renames in 0..=6 {
        stop_swap(&home, &old, &new, &["archive", "cache", "log"], renames);
        home.run(&[if renames % 2 == 0 { "verify" } else { "audit" }]).succeeded();
        assert!(everything(&home) == new, "after {renames} renames");
        assert_eq!(holders(&home, &traces), [""; 0]);
    }
}

#[test]
fn a_repair_that_has_committed_is_halted_and_keeps_the_old_files() {
    let home = lived_in();
    break_frame(&home, &pages(&home)[1]);
    let old = everything(&home);
    home.json(&["repair"]);
    let new = everything(&home);
    for renames in [0, 1, 5, 6] {
        stop_swap(&home, &old, &new, &["archive", "cache", "log"], renames);
        fs::write(home.path("swap/old/REPORT"), "").unwrap();
        let _server = home.serve();
        assert_under_review(&home);
        assert_eq!(
            home.files("damaged/1/archive").into_values().next().as_ref(),
            old.get(&archive_file(&home))
        );
    }
}

#[test]
fn a_restore_that_never_committed_leaves_the_home_empty() {
    let home = lived_in();
    home.json(&["backup", "file"]);
    let files = everything(&home);
    remove(&home, "");
    put(&home, "staging/new", &files, home.root());
    home.run(&["verify"]).failed("there is no log");
    home.json(&["restore", "file"]);
    assert_eq!(texts(&home), all_texts());
}

#[test]
fn a_folder_of_the_owners_with_the_same_name_is_never_deleted() {
    let home = lived_in();
    fs::create_dir(home.path("staging")).and_then(|()| fs::write(home.path("staging/mine"), "mine")).unwrap();
    home.run(&["verify"]).failed("move the folder elsewhere");
    assert!(home.path("staging/mine").exists());
}
