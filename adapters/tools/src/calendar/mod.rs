//! The owner's calendars: ICS files, folders and addresses, and CalDAV.

mod create;
mod dav;
mod error;
mod event;
mod ics;
mod list;
mod reschedule;
mod rule;
mod series;
mod source;
mod stamp;
#[cfg(test)]
mod tests;

use std::{ops::Range, sync::Arc, time::Duration};

use async_trait::async_trait;
use cos_engine::ports::days::{Agenda, Calendar};
use futures::future::join_all;
use jiff::{Timestamp, tz::TimeZone};
use tokio::{task::spawn_blocking, time::timeout};

use self::{dav::Dav, error::CalendarError, source::Source};
pub use self::{dav::DavConfig, source::Location};
use crate::{
    builtin::Entry,
    limits::{AGENDA_EVENTS, AGENDA_PERIOD, AGENDA_PROBLEMS},
    web::Http,
};

pub struct Calendars {
    sources: Vec<Source>,
    /// The owner's, for whole days and for times that name none.
    zone: TimeZone,
}

impl Calendars {
    /// It touches neither the disk nor the network.
    pub fn new(named: Vec<(String, Location)>, zone: TimeZone) -> Self {
        let http = Arc::new(Http::new(None));
        let sources = named.into_iter().map(|(name, location)| Source::new(name, location, http.clone()));
        Self { sources: sources.collect(), zone }
    }

    /// A sentence for each calendar that is off for want of its secret.
    pub(crate) fn problems(&self) -> Vec<String> {
        self.sources.iter().filter_map(|it| Some(format!("Calendar {}: {}.", it.name, it.lock()?))).collect()
    }

    /// The CalDAV calendar of that name or, without a name, the only one.
    fn writable(&self, name: Option<&str>) -> Result<(&str, &Dav), CalendarError> {
        let all: Vec<_> = self.sources.iter().filter_map(|it| Some((it.name.as_str(), it.dav()?))).collect();
        let mut fitting =
            all.iter().filter(|(own, _)| name.is_none_or(|name| own.eq_ignore_ascii_case(name)));
        match (fitting.next(), fitting.next()) {
            // The one that is locked may be the one that is meant.
            (Some(only), None) if name.is_some() || !self.sources.iter().any(Source::is_locked_dav) => {
                Ok(*only)
            }
            _ => Err(CalendarError::WhichCalendar(all.iter().map(|it| it.0).collect::<Vec<_>>().join(", "))),
        }
    }

    async fn of_source(
        &self,
        source: &Source,
        period: Range<Timestamp>,
        patience: Option<Duration>,
    ) -> Agenda {
        let (name, zone, read) = (source.name.clone(), self.zone.clone(), source.read(&period, &self.zone));
        let sheets = match patience {
            Some(patience) => {
                timeout(patience, read).await.unwrap_or_else(|_| source.meanwhile(patience, &zone))
            }
            None => read.await,
        };
        let expanded = spawn_blocking(move || series::agenda(&name, &sheets, &period, &zone)).await;
        let mut agenda = expanded.unwrap_or_else(|cause| Agenda {
            problems: vec![CalendarError::from(cause).to_string()],
            has_gaps: true,
            ..Agenda::default()
        });
        let more = agenda.problems.len().saturating_sub(AGENDA_PROBLEMS);
        agenda.problems.truncate(AGENDA_PROBLEMS);
        agenda.problems.extend((more > 0).then(|| format!("{more} more files or events cannot be read")));
        agenda.problems.iter_mut().for_each(|it| *it = format!("Calendar {}: {it}.", source.name));
        agenda
    }
}

#[async_trait]
impl Calendar for Calendars {
    async fn agenda(&self, period: Range<Timestamp>, patience: Option<Duration>) -> Result<Agenda, String> {
        if period.is_empty() {
            return Err("the period ends before it starts".into());
        } else if period.start.duration_until(period.end).unsigned_abs() > AGENDA_PERIOD {
            return Err("the period is longer than a year; ask for less at once".into());
        }
        let mut parts =
            join_all(self.sources.iter().map(|it| self.of_source(it, period.clone(), patience))).await;
        parts.sort_by_key(|part| !part.has_gaps);
        let mut whole = Agenda { has_gaps: parts.iter().any(|part| part.has_gaps), ..Agenda::default() };
        for part in parts {
            whole.events.extend(part.events);
            whole.problems.extend(part.problems);
        }
        whole.events.sort_by_key(|it| (it.time.start, it.days.is_none(), it.time.end));
        if whole.events.len() > AGENDA_EVENTS {
            whole.events.truncate(AGENDA_EVENTS);
            whole
                .problems
                .insert(0, format!("Only the first {AGENDA_EVENTS} events are given; ask for fewer days."));
            whole.has_gaps = true;
        }
        Ok(whole)
    }
}

pub fn entries(calendars: Option<Arc<Calendars>>) -> [Entry; 3] {
    let writable = calendars.clone().filter(|it| it.sources.iter().any(|source| source.dav().is_some()));
    let writable = writable.ok_or("add a calendar with `caldav` under [calendars] in config.toml");
    let readable = calendars.ok_or("add a calendar under [calendars] in config.toml");
    [list::entry(readable), create::entry(writable.clone()), reschedule::entry(writable)]
}
