//! What a replay found, and the states that it rebuilt. They hold content only if the fold was unsealed.

use cos_engine::{
    broker::{Gate, Halt},
    ids::EndpointId,
    turn::{Call, Turn},
};
use cos_gateway::wire;
use cos_proto::v1::ReplayReport;
use cos_replay::{
    audit::words::{self, count},
    fold::{Step, World, policy::Change},
};
use jiff::tz::TimeZone;
use serde_json::{Value, json};

use super::{
    audit::{Listed, Page, SENTENCE_COLUMN, quote},
    json_value, local_time, safe,
};

/// The stored tables, and what one of their entries is.
const TABLES: [(&str, &str); 7] = [
    ("heads", "head"),
    ("unfinished", "unfinished mark"),
    ("listings", "listing"),
    ("gates", "settled gate"),
    ("aliases", "alias line"),
    ("times", "time mark"),
    ("snapshots", "snapshot"),
];

pub fn report_json(report: &ReplayReport) -> Value {
    let differences =
        report.differences.iter().map(|it| json!({ "projection": it.projection, "detail": it.detail }));
    json!({
        "ok": report.difference_count == 0,
        "events": report.events,
        "turns": report.turns,
        "unfinished_turns": report.unfinished_turns,
        "indexed": report.indexed,
        "compared": report.compared,
        "difference_count": report.difference_count,
        "differences": differences.collect::<Vec<_>>(),
    })
}

pub fn report(report: &ReplayReport) -> String {
    let (events, turns) = (count(report.events, "event"), count(report.turns, "turn"));
    let mut lines = vec![format!("Replayed {events}: {turns}, {} unfinished.", report.unfinished_turns)];
    let sizes = TABLES.map(|(table, entry)| count(report.compared.get(table).copied().unwrap_or(0), entry));
    lines.push(match report.indexed {
        0 => "No projections are stored here, so only the events' own flags were compared.".into(),
        seq => format!("Compared with what is stored up to event {seq}: {}.", sizes.join(", ")),
    });
    if report.difference_count == 0 {
        return lines.join("\n") + "\nThere is no difference.";
    }
    lines.push(format!("Found {}:", count(report.difference_count, "difference")));
    lines.extend(
        report.differences.iter().map(|it| format!("  {:10}  {}", it.projection, safe::line(&it.detail))),
    );
    let unnamed = report.difference_count.saturating_sub(report.differences.len() as u64);
    lines.extend((unnamed > 0).then(|| format!("  and {unnamed} more")));
    lines.push(
        "The events are the truth. To rebuild the projections, stop cos and delete cache/ in its home."
            .into(),
    );
    lines.join("\n")
}

pub fn turn_json(turn: &Turn) -> Value {
    let accepted = turn.accepted.as_ref();
    let call = |(index, call): (u16, &Call)| {
        json!({
            "call_id": turn.call_id(index).to_string(),
            "tool": call.action().map(|action| &action.tool),
            "status": call.status(),
            "runs": call.runs,
            "gate_id": call.gate,
            "arguments": call.arguments.as_deref().map(json_value),
            "result": call.text,
        })
    };
    json!({
        "turn_id": turn.id,
        "number": accepted.map(|accepted| accepted.number),
        "seq": turn.seq,
        "state": turn.state(),
        "endpoint": accepted.map(|accepted| &accepted.endpoint),
        "model": turn.model(),
        "rounds": turn.rounds.len(),
        "held": turn.is_held,
        "tainted": turn.tainted,
        "calls": turn.numbered_calls().map(call).collect::<Vec<_>>(),
        "text": request(turn),
        "reply": turn.reply(),
    })
}

pub fn turn(turn: &Turn, owed: &[String]) -> Vec<String> {
    let from =
        turn.accepted.as_ref().map(|it| format!("#{} from {}", it.number, it.endpoint)).unwrap_or_default();
    let mut lines = vec![safe::line(&format!(
        "Turn {from} ({}) after event {}: {}",
        turn.id,
        turn.seq,
        standing(turn, owed)
    ))];
    lines.extend(quote(request(turn).unwrap_or_default(), 2));
    for call in &turn.calls {
        lines.push(safe::line(&format!("  {}: {}", words::tool(Some(call)), call.status())));
        lines.extend(quote(call.arguments.as_deref().unwrap_or_default(), 4));
        lines.extend(quote(call.text.as_deref().map_or("", String::as_str), 4));
    }
    lines.extend(quote(turn.reply().unwrap_or_default(), 2));
    lines
}

fn request(turn: &Turn) -> Option<&str> {
    Some(&turn.accepted.as_ref()?.request.as_ref()?.text)
}

fn standing(turn: &Turn, owed: &[String]) -> String {
    let needs = if owed.is_empty() { String::new() } else { format!("; needs {}", owed.join(" and ")) };
    format!("{}{}{needs}", turn.state(), if turn.tainted { ", tainted" } else { "" })
}

pub fn step_json(step: &Step) -> Value {
    let mut json = wire::audit::entry(step.entry.clone()).json();
    if let Some((turn, owed)) = &step.turn {
        (json["turn"], json["needs"]) = (turn_json(turn), json!(owed));
    }
    json
}

pub fn step(step: &Step, page: &mut Page) -> String {
    let event = wire::audit::entry(step.entry.clone()).words(page);
    let state = step.turn.as_ref().map(|(turn, owed)| safe::line(&standing(turn, owed)));
    event + &state.map(|state| format!("\n{:SENTENCE_COLUMN$}= {state}", "")).unwrap_or_default()
}

pub fn world_json(world: &World) -> Value {
    let gate = |gate: &Gate| {
        json!({
            "gate_id": gate.id,
            "turn_id": gate.call.turn,
            "tool": gate.action.tool,
            "concern": gate.concern,
            "expires_at": gate.expires.to_string(),
        })
    };
    json!({
        "seq": world.seq,
        "time": (world.events > 0).then(|| world.time.to_string()),
        "events": world.events,
        "ended_turns": world.ended,
        "unfinished_turns": world.unfinished_turns().into_iter().map(turn_json).collect::<Vec<_>>(),
        "open_gates": open_gates(world).map(gate).collect::<Vec<_>>(),
        "unresolved_writes": unresolved(world),
        "rules": rules(world),
        "halted": halt(world).is_some(),
        "endpoints": endpoints(world),
        "conversations": world.conversations.len(),
    })
}

pub fn world(world: &World, zone: &TimeZone) -> String {
    if world.events == 0 {
        return "Nothing had happened yet.".into();
    }
    let local = |time| local_time(Some(wire::timestamp(time)), zone, "%a %Y-%m-%d %H:%M:%S %Z");
    let list = |items: Vec<String>| if items.is_empty() { "none".into() } else { items.join(", ") };
    let gate = |gate: &Gate| format!("{} for {}, until {}", gate.id, gate.action.tool, local(gate.expires));
    let rows = [
        ("Actions", halt(world).map_or("allowed".into(), |by| format!("halted by {by}"))),
        ("Endpoints", list(endpoints(world).iter().map(ToString::to_string).collect())),
        ("Conversations", world.conversations.len().to_string()),
        ("Ended turns", list(world.ended.iter().map(|(state, count)| format!("{count} {state}")).collect())),
        ("Unfinished turns", world.turns.len().to_string()),
        ("Open gates", list(open_gates(world).map(gate).collect())),
        ("Standing rules", list(rules(world))),
        ("Unresolved writes", list(unresolved(world))),
    ];
    let mut lines = vec![format!("The state after event {}, at {}\n", world.seq, local(world.time))];
    lines.extend(rows.map(|(name, value)| format!("{name:18} {}", safe::line(&value))));
    lines.extend(world.unfinished_turns().into_iter().map(|it| format!("\n{}", turn(it, &[]).join("\n"))));
    lines.join("\n")
}

fn open_gates(world: &World) -> impl Iterator<Item = &Gate> {
    world
        .broker()
        .into_iter()
        .flat_map(|broker| broker.gates.values())
        .filter(|gate| gate.settlement.is_none())
}

fn rules(world: &World) -> Vec<String> {
    let rules = world.broker().into_iter().flat_map(|broker| broker.rules.values());
    rules
        .filter(|rule| world.time < rule.expires)
        .map(|rule| format!("{} for {}", rule.id, rule.tool))
        .collect()
}

fn unresolved(world: &World) -> Vec<String> {
    world.broker().iter().flat_map(|broker| &broker.unresolved).map(|(_, call)| call.to_string()).collect()
}

fn halt(world: &World) -> Option<&str> {
    Some(match world.broker()?.halt.as_ref()? {
        Halt::Owner(by) => by.as_str(),
        Halt::Tripwire { .. } => "a tripwire",
        Halt::Recovery => "a restore or a repair",
    })
}

/// Those that hold a token.
fn endpoints(world: &World) -> Vec<&EndpointId> {
    let mut ids: Vec<_> =
        world.endpoints.iter().filter(|(_, it)| it.state.grant.is_some()).map(|it| it.0).collect();
    ids.sort();
    ids
}

pub fn change_json(change: &Change) -> Value {
    json!({
        "seq": change.seq,
        "time": change.time.to_string(),
        "turn_id": change.call.turn,
        "turn_number": change.number,
        "call_id": change.call.to_string(),
        "tool": change.tool,
        "was": change.was.to_string(),
        "would_be": change.would_be.to_string(),
    })
}

pub fn change(Change { seq, time, number, tool, was, would_be, .. }: &Change, zone: &TimeZone) -> String {
    let time = super::local_time(Some(wire::timestamp(*time)), zone, "%Y-%m-%d %H:%M:%S");
    format!("{seq:>8}  {time}  #{number} {} was {was}, and would be {would_be}", tool.as_str().escape_debug())
}
