//! What each turn did, in facts alone.

use std::{
    collections::{HashMap, hash_map::Entry},
    time::Duration,
};

use axum::{extract::State, http::StatusCode};
use cos_actors::Runtime;
use cos_engine::{
    broker::{Broker, Verdict},
    ids::{Seq, Time},
    journal::Records,
    log::{Log, LogError},
    prompt::Preamble,
    turn::{self, Call, Event, Relay, Status, Turn},
};
use serde::Deserialize;
use serde_json::{Value, json};

use super::{endpoint, frames, legs, limit};
use crate::{
    http::{Fault, Json, Path, Query, Reply, Who},
    limits,
};

/// The most that clients expect in each list.
const OFFERED: usize = 64;
const CALLED: usize = 24;
const GATES: usize = 8;

#[derive(Deserialize)]
pub struct Range {
    since: Option<String>,
    limit: Option<usize>,
}

pub async fn traces(State(runtime): State<Runtime>, Who(caller): Who, Query(range): Query<Range>) -> Reply {
    let limit = limit(range.limit, limits::DEFAULT_TRACES, limits::TRACES)?;
    // A plus that was not escaped arrives as a space.
    let since = range.since.map(|since| since.replace(' ', "+").parse::<jiff::Timestamp>()).transpose();
    let since = since.map_err(|_| Fault::malformed("`since` must be a time such as 2027-02-03T08:15:30Z"))?;
    let mut turns = runtime.active_turns(&caller, limit).await?;
    turns.retain(Turn::is_at_rest);
    let mut traces = describe(&runtime, turns).await?;
    traces.retain(|(time, _)| since.is_none_or(|since| time.timestamp() >= since));
    traces.reverse();
    traces.sort_by_key(|(time, _)| *time);
    Ok(Json(json!({ "traces": traces.into_iter().map(|(_, trace)| trace).collect::<Value>() })))
}

pub async fn trace(State(runtime): State<Runtime>, Who(caller): Who, Path(id): Path<String>) -> Reply {
    let (id, turn) = legs::find(&runtime, &caller, &id, false).await?;
    let trace = describe(&runtime, [turn].into_iter().filter(Turn::is_at_rest).collect()).await?.pop();
    let unfinished =
        || Fault::new(StatusCode::NOT_FOUND, "unfinished", "the turn still runs; ask again soon");
    let (_, mut trace) = trace.ok_or_else(unfinished)?;
    trace["turn_id"] = json!(id);
    Ok(Json(trace))
}

/// Each with the time at which its turn came to rest.
async fn describe(runtime: &Runtime, turns: Vec<Turn>) -> Reply<Vec<(Time, Value)>> {
    let (log, ids) = (runtime.log().clone(), runtime.tool_ids());
    let described = tokio::task::spawn_blocking(move || {
        let mut tracer = Tracer { log: &log, ids, offers: HashMap::new() };
        turns.iter().map(|turn| tracer.trace(turn)).collect::<Result<_, _>>()
    });
    let traces = described.await.map_err(|_| LogError::Closed)??;
    // A verdict that they tell of may not be on disk yet.
    runtime.log().durable(runtime.log().last()).await?;
    Ok(traces)
}

struct Tracer<'a> {
    log: &'a Log,
    /// By the names that models see.
    ids: HashMap<String, String>,
    /// The tools in each version of the schemas.
    offers: HashMap<Seq, Vec<String>>,
}

#[derive(Default)]
struct Timing {
    began: Option<Time>,
    rested: Time,
    /// When each call last started, and how long it has run.
    calls: HashMap<u16, (Time, Duration)>,
}

impl Tracer<'_> {
    fn trace(&mut self, turn: &Turn) -> Result<(Time, Value), LogError> {
        let (timing, offered) = (self.timing(turn)?, self.offered(turn)?);
        let mut called = Vec::from_iter(calls(turn, &timing));
        for lane in turn.lanes(self.log, turn.seq)? {
            called.extend(calls(&lane, &self.timing(&lane)?));
        }
        let relayed = self.relayed(turn)?;
        let cost_micros: Option<u64> =
            turn.usage_with_lanes(self.log).into_iter().map(|it| it?.cost_micros).sum();
        let trace = json!({
            "turn_id": turn.id,
            "endpoint": endpoint(turn),
            "ts": timing.rested.to_string(),
            "runtime": "local",
            "model": frames::model(turn),
            "role": if turn.relay.is_some() { "confirmation" } else { "quick" },
            "tools_offered": offered.iter().take(OFFERED).collect::<Vec<_>>(),
            "offered_total": offered.len(),
            "tools_called": called.into_iter().take(CALLED).collect::<Value>(),
            "gates": turn.all_calls().filter_map(|(_, call, _)| gate(call)).chain(relayed).take(GATES).collect::<Value>(),
            "rounds": turn.rounds.len(),
            "latency_ms": timing.began.map_or(0, |began| timing.rested.since(began).as_millis()),
            "cost_usd": cost_micros.map(|micros| micros as f64 / 1e6),
            "failed": turn.state() == turn::State::Failed,
        });
        Ok((timing.rested, trace))
    }

    /// What the broker really decided at the gate that its words were for.
    fn relayed(&self, turn: &Turn) -> Result<Option<String>, LogError> {
        let Some((Relay::Approved(gate, tool) | Relay::Denied(gate, tool), _)) = turn.relay.as_deref() else {
            return Ok(None);
        };
        let settled = self.log.settlement(*gate)?.map_or(Ok(None), |seq| Broker::gate_at(self.log, seq))?;
        let outcome = match settled.and_then(|gate| gate.verdict()) {
            None => "held",
            Some(Verdict::Approved | Verdict::Happened) => "confirmed",
            Some(_) => "cancelled",
        };
        Ok(Some(format!("{tool}:{outcome}")))
    }

    fn timing(&self, turn: &Turn) -> Result<Timing, LogError> {
        let mut timing = Timing::default();
        for record in self.log.trail(turn.seq, Seq::ZERO)? {
            let time = record.header.time;
            timing.rested = time;
            match record.event(None)? {
                Event::Admitted { .. } => timing.began = Some(time),
                Event::CallStarted { call, .. } => timing.calls.entry(call).or_default().0 = time,
                Event::CallFinished { call, .. } => {
                    timing.calls.entry(call).and_modify(|(started, ran)| *ran += time.since(*started));
                }
                _ => {}
            }
        }
        Ok(timing)
    }

    fn offered(&mut self, turn: &Turn) -> Result<Vec<String>, LogError> {
        let Some(intent) = &turn.intent else { return Ok(Vec::new()) };
        let all = match self.offers.entry(intent.tools) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(place) => {
                let tools = Preamble::recorded(self.log, intent)?.tools;
                place.insert(
                    tools.iter().map(|it| self.ids.get(&it.name).unwrap_or(&it.name).clone()).collect(),
                )
            }
        };
        let is_shown = |(place, _): &(u16, _)| intent.offered.is_empty() || intent.offered.contains(place);
        Ok((0..=u16::MAX).zip(all.iter()).filter(is_shown).map(|(_, tool)| tool.clone()).collect())
    }
}

fn calls(turn: &Turn, timing: &Timing) -> impl Iterator<Item = Value> {
    turn.numbered_calls().filter_map(|(index, call)| {
        let (action, (_, ran)) = call.action().zip(timing.calls.get(&index))?;
        let is_ok = matches!(call.status(), Status::Reported | Status::Confirmed | Status::Happened);
        let digest = format!("{:.16}", action.digest.to_string());
        let mut called =
            json!({ "name": action.tool, "args_digest": digest, "ok": is_ok, "ms": ran.as_millis() });
        if let Some(delegation) = &call.delegation {
            called["lane_turn_id"] = json!(delegation.child);
        }
        Some(called)
    })
}

fn gate(call: &Call) -> Option<String> {
    let (action, _) = call.action().zip(call.gate)?;
    let outcome = match call.status() {
        _ if call.needs_ruling() => "held",
        Status::Denied | Status::Expired | Status::Cancelled | Status::Forbidden => "cancelled",
        _ => "confirmed",
    };
    Some(format!("{}:{outcome}", action.tool))
}
