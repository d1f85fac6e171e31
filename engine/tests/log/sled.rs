use std::{fs, path::Path};

use cos_engine::{
    ids::Seq,
    limits,
    log::{
        LogError,
        salvage::{self, Find},
    },
};

use crate::scratch::*;

/// On a copy, so that no lock is left to wait for.
fn raw(folder: &Path) -> (sled::Db, Home) {
    let copy = Home::new();
    replace(&copy.layout.log(), folder);
    (sled::Config::new().path(copy.layout.log()).flush_every_ms(None).open().unwrap(), copy)
}

fn salvaged(home: &Home) -> Vec<Result<u64, String>> {
    let mut finds = Vec::new();
    let note = |find| {
        finds.push(match find {
            Find::Page(page) => Ok(page.last().0),
            other => Err(format!("{other:?}")),
        });
        Ok(())
    };
    salvage::read_sled(&home.layout.log(), note).unwrap();
    finds
}

#[test]
fn no_value_is_large_enough_for_a_blob() {
    let large = "x".repeat(600_000);
    let home = Home::with(&["small", &large, "small"]);
    for folder in [home.layout.log(), home.layout.index()] {
        assert_eq!(fs::read_dir(folder.join("blobs")).unwrap().count(), 0);
        let (db, _copy) = raw(&folder);
        let largest = db.iter().values().map(|value| value.unwrap().len()).max().unwrap();
        assert!(largest <= limits::SLED_VALUE_BYTES && limits::SLED_VALUE_BYTES <= 4096);
    }
    assert_eq!(home.texts()[1], large);
}

#[test]
fn a_torn_last_page_is_dropped_whole() {
    let home = Home::with(&["whole"]);
    let before = home.copy();
    home.add(&[&"x".repeat(20_000)]);
    let (db, torn) = raw(&home.layout.log());
    // The first part is written last.
    db.remove([&2u64.to_be_bytes()[..], &[0, 0]].concat()).unwrap().unwrap();
    db.flush().unwrap();
    replace(&before.layout.log(), &torn.layout.log());

    assert_eq!(salvaged(&before.copy()), [Ok(1)]);
    before.add(&["next"]);
    assert_eq!(before.texts(), ["whole", "next"]);
}

#[test]
fn a_snapshot_that_a_kill_cut_short_is_not_damage() {
    let home = Home::with(&["kept"]);
    fs::write(home.layout.log().join("snap.00000000FFFFFFFF.generating"), "half").unwrap();
    assert_eq!(home.texts(), ["kept"]);
}

#[test]
fn a_log_shorter_than_its_archive_is_refused() {
    let home = Home::with(&["one"]);
    let earlier = home.copy();
    home.add(&["two"]);
    replace(&home.layout.log(), &earlier.layout.log());
    assert_eq!(home.refusal(), LogError::ShorterThanArchive { log: Seq(1), archive: Seq(2) });
}

#[test]
fn a_salvage_does_without_a_damaged_snapshot() {
    let home = Home::with(&["one"]);
    home.add(&["two"]);
    let files = fs::read_dir(home.layout.log()).unwrap().map(|entry| entry.unwrap().path());
    let snapshot = files.into_iter().find(|path| path.to_string_lossy().contains("/snap.")).unwrap();
    edit(&snapshot, |bytes| bytes[0] ^= 1);
    assert!(matches!(home.refusal(), LogError::Damaged(_)));
    assert!(matches!(salvaged(&home)[..], [Err(_), Ok(1), Ok(2)]));
}

#[test]
fn a_salvage_goes_on_past_missing_pages() {
    let home = Home::with(&["text"; 40]);
    let (db, holed) = raw(&home.layout.log());
    (5..=33u64).for_each(|seq| drop(db.remove([&seq.to_be_bytes()[..], &[0, 0]].concat()).unwrap().unwrap()));
    db.flush().unwrap();
    let found: Vec<_> = salvaged(&holed.copy()).into_iter().map(Result::ok).collect();
    assert_eq!(found, (1..=4).map(Some).chain([None]).chain((34..=40).map(Some)).collect::<Vec<_>>());
}
