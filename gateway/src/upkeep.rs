//! How a server asks whoever runs it to close the log, work on its files, and serve again.

use std::sync::Arc;

use cos_replay::keep::{KeepError, Keeper, Repair};
use tokio::sync::watch;

/// It outlives each server, so the next one can say how a repair went.
#[derive(Clone)]
pub struct Upkeep {
    pub keeper: Keeper,
    /// False for a command that others share a server with, and that cannot start it again.
    pub(crate) may_rewrite: bool,
    state: Arc<watch::Sender<State>>,
}

#[derive(Default)]
struct State {
    is_wanted: bool,
    /// The idempotency key of the repair to do, and of the last one done.
    repair: Option<String>,
    repaired: Option<(String, Result<Repair, KeepError>)>,
}

impl Upkeep {
    pub fn new(keeper: Keeper, may_rewrite: bool) -> Self {
        Self { keeper, may_rewrite, state: Arc::default() }
    }

    /// Resolves when the server should be stopped, for [`Self::perform`] and a new start.
    pub async fn wanted(&self) {
        // `self` holds the sender, so the wait cannot fail.
        self.state.subscribe().wait_for(|state| state.is_wanted).await.map(drop).unwrap_or_default();
    }

    /// Call it with the log closed. An erasure needs nothing here: opening the log does it.
    pub fn perform(&self) {
        let State { repair, repaired, .. } = self.state.send_replace(State::default());
        let repaired = repair.map(|key| (key, self.keeper.repair())).or(repaired);
        self.state.send_modify(|state| state.repaired = repaired);
    }

    pub(crate) fn ask_for_erasure(&self) {
        self.state.send_modify(|state| state.is_wanted = true);
    }

    pub(crate) fn ask_for_repair(&self, key: String) {
        self.state.send_modify(|state| (state.is_wanted, state.repair) = (true, Some(key)));
    }

    pub(crate) fn repaired(&self, key: &str) -> Option<Result<Repair, KeepError>> {
        self.state.borrow().repaired.clone().filter(|(done, _)| done == key).map(|(_, outcome)| outcome)
    }
}
