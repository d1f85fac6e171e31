//! The tools that show views. Their schemas are in every prompt, so the limits are told only when one is passed.

use serde::Deserialize;
use serde_json::{Value, json};

use super::{Author, Body, Card, CardKind, Change, Kind, Layout, Order, Question, Source, Step, Views};
use crate::{
    ids::{CallId, Time, ToolName},
    ports::tool::{Class, Prominence, Tool, Traits},
    refusal::Refusal,
};

/// A name, a description, the arguments that it needs, and all its arguments.
const TOOLS: [(&str, &str, &[&str], &str); 7] = [
    ("ui.page", "Shows a page.", &["markdown"], r#"{"markdown":TEXT}"#),
    ("ui.checklist", "Shows a list to tick off.", &["title", "items"], r#"{"title":TEXT,"items":LIST}"#),
    (
        "ui.check",
        "Ticks an item.",
        &["id", "item_id"],
        r#"{"id":TEXT,"item_id":TEXT,"done":{"type":"boolean"}}"#,
    ),
    (
        "ui.steps",
        "Shows steps to follow.",
        &["title", "steps"],
        r#"{"title":TEXT,"steps":LIST,"current":NUMBER}"#,
    ),
    (
        "ui.ask",
        "Shows 2-6 choices to tap.",
        &["question", "choices"],
        r#"{"question":TEXT,"choices":LIST,"explain":TEXT,"index":NUMBER,"total":NUMBER}"#,
    ),
    ("ui.layout", "Arranges the screen.", &["layout"], r#"{"layout":{"enum":["split","page","guide"]}}"#),
    (
        "glance.card",
        "Puts a few words on the always-on display.",
        &["kind"],
        r#"{"kind":{"enum":["needs_you","now","waiting_on","eod","clear"]},"title":TEXT,"detail":TEXT,
            "alert":TEXT,"options":LIST,"reason":TEXT,"ttl_minutes":NUMBER}"#,
    ),
];

const CUES: &str = "show display screen page checklist* list tick* step* walk guide choice* choose option* quiz* \
    layout card* glance* lens";

pub fn tools() -> impl Iterator<Item = Tool> {
    TOOLS.into_iter().map(|(name, description, required, arguments)| {
        let arguments = arguments
            .replace("LIST", r#"{"type":"array","items":TEXT}"#)
            .replace("TEXT", r#"{"type":"string"}"#)
            .replace("NUMBER", r#"{"type":"integer"}"#)
            .replace(char::is_whitespace, "");
        Tool {
            name: ToolName::fixed(name),
            description: description.into(),
            parameters: format!(
                r#"{{"type":"object","properties":{arguments},"required":{}}}"#,
                json!(required)
            ),
            traits: Traits { class: Class::Draft, idempotent: true },
            prominence: Prominence::Occasional(CUES),
        }
    })
}

pub fn includes(tool: &ToolName) -> bool {
    TOOLS.iter().any(|(name, ..)| *name == tool.as_str())
}

/// Those of all the tools. Each one's schema says which it needs.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Arguments {
    markdown: String,
    title: String,
    items: Vec<String>,
    id: String,
    item_id: String,
    done: Option<bool>,
    steps: Vec<String>,
    current: i64,
    question: String,
    choices: Vec<String>,
    explain: String,
    index: Option<u16>,
    total: Option<u16>,
    layout: Layout,
    kind: String,
    detail: String,
    alert: String,
    options: Vec<String>,
    reason: String,
    ttl_minutes: Option<u16>,
}

impl Order {
    /// `tool` is one that [`includes`] knows.
    pub fn parse(tool: &ToolName, arguments: &str) -> Result<Self, Refusal> {
        let given: Arguments =
            serde_json::from_str(arguments).map_err(|it| Refusal::BadView(it.to_string()))?;
        let show = |body| Self::Show { body, progress: 0 };
        Ok(match tool.as_str() {
            "ui.layout" => Self::Arrange(given.layout),
            "ui.page" => show(Body::Page { markdown: given.markdown }),
            "ui.checklist" => show(Body::Checklist { title: given.title, items: given.items }),
            "ui.check" => {
                let change = Change::Tick { item: given.item_id, done: given.done.or(Some(true)) };
                Self::Change { view: given.id, change }
            }
            "ui.steps" => Self::Show {
                progress: Step::To(given.current).from(0, given.steps.len()),
                body: Body::Steps { title: given.title, steps: given.steps },
            },
            "ui.ask" => {
                let Arguments { question, explain, choices, index, total, .. } = given;
                let index = index.unwrap_or(1);
                show(Body::Question(Question {
                    question,
                    explain,
                    choices,
                    index,
                    total: total.unwrap_or(index),
                }))
            }
            _ => match given.kind.parse() {
                Ok(kind) => {
                    let Arguments { title, detail, alert, options, reason, ttl_minutes, .. } = given;
                    let ttl_minutes = ttl_minutes.unwrap_or(usual_minutes(kind));
                    show(Body::Card(Card { kind, title, detail, alert, options, reason, ttl_minutes }))
                }
                Err(_) => Self::ClearCard { reason: given.reason },
            },
        })
    }

    /// What the model is told, once `views` has taken the order. It holds none of the view's words.
    pub fn result(&self, views: &Views, call: CallId, author: &Author, now: Time) -> Value {
        let shown = views.handling(&Source::Call(call)).map(|(_, seq)| *seq);
        match self {
            Self::Arrange(layout) => json!({ "layout": layout }),
            Self::ClearCard { .. } => json!({ "status": "cleared" }),
            Self::Change { view, .. } => {
                let items = views.named(view, now, author).into_iter().flat_map(|view| view.items());
                json!({ "id": view, "done": items.filter(|it| it.2).map(|it| it.0).collect::<Vec<_>>() })
            }
            Self::Show { body, progress } => {
                let Some(id) = shown.map(|shown| super::ViewId { kind: body.kind(), shown }.to_string())
                else {
                    let id = views.current(Kind::Card, author, now).map(|card| card.id.to_string());
                    return json!({ "id": id, "status": "unchanged" });
                };
                match body.kind() {
                    Kind::Checklist => {
                        json!({ "id": id, "item_ids": body.items(0).map(|it| it.0).collect::<Vec<_>>() })
                    }
                    Kind::Steps => json!({ "id": id, "current": progress + 1 }),
                    Kind::Question => {
                        json!({ "id": id, "awaiting": "the owner's next message; end your reply now" })
                    }
                    Kind::Page | Kind::Card => json!({ "id": id, "status": "shown" }),
                }
            }
        }
    }
}

fn usual_minutes(kind: CardKind) -> u16 {
    match kind {
        CardKind::Now => 120,
        CardKind::NeedsYou => 240,
        CardKind::WaitingOn => 480,
        CardKind::Eod => 720,
    }
}
