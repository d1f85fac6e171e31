//! What happened to a schedule, in a sentence. It never reads content.

use cos_engine::{
    record::Header,
    schedule::{Event, Occurrence, Outcome, Timing},
};

use super::words::{count, duration};

pub(super) fn summary(event: &Event, header: &Header, who: &str) -> String {
    match event {
        Event::Set { terms, .. } => match &terms.timing {
            Timing::Never => format!("{who} set the {}, switched off", terms.kind),
            Timing::Once(time) => format!("{who} set a {} for {time}", terms.kind),
            Timing::Cron(pattern) => format!("{who} set a {} for `{pattern}`", terms.kind),
        },
        Event::FileRead { .. } => "those settings came from a change to config.toml".into(),
        Event::Fired { turn, due } => {
            format!(
                "was due {}, and began {} later; turn {turn}",
                due.slot,
                duration(header.time.since(due.time))
            )
        }
        Event::Triggered { turn, .. } => format!("{who} asked for a run now; turn {turn}"),
        Event::Skipped { first, count: 1, .. } => format!("SKIPPED {}", first.slot),
        Event::Skipped { first, last, count: times } => {
            format!("SKIPPED {}, from {} to {}", count((*times).into(), "time"), first.slot, last.slot)
        }
        Event::Finished { outcome: Outcome::Ended(_), .. } => "its run ended".into(),
        Event::Finished { outcome: Outcome::Dropped, .. } => "its run was dropped before it began".into(),
        Event::Finished { outcome: Outcome::Revoked, .. } => format!("did not run, since {who} is revoked"),
        Event::Paused { why } => format!("is paused, since {}", why.reason()),
        Event::Resumed {} => format!("{who} resumed it"),
        Event::Rewound {} => "starts again from now, since the clock went back by days".into(),
        Event::Cancelled {} => format!("{who} cancelled it"),
    }
}

pub(super) fn started(Occurrence { schedule, kind, due }: &Occurrence) -> String {
    let when = due.map_or("run by hand".into(), |due| format!("due {}", due.slot));
    format!("it is {kind} {schedule}, {when}")
}
