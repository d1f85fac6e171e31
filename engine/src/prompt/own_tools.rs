//! The tools that the core itself provides, and the choice of which tools a round is shown.

use serde_json::{Value, json};

use super::{Preamble, catalog::plain_name};
use crate::{
    ids::ToolName,
    limits,
    ports::{
        model::Message,
        tool::{Class, Prominence, Tool, Traits},
    },
    turn::Turn,
    view,
};

/// It never runs: its gate is the question, and the answer is its result.
pub const QUESTION_TOOL: ToolName = ToolName::fixed("owner.ask");
pub const FIND_TOOL: ToolName = ToolName::fixed("tools.find");
pub const DEVICES_TOOL: ToolName = ToolName::fixed("devices.status");

/// A server that the owner has named `ui` or `devices` keeps its own tools.
pub(super) fn own_tools(others: &[Tool]) -> impl Iterator<Item = Tool> {
    let ask = "Asks the owner one question and waits for the answer. Only for what you need in the middle of a task.";
    let find = "You see only a few of many tools. This finds others by a few words about the job, and lets you call them.";
    let find = (others.len() >= limits::MANY_TOOLS).then(|| tool(FIND_TOOL, find, "query"));
    let devices = Tool {
        name: DEVICES_TOOL,
        description: "Each device's presence, microphone, speaker and battery.".into(),
        parameters: r#"{"type":"object","properties":{}}"#.into(),
        traits: Traits { class: Class::Read, idempotent: false },
        prominence: Prominence::Occasional(
            "device* battery microphone mic speaker glasses phone pad online offline",
        ),
    };
    let for_screens =
        view::tools::tools().chain([devices]).filter(|own| others.iter().all(|it| it.name != own.name));
    [tool(QUESTION_TOOL, ask, "question")].into_iter().chain(find).chain(for_screens)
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

impl Preamble {
    /// The result of `tools.find`.
    pub fn find_tools(&self, arguments: &str) -> String {
        let found =
            self.found_by(arguments).into_iter().filter_map(|place| self.tools.get(usize::from(place)));
        match found.map(|tool| tool.name.as_str()).collect::<Vec<_>>().join(", ") {
            names if names.is_empty() => "No tool fits those words. Try others.".into(),
            names => format!("You can now call: {names}."),
        }
    }

    /// The places of the tools to show. Empty, for all of them, unless there are many.
    pub(super) fn choose_tools(&self, turn: &Turn, previous: &[Message]) -> Vec<u16> {
        let Some(finder) = &self.finder else { return Vec::new() };
        let mut chosen = finder.best(turn.text(), limits::TOOLS_BY_REQUEST);

        let own = [QUESTION_TOOL, FIND_TOOL].map(|tool| plain_name(tool.as_str()));
        let made_now = turn.rounds.iter().flat_map(|round| &round.output).flat_map(|output| &output.calls);
        chosen.extend(
            made_now
                .clone()
                .filter(|call| call.name == own[1])
                .flat_map(|call| self.found_by(&call.arguments)),
        );
        let made_before = previous.iter().flat_map(|message| match message {
            Message::Assistant { calls, .. } => calls.as_slice(),
            _ => &[],
        });
        let names: Vec<_> = made_now.chain(made_before).map(|call| &call.name).chain(&own).collect();
        chosen.extend(
            (0..=u16::MAX)
                .zip(self.tools.iter())
                .filter(|(_, it)| names.contains(&&it.name))
                .map(|(place, _)| place),
        );
        chosen.sort_unstable();
        chosen.dedup();
        chosen
    }

    fn found_by(&self, arguments: &str) -> Vec<u16> {
        let arguments: Value = serde_json::from_str(arguments).unwrap_or_default();
        let query = arguments["query"].as_str().unwrap_or_default();
        self.finder.as_ref().map(|finder| finder.best(query, limits::TOOLS_BY_SEARCH)).unwrap_or_default()
    }
}
