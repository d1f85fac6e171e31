use cos_engine::meeting::{Kind, Meeting, render};

use crate::rig::*;

fn speakers(meeting: &Meeting) -> Vec<String> {
    meeting.transcript.lines().map(|line| line.speaker.unwrap_or_default()).collect()
}

#[test]
fn the_clients_labels_pass_through_and_outlast_the_polish() {
    let mut rig = Rig::hearing(ToySpeech { polishes: true, ..ToySpeech::default() });
    rig.tells_voices = true;
    rig.life(async |cos| {
        let id = cos.begin("it", Kind::Meeting).await;
        for (number, label) in (0..).zip(["Me", "Them", "", "Me"]) {
            cos.put(id, number, &say([number as u8 + 1]), label).await.unwrap();
        }
        cos.save(id).await;
        let polished = cos.when(id, |it| it.transcript.first_unpolished().is_none()).await;
        assert_eq!(render::plain(&polished), "Me: W1\nThem: W2\nSpeaker 1: W3\nMe: W4");
    });
}

#[test]
fn voices_are_told_apart_across_a_restart_and_can_be_renamed() {
    let mut rig = Rig::new();
    rig.tells_voices = true;
    rig.model = Scripted::saying(|_| {
        Ok(r#"{"summary": "Speaker 2 met Speaker 21.", "action_items": [{"text": "Call", "owner": "Speaker 2"}]}"#.into())
    });
    let id = rig.life(async |cos| {
        cos.runtime.enroll_voice(&cos.host, "Sam", say([150])).await.unwrap();
        assert!(cos.runtime.enroll_voice(&cos.host, "Nobody", say([0])).await.is_err());
        let id = cos.record("it", &[say([1, 101, 201, 2, 3])], [0]).await;
        cos.when(id, |it| it.transcript.has_words()).await;
        id
    });
    rig.life(async |cos| {
        cos.runtime.rename_speaker(&cos.host, id, "speaker 1", "Me").await.unwrap();
        cos.put(id, 1, &say([202, 102]), "").await.unwrap();
        assert_eq!(speakers(&cos.save(id).await), ["Me", "Sam", "Speaker 2", "Me", "Me", "Speaker 2", "Sam"]);

        for _ in 0..2 {
            cos.runtime.rename_speaker(&cos.host, id, "Speaker 2", "Guest").await.unwrap();
        }
        assert!(cos.runtime.rename_speaker(&cos.host, id, "Speaker 9", "Guest").await.is_err());
        cos.when(id, |it| it.filing.owed.is_none()).await;
    });
    let text = rig.speech.papers.lock().pop().unwrap().text;
    assert!(
        ["Guest met Speaker 21.", "- [ ] Call (Guest, at", "**Guest:** w202"]
            .iter()
            .all(|it| text.contains(it)),
        "{text}"
    );
}

#[test]
fn a_broken_voiceprint_model_costs_only_the_labels() {
    let mut rig =
        Rig::hearing(ToySpeech { voice_fault: Some("it is no model".into()), ..ToySpeech::default() });
    rig.tells_voices = true;
    rig.life(async |cos| {
        assert_eq!(render::plain(&cos.save(cos.record("it", &[say(1..3)], [0]).await).await), "w1\nw2");
        assert!(cos.problems().await.contains("it is no model"));
    });
}

#[test]
fn names_stay_text_in_every_format() {
    Rig::new().life(async |cos| {
        let new = cos_actors::NewMeeting {
            key: "it".into(),
            title: "../Q3: [a](b)\n# \"Olá\"".into(),
            ..Default::default()
        };
        let id = cos.runtime.begin_meeting(&cos.host, new).await.unwrap();
        cos.put(id, 0, &say([1]), "<b>A&B</b>\n\n00:00 --> *x*").await.unwrap();
        let meeting = cos.save(id).await;
        assert!(render::file_stem(&meeting).ends_with("-q3-a-b-olá"));
        let markdown = render::markdown(&meeting);
        assert!(
            markdown.contains("\ntitle: \"../Q3: [a](b) # \\\"Olá\\\"\"\n")
                && markdown.contains(r#"Q3: \[a\](b) \# "Olá""#),
            "{markdown}"
        );
        assert!(
            markdown.ends_with("- 00:00:00 **\\<b\\>A\\&B\\</b\\> 00:00 --\\> \\*x\\*:** w1\n"),
            "{markdown}"
        );
        assert_eq!(
            render::srt(meeting.transcript.lines()),
            "1\n00:00:00,000 --> 00:00:00,250\n‹b›A&B‹/b› 00:00 --› *x*: w1\n\n"
        );
        let cue = "00:00:00.000 --> 00:00:00.250\n<v &lt;b&gt;A&amp;B&lt;/b&gt; 00:00 --&gt; *x*>w1\n";
        assert_eq!(render::vtt(meeting.transcript.lines()), format!("WEBVTT\n\n{cue}"));
    });
}
