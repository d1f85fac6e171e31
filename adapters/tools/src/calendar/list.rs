//! `calendar.list`

use std::sync::Arc;

use async_trait::async_trait;
use cos_engine::{
    ids::ToolName,
    intake::{one_line, shortened},
    local,
    ports::{
        days::{Agenda, Appointment, Calendar},
        tool::{Class, Outcome, ToolOutcome},
    },
};
use jiff::{Timestamp, tz::TimeZone};
use serde::Deserialize;

use super::Calendars;
use crate::{
    builtin::{Call, Entry, Runner},
    limits::{EVENT_DESCRIPTION_BYTES, EVENT_NAME_BYTES, LISTED_DESCRIPTION_BYTES},
};

const PARAMETERS: &str = r#"{"type":"object","properties":{"from":{"type":"string","description":"Local YYYY-MM-DD, or with HH:MM; default today"},"to":{"type":"string","description":"Last day, or a time"}}}"#;

struct List(Arc<Calendars>);

#[derive(Default, Deserialize)]
#[serde(default)]
struct Arguments {
    from: String,
    to: String,
}

pub fn entry(calendars: Result<Arc<Calendars>, &'static str>) -> Entry {
    let runner = calendars.map(|it| Box::new(List(it)) as _);
    Entry::new(
        ToolName::fixed("calendar.list"),
        Class::Read,
        "The owner's events, with who, where and what about.",
        PARAMETERS,
        runner,
    )
}

#[async_trait]
impl Runner for List {
    async fn run(&self, call: Call) -> ToolOutcome {
        self.list(&call).await.unwrap_or_else(|problem| ToolOutcome::trusted(Outcome::Failed, problem))
    }
}

impl List {
    async fn list(&self, call: &Call) -> Result<ToolOutcome, String> {
        let (Arguments { from, to }, zone) = (call.parse().map_err(|it| it.to_string())?, &self.0.zone);
        let now = Timestamp::now().to_zoned_datetime(zone.clone());
        let period = local::period(&from, &to, &now).map_err(|it| it.to_string())?;
        let Agenda { events, problems, has_gaps } = self.0.agenda(period.clone(), None).await?;

        let room = (LISTED_DESCRIPTION_BYTES / events.len().max(1))
            .clamp(EVENT_NAME_BYTES / 2, EVENT_DESCRIPTION_BYTES);
        let mut lines: Vec<_> = events.iter().map(|event| describe(event, zone, room)).collect();
        if events.is_empty() {
            let [start, end] =
                [period.start, period.end].map(|it| zone.to_datetime(it).strftime("%a %Y-%m-%d %H:%M"));
            let caveat =
                if problems.is_empty() { "" } else { " in what could be read, so the time may not be free" };
            lines.push(format!("No events from {start} to {end}{caveat}."));
        }
        // The problems come first, so that no excerpt can lose them.
        let tainted = !(events.is_empty() && problems.is_empty());
        let text = problems.into_iter().chain(lines).collect::<Vec<_>>().join("\n");
        Ok(ToolOutcome { outcome: if has_gaps { Outcome::Failed } else { Outcome::Reported }, text, tainted })
    }
}

fn describe(event: &Appointment, zone: &TimeZone, description_bytes: usize) -> String {
    let marks = [
        Some(event.calendar.clone()),
        event.is_tentative.then(|| "tentative".into()),
        event.repeats.then(|| "repeats".into()),
        event.id.as_ref().map(|id| format!("id {id}")),
    ];
    let marks: Vec<_> = marks.into_iter().flatten().collect();
    let details = [
        ("Place", event.place.clone()),
        ("Organiser", event.organizer.clone()),
        ("With", event.attendees.join(", ")),
        ("About", shortened(&one_line(&event.description), description_bytes)),
    ];
    let details = details
        .iter()
        .filter(|(_, text)| !text.is_empty())
        .map(|(name, text)| format!("\n  - {name}: {text}"));
    let when = local::span(&event.time, event.days.is_some(), zone);
    format!("- {when}: {} (calendar {}){}", event.title, marks.join(", "), details.collect::<String>())
}
