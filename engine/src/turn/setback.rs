//! What a turn does when its model fails: try again, go on with another, or end.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::{Ending, Event, RequestStage, Turn};
use crate::{
    ids::ModelName,
    limits,
    machine::Context,
    ports::model::{ModelError, ModelFault, StandIn, Wanted, Wish},
    routing,
};

/// What has gone wrong with the model that the turn has now.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Setbacks {
    /// In the round under way.
    pub failures: u8,
    pub excused: u8,
    pub interruptions: u8,
    /// In the whole turn. Each one shrinks its later prompts.
    pub overflows: u8,
}

impl Setbacks {
    pub(super) fn note(&mut self, fault: ModelFault, excused: bool) {
        let count = if excused { &mut self.excused } else { &mut self.failures };
        *count = count.saturating_add(1);
        self.interruptions = self.interruptions.saturating_add(u8::from(fault == ModelFault::Interrupted));
        self.overflows = self.overflows.saturating_add(u8::from(fault == ModelFault::ContextOverflow));
    }
}

/// A model that the turn gave up on.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Fallback {
    pub from: ModelName,
    pub fault: ModelFault,
}

impl std::fmt::Display for Fallback {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} {}", self.from, self.fault.predicate())
    }
}

impl Turn {
    /// Those that it skipped, and those that failed it.
    pub fn models_left(&self) -> impl Iterator<Item = &Fallback> {
        self.skipped.iter().chain(&self.fallbacks)
    }

    /// What to ask for when its next round needs a model.
    pub fn wish(&self) -> Wish {
        let is_left = |model: &&ModelName| self.fallbacks.last().is_some_and(|it| it.from == **model);
        Wish {
            wanted: self.wanted.clone().unwrap_or_else(|| Wanted::Tier(routing::tier(self.text()))),
            current: self.model().filter(|model| !is_left(model)).cloned(),
            passed_over: self.fallbacks.iter().map(|it| it.from.clone()).collect(),
            is_unattended: self.scheduled.is_some(),
        }
    }
}

pub(super) fn fail_round(turn: &Turn, error: ModelError, context: &Context) -> Vec<Event> {
    let fault = error.fault;
    let excused = is_excused(turn, fault, context);
    let wait = retry_delay(turn, &error, excused);
    let failed =
        |retry_at| Event::RoundFailed { fault, excused, retry_at, error: error.message.clone().into() };

    let falls_back = match (error.stand_in, wait) {
        _ if fault == ModelFault::Unbrokered => false,
        (StandIn::Nobody, _) | (StandIn::Doubtful, Some(_)) => false,
        (StandIn::Ready, Some(wait)) => !excused && !is_worth_waiting(turn, &error, wait, context),
        (_, None) => true,
    };
    if let Some(from) =
        turn.model().filter(|_| falls_back && turn.fallbacks.len() < limits::FALLBACKS_PER_TURN)
    {
        return vec![failed(None), Event::FellBack { fallback: Fallback { from: from.clone(), fault } }];
    }
    let Some(wait) = wait else {
        let earlier: String = turn.models_left().map(|it| format!(" Before that, {it}.")).collect();
        let error = format!("{}{earlier}", error.message).into();
        return vec![failed(None), Event::Ended { ending: Ending::ModelFailed(fault), error }];
    };
    let may_be_the_cause = fault == ModelFault::Interrupted
        && turn.setbacks.interruptions + 1 >= limits::INTERRUPTIONS_PER_ROUND;
    let retry_at = (!wait.is_zero()).then(|| context.now.after(wait));
    [failed(retry_at)].into_iter().chain(may_be_the_cause.then_some(Event::Parked {})).collect()
}

fn is_excused(turn: &Turn, fault: ModelFault, context: &Context) -> bool {
    // After a reboot, the model's server may simply not be up yet.
    let is_resuming = turn.accepted.as_ref().is_some_and(|accepted| accepted.seq < context.boot.seq)
        && context.now.since(context.boot.time) < limits::PROVIDER_START_UP;
    turn.setbacks.excused < limits::EXCUSED_ATTEMPTS_PER_ROUND
        && match fault {
            ModelFault::Interrupted => true,
            ModelFault::Unreachable | ModelFault::Overloaded => is_resuming,
            _ => false,
        }
}

/// Nothing if this model is not to be asked again.
fn retry_delay(turn: &Turn, error: &ModelError, excused: bool) -> Option<Duration> {
    let back_off =
        limits::FIRST_RETRY_DELAY * if excused { 4 } else { 4u32.pow(turn.setbacks.failures.into()) };
    let wait = match error.fault {
        ModelFault::Interrupted | ModelFault::ContextOverflow => Duration::ZERO,
        fault if fault.may_pass() => error.retry_after.unwrap_or(back_off),
        _ => return None,
    };
    let has_attempts = excused || turn.setbacks.failures + 1 < limits::ATTEMPTS_PER_ROUND;
    (has_attempts && wait <= limits::RETRY_DELAY).then_some(wait)
}

/// Even with another model at hand, one blip should not move a conversation. A stall is no blip.
fn is_worth_waiting(turn: &Turn, error: &ModelError, wait: Duration, context: &Context) -> bool {
    let will_differ = error.fault == ModelFault::ContextOverflow || error.retry_after == Some(Duration::ZERO);
    let took = match turn.request {
        RequestStage::InFlight => context.now.since(turn.asked_at),
        _ => Duration::ZERO,
    };
    will_differ || (turn.setbacks.failures == 0 && took + wait <= limits::PATIENCE_BEFORE_FALLBACK)
}
