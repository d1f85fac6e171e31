//! Gates, as the app's questions and permission requests.

use axum::{extract::State, http::StatusCode};
use cos_actors::{Caller, GateAnswer, Runtime};
use cos_engine::{
    alias::Shown,
    broker::{Answer, Concern, Gate, Verdict},
    ids::{GateId, Time, TurnId},
    refusal::{Error, Refusal},
};
use serde::Deserialize;
use serde_json::{Value, json};

use super::{bad_request, cut, job::session, limits, merged};
use crate::{
    http::{Access, Fault, Json, Path, Reply, Route, Who},
    safe, wire,
};

/// The app's ids have 24 digits, and a gate's has 16.
const ID_PREFIX: &str = "pq_00000000";
/// An unknown outcome has three answers, so it is a question and not an approval.
const OUTCOMES: [(&str, &str, Answer); 3] = [
    ("It happened", "Record it as done", Answer::Happened),
    ("Try again", "Run it once more", Answer::Approve),
    ("Drop it", "Leave it as it is", Answer::Deny),
];

pub fn routes() -> Vec<Route> {
    vec![
        Route::get("/api/session-questions", Access::Endpoint, list),
        Route::post("/api/session-questions/{id}/answer", Access::Endpoint, answer),
    ]
}

/// A gate waits whether or not anybody is present, so nothing is held back for an absent owner.
pub fn terms(is_enabled: bool) -> Value {
    json!({
        "enabled": is_enabled, "mode": if is_enabled { "all" } else { "off" }, "protocolVersion": 1,
        "pollIntervalMs": 10_000, "liveWindowMs": 30_000, "awayHoldMs": 0, "awayRecentClientMs": 0,
    })
}

async fn list(State(runtime): State<Runtime>, Who(caller): Who) -> Reply {
    let since = Time(runtime.now().0.saturating_sub(limits::SETTLED_GATES_SHOWN_FOR.as_millis() as u64));
    let (mut items, mut settled, mut pending, mut at_desk) = (Vec::new(), Vec::new(), 0, 0);
    for gate in runtime.gates(&caller).await? {
        match runtime.dismissed_at(&caller, Shown::Gate(gate.id)).await? {
            Some(at) => {
                at_desk += 1;
                settled.extend((at >= since).then(|| settled_row(&gate, at, "handed_to_desk")));
            }
            None if items.len() == limits::LISTED_GATES => pending += 1,
            None => {
                pending += 1;
                items.push(Item::of(&runtime, &gate)?.row(&gate, &caller));
            }
        }
    }
    for (gate, at) in runtime.settled_gates(&caller, since).await? {
        let resolution = match gate.verdict() {
            Some(Verdict::Expired) => "expired",
            Some(Verdict::Cancelled) => "hook_gone",
            _ => "answered",
        };
        settled.push(settled_row(&gate, at, resolution));
    }
    let list = json!({
        "pending": pending, "items": items, "settled": settled, "waitingAtMac": at_desk, "stats": {},
        "serverStartedAt": runtime.boot().time.to_string(), "waitingAtMacForgottenBefore": Time(0).to_string(),
    });
    Ok(Json(merged([terms(caller.rights.answers_gates()), list])))
}

struct Item {
    session: Option<String>,
    /// For a lane's gate, the turn that delegated.
    turn: TurnId,
    content: Value,
    /// All that it would run fits what the app shows.
    is_legible: bool,
}

impl Item {
    fn of(runtime: &Runtime, gate: &Gate) -> Result<Self, Error> {
        let turn = gate.turn(&**runtime.log())?;
        let (tool, arguments) = (safe::line(gate.action.tool.as_str()), wire::text(gate.arguments_in(&turn)));
        let call = format!("{tool} {}", safe::json(&arguments));
        let detail = format!("{}\n{call}", runtime.gate_reason(gate, &turn));
        let question = |header, text: &str, options: Vec<Value>| json!({ "questions": [{ "question": text, "header": header, "multiSelect": false, "options": options }] });
        let (shown, is_cut) = cut(&detail, limits::APPROVAL_LETTERS);
        let content = match gate.concern {
            Concern::Question => {
                let arguments: Value = serde_json::from_str(&arguments).unwrap_or_default();
                let text = safe::text(arguments["question"].as_str().unwrap_or_default());
                question("Question", cut(&text, limits::APPROVAL_LETTERS).0, Vec::new())
            }
            Concern::UnknownOutcome => {
                let options =
                    OUTCOMES.map(|(label, meaning, _)| json!({ "label": label, "description": meaning }));
                question("Cut off", shown, options.into())
            }
            _ => {
                json!({ "approval": { "tool": tool, "summary": cut(&call, limits::SUMMARY_LETTERS).0, "detail": shown } })
            }
        };
        Ok(Self {
            session: session(&turn),
            turn: turn.root(),
            content,
            is_legible: !is_cut || gate.concern == Concern::Question,
        })
    }

    fn row(self, gate: &Gate, caller: &Caller) -> Value {
        let is_answerable = self.is_legible && caller.rights.answers_gates();
        let state =
            json!({ "sessionId": self.session, "answerable": is_answerable, "waitingAtMac": !is_answerable });
        merged([heading(gate), json!({ "turnId": self.turn }), state, self.content])
    }
}

fn heading(gate: &Gate) -> Value {
    json!({
        "id": format!("{ID_PREFIX}{}", gate.id), "kind": kind(gate), "provider": "cos", "tool": gate.action.tool,
        "turnId": gate.call.turn, "createdAt": gate.opened_at.to_string(), "deadlineAt": gate.expires.to_string(),
        "awayHold": false,
    })
}

fn settled_row(gate: &Gate, at: Time, resolution: &str) -> Value {
    merged([
        heading(gate),
        json!({ "answerable": false, "settledAt": at.to_string(), "resolution": resolution }),
    ])
}

fn kind(gate: &Gate) -> &'static str {
    if matches!(gate.concern, Concern::Question | Concern::UnknownOutcome) { "question" } else { "approval" }
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Given {
    decision: Option<String>,
    answers: Option<Vec<Choice>>,
    hand_back: Option<bool>,
}

#[derive(Deserialize, serde::Serialize)]
struct Choice {
    #[serde(default)]
    labels: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    other: Option<String>,
}

async fn answer(
    State(runtime): State<Runtime>,
    Who(caller): Who,
    Path(id): Path<String>,
    Json(given): Json<Given>,
) -> Reply {
    caller.require(caller.rights.answers_gates(), "answer gates unless the owner grants that")?;
    let unknown = || Fault::new(StatusCode::NOT_FOUND, "not_found", "there is no such question");
    let gate_id = id.strip_prefix(ID_PREFIX).and_then(|id| id.parse::<GateId>().ok()).ok_or_else(unknown)?;
    let gate = match runtime.gate(&caller, gate_id).await {
        Err(Error::Refused(Refusal::UnknownGate(_))) => return Err(unknown()),
        gate => gate?,
    };
    let is_replay = match given.meaning(&gate)? {
        None if gate.settlement.is_some() => return Err(closed(&gate)),
        None => {
            let is_replay = runtime.dismissed_at(&caller, Shown::Gate(gate.id)).await?.is_some();
            runtime.dismiss(&caller, Shown::Gate(gate.id)).await?;
            is_replay
        }
        Some((Answer::Approve, _)) if !Item::of(&runtime, &gate)?.is_legible => {
            let message =
                format!("this call is too long to read here; see it with `cos gates`, as {}", gate.id);
            return Err(Fault::new(StatusCode::CONFLICT, "handed_to_desk", message));
        }
        Some((answer, text)) => {
            let answer = GateAnswer { gate: gate.id, answer, text, arguments: None };
            if runtime.answer(&caller, &[answer]).await?.iter().any(Result::is_err) {
                return Err(closed(&runtime.gate(&caller, gate.id).await?));
            }
            gate.settlement.is_some()
        }
    };
    Ok(Json(merged([json!({
        "ok": true, "id": id, "kind": kind(&gate), "decision": given.decision, "answers": given.answers,
        "handedBack": given.hand_back.filter(|it| *it), "replay": is_replay.then_some(true),
    })])))
}

impl Given {
    /// Nothing if it leaves the gate to another device.
    fn meaning(&self, gate: &Gate) -> Reply<Option<(Answer, String)>> {
        let invalid = |reason: &str| bad_request("invalid_answer", reason).with("reason", reason);
        let answer = match (
            self.decision.as_deref(),
            self.answers.as_deref(),
            self.hand_back == Some(true),
            gate.concern,
        ) {
            (None, None, true, _) => return Ok(None),
            (Some("deny"), None, false, _) => Answer::Deny,
            (Some("allow"), None, false, _) if kind(gate) == "approval" => Answer::Approve,
            (None, Some([Choice { labels, other }]), false, Concern::Question) => {
                let text = Vec::from_iter(labels.iter().chain(other).map(|it| it.trim())).join(" ");
                return if text.trim().is_empty() {
                    Err(invalid("the answer is empty"))
                } else {
                    Ok(Some((Answer::Text, text)))
                };
            }
            (None, Some([Choice { labels, .. }]), false, Concern::UnknownOutcome) => {
                let chosen = OUTCOMES.iter().find(|(label, ..)| labels[..] == [*label]);
                chosen.ok_or_else(|| invalid("choose one of the three options").with("index", 0))?.2
            }
            _ if kind(gate) == "approval" => {
                return Err(invalid("give either a `decision` of allow or deny, or `handBack`"));
            }
            _ => {
                return Err(invalid(
                    "give either one item in `answers`, a `decision` of deny, or `handBack`",
                ));
            }
        };
        Ok(Some((answer, String::new())))
    }
}

fn closed(gate: &Gate) -> Fault {
    let (status, code) = match gate.verdict() {
        None | Some(Verdict::Expired) => (StatusCode::CONFLICT, "expired"),
        Some(Verdict::Cancelled) => (StatusCode::GONE, "hook_gone"),
        Some(_) => (StatusCode::CONFLICT, "already_answered"),
    };
    let how = gate.settlement.as_ref().map(|settlement| settlement.verdict.describe(settlement.by.as_ref()));
    Fault::new(status, code, format!("this question is closed: {}", wire::text(how)))
}
