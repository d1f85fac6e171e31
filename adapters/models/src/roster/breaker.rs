//! What has gone wrong with one provider lately, and how long turns should leave it alone.

use std::{collections::HashMap, time::Duration};

use cos_engine::{
    ids::{ModelName, Time},
    ports::model::{ModelError, ModelFault},
};

use crate::limits;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Health {
    /// The turn has it already, and is not through with it.
    Kept,
    Fine,
    /// The wait that it asked for is over.
    Unbarred,
    /// It is tried only when there is no other.
    Resting {
        wait: Duration,
        fault: ModelFault,
    },
    /// It has asked for this wait, so it is not tried at all.
    Barred {
        wait: Duration,
        fault: ModelFault,
    },
    /// Its configuration is at fault.
    Unusable,
}

impl Health {
    /// The lowest is tried first.
    pub fn rank(self) -> (u8, Duration) {
        match self {
            Self::Kept => (0, Duration::ZERO),
            Self::Fine | Self::Unbarred => (1, Duration::ZERO),
            Self::Resting { wait, .. } => (2, wait),
            Self::Barred { wait, .. } => (3, wait),
            Self::Unusable => (4, Duration::ZERO),
        }
    }
}

#[derive(Default)]
pub(super) struct Breaker {
    outage: Option<Trouble>,
    /// Faults that say nothing of the provider's other models.
    of_models: HashMap<ModelName, Trouble>,
}

#[derive(Clone, Copy)]
struct Trouble {
    fault: ModelFault,
    until: Time,
    is_asked_for: bool,
    /// Failures in a row, not counting those of requests that were already under way.
    streak: u32,
}

impl Breaker {
    pub fn succeeded(&mut self, model: &ModelName, now: Time) {
        // A request that was under way says nothing against a wait that was asked for since.
        let still_holds = |trouble: &Trouble| trouble.is_asked_for && trouble.until > now;
        self.outage.take_if(|trouble| !still_holds(trouble));
        self.of_models.retain(|name, trouble| name != model || still_holds(trouble));
    }

    /// `is_certain` spares it the second failure that tells an outage from a blip.
    pub fn failed(&mut self, model: &ModelName, error: &ModelError, is_certain: bool, now: Time) {
        use ModelFault::*;
        let is_own = match error.fault {
            ContextOverflow | Interrupted | OverBudget => return,
            // It may have been about that one request.
            Rejected if !is_certain => return,
            _ if error.retry_after == Some(Duration::ZERO) => return,
            RateLimited | Rejected | Unavailable | Unbrokered => true,
            Unreachable | Broken | Overloaded | OutOfCredit | BadKey => false,
        };
        let before = if is_own { self.of_models.get(model).copied() } else { self.outage };
        let streak = before.map_or(1, |it| it.streak.saturating_add(u32::from(it.until <= now)));
        let blips = u32::from(!is_certain && matches!(error.fault, Unreachable | Broken | Overloaded));
        let first_rest = if matches!(error.fault, OutOfCredit | BadKey) {
            limits::ACCOUNT_REST
        } else {
            limits::FIRST_REST
        };
        let rest = match (error.retry_after, streak.checked_sub(blips + 1)) {
            (Some(wait), _) => wait.min(limits::LONGEST_ASKED_REST),
            (None, Some(doublings)) => {
                first_rest.saturating_mul(2u32.saturating_pow(doublings)).min(limits::LONGEST_REST)
            }
            (None, None) => Duration::ZERO,
        };
        // An owner who has topped an account up should not have to wait.
        let is_asked_for = error.retry_after.is_some() && error.fault.may_pass();
        let trouble = Trouble { fault: error.fault, until: now.after(rest), is_asked_for, streak };
        match before {
            Some(before) if before.is_asked_for && before.until > trouble.until => {}
            _ if is_own => drop(self.of_models.insert(model.clone(), trouble)),
            _ => self.outage = Some(trouble),
        }
    }

    pub fn health(&self, model: &ModelName, now: Time) -> Health {
        let health = |&Trouble { fault, until, is_asked_for, .. }| match (until.since(now), is_asked_for) {
            (Duration::ZERO, true) => Health::Unbarred,
            (Duration::ZERO, false) => Health::Fine,
            (wait, true) => Health::Barred { wait, fault },
            (wait, false) => Health::Resting { wait, fault },
        };
        let all = self.outage.iter().chain(self.of_models.get(model)).map(health);
        all.max_by_key(|health| (health.rank(), *health == Health::Fine)).unwrap_or(Health::Fine)
    }
}
