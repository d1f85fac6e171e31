use cos_engine::{
    driver::{Driver, Folded},
    limits,
    log::LogError,
    meeting::{self, Meeting},
    record::Entity,
    refusal::Error,
    schedule,
    system::{Event, System},
};
use tokio::sync::oneshot;

use super::Runtime;
use crate::directory::Caller;

impl Runtime {
    /// Ends the turns, meetings and schedules among them, and records that they are forgotten. The content goes when the log
    /// is next opened.
    pub async fn forget(&self, caller: &Caller, entities: Vec<Entity>) -> Result<(), Error> {
        caller.require_host("forget")?;
        let unfinished = self.core.log.tally().unfinished;
        for entity in &entities {
            match entity {
                Entity::Turn(id) if unfinished.contains(entity) => drop(self.cancel(caller, *id).await?),
                Entity::Meeting(id) => self.core.command::<Meeting>(*id, meeting::Command::Discard).await?,
                Entity::Schedule(id) if unfinished.contains(entity) => {
                    self.core
                        .order(*id, schedule::Command::Cancel { by: caller.endpoint.clone() }, None)
                        .await?;
                }
                _ => {}
            }
        }
        let (core, (report, recorded)) = (self.core.clone(), oneshot::channel());
        self.core.arbiter.spawn_fn(move || {
            let outcome = entities.chunks(limits::ENTITIES_PER_FORGETTING).try_for_each(|some| {
                let event = Event::Forgotten { entities: some.to_vec() };
                Driver::<System>::once(&*core.log, (), event, &core.context()).map(drop)
            });
            report.send(outcome).unwrap_or_default();
        });
        self.settled(recorded.await.map_err(|_| LogError::Closed)?).await?
    }

    /// Whether anything is forgotten and still in the files.
    pub async fn has_unerased(&self) -> Result<bool, LogError> {
        self.settled(!Folded::<System>::load(&*self.core.log, ())?.state.unerased.is_empty()).await
    }
}
