use std::time::Duration;

use cos_engine::{
    limits,
    ports::model::{ModelError, ModelFault, StandIn},
    turn::State,
};
use cos_simulator::world::APPEND;

use crate::script::Script;

fn error(fault: ModelFault, retry_after: Option<u64>, stand_in: StandIn) -> ModelError {
    ModelError {
        retry_after: retry_after.map(Duration::from_secs),
        stand_in,
        ..ModelError::new(fault, "No.")
    }
}

/// How many requests the first model gets.
fn tries(error: &ModelError) -> usize {
    let mut cos = Script::new();
    let turn = cos.owner_says("Hello.");
    while cos.turn(turn).fallbacks.is_empty() {
        cos.model_answers(Err(error.clone()));
        cos.time_passes(if cos.rig.requests().count() == 0 { limits::RETRY_DELAY } else { Duration::ZERO });
    }
    cos.count_in_log("turn.round_failed")
}

#[test]
fn each_fault_gets_its_own_patience() {
    use ModelFault::*;
    let check = |fault, retry_after, stand_in, expected| {
        assert_eq!(
            tries(&error(fault, retry_after, stand_in)),
            expected,
            "{fault} {retry_after:?} {stand_in:?}"
        );
    };
    for lasting in [OutOfCredit, BadKey, Rejected, Unavailable] {
        check(lasting, None, StandIn::Ready, 1);
        check(lasting, None, StandIn::Doubtful, 1);
    }
    for passing in [Unreachable, Broken, Overloaded, RateLimited] {
        check(passing, None, StandIn::Ready, 2);
        check(passing, None, StandIn::Doubtful, 3);
    }
    check(RateLimited, Some(1), StandIn::Ready, 2);
    check(RateLimited, Some(30), StandIn::Ready, 1);
    check(RateLimited, Some(1800), StandIn::Doubtful, 1);
    check(ContextOverflow, None, StandIn::Ready, 3);
}

#[test]
fn a_stall_is_not_sat_through_twice() {
    let mut cos = Script::new();
    let turn = cos.owner_says("Hello.");
    cos.time_passes(Duration::from_secs(120));
    cos.model_answers(Err(error(ModelFault::Broken, None, StandIn::Ready)));

    assert_eq!(cos.turn(turn).fallbacks.len(), 1);
}

#[test]
fn finished_calls_and_the_models_passed_over_outlast_a_restart() {
    let (mut cos, turn) = Script::calling(&[(APPEND, "{}")]);
    cos.tool_reports("Noted.");
    let first = cos.turn(turn).model().cloned().unwrap();
    cos.model_answers(Err(error(ModelFault::OutOfCredit, None, StandIn::Ready)));
    cos.process_dies();

    assert_eq!(cos.turn(turn).wish().passed_over, [first]);
    assert_eq!(cos.results_in_prompt(), ["Noted."]);
    cos.model_says("Done.");
    assert_eq!((cos.turn(turn).reply(), cos.rig.witness.calls_of(APPEND)), (Some("Done."), 1));
}

#[test]
fn falling_back_has_an_end_whose_error_names_every_fault() {
    let mut cos = Script::new();
    let turn = cos.owner_says("Hello.");
    for _ in 0..=limits::FALLBACKS_PER_TURN {
        cos.model_answers(Err(error(ModelFault::OutOfCredit, None, StandIn::Ready)));
    }

    assert_eq!(cos.turn(turn).state(), State::Failed);
    let error = cos.turn(turn).ended.unwrap().error.unwrap();
    assert!(error.starts_with("No. Before that, simulated/model was out of credit."), "{error}");
}
