//! Dates and times in a calendar, and the time zones that they name.

use std::collections::HashMap;

use cos_engine::intake::shortened;
use jiff::{
    Timestamp,
    civil::{Date, DateTime},
    tz::{Offset, TimeZone},
};
use windows_timezones::WindowsTimezone;

use super::{
    ics::{Component, Property},
    rule::Rule,
};

const QUOTED_BYTES: usize = 60;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Stamp {
    pub wall: DateTime,
    /// Absent for a date, and for a time that is the same wherever the owner is.
    pub zone: Option<TimeZone>,
    pub is_date: bool,
}

impl Stamp {
    pub fn day(date: Date) -> Self {
        Self { wall: date.at(0, 0, 0, 0), zone: None, is_date: true }
    }

    pub fn utc(instant: Timestamp) -> Self {
        Self { wall: TimeZone::UTC.to_datetime(instant), zone: Some(TimeZone::UTC), is_date: false }
    }

    /// `20270104`, `20270104T090000` or that with a `Z`. Files written by hand add dashes and colons, and drop the seconds.
    pub fn parse(text: &str) -> Result<Self, String> {
        let plain = text.trim().to_ascii_uppercase();
        if let Some((day, zone)) = plain.split_once("T240000")
            && let Ok(next) = day.parse::<Date>().and_then(|day| day.tomorrow())
        {
            return Self::parse(&format!("{next}T00:00:00{zone}"));
        } else if let Ok(instant) = plain.parse() {
            return Ok(Self::utc(instant));
        }
        let wall = plain.parse().map_err(|_| format!("{} is not a date or time", quoted(text)))?;
        Ok(Self { wall, zone: None, is_date: !plain.contains(['T', ' ']) })
    }

    pub fn instant(&self, otherwise: &TimeZone) -> Timestamp {
        self.zone.as_ref().unwrap_or(otherwise).to_timestamp(self.wall).unwrap_or(Timestamp::MAX)
    }

    /// Only for a date, or a time in UTC.
    pub fn property(&self, name: &str) -> Property {
        Property::new(name, if self.is_date { ";VALUE=DATE" } else { "" }, self.value())
    }

    pub fn value(&self) -> String {
        let utc = if self.zone == Some(TimeZone::UTC) { "Z" } else { "" };
        if self.is_date {
            self.wall.strftime("%Y%m%d").to_string()
        } else {
            format!("{}{utc}", self.wall.strftime("%Y%m%dT%H%M%S"))
        }
    }
}

pub fn quoted(text: &str) -> String {
    format!("{:?}", shortened(text.trim(), QUOTED_BYTES))
}

/// The zones that one file names.
pub struct Zones<'a> {
    defined: HashMap<String, &'a Component>,
    found: HashMap<String, Option<TimeZone>>,
}

impl<'a> Zones<'a> {
    pub fn of(calendar: &'a Component) -> Self {
        let defined = calendar.children.iter().filter(|it| it.name == "VTIMEZONE");
        Self { defined: defined.map(|it| (it.text("TZID"), it)).collect(), found: HashMap::new() }
    }

    /// One of a property's values.
    pub fn stamp(&mut self, property: &Property, value: &str) -> Result<Stamp, String> {
        let stamp = Stamp::parse(value).map_err(|problem| format!("its {} {problem}", property.name))?;
        let is_a_date = property.parameter("VALUE").is_some_and(|it| it.eq_ignore_ascii_case("DATE"));
        if is_a_date && stamp.wall == stamp.wall.start_of_day() {
            return Ok(Stamp::day(stamp.wall.date()));
        }
        let Some(name) = property.parameter("TZID").filter(|_| !stamp.is_date && stamp.zone.is_none()) else {
            return Ok(stamp);
        };
        let own = || described(self.defined.get(name.trim())?);
        // To IANA, `EST` and `GMT` have no summer time. A file that defines them may mean otherwise.
        let is_vague = || !name.contains('/') && name.trim().parse::<WindowsTimezone>().is_err();
        let find =
            || is_vague().then(own).flatten().or_else(|| named(name)).or_else(own).or_else(|| fixed(name));
        let zone = self.found.entry(name.into()).or_insert_with(find).clone();
        Ok(Stamp {
            zone: Some(zone.ok_or_else(|| format!("its time zone {} is unknown", quoted(name)))?),
            ..stamp
        })
    }
}

/// A known name is better than a file's own description, which has only the rules of its day.
fn named(name: &str) -> Option<TimeZone> {
    let name = name.trim();
    // Such as `/mozilla.org/20070129_1/Europe/Berlin`.
    let tails = name.rmatch_indices('/').take(3).map(|(at, _)| &name[at + 1..]).filter(|it| it.contains('/'));
    let windows = name.parse().ok().map(WindowsTimezone::tzdb_id);
    [name].into_iter().chain(tails).chain(windows).find_map(|name| TimeZone::get(name).ok())
}

/// Such as `GMT+0200`, `UTC-05:00` or `tzone://Microsoft/Utc`.
fn fixed(name: &str) -> Option<TimeZone> {
    let name = name.trim().rsplit('/').next()?.to_ascii_uppercase().replace(':', "");
    match name.strip_prefix("GMT").or(name.strip_prefix("UTC"))? {
        "" => Some(TimeZone::UTC),
        offset => Some(TimeZone::fixed(jiff::fmt::strtime::parse("%z", offset).ok()?.offset()?)),
    }
}

/// The latest rules of a VTIMEZONE, by way of a POSIX `TZ`.
fn described(definition: &Component) -> Option<TimeZone> {
    let start = |part: &Component| Stamp::parse(&part.get("DTSTART")?.value).ok().map(|it| it.wall);
    let latest = |name| definition.children.iter().filter(|it| it.name == name).max_by_key(|it| start(it));
    let seconds = |part: &Component| {
        let time = jiff::fmt::strtime::parse("%z", part.text("TZOFFSETTO")).ok()?;
        Some(time.offset()?.seconds())
    };
    let offset = |part| {
        let west = -seconds(part)?;
        Some(format!("{}{}:{:02}", if west < 0 { "-" } else { "" }, west.abs() / 3600, west.abs() / 60 % 60))
    };
    let change = |part: &Component| {
        let day = Rule::parse(&part.get("RRULE")?.value).ok()?.posix_day()?;
        Some(format!("{day}/{}", start(part)?.strftime("%H:%M")))
    };
    let (winter, summer) = (latest("STANDARD"), latest("DAYLIGHT"));
    if let Some((winter, summer)) = winter.zip(summer)
        && let Some((begins, ends)) = change(summer).zip(change(winter))
        && begins != ends
    {
        return TimeZone::posix(&format!("STD{}DST{},{begins},{ends}", offset(winter)?, offset(summer)?))
            .ok();
    }
    // Changes that it lists one by one, or by a rule of another kind, cannot be told from a single offset.
    let is_over = |part: &Component| part.get("RRULE").is_some_and(|it| it.value.contains("UNTIL"));
    let is_fixed =
        summer.is_none_or(|summer| is_over(summer) || winter.is_none_or(|it| seconds(it) == seconds(summer)));
    Some(TimeZone::fixed(Offset::from_seconds(seconds(winter.or(summer).filter(|_| is_fixed)?)?).ok()?))
}
