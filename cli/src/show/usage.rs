//! The models' usage as a table. What a provider did not say is unknown, never zero.

use cos_proto::v1::ModelUsage;
use cos_replay::audit::words;
use serde_json::{Value, json};

use super::{
    audit::{Listed, Page},
    duration, safe,
};

const HEADINGS: [&str; 10] =
    ["day", "rounds", "failed", "input", "cached", "output", "cost", "median", "p95", "model"];

#[derive(Default)]
pub struct Total(ModelUsage);

impl Total {
    fn add(&mut self, row: &ModelUsage) {
        let total = &mut self.0;
        total.rounds += row.rounds;
        total.failures += row.failures;
        total.input_tokens += row.input_tokens;
        total.cached_tokens += row.cached_tokens;
        total.output_tokens += row.output_tokens;
        total.uncounted_rounds += row.uncounted_rounds;
        total.known_cost_micros = total.known_cost_micros.saturating_add(row.known_cost_micros);
        total.unpriced_rounds += row.unpriced_rounds;
    }

    pub fn line(&self) -> String {
        cells(&ModelUsage { day: "total".into(), ..self.0.clone() })
    }
}

impl Listed for ModelUsage {
    const COLUMNS: &[&str] = &[
        "day",
        "model",
        "rounds",
        "failures",
        "input_tokens",
        "cached_tokens",
        "output_tokens",
        "uncounted_rounds",
        "cost_usd",
        "known_cost_usd",
        "unpriced_rounds",
        "median_ms",
        "p95_ms",
    ];

    fn seq(&self) -> u64 {
        0
    }

    fn json(&self) -> Value {
        let tokens =
            |count: u64| (self.uncounted_rounds == 0 || self.uncounted_rounds < self.rounds).then_some(count);
        let millis = |latency| duration(latency).map(|it| it.as_millis() as u64);
        json!({
            "day": self.day,
            "model": self.model,
            "rounds": self.rounds,
            "failures": self.failures,
            "input_tokens": tokens(self.input_tokens),
            "cached_tokens": tokens(self.cached_tokens),
            "output_tokens": tokens(self.output_tokens),
            "uncounted_rounds": self.uncounted_rounds,
            "cost_usd": (self.unpriced_rounds == 0).then(|| dollars(self)),
            "known_cost_usd": (self.unpriced_rounds < self.rounds).then(|| dollars(self)),
            "unpriced_rounds": self.unpriced_rounds,
            "median_ms": millis(self.median_latency),
            "p95_ms": millis(self.p95_latency),
        })
    }

    fn words(&self, page: &mut Page) -> String {
        let heading =
            if page.total.is_none() { line(HEADINGS.map(Into::into)) + "\n" } else { String::new() };
        page.total.get_or_insert_default().add(self);
        heading + &cells(self)
    }
}

fn dollars(row: &ModelUsage) -> f64 {
    row.known_cost_micros as f64 / 1e6
}

fn cells(row: &ModelUsage) -> String {
    let as_far_as_known = |figure: String, unknown_rounds| match unknown_rounds {
        0 => figure,
        all if all == row.rounds => "unknown".into(),
        _ => format!("≥ {figure}"),
    };
    let tokens = |count: u64| as_far_as_known(count.to_string(), row.uncounted_rounds);
    let latency = |latency| duration(latency).map(words::duration).unwrap_or_default();
    line([
        row.day.clone(),
        row.rounds.to_string(),
        row.failures.to_string(),
        tokens(row.input_tokens),
        tokens(row.cached_tokens),
        tokens(row.output_tokens),
        as_far_as_known(format!("${:.4}", dollars(row)), row.unpriced_rounds),
        latency(row.median_latency),
        latency(row.p95_latency),
        safe::line(&row.model),
    ])
}

fn line([day, rounds, failed, input, cached, output, cost, median, p95, model]: [String; 10]) -> String {
    let counts = format!("{day:10} {rounds:>7} {failed:>6} {input:>11} {cached:>11} {output:>10}");
    format!("{counts} {cost:>11} {median:>8} {p95:>8}  {model}").trim_end().into()
}
