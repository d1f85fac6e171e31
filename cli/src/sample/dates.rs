//! Dates that move with the day, so that the sample always has a meeting this afternoon.

use anyhow::{Context, Result};
use jiff::{
    Span,
    civil::{Date, Weekday},
    fmt::strtime,
};

/// Fills in `{{+3}}`, `{{-1}}` and `{{fri}}`, the next Friday. `{{+0 %Y%m%d}}` also gives the form.
pub fn with_dates(text: &str, today: Date) -> Result<String> {
    let mut parts = text.split("{{");
    let mut filled = parts.next().unwrap_or_default().to_owned();
    for part in parts {
        let (inside, rest) = part.split_once("}}").context("a {{ has no }}")?;
        let (day, form) = inside.trim().split_once(' ').unwrap_or((inside.trim(), "%F"));
        let unknown = || format!("{{{{{inside}}}}} is no date; write one as {{{{+3}}}} or {{{{fri}}}}");
        filled += &strtime::format(form, date(day, today).with_context(unknown)?)?;
        filled += rest;
    }
    Ok(filled)
}

fn date(day: &str, today: Date) -> Option<Date> {
    if let Ok(days) = day.parse::<i16>() {
        return today.checked_add(Span::new().days(days)).ok();
    }
    let weekday: Weekday = strtime::parse("%a", day).ok()?.weekday()?;
    today.nth_weekday(1, weekday).ok()
}
