use std::fs;

use cos_engine::{
    limits,
    log::{
        LogError,
        salvage::{ArchiveFile, Find},
    },
};

use crate::scratch::*;

const TEXTS: [&str; 3] = ["one", "two", "three"];

#[test]
fn a_torn_tail_is_written_again() {
    let home = Home::with(&TEXTS);
    let whole = home.archive_bytes();
    let last = page_offsets(&whole)[2];
    for end in [last, last + 3, last + 8, whole.len() - 1] {
        edit(&home.archive_files()[0], |bytes| bytes.truncate(end));
        assert_eq!(home.texts(), TEXTS);
        assert_eq!(home.archive_bytes(), whole);
    }
    edit(&home.archive_files()[0], |bytes| bytes[last + 20..].fill(0));
    assert_eq!(home.texts(), TEXTS);
    assert_eq!(home.archive_bytes(), whole);
}

#[test]
fn a_deleted_archive_comes_back_the_same() {
    let home = Home::with(&TEXTS);
    let whole = home.archive_bytes();
    fs::remove_dir_all(home.layout.archive()).unwrap();
    assert_eq!(home.texts(), TEXTS);
    assert_eq!(home.archive_bytes(), whole);
}

#[test]
fn a_broken_frame_is_cut_off_only_if_sled_has_all_that_follows() {
    for (in_sled, broken) in [(1, 1), (2, 1), (1, 0), (2, 2)] {
        let home = Home::with(&TEXTS[..in_sled]);
        let earlier = home.copy();
        home.add(&TEXTS[in_sled..]);
        let whole = home.archive_bytes();
        edit(&home.archive_files()[0], |bytes| bytes[page_offsets(&whole)[broken] + 30] ^= 1);
        let (damaged, shortened) = (home.archive_bytes(), home.copy());

        replace(&shortened.layout.log(), &earlier.layout.log());
        assert!(matches!(shortened.refusal(), LogError::Damaged(_)));
        assert_eq!(shortened.archive_bytes(), damaged);

        assert_eq!(home.texts(), TEXTS);
        assert_eq!(home.archive_bytes(), whole);
    }
}

#[test]
fn a_torn_frame_shows_that_sled_has_lost_its_tail() {
    let home = Home::with(&["one"]);
    let earlier = home.copy();
    home.add(&["two"]);
    replace(&home.layout.log(), &earlier.layout.log());
    edit(&home.archive_files()[0], |bytes| bytes.truncate(bytes.len() - 10));
    assert!(matches!(home.refusal(), LogError::Damaged(_)));
}

#[test]
fn another_history_or_another_log_is_refused() {
    let home = Home::with(&["shared"]);
    let fork = home.copy();
    home.add(&["ours"]);
    fork.add(&["theirs"]);
    for other in [fork, Home::with(&["shared"])] {
        replace(&home.layout.archive(), &other.layout.archive());
        assert!(matches!(home.refusal(), LogError::Damaged(_)));
    }
}

#[test]
fn a_full_file_is_followed_by_one_named_after_its_first_event() {
    let half = "x".repeat(limits::ARCHIVE_FILE_BYTES as usize / 2);
    let home = Home::with(&[&half, &half, "three"]);
    let files = home.archive_files();
    let names: Vec<_> = files.iter().map(|path| path.file_name().unwrap()).collect();
    assert_eq!(names, ["00000000000000000001.coslog", "00000000000000000003.coslog"]);

    // A crash right after the roll-over leaves a file with no page.
    let second = fs::read(&files[1]).unwrap();
    edit(&files[1], |bytes| bytes.truncate(page_offsets(&second)[0]));
    let doubly_damaged = home.copy();
    drop(home.open());
    assert_eq!(fs::read(&files[1]).unwrap(), second);

    edit(&doubly_damaged.archive_files()[0], |bytes| *bytes.last_mut().unwrap() ^= 1);
    assert!(matches!(doubly_damaged.refusal(), LogError::Damaged(_)));
}

#[test]
fn any_flipped_bit_is_damage_and_costs_only_its_own_frame() {
    let home = Home::with(&TEXTS);
    let whole = home.archive_bytes();
    let offsets = page_offsets(&whole);
    for bit in 0..whole.len() * 8 {
        let mut bytes = whole.clone();
        bytes[bit / 8] ^= 1 << (bit % 8);
        let finds = ArchiveFile::new(bytes, "file".as_ref()).unwrap().map(|find| match find {
            Find::Page(page) => Some(page.last().0),
            Find::Damage(_) => None,
            Find::Torn(_) => panic!("bit {bit} passes for a crash"),
        });
        let hit = offsets.partition_point(|offset| *offset <= bit / 8) as u64;
        let expected = (u64::from(hit > 0)..=3).map(|page| (page != hit).then_some(page));
        assert_eq!(finds.collect::<Vec<_>>(), expected.collect::<Vec<_>>(), "bit {bit}");
    }
}
