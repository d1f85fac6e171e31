use cos_engine::{
    meeting::{Job, Meeting, State},
    policy::Allowance,
    ports::model::{ModelError, ModelFault},
};
use serde_json::json;

use crate::rig::*;

const PLANTED: [u8; 3] = [201, 202, 203];
const WORDS: u32 = 1500;

/// Its transcript is five times the model's window.
fn long_meeting() -> Vec<Vec<u8>> {
    let planted =
        |nth| [0, WORDS / 2, WORDS - 1].iter().position(|at| *at == nth).map(|which| PLANTED[which]);
    vec![say((0..WORDS).map(|nth| planted(nth).unwrap_or((nth % 200) as u8 + 1)))]
}

/// Makes an action item of each planted word that it is shown.
fn diligent(text: &str) -> Result<String, ModelError> {
    let rows: Vec<_> = text.lines().filter_map(|row| row.split_once(". w")).collect();
    if rows.is_empty() {
        return Ok("All of it.".into());
    }
    let planted = rows.iter().filter(|(_, word)| PLANTED.contains(&word.parse().unwrap()));
    let actions: Vec<_> =
        planted.map(|(line, word)| json!({ "text": format!("Do {word}"), "owner": "Sam", "due": "2027-02-01", "line": line })).collect();
    Ok(format!(
        "Here {{they}} are:\n```json\n{}\n```",
        json!({ "summary": "A part. ".repeat(40), "action_items": actions })
    ))
}

fn assert_noted(meeting: &Meeting) {
    let notes = meeting.noting.notes.as_ref().unwrap();
    let actions: Vec<_> = notes.actions.iter().map(|it| (&*it.text, (it.at_ms + 1) / 300)).collect();
    assert_eq!(
        (&*notes.summary, actions),
        ("All of it.", vec![("Do 201", 0), ("Do 202", WORDS / 2), ("Do 203", WORDS - 1)])
    );
}

#[test]
fn a_transcript_far_longer_than_the_window_loses_no_action_item() {
    let mut rig = Rig::new();
    rig.model = Scripted::saying(diligent);
    assert_noted(&rig.life(async |cos| cos.save(cos.record("it", &long_meeting(), [0]).await).await));

    let prompts = rig.model.prompts.lock();
    let tokens = prompts
        .iter()
        .map(|it| (it.system.len() + last_text(it).len()) as u32 / 2 + it.parameters.max_output_tokens);
    assert!(tokens.clone().max().unwrap() <= CONTEXT_TOKENS && tokens.sum::<u32>() > 5 * CONTEXT_TOKENS);
    assert!(prompts.iter().all(|it| it.tools.is_empty() && it.system.contains("<outside>")));
    assert!(
        rig.speech
            .papers
            .lock()
            .last()
            .unwrap()
            .text
            .contains("- [ ] Do 202 (Sam, due 2027-02-01, at 00:03:4")
    );
}

#[test]
fn a_part_that_is_too_long_after_all_is_halved() {
    let mut rig = Rig::new();
    rig.model = Scripted::saying(|text| match text.len() {
        ..700 => diligent(text),
        _ => Err(ModelError::new(ModelFault::ContextOverflow, "too long")),
    });
    assert_noted(&rig.life(async |cos| cos.save(cos.record("it", &long_meeting(), [0]).await).await));
}

#[test]
fn without_a_model_the_transcript_is_saved_and_finished_parts_are_not_asked_again() {
    let mut rig = Rig::new();
    rig.model = Scripted::saying(|text| match text.contains("w202") {
        true => Err(ModelError::new(ModelFault::BadKey, "the key was refused")),
        false => diligent(text),
    });
    let id = rig.life(async |cos| {
        let meeting = cos.save(cos.record("it", &long_meeting(), [0]).await).await;
        assert_eq!((meeting.state(), words(&meeting).len() as u32), (State::Saved, WORDS));
        assert!(
            meeting.filing.path.is_some()
                && meeting.noting.notes.is_none()
                && !meeting.is_owed(Job::TakeNotes)
        );
        assert!(
            meeting.problems(cos.runtime.now())[0].contains("could not get its notes: the key was refused")
        );
        meeting.id
    });
    rig.model = Scripted::saying(diligent);
    assert_noted(&rig.life(async |cos| cos.recover(id).await));
    assert!(!rig.model.prompts.lock().iter().any(|it| last_text(it).contains("w201")));
}

#[test]
fn a_model_that_only_chats_is_given_up_on_and_nothing_is_invented() {
    let mut rig = Rig::new();
    rig.model = Scripted::saying(|_| Ok("What a lovely meeting!".into()));
    let meeting = rig.life(async |cos| cos.save(cos.record("it", &[say(1..4)], [0]).await).await);
    assert_eq!((meeting.noting.notes, rig.model.prompts.lock().len()), (None, 2));
}

#[test]
fn an_item_that_names_no_real_line_points_to_the_likeliest() {
    let mut rig = Rig::new();
    let reply = json!({ "summary": "", "decisions": ["Use w102", { "text": "w103!", "line": 99 }, {}], "open_questions": null });
    rig.model = Scripted::saying(move |_| Ok(reply.to_string()));
    let meeting = rig.life(async |cos| cos.save(cos.record("it", &[say(101..104)], [0]).await).await);
    assert_eq!(
        meeting.noting.notes.unwrap().decisions.iter().map(|it| it.at_ms).collect::<Vec<_>>(),
        [300, 600]
    );
}

#[test]
fn silence_is_not_shown_to_the_model() {
    let rig = Rig::new();
    let meeting = rig.life(async |cos| cos.save(cos.record("it", &[say([0; 20])], [0]).await).await);
    assert_eq!(
        (meeting.state(), meeting.noting.notes, rig.model.prompts.lock().len()),
        (State::Saved, None, 0)
    );
}

#[test]
fn notes_count_against_the_days_budget() {
    let mut rig = Rig::new();
    rig.model = Scripted::saying(diligent);
    rig.policy.budgets.day = Allowance { tokens: Some(1500), cost_micros: None };
    rig.life(async |cos| {
        let meeting = cos.save(cos.record("it", &long_meeting(), [0]).await).await;
        assert!(meeting.problems(cos.runtime.now())[0].contains("budgets.day"));
    });
    assert!(rig.model.prompts.lock().len() <= 3);
}
