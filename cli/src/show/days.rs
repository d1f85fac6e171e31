//! Events, reminders, jobs and the brief's settings.

use cos_engine::{ids::EndpointId, intake::one_line, local, schedule::REMINDER_IS_DUE};
use cos_proto::v1::{Appointment, Brief, Origin, Run, Schedule, Turn};
use jiff::{Timestamp, tz::TimeZone};
use serde_json::{Value, json};

use super::{given, json_time, local_time, timestamp};
use crate::session::Session;

const TIME: &str = "%a %Y-%m-%d %H:%M";

pub fn event_json(event: &Appointment) -> Value {
    json!({
        "calendar": event.calendar, "event_id": given(&event.event_id), "title": event.title,
        "starts_at": json_time(event.starts_at), "ends_at": json_time(event.ends_at), "all_day": event.all_day,
        "place": given(&event.place), "description": given(&event.description), "organizer": given(&event.organizer),
        "attendees": event.attendees, "tentative": event.tentative, "repeats": event.repeats,
    })
}

pub fn event(event: &Appointment, zone: &TimeZone) -> String {
    let time = timestamp(event.starts_at).unwrap_or_default()..timestamp(event.ends_at).unwrap_or_default();
    let tentative = if event.tentative { ", tentative" } else { "" };
    let head = format!(
        "{}  {}  ({}{tentative})",
        local::span(&time, event.all_day, zone),
        event.title,
        event.calendar
    );
    let details = [event.place.clone(), event.attendees.join(", ")].into_iter().filter(|it| !it.is_empty());
    details.fold(head, |text, detail| format!("{text}\n    {detail}"))
}

pub fn schedule_json(schedule: &Schedule) -> Value {
    let run = |run: &Run| {
        json!({
            "outcome": run.outcome, "turn_id": given(&run.turn_id), "due_at": json_time(run.due_at),
            "fired_at": json_time(run.fired_at), "skipped": run.skipped, "last_skipped_at": json_time(run.last_skipped_at),
        })
    };
    json!({
        "schedule_id": schedule.schedule_id, "kind": schedule.kind, "state": schedule.state, "text": given(&schedule.text),
        "cron": given(&schedule.cron), "next_at": json_time(schedule.next_at), "pause_reason": given(&schedule.pause_reason),
        "endpoint": given(&schedule.endpoint), "tainted": schedule.tainted, "runs": schedule.runs.iter().map(run).collect::<Value>(),
    })
}

pub fn schedule(schedule: &Schedule, zone: &TimeZone) -> String {
    let head =
        format!("{}  {}  {}", schedule.schedule_id, standing(schedule, zone), one_line(&schedule.text));
    let repeats = given(&schedule.repeats).map(|repeats| format!("{repeats} ({})", schedule.cron));
    let last = schedule.runs.first().map(|it| format!("Last: {}", run(it, zone)));
    let maker = given(&schedule.endpoint).filter(|it| *it != EndpointId::HOST.as_str());
    let maker = maker.map(|endpoint| format!("Set by {endpoint}"));
    repeats.into_iter().chain(maker).chain(last).fold(head, |text, detail| format!("{text}\n    {detail}"))
}

fn standing(schedule: &Schedule, zone: &TimeZone) -> String {
    match (schedule.next_at, given(&schedule.pause_reason)) {
        (next, _) if is_overdue(schedule) => format!("{}, overdue", local_time(next, zone, TIME)),
        (Some(next), _) => local_time(Some(next), zone, TIME),
        (None, Some(reason)) if schedule.state == "paused" => format!("paused, since {reason}"),
        _ => schedule.state.clone(),
    }
}

fn run(run: &Run, zone: &TimeZone) -> String {
    let time = |time| local_time(time, zone, TIME);
    match (run.skipped, run.due_at) {
        (0, Some(_)) => format!("{}, {} (due {})", time(run.fired_at), run.outcome, time(run.due_at)),
        (0, None) => format!("{}, {} (by hand)", time(run.fired_at), run.outcome),
        (1, _) => format!("{}, skipped", time(run.due_at)),
        (count, _) => format!("{} to {}, skipped {count} times", time(run.due_at), time(run.last_skipped_at)),
    }
}

pub fn brief_json(brief: &Brief) -> Value {
    let it = brief.settings.clone().unwrap_or_default();
    json!({
        "enabled": it.enabled, "time": it.time, "days": it.days, "timezone": given(it.timezone()),
        "catch_up_minutes": it.catch_up_minutes, "model": given(it.model()), "sources": it.sources,
        "skill": given(it.skill()), "custom": given(it.custom()), "closing": given(it.closing()),
        "schedule": brief.schedule.as_ref().map(schedule_json),
    })
}

pub fn brief(brief: &Brief, zone: &TimeZone) -> String {
    let (it, schedule) =
        (brief.settings.clone().unwrap_or_default(), brief.schedule.clone().unwrap_or_default());
    let rows = [
        ("Next", standing(&schedule, zone)),
        ("Time", format!("{} on {} {}", it.time(), it.days.join(", "), it.timezone())),
        ("Sources", it.sources.join(", ")),
        ("Skill", it.skill().into()),
        ("Custom", it.custom().into()),
        ("Closing", it.closing().into()),
        ("Model", it.model().into()),
    ];
    let runs = schedule.runs.iter().take(5).map(|it| ("Run", run(it, zone)));
    let rows = rows.into_iter().chain(runs).filter(|(_, text)| !text.is_empty());
    rows.map(|(name, text)| format!("{name:8} {}", one_line(&text))).collect::<Vec<_>>().join("\n")
}

pub fn warn_unless_served(session: &Session, schedule: &Schedule) {
    if schedule.next_at.is_some() && session.is_temporary() {
        aside!("No server is running. This needs `cos serve` to be running when it is due.");
    }
}

pub fn is_overdue(schedule: &Schedule) -> bool {
    schedule.kind == "reminder" && timestamp(schedule.next_at).is_some_and(|due| due < Timestamp::now())
}

pub fn overdue(reminder: &Schedule, zone: &TimeZone) -> String {
    let (id, words, due) =
        (&reminder.schedule_id, one_line(&reminder.text), local_time(reminder.next_at, zone, TIME));
    format!("Reminder {id} was due {due}, and waits for `cos serve` or `cos reminders cancel`: {words}")
}

pub fn is_reminder(turn: &Turn) -> bool {
    turn.origin() == Origin::Schedule && turn.text == REMINDER_IS_DUE
}

/// A turn that a schedule started, for someone who is busy with something else.
pub fn arrival(turn: &Turn) -> String {
    format!("[Message {}] {}", turn.number, super::turn::remark(turn).unwrap_or_else(|| turn.reply.clone()))
}
