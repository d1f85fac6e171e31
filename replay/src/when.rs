//! Times as people type them.

use std::str::FromStr;

use cos_engine::ids::Time;
use jiff::{
    Span, Timestamp, ZonedDateTime,
    civil::{self, Date, Weekday},
};

const WEEKDAYS: [&str; 7] = ["monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"];
const CLOCK_FORMATS: [&str; 4] = ["%H:%M", "%H:%M:%S%.f", "%I%p", "%I:%M%p"];

#[derive(Debug, Clone, Copy)]
pub enum When {
    Exactly(Timestamp),
    Ago(Span),
    /// With no time of day, it is the whole day.
    On(Day, Option<civil::Time>),
}

#[derive(Debug, Clone, Copy)]
pub enum Day {
    Today,
    Yesterday,
    /// The latest one, which may be today.
    Weekday(Weekday),
    Date(Date),
}

#[derive(Debug, thiserror::Error)]
#[error(
    "that is not a time; try today, yesterday, monday, 14:30, 2pm, \"yesterday 14:30\", 2027-01-31, \
     \"2027-01-31 14:30\", 2h or \"3 days ago\""
)]
pub struct ParseWhenError;

impl When {
    /// Its first moment. Where the clocks go back, that is the earlier of the two.
    pub fn start(self, now: &ZonedDateTime) -> Time {
        self.moments(now).map_or(Time(0), |[start, _]| start.into())
    }

    pub fn end(self, now: &ZonedDateTime) -> Time {
        self.moments(now).map_or(Time(u64::MAX), |[_, end]| end.into())
    }

    fn moments(self, now: &ZonedDateTime) -> Result<[Timestamp; 2], jiff::Error> {
        let (day, time) = match self {
            Self::Exactly(moment) => return Ok([moment; 2]),
            Self::Ago(span) => return Ok([now.saturating_sub(span).timestamp(); 2]),
            Self::On(day, time) => (day.date(now.date())?, time),
        };
        let local = |time| now.time_zone().to_ambiguous_timestamp(day.to_datetime(time));
        Ok(match time {
            Some(time) => [local(time).earlier()?, local(time).later()?],
            None => [local(civil::Time::MIN).compatible()?, local(civil::Time::MAX).later()?],
        })
    }
}

impl Day {
    fn date(self, today: Date) -> Result<Date, jiff::Error> {
        match self {
            Self::Today => Ok(today),
            Self::Yesterday => today.yesterday(),
            Self::Weekday(weekday) => today.tomorrow()?.nth_weekday(-1, weekday),
            Self::Date(date) => Ok(date),
        }
    }

    fn parse(word: &str) -> Option<Self> {
        let weekday = WEEKDAYS.iter().position(|name| word.len() >= 3 && name.starts_with(word));
        match (word, weekday) {
            ("today", _) => Some(Self::Today),
            ("yesterday", _) => Some(Self::Yesterday),
            (_, Some(nth)) => Some(Self::Weekday(Weekday::Monday.wrapping_add(nth as i64))),
            _ => Date::strptime("%Y-%m-%d", word).ok().filter(|date| date.year() > 999).map(Self::Date),
        }
    }
}

impl FromStr for When {
    type Err = ParseWhenError;

    fn from_str(text: &str) -> Result<Self, ParseWhenError> {
        let text = text.split_whitespace().filter(|word| *word != "at").collect::<Vec<_>>().join(" ");
        let lower = text.to_lowercase();
        let on_a_day = |(day, time)| Some(Self::On(Day::parse(day)?, Some(clock(time)?)));
        let ago = || if lower == "now" { Some(Span::new()) } else { lower.parse().ok() };
        (text.parse().ok().map(Self::Exactly))
            .or_else(|| Day::parse(&lower).map(|day| Self::On(day, None)))
            .or_else(|| clock(&lower).map(|time| Self::On(Day::Today, Some(time))))
            .or_else(|| [' ', 't'].into_iter().filter_map(|gap| lower.split_once(gap)).find_map(on_a_day))
            .or_else(|| ago().map(|span| Self::Ago(span.abs())))
            .ok_or(ParseWhenError)
    }
}

fn clock(text: &str) -> Option<civil::Time> {
    let text = text.replace(' ', "");
    CLOCK_FORMATS.iter().find_map(|format| civil::Time::strptime(format, &text).ok())
}

#[cfg(test)]
mod tests {
    use super::*;

    /// On the Monday after Lisbon's clocks went back.
    #[track_caller]
    fn check(text: &str, start: &str, end: &str) {
        let zone = jiff::tz::TimeZone::posix("WET0WEST,M3.5.0/1,M10.5.0").unwrap();
        let now = "2026-10-26T15:00:00Z".parse::<Timestamp>().unwrap().to_zoned_datetime(zone);
        let when: When = text.parse().unwrap();
        let expected = |time: &str| format!("2026-10-{time}Z");
        assert_eq!([when.start(&now), when.end(&now)].map(|it| it.to_string()), [start, end].map(expected));
    }

    #[test]
    fn a_day_is_the_whole_local_day() {
        for text in ["yesterday", " Yesterday ", "sun", "Sunday", "2026-10-25"] {
            check(text, "24T23:00:00.000", "25T23:59:59.999");
        }
        check("monday", "26T00:00:00.000", "26T23:59:59.999");
        check("tuesday", "19T23:00:00.000", "20T22:59:59.999");
    }

    #[test]
    fn a_moment_can_be_typed_in_many_ways() {
        let ways = ["14:00", "2pm", "2:00 PM", "today at 14:00", "2026-10-26 14:00:00.0", "2026-10-26T14:00"];
        for text in ways.into_iter().chain(["2026-10-26T16:00+02:00", "1h", "60m", "1 hour ago", "-1h"]) {
            check(text, "26T14:00:00.000", "26T14:00:00.000");
        }
        check("9:05", "26T09:05:00.000", "26T09:05:00.000");
        check("now", "26T15:00:00.000", "26T15:00:00.000");
    }

    #[test]
    fn a_time_that_came_twice_covers_both() {
        check("yesterday 1:30", "25T00:30:00.000", "25T01:30:00.000");
    }

    #[test]
    fn what_could_mean_several_things_is_refused() {
        for text in ["", "01/02/2027", "01-02-27", "25:00", "12", "soon"] {
            assert!(text.parse::<When>().is_err(), "{text}");
        }
    }
}
