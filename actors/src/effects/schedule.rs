//! A schedule's two pieces of work: waiting for its time, and seeing a run through.

use std::sync::Arc;

use cos_engine::{
    broker::{Broker, Halt},
    conversation::Conversation,
    driver::Folded,
    endpoint::Role,
    ids::{ConversationId, Seq, Time},
    journal::Records,
    limits,
    log::LogError,
    prompt::{Catalog, Outfit},
    record::Entity,
    refusal::{Error, Refusal},
    schedule::{Command, Kind, Outcome, Schedule, Task, Tick, Work},
    system::System,
    turn::{self, Turn},
};
use tokio::time::{sleep, timeout};

use super::CLOCK_CHECK_INTERVAL;
use crate::{
    core::{Core, Scope},
    mail::Chain,
};

pub(super) async fn tend(core: Arc<Core>, Task { schedule, work }: Task) {
    loop {
        let done = match work {
            Work::Wait(_) if core.settings.scope == Scope::Everything => wait(&core, &schedule).await,
            Work::Run(_) if core.runs(Entity::Schedule(schedule.id)) => run(&core, &schedule).await,
            _ => return,
        };
        // Success leads to an event, which ends this task. Otherwise the work is still owed.
        match done {
            Ok(()) => {}
            Err(Error::Log(cause)) => return core.report(&cause),
            Err(Error::Refused(why)) => tracing::warn!(schedule = %schedule.id, "it has to wait: {why}"),
        }
        sleep(CLOCK_CHECK_INTERVAL).await;
    }
}

async fn wait(core: &Arc<Core>, schedule: &Schedule) -> Result<(), Error> {
    let zone = core.settings.time_zone.clone();
    let due = schedule.next(&zone).map_or(Time(u64::MAX), |due| due.time);
    loop {
        let now = core.ports.clock.now();
        if due <= now || schedule.is_ahead_of(now) {
            break;
        }
        sleep(due.since(now).min(CLOCK_CHECK_INTERVAL)).await;
    }
    // A reminder is no action, so only a review holds it back.
    let is_reminder = schedule.kind() == Some(Kind::Reminder);
    until_lifted(core, move |halt| !is_reminder || *halt == Halt::Recovery).await?;
    let recovered = last_recovery(core)?.map(|seq| core.log.record(seq)).transpose()?;
    let tick = Tick { zone, recovered: recovered.map(|record| record.header.time) };
    core.command::<Schedule>(schedule.id, Command::Tick(tick)).await
}

async fn run(core: &Arc<Core>, schedule: &Schedule) -> Result<(), Error> {
    let Some((turn, ..)) = schedule.running() else { return Ok(()) };
    core.adopt(Entity::Turn(turn));
    let outcome = match start(core, schedule).await? {
        Some(unstarted) => unstarted,
        None => {
            Outcome::Ended(core.watch::<Turn, _>(turn, |it| Some(it.state.ended.as_ref()?.ending)).await?)
        }
    };
    core.command::<Schedule>(schedule.id, Command::Finish { turn, outcome }).await
}

/// Nothing if the run has its turn, now or from before.
async fn start(core: &Arc<Core>, schedule: &Schedule) -> Result<Option<Outcome>, Error> {
    let Some((turn, occurrence, fired)) = schedule.running() else { return Ok(Some(Outcome::Dropped)) };
    if core.log.head(&Entity::Turn(turn))?.seq != Seq::ZERO {
        return Ok(None);
    }
    until_lifted(core, |halt| *halt == Halt::Recovery).await?;
    if occurrence.kind == Kind::Brief {
        core.ports.tools.ready().await;
    }
    let schedule = Folded::<Schedule>::load(&*core.log, schedule.id)?.state;
    let is_job = occurrence.kind == Kind::Job;
    let Some(setting) = schedule.setting.as_ref().filter(|_| !schedule.is_cancelled) else {
        return Ok(Some(Outcome::Dropped));
    };
    let (maker, is_admitted) = core.standing_of(&setting.endpoint)?;
    if is_job && !is_admitted {
        return Ok(Some(Outcome::Revoked));
    } else if !is_admitted && maker.rights.role == Role::Program {
        // A device's reminder is the owner's own, and outlasts a lost phone.
        return Ok(Some(Outcome::Dropped));
    } else if is_job && Some(fired) < last_recovery(core)? {
        return Ok(Some(Outcome::Dropped));
    }

    // Only an outfit has the tool that loads a skill.
    let mut outfit = Outfit::default();
    core.ports.memory.iter().for_each(|memory| memory.dress(&mut outfit, ""));
    let catalog = Catalog::outfitted(core.ports.tools.tools(), &outfit, &core.settings.redactor);
    let now = core.ports.clock.now().timestamp().to_zoned_datetime(schedule.zone(&core.settings.time_zone));
    let role = maker.rights.role;
    let submission = core.intake().occurrence(&schedule, (turn, occurrence), role, &catalog, &now);
    let submission = match submission {
        Ok(it) if occurrence.kind == Kind::Reminder && stays_busy(core, it.conversation).await? => {
            core.intake().apart(it, role, &now)
        }
        other => other,
    };
    match submission {
        Ok(submission) => {
            let (chain, stored) = Chain::new();
            core.tell::<Turn>(turn, turn::Command::Submit(submission), Some(fired), Some(chain));
            stored.await.map(|()| None)
        }
        Err(Refusal::UnknownSchedule(_)) => Ok(Some(Outcome::Dropped)),
        Err(why) => {
            tracing::warn!(schedule = %schedule.id, "its turn cannot be made: {why}");
            Ok(Some(Outcome::Dropped))
        }
    }
}

async fn stays_busy(core: &Arc<Core>, id: ConversationId) -> Result<bool, LogError> {
    let free = core.watch::<Conversation, _>(id, |it| it.state.queue.is_empty().then_some(()));
    Ok(timeout(limits::REMINDER_PATIENCE, free).await.ok().transpose()?.is_none())
}

async fn until_lifted(
    core: &Arc<Core>,
    holds: impl Fn(&Halt) -> bool + Send + 'static,
) -> Result<(), LogError> {
    core.watch::<Broker, _>((), move |broker| (!broker.state.halt.as_ref().is_some_and(&holds)).then_some(()))
        .await
}

fn last_recovery(core: &Core) -> Result<Option<Seq>, LogError> {
    Ok(Folded::<System>::load(&*core.log, ())?.state.recoveries.last().map(|(_, seq)| *seq))
}
