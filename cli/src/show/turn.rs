use std::process::ExitCode;

use anyhow::Result;
use cos_proto::v1::{Attachment, AttachmentKind, CallStatus, Finding, Gate, Receipt, Turn, TurnState, Usage};
use cos_replay::audit::words;
use serde_json::{Value, json};

use super::{Out, gate, given, json_time, json_value, safe, word};
use crate::client::Client;

pub fn state(turn: &Turn) -> String {
    word(turn.state().as_str_name(), "TURN_STATE_")
}

pub fn json(turn: &Turn, gates: &[Gate]) -> Value {
    let receipt = |receipt: &Receipt| {
        json!({
            "call_id": receipt.call_id,
            "tool": given(&receipt.tool),
            "class": word(receipt.class().as_str_name(), "TOOL_CLASS_"),
            "arguments": json_value(&receipt.arguments_json),
            "status": word(receipt.status().as_str_name(), "CALL_STATUS_"),
            "detail": given(&receipt.detail),
            "finding": (receipt.finding() != Finding::Unspecified).then(|| word(receipt.finding().as_str_name(), "FINDING_")),
            "rule_id": given(&receipt.rule_id),
            "edited": receipt.edited,
            "runs": receipt.runs,
            "lane": given(&receipt.lane),
            "lane_turn_id": given(&receipt.lane_turn_id),
        })
    };
    json!({
        "turn_id": turn.turn_id,
        "number": turn.number,
        "state": state(turn),
        "conversation": given(&turn.conversation),
        "endpoint": turn.endpoint,
        "text": given(&turn.text),
        "reply": (turn.state() == TurnState::Completed && !turn.forgotten).then_some(&turn.reply),
        "truncated": turn.truncated,
        "error": given(&turn.error),
        "model": given(&turn.model),
        "fallbacks": turn.fallbacks,
        "summarised_turns": turn.summarised_turns,
        "omitted_turns": turn.omitted_turns,
        "usage": turn.usage.as_ref().map(usage_json),
        "parked": turn.parked,
        "workspace": given(&turn.workspace),
        "mode": given(&turn.workspace).map(|_| word(turn.mode().as_str_name(), "WORKSPACE_MODE_")),
        "held": turn.held,
        "forgotten": turn.forgotten,
        "receipts": turn.receipts.iter().map(receipt).collect::<Vec<_>>(),
        "attachments": turn.attachments.iter().map(attachment).collect::<Vec<_>>(),
        "lane": given(&turn.lane),
        "parent_turn_id": given(&turn.parent_turn_id),
        "gates": gates.iter().map(gate::json).collect::<Vec<_>>(),
        "accepted_at": json_time(turn.accepted_at),
    })
}

pub fn attachment(attachment: &Attachment) -> Value {
    json!({
        "id": attachment.attachment_id,
        "kind": word(attachment.kind().as_str_name(), "ATTACHMENT_KIND_"),
        "name": attachment.name,
        "media_type": attachment.media_type,
        "bytes": attachment.bytes,
        "pictures": attachment.pictures,
        "size": (attachment.pictures > 0).then_some([attachment.width, attachment.height]),
    })
}

/// What it is, and how to get it.
pub fn mention(attachment: &Attachment) -> String {
    let (id, name) = (&attachment.attachment_id, safe::line(&attachment.name));
    match attachment.kind() {
        AttachmentKind::Visual => format!("[A picture. Save it: cos attachment {id} -o picture.jpg]"),
        AttachmentKind::Document => format!("[Attached: {name}. Read it: cos attachment {id}]"),
        _ => format!("[Attached: {name}. Save it: cos attachment {id} -o picture.jpg]"),
    }
}

fn usage_json(usage: &Usage) -> Value {
    let dollars = |micros: u64| micros as f64 / 1e6;
    json!({
        "input_tokens": usage.input_tokens,
        "cached_tokens": usage.cached_tokens,
        "output_tokens": usage.output_tokens,
        "cost_usd": usage.cost_micros.map(dollars),
        "known_cost_usd": known_cost_micros(usage).map(dollars),
        "unpriced_rounds": usage.unpriced_rounds,
    })
}

pub fn usage(usage: &Usage) -> String {
    let tokens = words::tokens([usage.input_tokens, usage.cached_tokens, usage.output_tokens]);
    let cost = words::cost(known_cost_micros(usage));
    if known_cost_micros(usage) == usage.cost_micros {
        return format!("[{tokens}, {cost}]");
    }
    format!("[{tokens}, {cost} and {} of unknown cost]", words::count(usage.unpriced_rounds.into(), "round"))
}

/// A known part of nothing would read as free.
fn known_cost_micros(usage: &Usage) -> Option<u64> {
    usage.cost_micros.or(Some(usage.known_cost_micros).filter(|micros| *micros > 0))
}

pub fn receipt(receipt: &Receipt) -> String {
    let status = match receipt.status() {
        CallStatus::Unspecified | CallStatus::Pending => "not run yet",
        CallStatus::Waiting => "waiting for you",
        CallStatus::Running => "running",
        CallStatus::Reported if receipt.finding() == Finding::Unchecked => {
            "reported done; its check could not be made"
        }
        CallStatus::Reported => "reported done",
        CallStatus::Confirmed => "confirmed",
        CallStatus::Unconfirmed => "reported done, but not confirmed: its check found no trace of it",
        CallStatus::Answered => "answered",
        CallStatus::Forbidden => "not run, because policy forbids it",
        CallStatus::Failed if receipt.finding() == Finding::Failed => "failed, as its check shows",
        CallStatus::Unknown if receipt.finding() == Finding::NotFound => {
            "outcome unknown, and its check found no trace of it"
        }
        CallStatus::Happened => "done, by your account",
        CallStatus::Failed => "failed",
        CallStatus::Unknown => "outcome unknown",
        CallStatus::Invalid => "not run, because the call was invalid",
        CallStatus::Denied => "denied",
        CallStatus::Expired => "not run, because its gate expired",
        CallStatus::Cancelled => "not run",
    };
    let rule = given(&receipt.rule_id).map(|rule| format!(", by rule {rule}")).unwrap_or_default();
    let lane = given(&receipt.lane).map(|lane| format!("{lane} lane, ")).unwrap_or_default();
    format!("[{lane}{}: {status}{rule}]", given(&receipt.tool).unwrap_or("a tool").escape_debug())
}

pub async fn gates_of(client: &Client, turn: &Turn) -> Result<Vec<Gate>> {
    let may_have_some = matches!(turn.state(), TurnState::Running | TurnState::Waiting);
    Ok(if may_have_some { client.open_gates(&turn.turn_id).await? } else { Vec::new() })
}

/// What came of a turn, for someone who did not watch it. Standard output gets the reply alone.
/// It prints nothing before its last request, so it is safe to repeat.
pub async fn outcome(client: &Client, out: Out, turn: &Turn) -> Result<ExitCode> {
    let gates = gates_of(client, turn).await?;
    let status = client.status().await?;
    if out.is_json || turn.state() == TurnState::Completed {
        out.print(|| json(turn, &gates), || turn.reply.clone())?;
    }
    if !out.is_json {
        turn.receipts.iter().for_each(|it| aside!("{}", receipt(it)));
        gates.iter().try_for_each(|it| out.print(Value::default, || gate::with_advice(it)))?;
        let notice = status.model.as_ref().and_then(|model| given(&model.notice)).map(String::from);
        let halt = super::status::halt(&status).filter(|_| !turn.held);
        notice.iter().chain(&halt).for_each(|it| aside!("{}", safe::text(it)));
    }
    Ok(ending(turn))
}

/// Says what there is to say beside the reply, and gives the exit status.
pub fn ending(turn: &Turn) -> ExitCode {
    if turn.state() == TurnState::Completed {
        context(turn).for_each(|remark| aside!("[{}]", safe::text(&remark)));
    }
    turn.attachments
        .iter()
        .filter(|it| it.kind() == AttachmentKind::Visual)
        .for_each(|it| aside!("{}", mention(it)));
    remark(turn).inspect(|remark| aside!("{}", safe::text(remark)));
    match turn.state() {
        TurnState::Failed | TurnState::Cancelled => ExitCode::FAILURE,
        _ => ExitCode::SUCCESS,
    }
}

/// Where a reply came from, if not from the usual model with the whole conversation before it.
fn context(turn: &Turn) -> impl Iterator<Item = String> {
    let Turn { model, fallbacks, summarised_turns, omitted_turns, .. } = turn;
    let remarks = [
        (!fallbacks.is_empty()).then(|| format!("{model} answered, because {}.", fallbacks.join(" and "))),
        turn.newly_summarised.then(|| {
            format!("The model now has a summary of this conversation's first {summarised_turns} messages. All are kept.")
        }),
        turn.pictures_unseen.then(|| format!("{model} cannot see images, so it has not seen your pictures.")),
        (*omitted_turns > 0).then(|| format!("The model had no room for {omitted_turns} of the earlier messages.")),
    ];
    remarks.into_iter().flatten()
}

pub fn remark(turn: &Turn) -> Option<String> {
    Some(match turn.state() {
        _ if turn.forgotten => "This turn has been forgotten.".into(),
        _ if turn.parked => "cos has stopped again and again during this turn, so it is parked. Cancel it, or try it again with `cos resume`.".into(),
        _ if turn.held => "Actions are halted, so this turn waits. `cos status` says why, and `cos resume` lifts the halt.".into(),
        TurnState::Failed => format!("The turn failed: {}", turn.error),
        TurnState::Cancelled => "The turn was cancelled.".into(),
        TurnState::Completed if turn.truncated => "The model's output limit cut this reply short.".into(),
        TurnState::Completed if turn.reply.is_empty() => "The model's reply was empty.".into(),
        _ => return None,
    })
}
