//! How long the broker takes over one call, with many standing rules for its very tool.

use std::{hint::black_box, sync::Arc, time::Instant};

use anyhow::{Result, ensure};
use cos_benches::figures::percentile;
use cos_engine::{
    broker::{self, Action, Ask, Broker, Condition, Rule},
    ids::{CallId, EndpointId, RuleId, Seq, Time, ToolName},
    journal::Position,
    machine::{Boot, Context, Machine},
    policy::Policy,
    ports::tool::{Class, Traits},
};
use serde_json::json;

const RULES: u64 = 1000;
const DECISIONS: usize = 20_000;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> Result<()> {
    println!("| A decision, with {RULES} rules on the tool | p50 µs | p99 µs |\n| --- | --- | --- |");
    let last = format!("{}@example.com", RULES - 1);
    for (name, path, arguments, tainted, is_allowed) in [
        ("the last rule covers it", "to", json!({ "to": last, "text": "Running late" }), false, true),
        ("the same, in a tainted turn", "to", json!({ "to": last, "text": "Running late" }), true, true),
        (
            "no rule covers it",
            "to",
            json!({ "to": "other@example.com", "text": "Running late" }),
            false,
            false,
        ),
        (
            "a list in a nested argument",
            "mail.to",
            json!({ "mail": { "to": [last], "text": "Running late" } }),
            false,
            true,
        ),
    ] {
        let (broker, policy) = (broker(path)?, Policy::default());
        let context =
            Context { now: Time(1), boot: Boot::default(), log: Position::default(), policy: &policy };
        let ask = ask(arguments.to_string().into(), tainted);
        let mut micros = Vec::new();
        for _ in 0..DECISIONS {
            let (command, started) = (broker::Command::Authorize(ask.clone()), Instant::now());
            let decision = black_box(&broker).decide(command, &context)?;
            micros.push(started.elapsed().as_secs_f64() * 1e6);
            ensure!(
                matches!(decision.events[..], [broker::Event::Granted { .. }]) == is_allowed,
                "{decision:?}"
            );
        }
        println!("| {name} | {:.1} | {:.1} |", percentile(micros.clone(), 50), percentile(micros, 99));
    }
    Ok(())
}

fn tool() -> ToolName {
    ToolName::new("mail", "send")
}

fn broker(path: &str) -> Result<Broker> {
    let mut broker = Broker::default();
    for nth in 0..RULES {
        let [_, _, id @ ..] = nth.to_be_bytes();
        let condition: Condition = format!("{path}={nth}@example.com").parse()?;
        let rule = Rule {
            id: RuleId(id),
            tool: tool(),
            conditions: Some(Arc::new(vec![condition])),
            rate: "10/day".parse()?,
            expires: Time(u64::MAX),
            by: EndpointId::HOST,
            added: Seq(nth),
            uses: Default::default(),
        };
        broker.rules.insert(rule.id, rule);
    }
    Ok(broker)
}

fn ask(arguments: Arc<str>, tainted: bool) -> Ask {
    Ask {
        id: Default::default(),
        call: CallId { turn: Default::default(), index: 0 },
        action: Action {
            tool: tool(),
            traits: Traits { class: Class::Send, idempotent: false },
            digest: Default::default(),
        },
        arguments,
        concern: None,
        kin: None,
        cannot_wait: false,
        tainted,
        held_credential: false,
        is_approved: false,
        endpoint: EndpointId::HOST,
    }
}
