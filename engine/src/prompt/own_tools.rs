//! The tools that the core itself provides.

use std::collections::BTreeSet;

use serde_json::json;

use crate::{
    ids::ToolName,
    ports::tool::{Class, Prominence, Tool, Traits},
    schedule, view,
};

/// It never runs: its gate is the question, and the answer is its result.
pub const QUESTION_TOOL: ToolName = ToolName::fixed("owner.ask");
pub const FIND_TOOL: ToolName = ToolName::fixed("tools.find");
pub const READ_TOOL: ToolName = ToolName::fixed("messages.read");
pub const DEVICES_TOOL: ToolName = ToolName::fixed("devices.status");

/// A server that the owner has named `ui`, `devices` or `messages` keeps its own tools.
pub(super) fn own_tools(others: &[Tool]) -> impl Iterator<Item = Tool> {
    let ask = "Asks the owner one question and waits for the answer. Only for what you need in the middle of a task.";
    let reader = Tool {
        name: READ_TOOL,
        description: "Reads a message by its number, or the whole result of one of its calls, a page at a time.".into(),
        parameters: r#"{"type":"object","properties":{"number":COUNT,"call":COUNT,"offset":COUNT,"find":{"type":"string","description":"Skip to this text"}},"required":["number"]}"#
            .replace("COUNT", r#"{"type":"integer","minimum":0}"#),
        traits: Traits { class: Class::Read, idempotent: false },
        prominence: Prominence::Occasional(""),
    };
    let devices = Tool {
        name: DEVICES_TOOL,
        description: "Each device's presence, microphone, speaker and battery.".into(),
        parameters: r#"{"type":"object","properties":{}}"#.into(),
        traits: Traits { class: Class::Read, idempotent: false },
        prominence: Prominence::Occasional(
            "device* battery microphone mic speaker glasses phone pad online offline",
        ),
    };
    let own = view::tools::tools().chain([devices, reader]).chain(schedule::tools::tools());
    let own: Vec<_> = own.filter(|own| others.iter().all(|it| it.name != own.name)).collect();
    let hidden = own.iter().chain(others).filter(|tool| matches!(tool.prominence, Prominence::Occasional(_)));
    let sources = Vec::from_iter(hidden.map(|tool| tool.name.parts().0).collect::<BTreeSet<_>>()).join(", ");
    let find = format!(
        "You see only some tools. This finds others by a few words about the job, as for: {sources}."
    );
    [tool(QUESTION_TOOL, ask, "question"), tool(FIND_TOOL, &find, "query")].into_iter().chain(own)
}

fn tool(name: ToolName, description: &str, argument: &str) -> Tool {
    let parameters =
        json!({ "type": "object", "properties": { argument: { "type": "string" } }, "required": [argument] });
    let traits = Traits { class: Class::Read, idempotent: false };
    Tool {
        name,
        description: description.into(),
        parameters: parameters.to_string(),
        traits,
        prominence: Prominence::Everyday,
    }
}
