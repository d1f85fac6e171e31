use std::time::Duration;

use cos_engine::{
    broker::Answer,
    limits,
    refusal::Refusal,
    turn::{State, Status},
};
use cos_simulator::{
    Request,
    world::{APPEND, SEND_SMS},
};

use crate::script::Script;

#[test]
fn a_gate_survives_a_restart_and_a_second_answer_changes_nothing() {
    let (mut cos, turn) = Script::calling(&[(SEND_SMS, r#"{"to":"home"}"#)]);
    let question = cos.question();
    assert_eq!(&*question.deed.arguments, r#"{"to":"home"}"#);
    cos.process_dies();
    assert_eq!(cos.broker().gates.keys().collect::<Vec<_>>(), [&question.gate]);

    cos.owner_answers(Answer::Approve);
    let after_first_answer = cos.rig.log.last();
    for again in [Answer::Deny, Answer::Approve] {
        cos.owner_sends(Request::Answer(question.clone(), again)).unwrap();
    }
    assert_eq!(cos.rig.log.last(), after_first_answer);

    cos.tool_reports("Sent.");
    assert_eq!((cos.rig.witness.calls_of(SEND_SMS), cos.receipts(turn)), (1, vec![Status::Reported]));
    assert!(cos.broker().gates.is_empty());
}

#[test]
fn a_finished_call_beside_a_gated_one_runs_once_over_any_number_of_pauses() {
    let (mut cos, turn) = Script::calling(&[(APPEND, "{}"), (SEND_SMS, "{}")]);
    cos.tool_reports("Noted.");
    for _ in 0..3 {
        cos.owner_halts();
        cos.process_dies();
        cos.host_resumes();
        cos.does(|rig| rig.idle_actors().iter().try_for_each(|entity| rig.unload(entity)));
    }
    cos.owner_answers(Answer::Approve);
    cos.tool_reports("Sent.");
    cos.model_says("Both are done.");

    assert_eq!([APPEND, SEND_SMS].map(|tool| cos.rig.witness.calls_of(tool)), [1, 1]);
    assert_eq!((cos.turn(turn).state(), cos.rig.witness.requests()), (State::Completed, 2));
}

#[test]
fn a_gate_stays_open_while_nobody_is_connected() {
    let (mut cos, turn) = Script::calling(&[(SEND_SMS, "{}")]);
    cos.rig.disconnect();
    cos.time_passes(limits::GATE_LIFETIME - Duration::from_secs(1));

    assert_eq!(cos.question().call.turn, turn);
    assert_eq!(cos.receipts(turn), [Status::Waiting]);
}

#[test]
fn denied_expired_and_cancelled_are_distinct_and_none_runs_the_tool() {
    let gated = || Script::calling(&[(SEND_SMS, "{}")]);
    let [(mut denied, turn), (mut expired, _), (mut cancelled, _)] = [gated(), gated(), gated()];
    denied.owner_answers(Answer::Deny);
    expired.time_passes(limits::GATE_LIFETIME);
    cancelled.owner_cancels(turn);

    assert_eq!(denied.results_in_prompt(), ["Not run: the owner denied it. Do not try again.\nI say so."]);
    assert_eq!(expired.results_in_prompt(), ["Not run: the owner did not answer in time."]);
    for (cos, status) in
        [(denied, Status::Denied), (expired, Status::Expired), (cancelled, Status::Cancelled)]
    {
        assert_eq!((cos.receipts(turn), cos.rig.witness.calls_of(SEND_SMS)), (vec![status], 0));
        assert!(cos.broker().gates.is_empty());
    }
}

#[test]
fn an_approval_that_comes_too_late_fails_closed_even_before_the_timer_fires() {
    let (mut cos, turn) = Script::calling(&[(SEND_SMS, "{}")]);
    cos.rig.pass(limits::GATE_LIFETIME);
    cos.owner_answers(Answer::Approve);

    assert_eq!((cos.receipts(turn), cos.rig.witness.calls_of(SEND_SMS)), (vec![Status::Expired], 0));
}

#[test]
fn a_gate_expires_while_the_process_is_down() {
    let (mut cos, turn) = Script::calling(&[(SEND_SMS, "{}")]);
    cos.rig.pass(limits::GATE_LIFETIME);
    cos.process_dies();

    assert_eq!(cos.receipts(turn), [Status::Expired]);
}

#[test]
fn a_call_that_has_not_run_cannot_have_happened() {
    let (mut cos, _) = Script::calling(&[(SEND_SMS, "{}")]);
    let question = cos.question();

    let refusal = cos.owner_sends(Request::Answer(question.clone(), Answer::Happened));
    assert!(matches!(refusal, Err(Refusal::WrongAnswer { .. })));
    assert_eq!(cos.question(), question);
}

#[test]
fn each_of_two_gates_settles_its_own_call() {
    let (mut cos, turn) = Script::calling(&[(SEND_SMS, r#"{"to":"a"}"#), (SEND_SMS, r#"{"to":"b"}"#)]);
    let second = cos.rig.questions()[1].clone();
    cos.owner_sends(Request::Answer(second, Answer::Approve)).unwrap();

    assert_eq!(cos.receipts(turn), [Status::Waiting, Status::Running]);
}
