use std::time::Duration;

use cos_engine::{
    limits,
    meeting::{Kind, Meeting, Save, State},
    ports::speech::Lane,
    refusal::Refusal,
};

use crate::rig::*;

fn times(meeting: &Meeting) -> Vec<u32> {
    meeting.transcript.lines().map(|line| line.start_ms).collect()
}

/// Each seed slices a recording, and sends it out of order and with repeats, across restarts, waits and early saves.
#[test]
fn any_upload_gives_the_transcript_of_a_clean_one() {
    let seeds = std::env::var("COS_SEEDS").map_or(24, |count| count.parse().unwrap());
    for seed in 0..seeds {
        let (rig, mut dice, mut chunks) = (Rig::new(), fastrand::Rng::with_seed(seed), Vec::new());
        // The recorder restarts once, so there is a second header.
        for mut file in [say(1..16), say(16..31)] {
            while !file.is_empty() {
                let longest = if dice.bool() { 30_000 } else { 3000 };
                chunks.push(file.drain(..dice.usize(1..longest).min(file.len())).collect::<Vec<_>>());
            }
        }
        let mut order: Vec<_> = (0..chunks.len()).flat_map(|number| vec![number; dice.usize(1..3)]).collect();
        dice.shuffle(&mut order);
        for batch in order.chunks(order.len().div_ceil(4)) {
            rig.life(async |cos| {
                let id = cos.record("it", &chunks, batch.to_vec()).await;
                match dice.u8(..3) {
                    0 => drop(cos.save(id).await),
                    1 => cos.runtime.save_meeting(&cos.host, id, Save::default()).await.unwrap(),
                    _ => {}
                }
            });
            rig.pass(Duration::from_secs(dice.u64(..60)));
        }
        let meeting = rig.life(async |cos| cos.save(cos.begin("it", Kind::Meeting).await).await);
        assert_eq!(words(&meeting), spoken(1..31), "seed {seed}");
        let drift = (0..).zip(times(&meeting)).map(|(nth, time)| time.abs_diff(nth * 300));
        assert!(drift.max() <= Some(1), "seed {seed}: {:?}", times(&meeting));
        let receipt = meeting.receipt.unwrap();
        assert_eq!(
            (receipt.gaps, receipt.unreadable, receipt.duration_ms),
            (vec![], vec![], 9000),
            "seed {seed}"
        );
    }
}

#[test]
fn a_repeat_changes_nothing_and_other_bytes_are_a_conflict() {
    Rig::new().life(async |cos| {
        let id = cos.begin("it", Kind::Meeting).await;
        assert_eq!(cos.put(id, 4, &say([1]), "").await, Ok(true));
        let before = cos.get(id).await.recording;
        assert_eq!(cos.put(id, 4, &say([1]), "").await, Ok(false));
        assert_eq!(cos.put(id, 4, &say([2]), "").await, Err(Refusal::ChunkConflict(4).into()));
        assert_eq!(cos.get(id).await.recording, before);

        let (one, other) = (say([3]), say([4]));
        let raced = tokio::join!(cos.put(id, 5, &one, ""), cos.put(id, 5, &other, ""));
        assert!(raced.0.is_ok() != raced.1.is_ok(), "{raced:?}");
        assert_eq!(words(&cos.save(id).await), ["w1", if raced.0.is_ok() { "w3" } else { "w4" }]);
    });
}

#[test]
fn chunks_are_acknowledged_while_recognition_stands_still() {
    let (rig, chunks) = (Rig::new(), sliced(1..20));
    rig.speech.is_held.send_replace(true);
    rig.life(async |cos| {
        let id = cos.record("it", &chunks, (0..5).chain(7..chunks.len())).await;
        assert_eq!(cos.get(id).await.recording.runs(), [0..5, 7..chunks.len() as u32]);
    });
    assert!(rig.speech.windows.lock().is_empty());
}

#[test]
fn finished_windows_are_not_recognised_again_after_a_restart() {
    let (rig, chunks) = (Rig::new(), sliced(1..40));
    let (id, heard) = rig.life(async |cos| {
        let id = cos.record("it", &chunks, 0..20).await;
        (id, words(&cos.when(id, |it| words(it).len() > 20).await))
    });
    rig.speech.windows.lock().clear();
    rig.life(async |cos| {
        cos.send(id, &chunks, 20..chunks.len()).await;
        assert_eq!(words(&cos.save(id).await), spoken(1..40));
    });
    assert!(
        rig.speech.windows.lock().iter().all(|(_, words)| !words.iter().any(|word| heard.contains(word)))
    );
}

#[test]
fn a_save_reports_gaps_and_is_the_same_until_a_late_chunk_revises_it() {
    let (rig, chunks) = (Rig::new(), sliced(1..40));
    let (count, last) = (chunks.len() as u32, chunks.len() - 1);
    let save = Save { chunks: count, ..Save::default() };
    let first = rig.life(async |cos| {
        let id = cos.record("it", &chunks, (0..10).chain(12..last)).await;
        cos.save_as(id, save.clone()).await.unwrap()
    });
    assert_eq!(first.receipt.as_ref().unwrap().gaps, [10..12, count - 1..count]);
    let after_gap = first.transcript.lines().find(|line| line.text == "w30").unwrap();
    assert!(after_gap.start_ms.abs_diff(29 * 300) < 20, "{after_gap:?}");
    assert!(rig.speech.papers.lock().last().unwrap().text.contains("never arrived (chunks 10 to 11, 26)"));

    rig.life(async |cos| {
        assert_eq!(cos.save_as(first.id, save).await.unwrap().receipt, first.receipt);
        assert_eq!(cos.recover(first.id).await.receipt, first.receipt);
        rig.speech.windows.lock().clear();
        cos.send(first.id, &chunks, [11, last, 10]).await;
        let revised =
            cos.when(first.id, |it| it.is_saved() && it.noting.is_done() && it.filing.owed.is_none()).await;
        assert_eq!(words(&revised), spoken(1..40));
        assert_eq!(revised.receipt.map(|it| (it.revision, it.gaps)), Some((2, vec![])));
    });
    assert!(!rig.speech.windows.lock().iter().any(|(_, words)| words.contains(&"w1".into())));
    assert_eq!(rig.model.prompts.lock().len(), 2, "the notes are taken once for each revision");
    assert!(!rig.speech.papers.lock().last().unwrap().text.contains("never arrived"));
}

#[test]
fn the_live_transcript_goes_on_past_a_gap_that_stays() {
    let (rig, chunks) = (Rig::new(), sliced(1..40));
    let id = rig.life(async |cos| cos.record("it", &chunks, (0..5).chain(6..chunks.len())).await);
    rig.pass(limits::GAP_PATIENCE);
    rig.life(async |cos| {
        assert_eq!(cos.when(id, |it| words(it).contains(&"w30".into())).await.state(), State::Open);
    });
}

#[test]
fn a_chunk_that_is_no_audio_is_named_and_costs_only_itself() {
    Rig::new().life(async |cos| {
        let id = cos.record("it", &[say(1..3), vec![HEADER, GARBAGE], say(3..5)], 0..3).await;
        let meeting = cos.save(id).await;
        assert_eq!((meeting.state(), words(&meeting)), (State::Saved, spoken(1..5)));
        assert_eq!(times(&meeting), [0, 300, 1200, 1500]);
        assert!(
            meeting.problems(cos.runtime.now())[0]
                .contains("cannot be decoded, and are kept (1): it is no audio")
        );

        let id = cos.record("nothing but", &[vec![GARBAGE]], [0]).await;
        assert_eq!(cos.save(id).await.state(), State::Failed);
    });
}

#[test]
fn a_recogniser_that_is_down_is_tried_again_and_shows_in_the_status() {
    let (rig, chunks) = (Rig::new(), sliced(1..9));
    *rig.speech.fault.lock() = Some("the model could not be downloaded".into());
    rig.life(async |cos| {
        let id = cos.record("it", &chunks, 0..chunks.len()).await;
        assert_eq!(cos.save(id).await.state(), State::Failed);
        assert!(cos.problems().await.contains("could not be transcribed: the model could not be downloaded"));
        *rig.speech.fault.lock() = None;
        assert_eq!(words(&cos.when(id, Meeting::is_saved).await), spoken(1..9));
        assert_eq!(cos.problems().await, "");
    });
}

#[test]
fn the_polish_comes_after_the_save_and_keeps_the_receipt() {
    let (rig, chunks) = (Rig::hearing(ToySpeech { polishes: true, ..ToySpeech::default() }), sliced(1..20));
    rig.life(async |cos| {
        let id = cos.record("it", &chunks, 0..chunks.len()).await;
        let saved = cos.save(id).await;
        let polished =
            cos.when(id, |it| it.transcript.first_unpolished().is_none() && it.filing.owed.is_none()).await;
        assert_eq!(
            words(&polished),
            spoken(1..20).iter().map(|word| word.to_uppercase()).collect::<Vec<_>>()
        );
        assert_eq!((times(&polished), &polished.receipt), (times(&saved), &saved.receipt));
        assert_eq!(polished.transcript.models(), ["toy-large"].into());
    });
    assert!(rig.speech.windows.lock().is_sorted_by_key(|(lane, _)| *lane == Lane::Polish));
    assert!(rig.speech.papers.lock().last().unwrap().text.contains("W19"));
}

#[test]
fn what_is_past_a_limit_is_refused() {
    Rig::new().life(async |cos| {
        let id = cos.begin("it", Kind::Meeting).await;
        let refusal =
            async |number, audio: &[u8]| cos.put(id, number, audio, "").await.unwrap_err().to_string();
        assert!(refusal(0, &[]).await.contains("empty"));
        assert!(refusal(0, &vec![0; limits::CHUNK_BYTES + 1]).await.contains("25 MiB"));
        assert!(refusal(limits::MEETING_CHUNKS, &[0]).await.contains("100000"));
        assert!(refusal(u32::MAX, &[0]).await.contains("100000"));
        assert_eq!(cos.save_as(id, Save::default()).await.unwrap_err(), Refusal::NothingToSave(id).into());
    });
}

#[test]
fn a_save_does_not_wait_for_a_recording_that_goes_on() {
    let (rig, chunks) = (Rig::new(), sliced(1..20));
    rig.speech.is_held.send_replace(true);
    let id = rig.life(async |cos| {
        let id = cos.record("it", &chunks, 0..3).await;
        let going_on = async {
            cos.when(id, |it| it.state() == State::Saving).await;
            cos.send(id, &chunks, 3..chunks.len()).await;
        };
        assert_eq!(tokio::join!(cos.save(id), going_on).0.state(), State::Open);
        id
    });
    rig.speech.is_held.send_replace(false);
    rig.pass(limits::IDLE_AFTER_LATE_CHUNK);
    assert_eq!(words(&rig.life(async |cos| cos.when(id, Meeting::is_saved).await)), spoken(1..20));
}

#[test]
fn a_client_that_records_on_after_a_save_costs_few_revisions_and_silence_costs_no_notes() {
    let rig = Rig::new();
    let id = rig.life(async |cos| cos.save(cos.record("it", &[say([1])], [0]).await).await.id);
    for minute in 1..6 {
        rig.life(async |cos| cos.put(id, minute, &say([0]), "").await.unwrap());
        rig.pass(Duration::from_secs(60));
        rig.life(async |cos| cos.when(id, move |it| it.is_saved() == (minute == 1)).await);
    }
    let meeting = rig.life(async |cos| cos.save(id).await);
    assert_eq!((meeting.receipt.unwrap().revision, rig.model.prompts.lock().len()), (3, 1));
}

#[test]
fn sound_that_never_came_out_of_its_chunk_is_reported_and_kept() {
    let broken = |mark, words| [say(words), vec![mark, 9, 9]].concat();
    let cases = [
        (vec![broken(DAMAGE, 1..3), say(3..4)], spoken(1..4), 0),
        (vec![broken(HOLD, 1..3), say(3..4)], spoken(1..4), 0),
        (vec![say(1..3), broken(HOLD, 3..9), vec![9]], spoken(1..9), 2),
        (vec![broken(HOLD, 0..0)], vec![], 0),
    ];
    for (chunks, heard, flawed) in cases {
        Rig::new().life(async |cos| {
            let meeting = cos.save(cos.record("it", &chunks, 0..chunks.len()).await).await;
            assert_eq!((words(&meeting), meeting.audio_expires()), (heard.clone(), None));
            assert_eq!(meeting.receipt.unwrap().unreadable.first(), Some(&(flawed..flawed + 1)));
            assert_eq!(cos.problems().await.contains("has no transcript"), heard.is_empty());
        });
    }
}
