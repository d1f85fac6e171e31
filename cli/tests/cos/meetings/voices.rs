use cos_fixtures::{
    speech::say_in,
    voiceprint::{VOICES, model},
};

use super::*;

fn conversation(home: &Home) -> String {
    let turns = [0, 1, 0].into_iter().zip(SENTENCES);
    let samples: Vec<_> =
        turns.flat_map(|(voice, text)| [say_in(VOICES[voice], text), silence(1.2)]).flatten().collect();
    scratch_file(home, "talk.wav", &wav(&samples))
}

#[test]
fn an_enrolled_voice_is_named_and_another_can_be_renamed_without_touching_the_owners_edits() {
    let home = listening_home("voiceprints = \"voices.onnx\"\n");
    fs::write(home.path("voices.onnx"), model()).unwrap();
    let sample = scratch_file(
        &home,
        "me.wav",
        &wav(&say_in(VOICES[0], "This is how I sound when I talk about my day at work.")),
    );
    home.json(&["voice", "enroll", "Zoë", &sample]);
    assert_eq!(home.json(&["voice", "list"]), json!({ "name": "Zoë", "samples": 1 }));
    assert!(home.files_holding("Zoë").is_empty());

    let meeting = home.json(&["meeting", "import", &conversation(&home)]);
    assert_eq!(meeting["speakers"], json!(["Speaker 1", "Zoë"]), "{meeting:#}");
    let (id, first) =
        (meeting["meeting_id"].as_str().unwrap(), home.path("notes").join(meeting["path"].as_str().unwrap()));
    let edited = fs::read_to_string(&first).unwrap().replace("The launch moves.", "My own summary.");
    fs::write(&first, &edited).unwrap();
    let renamed = home.json(&["meeting", "rename", id, "Speaker 1", "Sam"]);
    assert_eq!(fs::read_to_string(first).unwrap(), edited);
    assert!(
        fs::read_to_string(home.path("notes").join(renamed["path"].as_str().unwrap()))
            .unwrap()
            .contains("**Sam:**")
    );

    assert_eq!(home.json(&["forget", "--voice", "zoë", "--yes"])["voices"], 1);
    assert!(home.list(&["voice", "list"]).is_empty());
}

#[test]
fn a_broken_voiceprint_model_turns_only_the_labels_off() {
    let home = listening_home("voiceprints = \"voices.onnx\"\n");
    fs::write(home.path("voices.onnx"), "not a model").unwrap();
    let _server = home.serve();
    let file = scratch_file(&home, "it.wav", &wav(&say(SENTENCES[1])));
    let meeting = home.json(&["meeting", "import", &file]);
    assert_heard(&SENTENCES[1..2], meeting["transcript"].as_str().unwrap());
    assert!(home.json(&["status"])["problems"].to_string().contains("voices.onnx"));
    home.run(&["voice", "enroll", "Sam", &file]).failed("voices.onnx");
}
