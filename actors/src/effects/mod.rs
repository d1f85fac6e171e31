//! Carries out the engine's effects.

mod attached;
mod check;
mod delegate;
mod desk;
mod meeting;
mod own_tools;
mod round;
mod schedule;
mod schedule_tools;
mod summary;
mod tool;

use std::{panic::AssertUnwindSafe, sync::Arc, time::Duration};

use cos_engine::{
    ids::Time,
    machine::{Effect, Step},
    turn::Turn,
};
use futures::FutureExt;
use tokio::task::spawn_local;
use tokio_util::task::AbortOnDropHandle;

use self::round::Rounds;
use crate::{core::Core, mail::Chain};

/// A timer stands still while the machine sleeps, so long waits look at the clock this often.
const CLOCK_CHECK_INTERVAL: Duration = Duration::from_secs(60);

/// One for each actor.
pub struct Performer {
    core: Arc<Core>,
    rounds: Rounds,
}

impl Performer {
    pub fn new(core: Arc<Core>) -> Self {
        Self { rounds: Rounds::new(core.clone()), core }
    }

    pub fn holds_paused_model(&self) -> bool {
        self.rounds.holds_paused_model()
    }

    /// Gives the task of an effect that takes time. Dropping it abandons the effect.
    pub fn perform(
        &self,
        Step { cause, effect }: Step,
        chain: Option<&Chain>,
    ) -> Option<AbortOnDropHandle<()>> {
        let core = self.core.clone();
        let task = match effect {
            Effect::RunTool(dispatch) => {
                spawn_local(self.core.running_tools.track_future(tool::run(core, dispatch, cause)))
            }
            // It stays pending, so the next start does it.
            _ if core.draining.is_cancelled() => return None,
            Effect::Send(message) => {
                core.deliver(message, cause, chain.cloned());
                return None;
            }
            Effect::SendAt(time, message) => spawn_local(async move {
                sleep_until(&core, time).await;
                core.deliver(message, cause, None);
            }),
            Effect::PlanRound { turn, not_before } => {
                let (id, mut planning) = (turn.id, Box::pin(self.rounds.clone().plan(turn, not_before)));
                // Mostly the model and the tools are at hand, and the round then starts within the chain.
                if let Some(begin) = planning.as_mut().now_or_never() {
                    core.tell::<Turn>(id, begin, cause, chain.cloned());
                    return None;
                }
                spawn_local(async move { core.tell::<Turn>(id, planning.await, cause, None) })
            }
            Effect::CheckCall(inquiry) => spawn_local(check::run(core, inquiry, cause)),
            Effect::Summarise(job) => spawn_local(summary::run(core, job)),
            Effect::TendMeeting(task) => spawn_local(meeting::run(core, task)),
            Effect::TendSchedule(task) => spawn_local(schedule::tend(core, task)),
            Effect::AskModel(turn) => spawn_local(self.rounds.clone().ask(turn, cause)),
        };
        Some(AbortOnDropHandle::new(task))
    }
}

async fn sleep_until(core: &Core, time: Time) {
    loop {
        match time.since(core.ports.clock.now()) {
            Duration::ZERO => return,
            wait => tokio::time::sleep(wait.min(CLOCK_CHECK_INTERVAL)).await,
        }
    }
}

/// Nothing if an adapter panicked. Its turn must still hear of that, or it would wait for ever.
async fn unless_panicked<T>(adapter: impl Future<Output = T>) -> Option<T> {
    AssertUnwindSafe(adapter).catch_unwind().await.ok()
}
