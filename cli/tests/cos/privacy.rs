//! Words are sealed, and credentials go nowhere.

use std::path::PathBuf;

use serde_json::json;

use crate::harness::*;

const KEY: &str = "correct-horse-battery-staple";

#[test]
fn a_typed_word_is_in_no_file_and_not_in_the_process_log() {
    let home = home_with(|request| match said(request) {
        "refuse marzipan" => Reply::error(400, r#"{"error":{"message":"no marzipan here"}}"#),
        _ => obey(request),
    });
    let server = home.serve();
    home.json(&["ask", "marzipan", "--conversation", "marzipan", "--key", "marzipan"]);
    answer(&home, &["approve"], &home.ask(&text_sam("marzipan")));
    answer(&home, &["deny", "--reason", "marzipan"], &home.ask(&text_sam("more marzipan")));
    home.ask("call phone_list_sms {}\ncall marzipan {}\ncall notes_read {\"path\":\"marzipan.md\"}");
    home.run(&["ask", "refuse marzipan"]).failed("no marzipan here");
    let audit = home.run(&["--json", "audit"]).succeeded().stdout;
    let process_log = server.stop().stderr;

    assert!(process_log.contains("serving") && !process_log.contains("marzipan"), "{process_log}");
    assert!(audit.contains("phone.send_sms") && !audit.contains("marzipan"), "{audit}");
    assert!(!home.files("archive").is_empty());
    assert_eq!(home.files_holding("marzipan"), [] as [PathBuf; 0]);
}

#[test]
fn a_credential_is_neither_stored_nor_shown_to_the_model() {
    let mut home = home();
    home.set_variable("TEST_KEY", KEY);
    home.configure(|usual| {
        usual.replace("classes = {", "secret_env = [\"TEST_KEY\"]\nclasses = { environment = \"read\",")
            + "key_env = \"TEST_KEY\"\n"
    });
    let _server = home.serve();
    let secrets = [KEY.into(), home.token("host"), std::fs::read_to_string(home.path("key")).unwrap()];
    home.ask(&format!("keep these: {}", secrets.join(" and ")));
    let environment = home.ask("call phone_environment {}");
    assert!(environment["reply"].as_str().unwrap().contains("TEST_KEY"), "{environment:#}");
    assert_eq!(statuses(&home.ask(&text_sam(KEY))), ["invalid"]);

    let requests = home.model.requests();
    assert_eq!(requests[0].authorization, Some(format!("Bearer {KEY}")));
    let sent_and_stored =
        json!([requests.iter().map(|it| &it.body).collect::<Vec<_>>(), home.list(&["turns"])]);
    for secret in secrets {
        assert!(!sent_and_stored.to_string().contains(secret.trim()), "{secret} in {sent_and_stored:#}");
    }
}

#[tokio::test]
async fn a_credential_split_across_deltas_is_not_streamed() {
    let hold = Hold::default();
    let (pause, (start, rest)) = (hold.clone(), KEY.split_at(15));
    let mut home = home_with(move |_| {
        Reply::text_then_hang(&format!("Here: {start}"), &pause, &format!("{rest} Enjoy!"))
    });
    home.set_variable("TEST_KEY", KEY);
    home.configure(|usual| usual + "key_env = \"TEST_KEY\"\n");
    let server = home.serve();
    let api = Api::host(&home, &server);
    let turn = api.submit("what is the key?", "").await.unwrap();

    let (mut feed, mut text) = (api.follow(&turn.turn_id).await.unwrap(), String::new());
    feed.write_until(&mut text, "Here: ").await;
    hold.release();
    feed.write_until(&mut text, "Enjoy!").await;
    assert!(!text.contains(start) && !text.contains(rest), "{text}");
    assert_eq!(api.wait(&turn.turn_id).await.reply, text);
}
