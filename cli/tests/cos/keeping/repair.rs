use std::{fs, os::unix::fs::symlink, sync::Arc};

use cos_actors::{SystemClock, SystemEntropy};
use cos_engine::log::Layout;
use cos_replay::keep::Keeper;
use serde_json::json;

use super::{files::*, *};

/// Gives the repair's report, once it is clear that nothing was lost to `damage`.
#[track_caller]
fn assert_mended(damage: impl FnOnce(&Home)) -> (Home, Value) {
    let home = lived_in();
    let before = head(&home);
    damage(&home);
    problem(&home);
    let report = home.json(&["repair"]);
    assert_eq!((&report["rebuilt"], &report["head"]), (&true.into(), &before.as_str().into()));
    assert_grew_from(&home, &before);
    assert_under_review(&home);
    assert_eq!(texts(&home), all_texts());
    (home, report)
}

#[test]
fn with_nothing_wrong_it_changes_nothing() {
    let home = lived_in();
    let before = everything(&home);
    assert!(home.run(&["repair"]).succeeded().stdout.contains("Nothing is wrong"));
    assert!(everything(&home) == before);

    let _server = home.serve();
    let cursor = home.json(&["status"])["cursor"].clone();
    assert_eq!(home.json(&["repair"])["rebuilt"], false);
    assert_eq!(home.json(&["status"])["cursor"], cursor);
}

#[test]
fn whatever_is_missing_comes_back() {
    for (name, may_be_gone) in [("log", true), ("log/db", true), ("archive", false), ("log/FORMAT", false)] {
        let (_, report) = assert_mended(|home| remove(home, name));
        assert_eq!(report["losses"].to_string().contains("may be gone"), may_be_gone, "{name}: {report:#}");
    }
}

#[test]
fn the_damaged_files_are_kept_as_they_were() {
    let mut damaged = Files::new();
    let (home, report) = assert_mended(|home| {
        break_frame(home, &pages(home)[1]);
        damaged = everything(home);
    });
    assert_eq!((&report["losses"], &report["kept_in"]), (&json!([]), &json!(home.path("damaged/1"))));
    for (path, bytes) in
        damaged.iter().filter(|it| COPIES.iter().any(|copy| it.0.starts_with(home.path(copy))))
    {
        assert!(
            fs::read(home.path("damaged/1").join(path.strip_prefix(home.root()).unwrap())).unwrap() == *bytes
        );
    }
    assert!(!home.path("damaged/1/cache").exists());
}

#[test]
fn each_copy_fills_the_gaps_of_the_other() {
    let (_, report) = assert_mended(|home| {
        let mut pages = pages(home);
        [1, 4].iter().for_each(|at| break_frame(home, &pages[*at]));
        pages.drain(2..4);
        forge(home, "log", &pages);
    });
    assert_eq!(report["losses"], json!([]));
}

#[test]
fn content_missing_from_one_copy_comes_from_the_other() {
    for copy in COPIES {
        assert_mended(|home| {
            let mut pages = pages(home);
            change_record(&mut pages, erase);
            forge(home, copy, &pages);
        });
    }
}

#[test]
fn a_damaged_start_of_a_file_or_id_in_format_costs_nothing() {
    assert_mended(|home| edit(&archive_file(home), |bytes| bytes[30] ^= 1));
    assert_mended(|home| edit(&home.path("log/FORMAT"), |text| text[13..45].fill(b'0')));
}

#[test]
fn a_log_that_has_lost_its_id_gets_a_new_one_but_only_with_the_right_key() {
    let home = lived_in();
    ["archive", "log/FORMAT"].iter().for_each(|name| remove(&home, name));
    let key = fs::read(home.path("key")).unwrap();
    fs::write(home.path("key"), "0".repeat(64)).unwrap();
    home.run(&["repair"]).failed("does not open it");
    fs::write(home.path("key"), key).unwrap();
    assert_says(&home.json(&["repair"])["remarks"], "earlier heads no longer match");
    head(&home);
    assert_eq!(texts(&home), all_texts());
}

#[test]
fn a_hole_in_both_copies_is_told_exactly_and_what_follows_is_kept() {
    let home = lived_in();
    let pages = pages(&home);
    let (hole, last) = (&pages[pages.len() / 2], pages.last().unwrap());
    break_frame(&home, hole);
    remove(&home, "log");
    let report = home.json(&["repair"]);
    assert_eq!(report["seq"], hole.first().0 - 1);
    assert_says(&report["losses"], &format!("Events {} to {} are gone", hole.first(), last.last()));
    let strays = home.files("damaged/1/strays").into_keys().flat_map(|path| pages_in(&path));
    assert_eq!(strays.collect::<Vec<_>>(), pages[pages.len() / 2 + 1..]);
    head(&home);
    assert_eq!(texts(&home)[0], "first");
}

#[test]
fn the_index_tells_on_two_copies_that_are_both_cut_short() {
    let home = lived_in();
    let earlier = everything(&home);
    home.ask("lost");
    COPIES.iter().for_each(|copy| put_back(&home, copy, &earlier));
    assert_says(&problem(&home), "both copies end");
    assert_says(&home.json(&["repair"])["losses"], "are gone");
}

#[test]
fn of_two_histories_the_later_one_is_taken() {
    for stale in COPIES {
        let home = lived_in();
        let shared = everything(&home);
        home.ask("abandoned");
        let abandoned = everything(&home);
        put_back(&home, "", &shared);
        home.ask("latest");
        put_back(&home, stale, &abandoned);
        assert_says(&home.json(&["repair"])["losses"], "two histories");
        assert_eq!(texts(&home)[3..], ["latest"]);
    }
}

#[test]
fn what_it_cannot_mend_it_leaves_alone() {
    let refused = |damage: &dyn Fn(&Home), complaint| {
        let home = lived_in();
        damage(&home);
        let before = everything(&home);
        home.run(&["repair"]).failed(complaint);
        assert!(everything(&home) == before);
    };
    let other = lived_in();
    refused(&|home| put(home, "archive", &other.files(""), &other.path("archive")), "different logs");
    refused(&|home| ["key", "log"].iter().for_each(|name| remove(home, name)), "key file");
    let no_start = |home: &Home| {
        break_frame(home, &pages(home)[0]);
        remove(home, "log");
    };
    refused(&no_start, "cos restore");
    let linked = |home: &Home| {
        fs::rename(home.path("archive"), home.scratch().join("elsewhere")).unwrap();
        symlink(home.scratch().join("elsewhere"), home.path("archive")).unwrap();
        remove(home, "log");
    };
    refused(&linked, "is a link or a mount");
}

#[test]
fn a_damaged_index_is_dropped_without_a_halt() {
    let home = lived_in();
    edit(&home.path("cache/index/conf"), |bytes| bytes.fill(0x55));
    assert_says(&problem(&home), "index");
    assert_eq!(home.json(&["repair"])["rebuilt"], false);
    assert!(!home.path("cache").exists());
    assert_eq!(home.json(&["status"])["halted"], false);
}

#[test]
fn a_sled_that_crashes_its_reader_is_rebuilt_from_the_archive() {
    let home = lived_in();
    let (clock, entropy) = (Arc::new(SystemClock), Arc::new(SystemEntropy));
    let keeper = Keeper { home: Layout::new(home.root()), clock, entropy, program: "false".into() };
    assert!(keeper.repair().unwrap().problems[0].what.contains("hangs or crashes"));
    assert_eq!(texts(&home), all_texts());
}

#[test]
fn damage_anywhere_in_sled_ends_in_a_clear_message_and_loses_nothing() {
    let home = lived_in();
    home.ask(&"long ".repeat(4000));
    let (sound, before) = (everything(&home), head(&home));
    let files =
        sound.iter().filter(|(path, _)| path.starts_with(home.path("log")) && !path.ends_with("FORMAT"));
    for (path, bytes) in files {
        let used = bytes.iter().rposition(|byte| *byte != 0).unwrap();
        let places =
            if path.ends_with("db") { vec![3, 25, 90, used / 5, used / 2, used - 9] } else { vec![used / 2] };
        for (at, is_cut) in places.into_iter().flat_map(|at| [(at, false), (at, true)]) {
            put_back(&home, "", &sound);
            edit(path, |bytes| if is_cut { bytes.truncate(at) } else { bytes[at] ^= 4 });
            for command in ["verify", "turns"] {
                let ended = home.run(&[command]);
                let is_clear = ended.stderr.lines().count() == 1 && ended.stderr.contains("cos repair");
                assert!(
                    ended.code == Some(0) && ended.stderr.is_empty() || is_clear,
                    "{path:?} {at}: {ended:#?}"
                );
            }
            home.json(&["repair"]);
            assert_grew_from(&home, &before);
        }
    }
}

#[tokio::test]
async fn a_live_server_is_repaired_in_place_and_then_does_nothing_unreviewed() {
    let home = lived_in();
    let mut server = home.serve();
    home.json(&["endpoint", "add", "pad"]);
    let waiting = home.list(&["turns"]).remove(0);
    edit(&archive_file(&home), |bytes| bytes[200] ^= 1);
    problem(&home);

    assert_eq!(home.json(&["repair"])["rebuilt"], true);
    assert!(server.process.is_running());
    assert!(Api::host(&home, &server).status().await.unwrap().under_review);
    assert!(Api::with_token(&server, &home.token("pad")).status().await.is_err());
    assert_eq!(wait_for(&home, &waiting)["held"], true);

    home.json(&["resume"]);
    wait_until("the write to be asked about", || !home.list(&["gates"]).is_empty());
    assert_eq!(home.list(&["gates"])[0]["kind"], "unknown_outcome");
    assert_eq!(home.phone.sent(), []);
    head(&home);
}
