use std::{fs, process::Command};

use base64::{Engine, prelude::BASE64_STANDARD};
use image::{ImageFormat, RgbImage};
use serde_json::{Value, json};

use super::{ask_about, flag, id, last_request};
use crate::harness::*;

fn saved(home: &Home, id: &str, size: &str) -> RgbImage {
    let name = format!("saved-{size}");
    home.json(&["attachment", id, "--size", size, "-o", &name]);
    image::load_from_memory(&fs::read(home.scratch().join(name)).unwrap()).unwrap().into_rgb8()
}

#[test]
fn a_photo_is_turned_upright_and_a_model_that_cannot_see_is_told_so() {
    let (home, mut photo) = (home(), flag(ImageFormat::Jpeg));
    let turned_right =
        b"\xff\xe1\0\x22Exif\0\0MM\0*\0\0\0\x08\0\x01\x01\x12\0\x03\0\0\0\x01\0\x06\0\0\0\0\0\0";
    photo.splice(2..2, *turned_right);
    let turn = ask_about(&home, "IMG_1.JPG", photo, "What is this?");
    assert!(last_request(&home).last_user_text().contains("This model cannot see images"));
    assert!(!last_request(&home).body.to_string().contains("base64"));

    let upright = saved(&home, id(&turn), "phone");
    assert_eq!(upright.dimensions(), (20, 40));
    assert!(upright.get_pixel(10, 5)[0] > 200 && upright.get_pixel(10, 35)[2] > 200, "red is on top");
    assert_eq!(saved(&home, id(&turn), "lens").dimensions(), (288, 144));
}

#[test]
fn a_model_that_sees_gets_the_photo_in_this_turn_and_the_next_and_in_a_replay() {
    let home = home();
    home.configure(|usual| usual + "images = true\n");
    let turn = ask_about(&home, "flag.png", flag(ImageFormat::Png), "Whose is it?");
    home.json(&["attachment", id(&turn), "-o", "kept.jpg"]);
    let kept = BASE64_STANDARD.encode(fs::read(home.scratch().join("kept.jpg")).unwrap());
    home.ask("And its colours?");
    home.run(&["replay", "--turn", "1", "--model", "test/stand-in"]).succeeded();

    let bodies = Vec::from_iter(home.model.requests().iter().map(|request| request.body.to_string()));
    assert_eq!((bodies.len(), &bodies[0]), (3, &bodies[2]));
    for body in bodies {
        assert!(
            body.matches(&format!("data:image/jpeg;base64,{kept}")).count() == 1
                && !body.contains("cannot see images")
        );
    }
}

#[test]
fn a_picture_of_too_many_pixels_is_refused_before_it_is_unpacked() {
    let (home, mut photo) = (home(), flag(ImageFormat::Jpeg));
    let frame = photo.windows(2).position(|bytes| bytes == b"\xff\xc0").unwrap();
    photo[frame + 5..frame + 9].copy_from_slice(&[0x3a, 0x98, 0x3a, 0x98]);
    fs::write(home.scratch().join("bomb.jpg"), photo).unwrap();
    home.run(&["ask", "--attach", "bomb.jpg", "Well?"]).failed("15000 by 15000, over 120 megapixels");
}

#[test]
fn a_tools_picture_comes_with_the_reply_and_stays_out_of_the_prompt() {
    let home = home();
    home.configure(|usual| usual.replace("hang = \"draft\"", "answer = \"read\""));
    let picture = json!({ "type": "image", "mimeType": "image/png", "data": BASE64_STANDARD.encode(flag(ImageFormat::Png)) });
    let turn = home.ask(&format!("call phone_answer {}", json!({ "content": [picture] })));
    assert_eq!(
        (&turn["attachments"][0]["kind"], &turn["attachments"][0]["size"]),
        (&json!("visual"), &json!([40, 20]))
    );
    assert!(last_request(&home).tool_results()[0].contains("[A picture, which you cannot see."));
    assert_eq!(saved(&home, id(&turn), "thumb").dimensions(), (40, 20));
    home.json(&["forget", "--yes", "--turn", turn_id(&turn)]);
    assert!(home.files("attachments").is_empty());
}

#[test]
fn the_openai_face_takes_an_image_part() {
    let home = home();
    let server = home.serve();
    let url = format!("data:image/png;base64,{}", BASE64_STANDARD.encode(flag(ImageFormat::Png)));
    let content = json!([{ "type": "text", "text": "Whose flag?" }, { "type": "image_url", "image_url": { "url": url } }]);
    let chat: Value = json!({ "model": "cos", "messages": [{ "role": "user", "content": content }] });
    Web::local(&server).post("/v1/chat/completions", &chat).json(200);
    assert_eq!(home.json(&["turn", "1"])["attachments"][0]["kind"], "photo");
}

#[test]
fn without_ffmpeg_a_video_is_refused_in_so_many_words() {
    let mut home = home();
    home.set_variable("PATH", home.scratch().to_owned());
    fs::write(home.scratch().join("clip.mp4"), b"\0\0\0\x18ftypisom\0\0\0\0").unwrap();
    home.run(&["ask", "--attach", "clip.mp4", "Well?"]).failed("needs ffmpeg; install it");
}

#[test]
#[ignore = "needs ffmpeg in /usr/bin"]
fn a_video_becomes_four_stills() {
    let home = home();
    for name in ["clip.mp4", "clip.mkv"] {
        let source = [
            "-loglevel",
            "error",
            "-f",
            "lavfi",
            "-i",
            "testsrc=duration=2:size=64x48:rate=5",
            "-c:v",
            "mpeg4",
        ];
        assert!(
            Command::new("/usr/bin/ffmpeg")
                .args(source)
                .arg(home.scratch().join(name))
                .status()
                .unwrap()
                .success()
        );
        let turn = home.json(&["ask", "--attach", name, "What happens?"]);
        assert_eq!(
            (&turn["attachments"][0]["pictures"], &turn["attachments"][0]["size"]),
            (&json!(4), &json!([64, 48]))
        );
        assert!(last_request(&home).last_user_text().contains("a video of 2 s, as 4 evenly spaced stills"));
    }
}
