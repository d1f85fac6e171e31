//! The recorded homes in `fixtures/format-1`. A failure here means that existing homes would no longer
//! read as they did: change the code back, not the recording.

mod record;
mod shapes;

use std::{collections::BTreeSet, fs, path::PathBuf, sync::Arc};

use cos_actors::SystemEntropy;
use cos_engine::{
    driver::Folded,
    event::Event,
    ids::MeetingId,
    journal::Journal,
    log::{Audio, Format, Layout, Log},
    meeting::{Meeting, render},
    record::{Body, Record},
};
use serde_json::{Value, json};

use crate::{
    harness::*,
    keeping::files::{COPIES, put, records, remove},
};

/// Content longer than this is pinned by its hash.
const QUOTED_BYTES: usize = 600;

/// Oldest first.
const RECORDINGS: [&str; 3] = ["first", "second", "third"];
const FIRST: &str = RECORDINGS[0];

fn fixture(recording: &str, name: &str) -> PathBuf {
    PathBuf::from(concat!(env!("CARGO_MANIFEST_DIR"), "/../fixtures/format-1")).join(recording).join(name)
}

fn pinned(recording: &str, name: &str) -> Vec<Value> {
    fs::read_to_string(fixture(recording, name))
        .unwrap()
        .lines()
        .map(|line| serde_json::from_str(line).unwrap())
        .collect()
}

fn recorded_home(recording: &str) -> Home {
    let (home, recorded) = (home(), fixture(recording, "home"));
    let files = home.files(recorded.to_str().unwrap());
    COPIES
        .iter()
        .chain(&["audio", "attachments"])
        .for_each(|copy| put(&home, copy, &files, &recorded.join(copy)));
    fs::copy(recorded.join("key"), home.path("key")).unwrap();
    home
}

fn lacking_kinds(events: impl Iterator<Item = Value>) -> Vec<String> {
    let recorded: BTreeSet<_> = events.map(|event| event["kind"].as_str().unwrap().to_owned()).collect();
    Event::kinds().filter(|kind| !recorded.contains(kind)).collect()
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
fn each_verifies_and_every_event_reads_as_it_did() {
    for recording in RECORDINGS {
        let home = recorded_home(recording);
        let verdict = home.json(&["verify"]);
        assert_eq!(json!([verdict["seq"], verdict["head"]]), pinned(recording, "head.jsonl")[0]);
        let (events, pinned) = (events(&home), pinned(recording, "events.jsonl"));
        assert_eq!(events.len(), pinned.len());
        events.iter().zip(&pinned).for_each(|(event, pinned)| assert_eq!(event, pinned));
        home.run(&["replay"]).succeeded();
    }
}

#[test]
fn together_they_have_every_kind_of_event() {
    assert_eq!(
        lacking_kinds(RECORDINGS.iter().flat_map(|recording| pinned(recording, "events.jsonl"))),
        [""; 0]
    );
}

#[test]
fn a_recorded_meeting_has_its_words_and_its_audio() {
    let home = recorded_home("second");
    let layout = Layout::new(home.root());
    let log = Log::open(&layout, Arc::new(SystemEntropy)).unwrap();
    let meeting = Folded::<Meeting>::load(&log, MeetingId([1; 8])).unwrap().state;
    assert_eq!(render::plain(&meeting), "Sam: polished\nSam: rough");
    assert_eq!(
        meeting.noting.notes.map(|notes| (notes.summary, notes.actions.len())),
        Some(("The whole.".into(), 2))
    );
    let place = meeting.recording.get(2).unwrap().chunk.place;
    assert_eq!(Audio::new(&layout).read(meeting.id, 2, place, log.sealing().0).unwrap().unwrap(), b"a chunk");
}

#[test]
fn a_recorded_attachment_has_its_text() {
    let attached =
        pinned("third", "events.jsonl").into_iter().find(|event| event["kind"] == "turn.attached").unwrap();
    let id = attached["facts"]["attached"]["files"][0]["id"].as_str().unwrap();
    assert!(recorded_home("third").run(&["attachment", id]).succeeded().stdout.contains(record::ATTACHED));
}

#[test]
fn the_first_replays_to_the_same_state_and_carries_on() {
    let home = recorded_home(FIRST);
    assert_eq!(state(&home), pinned(FIRST, "state.jsonl"));
    home.run(&["replay"]).succeeded();

    let _server = home.serve();
    let again = home.json(&["ask", "hello", "--key", "first", "--conversation", "kept"]);
    assert_eq!(again["number"], 1);
    let waiting = wait_for(&home, &home.list(&["gates"])[0]);
    assert_eq!(statuses(&answer(&home, &["approve"], &waiting)), ["reported"]);
    assert_eq!(home.phone.sent()[0].text, "still waiting");
    home.json(&["ask", "and now?", "--conversation", "kept"]);
    assert!(home.model.requests().pop().unwrap().body.to_string().contains("You said: hello"));
    home.json(&["verify", "--expect", pinned(FIRST, "head.jsonl")[0][1].as_str().unwrap()]);
}

#[test]
fn either_copy_alone_gives_it_all() {
    for copy in COPIES {
        let home = recorded_home(FIRST);
        remove(&home, copy);
        assert_eq!(home.json(&["repair"])["head"], pinned(FIRST, "head.jsonl")[0][1]);
        assert!(events(&home).starts_with(&pinned(FIRST, "events.jsonl")));
    }
}
