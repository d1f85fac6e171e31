use cos_engine::{
    broker::{Answer, Concern},
    limits,
    ports::tool::{Outcome, ToolOutcome},
    redact::PLACEHOLDER,
    turn::{Flaw, State, Status},
};
use cos_simulator::world::{APPEND, BOOK, PUT_TASK, SEARCH, SEND_SMS};

use crate::script::Script;

#[test]
fn a_turn_with_one_tool_leaves_its_whole_story_in_the_log() {
    let (mut cos, turn) = Script::calling(&[(SEARCH, "{}")]);
    cos.tool_reports("Lunch is at noon.");
    assert_eq!(cos.results_in_prompt(), ["Lunch is at noon."]);
    cos.model_says("At noon.");

    assert_eq!(cos.turn(turn).reply(), Some("At noon."));
    assert_eq!(
        cos.log_of(turn).join(" "),
        "accepted admitted round_started round_finished call_started call_finished \
         round_started round_finished ended"
    );
}

#[test]
fn a_write_that_acted_before_three_restarts_has_run_once_and_is_unknown() {
    let (mut cos, turn) = Script::calling(&[(SEND_SMS, "{}")]);
    cos.owner_answers(Answer::Approve);
    cos.tool_acts();
    for _ in 0..3 {
        cos.process_dies();
    }

    assert_eq!(cos.rig.witness.calls_of(SEND_SMS), 1);
    assert_eq!(cos.receipts(turn), [Status::Unknown]);
    assert_eq!(cos.question().concern, Concern::UnknownOutcome);
}

#[test]
fn the_owner_decides_what_becomes_of_an_unknown_write() {
    for (answer, runs, status) in [
        (Answer::Happened, 1, Status::Happened),
        (Answer::Deny, 1, Status::Unknown),
        (Answer::Approve, 2, Status::Running),
    ] {
        let (mut cos, turn) = Script::calling(&[(APPEND, "{}")]);
        cos.tool_times_out();
        cos.owner_answers(answer);

        assert_eq!((cos.rig.witness.calls_of(APPEND), cos.receipts(turn)), (runs, vec![status]));
    }
}

#[test]
fn reads_and_idempotent_writes_repeat_unasked_after_a_crash() {
    for tool in [SEARCH, PUT_TASK] {
        let (mut cos, turn) = Script::calling(&[(tool, "{}")]);
        cos.process_dies();
        cos.tool_reports("Done.");

        assert_eq!(cos.rig.witness.calls_of(tool), 2);
        assert_eq!(cos.receipts(turn), [Status::Reported]);
        assert_eq!(cos.count_in_log("broker.gate_opened"), 0);
    }
}

#[test]
fn an_idempotent_write_repeats_under_its_one_approval_until_its_attempts_run_out() {
    let (mut cos, _) = Script::calling(&[(BOOK, "{}")]);
    cos.owner_answers(Answer::Approve);
    for _ in 0..limits::ATTEMPTS_PER_CALL {
        cos.tool_times_out();
    }

    assert_eq!(cos.rig.witness.calls_of(BOOK), usize::from(limits::ATTEMPTS_PER_CALL));
    assert_eq!(cos.question().concern, Concern::UnknownOutcome);
}

#[test]
fn a_repeat_that_fails_leaves_the_first_attempt_unknown() {
    let (mut cos, turn) = Script::calling(&[(PUT_TASK, "{}")]);
    cos.tool_times_out();
    cos.tool_answers(ToolOutcome::trusted(Outcome::Failed, "The server is down."));

    assert_eq!(cos.receipts(turn), [Status::Unknown]);
}

#[test]
fn a_read_that_times_out_is_left_to_the_model() {
    let (mut cos, _) = Script::calling(&[(SEARCH, "{}")]);
    cos.tool_times_out();

    assert_eq!(cos.rig.witness.calls_of(SEARCH), 1);
    assert!(cos.results_in_prompt()[0].starts_with("Outcome unknown"));
}

#[test]
fn a_write_identical_to_an_earlier_one_in_the_turn_asks_however_it_is_spelled() {
    let (mut cos, _) = Script::calling(&[(APPEND, r#"{"note":"a","text":"b"}"#)]);
    cos.tool_reports("Done.");
    cos.model_calls(&[("notes_append", r#"{ "text": "b", "note": "a" }"#)]);

    assert_eq!(cos.question().concern, Concern::Repeat);
    assert_eq!(cos.rig.witness.calls_of(APPEND), 1);
}

#[test]
fn a_write_identical_to_one_that_a_cancel_cut_off_asks_in_a_later_turn() {
    let (mut cos, first) = Script::calling(&[(APPEND, "{}")]);
    cos.owner_cancels(first);
    assert_eq!((cos.turn(first).state(), cos.receipts(first)), (State::Cancelled, vec![Status::Unknown]));

    cos.owner_says("Try that again.");
    cos.model_calls(&[(APPEND, "{}")]);
    assert_eq!(cos.question().concern, Concern::UnresolvedTwin);
}

#[test]
fn a_write_that_holds_the_placeholder_of_a_credential_is_refused_and_a_read_is_not() {
    let arguments = format!(r#"{{"text":"{PLACEHOLDER}"}}"#);
    let (cos, turn) = Script::calling(&[(APPEND, &arguments), (SEARCH, &arguments)]);

    assert_eq!(cos.turn(turn).calls[0].flaw(), Some(Flaw::Credential));
    assert_eq!(cos.running(), [SEARCH]);
}

#[test]
fn an_invalid_call_is_explained_to_the_model_and_asks_nobody() {
    let (cos, _) = Script::calling(&[("shell.run", "{}"), (SEND_SMS, "[1,")]);

    assert_eq!(
        cos.results_in_prompt(),
        ["Not run: there is no such tool.", "Not run: the arguments were not a JSON object."]
    );
    assert_eq!(cos.count_in_log("broker.gate_opened"), 0);
}

#[test]
fn a_halt_outlasts_a_restart_and_holds_even_an_approved_call() {
    let (mut cos, turn) = Script::calling(&[(SEND_SMS, "{}")]);
    cos.owner_halts();
    cos.owner_answers(Answer::Approve);
    cos.process_dies();
    assert_eq!((cos.turn(turn).state(), cos.rig.witness.calls_of(SEND_SMS)), (State::Waiting, 0));

    cos.host_resumes();
    assert_eq!(cos.rig.witness.calls_of(SEND_SMS), 1);
}

#[test]
fn a_write_identical_to_one_that_timed_out_during_a_halt_asks() {
    // A resume wakes turns in the order of their ids, so both orders are tried.
    for keys in [["a", "b"], ["b", "a"]] {
        let mut cos = Script::new();
        cos.owner_says_under(keys[0], "Note this.").unwrap();
        cos.model_calls(&[(APPEND, "{}")]);
        cos.owner_halts();
        cos.tool_times_out();
        cos.owner_says_under(keys[1], "Note this.").unwrap();
        cos.model_calls(&[(APPEND, "{}")]);
        cos.host_resumes();

        assert_eq!((cos.rig.witness.calls_of(APPEND), cos.rig.questions().len()), (1, 2));
    }
}
