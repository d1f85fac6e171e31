use cos_actors::{Briefing, Runtime};
use cos_engine::{
    ports::days::Appointment,
    schedule::{Brief, Kind, Outcome, Run, Schedule, Timing},
    turn::{Coverage, Ending, Sight},
};
use cos_proto::v1;

use super::{text, timestamp};

const DAYS: [&str; 7] = ["sun", "mon", "tue", "wed", "thu", "fri", "sat"];

pub fn schedule(runtime: &Runtime, schedule: &Schedule, runs: usize) -> v1::Schedule {
    let setting = schedule.setting.as_ref();
    let timing = setting.map_or(&Timing::Never, |it| &it.terms.timing);
    let state = match timing {
        _ if schedule.is_cancelled => "cancelled",
        Timing::Never => "off",
        _ if schedule.pause.is_some() => "paused",
        _ if schedule.is_standing() => "standing",
        _ => "delivered",
    };
    v1::Schedule {
        schedule_id: schedule.id.to_string(),
        kind: schedule.kind().unwrap_or(Kind::Brief).to_string(),
        state: state.into(),
        text: schedule.text().into(),
        cron: if let Timing::Cron(pattern) = timing { pattern.clone() } else { String::new() },
        repeats: text(timing.describe()),
        next_at: schedule.next(runtime.time_zone()).map(|due| timestamp(due.time)),
        pause_reason: text(schedule.pause.map(|it| it.reason())),
        endpoint: text(setting.map(|it| &it.endpoint)),
        tainted: setting.is_some_and(|it| it.terms.tainted),
        runs: schedule.runs.iter().rev().take(runs).map(run).collect(),
    }
}

fn run(run: &Run) -> v1::Run {
    let outcome = outcome(run).into();
    match *run {
        Run::Fired { turn, due, time, .. } => v1::Run {
            outcome,
            turn_id: turn.to_string(),
            due_at: due.map(|due| timestamp(due.time)),
            fired_at: Some(timestamp(time)),
            ..v1::Run::default()
        },
        Run::Skipped { first, last, count } => v1::Run {
            outcome,
            due_at: Some(timestamp(first.time)),
            skipped: count,
            last_skipped_at: Some(timestamp(last.time)),
            ..v1::Run::default()
        },
    }
}

pub fn outcome(run: &Run) -> &'static str {
    let Run::Fired { outcome, .. } = run else { return "skipped" };
    match outcome {
        None => "running",
        Some(Outcome::Ended(Ending::Completed)) => "completed",
        Some(Outcome::Ended(Ending::Cancelled)) => "cancelled",
        Some(Outcome::Ended(_)) => "failed",
        Some(Outcome::Dropped | Outcome::Revoked) => "dropped",
    }
}

pub fn brief(runtime: &Runtime, briefing: &Briefing) -> v1::Brief {
    let (latest, brief) = (briefing.turns.first(), briefing.schedule.brief());
    let time = Some(brief.time());
    let Brief { enabled, days, zone, catch_up_minutes, model, sources, skill, custom, closing, .. } = brief;
    let settings = v1::BriefSettings {
        enabled: Some(enabled),
        time,
        days: days.iter().map(|day| text(DAYS.get(usize::from(*day)))).collect(),
        timezone: Some(text(zone)),
        catch_up_minutes: Some(catch_up_minutes),
        model: Some(model),
        sources: sources.iter().map(ToString::to_string).collect(),
        skill: Some(skill),
        custom: Some(custom),
        closing: Some(closing),
    };
    v1::Brief {
        settings: Some(settings),
        schedule: Some(schedule(runtime, &briefing.schedule, usize::MAX)),
        latest: latest.map(|turn| super::turn(runtime, turn)),
        coverage: latest.into_iter().flat_map(|turn| turn.coverage()).map(coverage).collect(),
    }
}

pub fn coverage(it: Coverage) -> v1::Coverage {
    v1::Coverage {
        source: it.section.source.to_string(),
        heading: it.section.heading.clone(),
        sight: it.sight.to_string(),
        reason: text(it.text.lines().next().filter(|_| it.sight != Sight::Seen)),
    }
}

pub fn appointment(it: Appointment) -> v1::Appointment {
    let instant =
        |time: jiff::Timestamp| Some(prost_types::Timestamp { seconds: time.as_second(), nanos: 0 });
    v1::Appointment {
        calendar: it.calendar,
        event_id: text(it.id),
        title: it.title,
        starts_at: instant(it.time.start),
        ends_at: instant(it.time.end),
        all_day: it.days.is_some(),
        place: it.place,
        description: it.description,
        organizer: it.organizer,
        attendees: it.attendees,
        tentative: it.is_tentative,
        repeats: it.repeats,
    }
}
