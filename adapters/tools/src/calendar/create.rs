//! `calendar.create`

use std::sync::Arc;

use async_trait::async_trait;
use cos_engine::{
    ids::ToolName,
    local::{self, Moment},
    ports::tool::{Class, Outcome, ToolOutcome},
};
use jiff::{Span, Timestamp, tz::TimeZone};
use serde::Deserialize;

use super::{
    Calendars,
    error::CalendarError,
    event::Sheet,
    ics::{Component, Property},
    stamp::Stamp,
};
use crate::builtin::{Call, Entry, Runner};

const PARAMETERS: &str = r#"{"type":"object","properties":{"title":{"type":"string"},"start":{"type":"string","description":"Local YYYY-MM-DD HH:MM, or a date for all day"},"end":{"type":"string","description":"Default an hour later; or the last day"},"place":{"type":"string"},"description":{"type":"string"},"calendar":{"type":"string"}},"required":["title","start"]}"#;
const CUES: &str =
    "book* schedul* calendar* event* appointment* meeting* block add put arrange plan* reserve hold";

struct Create(Arc<Calendars>);

#[derive(Default, Deserialize)]
#[serde(default)]
struct Arguments {
    title: String,
    start: String,
    end: String,
    place: String,
    description: String,
    calendar: Option<String>,
}

/// When an event is to be. The end is not part of it.
pub struct Times {
    pub start: Stamp,
    pub end: Stamp,
}

pub fn entry(calendars: Result<Arc<Calendars>, &'static str>) -> Entry {
    let runner = calendars.map(|it| Box::new(Create(it)) as _);
    let entry = Entry::new(
        ToolName::fixed("calendar.create"),
        Class::Book,
        "Adds an event. It invites nobody.",
        PARAMETERS,
        runner,
    );
    entry.on_cue(CUES).idempotent()
}

#[async_trait]
impl Runner for Create {
    async fn run(&self, call: Call) -> ToolOutcome {
        self.create(&call).await.unwrap_or_else(unwritten)
    }
}

impl Create {
    async fn create(&self, call: &Call) -> Result<ToolOutcome, CalendarError> {
        let (Arguments { title, start, end, place, description, calendar }, zone) =
            (call.parse()?, &self.0.zone);
        let (name, dav) = self.0.writable(calendar.as_deref().filter(|it| !it.is_empty()))?;
        let times = Times::parse(&start, &end, zone, |is_date| {
            if is_date { Span::new().days(1) } else { Span::new().hours(1) }
        })?;
        // The same call makes the same resource, and the server refuses to make that twice.
        let uid = format!("cos-{}-{:.8}", call.id, blake3::hash(call.arguments.as_bytes()).to_hex().as_str());

        let texts = [("UID", &uid), ("SUMMARY", &title), ("LOCATION", &place), ("DESCRIPTION", &description)];
        let texts = texts
            .iter()
            .filter(|(_, text)| !text.is_empty())
            .map(|(name, text)| Property::of_text(name, text));
        let event = Component::new("VEVENT", texts.chain(times.properties()).collect(), Vec::new());
        let head = vec![Property::new("VERSION", "", "2.0"), Property::new("PRODID", "", "-//cos//EN")];
        let is_there = |bytes: &[u8]| {
            Sheet::read(bytes, None, zone)
                .events
                .iter()
                .any(|it| it.uid == uid && it.time_from(&it.start, zone) == times.range(zone))
        };
        let done = format!("It is in calendar {name}, for {}.", times.describe(zone));
        dav.write(
            &dav.new_resource(&uid).await?,
            &Component::new("VCALENDAR", head, vec![event]),
            None,
            is_there,
            done,
        )
        .await
    }
}

pub fn unwritten(cause: CalendarError) -> ToolOutcome {
    let tainted = matches!(cause, CalendarError::Unreachable(_) | CalendarError::WhichCollection(_));
    ToolOutcome { outcome: Outcome::Failed, text: format!("The calendar was not changed: {cause}."), tainted }
}

impl Times {
    /// Only written dates will do, since "tomorrow" would change its meaning while the gate waits.
    pub fn parse(
        start: &str,
        end: &str,
        zone: &TimeZone,
        length: impl Fn(bool) -> Span,
    ) -> Result<Self, CalendarError> {
        let now = Timestamp::now().to_zoned_datetime(zone.clone());
        let moment = |text: &str| {
            text.trim().get(..10)?.parse::<jiff::civil::Date>().ok()?;
            Moment::parse(text, &now).ok()
        };
        let on_that_day = || moment(&format!("{} {}", start.trim().get(..10)?, local::clock(end)?));
        let end =
            (!end.trim().is_empty()).then(|| moment(end).or_else(on_that_day).ok_or(CalendarError::BadTimes));
        let end = end.transpose()?;
        let (start, end) = match (moment(start).ok_or(CalendarError::BadTimes)?, end) {
            (Moment::Day(first), None) => (Stamp::day(first), Stamp::day(first.saturating_add(length(true)))),
            (Moment::Day(first), Some(Moment::Day(last))) if last >= first => {
                (Stamp::day(first), Stamp::day(last.saturating_add(Span::new().days(1))))
            }
            (Moment::At(start), None) => (
                Stamp::utc(start),
                Stamp::utc(start.to_zoned_datetime(zone.clone()).saturating_add(length(false)).timestamp()),
            ),
            (Moment::At(start), Some(Moment::At(end))) if end > start => (Stamp::utc(start), Stamp::utc(end)),
            _ => return Err(CalendarError::BadTimes),
        };
        Ok(Self { start, end })
    }

    pub fn properties(&self) -> [Property; 3] {
        [
            Stamp::utc(Timestamp::now()).property("DTSTAMP"),
            self.start.property("DTSTART"),
            self.end.property("DTEND"),
        ]
    }

    pub fn range(&self, zone: &TimeZone) -> std::ops::Range<Timestamp> {
        self.start.instant(zone)..self.end.instant(zone)
    }

    pub fn describe(&self, zone: &TimeZone) -> String {
        local::span(&self.range(zone), self.start.is_date, zone)
    }
}
