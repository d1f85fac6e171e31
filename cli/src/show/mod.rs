//! What commands print: results on standard output, and everything else on standard error.

pub mod audit;
pub mod captions;
pub mod csv;
pub mod days;
pub mod gate;
pub mod live;
pub mod meeting;
pub mod memory;
pub mod progress;
pub mod replay;
pub mod rerun;
pub mod rule;
pub mod status;
pub mod trace;
pub mod turn;
pub mod upkeep;
pub mod usage;
pub mod view;

use std::{
    io::{self, IsTerminal, Write},
    time::Duration,
};

pub use cos_gateway::safe;
use jiff::{Timestamp, tz::TimeZone};
use serde_json::Value;

#[derive(Debug, Clone, Copy)]
pub struct Out {
    pub is_json: bool,
}

impl Out {
    pub fn new(is_json: bool) -> Self {
        Self { is_json }
    }

    /// For a command that needs the tools started, and has nothing to ask.
    pub fn without_questions(self) -> Self {
        Self { is_json: true }
    }

    /// Whether someone is there to watch and to answer.
    pub fn is_interactive(self) -> bool {
        !self.is_json && io::stdin().is_terminal() && io::stdout().is_terminal()
    }

    /// One result, in whichever form was asked for.
    pub fn print(self, json: impl FnOnce() -> Value, words: impl FnOnce() -> String) -> io::Result<()> {
        self.write(&mut io::stdout(), json, words)
    }

    pub fn write(
        self,
        to: &mut impl Write,
        json: impl FnOnce() -> Value,
        words: impl FnOnce() -> String,
    ) -> io::Result<()> {
        if self.is_json {
            writeln!(to, "{}", safe::json(&json().to_string()))
        } else {
            writeln!(to, "{}", safe::text(&words()))
        }
    }
}

/// A protobuf enum's value as the manual spells it: `TURN_STATE_WAITING` is `waiting`.
pub fn word(wire_name: &str, prefix: &str) -> String {
    wire_name.strip_prefix(prefix).unwrap_or(wire_name).to_lowercase()
}

pub fn timestamp(time: Option<prost_types::Timestamp>) -> Option<Timestamp> {
    time.and_then(|time| Timestamp::new(time.seconds, time.nanos).ok())
}

pub fn json_time(time: Option<prost_types::Timestamp>) -> Value {
    timestamp(time).map(|time| format!("{time:.3}")).into()
}

pub fn local_time(time: Option<prost_types::Timestamp>, zone: &TimeZone, format: &str) -> String {
    timestamp(time).unwrap_or_default().to_zoned_datetime(zone.clone()).strftime(format).to_string()
}

pub fn duration(duration: Option<prost_types::Duration>) -> Option<Duration> {
    duration?.try_into().ok()
}

/// JSON that arrived as text. It is empty once forgotten.
pub fn json_value(text: &str) -> Value {
    serde_json::from_str(text).unwrap_or_default()
}

/// Protobuf has an empty string for an absent one.
pub fn given(text: &str) -> Option<&str> {
    Some(text).filter(|text| !text.is_empty())
}
