use cos_engine::{
    broker::{Answer, Concern},
    ids::EndpointId,
    journal::Records,
    limits,
    record::Entity,
    refusal::Refusal,
    turn::{State, Status},
};
use cos_simulator::{
    Request,
    world::{APPEND, SEARCH, SEND_SMS},
};

use crate::script::Script;

#[test]
fn a_restart_repeats_the_request_in_flight_and_no_finished_round() {
    let (mut cos, turn) = Script::calling(&[(APPEND, "{}")]);
    cos.tool_reports("Noted.");
    let cut_off = cos.prompt();
    cos.process_dies();
    assert_eq!(cos.prompt(), cut_off);
    cos.model_says("Noted.");
    cos.process_dies();

    assert_eq!((cos.turn(turn).reply(), cos.rig.witness.requests()), (Some("Noted."), 3));
}

#[test]
fn a_long_turn_goes_on_from_its_snapshot_or_without_it() {
    let mut cos = Script::new();
    let turn = cos.owner_says("Read everything.");
    for _ in 0..3 {
        cos.model_calls(&[(SEARCH, "{}"); limits::CALLS_PER_ROUND]);
        (0..limits::CALLS_PER_ROUND).for_each(|_| cos.tool_reports("A note."));
    }
    let prompt = cos.prompt();
    assert!(cos.rig.log.snapshot(&Entity::Turn(turn)).unwrap().is_some());
    cos.process_dies();
    assert_eq!(cos.prompt(), prompt);

    cos.rig.log.lose_snapshots();
    cos.process_dies();
    assert_eq!(cos.prompt(), prompt);
}

#[test]
fn after_a_restore_only_the_host_resumes_and_an_old_approval_is_void() {
    let (mut cos, turn) = Script::calling(&[(SEND_SMS, "{}")]);
    cos.owner_halts();
    cos.owner_answers(Answer::Approve);
    let backup = cos.backup();
    cos.host_resumes();
    cos.tool_reports("Sent.");
    cos.is_restored_from(backup);
    assert_eq!((cos.turn(turn).state(), cos.receipts(turn)), (State::Waiting, vec![Status::Unknown]));

    assert_eq!(cos.owner_sends(Request::Resume { by: EndpointId::LOCAL }), Err(Refusal::UnderReview));
    cos.host_resumes();
    assert_eq!(cos.question().concern, Concern::UnknownOutcome);
    assert_eq!(cos.rig.witness.calls_of(SEND_SMS), 1);
}

#[test]
fn after_a_restore_a_write_asks_even_if_the_backup_ends_before_its_round() {
    let mut cos = Script::new();
    cos.owner_says("Note this.");
    let backup = cos.backup();
    cos.model_calls(&[(APPEND, "{}")]);
    cos.tool_reports("Noted.");
    cos.is_restored_from(backup);
    cos.host_resumes();
    cos.model_calls(&[(APPEND, "{}")]);

    assert_eq!(cos.question().concern, Concern::UnknownOutcome);
    assert_eq!(cos.rig.witness.calls_of(APPEND), 1);
}

#[test]
fn a_cursor_crosses_a_restore_only_if_the_backup_has_all_that_it_has_seen() {
    let mut cos = Script::new();
    cos.owner_says("Hello.");
    let (backup, within) = (cos.backup(), cos.rig.cursor().unwrap());
    cos.model_says("Hello.");
    let beyond = cos.rig.cursor().unwrap();
    cos.is_restored_from(backup);
    let after_first_restore = cos.rig.cursor().unwrap();
    let resolve = |cos: &Script, cursor| cos.rig.epochs().resolve(cursor, cos.rig.log.last());

    assert!(cos.rig.log.last() >= beyond.seq);
    assert_eq!(resolve(&cos, within), Ok(backup));
    assert_eq!(resolve(&cos, beyond), Err(Refusal::ForeignCursor));
    cos.process_dies();
    assert_eq!(resolve(&cos, after_first_restore), Ok(after_first_restore.seq));
    cos.is_restored_from(backup);
    assert_eq!(resolve(&cos, after_first_restore), Err(Refusal::ForeignCursor));
}

#[test]
fn queued_turns_keep_their_order_over_a_restore() {
    let mut cos = Script::new();
    let turns = ["One.", "Two.", "Three.", "Four.", "Five."].map(|text| cos.owner_says(text));
    cos.is_restored_from(cos.backup());
    assert_eq!(turns.map(|turn| cos.turn(turn).state()), [State::Waiting; 5]);
    assert_eq!(cos.rig.requests().count(), 0);
    cos.host_resumes();

    let positions = turns.map(|turn| cos.turn(turn).place.map(|(place, _)| place.position));
    assert_eq!(positions, [0, 1, 2, 3, 4].map(Some));
}

#[test]
fn a_turn_that_is_forgotten_before_its_end_is_cancelled() {
    let (mut cos, turn) = Script::calling(&[(SEND_SMS, "{}")]);
    cos.does(|rig| rig.forget(turn));

    assert_eq!((cos.turn(turn).state(), cos.receipts(turn)), (State::Cancelled, vec![Status::Cancelled]));
    assert!(cos.broker().gates.is_empty());
}

#[test]
fn an_answer_from_a_lost_history_approves_no_other_call() {
    let mut cos = Script::new();
    let backup = cos.backup();
    cos.owner_says_under("key", "Tell them.").unwrap();
    cos.model_calls(&[(SEND_SMS, r#"{"to":"home"}"#)]);
    let on_the_phone = cos.question();
    cos.is_restored_from(backup);
    cos.host_resumes();
    cos.owner_says_under("key", "Tell them.").unwrap();
    cos.model_calls(&[(SEND_SMS, r#"{"to":"work"}"#)]);

    let refusal = cos.owner_sends(Request::Answer(on_the_phone.clone(), Answer::Approve));
    assert_eq!(refusal, Err(Refusal::UnknownGate(on_the_phone.gate)));
}

#[test]
fn a_write_stays_unknown_if_a_halt_and_a_cancel_prevent_its_second_try() {
    let (mut cos, turn) = Script::calling(&[(SEND_SMS, "{}")]);
    let backup = cos.backup();
    cos.owner_answers(Answer::Approve);
    cos.tool_reports("Sent.");
    cos.is_restored_from(backup);
    cos.host_resumes();
    cos.rig.send(Request::Answer(cos.question(), Answer::Approve)).unwrap().unwrap();
    cos.goes_on_until(turn, "call_started");
    cos.owner_halts();
    assert!(cos.log_of(turn).contains(&"call_withheld"));
    cos.owner_cancels(turn);

    assert_eq!((cos.receipts(turn), cos.broker().unresolved.len()), (vec![Status::Unknown], 1));
}
