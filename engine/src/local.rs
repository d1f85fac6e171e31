//! Dates and times as the owner, or a model, writes them.

use std::ops::Range;

use jiff::{
    Timestamp, ToSpan, ZonedDateTime,
    civil::{self, Date, Weekday},
    tz::TimeZone,
};

use crate::{ids::parse_duration, refusal::Refusal};

const WEEKDAYS: [&str; 7] = ["monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"];

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Moment {
    Day(Date),
    At(Timestamp),
}

impl Moment {
    /// A date, `today`, `tomorrow`, `yesterday` or a weekday, with or without a time; a time; or a wait.
    pub fn parse(text: &str, now: &ZonedDateTime) -> Result<Self, Refusal> {
        Self::parse_from(text, now, None)
    }

    /// With `first_day`, a weekday is the first from that day on, rather than the next one to come.
    fn parse_from(text: &str, now: &ZonedDateTime, first_day: Option<Date>) -> Result<Self, Refusal> {
        let (written, text) = (text.trim(), text.trim().to_lowercase());
        let words: Vec<_> =
            text.split([' ', ',']).filter(|it| !["", "on", "at", "in"].contains(it)).collect();
        let wait = || now.timestamp().checked_add(parse_duration(&words.join(" "))?).ok();
        let moment = match written.parse().ok().or_else(wait) {
            Some(instant) => Some(Self::At(instant)),
            None => on_the_wall(&words, now, first_day).or_else(|| {
                let (day, time) = words.split_last()?;
                on_the_wall(&[&[*day][..], time].concat(), now, first_day)
            }),
        };
        moment.ok_or(Refusal::BadTime)
    }

    /// With `time` for a day that has none.
    pub fn or_at(self, time: civil::Time, now: &ZonedDateTime) -> Result<Timestamp, Refusal> {
        match self {
            Self::At(instant) => Ok(instant),
            Self::Day(date) => {
                now.time_zone().to_timestamp(date.to_datetime(time)).map_err(|_| Refusal::BadTime)
            }
        }
    }
}

/// From the start of `from` to the end of `to`. Without `from` it starts today, and without `to` it ends that day.
pub fn period(from: &str, to: &str, now: &ZonedDateTime) -> Result<Range<Timestamp>, Refusal> {
    let parse = |text: &str, day: Date| match text.trim() {
        "" => Ok(Moment::Day(day)),
        _ => Moment::parse_from(text, now, Some(day)),
    };
    let start = parse(from, now.date())?.or_at(civil::Time::MIN, now)?;
    let end = match parse(to, now.time_zone().to_datetime(start).date())? {
        Moment::Day(last) => Moment::Day(last.saturating_add(1.day())),
        instant => instant,
    };
    Ok(start..end.or_at(civil::Time::MIN, now)?)
}

/// Such as `Fri 2027-01-08 15:00-16:00`. The end of whole days is the midnight after them.
pub fn span(time: &Range<Timestamp>, is_whole_days: bool, zone: &TimeZone) -> String {
    let (start, end) = (zone.to_datetime(time.start), zone.to_datetime(time.end));
    let (day, clock) = (|it: Date| it.strftime("%a %Y-%m-%d"), |it: civil::DateTime| it.strftime("%H:%M"));
    let (first, last) = (start.date(), end.date().yesterday().unwrap_or(end.date()));
    match is_whole_days {
        true if last <= first => format!("{} all day", day(first)),
        true => format!("{} to {} all day", day(first), day(last)),
        false if time.is_empty() => format!("{} {}", day(first), clock(start)),
        false if first == end.date() => format!("{} {}-{}", day(first), clock(start), clock(end)),
        false => format!("{} {} to {} {}", day(first), clock(start), day(end.date()), clock(end)),
    }
}

fn on_the_wall(words: &[&str], now: &ZonedDateTime, first_day: Option<Date>) -> Option<Moment> {
    let today = now.date();
    let (first, rest) = words.split_first()?;
    let (first, joined) =
        first.split_once('t').filter(|it| it.0.parse::<Date>().is_ok()).unwrap_or((first, ""));
    let written_time = [joined].iter().chain(rest).copied().collect::<String>();
    let at = |date: Date, time| now.time_zone().to_timestamp(date.to_datetime(time)).ok();
    let date = match (first, weekday(first)) {
        ("today", _) => today,
        ("tomorrow", _) => today.tomorrow().ok()?,
        ("yesterday", _) => today.yesterday().ok()?,
        (_, Some(day)) if let Some(first) = first_day => first.yesterday().ok()?.nth_weekday(1, day).ok()?,
        // Today's name means today only with a time that is still to come.
        (_, Some(day)) if day == today.weekday() && clock(&written_time) > Some(now.time()) => today,
        (_, Some(day)) => today.nth_weekday(1, day).ok()?,
        _ if let Ok(date) = first.parse() => date,
        _ => {
            let time = clock(&words.concat())?;
            return at(if time > now.time() { today } else { today.tomorrow().ok()? }, time).map(Moment::At);
        }
    };
    if written_time.is_empty() {
        Some(Moment::Day(date))
    } else {
        at(date, clock(&written_time)?).map(Moment::At)
    }
}

/// Such as `7:00`, `15:30:00`, `3pm`, `9:15 am` or `noon`.
pub fn clock(text: &str) -> Option<civil::Time> {
    let text = text.to_lowercase().replace(' ', "");
    let text = if text == "noon" { "12pm" } else { text.as_str() };
    let half =
        [("am", 0), ("pm", 12)].into_iter().find_map(|(name, hours)| Some((text.strip_suffix(name)?, hours)));
    let digits = half.map_or(text, |(digits, _)| digits);
    let parts: Vec<i8> = digits.split(':').map(|it| it.parse().ok()).collect::<Option<_>>()?;
    let hour = match (half, parts[0]) {
        (Some((_, hours)), hour @ 1..=12) => hour % 12 + hours,
        (None, hour) if parts.len() > 1 => hour,
        _ => return None,
    };
    let part = |at: usize| parts.get(at).copied().unwrap_or(0);
    civil::Time::new(hour, part(1), part(2), 0).ok().filter(|_| parts.len() <= 3)
}

pub fn weekday(name: &str) -> Option<Weekday> {
    let name = name.trim().to_lowercase();
    let place = WEEKDAYS.iter().position(|it| name.len() >= 3 && it.starts_with(&name))?;
    Weekday::from_monday_zero_offset(place as i8).ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn monday_noon() -> ZonedDateTime {
        "2027-01-04T12:00[Europe/Berlin]".parse().unwrap()
    }

    #[test]
    fn a_period_counts_weekdays_from_its_own_start() {
        let now = monday_noon();
        for (from, to, expected) in [
            ("monday", "", "Mon 2027-01-04 all day"),
            ("monday", "friday", "Mon 2027-01-04 to Fri 2027-01-08 all day"),
            ("friday", "tuesday", "Fri 2027-01-08 to Tue 2027-01-12 all day"),
        ] {
            assert_eq!(span(&period(from, to, &now).unwrap(), true, now.time_zone()), expected);
        }
    }

    #[test]
    fn times_are_read_as_people_write_them() {
        let now = monday_noon();
        let cases = [
            ("2027-01-08 15:00", "2027-01-08T15:00"),
            ("2027-01-08T15:00:00", "2027-01-08T15:00"),
            ("2027-01-08T15:00:00Z", "2027-01-08T16:00"),
            ("2027-01-08", "2027-01-08T09:00"),
            ("on Friday", "2027-01-08T09:00"),
            ("Sat at 3 pm", "2027-01-09T15:00"),
            ("monday", "2027-01-11T09:00"),
            ("monday 13:00", "2027-01-04T13:00"),
            ("tomorrow, 7:30", "2027-01-05T07:30"),
            ("8 pm tomorrow", "2027-01-05T20:00"),
            ("friday at noon", "2027-01-08T12:00"),
            ("12am", "2027-01-05T00:00"),
            ("15:00", "2027-01-04T15:00"),
            ("in 20 minutes", "2027-01-04T12:20"),
            ("2d", "2027-01-06T12:00"),
        ];
        for (text, expected) in cases {
            let instant = Moment::parse(text, &now).unwrap().or_at(civil::time(9, 0, 0, 0), &now).unwrap();
            assert_eq!(
                now.time_zone().to_datetime(instant),
                expected.parse::<civil::DateTime>().unwrap(),
                "{text}"
            );
        }
        for unclear in ["", "3", "01/02/2027", "next friday", "2027-02-30", "25:00", "friday soon", "13pm"] {
            assert_eq!(Moment::parse(unclear, &now), Err(Refusal::BadTime), "{unclear}");
        }
    }
}
