use cos_engine::{
    ids::{Seq, Version},
    journal::{Journal, Records},
    log::LogError,
};

use crate::scratch::*;

#[test]
fn what_is_durable_survives_a_kill() {
    let home = Home::new();
    let log = home.open();
    sync(&log, store(&log, "kept"));
    assert_eq!(home.copy().texts(), ["kept"]);
}

#[test]
fn an_append_is_readable_at_once_and_a_close_writes_it() {
    let home = Home::new();
    let log = home.open();
    assert_eq!(text_at(&log, store(&log, "unasked")), "unasked");
    drop(log);
    assert_eq!(home.texts(), ["unasked"]);
}

#[test]
fn waiting_appends_share_a_commit() {
    let home = Home::new();
    let log = home.open();
    let appends: Vec<_> = (0..200).map(|number| append(&log, entity(number), &["text"])).collect();
    appends.into_iter().for_each(|append| log.append(log.last().next(), append).unwrap());
    (1..=200).rev().for_each(|seq| sync(&log, Seq(seq)));
    let progress = log.progress().borrow().clone();
    assert_eq!(progress.durable, Seq(200));
    // The committer does not wait for ever to be asked, so a slow machine may see a few.
    assert!(progress.commits < 50, "{progress:?}");
}

#[test]
fn an_append_needs_the_expected_version_and_position() {
    let home = Home::new();
    let log = home.open();
    let stale = append(&log, entity(0), &["second writer", "more"]);
    store(&log, "first writer");
    let conflict = LogError::Conflict { entity: entity(0), expected: Version(0), found: Version(1) };
    assert_eq!(log.append(Seq(2), stale), Err(conflict));
    assert!(matches!(
        log.append(Seq(3), append(&log, entity(1), &["early"])),
        Err(LogError::Conflict { .. })
    ));
    drop(log);
    assert_eq!(home.texts(), ["first writer"]);
}

#[test]
fn an_append_never_spans_pages() {
    let home = Home::new();
    let (log, text) = (home.open(), "x".repeat(3000));
    for _ in 0..10 {
        log.append(log.last().next(), append(&log, entity(0), &[text.as_str(); 7])).unwrap();
    }
    sync(&log, log.last());
    let ends: Vec<_> = log.pages(Seq::ZERO, log.last()).map(|page| page.unwrap().last().0).collect();
    assert!(ends.len() > 1 && ends.iter().all(|end| end % 7 == 0), "{ends:?}");
    assert_eq!(log.head(&entity(0)).unwrap().version, Version(70));
}

#[test]
fn a_closed_log_takes_nothing() {
    let home = Home::new();
    let log = home.open();
    log.close().unwrap();
    assert_eq!(log.append(Seq(1), append(&log, entity(0), &["late"])), Err(LogError::Closed));
}
