//! The tools for reminders and jobs. A turn has the rights of its endpoint, and no more.

use std::sync::Arc;

use cos_engine::{
    broker::Permit,
    ids::{ScheduleId, Seq},
    intake::{one_line, shortened},
    limits,
    ports::tool::{Outcome, ToolOutcome},
    refusal::{Error, Refusal},
    schedule::{Command, Kind, Schedule, tools},
};
use serde_json::Value;

use super::desk;
use crate::{
    core::{Core, Scope},
    directory::Caller,
    schedules::{Plan, Request},
};

pub(super) async fn run(
    core: &Arc<Core>,
    permit: &Permit,
    caller: &Caller,
    started: Option<Seq>,
) -> Result<ToolOutcome, Error> {
    let arguments: Value = serde_json::from_str(permit.arguments()).unwrap_or_default();
    let text = |name: &str| arguments[name].as_str().unwrap_or_default().to_owned();
    let id = || text("id").parse::<ScheduleId>().map_err(|cause| Refusal::BadSchedule(cause.to_string()));
    let (tool, call) = (permit.tool(), permit.call());
    let plan = if *tool == tools::SET_REMINDER {
        Plan::Reminder { text: text("text"), when: text("when") }
    } else if *tool == tools::SET_JOB {
        let id = (!text("id").is_empty()).then(id).transpose()?;
        Plan::Job { request: text("request"), cron: text("cron"), catch_up: None, id }
    } else if *tool == tools::LIST {
        let schedules = core.standing_schedules(caller).await?;
        let lines = schedules
            .iter()
            .map(|it| (line(core, it), it.setting.as_ref().is_some_and(|it| it.terms.tainted)));
        return Ok(desk::listing(lines.collect(), "There are no reminders or recurring jobs."));
    } else if *tool == tools::WAITING {
        return desk::waiting(core, caller, call.turn).await;
    } else if *tool == tools::RECEIPTS {
        return desk::receipts(core, caller, &text("since")).await;
    } else {
        let kind = if *tool == tools::CANCEL_JOB { Kind::Job } else { Kind::Reminder };
        let id = core.own_schedule(caller, id()?, Some(kind))?.id;
        return Ok(match core.order(id, Command::Cancel { by: caller.endpoint.clone() }, started).await? {
            it if it.is_cancelled => {
                ToolOutcome::trusted(Outcome::Confirmed, format!("The {kind} is cancelled."))
            }
            _ => ToolOutcome::trusted(Outcome::Failed, "That reminder has been delivered already."),
        });
    };

    // A turn that a restore lost can come again under its id, and make other calls.
    let key = format!("call {call} {}", permit.arguments());
    let request = Request { caller, key, call: Some((call, started)), tainted: permit.is_tainted() };
    let schedule = core.plan(request, plan).await?;
    let caveat = match core.settings.scope {
        Scope::Everything => "",
        Scope::OwnWork => " No server is running, so tell the owner that it needs `cos serve` to arrive.",
    };
    Ok(ToolOutcome::trusted(Outcome::Confirmed, format!("Set {}.{caveat}", heading(core, &schedule))))
}

fn line(core: &Core, schedule: &Schedule) -> String {
    format!(
        "{}: {}",
        heading(core, schedule),
        shortened(&one_line(schedule.text()), limits::LISTED_ARGUMENT_BYTES)
    )
}

fn heading(core: &Core, schedule: &Schedule) -> String {
    let terms = schedule.setting.as_ref().map(|it| &it.terms);
    let kind = terms.map_or(Kind::Reminder, |it| it.kind);
    let repeats = terms.and_then(|it| it.timing.describe()).map(|it| format!(" ({it})")).unwrap_or_default();
    let when = match (schedule.pause, schedule.next(&core.settings.time_zone).or(schedule.handled)) {
        (Some(pause), _) => format!(", paused since {}", pause.reason()),
        (None, Some(due)) => format!(", due {}", due.slot),
        (None, None) => String::new(),
    };
    format!("{kind} {}{repeats}{when}", schedule.id)
}
