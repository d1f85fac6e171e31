//! A review as `cos.v1` messages. The CLI uses these too, when it reads a log with no server.

use std::time::Duration;

use cos_engine::{
    broker::Authority,
    ids::{Seq, Time, ToolName},
    ports::tool::Class,
};
use cos_proto::v1;
use cos_replay::{
    ReplayError,
    audit::{self, Action, Entry, Filter, Link, Query, Span, Trace, UsageRow},
    case::Attempt,
    fold::{Difference, Report},
};
use prost_types::Timestamp;
use tonic::Status;

use super::{error::coded, invalid, status, text, timestamp};

pub fn query(request: &v1::ReadAuditRequest) -> Result<Query, Status> {
    fn each<T, E: std::fmt::Display>(
        words: &[String],
        parse: fn(&str) -> Result<T, E>,
    ) -> Result<Vec<T>, Status> {
        words.iter().map(|word| parse(word).map_err(invalid)).collect()
    }
    let filter = Filter {
        since: request.since.map(time).transpose()?,
        until: request.until.map(time).transpose()?,
        turn: (!request.turn.is_empty()).then(|| request.turn.parse()).transpose().map_err(invalid)?,
        endpoints: each(&request.endpoints, str::parse)?,
        tools: request.tools.clone(),
        classes: each(&request.classes, audit::class)?,
        outcomes: each(&request.outcomes, audit::outcome)?,
        kinds: each(&request.kinds, str::parse)?,
    };
    Ok(Query { after: Seq(request.after), filter, unseal: request.unseal })
}

pub(crate) fn failure(error: ReplayError) -> Status {
    match error {
        ReplayError::Log(error) => status(error),
        ReplayError::UnknownTurn(_) => coded(tonic::Code::NotFound, "unknown_turn", error),
        _ => invalid(error),
    }
}

pub fn entry(entry: Entry) -> v1::AuditEntry {
    let Entry { header, kind, turn, tool, summary, facts, content, is_erased } = entry;
    let ((turn, number), (tool, class)) = (turn.unzip(), tool_and_class(tool));
    v1::AuditEntry {
        seq: header.seq.0,
        time: Some(timestamp(header.time)),
        entity: header.entity.to_string(),
        kind,
        cause: header.cause.unwrap_or_default().0,
        endpoint: text(header.endpoint),
        turn_id: text(turn),
        facts_json: facts.to_string(),
        turn_number: number.unwrap_or_default().0,
        tool,
        class,
        summary,
        content_json: text(content),
        erased: is_erased,
    }
}

pub fn action(action: Action) -> v1::AuditAction {
    let (tool, class) = tool_and_class(action.tool);
    v1::AuditAction {
        call_id: action.call.to_string(),
        turn_id: action.call.turn.to_string(),
        turn_number: action.number.0,
        seq: action.seq.0,
        time: Some(timestamp(action.time)),
        endpoint: text(action.asked_by),
        tool,
        class,
        outcome: action.status.to_string(),
        attempts: action.attempts.into_iter().map(attempt).collect(),
        gate_id: text(action.gate),
        dropped_by: text(action.dropped_by),
        summary: action.summary,
        arguments_json: text(action.arguments),
        result: text(action.result),
    }
}

fn attempt(attempt: Attempt) -> v1::ActionAttempt {
    let (authority, gate, rule) = match attempt.authority {
        Authority::Matrix => ("matrix", None, None),
        Authority::Gate(gate) => ("gate", Some(gate), None),
        Authority::Rule(rule) => ("rule", None, Some(rule)),
    };
    v1::ActionAttempt {
        seq: attempt.seq.0,
        started_at: Some(timestamp(attempt.started)),
        authority: authority.into(),
        gate_id: text(gate),
        rule_id: text(rule),
        approved_by: text(attempt.by),
        outcome: text(attempt.outcome),
    }
}

pub fn usage(row: UsageRow) -> v1::ModelUsage {
    v1::ModelUsage {
        day: row.day.to_string(),
        model: row.model.to_string(),
        rounds: row.rounds,
        failures: row.failures,
        input_tokens: row.input_tokens,
        cached_tokens: row.cached_tokens,
        output_tokens: row.output_tokens,
        uncounted_rounds: row.uncounted,
        known_cost_micros: row.cost_micros,
        unpriced_rounds: row.unpriced,
        median_latency: row.latency(50).and_then(duration),
        p95_latency: row.latency(95).and_then(duration),
    }
}

pub fn link(link: Link) -> v1::Link {
    v1::Link { part: link.part.to_string(), entry: Some(entry(link.entry)) }
}

pub fn trace(trace: Trace) -> v1::TurnTrace {
    let span = |Span { activity, label, seq, start, length, result }| v1::Span {
        activity: activity.to_string(),
        label,
        seq: seq.0,
        start: duration(start),
        length: duration(length),
        result,
    };
    v1::TurnTrace {
        turn_id: trace.turn.to_string(),
        turn_number: trace.number.0,
        state: trace.state.to_string(),
        accepted_at: Some(timestamp(trace.accepted_at)),
        length: duration(trace.length),
        spans: trace.spans.into_iter().map(span).collect(),
    }
}

pub fn report(report: Report) -> v1::ReplayReport {
    let difference =
        |Difference { projection, detail }| v1::Difference { projection: projection.into(), detail };
    v1::ReplayReport {
        events: report.events,
        turns: report.turns,
        unfinished_turns: report.unfinished_turns,
        indexed: report.indexed.0,
        compared: report.compared.into_iter().map(|(table, size)| (table.into(), size)).collect(),
        difference_count: report.difference_count,
        differences: report.differences.into_iter().map(difference).collect(),
    }
}

fn tool_and_class(tool: Option<(ToolName, Class)>) -> (String, String) {
    let (tool, class) = tool.unzip();
    (text(tool), text(class))
}

fn time(Timestamp { seconds, nanos }: Timestamp) -> Result<Time, Status> {
    jiff::Timestamp::new(seconds, nanos).map(Time::from).map_err(invalid)
}

fn duration(duration: Duration) -> Option<prost_types::Duration> {
    duration.try_into().ok()
}
