use std::fs;

use cos_engine::{
    ids::{Hash, Seq},
    journal::{Journal, Records},
    log::LogError,
    text,
};

use crate::scratch::*;

#[test]
fn a_missing_malformed_or_wrong_key_is_named_and_never_replaced() {
    let home = Home::with(&["secret"]);
    let (path, key) = (home.layout.key(), fs::read_to_string(home.layout.key()).unwrap());
    fs::remove_file(&path).unwrap();
    assert_eq!(home.refusal(), LogError::KeyMissing(path.clone()));
    assert!(!path.exists());
    fs::write(&path, "not a key").unwrap();
    assert_eq!(home.refusal(), LogError::KeyMalformed(path.clone()));
    fs::write(&path, "ab".repeat(32)).unwrap();
    assert!(matches!(home.refusal(), LogError::WrongKey { .. }));
    fs::write(&path, key.replace('\n', "\r\n")).unwrap();
    assert_eq!(home.texts(), ["secret"]);
}

#[test]
fn a_newer_or_missing_format_is_refused_before_sled_opens() {
    let home = Home::with(&["one"]);
    let (db, format) = (home.layout.log().join("db"), fs::read_to_string(home.layout.format()).unwrap());
    let before = fs::read(&db).unwrap();
    fs::write(home.layout.format(), format.replace("format 1", "format 2")).unwrap();
    assert!(matches!(home.refusal(), LogError::UnknownFormat { found, .. } if found == "2"));
    fs::remove_file(home.layout.format()).unwrap();
    assert!(matches!(home.refusal(), LogError::Damaged(_)));
    assert!(fs::read(&db).unwrap() == before);
}

#[test]
fn content_moved_to_another_entity_or_version_does_not_open() {
    let home = Home::new();
    let log = home.open();
    let (mut elsewhere, mut later) =
        (append(&log, entity(0), &["moved"]), append(&log, entity(0), &["moved"]));
    elsewhere.entity = entity(1);
    log.append(Seq(1), elsewhere).unwrap();
    store(&log, "in place");
    later.expected = log.head(&entity(0)).unwrap();
    log.append(Seq(3), later).unwrap();

    let opens = |seq| log.record(Seq(seq)).unwrap().event::<text::Event>(log.keys()).is_ok();
    assert_eq!([1, 2, 3].map(opens), [false, true, false]);
}

#[test]
fn erasing_content_keeps_the_chain() {
    let home = Home::with(&["secret"]);
    let log = home.open();
    let record = log.record(Seq(1)).unwrap();
    assert_eq!(record.erased().link(Hash::default()), record.link(Hash::default()));
    let text::Event::Stored { text } = record.erased().event(log.keys()).unwrap();
    assert_eq!(text.get(), None);
}
