use cos_actors::Runtime;
use cos_engine::{
    broker::{Concern, Gate, Verdict},
    log::LogError,
};
use cos_proto::v1;

use super::{class, text, timestamp};

const REQUEST_LETTERS: usize = 200;

pub fn gate(runtime: &Runtime, gate: &Gate) -> Result<v1::Gate, LogError> {
    let kind = match gate.concern {
        Concern::UnknownOutcome => v1::GateKind::UnknownOutcome,
        Concern::Question => v1::GateKind::Question,
        _ => v1::GateKind::Approval,
    };
    let state = match gate.verdict() {
        None => v1::GateState::Open,
        Some(Verdict::Approved) => v1::GateState::Approved,
        Some(Verdict::Answered) => v1::GateState::Answered,
        Some(Verdict::Denied | Verdict::Forbidden) => v1::GateState::Denied,
        Some(Verdict::Happened) => v1::GateState::Happened,
        Some(Verdict::Expired) => v1::GateState::Expired,
        Some(Verdict::Cancelled) => v1::GateState::Cancelled,
    };
    let turn = gate.turn(&**runtime.log())?;
    let request = turn.accepted.as_ref().and_then(|it| it.request.as_ref()?.text.lines().next());
    Ok(v1::Gate {
        gate_id: gate.id.to_string(),
        turn_id: turn.root().to_string(),
        lane: text(turn.charter().map(|charter| &charter.lane)),
        call_id: gate.call.to_string(),
        kind: kind.into(),
        reason: runtime.gate_reason(gate, &turn),
        tainted: turn.tainted,
        request: request.unwrap_or_default().chars().take(REQUEST_LETTERS).collect(),
        tool: gate.action.tool.to_string(),
        class: class(gate.action.traits.class).into(),
        arguments_json: text(gate.arguments_in(&turn)),
        state: state.into(),
        edited: gate.edited.is_some(),
        answered_by: text(gate.settlement.as_ref().and_then(|settlement| settlement.by.as_ref())),
        endpoint: gate.endpoint.to_string(),
        opened_at: Some(timestamp(gate.opened_at)),
        expires_at: Some(timestamp(gate.expires)),
    })
}
