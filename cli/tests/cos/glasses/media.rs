use base64::{Engine, prelude::BASE64_STANDARD};
use image::ImageFormat;
use serde_json::json;

use super::{App, assert_has, text};
use crate::{attachments::flag, harness::*};

#[test]
fn an_upload_goes_on_after_a_kill_and_its_query_needs_no_words() {
    let home = home();
    let server = home.serve();
    let app = App::of(&home, &server);
    let begun = app
        .with("X-Cos-Filename", "caf%C3%A9%20a+b.md")
        .post("/api/media/upload/init", &json!({ "totalBytes": 11 }));
    let path = format!("/api/media/upload/{}", text(&begun.json(200)["uploadId"]));
    let put = |app: &App, nth: u32, bytes: &str| app.send("PUT", &format!("{path}/{nth}"), bytes);
    assert_has(&put(&app, 0, "hello").json(200), json!({ "receivedBytes": 5, "nextIndex": 1 }));
    server.kill();

    let server = home.serve();
    let app = App::of(&home, &server);
    let finalize = || app.send("POST", &format!("{path}/finalize"), "");
    assert_has(&app.get(&path).json(200), json!({ "receivedBytes": 5, "nextIndex": 1, "totalBytes": 11 }));
    assert_has(
        &finalize().json(400),
        json!({ "error": "incomplete_upload", "receivedBytes": 5, "totalBytes": 11 }),
    );
    for (nth, bytes) in [(2, "!"), (0, "HELLO")] {
        assert_has(
            &put(&app, nth, bytes).json(409),
            json!({ "error": "chunk_out_of_order", "expectedIndex": 1 }),
        );
    }
    put(&app, 0, "hello").json(200);
    put(&app, 1, " wide world").json(400);
    put(&app, 1, " world").json(200);
    let reference = finalize().json(200)["attachment"].take();
    assert_has(
        &reference,
        json!({ "kind": "user_document", "mime": "text/markdown", "label": "café a+b.md" }),
    );
    assert_eq!(finalize().json(200)["attachment"], reference);

    let job = app.ask("", json!({ "attachmentIds": [reference["id"]], "attachmentRefs": [reference] }));
    assert!(text(&job["response"]).contains("hello world"), "{job}");
    assert_eq!(job["attachments"], json!([reference]));
    assert_eq!(app.see("sessions/today/all-messages")["messages"][0]["attachments"], job["attachments"]);
    app.post("/api/media/release", &json!({ "ids": [reference["id"]] })).json(200);
    assert_eq!(app.get(&format!("/api/media/{}/content", text(&reference["id"]))).bytes(), b"hello world");
}

#[test]
fn a_photo_comes_in_three_sizes_until_it_is_released() {
    let home = home();
    let server = home.serve();
    let app = App::of(&home, &server);
    let images = json!({ "images": [{ "data": BASE64_STANDARD.encode(flag(ImageFormat::Png)) }] });
    let photo = app.post("/api/media", &images).json(200)["attachments"][0].take();
    assert_has(&photo, json!({ "kind": "user_photo", "mime": "image/jpeg", "width": 40, "height": 20 }));
    let (path, ids) = (format!("/api/media/{}", text(&photo["id"])), json!({ "ids": [photo["id"]] }));
    for (variant, format, width) in
        [("phone", ImageFormat::Jpeg, 40), ("thumb", ImageFormat::Jpeg, 40), ("g2", ImageFormat::Png, 288)]
    {
        let bytes = app.get(&format!("{path}/content?variant={variant}")).bytes();
        assert_eq!(image::load_from_memory_with_format(&bytes, format).unwrap().width(), width);
    }
    app.post("/api/media/reserve", &ids).json(200);
    app.post("/api/media/release", &ids).json(200);
    app.get(&path).json(404);
    app.post("/api/media/reserve", &ids).json(404);
}
