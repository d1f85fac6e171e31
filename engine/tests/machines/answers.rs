use cos_engine::{
    broker::{Answer, Broker, Concern, Reply},
    prompt::QUESTION_TOOL,
    refusal::Refusal,
    turn::Status,
};
use cos_simulator::{
    Request,
    world::{SECRET, SEND_SMS},
};

use crate::script::Script;

const TO_ANN: &str = r#"{"to":"ann@home"}"#;
const TO_EVE: &str = r#"{"to":"eve@away"}"#;

#[test]
fn an_edit_runs_in_place_of_the_original_over_a_restart_and_the_model_is_told() {
    let (mut cos, _) = Script::calling(&[(SEND_SMS, TO_EVE)]);
    let question = cos.question();
    cos.owner_halts();
    cos.owner_edits(r#"{ "to": "ann@home" }"#).unwrap();
    cos.owner_sends(Request::Answer(question, Answer::Approve)).unwrap();
    cos.process_dies();
    cos.host_resumes();
    assert_eq!(cos.running_arguments(), [TO_ANN]);
    cos.tool_reports("Sent.");

    assert_eq!(cos.results_in_prompt(), [format!("The owner changed the arguments to {TO_ANN}\nSent.")]);
    assert_eq!(cos.rig.witness.calls_of(SEND_SMS), 1);
}

#[test]
fn an_edit_that_cannot_be_used_leaves_the_gate_open() {
    let (mut cos, turn) = Script::calling(&[(SEND_SMS, TO_EVE)]);
    for edit in ["[]", r#"{"to":5}"#, &format!(r#"{{"text":"{SECRET}"}}"#)] {
        assert!(matches!(cos.owner_edits(edit), Err(Refusal::BadEdit(_))), "{edit}");
    }
    assert_eq!(cos.receipts(turn), [Status::Waiting]);
}

#[test]
fn a_repeated_answer_replays_and_a_different_one_is_told_who_answered_first() {
    let (mut cos, turn) = Script::calling(&[(SEND_SMS, TO_EVE)]);
    cos.owner_edits(TO_ANN).unwrap();
    cos.turn_finishes();
    cos.process_dies();
    let gate = Broker::gate_at(&cos.rig.log, cos.broker().approvals[0]).unwrap().unwrap();
    let digest = cos.turn(turn).calls[0].action().unwrap().digest;
    let outcome = |answer, edit| Reply { answer, text: None, edit }.outcome(gate.clone());

    assert_eq!(outcome(Answer::Approve, Some((digest, TO_ANN.into()))), Ok(gate.clone()));
    for different in [Answer::Approve, Answer::Deny] {
        let how = "host approved it, with edited arguments".into();
        assert_eq!(outcome(different, None), Err(Refusal::GateClosed { gate: gate.id, how }));
    }
}

#[test]
fn a_question_waits_over_a_restart_and_takes_only_words_or_a_denial() {
    let (mut cos, turn) = Script::calling(&[(QUESTION_TOOL.as_str(), r#"{"question":"Why?"}"#)]);
    cos.process_dies();
    assert_eq!(cos.question().concern, Concern::Question);
    let approval = cos.owner_sends(Request::Answer(cos.question(), Answer::Approve));
    assert!(matches!(approval, Err(Refusal::WrongAnswer { .. })));
    cos.owner_answers(Answer::Text);

    assert_eq!(cos.results_in_prompt(), ["The owner answers:\nI say so."]);
    assert_eq!(cos.receipts(turn), [Status::Answered]);
}

#[test]
fn a_call_that_may_have_happened_cannot_be_edited_into_another() {
    let (mut cos, turn) = Script::calling(&[(SEND_SMS, TO_EVE)]);
    cos.owner_answers(Answer::Approve);
    cos.tool_times_out();

    assert!(matches!(cos.owner_edits(TO_ANN), Err(Refusal::WrongAnswer { .. })));
    assert_eq!(cos.receipts(turn), [Status::Unknown]);
}
