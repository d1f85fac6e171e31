//! Power cuts and full disks, on a real file system.

use std::fs;

use cos_fixtures::disk::Disk;
use cos_proto::v1::{self, TurnState};
use tonic::Code;

use crate::harness::*;

fn home_on(disk: &Disk) -> Home {
    let home = home_with(|request| match said(request) {
        text if text.starts_with("call ") => obey(request),
        _ => Reply::text("Noted."),
    });
    home.at(disk.folder().join("cos"))
}

async fn assert_all_answered(api: &Api, acknowledged: &[v1::Turn]) {
    for before in acknowledged {
        let after = api.wait(&before.turn_id).await;
        assert!(after.text == before.text, "message {} has other words", before.number);
        assert_eq!((after.number, after.state()), (before.number, TurnState::Completed), "{}", after.error);
    }
}

#[test]
#[ignore = "needs root on Linux, and a loop device"]
fn a_power_cut_loses_what_was_not_synced() {
    let disk = Disk::new(16);
    let [synced, unsynced] = ["synced", "unsynced"].map(|name| disk.folder().join(name));
    fs::write(&synced, "kept").unwrap();
    fs::File::open(&synced).unwrap().sync_all().unwrap();
    fs::write(&unsynced, "lost").unwrap();
    disk.cut_power();
    assert_eq!([synced, unsynced].map(|path| fs::read_to_string(path).unwrap_or_default()), ["kept", ""]);
}

#[tokio::test]
#[ignore = "needs root on Linux, and a loop device"]
async fn every_acknowledged_turn_survives_power_cuts() {
    let disk = Disk::new(128);
    let home = home_on(&disk);
    fs::File::open(home.path("config.toml")).unwrap().sync_all().unwrap();
    let mut acknowledged = Vec::new();
    // After a plain kill, the next server builds on writes that only the page cache has.
    for is_cut in [true, false, true, true] {
        let server = home.serve();
        let api = Api::host(&home, &server);
        for bytes in [10, 200_000, 5_000, 40_000, 10] {
            let text = acknowledged.len().to_string().repeat(bytes)[..bytes].to_owned();
            acknowledged.push(api.submit(&text, "").await.unwrap());
        }
        server.kill();
        assert!(home.files("log/blobs").is_empty(), "sled never syncs its blobs");
        if is_cut {
            disk.cut_power();
        }
    }
    let server = home.serve();
    assert_all_answered(&Api::host(&home, &server), &acknowledged).await;
}

#[test]
#[ignore = "needs root on Linux, and a loop device"]
fn a_power_cut_inside_a_write_does_not_repeat_it() {
    let disk = Disk::new(64);
    let home = home_on(&disk);
    fs::File::open(home.path("config.toml")).unwrap().sync_all().unwrap();
    let server = home.serve();
    let turn = home.ask(&text_sam("late"));
    home.phone.hold();
    home.json(&["approve", gate_id(&turn)]);
    home.phone.wait_for_sent(1);
    server.kill();
    disk.cut_power();

    let _server = home.serve();
    assert_eq!(wait_for(&home, &turn)["gates"][0]["kind"], "unknown_outcome");
    assert_eq!((home.phone.sent().len(), home.model.requests().len()), (1, 1));
}

#[tokio::test]
#[ignore = "needs root on Linux, and a loop device"]
async fn a_full_disk_is_a_clear_error_and_loses_nothing() {
    let disk = Disk::new(32);
    let home = home_on(&disk);
    let server = home.serve();
    let api = Api::host(&home, &server);
    let mut acknowledged = vec![api.ask("before").await];
    disk.fill(256 << 10);
    let refusal = loop {
        match api.submit(&"x".repeat(20_000), "").await {
            Ok(turn) => acknowledged.push(turn),
            Err(refusal) => break refusal,
        }
    };
    assert_eq!(refusal.code(), Code::ResourceExhausted, "{refusal}");
    assert!(!api.is_healthy("").await);
    assert_eq!(http_status(server.address, "/healthz", &[]), 503);
    assert!(home.json(&["status"])["problems"].to_string().contains("is full"));
    home.run(&["ask", "hello"]).failed("is full");
    assert!(server.kill().stderr.contains("is full"));

    disk.free();
    disk.fill(0);
    home.run(&["serve"]).failed("is full");

    disk.free();
    let server = home.serve();
    assert_all_answered(&Api::host(&home, &server), &acknowledged).await;
    assert_eq!(home.ask("after")["state"], "completed");
}
