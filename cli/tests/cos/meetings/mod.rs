//! Meetings through the real binary, with real Whisper on synthesised speech.

mod import;
mod outages;
#[cfg(target_os = "linux")]
mod record;
mod voices;

use std::{fs, sync::OnceLock};

use cos_fixtures::speech::{MODEL, hub_variables};
pub use cos_fixtures::speech::{say, silence, wav, word_error_rate};
use cos_proto::v1::{self, meetings_client::MeetingsClient};
use serde_json::json;
use tonic::Status;

use crate::harness::*;

pub const SENTENCES: [&str; 3] = [
    "Good morning everyone, and welcome to the weekly meeting.",
    "We decided to move the launch to the end of the month.",
    "Please send the new budget to the whole team before Friday.",
];
/// The synthesised voice is harder to hear than a person's.
const TOLERATED_ERRORS: f64 = 0.2;

pub fn speech() -> Vec<i16> {
    SENTENCES.iter().flat_map(|sentence| [say(sentence), silence(0.8)]).flatten().collect()
}

#[track_caller]
pub fn assert_heard(said: &[&str], heard: &str) {
    assert!(word_error_rate(&said.join(" "), heard) <= TOLERATED_ERRORS, "{heard:?}");
}

/// Its model takes notes, and otherwise obeys. `speech` has further keys of `[speech]`.
pub fn listening_home(speech: &str) -> Home {
    static DOWNLOADED: OnceLock<()> = OnceLock::new();
    let new_home = || {
        let mut home = home_with(|request| {
            match request.last_user_text().lines().find(|line| line.contains("budget")) {
                Some(line) if request.system_text().contains("notes of a meeting") => {
                    let action = json!({ "text": "Send the budget", "owner": "Sam", "due": "2027-02-05", "line": line.split('.').next() });
                    Reply::text(
                        &json!({ "summary": "The launch moves.", "action_items": [action] }).to_string(),
                    )
                }
                _ => obey(request),
            }
        });
        hub_variables().into_iter().for_each(|(name, value)| home.set_variable(&name, value));
        home.configure(|usual| format!("{usual}[speech]\nmodel = \"{MODEL}\"\nlanguage = \"en\"\n{speech}"));
        home
    };
    // No test's patience is spent on the download.
    DOWNLOADED.get_or_init(|| {
        let home = new_home();
        let mut import =
            home.start(&["meeting", "import", &scratch_file(&home, "first.wav", &wav(&say("Hello.")))]);
        while import.is_running() {
            std::thread::sleep(std::time::Duration::from_millis(50));
        }
        import.wait().succeeded();
    });
    new_home()
}

/// Its speech model is not there.
pub fn deaf_home() -> Home {
    let home = home();
    home.configure(|usual| usual + "[speech]\nmodel = \"missing.bin\"\n");
    home
}

pub fn scratch_file(home: &Home, name: &str, bytes: &[u8]) -> String {
    let path = home.scratch().join(name);
    fs::write(&path, bytes).unwrap();
    path.to_str().unwrap().into()
}

pub async fn begin(api: &Api, key: &str) -> v1::Meeting {
    let request = v1::BeginMeetingRequest { key: key.into(), ..Default::default() };
    MeetingsClient::new(api.link()).begin(request).await.unwrap().into_inner()
}

pub async fn put(api: &Api, meeting: &v1::Meeting, number: usize, audio: &[u8]) -> Result<bool, Status> {
    let (meeting_id, number) = (meeting.meeting_id.clone(), number as u32);
    let request = v1::PutChunkRequest { meeting_id, number, audio: audio.into(), speaker: String::new() };
    Ok(MeetingsClient::new(api.link()).put_chunk(request).await?.into_inner().is_new)
}

pub async fn save(api: &Api, meeting: &v1::Meeting, chunks: usize) -> v1::Meeting {
    let request = v1::SaveMeetingRequest {
        meeting_id: meeting.meeting_id.clone(),
        chunks: chunks as u32,
        ..Default::default()
    };
    MeetingsClient::new(api.link()).save(request).await.unwrap().into_inner()
}

pub fn held(meeting: &v1::Meeting) -> Vec<usize> {
    meeting.held.iter().flat_map(|range| range.first as usize..=range.last as usize).collect()
}
