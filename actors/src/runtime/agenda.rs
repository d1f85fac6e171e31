//! The calendar, and the welcome card.

use std::time::Duration;

use cos_engine::{
    limits, local,
    ports::days::{Agenda, Appointment, Conditions},
    refusal::{Error, Refusal},
};
use tokio::time::timeout;

use super::Runtime;
use crate::directory::Caller;

/// Whatever is not set up, or cannot be had at once, is left out.
#[derive(Debug, Default)]
pub struct Welcome {
    /// With the time until it starts.
    pub next_event: Option<(Appointment, Duration)>,
    pub weather: Option<Conditions>,
}

impl Runtime {
    pub async fn agenda(&self, caller: &Caller, from: &str, to: &str) -> Result<Agenda, Error> {
        caller.require(caller.rights.sees_every_turn(), "read the calendar")?;
        let (core, period) = (&self.core, local::period(from, to, &self.core.local_now())?);
        let calendar = core.ports.days.calendar.as_ref().ok_or(Refusal::NoCalendar)?;
        let mut agenda = calendar.agenda(period).await.map_err(Refusal::BadPeriod)?;
        agenda.problems.iter_mut().for_each(|it| *it = core.settings.redactor.redact(it).into());
        Ok(agenda)
    }

    /// `at` is a latitude and a longitude.
    pub async fn welcome(&self, caller: &Caller, at: Option<(f64, f64)>) -> Result<Welcome, Error> {
        caller.require(caller.rights.sees_every_turn(), "read the calendar")?;
        let (ports, now) = (&self.core.ports.days, self.now());
        let next_event = async {
            let period = now.timestamp()..now.after(limits::WELCOME_HORIZON).timestamp();
            let agenda = ports.calendar.as_ref()?.agenda(period).await.ok()?;
            let next =
                agenda.events.into_iter().find(|it| it.days.is_none() && it.time.start >= now.timestamp())?;
            let wait = now.timestamp().duration_until(next.time.start).unsigned_abs();
            Some((next, wait))
        };
        let weather = async {
            let conditions = ports.weather.as_ref()?.now(at).await;
            conditions.inspect_err(|cause| tracing::warn!("there is no weather: {cause}")).ok()
        };
        let (next_event, weather) =
            tokio::join!(timeout(limits::WELCOME_WAIT, next_event), timeout(limits::WELCOME_WAIT, weather));
        Ok(Welcome { next_event: next_event.unwrap_or_default(), weather: weather.unwrap_or_default() })
    }
}
