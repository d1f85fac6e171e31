//! What the vendors charge at their own hosts, as of autumn 2026. The owner's `[prices]` override it.

use cos_engine::policy::{Price, Surcharge};

use crate::anthropic;

const OPENAI_HOST: &str = "api.openai.com";

/// US dollars for a million tokens: input, read from the cache, written to it (for five minutes), and output.
type Row = (&'static str, [f64; 4], Option<Surcharge>);

const LONG_HAIKU: Option<Surcharge> =
    Some(Surcharge { above_tokens: 100_000, input_percent: 500, output_percent: 500 });
const LONG_GPT: Option<Surcharge> =
    Some(Surcharge { above_tokens: 272_000, input_percent: 200, output_percent: 150 });

const ANTHROPIC: &[Row] = &[
    ("claude-fable-5-1", [10.0, 0.25, 12.5, 50.0], None),
    ("claude-fable-5", [10.0, 1.0, 12.5, 50.0], None),
    ("claude-opus-5-5", [4.0, 0.2, 5.0, 20.0], None),
    ("claude-opus-5", [5.0, 0.5, 6.25, 25.0], None),
    ("claude-opus-4-8", [5.0, 0.5, 6.25, 25.0], None),
    ("claude-opus-4-7", [5.0, 0.5, 6.25, 25.0], None),
    ("claude-opus-4-6", [5.0, 0.5, 6.25, 25.0], None),
    ("claude-opus-4-5", [5.0, 0.5, 6.25, 25.0], None),
    ("claude-sonnet-5-5", [2.0, 0.2, 2.5, 10.0], None),
    ("claude-sonnet-5", [2.0, 0.2, 2.5, 10.0], None),
    ("claude-sonnet-4-6", [3.0, 0.3, 3.75, 15.0], None),
    ("claude-sonnet-4-5", [3.0, 0.3, 3.75, 15.0], None),
    ("claude-haiku-5-5", [0.1, 0.01, 0.125, 0.5], LONG_HAIKU),
    ("claude-haiku-4-5", [1.0, 0.1, 1.25, 5.0], None),
];

/// The best default first.
const OPENAI: &[Row] = &[
    ("gpt-5-mini", [0.25, 0.025, 0.25, 2.0], None),
    ("gpt-6.1-sol", [2.0, 0.1, 2.5, 10.0], LONG_GPT),
    ("gpt-6.2-sol", [2.0, 0.1, 2.5, 10.0], LONG_GPT),
    ("gpt-6-sol", [2.0, 0.2, 2.5, 10.0], LONG_GPT),
    ("gpt-5.5", [5.0, 0.5, 5.0, 30.0], LONG_GPT),
    ("gpt-5", [1.25, 0.125, 1.25, 10.0], None),
    ("gpt-5-nano", [0.05, 0.005, 0.05, 0.4], None),
    ("gpt-4.1", [2.0, 0.5, 2.0, 8.0], None),
    ("gpt-4o-mini", [0.15, 0.075, 0.15, 0.6], None),
    ("o3", [2.0, 0.5, 2.0, 8.0], None),
];

/// Only an exact name or its dated snapshot has a price: a reseller's or a newer model's may be anything.
pub(crate) fn price(host: &str, model: &str) -> Option<Price> {
    let (_, dollars, surcharge) = table(host)[rank(host, model)?];
    let [input, cached, cache_write, output] = dollars.map(|dollars| (dollars * 1e6).round() as u64);
    Some(Price { input, cached, cache_write, output, surcharge })
}

pub(crate) fn rank(host: &str, model: &str) -> Option<usize> {
    let is_date = |end: &str| {
        let digits = end.bytes().filter(u8::is_ascii_digit).count();
        end.starts_with("-20") && digits == 8 && end.bytes().all(|byte| byte.is_ascii_digit() || byte == b'-')
    };
    table(host)
        .iter()
        .position(|(name, ..)| model.strip_prefix(name).is_some_and(|end| end.is_empty() || is_date(end)))
}

fn table(host: &str) -> &'static [Row] {
    match host {
        anthropic::HOST => ANTHROPIC,
        OPENAI_HOST => OPENAI,
        _ => &[],
    }
}
