//! What one file says: its events, and whatever is wrong with it.

use std::{collections::HashMap, ops::RangeInclusive};

use cos_engine::{
    intake::{one_line, shortened},
    ports::days::Appointment,
};
use jiff::{
    Span, Timestamp,
    civil::{Date, DateTime},
    tz::TimeZone,
};

use super::{
    ics::{self, Component, Property},
    rule::Rule,
    stamp::{Stamp, Zones, quoted},
};
use crate::limits::{EVENT_ATTENDEES, EVENT_DESCRIPTION_BYTES, EVENT_NAME_BYTES};

#[derive(Debug, Clone, Default)]
pub struct Sheet {
    pub events: Vec<Event>,
    pub problems: Vec<Problem>,
    /// Why it may hold more than was read.
    pub gap: Option<String>,
    /// Names a CalDAV resource.
    pub handle: Option<String>,
}

/// Of a single event.
#[derive(Debug, Clone)]
pub struct Problem {
    pub text: String,
    /// The days on which the event may take place without being shown.
    pub hides: Option<RangeInclusive<Date>>,
}

#[derive(Debug, Clone)]
pub struct Event {
    pub uid: String,
    pub sequence: u32,
    /// When this version was made.
    pub made: Option<DateTime>,
    pub start: Stamp,
    pub length: Span,
    pub rules: Vec<Rule>,
    pub added: Vec<Stamp>,
    /// Of those among them that have a length of their own, by their starts.
    pub lengths: HashMap<Timestamp, Span>,
    pub excepted: Vec<Stamp>,
    /// The time in its series that it stands in for.
    pub replaces: Option<Stamp>,
    pub is_cancelled: bool,
    /// Without its times.
    pub words: Appointment,
}

impl Sheet {
    /// `file` starts each problem, where a calendar has several.
    pub fn read(bytes: &[u8], file: Option<&str>, zone: &TimeZone) -> Self {
        let (mut sheet, mut calendars) = (Self::default(), ics::parse(bytes));
        calendars.retain(|it| it.name == "VCALENDAR");
        for calendar in &calendars {
            let mut zones = Zones::of(calendar);
            for component in calendar.children.iter().filter(|it| it.name == "VEVENT") {
                let mut flaws = Vec::new();
                let is_cancelled = component.has("STATUS", "CANCELLED") || calendar.has("METHOD", "CANCEL");
                let is_whole = match Event::read(component, &mut zones, zone, &mut flaws) {
                    Ok(event) => {
                        let has_every_rule = event.rules.len() == component.all("RRULE").count();
                        sheet.events.push(Event { is_cancelled, ..event });
                        has_every_rule
                    }
                    Err(problem) => {
                        flaws.push(format!("{problem}, so it is left out"));
                        false
                    }
                };
                let (title, line) = (|| quoted(&component.text("SUMMARY")), component.line);
                let file = file.map(|file| format!("{file}, ")).unwrap_or_default();
                let hides = (!is_whole && !is_cancelled).then(|| possible_days(component));
                sheet.problems.extend(flaws.iter().map(|flaw| Problem {
                    text: format!("{file}line {line}, event {}: {flaw}", title()),
                    hides: hides.clone(),
                }));
            }
        }
        let gap = match calendars.last() {
            None if bytes.trim_ascii().is_empty() => Some("it is empty"),
            None if bytes.starts_with(b"PK") => {
                Some("it is a zip archive; unpack it, and use the .ics files inside")
            }
            None => Some("it is not an iCalendar file, since it has no BEGIN:VCALENDAR"),
            Some(last) => (!last.is_whole).then_some("it is cut short, since it has no END:VCALENDAR"),
        };
        Self { gap: gap.map(|why| Self::gap_in(file, why)), ..sheet }
    }

    pub fn unread(file: Option<&str>, why: impl ToString) -> Self {
        Self { gap: Some(Self::gap_in(file, &why.to_string())), ..Self::default() }
    }

    fn gap_in(file: Option<&str>, why: &str) -> String {
        file.map_or(why.into(), |file| format!("{file}: {why}"))
    }
}

impl Event {
    /// What is wrong with it and does not keep it from being shown goes into `flaws`.
    pub fn read(
        event: &Component,
        zones: &mut Zones,
        zone: &TimeZone,
        flaws: &mut Vec<String>,
    ) -> Result<Self, String> {
        let mut one = |name| event.get(name).map(|it| zones.stamp(it, &it.value)).transpose();
        let replaces = one("RECURRENCE-ID")?;
        let mut start = one("DTSTART")?.or(replaces.clone()).ok_or("it has no DTSTART")?;
        let end = one("DTEND").map_err(|flaw| flaws.push(format!("{flaw}, so only its start is shown")));
        let mut end = end.ok().flatten();
        if event.has("X-MICROSOFT-CDO-ALLDAYEVENT", "TRUE") && start.wall == start.wall.start_of_day() {
            (start, end) = (Stamp::day(start.wall.date()), end.map(|end| Stamp::day(end.wall.date())));
        }
        let own = start.zone.as_ref().unwrap_or(zone);
        let length = match (end, event.get("DURATION").map(|it| it.value.trim())) {
            (Some(end), _) if start.is_date => start.wall.date().until(end.wall.date()).ok(),
            (Some(end), _) => start.instant(own).until(end.instant(own)).ok(),
            (None, Some(text)) => Some(
                text.parse().map_err(|_| format!("its DURATION {} is not a length of time", quoted(text)))?,
            ),
            (None, None) => None,
        };
        let shortest = Span::new().days(i64::from(start.is_date));

        let mut several = |name| -> Vec<Stamp> {
            let values = event.all(name).flat_map(|it| it.value.split(',').map(move |value| (it, value)));
            let stamps = values.filter(|(_, value)| !value.trim().is_empty());
            let stamps = stamps.map(|(it, value)| zones.stamp(it, value.split('/').next().unwrap_or(value)));
            stamps.filter_map(|stamp| stamp.map_err(|flaw| flaws.push(flaw)).ok()).collect()
        };
        let (added, excepted) = (several("RDATE"), several("EXDATE"));
        let periods = event.all("RDATE").flat_map(|it| it.value.split(',').map(move |value| (it, value)));
        let lengths = periods.filter_map(|(it, value)| {
            let (start, end) = value.split_once('/')?;
            let mut instant = |text| Some(zones.stamp(it, text).ok()?.instant(own));
            let start = instant(start)?;
            let length: Span = end.trim().parse().ok().or_else(|| start.until(instant(end)?).ok())?;
            length.is_positive().then_some((start, length))
        });
        let lengths = lengths.collect();
        if event.get("EXRULE").is_some() {
            flaws.push("its EXRULE is not followed, so it may be shown too often".into());
        }
        let mut rule = |it: &Property| {
            Rule::parse(&it.value)
                .map_err(|flaw| flaws.push(format!("{flaw}, so only its first time is shown")))
                .ok()
        };
        let rules = event.all("RRULE").filter_map(&mut rule).collect();
        if event.get("RECURRENCE-ID").is_some_and(|it| it.parameter("RANGE").is_some()) {
            flaws.push("it changes all later times of its series too, and those are shown unchanged".into());
        }
        Ok(Self {
            uid: event.text("UID"),
            sequence: event.text("SEQUENCE").parse().unwrap_or(0),
            made: event.get("DTSTAMP").and_then(|it| Stamp::parse(&it.value).ok()).map(|it| it.wall),
            length: length.filter(|it: &Span| it.is_positive()).unwrap_or(shortest),
            start,
            rules,
            added,
            lengths,
            excepted,
            replaces,
            is_cancelled: event.has("STATUS", "CANCELLED"),
            words: words(event),
        })
    }

    pub fn repeats(&self) -> bool {
        !self.rules.is_empty() || !self.added.is_empty() || self.replaces.is_some()
    }
}

/// As far as that can be told without its zone and its rules.
fn possible_days(event: &Component) -> RangeInclusive<Date> {
    let date = |name| Some(Stamp::parse(&event.get(name)?.value).ok()?.wall.date());
    let Some(first) = date("DTSTART") else { return Date::MIN..=Date::MAX };
    let last = match event.get("RRULE").or(event.get("RDATE")) {
        Some(_) => Date::MAX,
        None => date("DTEND").unwrap_or(first).max(first),
    };
    first.yesterday().unwrap_or(first)..=last.tomorrow().unwrap_or(last)
}

fn words(event: &Component) -> Appointment {
    let name = |property| shortened(&one_line(&event.text(property)), EVENT_NAME_BYTES);
    let mut attendees: Vec<_> = event.all("ATTENDEE").take(EVENT_ATTENDEES).map(person).collect();
    let more = event.all("ATTENDEE").count() - attendees.len();
    attendees.extend((more > 0).then(|| format!("{more} more")));
    Appointment {
        title: Some(name("SUMMARY")).filter(|it| !it.is_empty()).unwrap_or_else(|| "(no title)".into()),
        place: name("LOCATION"),
        description: shortened(event.text("DESCRIPTION").trim(), EVENT_DESCRIPTION_BYTES),
        organizer: event.get("ORGANIZER").map(person).unwrap_or_default(),
        attendees,
        is_tentative: event.has("STATUS", "TENTATIVE"),
        ..Appointment::default()
    }
}

/// Such as `Dana Weiss <dana@example.com> (declined)`.
fn person(property: &Property) -> String {
    let address =
        property.value.trim().split_once(':').filter(|(scheme, _)| scheme.eq_ignore_ascii_case("mailto"));
    let address = address.map(|(_, address)| address).or(property.parameter("EMAIL"));
    let who = match (property.parameter("CN").filter(|name| Some(*name) != address), address) {
        (Some(name), Some(address)) => format!("{name} <{address}>"),
        (name, address) => name.or(address).unwrap_or(&property.value).into(),
    };
    let has_declined = property.parameter("PARTSTAT").is_some_and(|it| it.eq_ignore_ascii_case("DECLINED"));
    shortened(&one_line(&who), EVENT_NAME_BYTES) + if has_declined { " (declined)" } else { "" }
}
