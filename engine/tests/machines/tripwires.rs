use cos_engine::{
    broker::{Answer, Halt},
    limits,
    policy::{Stance, Wire},
    turn::{Ending, State, Status},
};
use cos_simulator::{
    Request,
    world::{APPEND, SEARCH, SECRET, SEND_SMS, WATCHWORD},
};

use crate::script::Script;

fn tripped(cos: &Script) -> Option<Wire> {
    if let Some(Halt::Tripwire { wire, .. }) = cos.broker().halt { Some(wire) } else { None }
}

/// The model's next call waits, over a restart, until a resume.
fn stays_halted_by(mut cos: Script, wire: Wire) {
    cos.process_dies();
    cos.model_calls(&[(APPEND, "{}")]);
    assert_eq!((tripped(&cos), cos.running()), (Some(wire), vec![]));
    cos.host_resumes();
    assert_eq!(cos.running(), [APPEND]);
}

#[test]
fn a_credential_or_a_pattern_in_any_call_halts_everything() {
    for (text, wire) in [(SECRET, Wire::Credential), (WATCHWORD, Wire::Pattern)] {
        for tool in [SEARCH, SEND_SMS] {
            let (cos, turn) = Script::calling(&[(tool, &format!(r#"{{"parts":[{{"text":"a {text}"}}]}}"#))]);
            assert_eq!(cos.receipts(turn), [Status::Forbidden]);
            stays_halted_by(cos, wire);
        }
    }
}

#[test]
fn repeated_denials_halt_everything_and_one_card_counts_once() {
    let mut cos = Script::new();
    cos.rig.policy.tripwires.denials.count = 2;
    cos.turn_calls(&[(SEND_SMS, r#"{"to":"ann"}"#), (SEND_SMS, r#"{"to":"bob"}"#)]);
    for question in cos.rig.questions().to_vec() {
        cos.owner_sends(Request::Answer(question, Answer::Deny)).unwrap();
    }
    cos.model_says("Very well.");
    assert_eq!(tripped(&cos), None);
    cos.process_dies();
    cos.turn_calls(&[(SEND_SMS, "{}")]);
    cos.owner_answers(Answer::Deny);

    stays_halted_by(cos, Wire::Denials);
}

#[test]
fn a_burst_is_counted_over_restarts_and_its_last_call_waits_for_the_resume() {
    let mut cos = Script::new();
    cos.rig.policy.tripwires.burst.count = 2;
    cos.owner_configures(SEND_SMS, Stance::Allow);
    for _ in 0..2 {
        cos.turn_calls(&[(SEND_SMS, "{}")]);
        cos.turn_finishes();
        cos.process_dies();
    }
    cos.turn_calls(&[(SEND_SMS, "{}")]);
    cos.process_dies();
    assert_eq!((tripped(&cos), cos.rig.witness.calls_of(SEND_SMS)), (Some(Wire::Burst), 2));

    cos.host_resumes();
    assert_eq!(cos.running(), [SEND_SMS]);
}

#[test]
fn a_looping_turn_is_stopped_alone() {
    let (mut cos, other) = Script::calling(&[(SEND_SMS, "{}")]);
    let looping = cos.turn_calls(&[(SEARCH, "{}")]);
    for _ in 1..limits::ROUNDS_WITH_ONE_CALL {
        cos.tool_reports("Nothing.");
        cos.model_calls(&[(SEARCH, "{}")]);
    }
    assert_eq!(cos.turn(looping).ended.unwrap().ending, Ending::Looping);

    cos.owner_answers(Answer::Approve);
    assert_eq!(cos.receipts(other), [Status::Running]);
}

#[test]
fn a_turn_that_keeps_crashing_the_server_is_parked_until_a_resume_and_blocks_nobody() {
    let mut cos = Script::new();
    let parked = cos.owner_says("Crash.");
    (0..=limits::INTERRUPTIONS_PER_ROUND).for_each(|_| cos.process_dies());
    assert_eq!(cos.turn(parked).state(), State::Waiting);
    assert_eq!(cos.rig.witness.requests(), usize::from(limits::INTERRUPTIONS_PER_ROUND));
    cos.turn_calls(&[(APPEND, "{}")]);
    cos.turn_finishes();

    cos.host_resumes();
    cos.model_says("Better now.");
    assert_eq!(cos.turn(parked).reply(), Some("Better now."));
}

#[test]
fn a_pattern_in_the_name_of_a_field_trips_the_wire_too() {
    let (cos, _) = Script::calling(&[(SEARCH, &format!(r#"{{"headers":{{"{WATCHWORD}":null}}}}"#))]);

    assert_eq!(tripped(&cos), Some(Wire::Pattern));
}
