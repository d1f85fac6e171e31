//! What came of a turn by the log's account, for the faces whose own shapes have only words.

use cos_engine::{
    broker::Action,
    ids::GateId,
    prompt::QUESTION_TOOL,
    turn::{Call, Turn},
};
use serde_json::{Value, json};

pub fn of(turn: &Turn) -> Value {
    let receipt = |call: &Call| json!({ "tool": call.action().map(|it| &it.tool), "status": call.status() });
    json!({
        "turn_id": turn.id,
        "state": turn.state(),
        "gates": turn.gated_calls().map(|(id, call)| gate(id, call)).collect::<Value>(),
        "receipts": turn.all_calls().map(|(_, call, _)| receipt(call)).collect::<Value>(),
    })
}

pub fn gate(id: GateId, call: &Call) -> Value {
    let kind = match call.action() {
        Some(Action { tool, .. }) if *tool == QUESTION_TOOL => "question",
        _ if call.in_doubt => "unknown_outcome",
        _ => "approval",
    };
    let arguments = call.arguments.as_ref().and_then(|text| serde_json::from_str::<Value>(text).ok());
    json!({ "gate_id": id, "kind": kind, "tool": call.action().map(|it| &it.tool), "arguments": arguments })
}
