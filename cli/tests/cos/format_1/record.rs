//! Records the newest home, which has the kinds of event that the ones before it lack. `docs/format.md` says when
//! that may be done.

use std::{fs, sync::Arc, time::Duration};

use cos_actors::{SystemClock, SystemEntropy};
use cos_engine::{
    conversation::{self, Conversation, Need},
    driver::Driver,
    ids::{ConversationId, Digest, EndpointId, ScheduleId, TurnId},
    journal::Journal,
    log::{Layout, Log},
    machine::{Boot, Context},
    policy::Policy,
    ports::{Clock, model::ModelFault},
    schedule::{Command, Kind, Order, Outcome, Schedule, Terms, Tick, Timing, Words},
};
use cos_fixtures::{agents::AgentStandIn, model_server::ModelServer};
use jiff::tz::TimeZone;
use serde_json::{Value, json};

use super::{RECORDINGS, events, fixture, lacking_kinds, pinned, shapes::shapes};
use crate::{harness::*, keeping::files::*};

/// It is in the repository, so it protects nothing.
const TEST_KEY: &str = "7e577e577e577e577e577e577e577e577e577e577e577e577e577e577e577e57\n";
pub const ATTACHED: &str = "A line to keep.";

/// It always runs, so that it still works when it is needed. It saves only if `COS_RECORD_FORMAT` is set.
#[test]
fn the_script_gives_every_kind_of_event_that_is_new() {
    let home = home_with(|request| match request.system_text().starts_with("You are cos") {
        true => obey(request),
        false => Reply::text("One.\nTwo.\nThree."),
    });
    fs::write(home.path("key"), TEST_KEY).unwrap();
    live_through_a_day(&home);
    keep_a_schedule(&home);
    let (newest, released) = RECORDINGS.split_last().unwrap();
    let earlier = released.iter().flat_map(|recording| pinned(recording, "events.jsonl"));
    assert_eq!(lacking_kinds(earlier.chain(events(&home))), [""; 0]);
    if std::env::var_os("COS_RECORD_FORMAT").is_some() {
        save(&home, newest);
    }
}

fn live_through_a_day(home: &Home) {
    let (dry, agent) =
        (ModelServer::start(|_| Reply::error(402, "{}")), AgentStandIn::new("claude", home.scratch()));
    let more = format!(
        "context_tokens = 4096
images = true
[providers.dry]
url = '{}'
{}
[workspaces.shop]
path = '~/shop'
\
         [budgets]
day = {{ tokens = 1000000 }}
[brief]
sources = ['waiting']
",
        dry.url(),
        agent.provider()
    );
    home.configure(|usual| {
        usual.replace(
            "[models]",
            "[models]
plan = 'dry/large'",
        ) + &more
    });
    fs::create_dir(home.scratch().join("shop")).unwrap();
    fs::write(home.scratch().join("kept.txt"), ATTACHED).unwrap();
    let server = home.serve();
    let ask = |words: &[&str]| home.json(&[&["ask"], words].concat());

    ask(&["--attach", "kept.txt", "hello"]);
    ask(&["--model", "plan", "and message 1?"]);
    ask(&["--model", "plan", r#"call lanes_delegate {"lane":"task","task":"call tasks_list {}"}"#]);
    ask(&["--workspace", "shop", "hello"]);
    home.run(&["gist", "1"]);
    home.json(&["brief", "--now"]);
    assert!((0..12).any(|_| ask(&["--conversation", "long", &"word ".repeat(140)])["summarised_turns"] != 0));
    server.stop();

    let (id, latest) = (ConversationId([1; 8]), None);
    let need = Need { turn: TurnId([1; 16]), turns: 1, model: "test/none".into(), is_awaited: true };
    tell::<Conversation>(home, id, conversation::Command::WantSummary { latest, need });
    tell::<Conversation>(
        home,
        id,
        conversation::Command::EndSummary { latest, result: Err(ModelFault::BadKey) },
    );
}

/// The commands stand in for a month going by, and for a clock that is set back.
fn keep_a_schedule(home: &Home) {
    let (log, policy) =
        (Log::open(&Layout::new(home.root()), Arc::new(SystemEntropy)).unwrap(), &Policy::default());
    let tell = |days: u64, command| {
        let now = SystemClock.now().after(Duration::from_hours(24 * days));
        let context = Context { now, boot: Boot::default(), log: log.position(), policy };
        Driver::<Schedule>::once(&log, ScheduleId([1; 6]), command, &context).unwrap().state
    };
    let (by, tick) = (|| EndpointId::HOST, || Command::Tick(Tick { zone: TimeZone::UTC, recovered: None }));
    let timing = Timing::Cron("0 9 * * *".into());
    let terms = Terms { kind: Kind::Job, timing, grace_minutes: 24 * 60, tainted: false };
    let words = Words::Text("Water the plants.".into());

    tell(0, Command::Create(Order { terms, words, by: by(), call: None, fingerprint: Digest::default() }));
    let turn = tell(30, tick()).running().unwrap().0;
    tell(30, Command::Finish { turn, outcome: Outcome::Dropped });
    [Command::Pause { by: by() }, Command::Resume { by: by() }].into_iter().for_each(|it| drop(tell(30, it)));
    [tick(), Command::Cancel { by: by() }].into_iter().for_each(|it| drop(tell(0, it)));
    log.close().unwrap();
}

fn save(home: &Home, recording: &str) {
    let lines = |values: Vec<Value>| values.iter().map(|value| format!("{value}\n")).collect::<String>();
    let (verdict, path) = (home.json(&["verify"]), |name: &str| fixture(recording, name));
    for copy in COPIES.into_iter().chain(["attachments"]) {
        put(home, path("home").join(copy).to_str().unwrap(), &home.files(copy), &home.path(copy));
    }
    fs::write(path("home/key"), TEST_KEY).unwrap();
    fs::write(path("head.jsonl"), lines(vec![json!([verdict["seq"], verdict["head"]])])).unwrap();
    fs::write(path("events.jsonl"), lines(events(home))).unwrap();
    let earlier = RECORDINGS.iter().filter(|it| **it != recording);
    let released: String = earlier.map(|it| fs::read_to_string(fixture(it, "shapes.txt")).unwrap()).collect();
    let new_shapes = shapes().into_iter().filter(|shape| !released.lines().any(|line| line == shape));
    fs::write(path("shapes.txt"), new_shapes.map(|shape| shape + "\n").collect::<String>()).unwrap();
}
