//! The recorded home in `fixtures/format-1`. A failure here means that existing homes would no longer
//! read as they did: change the code back, not the recording.

mod record;
mod shapes;

use std::{collections::BTreeSet, fs, path::PathBuf};

use cos_engine::{
    event::Event,
    log::Format,
    record::{Body, Record},
};
use serde_json::{Value, json};

use crate::{
    harness::*,
    keeping::files::{COPIES, put, records, remove},
};

/// Content longer than this is pinned by its hash.
const QUOTED_BYTES: usize = 600;

fn fixture(name: &str) -> PathBuf {
    PathBuf::from(concat!(env!("CARGO_MANIFEST_DIR"), "/../fixtures/format-1")).join(name)
}

fn pinned(name: &str) -> Vec<Value> {
    fs::read_to_string(fixture(name))
        .unwrap()
        .lines()
        .map(|line| serde_json::from_str(line).unwrap())
        .collect()
}

fn recorded_home() -> Home {
    let home = home();
    let files = home.files(fixture("home").to_str().unwrap());
    COPIES.iter().for_each(|copy| put(&home, copy, &files, &fixture("home").join(copy)));
    fs::copy(fixture("home/key"), home.path("key")).unwrap();
    home
}

/// Every record in full, by the names of its fields.
fn events(home: &Home) -> Vec<Value> {
    let keys = Format::read(&home.path("log/FORMAT")).unwrap().unwrap().keys(&home.path("key")).unwrap();
    let describe = |record: &Record| {
        let (header, mut event) = (&record.header, Event::read(record, Some(&keys)).unwrap());
        let content = match (record.body(), event.content().map(|slot| slot.json().unwrap())) {
            (Body::Erased(digest), _) => json!({ "erased": digest }),
            (_, Some(long)) if long.to_string().len() > QUOTED_BYTES => {
                json!({ "hash": blake3::hash(long.to_string().as_bytes()).to_string() })
            }
            (_, content) => json!(content),
        };
        json!({
            "seq": header.seq, "time": header.time, "entity": header.entity.to_string(), "version": header.version,
            "previous": header.previous, "cause": header.cause, "endpoint": header.endpoint,
            "unfinished": header.unfinished, "kind": event.kind(), "facts": event, "content": content,
        })
    };
    records(home).iter().map(|record| describe(record)).collect()
}

/// What the events fold to.
fn state(home: &Home) -> Vec<Value> {
    let pick = |object: &Value, names: &[&str]| {
        names.iter().map(|name| (*name, object[name].clone())).collect::<Value>()
    };
    let turns = home.list(&["turns", "--limit", "100"]).into_iter().rev().map(|turn| {
        json!([
            pick(&turn, &["turn_id", "number", "state", "conversation", "reply", "forgotten"]),
            statuses(&turn)
        ])
    });
    let gates = home
        .list(&["gates"])
        .into_iter()
        .map(|it| pick(&it, &["gate_id", "turn_id", "kind", "tool", "arguments"]));
    let endpoints = home.list(&["endpoint", "list"]).into_iter().map(|it| pick(&it, &["name", "role"]));
    turns.chain(gates).chain(endpoints).collect()
}

#[test]
fn it_verifies_and_every_event_reads_as_it_did() {
    let home = recorded_home();
    let verdict = home.json(&["verify"]);
    assert_eq!(json!([verdict["seq"], verdict["head"]]), pinned("head.jsonl")[0]);
    let (events, pinned) = (events(&home), pinned("events.jsonl"));
    assert_eq!(events.len(), pinned.len());
    events.iter().zip(&pinned).for_each(|(event, pinned)| assert_eq!(event, pinned));
}

#[test]
fn it_has_every_kind_of_event() {
    let events = pinned("events.jsonl");
    let recorded: BTreeSet<_> = events.iter().map(|event| event["kind"].as_str().unwrap()).collect();
    assert_eq!(Event::kinds().filter(|kind| !recorded.contains(kind.as_str())).collect::<Vec<_>>(), [""; 0]);
}

#[test]
fn it_replays_to_the_same_state_and_carries_on() {
    let home = recorded_home();
    assert_eq!(state(&home), pinned("state.jsonl"));
    home.run(&["replay"]).succeeded();

    let _server = home.serve();
    let again = home.json(&["ask", "hello", "--key", "first", "--conversation", "kept"]);
    assert_eq!(again["number"], 1);
    let waiting = wait_for(&home, &home.list(&["gates"])[0]);
    assert_eq!(statuses(&answer(&home, &["approve"], &waiting)), ["reported"]);
    assert_eq!(home.phone.sent()[0].text, "still waiting");
    home.json(&["ask", "and now?", "--conversation", "kept"]);
    assert!(home.model.requests().pop().unwrap().body.to_string().contains("You said: hello"));
    home.json(&["verify", "--expect", pinned("head.jsonl")[0][1].as_str().unwrap()]);
}

#[test]
fn either_copy_alone_gives_it_all() {
    for copy in COPIES {
        let home = recorded_home();
        remove(&home, copy);
        assert_eq!(home.json(&["repair"])["head"], pinned("head.jsonl")[0][1]);
        assert!(events(&home).starts_with(&pinned("events.jsonl")));
    }
}
