//! Records the newest home, which has the kinds of event that the ones before it lack. `docs/format.md` says when
//! that may be done.

use std::{fs, sync::Arc, time::Duration};

use cos_actors::{SystemClock, SystemEntropy};
use cos_engine::{
    broker::{self, Broker},
    driver::{Driver, Folded},
    ids::{EndpointId, MeetingId, TurnId, VoiceId},
    journal::Journal,
    log::{Audio, Layout, Log},
    machine::{Boot, Context},
    meeting::{
        Answer, Asked, Chunk, Command, Hearing, Job, Kind, Line, Meeting, Renaming, Save, Spot, Wishes,
        Words,
        notes::{Item, Notes},
    },
    policy::{Day, Policy, Spend},
    ports::{Clock, speech::Voiceprint},
    voice::{Enroll, Sample, Voice},
};
use serde_json::{Value, json};

use super::{RECORDINGS, events, fixture, lacking_kinds, pinned, shapes::shapes};
use crate::{glasses::App, harness::*, keeping::files::*};

/// It is in the repository, so it protects nothing.
const TEST_KEY: &str = "7e577e577e577e577e577e577e577e577e577e577e577e577e577e577e577e57\n";
pub const MEETING: MeetingId = MeetingId([1; 8]);
pub const AUDIO: &[u8] = b"a chunk";

/// It always runs, so that it still works when it is needed. It saves only if `COS_RECORD_FORMAT` is set.
#[tokio::test]
async fn the_script_gives_every_kind_of_event_that_is_new() {
    let home = home();
    fs::write(home.path("key"), TEST_KEY).unwrap();
    live_through_the_rest(&home).await;
    let (newest, released) = RECORDINGS.split_last().unwrap();
    let earlier = released.iter().flat_map(|recording| pinned(recording, "events.jsonl"));
    assert_eq!(lacking_kinds(earlier.chain(events(&home))), [""; 0]);
    if std::env::var_os("COS_RECORD_FORMAT").is_some() {
        save(&home, newest);
    }
}

async fn live_through_the_rest(home: &Home) {
    let turn = home.ask("hello");
    let server = home.serve();
    crate::faces::views::live_through_views(home, &server);
    server.stop();
    wear_glasses(home);
    hold_meetings(home, turn_id(&turn).parse().unwrap());
}

fn wear_glasses(home: &Home) {
    let server = home.serve();
    let app = App::of(home, &server);
    let job = app.ask("by glasses", json!({ "globalMsgNum": 7, "model": "opus", "effort": "high" }));
    app.tell(&job, "ack").json(200);
    app.post("/api/message-era/reset", &json!({ "confirm": true })).json(200);
    app.post("/api/prompt-drafts/start", &json!({ "recoveryId": "a-draft" })).json(200);
    server.stop();
}

/// The commands stand in for a recogniser and a model, and for a week going by.
fn hold_meetings(home: &Home, turn: TurnId) {
    let sample = |name: &str| Sample {
        name: name.into(),
        print: Voiceprint { model: "test".into(), vector: vec![-1, 2] },
    };
    tell::<Voice>(home, VoiceId([1; 8]), Enroll { by: EndpointId::HOST, sample: sample("Sam") });
    let (endpoint, spend) = (EndpointId::HOST, Spend { tokens: 3, cost_micros: 4 });
    tell::<Broker>(
        home,
        (),
        broker::Command::SpendOnMeeting { meeting: MEETING, endpoint, day: Day(1), spend },
    );

    let layout = Layout::new(home.root());
    let (log, policy) = (Log::open(&layout, Arc::new(SystemEntropy)).unwrap(), &Policy::default());
    let tell_later = |id, wait, command| {
        let context = Context {
            now: SystemClock.now().after(wait),
            boot: Boot::default(),
            log: log.position(),
            policy,
        };
        Driver::<Meeting>::once(&log, id, command, &context).unwrap();
    };
    let tell = |id, command| tell_later(id, Duration::ZERO, command);
    let lines =
        |text: &str| vec![Line { start_ms: 1, end_ms: 2, speaker: Some("Them".into()), text: text.into() }];
    let record = |id, kind, numbers: &[u32]| {
        tell(
            id,
            Command::Begin {
                by: EndpointId::HOST,
                kind,
                title: "Ol\u{e1}".into(),
                started: SystemClock.now(),
                utc_offset_minutes: -60,
            },
        );
        for &number in numbers {
            let place = Audio::new(&layout).append((id, 0), number, AUDIO.into(), log.sealing()).unwrap();
            let chunk = Chunk { digest: log.sealing().0.chunk_digest(AUDIO), begins_file: true, place };
            tell(id, Command::StoreChunk { number, chunk, speaker: Some("Them".into()) });
            tell(id, Command::PassGap { before: number + 2 });
            let words = Words { lines: lines("rough"), new_voices: vec![sample("Speaker 1")], flaw: None };
            let (from, to, model) = (Spot::before(number), Spot::before(number + 1), Some("small".into()));
            tell(id, Command::Recognised(Hearing { from, to, is_last: true, samples: 16_000, model, words }));
        }
        let wishes = Wishes { title: "Plans".into(), conversation: "kept".into() };
        tell(id, Command::Save(Save { chunks: 1, submit: kind == Kind::Dictation, recover: false, wishes }));
        tell(id, Command::Conclude);
    };

    record(MEETING, Kind::Meeting, &[0, 2]);
    tell(MEETING, Command::Fail { job: Job::TakeNotes, is_lasting: true, cause: "no model".into() });
    tell(MEETING, Command::Save(Save { recover: true, ..Save::default() }));
    let item =
        Item { text: "Call".into(), at_ms: 1, owner: Some("Them".into()), due: Some("2027-02-01".into()) };
    let notes = Notes { summary: "A part.".into(), actions: vec![item], ..Notes::default() };
    let parts = [Some(2), None].map(|next_ms| Answer::Part { notes: notes.clone(), next_ms });
    for answer in parts.into_iter().chain([Answer::Merged { count: 2, summary: "The whole.".into() }]) {
        let at = Folded::<Meeting>::load(&log, MEETING).unwrap().state.noting.progress;
        let asked = Asked { model: "test/notes".into(), usage: None, spend: Spend::default(), took_ms: 5 };
        tell(MEETING, Command::Noted { at, asked, answer: Some(answer) });
    }
    tell(
        MEETING,
        Command::Polished { from: Spot::before(0), model: Some("large".into()), lines: lines("polished") },
    );
    tell(MEETING, Command::SkipPolish);
    tell(MEETING, Command::Rename(Renaming { from: "Them".into(), to: "Sam".into() }));
    tell(MEETING, Command::Filed { edition: 1, path: Some("meetings/plans.md".into()) });

    let dictation = MeetingId([2; 8]);
    record(dictation, Kind::Dictation, &[0]);
    tell(dictation, Command::Submitted(turn));
    tell_later(dictation, Duration::from_hours(72), Command::ExpireAudio);
    tell(dictation, Command::Discard);
    log.close().unwrap();
}

fn save(home: &Home, recording: &str) {
    let lines = |values: Vec<Value>| values.iter().map(|value| format!("{value}\n")).collect::<String>();
    let (verdict, path) = (home.json(&["verify"]), |name: &str| fixture(recording, name));
    for copy in COPIES.into_iter().chain(["audio"]) {
        put(home, path("home").join(copy).to_str().unwrap(), &home.files(copy), &home.path(copy));
    }
    fs::write(path("home/key"), TEST_KEY).unwrap();
    fs::write(path("head.jsonl"), lines(vec![json!([verdict["seq"], verdict["head"]])])).unwrap();
    fs::write(path("events.jsonl"), lines(events(home))).unwrap();
    let released = fs::read_to_string(fixture(RECORDINGS[0], "shapes.txt")).unwrap();
    let new_shapes = shapes().into_iter().filter(|shape| !released.lines().any(|line| line == shape));
    fs::write(path("shapes.txt"), new_shapes.map(|shape| shape + "\n").collect::<String>()).unwrap();
}
