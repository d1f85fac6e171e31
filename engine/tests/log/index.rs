use std::fs;

use cos_engine::{
    driver::Folded,
    endpoint::{Command, Endpoint},
    ids::{EndpointId, Seq, Version},
    journal::Records,
    limits,
    log::{Log, LogError},
    record::Head,
};

use crate::scratch::*;

#[track_caller]
fn assert_indexed(home: &Home, events: u64) {
    assert_eq!(home.open().head(&entity(0)).unwrap(), Head { seq: Seq(events), version: Version(events) });
}

#[test]
fn a_deleted_index_comes_back() {
    let home = Home::with(&["one", "two"]);
    fs::remove_dir_all(home.layout.cache()).unwrap();
    assert_indexed(&home, 2);
}

#[test]
fn a_stale_index_catches_up() {
    let home = Home::with(&["one"]);
    let earlier = home.copy();
    home.add(&["two", "three"]);
    replace(&home.layout.cache(), &earlier.layout.cache());
    assert_indexed(&home, 3);
}

#[test]
fn the_index_of_another_log_is_not_believed() {
    let home = Home::with(&["one", "two"]);
    for other in [Home::with(&["one"]), Home::with(&["one", "two", "three"])] {
        replace(&home.layout.cache(), &other.layout.cache());
        assert_indexed(&home, 2);
    }
}

#[test]
fn a_corrupt_index_is_built_afresh() {
    let home = Home::with(&["one"]);
    home.add(&["two"]);
    for entry in fs::read_dir(home.layout.index()).unwrap().map(Result::unwrap) {
        if entry.path().is_file() {
            let damaged = home.copy();
            edit(&damaged.layout.index().join(entry.file_name()), |bytes| bytes.fill(0x55));
            assert_indexed(&damaged, 2);
        }
    }
}

#[test]
fn a_snapshot_gives_the_same_state_as_the_events() {
    let (home, events) = (Home::new(), limits::EVENTS_PER_SNAPSHOT + 5);
    let load = |log: &Log| Folded::<Endpoint>::load(log, EndpointId::HOST).unwrap();
    let snapshot = |log: &Log| {
        let entity = cos_engine::record::Entity::Endpoint(EndpointId::HOST);
        Folded::<Endpoint>::from_snapshot(log, &entity).unwrap().map(|it| it.state.received)
    };
    let log = home.open();
    (1..=events).for_each(|seq| tell::<Endpoint>(&log, EndpointId::HOST, Command::Acknowledge(Seq(seq))));
    let live = load(&log);
    assert_eq!(live.state.received, Seq(events));
    drop(log);

    let log = home.open();
    assert_eq!((snapshot(&log), load(&log)), (Some(Seq(limits::EVENTS_PER_SNAPSHOT)), live.clone()));
    assert_eq!(
        Folded::<Endpoint>::load_until(&log, EndpointId::HOST, Seq(7)).unwrap().state.received,
        Seq(7)
    );
    drop(log);

    fs::remove_dir_all(home.layout.cache()).unwrap();
    let log = home.open();
    assert_eq!((snapshot(&log), load(&log)), (None, live));
}

#[test]
fn an_index_that_is_ahead_of_both_copies_shows_that_events_are_lost() {
    let home = Home::with(&["one"]);
    let earlier = home.copy();
    home.add(&["two"]);
    replace(&earlier.layout.cache(), &home.layout.cache());
    assert_eq!(earlier.refusal(), LogError::ShorterThanIndex { log: Seq(1), index: Seq(2) });
}
