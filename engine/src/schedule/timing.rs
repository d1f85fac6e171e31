//! When a schedule is due. Repeats are counted on the wall clock, so a change of the clocks neither
//! doubles nor drops one.

use std::{fmt, iter};

use croner::{
    Cron,
    parser::{CronParser, Seconds, Year},
};
use jiff::{SignedDuration, civil::DateTime, tz::TimeZone};
use serde::{Deserialize, Serialize};

use crate::{ids::Time, limits, policy::Day, refusal::Refusal};

/// A time that the clocks skip runs up to this much later, so a search starts this far back.
const CLOCK_CHANGE: SignedDuration = SignedDuration::from_hours(2);
const MINUTES_PER_DAY: u64 = 24 * 60;

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Timing {
    Never,
    Once(Time),
    Cron(String),
}

/// One time that a schedule is due.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Due {
    pub slot: Slot,
    pub time: Time,
}

/// A reading of the wall clock, in minutes since it read 1970.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Slot(pub u64);

impl Slot {
    fn of(wall: DateTime) -> Self {
        Self(TimeZone::UTC.to_timestamp(wall).map_or(0, |it| Time::from(it).0 / 60_000))
    }

    pub fn wall(self) -> DateTime {
        TimeZone::UTC.to_datetime(Time(self.0.saturating_mul(60_000)).timestamp())
    }

    pub fn day(self) -> Day {
        Day(u32::try_from(self.0 / MINUTES_PER_DAY).unwrap_or(u32::MAX))
    }
}

impl fmt::Display for Slot {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.wall().strftime("%a %Y-%m-%d %H:%M").fmt(f)
    }
}

impl Timing {
    /// Five fields, as in a crontab.
    pub fn cron(pattern: &str, now: Time) -> Result<Self, Refusal> {
        Refusal::check_length("cron pattern", pattern, limits::NAME_BYTES)?;
        let timing = Self::Cron(pattern.split_whitespace().collect::<Vec<_>>().join(" "));
        let problem = match timing.pattern() {
            None => "give minute, hour, day of the month, month and weekday, as in \"0 9 * * mon-fri\"",
            Some(_) if timing.dues(now, None, TimeZone::UTC).next().is_none() => "no date fits that pattern",
            Some(_) => return Ok(timing),
        };
        Err(Refusal::BadSchedule(problem.into()))
    }

    /// Such as "At 09:00, on Monday".
    pub fn describe(&self) -> Option<String> {
        Some(self.pattern()?.describe().trim_end_matches('.').into())
    }

    /// Each is later than the one before on both clocks, starting from `handled`. A single time is owed even if
    /// it was past at `since`.
    pub(super) fn dues(
        &self,
        since: Time,
        handled: Option<Due>,
        zone: TimeZone,
    ) -> impl Iterator<Item = Due> + use<> {
        let wall = |time: Time| zone.to_datetime(time.timestamp());
        let once =
            if let Self::Once(time) = *self { Some(Due { slot: Slot::of(wall(time)), time }) } else { None };
        let mut floor = handled.map_or(since, |due| due.time.max(since));
        let mut after =
            wall(floor).saturating_sub(CLOCK_CHANGE).max(handled.map_or(DateTime::MIN, |it| it.slot.wall()));
        let pattern = self.pattern();
        once.into_iter().chain(iter::from_fn(move || {
            loop {
                after = pattern.as_ref()?.find_next_occurrence(&after, false).ok()?;
                let time = Time::from(zone.to_timestamp(after).ok()?);
                if time > floor {
                    floor = time;
                    return Some(Due { slot: Slot::of(after), time });
                }
            }
        }))
    }

    fn pattern(&self) -> Option<Cron> {
        let Self::Cron(pattern) = self else { return None };
        CronParser::builder().seconds(Seconds::Disallowed).year(Year::Disallowed).build().parse(pattern).ok()
    }
}
