//! `calendar.move`. Everything else in the resource goes back as it came.

use std::{ops::Range, sync::Arc};

use async_trait::async_trait;
use cos_engine::{
    ids::ToolName,
    intake::one_line,
    ports::tool::{Class, Outcome, ToolOutcome},
};
use jiff::{Span, Timestamp, tz::TimeZone};
use serde::Deserialize;

use super::{
    Calendars,
    create::{Times, unwritten},
    error::CalendarError,
    event::{Event, Sheet},
    ics::{self, Component, Property},
    series::{self, Instance},
    stamp::{Stamp, Zones},
};
use crate::builtin::{Call, Entry, Runner};

const PARAMETERS: &str = r#"{"type":"object","properties":{"id":{"type":"string"},"title":{"type":"string","description":"Its present title"},"start":{"type":"string","description":"Local YYYY-MM-DD HH:MM, or a date for all day"},"end":{"type":"string","description":"Default: as long as before"}},"required":["id","title","start"]}"#;
const CUES: &str = "mov* reschedul* postpon* push* shift* earlier later delay* extend* shorten* chang* swap";

struct Move(Arc<Calendars>);

#[derive(Default, Deserialize)]
#[serde(default)]
struct Arguments {
    id: String,
    /// The owner approves by it, so it has to be the event's.
    title: String,
    start: String,
    end: String,
}

pub fn entry(calendars: Result<Arc<Calendars>, &'static str>) -> Entry {
    let runner = calendars.map(|it| Box::new(Move(it)) as _);
    let description = "Moves a listed event. Of one that repeats, it moves only that time.";
    Entry::new(ToolName::fixed("calendar.move"), Class::Book, description, PARAMETERS, runner)
        .on_cue(CUES)
        .idempotent()
}

#[async_trait]
impl Runner for Move {
    async fn run(&self, call: Call) -> ToolOutcome {
        self.reschedule(&call).await.unwrap_or_else(unwritten)
    }
}

impl Move {
    async fn reschedule(&self, call: &Call) -> Result<ToolOutcome, CalendarError> {
        let (Arguments { id, title, start, end }, zone) = (call.parse()?, &self.0.zone);
        let mut parts = id.trim().split(':');
        let (name, handle) = parts.next().zip(parts.next()).ok_or(CalendarError::UnknownEvent)?;
        let instance = parts.next().map(Stamp::parse).transpose().map_err(|_| CalendarError::UnknownEvent)?;
        let (_, dav) = self.0.writable(Some(name))?;
        let url = dav.resource(handle).await?;
        let stored = dav.get(&url).await?;
        let mut calendar =
            ics::parse(&stored.body).pop().filter(|it| it.is_whole).ok_or(CalendarError::NotDav)?;

        let (place, event) = find(&calendar, instance.as_ref(), zone).ok_or(CalendarError::UnknownEvent)?;
        if event.words.title.to_lowercase() != one_line(&title).to_lowercase() {
            return Err(CalendarError::OtherTitle);
        }
        let length = |is_date| match (is_date, event.start.is_date) {
            (true, false) => Span::new().days(1),
            (false, true) => Span::new().hours(1),
            _ => event.length,
        };
        let times = Times::parse(&start, &end, zone, length)?;
        let is_at = |bytes: &[u8], range: &Range<Timestamp>| {
            let sheet = Arc::new(Sheet { handle: Some(handle.into()), ..Sheet::read(bytes, None, zone) });
            let around =
                range.start..range.start.saturating_add(Span::new().seconds(1)).unwrap_or(range.start);
            let events = series::agenda(name, &[sheet], &around, zone).events;
            events.iter().any(|it| it.id.as_deref() == Some(id.trim()) && it.time == *range)
        };
        let (wanted, done) = (times.range(zone), format!("It is now on {}.", times.describe(zone)));
        if is_at(&stored.body, &wanted) {
            return Ok(ToolOutcome::trusted(Outcome::Confirmed, done));
        }

        let mut moved = calendar.children[place].clone();
        match instance.filter(|_| event.replaces.is_none()) {
            Some(instance) => {
                let own = event.start.zone.as_ref().unwrap_or(zone);
                let original = Stamp { wall: own.to_datetime(instance.instant(zone)), ..event.start.clone() };
                if !is_at(&stored.body, &event.time_from(&original, zone)) {
                    return Err(CalendarError::UnknownEvent);
                }
                let parameters = moved.get("DTSTART").map(|it| it.parameters.clone()).unwrap_or_default();
                moved.remove(&["RRULE", "RDATE", "EXDATE"]);
                moved.properties.push(Property::new("RECURRENCE-ID", &parameters, original.value()));
            }
            None => drop(calendar.children.remove(place)),
        }
        moved.remove(&["DTSTAMP", "DTSTART", "DTEND", "DURATION", "SEQUENCE", "X-MICROSOFT-CDO-ALLDAYEVENT"]);
        moved.properties.extend(times.properties());
        moved.properties.push(Property::new("SEQUENCE", "", event.sequence.saturating_add(1)));
        calendar.children.push(moved);
        let etag = stored.etag.ok_or(CalendarError::NotDav)?;
        dav.write(&url, &calendar, Some(&etag), |bytes| is_at(bytes, &wanted), done).await
    }
}

/// The event that stands in for that instance, or else its series. With its place in the resource.
fn find(calendar: &Component, instance: Option<&Stamp>, zone: &TimeZone) -> Option<(usize, Event)> {
    let mut zones = Zones::of(calendar);
    let events = calendar.children.iter().enumerate().filter(|(_, it)| it.name == "VEVENT");
    let events = events
        .filter_map(|(place, it)| Some((place, Event::read(it, &mut zones, zone, &mut Vec::new()).ok()?)));
    let fitting = events.filter(|(_, event)| match (&event.replaces, instance) {
        (Some(own), Some(wanted)) => Instance::of(own, wanted, zone) == Instance::of(wanted, wanted, zone),
        (_, wanted) => event.repeats() == wanted.is_some(),
    });
    fitting.max_by_key(|(_, event)| event.replaces.is_some()).filter(|(_, event)| !event.is_cancelled)
}
