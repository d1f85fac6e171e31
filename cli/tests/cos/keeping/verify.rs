use std::fs;

use cos_engine::{
    codec,
    ids::Version,
    log::Format,
    record::{Body, Entity, Page, Record, chain_start},
    system,
};
use cos_proto::v1::{self, upkeep_client::UpkeepClient};
use tonic::Code;

use super::{files::*, *};

#[test]
fn it_needs_no_key_and_changes_nothing() {
    let home = lived_in();
    remove(&home, "key");
    let before = everything(&home);
    let verdict = home.json(&["verify"]);
    let last = pages(&home).pop().unwrap();
    assert_eq!((&verdict["seq"], &verdict["head"]), (&last.last().0.into(), &last.chain.to_string().into()));
    assert!(everything(&home) == before);
}

#[test]
fn an_earlier_head_passes_and_any_other_fails() {
    let home = lived_in();
    let earlier = head(&home);
    assert!(home.run(&["verify", "--expect", &earlier]).succeeded().stdout.contains("That is the head"));
    let _server = home.serve();
    home.ask("more");
    assert!(home.run(&["verify", "--expect", &earlier]).succeeded().stdout.contains("has grown since"));
    home.run(&["verify", "--expect", &"ab".repeat(32)]).failed("never had the expected hash");
    assert_eq!(home.run(&["verify", "--expect", "ab"]).code, Some(2));
}

#[test]
fn a_changed_event_is_named_in_either_copy() {
    for copy in COPIES {
        let home = lived_in();
        let mut pages = pages(&home);
        let seq = change_record(&mut pages, |record| {
            let Body::Sealed(sealed) = record.body() else { return None };
            Some(with(record, Body::Sealed([sealed, &b"!"[..]].concat()), |_| {}))
        });
        forge(&home, copy, &pages);
        assert_eq!(problem(&home)["seq"], seq);
        assert_says(&problem(&home), &format!("{copy}/ differs"));
    }
}

#[test]
fn a_page_taken_from_both_copies_breaks_the_chain_there() {
    let home = lived_in();
    let mut pages = pages(&home);
    let gone = pages.remove(2);
    COPIES.iter().for_each(|copy| forge(&home, copy, &pages));
    assert_eq!(problem(&home)["seq"], gone.first().0);
}

#[test]
fn content_that_was_never_forgotten_may_not_be_missing() {
    for copies in [&COPIES[..1], &COPIES[1..], &COPIES] {
        let home = lived_in();
        let mut pages = pages(&home);
        let seq = change_record(&mut pages, erase);
        copies.iter().for_each(|copy| forge(&home, copy, &pages));
        assert_eq!(problem(&home)["seq"], seq);
        assert_says(&problem(&home), "never forgotten");
    }
}

#[test]
fn a_whole_chain_does_not_excuse_a_wrong_version_or_back_link() {
    for (version, distance, complaint) in [(3, None, "goes from version 1 to 3"), (2, Some(1), "link back")] {
        let home = lived_in();
        let mut pages = pages(&home);
        let last = pages.last().unwrap().clone();
        let seq = last.last().next();
        // The system's only event is the first.
        let header = (
            1u8,
            0u64,
            Entity::System,
            None::<()>,
            Version(version),
            distance.unwrap_or(seq.0 - 1),
            0u64,
            false,
        );
        let facts = codec::encode(&(header, system::Event::Started { version: "0".into() }));
        pages.push(Page::new(vec![Record::from_parts(seq, facts, Body::Empty).unwrap().into()], last.chain));
        COPIES.iter().for_each(|copy| forge(&home, copy, &pages));

        assert_eq!(problem(&home)["seq"], seq.0);
        assert_says(&problem(&home), complaint);
        let before = everything(&home);
        home.run(&["repair"]).failed("cannot be repaired");
        assert!(everything(&home) == before);
    }
}

#[test]
fn a_chain_made_anew_in_one_copy_disagrees_with_the_other() {
    let home = lived_in();
    let mut pages = pages(&home);
    let seq =
        change_record(&mut pages, |record| Some(with(record, record.body().clone(), |facts| facts[3] ^= 1)));
    let mut chain = chain_start(Format::read(&home.path("log/FORMAT")).unwrap().unwrap().log);
    for page in &mut pages {
        *page = Page::new(page.records.clone(), chain);
        chain = page.chain;
    }
    forge(&home, "log", &pages);
    assert_eq!(problem(&home)["seq"], seq);
}

#[test]
fn a_half_written_last_frame_is_not_damage_but_a_longer_cut_is() {
    let home = lived_in();
    let whole = head(&home);
    edit(&archive_file(&home), |bytes| bytes.truncate(bytes.len() - 5));
    assert_eq!(head(&home), whole);
    edit(&archive_file(&home), |bytes| bytes.truncate(bytes.len() / 2));
    assert_says(&problem(&home), "archive/ ends");
}

#[test]
fn a_killed_server_leaves_a_sound_log() {
    let home = lived_in();
    let server = home.serve();
    home.ask("last words");
    let seq = home.json(&["status"])["seq"].clone();
    server.kill();
    assert_eq!(home.json(&["verify"])["seq"], seq);
    assert_eq!(home.json(&["repair"])["rebuilt"], false);
}

#[test]
fn without_a_home_none_is_made() {
    let home = home();
    remove(&home, "");
    for command in
        [&["verify"][..], &["repair"], &["backup", "file"], &["forget", "--before", "2020-01-01", "-y"]]
    {
        home.run(command).failed("there is no log");
    }
    assert!(!home.root().exists());
}

#[test]
fn every_command_refuses_a_newer_format_untouched() {
    let home = lived_in();
    let format = fs::read_to_string(home.path("log/FORMAT")).unwrap();
    fs::write(home.path("log/FORMAT"), format.replace("format 1", "format 2")).unwrap();
    remove(&home, "lock");
    fs::create_dir_all(home.path("staging/new"))
        .and_then(|()| fs::write(home.path("staging/new/x"), ""))
        .unwrap();
    let before = home.files("");
    let forget = ["forget", "--before", "2999-01-01", "--yes"];
    let commands =
        ["serve", "verify", "repair", "audit", "replay", "status", "turns", "gates", "halt", "resume"];
    for command in
        commands.iter().map(std::slice::from_ref).chain([&forget[..], &["backup", "b"], &["ask", "hi"]])
    {
        home.run(command).failed("Upgrade cos");
    }
    assert!(home.files("") == before);
}

#[tokio::test]
async fn only_the_host_may_keep_the_data() {
    let home = lived_in();
    let server = home.serve();
    home.json(&["endpoint", "add", "pad"]);
    let mut pad = UpkeepClient::new(Api::with_token(&server, &home.token("pad")).link());
    let refusals = [
        pad.verify(v1::VerifyRequest::default()).await.err(),
        pad.repair(v1::RepairRequest::default()).await.err(),
        pad.read_pages(v1::ReadPagesRequest {}).await.err(),
        pad.forget(v1::ForgetRequest::default()).await.err(),
        pad.await_erasure(v1::AwaitErasureRequest {}).await.err(),
    ];
    assert_eq!(refusals.map(|status| status.map(|it| it.code())), [Some(Code::PermissionDenied); 5]);
}

fn with(record: &Record, body: Body, change: impl FnOnce(&mut Vec<u8>)) -> Record {
    let mut facts = record.facts().to_vec();
    change(&mut facts);
    Record::from_parts(record.seq(), facts, body).unwrap()
}
