//! The ports for the owner's calendars, and for the weather.

use std::{ops::Range, sync::Arc, time::Duration};

use async_trait::async_trait;
use jiff::{Timestamp, civil::Date};

/// Each is absent until the owner has configured it.
#[derive(Clone, Default)]
pub struct DayPorts {
    pub calendar: Option<Arc<dyn Calendar>>,
    pub weather: Option<Arc<dyn Weather>>,
}

#[async_trait]
pub trait Calendar: Send + Sync {
    /// The events that overlap a period. A calendar that takes longer than `patience`, or than its own deadline,
    /// is a gap. The error says what is wrong with the period.
    async fn agenda(&self, period: Range<Timestamp>, patience: Option<Duration>) -> Result<Agenda, String>;
}

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Agenda {
    /// In the order of their starts.
    pub events: Vec<Appointment>,
    /// A sentence for each calendar, file or event that could not be read, with the cause.
    pub problems: Vec<String>,
    /// One of those may hide an event of the period.
    pub has_gaps: bool,
}

/// One time that an event takes place. Its words are outside text.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Appointment {
    pub calendar: String,
    /// What a tool moves it by. Absent if its calendar cannot be written.
    pub id: Option<String>,
    pub title: String,
    pub time: Range<Timestamp>,
    /// The first and the last day of one that takes whole days.
    pub days: Option<(Date, Date)>,
    pub place: String,
    pub description: String,
    pub organizer: String,
    pub attendees: Vec<String>,
    pub is_tentative: bool,
    pub repeats: bool,
}

#[async_trait]
pub trait Weather: Send + Sync {
    /// At a latitude and longitude or, without them, at the configured place.
    async fn now(&self, at: Option<(f64, f64)>) -> Result<Conditions, String>;
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Conditions {
    /// Such as `14°C`.
    pub temperature: String,
    pub description: String,
    /// Empty if the place has no name.
    pub place: String,
}
