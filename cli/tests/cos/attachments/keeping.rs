use std::{
    fs::{self, File},
    time::{Duration, SystemTime},
};

use serde_json::json;

use super::{ask_about, id};
use crate::harness::*;

#[test]
fn it_is_sealed_and_backed_up_and_verified_and_goes_with_its_last_turn() {
    let home = home();
    let [first, second] =
        ["One?", "Two?"].map(|text| ask_about(&home, "marzipan.txt", "All about marzipan", text));
    assert_eq!(id(&first), id(&second));
    assert_eq!(home.files_holding("marzipan"), [""; 0].map(std::path::PathBuf::from));

    let (backup, copy) = (home.scratch().join("backup.tar"), crate::harness::home());
    home.json(&["backup", backup.to_str().unwrap()]);
    fs::remove_dir_all(copy.root()).unwrap();
    copy.json(&["restore", backup.to_str().unwrap()]);
    assert_eq!(copy.json(&["attachment", id(&first)])["text"], "All about marzipan");
    copy.json(&["verify"]);
    let text = copy.path(&format!("attachments/{}/text", id(&first)));
    fs::write(&text, fs::read(&text).unwrap().split_off(1)).unwrap();
    copy.run(&["verify"]).failed("/text is missing or damaged");

    home.json(&["forget", "--yes", "--turn", turn_id(&first)]);
    home.json(&["attachment", id(&second)]);
    home.json(&["forget", "--yes", "--turn", turn_id(&second)]);
    assert!(home.files("attachments").is_empty());
    home.json(&["verify"]);
}

#[test]
fn one_that_no_turn_took_expires() {
    let home = home();
    let kept = ask_about(&home, "kept.txt", "Kept", "Well?");
    let server = home.serve();
    let left = Web::of(&home, &server, "host").send("POST", "/api/media/file", "Left").json(200);
    server.stop();
    let folders = [id(&kept), &left["attachment"]["id"].as_str().unwrap()[2..]]
        .map(|id| home.path(&format!("attachments/{id}")));
    for folder in &folders {
        File::open(folder)
            .unwrap()
            .set_modified(SystemTime::now() - Duration::from_secs(25 * 60 * 60))
            .unwrap();
    }
    let _server = home.serve();
    wait_until("the sweep", || !folders[1].exists());
    assert_eq!(home.json(&["attachment", id(&kept)])["text"], "Kept");
}

#[test]
fn a_program_reaches_the_owners_file_by_no_route_and_through_no_model() {
    let home = home();
    let server = home.serve();
    let secret = ask_about(&home, "secret.txt", "marzipan", "Well?");
    let (bot, id) = (Web::add(&home, &server, &["bot", "--role", "program"]), id(&secret));
    for path in [format!("m_{id}"), format!("m_{id}/content"), format!("upload/{id}")] {
        bot.get(&format!("/api/media/{path}")).json(404);
    }
    bot.post("/api/query", &json!({ "query": "Read it.", "attachmentIds": [id] })).json(404);

    let own = bot.send("POST", "/api/media/file", "Mine").json(200)["attachment"]["id"].take();
    let query = format!("call attachments_read {}\n", json!({ "id": id }));
    bot.post("/api/query", &json!({ "query": query, "attachmentIds": [own] })).for_each(drop);
    let last = home.model.requests().pop().unwrap();
    assert!(
        last.tool_results()[0].contains("there is no attachment")
            && !last.body.to_string().contains("marzipan")
    );
}

#[test]
fn one_that_no_turn_took_goes_with_a_forgetting() {
    let home = home();
    let turn = home.ask("Hello.");
    let server = home.serve();
    Web::of(&home, &server, "host").send("POST", "/api/media/file", "Left").json(200);
    server.stop();
    home.json(&["forget", "--yes", "--turn", turn_id(&turn)]);
    assert!(home.files("attachments").is_empty());
}
