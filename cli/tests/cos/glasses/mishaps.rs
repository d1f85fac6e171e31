//! Recordings that are forgotten, unreadable, sent carelessly, or cut in two by a new pairing.

use serde_json::{Value, json};

use super::{
    App, assert_has,
    recordings::{SESSION, chunks, put, save, status},
    request, text,
};
use crate::{
    harness::*,
    meetings::{deaf_home, listening_home, silence, wav},
};

#[test]
fn a_query_takes_the_drafts_that_led_to_it_when_it_is_forgotten_and_no_others() {
    let (home, chunks) = (listening_home(""), chunks());
    let server = home.serve();
    let (app, pad) = (App::of(&home, &server), App(Web::add(&home, &server, &["pad"])));
    let dictate = |app: &App, draft: &str, audio: &[u8]| {
        app.post("/api/prompt-drafts/start", &json!({ "recoveryId": draft })).json(200);
        app.send("POST", &format!("/api/prompt-drafts/{draft}/chunks?chunkIndex=0"), audio).json(200);
        app.send("POST", &format!("/api/prompt-drafts/{draft}/finalize"), "")
    };
    let quiet = wav(&silence(1.0));
    dictate(&app, "earlier", &quiet);
    app.post("/v1/cos/utterance", &json!({ "text": "by another face", "source": "typed" })).json(202);
    dictate(&app, "first-take", &quiet);
    dictate(&pad, "elsewhere", &quiet);
    let said = dictate(&app, "second-take", &chunks[0]).json(200);
    let asked = request(&format!("{} Please.", text(&said["text"])), json!({}));
    let job = app.finish(&app.submit(&asked));
    dictate(&app, "later", &quiet);
    app.submit(&asked);
    assert_eq!(home.files("audio").len(), 5);

    home.json(&["forget", "--turn", text(&job["turnId"]), "--yes"]);
    let drafts = ["earlier", "first-take", "elsewhere", "second-take", "later"];
    assert_eq!(
        drafts.map(|it| app.get(&format!("/api/prompt-drafts/{it}")).status),
        [200, 404, 200, 404, 200]
    );
    assert_eq!(home.files("audio").len(), 3);
    assert_eq!(home.list(&["meeting", "list"]).len(), 3);
}

#[test]
fn a_save_that_failed_does_not_read_as_saved_and_a_forgotten_meeting_is_closed() {
    let home = deaf_home();
    let server = home.serve();
    let app = App::of(&home, &server);
    put(&app, 0, &[7; 500]).json(200);
    assert_eq!(save(&app).json(422)["reason"], "audio_unreadable");
    assert_has(
        &status(&app),
        json!({ "state": "active", "saveReceipt": null, "receivedRanges": [[0, 0]], "canonicalRanges": [], "canonicalCount": 0 }),
    );
    assert_eq!(app.see("meetings")["meetings"], json!([]));

    home.json(&["forget", "--meeting", text(&home.json(&["meeting", "list"])["meeting_id"]), "--yes"]);
    assert_has(&status(&app), json!({ "state": "closed", "saveReceipt": null, "retainedUntil": null }));
    assert_eq!(put(&app, 1, &[7; 500]).json(410)["reason"], "session_closed");
}

#[test]
fn audio_is_taken_whatever_its_hints_and_from_a_phone_that_was_paired_again() {
    let home = deaf_home();
    let server = home.serve();
    let (app, audio) = (App::of(&home, &server), wav(&silence(1.0)));
    for (index, hints) in
        ["elapsed=&startTime=", "elapsed=undefined&startTime=NaN&speaker=undefined"].iter().enumerate()
    {
        let path = format!("/api/transcribe-stream?sessionId={SESSION}&chunkIndex={index}&{hints}");
        assert_has(&app.send("POST", &path, &audio).json(200), json!({ "elapsed": 0, "speaker": "Unknown" }));
    }
    app.see("meetings?limit=&month=undefined");
    app.post("/api/prompt-drafts/start", &json!({ "recoveryId": "" })).json(200);

    home.json(&["endpoint", "revoke", "glasses"]);
    let phone = App(Web::add(&home, &server, &["phone"]));
    assert_eq!(put(&phone, 2, &audio).json(200)["elapsed"], 6000);
    assert_eq!(status(&phone)["receivedRanges"], json!([[0, 2]]));
}

#[test]
fn a_missing_model_shows_before_any_recording_and_one_to_download_turns_nothing_off() {
    let flags = |home: &Home| -> Value {
        let server = home.serve();
        let health = App::of(home, &server).see("health");
        let transcription = &health["capabilities"]["transcription"];
        json!([
            health["features"]["whisper"],
            health["readiness"]["whisper"],
            transcription["live"]["ready"],
            transcription["modelToDownload"],
            home.json(&["status"])["problems"].to_string().contains("missing.bin"),
        ])
    };
    assert_eq!(flags(&deaf_home()), json!([false, "degraded", false, false, true]));
    assert_eq!(flags(&home()), json!([true, "ready", true, true, false]));
}
