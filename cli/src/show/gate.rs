use cos_proto::v1::{Gate, GateKind};
use serde_json::{Value, json};

use super::{given, json_time, json_value, safe, word};

pub fn json(gate: &Gate) -> Value {
    json!({
        "gate_id": gate.gate_id,
        "turn_id": gate.turn_id,
        "call_id": gate.call_id,
        "kind": word(gate.kind().as_str_name(), "GATE_KIND_"),
        "state": state(gate),
        "tool": gate.tool,
        "class": word(gate.class().as_str_name(), "TOOL_CLASS_"),
        "arguments": json_value(&gate.arguments_json),
        "lane": given(&gate.lane),
        "edited": gate.edited,
        "reason": gate.reason,
        "tainted": gate.tainted,
        "request": given(&gate.request),
        "answered_by": given(&gate.answered_by),
        "expires_at": json_time(gate.expires_at),
    })
}

pub fn state(gate: &Gate) -> String {
    word(gate.state().as_str_name(), "GATE_STATE_")
}

/// Exactly what will run, in full.
pub fn card(gate: &Gate) -> String {
    if let (GateKind::Question, Some(question)) =
        (gate.kind(), json_value(&gate.arguments_json)["question"].as_str())
    {
        return format!("{}\n> {}", gate.reason, safe::text(question).replace('\n', "\n> "));
    }
    safe::json(&format!(
        "{}{}\n{} {:#}",
        given(&gate.lane).map(|lane| format!("From the {lane} lane. ")).unwrap_or_default(),
        gate.reason,
        gate.tool.escape_debug(),
        json_value(&gate.arguments_json)
    ))
}

pub fn advice(gate: &Gate) -> String {
    let id = &gate.gate_id;
    match gate.kind() {
        GateKind::UnknownOutcome => format!(
            "Try again: cos approve {id}\nDrop it:   cos deny {id}\nIt did:    cos approve {id} --happened"
        ),
        GateKind::Question => format!("Answer it: cos answer {id} TEXT\nPass:      cos deny {id}"),
        _ => format!("Run it:    cos approve {id}\nRefuse it: cos deny {id}"),
    }
}

pub fn with_advice(gate: &Gate) -> String {
    format!("{}\n{}\n", card(gate), advice(gate))
}
