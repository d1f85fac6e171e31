use std::time::Duration;

use cos_engine::{
    limits,
    ports::model::{ModelError, ModelFault},
    turn::{Ending, State},
};
use cos_simulator::world::{APPEND, SEARCH};

use crate::script::Script;

const SECOND: Duration = Duration::from_secs(1);

fn rate_limit(retry_after: Duration) -> ModelError {
    ModelError { retry_after: Some(retry_after), ..ModelError::new(ModelFault::RateLimited, "429") }
}

#[test]
fn a_rate_limit_after_a_finished_call_retries_only_the_request() {
    let (mut cos, turn) = Script::calling(&[(APPEND, "{}")]);
    cos.tool_reports("Noted.");
    let refused = cos.prompt();
    cos.model_answers(Err(rate_limit(5 * SECOND)));
    cos.time_passes(4 * SECOND);
    assert_eq!(cos.rig.requests().count(), 0);
    cos.time_passes(SECOND);
    assert_eq!(cos.prompt(), refused);
    cos.model_says("Noted.");

    assert_eq!((cos.turn(turn).reply(), cos.rig.witness.calls_of(APPEND)), (Some("Noted."), 1));
    assert_eq!([cos.count_in_log("turn.accepted"), cos.count_in_log("turn.ended")], [1, 1]);
}

#[test]
fn a_wait_over_the_limit_or_a_lasting_fault_ends_the_turn_at_once() {
    for error in [rate_limit(limits::RETRY_DELAY + SECOND), ModelError::new(ModelFault::BadKey, "401")] {
        let mut cos = Script::new();
        let turn = cos.owner_says("Hello.");
        cos.model_answers(Err(error.clone()));

        let ended = cos.turn(turn).ended.unwrap();
        assert_eq!(
            (ended.ending, ended.error),
            (Ending::ModelFailed(error.fault), Some(error.message.into()))
        );
    }
}

#[test]
fn a_reply_that_keeps_breaking_off_fails_after_a_fixed_number_of_tries() {
    let mut cos = Script::new();
    let turn = cos.owner_says("Hello.");
    for _ in 0..limits::ATTEMPTS_PER_ROUND {
        cos.model_fails(ModelFault::Broken);
        cos.time_passes(limits::RETRY_DELAY);
    }

    assert_eq!((cos.turn(turn).state(), cos.turn(turn).reply()), (State::Failed, None));
}

#[test]
fn a_provider_that_comes_up_ten_seconds_after_boot_uses_no_retries() {
    let mut cos = Script::new();
    let turn = cos.owner_says("Hello.");
    cos.process_dies();
    for _ in 0..5 {
        cos.model_fails(ModelFault::Unreachable);
        cos.time_passes(2 * SECOND);
    }
    assert_eq!(cos.turn(turn).setbacks.failures, 0);

    cos.model_says("Hello again.");
    assert_eq!(cos.turn(turn).reply(), Some("Hello again."));
}

#[test]
fn an_overflow_shrinks_the_request_and_ends_in_a_fixed_number_of_tries() {
    let (mut cos, turn) = Script::calling(&[(SEARCH, "{}")]);
    cos.tool_reports(&"word ".repeat(10_000));
    let mut shown = Vec::new();
    for _ in 0..limits::ATTEMPTS_PER_ROUND {
        shown.push(cos.results_in_prompt()[0].len());
        cos.model_fails(ModelFault::ContextOverflow);
    }

    assert!(shown.is_sorted_by(|before, after| *before > 2 * after), "{shown:?}");
    assert_eq!(cos.turn(turn).ended.unwrap().ending, Ending::ModelFailed(ModelFault::ContextOverflow));
}

#[test]
fn the_last_round_has_to_answer_in_words() {
    let mut cos = Script::new();
    let turn = cos.owner_says("Keep looking.");
    for page in 1..limits::ROUNDS_PER_TURN {
        assert!(cos.prompt().parameters.may_call_tools);
        cos.model_calls(&[(SEARCH, &format!(r#"{{"page":{page}}}"#))]);
        cos.tool_reports("Nothing.");
    }
    assert!(!cos.prompt().parameters.may_call_tools);
    cos.model_calls(&[(APPEND, "{}")]);

    assert_eq!(cos.turn(turn).ended.unwrap().ending, Ending::OutOfRounds);
    assert_eq!(cos.rig.witness.calls_of(APPEND), 0);
}

#[test]
fn a_round_with_too_many_calls_runs_none_of_them() {
    let (cos, turn) = Script::calling(&[(SEARCH, "{}"); limits::CALLS_PER_ROUND + 1]);

    assert_eq!((cos.turn(turn).state(), cos.rig.witness.calls_of(SEARCH)), (State::Failed, 0));
}

#[test]
fn a_cancel_abandons_the_request_in_flight() {
    let mut cos = Script::new();
    let turn = cos.owner_says("Never mind.");
    cos.owner_cancels(turn);

    assert_eq!((cos.turn(turn).state(), cos.rig.requests().count()), (State::Cancelled, 0));
}

#[test]
fn a_provider_that_cannot_yet_list_its_models_after_boot_uses_no_retries_either() {
    let mut cos = Script::new();
    let turn = cos.owner_says("Hello.");
    cos.rig.model.outage = Some(ModelFault::Unreachable);
    cos.process_dies();
    (0..10).for_each(|_| cos.time_passes(SECOND));
    assert_eq!((cos.turn(turn).state(), cos.turn(turn).setbacks.failures), (State::Running, 0));

    cos.rig.model.outage = None;
    cos.time_passes(2 * SECOND);
    cos.model_says("Hello again.");
    assert_eq!(cos.turn(turn).reply(), Some("Hello again."));
}

#[test]
fn a_turn_with_no_model_to_ask_fails_in_a_fixed_number_of_tries() {
    for (fault, tries) in
        [(ModelFault::Unavailable, 1), (ModelFault::Unreachable, limits::ATTEMPTS_PER_ROUND)]
    {
        let mut cos = Script::new();
        cos.rig.model.outage = Some(fault);
        let turn = cos.owner_says("Hello.");
        (0..5).for_each(|_| cos.time_passes(limits::RETRY_DELAY));

        assert_eq!(cos.turn(turn).ended.unwrap().ending, Ending::ModelFailed(fault));
        assert_eq!(cos.count_in_log("turn.round_failed"), usize::from(tries));
    }
}
