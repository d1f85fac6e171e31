//! `cos replay`: the comparison with what is stored, earlier states, and other models.

use std::{fs, sync::Arc};

use cos_actors::SystemEntropy;
use cos_engine::{
    broker::Policy,
    codec,
    driver::{Driver, Folded},
    endpoint::{self, Endpoint},
    ids::{EndpointId, GateId, MessageNumber, Seq, Time, TurnId},
    journal::{Journal, Records},
    log::{Layout, Log, Projections, Snapshot},
    machine::{Boot, Context},
    record::{Append, Entity},
};
use cos_replay::{
    fold,
    source::{CleanStop, HomeFiles, stored_projections},
};
use serde_json::Value;

use crate::harness::{incident::*, *};

type Plant<'a> = &'a dyn Fn(&mut Projections);

fn open(home: &Home) -> Log {
    Log::open(&Layout::new(home.root()), Arc::new(SystemEntropy)).unwrap()
}

/// Adds one event of the host's endpoint.
fn acknowledge(log: &Log, now: Time) -> Folded<Endpoint> {
    let context = Context { now, boot: Boot::default(), log: log.position(), policy: &Policy::default() };
    Driver::once(log, EndpointId::HOST, endpoint::Command::Acknowledge(log.last()), &context).unwrap()
}

fn now() -> Time {
    jiff::Timestamp::now().into()
}

#[tokio::test]
async fn each_kind_of_planted_difference_is_named() {
    let Incident { home, server, turn } = incident().await;
    home.ask(&text_sam("later"));
    assert_eq!(home.json(&["replay"])["unfinished_turns"], 1);
    server.stop();
    let (layout, turn) = (Layout::new(home.root()), Entity::Turn(turn.parse().unwrap()));
    let (log, stored) = (HomeFiles::stopped(&layout).unwrap(), stored_projections(&layout).unwrap());
    let stranger = Entity::Turn(TurnId::default());

    let plants: [(&str, Plant); 14] = [
        ("", &|_| {}),
        ("heads", &|it| it.heads.retain(|entity, _| *entity != turn)),
        ("heads", &|it| it.heads.get_mut(&turn).unwrap().version.0 += 1),
        ("heads", &|it| it.heads.get_mut(&turn).unwrap().seq.0 += 1),
        ("heads", &|it| it.heads.extend([(stranger.clone(), it.heads[&turn])])),
        ("unfinished", &|it| it.unfinished.clear()),
        ("unfinished", &|it| it.unfinished.extend([turn.clone()])),
        ("listings", &|it| it.listings.retain(|number, _| number.0 != 2)),
        ("listings", &|it| it.listings.get_mut(&MessageNumber(2)).unwrap().turn = TurnId::default()),
        ("gates", &|it| it.settled_gates.values_mut().for_each(|seq| seq.0 += 1)),
        ("gates", &|it| it.settled_gates.extend([(GateId::default(), Seq(1))])),
        ("times", &|it| it.minutes.clear()),
        ("times", &|it| it.minutes.extend([(Time(0), Seq(1))])),
        ("mark", &|it| it.mark.0 += 1),
    ];
    for (nth, (projection, plant)) in plants.into_iter().enumerate() {
        let mut planted = stored.clone();
        plant(&mut planted);
        let mut named: Vec<_> =
            fold::check(&log, planted).unwrap().differences.iter().map(|it| it.projection).collect();
        named.dedup();
        assert_eq!(named.concat(), projection, "plant {nth}");
    }

    // A crash can leave the tables ahead of their mark by any amount, and that is no difference.
    for mark in 1..stored.mark.0 {
        let behind = Projections { mark: Seq(mark), ..stored.clone() };
        assert_eq!(fold::check(&log, behind).unwrap().differences, [], "mark {mark}");
    }
}

#[test]
fn a_wrong_snapshot_and_a_wrong_flag_fail_a_stopped_and_a_live_replay() {
    let home = home();
    home.ask("hello");
    let log = open(&home);
    let Folded { mut state, head } = (0..130).map(|_| acknowledge(&log, now())).last().unwrap();
    drop(log);
    assert_eq!(home.json(&["replay"])["compared"]["snapshots"], 1);

    let (log, entity) = (open(&home), Entity::Endpoint(EndpointId::HOST));
    let (keys, entropy) = log.sealing();
    state.received = Seq(1);
    let sealed =
        keys.seal(codec::encode(&state), &codec::encode(&(&entity, head.version, "snapshot")), entropy);
    log.save_snapshot(entity.clone(), Snapshot { head, sealed });
    let (expected, time, drafts) = (log.head(&entity).unwrap(), now(), Vec::new());
    let mut append = Append { entity, expected, time, cause: None, endpoint: None, unfinished: true, drafts };
    append.push(&mut endpoint::Event::Acknowledged { seq: Seq(2) }, keys, entropy);
    log.append(log.last().next(), append).unwrap();
    drop(log);

    let assert_fails = || {
        let ended = home.run(&["replay"]);
        let named =
            ["snapshot of endpoint/host at event", "is not the state", "marks endpoint/host as unfinished"];
        assert!(ended.code == Some(1) && named.iter().all(|it| ended.stdout.contains(it)), "{ended:#?}");
    };
    assert_fails();
    let _server = home.serve();
    assert_fails();
}

#[test]
fn a_home_without_its_cache_has_nothing_to_differ_from() {
    let home = home();
    home.ask("hello");
    fs::remove_dir_all(home.path("cache")).unwrap();
    assert!(printed(&home, "replay").contains("No projections are stored"));
    assert!(!home.path("cache").exists());
}

#[test]
fn a_period_finds_its_events_although_the_clock_has_jumped() {
    let home = home();
    home.ask("hello");
    let (log, now) = (open(&home), now());
    let at = |hours_ago: u64| acknowledge(&log, Time(now.0 - hours_ago * 3_600_000)).head.seq.to_string();
    let seqs = [at(50), at(2), at(30), at(1), at(40)];
    log.close().unwrap();
    let check = || {
        let found = |period| column(&listed(&home, &format!("audit --kind acknowledged {period}")), "seq");
        assert_eq!(found("--since 3h"), format!("{} {}", seqs[1], seqs[3]));
        assert_eq!(found("--since 45h --until 20h"), format!("{} {}", seqs[2], seqs[4]));
        printed(&home, "replay");
    };
    check();
    CleanStop::record(&log, now).unwrap();
    check();
    drop(log);
    let _server = home.serve();
    check();
}

#[tokio::test]
async fn until_shows_the_state_at_that_moment_and_step_walks_a_turn() {
    let Incident { home, server: _server, turn } = incident().await;
    let gates = listed(&home, "audit --turn 2 --kind call_gated");
    let at = |moment: &Value| home.json(&["replay", "--until", moment.to_string().trim_matches('"')]);

    let asking = at(&gates[0]["seq"]);
    assert_eq!((&asking["ended_turns"]["completed"], &asking["endpoints"][1]), (&1.into(), &"pad".into()));
    assert_eq!(asking["open_gates"][0]["turn_id"], turn);
    assert_eq!(asking["unfinished_turns"][0]["calls"][0]["status"], "waiting");
    let in_doubt = at(&gates[1]["time"]);
    assert_eq!(in_doubt["unresolved_writes"][0], format!("{turn}-0"));
    assert_eq!(at(&"yesterday".into())["events"], 0);
    home.run(&["replay", "--until", "9999"]).failed("there is no event 9999");

    let steps = listed(&home, "replay --turn 2 --step");
    let states: Vec<_> = steps.iter().map(|step| step["turn"].clone()).filter(Value::is_object).collect();
    let states_in_order = "accepted running running running waiting running running running waiting \
         running running running completed";
    assert_eq!(column(&states, "state"), states_in_order);
    let started = steps.iter().find(|step| step["kind"] == "turn.call_started").unwrap();
    assert_eq!(started["needs"][0], "the outcome of phone.send_sms");
    assert_eq!(listed(&home, &format!("replay --turn 2 --until {}", started["seq"]))[0], started["turn"]);
}

#[test]
fn another_model_gets_the_very_prompts_and_nothing_is_run_or_stored() {
    let home = home_with(|request| match (request.model.as_str(), request.tool_results().is_empty()) {
        ("terse", false) => Reply::text("Sent."),
        ("careless", true) => Reply::call("phone_send_sms", r#"{"to":"Pam","text":"late"}"#),
        ("spaced", true) => Reply::call("phone_send_sms", r#"{ "to": "Sam", "text": "late" }"#),
        ("boastful", true) => Reply::text("I have sent it."),
        ("down", _) => Reply::error(500, "{}"),
        _ => obey(request),
    });
    home.ask("hello");
    answer(&home, &["approve"], &home.ask(&text_sam("late")));
    let (files, recorded) = (home.files(""), home.model.requests());
    let divergences =
        |model| column(&listed(&home, &format!("replay --turn 2 --model test/{model}")), "divergence");

    assert_eq!(divergences("spaced"), "same same");
    for (again, then) in home.model.requests()[3..].iter().zip(&recorded[1..]) {
        assert_eq!(
            [&again.body["messages"], &again.body["tools"]],
            [&then.body["messages"], &then.body["tools"]]
        );
    }
    assert_eq!(divergences("terse"), "same other_words");
    assert_eq!(divergences("careless"), "other_arguments same");
    assert_eq!(divergences("boastful"), "other_tools same");
    assert!(!printed(&home, "replay --turn 2 --model test/careless").contains("Pam"));
    assert!(printed(&home, "replay --turn 2 --model test/careless --unseal").contains("Pam"));
    home.run(&["replay", "--turn", "2", "--model", "test/down"]).failed("the model gave no answer");
    home.run(&["replay", "--turn", "2", "--model", "absent/model"]).failed("no [providers.absent]");
    assert!(home.files("") == files && home.phone.calls() == ["send_sms"]);
}
