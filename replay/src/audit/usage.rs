//! Tokens, cost and latency, by local day and model.

use std::{collections::BTreeMap, time::Duration};

use cos_engine::{conversation, event::Event, ids::ModelName, meeting, ports::model, turn};
use jiff::{civil::Date, tz::TimeZone};

use super::{Filter, View};
use crate::case::{Cases, Seen};

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct UsageRow {
    pub day: Date,
    pub model: ModelName,
    /// Requests that were answered. All that follows `failures` is about these.
    pub rounds: u64,
    pub failures: u64,
    pub input_tokens: u64,
    pub cached_tokens: u64,
    pub output_tokens: u64,
    /// Rounds whose provider gave no counts.
    pub uncounted: u64,
    /// Of the rounds with a known price.
    pub cost_micros: u64,
    pub unpriced: u64,
    /// Shortest first.
    latencies: Vec<Duration>,
}

impl UsageRow {
    /// By nearest rank. Absent if no round was answered.
    pub fn latency(&self, percentile: usize) -> Option<Duration> {
        self.latencies.get((self.latencies.len() * percentile).div_ceil(100).checked_sub(1)?).copied()
    }

    fn new(day: Date, model: ModelName) -> Self {
        Self {
            day,
            model,
            rounds: 0,
            failures: 0,
            input_tokens: 0,
            cached_tokens: 0,
            output_tokens: 0,
            uncounted: 0,
            cost_micros: 0,
            unpriced: 0,
            latencies: Vec::new(),
        }
    }

    fn add(&mut self, usage: Option<model::Usage>, latency: Duration) {
        self.rounds += 1;
        self.latencies.push(latency);
        self.uncounted += u64::from(usage.is_none());
        let usage = usage.unwrap_or_default();
        self.input_tokens += u64::from(usage.input_tokens);
        self.cached_tokens += u64::from(usage.cached_tokens);
        self.output_tokens += u64::from(usage.output_tokens);
        self.unpriced += u64::from(usage.cost_micros.is_none());
        self.cost_micros = self.cost_micros.saturating_add(usage.cost_micros.unwrap_or(0));
    }
}

/// Of the filter it heeds the time, the turn and the endpoint.
pub struct Usage {
    zone: TimeZone,
    rows: BTreeMap<(Date, ModelName), UsageRow>,
}

impl Usage {
    pub fn new(zone: TimeZone) -> Self {
        Self { zone, rows: BTreeMap::new() }
    }
}

impl View for Usage {
    type Row = UsageRow;

    fn take(&mut self, seen: Seen, filter: &Filter, _: &mut Vec<UsageRow>) {
        let time = seen.record.header.time;
        let round = || {
            let case = seen.case?;
            Some((case.turn.model()?, time.since(case.requested_at?)))
        };
        let (request, answered) = match &seen.event {
            Event::Turn(turn::Event::RoundFinished { usage, .. }) => (round(), Some(*usage)),
            Event::Turn(turn::Event::RoundFailed { .. }) => (round(), None),
            Event::Meeting(meeting::Event::ModelAsked { model, usage, took_ms })
            | Event::Conversation(conversation::Event::Summarised { model, usage, took_ms, .. }) => {
                (Some((model, Duration::from_millis((*took_ms).into()))), Some(*usage))
            }
            _ => return,
        };
        let Some((model, latency)) = request.filter(|_| filter.admits_endpoint(&seen)) else { return };
        let day = self.zone.to_datetime(time.timestamp()).date();
        let row = self.rows.entry((day, model.clone())).or_insert_with(|| UsageRow::new(day, model.clone()));
        match answered {
            Some(usage) => row.add(usage, latency),
            None => row.failures += 1,
        }
    }

    fn catch_up(&mut self, _: &Cases, _: &Filter, rows: &mut Vec<UsageRow>) {
        self.rows.values_mut().for_each(|row| row.latencies.sort_unstable());
        rows.extend(std::mem::take(&mut self.rows).into_values());
    }
}
