//! What one file says: its events, and whatever is wrong with it.

use cos_engine::{
    intake::{one_line, shortened},
    ports::days::Appointment,
};
use jiff::{Span, tz::TimeZone};

use super::{
    ics::{self, Component, Property},
    rule::Rule,
    stamp::{Stamp, Zones, quoted},
};
use crate::limits::{EVENT_ATTENDEES, EVENT_DESCRIPTION_BYTES, EVENT_NAME_BYTES};

#[derive(Debug, Clone, Default)]
pub struct Sheet {
    pub events: Vec<Event>,
    /// Of single events.
    pub problems: Vec<String>,
    /// Why it may hold more than was read.
    pub gap: Option<String>,
    /// Names a CalDAV resource.
    pub handle: Option<String>,
}

#[derive(Debug, Clone)]
pub struct Event {
    pub uid: String,
    pub sequence: u32,
    pub start: Stamp,
    pub length: Span,
    pub rules: Vec<Rule>,
    pub added: Vec<Stamp>,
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
                match Event::read(component, &mut zones, zone, &mut flaws) {
                    Ok(event) => sheet.events.push(Event {
                        is_cancelled: event.is_cancelled || calendar.has("METHOD", "CANCEL"),
                        ..event
                    }),
                    Err(problem) => flaws.push(format!("{problem}, so it is left out")),
                }
                let (title, line) = (|| quoted(&component.text("SUMMARY")), component.line);
                let file = file.map(|file| format!("{file}, ")).unwrap_or_default();
                sheet
                    .problems
                    .extend(flaws.iter().map(|flaw| format!("{file}line {line}, event {}: {flaw}", title())));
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
        let (replaces, mut end) = (one("RECURRENCE-ID")?, one("DTEND")?);
        let mut start = one("DTSTART")?.or(replaces.clone()).ok_or("it has no DTSTART")?;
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
            length: length.filter(|it: &Span| it.is_positive()).unwrap_or(shortest),
            start,
            rules,
            added,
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
