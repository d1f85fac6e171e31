//! The calendar, and the welcome card.

use std::{ops::Range, time::Duration};

use cos_engine::{
    limits, local,
    ports::days::{Agenda, Appointment, Conditions},
    refusal::{Error, Refusal},
};
use jiff::Timestamp;
use tokio::time::timeout;

use super::Runtime;
use crate::directory::Caller;

/// Whatever is not set up, or cannot be had at once, is left out.
#[derive(Debug, Default)]
pub struct Welcome {
    /// With the time until it starts.
    pub next_event: Option<(Appointment, Duration)>,
    /// Empty unless a calendar may hold an earlier event than that.
    pub problems: Vec<String>,
    pub weather: Option<Conditions>,
}

impl Runtime {
    pub async fn agenda(&self, caller: &Caller, from: &str, to: &str) -> Result<Agenda, Error> {
        caller.require(caller.rights.sees_every_turn(), "read the calendar")?;
        Ok(self.read_calendars(local::period(from, to, &self.core.local_now())?, None).await?)
    }

    async fn read_calendars(
        &self,
        period: Range<Timestamp>,
        patience: Option<Duration>,
    ) -> Result<Agenda, Refusal> {
        let calendar = self.core.ports.days.calendar.as_ref().ok_or(Refusal::NoCalendar)?;
        let mut agenda = calendar.agenda(period, patience).await.map_err(Refusal::BadPeriod)?;
        agenda.problems.iter_mut().for_each(|it| *it = self.core.settings.redactor.redact(it).into());
        Ok(agenda)
    }

    /// `at` is a latitude and a longitude.
    pub async fn welcome(&self, caller: &Caller, at: Option<(f64, f64)>) -> Result<Welcome, Error> {
        caller.require(caller.rights.sees_every_turn(), "read the calendar")?;
        let (ports, now) = (&self.core.ports.days, self.now());
        let period = now.timestamp()..now.after(limits::WELCOME_HORIZON).timestamp();
        let agenda = self.read_calendars(period, Some(limits::WELCOME_WAIT));
        let weather = async {
            let conditions = ports.weather.as_ref()?.now(at).await;
            conditions.inspect_err(|cause| tracing::warn!("there is no weather: {cause}")).ok()
        };
        let (agenda, weather) = tokio::join!(agenda, timeout(limits::WELCOME_WAIT, weather));
        let (Agenda { events, problems, has_gaps }, now) = (agenda.unwrap_or_default(), now.timestamp());
        let next = events.into_iter().find(|it| it.days.is_none() && it.time.start >= now);
        Ok(Welcome {
            next_event: next.map(|it| {
                let wait = now.duration_until(it.time.start).unsigned_abs();
                (it, wait)
            }),
            problems: if has_gaps { problems } else { Vec::new() },
            weather: weather.unwrap_or_default(),
        })
    }
}
