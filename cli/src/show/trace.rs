//! A turn's time as a waterfall.

use std::time::Duration;

use cos_proto::v1::{Span, TurnTrace};
use cos_replay::audit::words;
use jiff::tz::TimeZone;
use serde_json::{Value, json};

use super::{duration, given, json_time, local_time, safe};

const BAR_CELLS: usize = 32;

pub fn json(trace: &TurnTrace) -> Value {
    let millis = |length| duration(length).map(|it| it.as_millis() as u64);
    let span = |span: &Span| {
        json!({
            "seq": span.seq,
            "activity": span.activity,
            "label": span.label,
            "start_ms": millis(span.start),
            "length_ms": millis(span.length),
            "open": span.result.is_none(),
            "result": span.result.as_deref().and_then(given),
        })
    };
    json!({
        "turn_id": trace.turn_id,
        "turn_number": trace.turn_number,
        "state": trace.state,
        "accepted_at": json_time(trace.accepted_at),
        "length_ms": millis(trace.length),
        "spans": trace.spans.iter().map(span).collect::<Vec<_>>(),
    })
}

pub fn waterfall(trace: &TurnTrace, zone: &TimeZone) -> String {
    let TurnTrace { turn_id, turn_number, state, spans, .. } = trace;
    let (whole, began) =
        (length(trace.length), local_time(trace.accepted_at, zone, "%a %Y-%m-%d %H:%M:%S %Z"));
    let width = spans.iter().map(|span| safe::line(&span.label).chars().count()).max().unwrap_or(0);
    let line = |span: &Span| {
        let took = match &span.result {
            _ if span.activity == "restart" => String::new(),
            Some(_) => words::duration(length(span.length)),
            None => "goes on".into(),
        };
        let (label, result) = (safe::line(&span.label), safe::line(span.result()));
        format!("{:>7}  {label:width$}  │{}│ {took:>11}  {result}", span.seq, bar(span, whole))
            .trim_end()
            .to_owned()
    };
    let heading =
        format!("Turn #{turn_number} ({turn_id}) began {began}: {state} after {}", words::duration(whole));
    format!(
        "{heading}\n\n{}\n\n{}",
        spans.iter().map(line).collect::<Vec<_>>().join("\n"),
        shares(spans, whole)
    )
    .trim_end()
    .into()
}

fn length(length: Option<prost_types::Duration>) -> Duration {
    duration(length).unwrap_or_default()
}

/// Even the shortest span gets a mark.
fn bar(span: &Span, whole: Duration) -> String {
    let cell = |at: Duration| (at.div_duration_f64(whole) * BAR_CELLS as f64).round() as usize;
    let (start, end) =
        (cell(length(span.start)), cell(length(span.start).saturating_add(length(span.length))));
    let mark = match span.activity.as_str() {
        "restart" => "✕",
        "model" | "tool" => "█",
        _ => "░",
    };
    let start = start.min(BAR_CELLS - 1);
    let marks = mark.repeat(end.clamp(start + 1, BAR_CELLS) - start);
    format!("{:BAR_CELLS$}", " ".repeat(start) + &marks)
}

/// Each activity's time, longest first. Spans that overlap count once.
fn shares(spans: &[Span], whole: Duration) -> String {
    let mut shares = Vec::<(&str, Duration, Duration)>::new();
    for span in spans.iter().filter(|span| !length(span.length).is_zero()) {
        let (start, end) = (length(span.start), length(span.start).saturating_add(length(span.length)));
        match shares.iter_mut().find(|(activity, ..)| *activity == span.activity) {
            Some((_, sum, reached)) => {
                (*sum, *reached) = (*sum + end.saturating_sub(start.max(*reached)), end.max(*reached));
            }
            None => shares.push((&span.activity, end - start, end)),
        }
    }
    shares.sort_by_key(|(_, sum, _)| std::cmp::Reverse(*sum));
    let share = |(activity, sum, _): (&str, Duration, _)| {
        format!("{activity} {} ({:.0}%)", words::duration(sum), 100.0 * sum.div_duration_f64(whole))
    };
    shares.into_iter().map(share).collect::<Vec<_>>().join(", ")
}
