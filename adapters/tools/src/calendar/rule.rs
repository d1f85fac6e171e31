//! Recurrence rules (RFC 5545, section 3.3.10), worked out on the wall clock.

use std::{ops::RangeInclusive, str::FromStr};

use jiff::{
    Span,
    civil::{Date, DateTime, Time, Weekday},
    tz::TimeZone,
};

use super::stamp::{Stamp, quoted};

const WEEKDAYS: [&str; 7] = ["MO", "TU", "WE", "TH", "FR", "SA", "SU"];

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
enum Frequency {
    Minutely,
    Hourly,
    #[default]
    Daily,
    Weekly,
    Monthly,
    Yearly,
}

/// A list that is empty allows anything. A negative place counts from the end.
#[derive(Debug, Clone, Default)]
pub struct Rule {
    frequency: Frequency,
    interval: i64,
    count: Option<usize>,
    until: Option<Stamp>,
    week_start: Option<Weekday>,
    months: Vec<i16>,
    weeks: Vec<i16>,
    year_days: Vec<i16>,
    month_days: Vec<i16>,
    /// Each with its place in the month or year, or 0 for every one.
    weekdays: Vec<(i16, Weekday)>,
    hours: Vec<i16>,
    minutes: Vec<i16>,
    places: Vec<i16>,
}

/// The steps that are left for one calendar's rules.
pub struct Effort(pub usize);

impl Effort {
    fn spend(&mut self, steps: usize) -> Option<()> {
        self.0 = self.0.checked_sub(steps)?;
        Some(())
    }
}

impl Rule {
    pub fn parse(text: &str) -> Result<Self, String> {
        let (mut rule, upper) = (Self { interval: 1, ..Self::default() }, text.to_ascii_uppercase());
        let is_sound = upper
            .split(';')
            .filter_map(|it| it.split_once('='))
            .all(|(key, value)| rule.set(key.trim(), value.trim()).is_some());
        if is_sound && upper.contains("FREQ=") {
            Ok(rule)
        } else {
            Err(format!("its rule {} is not understood", quoted(text)))
        }
    }

    fn set(&mut self, key: &str, value: &str) -> Option<()> {
        let weekday = |name: &str| {
            Weekday::from_monday_zero_offset(WEEKDAYS.iter().position(|it| *it == name)? as i8).ok()
        };
        match key {
            "FREQ" => {
                use Frequency::*;
                let all = [Minutely, Hourly, Daily, Weekly, Monthly, Yearly];
                self.frequency = all.into_iter().find(|it| format!("{it:?}").eq_ignore_ascii_case(value))?;
            }
            "INTERVAL" => self.interval = value.parse::<u16>().ok()?.max(1).into(),
            // Some exporters write 0 for no end.
            "COUNT" => self.count = Some(value.parse::<usize>().ok()?).filter(|count| *count > 0),
            "UNTIL" => self.until = Some(Stamp::parse(value).ok()?),
            "WKST" => self.week_start = Some(weekday(value)?),
            "BYMONTH" => self.months = numbers(value, 1..=12)?,
            "BYWEEKNO" => self.weeks = numbers(value, -53..=53)?,
            "BYYEARDAY" => self.year_days = numbers(value, -366..=366)?,
            "BYMONTHDAY" => self.month_days = numbers(value, -31..=31)?,
            "BYHOUR" => self.hours = numbers(value, 0..=23)?,
            "BYMINUTE" => self.minutes = numbers(value, 0..=59)?,
            "BYSETPOS" => self.places = numbers(value, -366..=366)?,
            "BYDAY" => {
                for day in value.split(',').map(str::trim) {
                    let (place, name) = day.split_at_checked(day.len().checked_sub(2)?)?;
                    let day =
                        (if place.is_empty() { 0 } else { numbers(place, -53..=53)?[0] }, weekday(name)?);
                    self.weekdays.extend((!self.weekdays.contains(&day)).then_some(day));
                }
            }
            "RSCALE" if value != "GREGORIAN" => return None,
            _ => {}
        }
        Some(())
    }

    /// Such as `M3.5.0`, for a rule of one weekday in one month that has no end.
    pub fn posix_day(&self) -> Option<String> {
        let (&[month], &[(place, day)], None) = (&self.months[..], &self.weekdays[..], &self.until) else {
            return None;
        };
        let week = match (place, self.places.first(), self.month_days.first()) {
            (0, Some(place), _) => *place,
            (0, _, Some(25)) => -1,
            (0, _, Some(first)) if first % 7 == 1 => first / 7 + 1,
            _ => place,
        };
        Some(format!("M{month}.{}.{}", if week == -1 { 5 } else { week }, day.to_sunday_zero_offset()))
    }

    /// The times after `start` that fall on some days. Nothing if that takes more effort than is left.
    pub fn times(
        &self,
        start: DateTime,
        zone: &TimeZone,
        days: &RangeInclusive<Date>,
        effort: &mut Effort,
    ) -> Option<Vec<DateTime>> {
        let until = match &self.until {
            Some(until) if until.is_date => until.wall.end_of_day(),
            Some(until) => zone.to_datetime(until.instant(zone)),
            None => DateTime::MAX,
        };
        let (first, last) = (self.period_of(start.date()), self.period_of(until.date().min(*days.end())));
        let step = if self.minutes_per_step().is_some() { 1 } else { self.interval };
        // Only a count needs the times before those that are asked for.
        let skipped = if self.count.is_some() {
            0
        } else {
            (self.period_of(*days.start()) - first).max(0) / step * step
        };
        let (mut found, mut left) =
            (Vec::new(), self.count.map_or(usize::MAX, |count| count.saturating_sub(1)));
        for period in (first + skipped..=last).step_by(step as usize) {
            let mut times = Vec::new();
            for day in self.days_of(period) {
                effort.spend(1)?;
                if self.has_day(day, start.date()) {
                    self.add_times(day, start, &mut times, effort)?;
                }
            }
            let total = times.len() as i64;
            let chosen = (1..).zip(times).filter(|(place, _)| allows(&self.places, *place, total));
            for (_, time) in chosen.filter(|(_, time)| *time > start && *time <= until).take(left) {
                left -= 1;
                found.extend(days.contains(&time.date()).then_some(time));
            }
            if left == 0 {
                break;
            }
        }
        Some(found)
    }

    fn minutes_per_step(&self) -> Option<i64> {
        match self.frequency {
            Frequency::Minutely => Some(1),
            Frequency::Hourly => Some(60),
            _ => None,
        }
    }

    /// Numbers the years, months, weeks or days.
    fn period_of(&self, date: Date) -> i64 {
        let day = self.day_zero().duration_until(date).as_hours() / 24;
        match self.frequency {
            Frequency::Yearly => date.year().into(),
            Frequency::Monthly => i64::from(date.year()) * 12 + i64::from(date.month()) - 1,
            Frequency::Weekly => day.div_euclid(7),
            _ => day,
        }
    }

    /// One that starts a week.
    fn day_zero(&self) -> Date {
        jiff::civil::date(2001, 1, 1 + self.week_start.map_or(0, Weekday::to_monday_zero_offset))
    }

    fn days_of(&self, period: i64) -> impl Iterator<Item = Date> {
        let after_zero = |days| self.day_zero().checked_add(Span::new().try_days(days)?);
        let first = match self.frequency {
            Frequency::Yearly => Date::new(period as i16, 1, 1).map(|it| (it, it.days_in_year() as usize)),
            Frequency::Monthly => Date::new((period / 12) as i16, (period % 12) as i8 + 1, 1)
                .map(|it| (it, it.days_in_month() as usize)),
            Frequency::Weekly => after_zero(period * 7).map(|it| (it, 7)),
            _ => after_zero(period).map(|it| (it, 1)),
        };
        first.into_iter().flat_map(|(first, days)| {
            std::iter::successors(Some(first), |day| day.tomorrow().ok()).take(days)
        })
    }

    fn has_day(&self, day: Date, start: Date) -> bool {
        let in_month = (i64::from(day.day()), i64::from(day.days_in_month()));
        let in_year = (i64::from(day.day_of_year()), i64::from(day.days_in_year()));
        let (nth, of) =
            if self.frequency == Frequency::Yearly && self.months.is_empty() { in_year } else { in_month };
        let has_places = matches!(self.frequency, Frequency::Monthly | Frequency::Yearly);
        let is_named = |&(place, weekday): &(i16, Weekday)| {
            let places = [0, (nth - 1) / 7 + 1, -((of - nth) / 7) - 1];
            weekday == day.weekday() && (!has_places || places.contains(&place.into()))
        };
        let is_in_a_week = || {
            let shift =
                Weekday::Thursday.to_monday_zero_offset() - day.weekday().since(self.day_zero().weekday());
            let middle = day.saturating_add(Span::new().days(shift));
            let (before, after) =
                ((middle.day_of_year() - 1) / 7, (middle.days_in_year() - middle.day_of_year()) / 7);
            allows(&self.weeks, (before + 1).into(), (before + after + 1).into())
        };
        let names_days =
            !(self.weekdays.is_empty() && self.month_days.is_empty() && self.year_days.is_empty());
        let is_like_the_start = match self.frequency {
            _ if names_days => true,
            Frequency::Yearly if self.weeks.is_empty() => {
                day.day() == start.day() && (!self.months.is_empty() || day.month() == start.month())
            }
            Frequency::Monthly => day.day() == start.day(),
            Frequency::Weekly | Frequency::Yearly => day.weekday() == start.weekday(),
            _ => true,
        };
        is_like_the_start
            && allows(&self.months, day.month().into(), 12)
            && allows(&self.month_days, in_month.0, in_month.1)
            && allows(&self.year_days, in_year.0, in_year.1)
            && (self.weekdays.is_empty() || self.weekdays.iter().any(is_named))
            && (self.weeks.is_empty() || is_in_a_week())
    }

    fn add_times(
        &self,
        day: Date,
        start: DateTime,
        times: &mut Vec<DateTime>,
        effort: &mut Effort,
    ) -> Option<()> {
        let step = self.minutes_per_step();
        let chosen = |named: &[i16], own: i8, every: Option<i16>| match (named, every) {
            ([], Some(count)) => (0..count).collect(),
            ([], None) => vec![own.into()],
            _ => named.to_vec(),
        };
        let hours = chosen(&self.hours, start.hour(), step.map(|_| 24));
        let minutes = chosen(&self.minutes, start.minute(), (step == Some(1)).then_some(60));
        effort.spend(hours.len() * minutes.len())?;
        let steps = |time: DateTime, step: i64| DateTime::MIN.duration_until(time).as_mins() / step;
        for (hour, minute) in hours.iter().flat_map(|hour| minutes.iter().map(move |minute| (*hour, *minute)))
        {
            let time = day.to_datetime(Time::new(hour as i8, minute as i8, start.second(), 0).ok()?);
            times.extend(
                step.is_none_or(|step| (steps(time, step) - steps(start, step)) % self.interval == 0)
                    .then_some(time),
            );
        }
        Some(())
    }
}

/// Whether a list allows the `nth` of so many.
fn allows(list: &[i16], nth: i64, total: i64) -> bool {
    list.is_empty()
        || [nth, nth - total - 1]
            .iter()
            .any(|it| i16::try_from(*it).is_ok_and(|it| list.binary_search(&it).is_ok()))
}

/// In order, and each once.
fn numbers(text: &str, range: RangeInclusive<i16>) -> Option<Vec<i16>> {
    let number = |text: &str| i16::from_str(text.trim()).ok().filter(|it| range.contains(it));
    Some(
        text.split(',').map(number).collect::<Option<std::collections::BTreeSet<_>>>()?.into_iter().collect(),
    )
}
