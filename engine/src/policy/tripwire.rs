//! Signs that something has gone wrong. Any of them halts all actions.

use std::{collections::VecDeque, fmt, str::FromStr, time::Duration};

use regex_automata::meta::Regex;
use serde::{Deserialize, Serialize};

use crate::{ids::Time, limits};

#[derive(Debug, Clone)]
pub struct Tripwires {
    /// The most outward actions that may run without an answer of their own.
    pub burst: Rate,
    /// This many denials, by the owner or by policy, trip it.
    pub denials: Rate,
    pub patterns: Vec<Pattern>,
}

impl Default for Tripwires {
    fn default() -> Self {
        let per = Duration::from_secs(10 * 60);
        Self { burst: Rate { count: 20, per }, denials: Rate { count: 10, per }, patterns: Vec::new() }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Wire {
    Burst,
    Denials,
    Credential,
    Pattern,
}

impl Wire {
    pub fn describe(self) -> &'static str {
        match self {
            Self::Burst => "a burst of actions that nobody approved one by one",
            Self::Denials => "repeated denials",
            Self::Credential => "a credential in a call's arguments",
            Self::Pattern => "a configured pattern in a call's arguments",
        }
    }
}

/// A regular expression, matched in linear time.
#[derive(Debug, Clone)]
pub struct Pattern(Regex);

impl Pattern {
    pub fn new(expression: &str) -> Option<Self> {
        Regex::new(expression).ok().map(Self)
    }

    pub fn is_in(&self, text: &str) -> bool {
        self.0.is_match(text)
    }
}

/// So many in any stretch of this length. It is written `10/day` or `3/15m`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Rate {
    pub count: u32,
    pub per: Duration,
}

const NAMED_PERIODS: [(&str, u64); 4] = [("minute", 60), ("hour", 3600), ("day", 86_400), ("week", 604_800)];

impl Rate {
    /// How many of `times` fall in the stretch that ends now. One in the future counts, so that
    /// setting the clock back frees nothing.
    pub fn used(self, times: &VecDeque<Time>, now: Time) -> u32 {
        times.iter().filter(|time| now.since(**time) < self.per).count() as u32
    }

    pub fn has_room(self, times: &VecDeque<Time>, now: Time) -> bool {
        self.used(times, now) < self.count
    }

    pub fn is_valid(self) -> bool {
        (1..=limits::RATE_COUNT).contains(&self.count) && !self.per.is_zero()
    }
}

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("a rate is a count from 1 to {}, a slash and a period, such as 10/day or 3/15m", limits::RATE_COUNT)]
pub struct ParseRateError;

impl FromStr for Rate {
    type Err = ParseRateError;

    fn from_str(text: &str) -> Result<Self, ParseRateError> {
        let parsed = |(count, period): (&str, &str)| {
            let named = NAMED_PERIODS.iter().find(|(name, _)| period.trim().eq_ignore_ascii_case(name));
            let per = named
                .map(|(_, seconds)| Duration::from_secs(*seconds))
                .or_else(|| crate::ids::parse_duration(period))?;
            Some(Self { count: count.trim().parse().ok()?, per })
        };
        text.split_once('/').and_then(parsed).filter(|rate| rate.is_valid()).ok_or(ParseRateError)
    }
}

impl fmt::Display for Rate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match NAMED_PERIODS.iter().find(|(_, seconds)| self.per == Duration::from_secs(*seconds)) {
            Some((name, _)) => write!(f, "{}/{name}", self.count),
            None => write!(
                f,
                "{}/{:#}",
                self.count,
                jiff::SignedDuration::try_from(self.per).unwrap_or(jiff::SignedDuration::MAX)
            ),
        }
    }
}
