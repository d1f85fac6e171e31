use cos_actors::Scope;
use cos_engine::{
    limits,
    meeting::{Kind, Meeting, State},
};

use crate::rig::*;

/// Runs a server until only so many files are left.
fn sweep(rig: &Rig, left: usize) {
    rig.life(async |cos| {
        while rig.audio_files().len() > left {
            cos.problems().await;
        }
    });
}

#[test]
fn a_meeting_that_is_never_saved_shows_in_the_status_and_saves_itself() {
    let (rig, chunks) = (Rig::new(), sliced(1..9));
    let id = rig.life(async |cos| {
        let id = cos.record("it", &chunks, 0..chunks.len()).await;
        assert_eq!(
            (cos.runtime.status(&cos.host).await.unwrap().unsaved_meetings, cos.problems().await),
            (1, "".into())
        );
        id
    });
    rig.pass(3 * HOUR);
    rig.life(async |cos| {
        assert!(cos.problems().await.contains(&format!("`cos meeting recover {id}` saves it")));
        assert_eq!(cos.get(id).await.state(), State::Open);
    });
    rig.pass(HOUR);
    rig.life(async |cos| {
        let meeting = cos.when(id, Meeting::is_saved).await;
        assert_eq!((words(&meeting), meeting.receipt.unwrap().is_automatic), (spoken(1..9), true));
        assert_eq!(cos.problems().await, "");
    });
}

#[test]
fn a_command_without_a_server_leaves_other_meetings_alone() {
    let (mut rig, chunks) = (Rig::new(), sliced(1..9));
    rig.speech.is_held.send_replace(true);
    let other = rig.life(async |cos| cos.record("other", &chunks, 0..chunks.len()).await);
    rig.speech.is_held.send_replace(false);
    rig.pass(5 * HOUR);
    rig.scope = Scope::OwnWork;
    rig.life(async |cos| {
        assert!(cos.problems().await.contains(&other.to_string()));
        assert_eq!(words(&cos.save(cos.record("own", &[say([50])], [0]).await).await), ["w50"]);
        assert_eq!(
            *rig.speech.windows.lock().iter().flat_map(|it| it.1.clone()).collect::<Vec<_>>(),
            ["w50"]
        );
        assert_eq!(words(&cos.recover(other).await), spoken(1..9));
    });
}

#[test]
fn only_audio_that_is_in_a_saved_transcript_expires() {
    let rig = Rig::new();
    let [saved, dictation, unreadable, failed] = rig.life(async |cos| {
        let saved = cos.record("saved", &[say(1..3), vec![], say(5..7)], [0, 2]).await;
        let dictation = cos.begin("dictation", Kind::Dictation).await;
        cos.put(dictation, 0, &say([1]), "").await.unwrap();
        let unreadable = cos.record("unreadable", &[say([1]), vec![GARBAGE]], 0..2).await;
        for id in [saved, dictation, unreadable] {
            cos.save(id).await;
        }
        *rig.speech.fault.lock() = Some("it is down".into());
        let failed = cos.record("failed", &[say([1])], [0]).await;
        cos.save(failed).await;
        [saved, dictation, unreadable, failed]
    });
    let assert_kept = |mut ids: Vec<_>| {
        sweep(&rig, ids.len());
        let mut files = rig.audio_files();
        files.sort();
        ids.sort();
        assert_eq!(files, ids);
        rig.life(async |cos| {
            for id in ids {
                assert!(cos.get(id).await.audio_expires().is_none_or(|time| time > cos.runtime.now()));
            }
        });
    };
    rig.pass(limits::DICTATION_AUDIO_LIFETIME - HOUR);
    assert_kept(vec![saved, dictation, unreadable, failed]);
    rig.pass(HOUR);
    assert_kept(vec![saved, unreadable, failed]);
    rig.pass(365 * 24 * HOUR);
    assert_kept(vec![unreadable, failed]);

    *rig.speech.fault.lock() = None;
    rig.life(async |cos| {
        assert_eq!(words(&cos.recover(failed).await), ["w1"]);
        // Its neighbours' audio has gone, so their words stay as they are.
        cos.put(saved, 1, &say(3..5), "").await.unwrap();
        assert_eq!(words(&cos.save(saved).await), spoken(1..7));
    });
}

#[test]
fn a_polish_that_a_command_left_is_done_by_the_next_server() {
    let mut rig = Rig::hearing(ToySpeech { polishes: true, ..ToySpeech::default() });
    rig.scope = Scope::OwnWork;
    rig.life(async |cos| {
        cos.save(cos.record("it", &[say([1])], [0]).await).await;
        assert!(cos.runtime.unfinished_meetings(&cos.host, |_, _| ()).await.unwrap().is_empty());
    });
    rig.scope = Scope::Everything;
    rig.life(async |cos| {
        while !rig.speech.papers.lock().last().unwrap().text.contains("W1") {
            cos.problems().await;
        }
    });
}
