//! How things stand.

use axum::extract::State;
use cos_actors::{Caller, Runtime, TurnQuery};
use cos_engine::{
    broker::Gate,
    driver::Folded,
    log::LogError,
    policy::Stance,
    ports::tool::Tool,
    turn::{self, Turn},
};
use serde_json::{Value, json};

use super::frames;
use crate::{
    http::{Json, Reply, Who, outcome},
    limits,
};

/// What the latest turns that a caller sees come to.
pub struct Activity {
    pub state: &'static str,
    /// The one that runs or, with none, the newest.
    pub turn: Option<Turn>,
    pub model: String,
}

impl Activity {
    pub async fn read(runtime: &Runtime, caller: &Caller) -> Reply<Self> {
        let latest = TurnQuery { limit: Some(limits::TURNS_BEHIND_STATUS), ..TurnQuery::default() };
        let turns = runtime.turns(caller, latest).await?.turns;
        let turn = turns.iter().find(|turn| !turn.is_at_rest()).or(turns.first()).cloned();
        let state = match turn.as_ref().map(Turn::state) {
            Some(turn::State::Accepted | turn::State::Running) => "thinking",
            Some(turn::State::Failed) => "blocked",
            _ => "idle",
        };
        let running = turn.as_ref().filter(|turn| !turn.is_at_rest()).and_then(|turn| turn.model().cloned());
        let model =
            running.or_else(|| runtime.model_status().name).map_or("none".into(), |model| model.to_string());
        Ok(Self { state, turn, model })
    }

    pub fn reason(&self) -> Option<&str> {
        self.turn.as_ref().filter(|turn| turn.state() == turn::State::Failed).map(frames::reason)
    }
}

pub async fn status(State(runtime): State<Runtime>, Who(caller): Who) -> Reply {
    let (activity, gates) = (Activity::read(&runtime, &caller).await?, runtime.gates(&caller).await?);
    let shown = gates.iter().rfind(|gate| gate.endpoint == caller.endpoint).or(gates.last());
    Ok(Json(json!({
        "state": activity.state,
        "reason": activity.reason(),
        "task": activity.turn.as_ref().map(frames::task),
        "model": activity.model,
        "lanes_running": runtime.lanes_at_work(&caller)?.len(),
        "pending": shown.map(|it| gate(&runtime, it)).transpose()?,
    })))
}

/// Oldest first, up to about a page's worth.
pub async fn gates(State(runtime): State<Runtime>, Who(caller): Who) -> Reply {
    let (open, mut listed, mut bytes) = (runtime.gates(&caller).await?, Vec::new(), 0);
    for it in &open {
        if bytes > cos_engine::limits::PAGE_BYTES {
            break;
        }
        let it = gate(&runtime, it)?;
        bytes += it.to_string().len();
        listed.push(it);
    }
    Ok(Json(json!({ "gates": listed, "total": open.len() })))
}

pub async fn tools(State(runtime): State<Runtime>) -> Json<Value> {
    let describe = |(tool, stance): (Tool, Stance)| {
        let gate = match stance {
            Stance::Allow => "open",
            Stance::Ask => "confirm",
            Stance::Deny => return None,
        };
        let parameters = serde_json::from_str::<Value>(&tool.parameters).ok()?;
        Some(
            json!({ "id": tool.name, "description": tool.description, "gate": gate, "parameters": parameters }),
        )
    };
    Json(
        json!({ "tools": runtime.offered_tools().await.into_iter().filter_map(describe).collect::<Value>() }),
    )
}

fn gate(runtime: &Runtime, gate: &Gate) -> Result<Value, LogError> {
    let turn = Folded::<Turn>::load(&**runtime.log(), gate.call.turn)?.state;
    let Some(call) = turn.call(gate.call.index) else { return Ok(Value::Null) };
    let mut pending = outcome::gate(gate.id, call);
    pending["turn_id"] = json!(turn.root());
    pending["endpoint"] = json!(gate.endpoint);
    pending["summary"] = json!(call.arguments);
    pending["reason"] = runtime.gate_reason(gate, &turn).into();
    pending["expires_at"] = gate.expires.to_string().into();
    Ok(pending)
}
