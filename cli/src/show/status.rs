//! What needs the owner's attention.

use cos_proto::v1::{LaneAtWork, Status};
use serde_json::{Value, json};

pub fn lane(lane: &LaneAtWork) -> String {
    format!("Lane {} is {}: {}", lane.lane, lane_state(lane), lane.task)
}

pub fn lane_json(lane: &LaneAtWork) -> Value {
    json!({
        "lane": lane.lane, "turn_id": lane.turn_id, "parent_turn_id": lane.parent_turn_id,
        "state": lane_state(lane), "task": lane.task,
    })
}

fn lane_state(lane: &LaneAtWork) -> String {
    super::word(lane.state().as_str_name(), "TURN_STATE_")
}

pub fn remarks(status: &Status) -> Vec<String> {
    let gates = (status.open_gates > 0)
        .then(|| format!("Open gates: {}. `cos gates` shows them.", status.open_gates));
    gates.into_iter().chain(halt(status)).chain(status.problems.iter().cloned()).collect()
}

pub fn halt(status: &Status) -> Option<String> {
    status.halted.then(|| match status.under_review {
        true => "The log was restored or repaired. Review it, then run `cos resume`.".into(),
        false => format!("Actions are halted, because {}. `cos resume` lifts that.", status.halt_reason),
    })
}

/// Turns that wait for no gate, with no server to run them.
pub fn stranded(status: &Status) -> Option<&'static str> {
    (status.temporary && status.unfinished_turns > status.open_gates + status.lanes.len() as u32)
        .then_some("A turn is unfinished. `cos chat` or `cos serve` carries it on, and `cos turns` shows it.")
}
