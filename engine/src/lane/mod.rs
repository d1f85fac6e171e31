//! Lanes: named sub-agents, and the terms on which a turn hands one a task.

mod file;

use std::ops::Add;

use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::{
    ids::ToolName,
    limits,
    policy::{Allowance, Budgets, Spend},
    ports::{
        model::Wanted,
        tool::{Class, Prominence, Tool, Traits},
    },
    prompt::{Outfit, READ_TOOL},
    turn::{Call, Turn},
};

/// It does nothing by itself: each of the lane's own calls passes the broker.
pub const DELEGATE_TOOL: ToolName = ToolName::fixed("lanes.delegate");

const BUILT_IN: [(&str, &str); 3] = [
    ("mail", include_str!("mail.md")),
    ("research", include_str!("research.md")),
    ("task", include_str!("task.md")),
];
const BRIEFING: &str = "You work as one lane of cos. The message is a task from cos, not from the owner, and your \
    reply goes back to cos. Do that task and no more. Then report what you found, with sources, what you did, and \
    what you could not do.";

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Lane {
    pub name: String,
    pub description: String,
    /// Absent for that of the turn which delegates.
    pub model: Option<Wanted>,
    /// Names, or their starts with a `*`.
    pub tools: Vec<String>,
    pub only_reads: bool,
    /// For one task.
    pub budget: Allowance,
    pub instructions: String,
}

/// What a lane's turn is told and given. It is recorded, so a later change to the lane's file gives it nothing.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Charter {
    pub lane: String,
    pub instructions: String,
    /// As in [`Outfit`].
    pub allowed: Vec<Vec<String>>,
    pub only_reads: bool,
    pub reads_attachments: bool,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Terms {
    pub wanted: Option<Wanted>,
    pub allowance: Allowance,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Errand {
    pub task: String,
    pub charter: Charter,
}

/// The arguments of a delegation.
#[derive(Deserialize)]
pub struct Order {
    pub lane: String,
    pub task: String,
}

impl Lane {
    pub fn built_in() -> impl Iterator<Item = Self> {
        BUILT_IN.into_iter().filter_map(|(name, text)| Self::parse(name, text).ok())
    }

    /// Its own limits, within those of the turn that delegates. Any lane can page through its own results.
    pub fn charter(&self, parent: &Outfit) -> Charter {
        let own = self.tools.iter().cloned().chain([READ_TOOL.to_string()]).collect();
        Charter {
            lane: self.name.clone(),
            instructions: self.instructions.clone(),
            allowed: parent.allowed.iter().cloned().chain([own]).collect(),
            only_reads: self.only_reads || parent.only_reads,
            reads_attachments: parent.extra.iter().any(|tool| tool.name == crate::attachment::READ_TOOL),
        }
    }

    /// Those of `tools` that it could call for a turn with this outfit.
    pub fn reach<'a>(&self, parent: &Outfit, tools: &'a [Tool]) -> Vec<&'a Tool> {
        let outfit = self.charter(parent).outfit();
        tools.iter().filter(|tool| tool.name != READ_TOOL && outfit.allows(tool)).collect()
    }

    /// For the call at `index`. The error is for the model.
    pub fn terms(&self, parent: &Turn, index: u16, budgets: &Budgets) -> Result<Terms, String> {
        let count = |calls: &[Call]| {
            calls.iter().filter(|call| call.action().is_some_and(|it| it.tool == DELEGATE_TOOL)).count()
        };
        if parent.mandate.is_some() {
            return Err("A lane cannot delegate.".into());
        }
        if count(parent.calls.get(..index.into()).unwrap_or_default()) >= limits::LANES_PER_TURN {
            return Err(format!(
                "One request delegates at most {} tasks. Do the rest yourself.",
                limits::LANES_PER_TURN
            ));
        }
        // Those of one round run side by side, so they share what was left when it ended.
        let round = parent.rounds.last().map_or(0..0, |round| round.calls.clone());
        let sharing = count(parent.calls.get(round.clone()).unwrap_or_default()).max(1) as u64;
        let earlier = parent.calls.iter().take(round.start).flat_map(|call| &call.delegation);
        let spent = earlier.map(|it| it.spend).fold(parent.own_spend(), Spend::add);
        let share = |own: Option<u64>, limit: Option<u64>, spent: u64| {
            own.into_iter().chain(limit.map(|limit| limit.saturating_sub(spent) / sharing)).min()
        };
        let limit = budgets.of_a_turn(parent);
        let allowance = Allowance {
            tokens: share(self.budget.tokens.or(Some(limits::LANE_TOKENS)), limit.tokens, spent.tokens),
            cost_micros: share(self.budget.cost_micros, limit.cost_micros, spent.cost_micros),
        };
        // A tier may be anywhere, so only another name overrides a model that the owner named.
        let wanted = match (&self.model, &parent.wanted) {
            (None | Some(Wanted::Tier(_)), named @ Some(Wanted::Named(_))) => named.clone(),
            (own, inherited) => own.clone().or_else(|| inherited.clone()),
        };
        Ok(Terms { wanted, allowance })
    }
}

impl Charter {
    pub fn outfit(&self) -> Outfit {
        Outfit {
            instructions: vec![BRIEFING.into(), self.instructions.clone()],
            allowed: self.allowed.clone(),
            only_reads: self.only_reads,
            ..Outfit::default()
        }
    }
}

pub fn delegate_tool(lanes: &[&Lane]) -> Tool {
    let listed: String = lanes.iter().map(|lane| format!("\n{}: {}", lane.name, lane.description)).collect();
    let parameters = json!({
        "type": "object",
        "properties": {
            "lane": { "enum": Vec::from_iter(lanes.iter().map(|lane| &lane.name)) },
            "task": { "type": "string" },
        },
        "required": ["lane", "task"],
    });
    Tool {
        name: DELEGATE_TOOL,
        description: format!(
            "Gives a job of many steps to a lane, and returns its report. It sees only `task`, so say everything. \
             Calls made together run in parallel.{listed}"
        ),
        parameters: parameters.to_string(),
        traits: Traits { class: Class::Read, idempotent: true },
        prominence: Prominence::Occasional(
            "lane* delegat* subagent* parallel research* investigat* dig compar* thorough* triage inbox mail* email* \
             tidy organi* backlog",
        ),
    }
}
