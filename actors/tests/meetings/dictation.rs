use cos_actors::TurnQuery;
use cos_engine::{
    meeting::{Kind, Save},
    refusal::Refusal,
    turn::Origin,
};

use crate::rig::*;

fn submit(chunks: usize) -> Save {
    Save { chunks: chunks as u32, submit: true, ..Save::default() }
}

async fn turns(cos: &Life) -> Vec<(Origin, String)> {
    let turns = cos.runtime.turns(&cos.host, TurnQuery::default()).await.unwrap().turns.into_iter();
    turns.map(|turn| turn.accepted.unwrap()).map(|it| (it.origin, it.request.unwrap().text.clone())).collect()
}

#[test]
fn a_dictation_becomes_one_turn_whatever_is_repeated_or_cut_off() {
    let (rig, chunks) = (Rig::new(), sliced(1..9));
    rig.speech.is_held.send_replace(true);
    let id = rig.life(async |cos| {
        let id = cos.begin("it", Kind::Dictation).await;
        cos.send(id, &chunks, (0..chunks.len()).rev()).await;
        cos.runtime.save_meeting(&cos.host, id, submit(chunks.len())).await.unwrap();
        id
    });
    rig.speech.is_held.send_replace(false);
    let turn = rig.life(async |cos| cos.when(id, |it| it.turn.is_some()).await.turn);
    rig.life(async |cos| {
        assert_eq!(cos.save_as(id, submit(chunks.len())).await.unwrap().turn, turn);
        cos.put(id, chunks.len() as u32, &say([99]), "").await.unwrap();
        assert_eq!(cos.save_as(id, submit(0)).await.unwrap().turn, turn);
        assert_eq!(turns(cos).await, [(Origin::Voice, spoken(1..9).join(" "))]);
    });
    assert!(rig.speech.papers.lock().is_empty());
}

#[test]
fn a_dictation_that_is_not_whole_or_not_sent_becomes_no_turn() {
    let (rig, chunks) = (Rig::new(), sliced(1..9));
    let left = rig.life(async |cos| {
        let left = cos.begin("left", Kind::Dictation).await;
        cos.send(left, &chunks, 0..chunks.len() - 1).await;
        let lacking = Refusal::DictationHasGaps((chunks.len() - 1).to_string());
        assert_eq!(cos.save_as(left, submit(chunks.len())).await.unwrap_err(), lacking.into());

        for (audio, cause) in [
            (vec![HEADER, 0, 0], "no speech was heard"),
            ([say([1]), vec![DAMAGE]].concat(), "cannot be decoded"),
        ] {
            let id = cos.begin(cause, Kind::Dictation).await;
            cos.put(id, 0, &audio, "").await.unwrap();
            assert!(cos.save_as(id, submit(1)).await.unwrap().problems(cos.runtime.now())[0].contains(cause));
        }
        left
    });
    rig.pass(71 * HOUR);
    rig.life(async |cos| {
        cos.when(left, |it| it.is_saved()).await;
        assert_eq!(turns(cos).await, []);
        cos.send(left, &chunks, [chunks.len() - 1]).await;
        cos.save_as(left, submit(chunks.len())).await.unwrap();
        assert_eq!(turns(cos).await, [(Origin::Voice, spoken(1..9).join(" "))]);
    });
}
