//! From events to the times that they take place: repeats, exceptions, and moved or cancelled instances.

use std::{
    collections::{BTreeSet, HashMap, HashSet},
    ops::Range,
    sync::Arc,
};

use cos_engine::ports::days::{Agenda, Appointment};
use jiff::{
    SignedDuration, Span, Timestamp,
    civil::{Date, DateTime},
    tz::TimeZone,
};

use super::{
    event::{Event, Problem, Sheet},
    rule::Effort,
    stamp::{Stamp, quoted},
};
use crate::limits::{AGENDA_EVENTS, RULE_STEPS, RULE_STEPS_PER_CALENDAR};

/// The instance of a series that an exception or a replacement means.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Instance {
    On(Date),
    At(Timestamp),
}

impl Instance {
    /// Exporters mix dates and times, so a series of whole days goes by the date alone.
    pub fn of(stamp: &Stamp, series: &Stamp, zone: &TimeZone) -> Self {
        match (stamp.is_date, series.is_date) {
            (false, false) => Self::At(stamp.instant(series.zone.as_ref().unwrap_or(zone))),
            _ if stamp.wall == stamp.wall.start_of_day() => Self::On(stamp.wall.date()),
            _ => Self::On(zone.to_datetime(stamp.instant(zone)).date()),
        }
    }
}

/// The problems that leave a gap come first.
pub fn agenda(calendar: &str, sheets: &[Arc<Sheet>], period: &Range<Timestamp>, zone: &TimeZone) -> Agenda {
    let mut agenda =
        Agenda { problems: sheets.iter().filter_map(|it| it.gap.clone()).collect(), ..Agenda::default() };
    let events = current(sheets);
    let mut replaced = HashMap::<_, Vec<_>>::new();
    for (_, event) in events.iter().filter(|(_, it)| !it.uid.is_empty()) {
        event.replaces.iter().for_each(|stamp| replaced.entry(&event.uid).or_default().push(stamp));
    }
    let is_off = |event: &Event| event.is_cancelled && event.replaces.is_none() && !event.uid.is_empty();
    let called_off: HashSet<_> = events.iter().filter(|(_, it)| is_off(it)).map(|(_, it)| &it.uid).collect();

    let (mut steps, mut shown) = (RULE_STEPS_PER_CALENDAR, HashSet::new());
    for (sheet, event) in events.iter().filter(|(_, it)| !it.is_cancelled && !called_off.contains(&it.uid)) {
        let allowed = steps.min(RULE_STEPS);
        let mut effort = Effort(allowed);
        let starts = event.starts(period, zone, &mut effort);
        steps -= allowed - effort.0;
        let Some(starts) = starts else {
            agenda
                .problems
                .push(format!("event {} repeats too often to work out", quoted(&event.words.title)));
            continue;
        };
        let replacements =
            replaced.get(&event.uid).filter(|_| event.replaces.is_none() && !starts.is_empty());
        let gone = event.excepted.iter().chain(replacements.into_iter().flatten().copied());
        let gone: HashSet<_> = gone.map(|stamp| Instance::of(stamp, &event.start, zone)).collect();
        for start in starts.into_iter().map(|wall| Stamp { wall, ..event.start.clone() }) {
            let is_gone = [Instance::On(start.wall.date()), Instance::of(&start, &start, zone)]
                .iter()
                .any(|it| gone.contains(it));
            let time = event.time_from(&start, zone);
            let overlaps = time.start < period.end && (time.end > period.start || time.start == period.start);
            if overlaps && !is_gone && shown.insert((&event.uid, &event.words.title, time.clone())) {
                agenda.events.push(event.appointment(calendar, sheet, &start, zone));
            }
        }
        if agenda.events.len() > 2 * AGENDA_EVENTS {
            agenda.events.sort_by_key(|it| it.time.start);
            agenda.events.truncate(AGENDA_EVENTS + 1);
        }
    }
    let (first, last) = (zone.to_datetime(period.start).date(), zone.to_datetime(period.end).date());
    let is_gap =
        |it: &&Problem| it.hides.as_ref().is_some_and(|days| *days.start() <= last && *days.end() >= first);
    let (gaps, others): (Vec<_>, Vec<_>) = sheets.iter().flat_map(|sheet| &sheet.problems).partition(is_gap);
    agenda.has_gaps = !(agenda.problems.is_empty() && gaps.is_empty());
    agenda.problems.extend(gaps.into_iter().chain(others).map(|it| it.text.clone()));
    agenda
}

/// Without the versions that a later invitation has overtaken.
fn current(sheets: &[Arc<Sheet>]) -> Vec<(&Sheet, &Event)> {
    let all = || sheets.iter().flat_map(|sheet| sheet.events.iter().map(move |event| (&**sheet, event)));
    fn name(event: &Event) -> (&str, Option<Timestamp>) {
        (&event.uid, event.replaces.as_ref().map(|it| it.instant(&TimeZone::UTC)))
    }
    let version = |event: &Event| (event.sequence, event.is_cancelled, event.made);
    let mut versions: Vec<_> = all().filter(|(_, it)| !it.uid.is_empty()).collect();
    versions.sort_by_key(|(_, event)| version(event));
    let latest: HashMap<_, _> =
        versions.iter().map(|&(sheet, it)| (name(it), (sheet, version(it)))).collect();
    let by_title: HashMap<_, _> =
        versions.iter().map(|&(_, it)| ((name(it), &it.words.title), version(it))).collect();
    let holds = |sheet: &Sheet, event: &Event| {
        let Some(&(its_sheet, newest)) = latest.get(&name(event)) else { return true };
        // One file has one version of an event, so under another title it is another event with a copied UID.
        let is_namesake = std::ptr::eq(sheet, its_sheet) && !event.is_cancelled;
        version(event) == newest
            || (is_namesake && by_title.get(&(name(event), &event.words.title)) == Some(&version(event)))
    };
    all().filter(|(sheet, event)| holds(sheet, event)).collect()
}

impl Event {
    pub fn time_from(&self, start: &Stamp, zone: &TimeZone) -> Range<Timestamp> {
        let own = start.zone.as_ref().unwrap_or(zone);
        let start = start.instant(own);
        let length = *self.lengths.get(&start).unwrap_or(&self.length);
        start..start.to_zoned_datetime(own.clone()).saturating_add(length).timestamp()
    }

    /// On its own wall clock: all that may reach into the period, and a few more.
    fn starts(
        &self,
        period: &Range<Timestamp>,
        zone: &TimeZone,
        effort: &mut Effort,
    ) -> Option<BTreeSet<DateTime>> {
        let own = self.start.zone.as_ref().unwrap_or(zone);
        let margin = SignedDuration::from_hours(3);
        let days = own.to_datetime(period.start).saturating_sub(self.length).saturating_sub(margin).date()
            ..=own.to_datetime(period.end).date();
        let added = self.added.iter().map(|stamp| match Instance::of(stamp, &self.start, zone) {
            Instance::On(date) => date.to_datetime(self.start.wall.time()),
            Instance::At(instant) => own.to_datetime(instant),
        });
        let may_reach = |it: &DateTime| days.contains(&it.date()) || !self.lengths.is_empty();
        let mut starts: BTreeSet<_> = added.chain([self.start.wall]).filter(may_reach).collect();
        for rule in self.rules.iter().filter(|_| self.replaces.is_none()) {
            starts.extend(rule.times(self.start.wall, own, &days, effort)?);
        }
        Some(starts)
    }

    fn appointment(&self, calendar: &str, sheet: &Sheet, start: &Stamp, zone: &TimeZone) -> Appointment {
        let (time, first) = (self.time_from(start, zone), start.wall.date());
        let last = zone.to_datetime(time.end).date().saturating_sub(Span::new().days(1)).max(first);
        let original = self.replaces.as_ref().unwrap_or(start);
        let instance =
            if original.is_date { original.value() } else { Stamp::utc(original.instant(zone)).value() };
        let instance = if self.repeats() { format!(":{instance}") } else { String::new() };
        Appointment {
            calendar: calendar.into(),
            id: sheet.handle.as_ref().map(|handle| format!("{calendar}:{handle}{instance}")),
            time,
            days: start.is_date.then_some((first, last)),
            repeats: self.repeats(),
            ..self.words.clone()
        }
    }
}
