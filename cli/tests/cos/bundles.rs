//! `cos export`, and reviewing a bundle on another machine.

use std::{fs, os::unix::fs::PermissionsExt, path::Path};

use cos_engine::{
    codec,
    ids::{Hash, MessageNumber, Seq},
    log::{
        Projections,
        frames::{self, Frame, Frames},
    },
    record::Page,
};
use cos_replay::{
    audit::{self, Actions, Query, Scan, Timeline, Usage, View},
    bundle::Bundle,
    fold::{self, Moment},
    source::{Source, TurnName},
};
use jiff::tz::TimeZone;

use crate::harness::{incident::*, *};

/// Another machine, which has the file and no home.
fn elsewhere(bundle: &Path) -> Home {
    let machine = home();
    fs::remove_dir_all(machine.root()).unwrap();
    fs::copy(bundle, machine.scratch().join("bundle")).unwrap();
    machine
}

/// The same bundle with other frames, whose checksums are right.
fn rewritten(path: &Path, change: impl FnOnce(&mut Vec<Vec<u8>>)) -> Vec<u8> {
    let (mut file, mut payloads, mut bytes) = (Frames::open(path).unwrap(), Vec::new(), Vec::new());
    while let Frame::Whole(payload) = file.next_frame().unwrap() {
        payloads.push(payload);
    }
    change(&mut payloads);
    frames::write_start(&mut bytes, &file.format).unwrap();
    payloads.iter().for_each(|payload| assert!(frames::write_frame(&mut bytes, payload).is_ok()));
    bytes
}

#[tokio::test]
async fn a_bundle_of_facts_tells_the_same_story_with_no_home_and_no_key() {
    let Incident { home, server: _server, turn } = incident().await;
    printed(&home, &format!("export --turn {turn} bundle"));
    let file = home.scratch().join("bundle");
    assert_eq!(fs::metadata(&file).unwrap().permissions().mode() & 0o777, 0o600);

    let machine = elsewhere(&file);
    let outcome = &listed(&home, "audit --turn 2 --kind call_finished")[0]["seq"];
    let commands = ["audit --turn 2", "audit --actions --turn 2", "audit --usage --turn 2", "trace 2"];
    for command in commands.into_iter().chain([&format!("why {outcome}"), "replay --turn 2 --step"]) {
        assert_eq!(printed(&machine, &format!("{command} --bundle bundle")), printed(&home, command));
    }
    let events = listed(&machine, "audit --bundle bundle");
    assert!(events.iter().all(|event| event["turn_id"].is_null() || event["turn_id"] == turn));
    assert_eq!(listed(&machine, "replay --bundle bundle")[0]["turns"], 1);
    assert_eq!(listed(&machine, &format!("replay --bundle bundle --until {outcome}"))[0]["seq"], *outcome);
    machine.run(&["audit", "--bundle", "bundle", "--unseal"]).failed("facts only");
    assert!(!machine.root().exists());

    let verified = Bundle::open(&file).unwrap().verify().unwrap();
    assert_eq!((verified.turns, verified.events, verified.is_unsealed), (1, events.len(), false));
    assert!(!String::from_utf8_lossy(&fs::read(&file).unwrap()).contains(ITS_WORD));
}

#[tokio::test]
async fn an_unsealed_bundle_holds_the_words_of_its_own_turns_only() {
    let Incident { home, server: _server, .. } = incident().await;
    printed(&home, "export --turn 2 --unseal bundle");
    let file = home.scratch().join("bundle");
    let (bytes, key) = (fs::read(&file).unwrap(), fs::read_to_string(home.path("key")).unwrap());
    let text = String::from_utf8_lossy(&bytes);
    assert!(text.contains(ITS_WORD) && !text.contains(OTHER_WORD) && !text.contains(key.trim()));

    let machine = elsewhere(&file);
    let story = printed(&home, "audit --turn 2 --unseal");
    assert_eq!(printed(&machine, "audit --turn 2 --unseal --bundle bundle"), story);
    printed(&machine, "export --bundle bundle --turn 2 facts");
    assert_eq!(printed(&machine, "audit --turn 2 --bundle facts"), printed(&home, "audit --turn 2"));

    let rounds = listed(&home, "replay --bundle bundle --turn 2 --model test/other");
    assert_eq!(
        (column(&rounds, "divergence"), column(&rounds, "missing_turns")),
        ("same same".into(), "1 1".into())
    );
}

#[test]
fn a_period_chooses_turns_and_a_file_is_replaced_only_by_force() {
    let home = home();
    home.ask("first");
    let second = home.ask("second");
    let since = second["accepted_at"].as_str().unwrap();
    assert_eq!(home.json(&["export", "bundle", "--since", since])["turn_ids"][0], second["turn_id"]);

    let before = fs::read(home.scratch().join("bundle")).unwrap();
    home.run(&["export", "bundle", "--turn", "1,2"]).failed("--force");
    home.run(&["export", "bundle", "--force", "--until", "1h"]).failed("nothing to export");
    assert_eq!(fs::read(home.scratch().join("bundle")).unwrap(), before);
    printed(&home, "export bundle --force --turn 1,2");
    assert_eq!(column(&listed(&home, "audit --bundle bundle --kind ended"), "turn_number"), "1 2");
    assert_eq!(home.run(&["export", "other"]).code, Some(2));
}

#[test]
fn a_damaged_or_forged_bundle_is_refused() {
    let home = home();
    home.ask("call phone_list_sms {}");
    printed(&home, "export --turn 1 --unseal bundle");
    let (sound, damaged) = (home.scratch().join("bundle"), home.scratch().join("damaged"));
    let complaint = |bytes: &[u8]| {
        fs::write(&damaged, bytes).unwrap();
        Bundle::open(&damaged).err().expect("it is refused").to_string()
    };

    let bytes = fs::read(&sound).unwrap();
    for at in (0..bytes.len()).step_by(13) {
        let mut flipped = bytes.clone();
        flipped[at] ^= 1 << (at % 8);
        assert!(
            [complaint(&flipped), complaint(&bytes[..at])].iter().all(|it| it.contains("not a sound bundle"))
        );
    }
    let forged = |change: fn(&mut Vec<Vec<u8>>)| complaint(&rewritten(&sound, change));
    let shortened = |frames: &mut Vec<Vec<u8>>| {
        let mut page = Page::decode(&frames[2]).unwrap();
        let last = page.records.pop().unwrap();
        assert!(last.seq() > page.first());
        frames[2] = page.encode();
    };
    assert!(forged(shortened).contains("chain breaks"));
    assert!(forged(|frames| frames.swap(1, 2)).contains("out of order"));
    assert!(forged(|frames| frames.push(vec![0])).contains("after its end"));
    assert!(forged(|frames| frames.truncate(3)).contains("cut short"));
    assert!(forged(|frames| frames[3] = vec![0xfd; 9]).contains("cannot be read"));
    assert!(
        forged(|frames| frames[1] = codec::encode(&(Seq(1), Hash::default(), 60usize << 20)))
            .contains("claims")
    );

    let archive = home.files("archive").into_keys().next().unwrap();
    home.run(&["audit", "--bundle", archive.to_str().unwrap()]).failed("no list of contents");
}

/// Whether a view reached the end without an error.
fn scans(bundle: &Bundle, view: impl View) -> bool {
    let mut scan = Scan::new(bundle, Query::default(), view).unwrap();
    scan.advance(bundle).is_ok() && scan.has_caught_up()
}

/// Anybody can compute a checksum and a chain, so a bundle's facts may say anything.
#[tokio::test]
async fn forged_facts_with_a_sound_chain_give_an_answer_or_an_error() {
    let Incident { home, server: _server, .. } = incident().await;
    printed(&home, "export --turn 2 bundle");
    let (sound, forged) = (home.scratch().join("bundle"), home.scratch().join("forged"));
    let (original, turn) = (Bundle::open(&sound).unwrap(), TurnName::Number(MessageNumber(2)));
    let (mut answers, mut errors) = (0, 0);
    for seed in 0..1500 {
        let bytes = rewritten(&sound, |frames| {
            let frame = frames.last_mut().unwrap();
            let before = original.chain_before(&Page::decode(frame).unwrap()).unwrap();
            let at = Page::OUTLINE_BYTES + seed * 7919 % (frame.len() - Page::OUTLINE_BYTES);
            frame[at] = [frame[at] ^ 1, frame[at].wrapping_add(2), 0, 0xfa][seed % 4];
            if let Ok(page) = Page::decode(frame) {
                *frame = Page::new(page.records, before).encode();
            }
        });
        fs::write(&forged, bytes).unwrap();
        let Ok(bundle) = Bundle::open(&forged) else { continue };
        let outcomes = [
            scans(&bundle, Timeline::default()),
            scans(&bundle, Actions::default()),
            scans(&bundle, Usage::new(TimeZone::UTC)),
            audit::why(&bundle, bundle.last(), false).is_ok(),
            audit::trace(&bundle, turn).is_ok(),
            fold::check(&bundle, Projections::default()).is_ok(),
            fold::steps(&bundle, turn, Moment::END, false).is_ok_and(|mut steps| steps.all(|it| it.is_ok())),
        ];
        *if outcomes.contains(&false) { &mut errors } else { &mut answers } += 1;
    }
    assert!(
        answers > 100,
        "only {answers} forgeries got through to the views, and {errors} were errors there"
    );
}
