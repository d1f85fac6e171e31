//! Reminders, recurring jobs and the morning brief.

use cos_engine::{
    broker::{Broker, Halt},
    driver::{Driver, Folded},
    ids::{ScheduleId, Seq},
    journal::Records,
    log::LogError,
    record::Entity,
    refusal::{Error, Refusal},
    schedule::{Brief, Command, Kind, Pause, Schedule},
    turn::Turn,
};

use super::{Runtime, blocking};
use crate::{
    core::Core,
    directory::Caller,
    schedules::{Plan, Request},
};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Steering {
    Pause,
    Resume,
    Cancel,
}

#[derive(Debug)]
pub struct Briefing {
    pub schedule: Schedule,
    /// Those of its latest runs, newest first.
    pub turns: Vec<Turn>,
}

impl Runtime {
    /// The owner's own command is the consent that a job needs.
    pub async fn plan(
        &self,
        caller: &Caller,
        plan: Plan,
        idempotency_key: String,
    ) -> Result<Schedule, Error> {
        caller.require(matches!(plan, Plan::Reminder { .. }) || caller.rights.is_the_owner(), "set jobs")?;
        let request = Request { caller, key: self.key_or_new(idempotency_key)?, call: None, tainted: false };
        self.settled(self.core.plan(request, plan).await).await?
    }

    pub async fn schedules(&self, caller: &Caller) -> Result<Vec<Schedule>, Error> {
        Ok(self.settled(self.core.standing_schedules(caller).await?).await?)
    }

    pub async fn steer(
        &self,
        caller: &Caller,
        id: ScheduleId,
        steering: Steering,
    ) -> Result<Schedule, Error> {
        let by = caller.endpoint.clone();
        let (kind, command) = match steering {
            Steering::Pause => (Some(Kind::Job), Command::Pause { by }),
            Steering::Resume => (Some(Kind::Job), Command::Resume { by }),
            Steering::Cancel => (None, Command::Cancel { by }),
        };
        caller
            .require(steering == Steering::Cancel || caller.rights.is_the_owner(), "pause or resume jobs")?;
        self.core.own_schedule(caller, id, kind)?;
        self.settled(self.core.order(id, command, None).await).await?
    }

    /// Runs a job or the brief now, and gives its turn as soon as that is stored.
    pub async fn run_now(
        &self,
        caller: &Caller,
        id: ScheduleId,
        idempotency_key: String,
    ) -> Result<Turn, Error> {
        caller.require(caller.rights.is_the_owner(), "run jobs or the brief")?;
        let core = &self.core;
        if core.watch::<Broker, _>((), |it| Some(it.state.halt == Some(Halt::Recovery))).await? {
            return Err(Refusal::UnderReview.into());
        }
        core.adopt(Entity::Schedule(id));
        let schedule = match id {
            ScheduleId::BRIEF => self.change_brief(caller, |_| Ok(())).await?,
            _ => Some(core.own_schedule(caller, id, Some(Kind::Job))?)
                .filter(Schedule::is_standing)
                .ok_or(Refusal::UnknownSchedule(id))?,
        };
        // A command with no server can exit before the schedule has heard how its last run ended.
        if let Some((turn, ..)) = schedule.running()
            && let Some(ended) = Folded::<Turn>::load(&*core.log, turn)?.state.ended
        {
            let outcome = cos_engine::schedule::Outcome::Ended(ended.ending);
            core.order(id, Command::Finish { turn, outcome }, None).await?;
        }

        let name = core.intake().keys.digest(&["run", &id.to_string(), &self.key_or_new(idempotency_key)?]);
        let turn = core.intake().keys.turn_id(&caller.endpoint, &name.to_string());
        if core.log.head(&Entity::Turn(turn))?.seq == Seq::ZERO {
            self.durably::<Schedule>(
                id,
                Command::Trigger { turn, today: self.today(), by: caller.endpoint.clone() },
            )
            .await?;
            let is_over =
                move |it: &Folded<Schedule>| it.state.running().is_none_or(|run| run.0 != turn).then_some(());
            tokio::select! {
                started = core.watch::<Turn, _>(turn, |it| it.state.accepted.as_ref().map(drop)) => started?,
                over = core.watch::<Schedule, _>(id, is_over) => over?,
                () = core.draining.cancelled() => return Err(core.why_draining().into()),
            }
        }
        match self.turn(caller, turn, false).await {
            Err(Error::Refused(Refusal::UnknownTurn(_))) => {
                Err(Refusal::BadSchedule("it was cancelled, or the endpoint that made it was revoked".into())
                    .into())
            }
            turn => turn,
        }
    }

    pub async fn briefing(&self, caller: &Caller) -> Result<Briefing, Error> {
        caller.require(caller.rights.sees_every_turn(), "read the brief")?;
        let log = self.core.log.clone();
        let read = blocking(move || {
            let schedule = Folded::<Schedule>::load(&*log, ScheduleId::BRIEF)?.state;
            let turns = schedule.turns().map(|id| Ok(Folded::<Turn>::load(&*log, id)?.state));
            let mut turns = turns.collect::<Result<Vec<_>, LogError>>()?;
            turns.retain(|turn| turn.accepted.is_some());
            Ok::<_, LogError>(Briefing { schedule, turns })
        });
        Ok(self.settled(read.await??).await?)
    }

    pub async fn change_brief(
        &self,
        caller: &Caller,
        change: impl FnOnce(&mut Brief) -> Result<(), Refusal>,
    ) -> Result<Schedule, Error> {
        caller.require(caller.rights.is_the_owner(), "change the brief")?;
        let schedule = Folded::<Schedule>::load(&*self.core.log, ScheduleId::BRIEF)?.state;
        let mut brief = schedule.brief();
        change(&mut brief)?;
        let order = self.core.brief_order(brief)?;
        let command =
            if schedule.setting.is_some() { Command::Change(order) } else { Command::Create(order) };
        self.settled(self.core.order(ScheduleId::BRIEF, command, None).await).await?
    }
}

impl Core {
    /// Before any actor has started.
    pub(super) fn take_brief_from_file(&self) -> Result<(), Error> {
        let order = self.brief_order(self.settings.brief.clone().unwrap_or_default())?;
        let digest = self.settings.brief.is_some().then_some(order.fingerprint);
        let command = Command::ReadFile { digest, order };
        Driver::<Schedule>::once(&*self.log, ScheduleId::BRIEF, command, &self.context()).map(drop)
    }

    /// A sentence for each job that has paused itself.
    pub(crate) async fn stalled_jobs(&self, caller: &Caller) -> Result<Vec<String>, LogError> {
        let stalled = |job: Schedule| {
            let (id, why) = (job.id, job.pause.filter(|it| *it != Pause::Owner)?.reason());
            Some(format!("Job {id} is paused, since {why}. Put that right, then run `cos jobs resume {id}`."))
        };
        Ok(self.standing_schedules(caller).await?.into_iter().filter_map(stalled).collect())
    }
}
