//! Meetings and prompt drafts, with real Whisper on synthesised speech.

use cos_engine::ports::speech::SAMPLES_PER_SECOND;
use serde_json::{Value, json};

use super::{App, assert_has, display, stranger, text};
use crate::{
    harness::{web::Answer, *},
    meetings::{SENTENCES, assert_heard, deaf_home, listening_home, silence, speech, wav},
};

pub const SESSION: &str = "meeting:2027_01-a";

/// Each is a file of its own, cut without regard for the words.
pub fn chunks() -> Vec<Vec<u8>> {
    speech().chunks(3 * SAMPLES_PER_SECOND).map(wav).collect()
}

fn chunk_path(index: usize) -> String {
    format!(
        "/api/transcribe-stream?sessionId={SESSION}&chunkIndex={index}&elapsed={}&speaker=Ana",
        index * 3000
    )
}

pub fn put(app: &App, index: usize, audio: &[u8]) -> Answer {
    app.send("POST", &chunk_path(index), audio)
}

pub fn save(app: &App) -> Answer {
    app.post("/api/meeting/save", &json!({ "sessionId": SESSION, "title": "Launch ../plans" }))
}

pub fn status(app: &App) -> Value {
    app.see(&format!("meeting/sessions/{SESSION}/status"))
}

#[test]
fn a_meeting_survives_a_kill_is_saved_with_a_gap_and_is_revised_by_the_late_chunk() {
    let (home, chunks) = (listening_home(""), chunks());
    let server = home.serve();
    let app = App::of(&home, &server);
    assert_has(
        &status(&app),
        json!({ "state": "missing", "maxChunkIndex": -1, "receivedRanges": [], "saveReceipt": null }),
    );
    assert_eq!(save(&app).json(404)["reason"], "session_not_found");
    for (index, audio) in chunks.iter().enumerate().filter(|(index, _)| *index != 1) {
        assert_has(
            &put(&app, index, audio).json(200),
            json!({ "sessionId": SESSION, "chunkIndex": index, "speaker": "Ana" }),
        );
    }
    server.kill();

    let server = home.serve();
    let (app, last) = (App::of(&home, &server), chunks.len() - 1);
    let mut lens = display::open(&app, "").0;
    assert_has(
        &status(&app),
        json!({ "state": "active", "receivedRanges": [[0, 0], [2, last]], "receivedCount": last }),
    );
    let receipt = save(&app).json(200);
    assert_has(
        &receipt["transferIntegrity"],
        json!({ "received": last, "missingChunks": 1, "missingIndices": [1] }),
    );
    let shown = lens.until(|data| data["durationMin"].is_number());
    assert_has(&shown[0].data, json!({ "sessionId": SESSION, "speaker": "Ana" }));
    assert_eq!(super::outline(&shown), "transcript_chunk recording_stop");
    assert_eq!(save(&app).json(200), super::with(&receipt, json!({ "replayed": true })));
    let retitled = app.post("/api/meeting/save", &json!({ "sessionId": SESSION, "title": "Another" }));
    assert_eq!(retitled.json(200), super::with(&receipt, json!({ "replayed": true })));
    assert_has(&status(&app), json!({ "state": "saved", "saveReceipt": receipt, "asrCompletedCount": last }));
    assert_eq!(put(&app, 0, &chunks[0]).json(200)["asrCompleted"], true);

    put(&app, 1, &chunks[1]).json(200);
    let revised = save(&app).json(200);
    assert_eq!([&revised["revision"], &revised["transferIntegrity"]["completeness"]], [2, 100]);
    assert!(home.path("notes").join(text(&revised["filepath"])).is_file());
    wait_until("its notes", || app.see("meetings")["meetings"][0]["actionCount"] == 1);
    let listed = app.see("meetings");
    let row = &listed["meetings"][0];
    assert_has(
        row,
        json!({ "sessionId": SESSION, "title": "Launch ../plans", "filename": revised["filename"], "duration": "1 minute" }),
    );
    assert_has(&listed, json!({ "months": [row["month"]], "days": [row["date"]] }));
    assert_has(&app.see("meetings?month=2001-01"), json!({ "months": [row["month"]], "meetings": [] }));
    let detail = app.see(&format!("meetings/detail?domain=personal&filename={}", text(&row["filename"])));
    assert_has(
        &detail,
        json!({ "attendees": ["Ana"], "actionItems": ["Send the budget (Sam, 2027-02-05)"] }),
    );
    assert_heard(&SENTENCES, &text(&detail["transcript"]).replace("[Ana]: ", ""));
}

#[test]
fn a_draft_gives_its_text_and_starts_no_turn() {
    let (home, chunks) = (listening_home(""), chunks());
    let server = home.serve();
    let app = App::of(&home, &server);
    let start = |body| app.post("/api/prompt-drafts/start", &body).json(200)["draftId"].take();
    let (draft, mut lens) = (start(json!({})), display::open(&app, "").0);
    let path = format!("/api/prompt-drafts/{}", text(&draft));
    let put = |path: &str, index: usize, audio: &[u8]| {
        app.send("POST", &format!("{path}/chunks?chunkIndex={index}&mode=fast"), audio)
    };

    assert_has(
        &put(&path, 0, &chunks[0]).json(200),
        json!({ "acked": true, "chunkBytes": chunks[0].len(), "receivedChunkIndexes": [0] }),
    );
    let early = lens.next().unwrap();
    assert_has(&early.data, json!({ "draftId": draft, "provisional": true }));
    assert!(early.event == "prompt_transcript" && early.id.is_none());
    assert_eq!(app.send("POST", &format!("{path}/peek?chunkIndex=1&peekGen=1"), &chunks[1]).status, 204);
    put(&path, 2, &chunks[2]).json(200);
    assert_eq!(start(json!({ "recoveryId": draft })), draft);
    let held = app.get(&path).json(200);
    assert_has(
        &held,
        json!({ "status": "recording", "missingChunks": [1], "chunkBytes": { "0": chunks[0].len(), "2": chunks[2].len() } }),
    );

    chunks.iter().enumerate().for_each(|(index, audio)| assert_eq!(put(&path, index, audio).status, 200));
    let finished = app.send("POST", &format!("{path}/finalize"), "").json(200);
    assert_has(
        &finished,
        json!({ "draftId": draft, "chunkCount": chunks.len(), "missingChunks": [], "degraded": false }),
    );
    assert_heard(&SENTENCES, text(&finished["text"]));
    assert_eq!(app.post(&format!("{path}/retry"), &json!({ "mode": "hq" })).json(200), finished);
    lens.until(|data| data["draftId"] == draft && data.get("provisional").is_none());
    assert!(home.list(&["turns"]).is_empty());
    assert_has(&app.see("meetings"), json!({ "meetings": [], "months": [] }));

    let quiet = format!("/api/prompt-drafts/{}", text(&start(json!({}))));
    put(&quiet, 0, &wav(&silence(2.0))).json(200);
    assert_eq!(app.send("POST", &format!("{quiet}/finalize"), "").status, 204);
    assert_eq!(put("/api/prompt-drafts/unknown", 0, &chunks[0]).json(404)["reason"], "draft_not_found");
    let tidied =
        app.post("/api/dictation/finalize", &json!({ "text": " as said ", "surface": "meeting" })).json(200);
    assert_eq!(tidied, json!({ "text": "as said", "surface": "meeting", "polished": false }));
}

#[test]
fn a_chunk_that_cannot_be_taken_is_refused_so_that_the_phone_keeps_it() {
    let home = deaf_home();
    let server = home.serve();
    let (app, audio) = (App::of(&home, &server), wav(&silence(1.0)));
    for (query, body, expected) in [
        ("chunkIndex=0", &audio[..], "missing_session_id"),
        ("sessionId=..%2Fkey&chunkIndex=0", &audio, "invalid_session_id"),
        ("sessionId=abc&chunkIndex=-1", &audio, "invalid_chunk_index"),
        ("sessionId=abc&chunkIndex=100000", &audio, "invalid_chunk_index"),
        ("sessionId=abc&chunkIndex=0", &audio[..99], "audio_too_short"),
    ] {
        assert_eq!(
            app.send("POST", &format!("/api/transcribe-stream?{query}"), body).json(400)["reason"],
            expected
        );
    }
    let pinned = |server: &str| put(&App(app.with("X-COS-Server-Instance", server)), 0, &audio);
    assert_eq!(
        pinned("00000000-0000-4000-8000-000000000000").json(409)["reason"],
        "server_instance_mismatch"
    );
    assert!(home.list(&["audit", "--kind", "meeting"]).is_empty());

    pinned(text(&app.see("models")["serverInstanceId"])).json(200);
    put(&app, 0, &audio).json(200);
    assert_eq!(put(&app, 0, &wav(&silence(2.0))).json(409)["reason"], "chunk_conflict");
    assert!(home.files_holding(SESSION).is_empty());
}

#[test]
fn a_phone_whose_old_connection_is_half_open_gets_in_at_once() {
    let home = deaf_home();
    let server = home.serve();
    let (app, audio) = (App::of(&home, &server), wav(&silence(1.0)));
    let _old_lens = app.get("/api/display-stream");
    let head = format!(
        "POST {} HTTP/1.1\r\nX-Cos-Token: {}\r\nContent-Length: {}\r\n\r\n",
        chunk_path(0),
        home.token("glasses"),
        audio.len()
    );
    let old_upload = app.start([head.as_bytes(), &audio[..1000]].concat());

    let mut lens = display::open(&app, "").0;
    put(&app, 0, &audio).json(200);
    assert_eq!(status(&app)["receivedRanges"], json!([[0, 0]]));
    app.ask("hello", json!({}));
    lens.until(|data| data["text"] == "You said: hello");
    drop(old_upload);
}

#[test]
fn without_a_recogniser_the_audio_is_kept_health_says_so_and_the_meeting_can_be_recovered() {
    let (home, chunks) = (listening_home(""), chunks());
    let hearing = std::fs::read_to_string(home.path("config.toml")).unwrap();
    home.configure(|usual| usual + "[speech]\nmodel = \"missing.bin\"\n");
    let server = home.serve();
    let app = App::of(&home, &server);
    put(&app, 0, &chunks[0]).json(200);
    assert_has(&save(&app).json(503), json!({ "reason": "local_asr_unavailable", "retryable": true }));
    assert_eq!(put(&app, 1, &chunks[1]).json(200)["fallbackReason"], "local_asr_unavailable");
    let public = stranger(&server).get("/api/health").json(200);
    assert_has(&public["features"], json!({ "whisper": false, "localFirstMeetings": true }));
    assert!(!public.to_string().contains(SESSION));
    assert_eq!(app.see("health")["unsaved_captures"]["count"], 1);
    assert_has(&app.see("meeting/orphans")["items"][0], json!({ "sessionId": SESSION, "chunkFiles": 2 }));
    let by_id = home.json(&["meeting", "list", "--unsaved"])["meeting_id"].take();
    let recover =
        |web: &Web, name: &str| web.send("POST", &format!("/api/meeting/orphans/{name}/recover"), "");
    assert_eq!(recover(&Web::of(&home, &server, "host"), text(&by_id)).json(202)["chunkFiles"], 2);
    assert_eq!(recover(&app, "unknown").json(404)["reason"], "orphan_not_found");

    server.kill();
    home.configure(|_| hearing);
    let server = home.serve();
    let app = App::of(&home, &server);
    wait_until("the meeting to be saved", || status(&app)["state"] == "saved");
    assert_has(&recover(&app, SESSION).json(200), json!({ "accepted": false, "alreadySaved": true }));
    assert_eq!(app.see("health")["features"]["whisper"], true);
}
