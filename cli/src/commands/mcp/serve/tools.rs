//! What an MCP client can do. None of it names one of cos's own tools.

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use cos_engine::ids::{GateId, TurnId};
use rmcp::model::{JsonObject, Tool, ToolAnnotations, object};
use serde::Deserialize;
use serde_json::{Value, json};
use strum::VariantArray;

use super::link::Link;

const DEFAULT_WAIT_SECONDS: u64 = 120;
const MOST_WAIT_SECONDS: u64 = 600;
const DEFAULT_ROWS: u32 = 20;

#[derive(Clone, Copy, PartialEq, Eq, strum::Display, strum::EnumString, VariantArray)]
pub enum Name {
    #[strum(serialize = "cos.say")]
    Say,
    #[strum(serialize = "cos.wait")]
    Wait,
    #[strum(serialize = "cos.confirm")]
    Confirm,
    #[strum(serialize = "cos.turns")]
    Turns,
    #[strum(serialize = "cos.trace")]
    Trace,
    #[strum(serialize = "cos.status")]
    Status,
    #[strum(serialize = "cos.devices.status")]
    Devices,
    #[strum(serialize = "cos.tools.list")]
    Tools,
}

/// Those of all the tools.
#[derive(Deserialize)]
struct Arguments {
    text: Option<String>,
    key: Option<String>,
    endpoint: Option<String>,
    timeout_s: Option<u64>,
    turn_id: Option<TurnId>,
    gate_id: Option<GateId>,
    decision: Option<String>,
    limit: Option<u32>,
}

pub fn all() -> Vec<Tool> {
    Name::VARIANTS.iter().map(|name| name.tool()).collect()
}

impl Name {
    fn tool(self) -> Tool {
        let text = json!({ "type": "string" });
        let wait = json!({ "type": "integer", "minimum": 1, "maximum": MOST_WAIT_SECONDS, "default": DEFAULT_WAIT_SECONDS });
        let (description, required, properties): (_, &[&str], _) = match self {
            Self::Say => (
                "Asks cos something, and waits for the reply. The status `held` means that an action waits for the \
                 owner. The same `key` again gives the same turn, so a repeat never acts twice.",
                &["text"],
                json!({ "text": text, "key": text, "timeout_s": wait }),
            ),
            Self::Wait => (
                "Gives what has come of a turn, after a timeout or once the owner has answered.",
                &["turn_id"],
                json!({ "turn_id": text, "timeout_s": wait }),
            ),
            Self::Confirm => (
                "Answers the gate of one of your own turns. It is refused unless the owner has granted that. \
                 Give `gate_id` once the turn has had more than one gate.",
                &["turn_id", "decision"],
                json!({ "turn_id": text, "decision": { "enum": ["yes", "no"] }, "gate_id": text, "timeout_s": wait }),
            ),
            Self::Turns => (
                "Lists what you and cos said last, oldest first.",
                &[],
                json!({ "limit": { "type": "integer", "minimum": 1, "maximum": 100, "default": DEFAULT_ROWS } }),
            ),
            Self::Trace => {
                ("Shows the model, tools and gates of a turn.", &["turn_id"], json!({ "turn_id": text }))
            }
            Self::Status => ("Says whether cos is up, and what of yours it is doing.", &[], json!({})),
            Self::Devices => ("Says what cos knows of your endpoint's presence.", &[], json!({})),
            Self::Tools => {
                ("Lists the tools that cos may choose to use. You cannot call them.", &[], json!({}))
            }
        };
        let schema = object(json!({ "type": "object", "properties": properties, "required": required }));
        let annotations = ToolAnnotations::new().read_only(!matches!(self, Self::Say | Self::Confirm));
        Tool::new(self.to_string(), description, schema).with_annotations(annotations)
    }

    pub async fn call(self, link: &Link, arguments: JsonObject) -> Result<Value> {
        let given: Arguments =
            serde_json::from_value(arguments.into()).context("the arguments do not fit")?;
        let seconds = given.timeout_s.unwrap_or(DEFAULT_WAIT_SECONDS);
        ensure!(
            (1..=MOST_WAIT_SECONDS).contains(&seconds),
            "`timeout_s` must be from 1 to {MOST_WAIT_SECONDS}"
        );
        let (patience, turn) = (Duration::from_secs(seconds), given.turn_id.context("`turn_id` is missing"));
        match self {
            Self::Say => {
                let text = given.text.context("`text` is missing")?;
                let utterance = json!({ "text": text, "source": "typed", "endpoint": given.endpoint });
                let accepted = link.post("utterance", &given.key.unwrap_or_default(), &utterance).await?;
                outcome(link, TurnId::deserialize(&accepted["turn_id"])?, patience).await
            }
            Self::Wait => outcome(link, turn?, patience).await,
            Self::Confirm => {
                let turn = turn?;
                confirm(link, turn, given.gate_id, given.decision).await?;
                outcome(link, turn, patience).await
            }
            Self::Turns => {
                let turns = link.get(&format!("turns?limit={}", given.limit.unwrap_or(DEFAULT_ROWS))).await?;
                Ok(with(turns, "data_trust", "untrusted"))
            }
            Self::Trace => link.get(&format!("traces/{}", turn?)).await,
            Self::Status => Ok(with(link.get("status").await?, "healthy", true)),
            Self::Devices => link.get("devices").await,
            Self::Tools => link.get("tools").await,
        }
    }
}

async fn confirm(link: &Link, turn: TurnId, gate: Option<GateId>, decision: Option<String>) -> Result<()> {
    let decision = decision.filter(|it| it == "yes" || it == "no").context("`decision` must be yes or no")?;
    let turn = link.get(&format!("turns/{turn}")).await?;
    // Without its id, a yes that is sent again would approve the next gate, which nobody has seen.
    let so_far = turn["gates_so_far"].as_u64().unwrap_or_default();
    ensure!(
        gate.is_some() || so_far <= 1,
        "that turn has had {so_far} gates; say which with `gate_id`, which cos.wait gives"
    );
    let mut open = turn["gates"].as_array().into_iter().flatten().map(|it| &it["gate_id"]);
    let gate = open.find(|it| gate.is_none_or(|gate| **it == gate.to_string()));
    let gate = gate.context("that turn waits at no such gate; cos.wait gives what has come of it")?;
    link.post("answer", "", &json!({ "kind": "gate", "id": gate, "value": decision })).await.map(drop)
}

async fn gates_of(link: &Link, turn: TurnId) -> Result<Vec<Value>> {
    let mut gates: Vec<Value> = serde_json::from_value(link.get("gates").await?["gates"].take())?;
    gates.retain(|gate| gate["turn_id"] == turn.to_string());
    Ok(gates)
}

/// After a yes, it is that of the turn which the yes lets go on.
async fn outcome(link: &Link, mut turn: TurnId, patience: Duration) -> Result<Value> {
    let at_rest = async {
        loop {
            let outcome = link.get(&format!("turns/{turn}?wait=true")).await?;
            match Option::deserialize(&outcome["resumed"])? {
                Some(resumed) => turn = resumed,
                None => return anyhow::Ok(outcome),
            }
        }
    };
    let Ok(outcome) = tokio::time::timeout(patience, at_rest).await else {
        return Ok(
            json!({ "status": "timeout", "turn_id": turn, "reason": "the turn goes on; cos.wait waits again" }),
        );
    };
    let outcome = outcome.with_context(|| format!("cannot follow turn {turn}"))?;
    let turn = Option::deserialize(&outcome["continues"])?.unwrap_or(turn);
    let status = match outcome["state"].as_str() {
        Some("completed") => "ok",
        Some("waiting") => "held",
        _ => "failed",
    };
    // A turn that has just been approved is running again, and has no trace.
    let trace = link.get(&format!("traces/{turn}")).await.unwrap_or_default();
    Ok(json!({
        "status": status,
        "turn_id": turn,
        "message": outcome["message"],
        "held": gates_of(link, turn).await?.first(),
        "gates": outcome["gates"],
        "receipts": outcome["receipts"],
        "trace": trace,
        "data_trust": "untrusted",
    }))
}

fn with(mut body: Value, name: &str, value: impl Into<Value>) -> Value {
    body[name] = value.into();
    body
}
