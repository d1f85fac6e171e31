//! What an endpoint says about its own hardware.

use serde::{Deserialize, Serialize};

use crate::ids::Time;

/// A part that is left out stays as it was.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Report {
    pub microphone: Option<Microphone>,
    pub speaker: Option<Speaker>,
    pub battery: Option<Battery>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Microphone {
    Working,
    /// It is on, and hears nothing.
    Silent,
    Off,
    Missing,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Speaker {
    Up,
    Down,
    Missing,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Battery {
    pub percent: u8,
    #[serde(default)]
    pub charging: bool,
}

/// The last word on each part, and since when it has been that.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Hardware {
    pub microphone: Option<(Microphone, Time)>,
    pub speaker: Option<(Speaker, Time)>,
    pub battery: Option<(Battery, Time)>,
}

impl Hardware {
    #[must_use]
    pub fn after(self, report: Report, now: Time) -> Self {
        fn latest<T: PartialEq>(known: Option<(T, Time)>, said: Option<T>, now: Time) -> Option<(T, Time)> {
            let news = said.filter(|said| known.as_ref().is_none_or(|(known, _)| known != said));
            news.map(|said| (said, now)).or(known)
        }
        Self {
            microphone: latest(self.microphone, report.microphone, now),
            speaker: latest(self.speaker, report.speaker, now),
            battery: latest(self.battery, report.battery, now),
        }
    }
}
