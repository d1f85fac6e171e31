//! What the owner has configured about actions. It is never stored: the events record what came of it.

mod budget;
mod check;
mod price;
mod tripwire;

use std::{
    collections::{HashMap, HashSet},
    time::Duration,
};

use serde::Deserialize;
use serde_json::Value;

pub use self::{
    budget::{Allowance, Budgets, Day, Ledger, Spend},
    check::{Check, Finding, Inquiry},
    price::{Bill, Price, Surcharge},
    tripwire::{Pattern, Rate, Tripwires, Wire},
};
use crate::{
    arguments::{Path, letters},
    broker::Action,
    ids::ToolName,
    limits,
    ports::tool::Class,
};

/// Where a tool names no destination, any argument but these might be one.
const PAYLOAD_FIELDS: [&str; 7] = ["body", "comment", "content", "message", "subject", "text", "title"];

#[derive(Debug, Clone)]
pub struct Policy {
    pub gate_lifetime: Duration,
    /// Where the matrix differs from its default.
    pub classes: HashMap<Class, Stance>,
    pub tools: HashMap<ToolName, Handling>,
    /// Sources whose writes, unless a tool says what it touches, all touch the source itself.
    pub opaque_sources: HashSet<String>,
    pub tripwires: Tripwires,
    pub budgets: Budgets,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Stance {
    Allow,
    Ask,
    Deny,
}

/// What is known of one tool beyond its class.
#[derive(Debug, Clone, Default)]
pub struct Handling {
    pub stance: Option<Stance>,
    /// The arguments that say where its effect goes.
    pub destination: Vec<Path>,
    /// The arguments that name the outside things which it changes.
    pub touches: Option<Vec<Path>>,
    /// The argument of a read that names a place which the owner did not configure.
    pub address: Option<Path>,
    /// Its outside text may be what a model wrote, so that is no source for an address.
    pub echoes: bool,
    pub check: Option<Check>,
}

impl Default for Policy {
    fn default() -> Self {
        Self {
            gate_lifetime: limits::GATE_LIFETIME,
            classes: HashMap::new(),
            tools: HashMap::new(),
            opaque_sources: HashSet::new(),
            tripwires: Tripwires::default(),
            budgets: Budgets::default(),
        }
    }
}

/// Neither the configuration nor a standing rule can stand in for the owner's answer to these.
pub fn always_asks(tool: &ToolName, class: Class) -> bool {
    class == Class::Credential || crate::schedule::tools::changes_a_job(tool)
}

impl Policy {
    pub fn stance(&self, tool: &ToolName, class: Class) -> Stance {
        let configured = self.tools.get(tool).and_then(|it| it.stance).or(self.classes.get(&class).copied());
        match configured {
            Some(Stance::Allow) if always_asks(tool, class) => Stance::Ask,
            Some(stance) => stance,
            None if class.is_outward() => Stance::Ask,
            None => Stance::Allow,
        }
    }

    pub fn forbids(&self, action: &Action) -> bool {
        self.stance(&action.tool, action.traits.class) == Stance::Deny
    }

    /// Outside text could steer an outward call anywhere, so the matrix never allows one in a tainted turn.
    pub fn allows(&self, action: &Action, tainted: bool) -> bool {
        let class = action.traits.class;
        self.stance(&action.tool, class) == Stance::Allow && !(tainted && class.is_outward())
    }

    /// The arguments of this call that say where its effect goes, or might.
    pub fn destination(&self, tool: &ToolName, arguments: &Value) -> Vec<Path> {
        match self.tools.get(tool).map(|it| &it.destination).filter(|paths| !paths.is_empty()) {
            Some(paths) => paths.iter().filter(|path| !path.texts(arguments).is_empty()).cloned().collect(),
            None => Path::leaves(arguments)
                .into_iter()
                .filter(|it| !PAYLOAD_FIELDS.contains(&it.last_field()))
                .collect(),
        }
    }

    /// The outside things that a call changes. A source's own name stands for all of that source.
    pub fn touches(&self, action: &Action, arguments: &Value) -> Vec<String> {
        let (source, _) = action.tool.parts();
        let Some(paths) = self.tools.get(&action.tool).and_then(|it| it.touches.as_ref()) else {
            let is_opaque = action.traits.class != Class::Read && self.opaque_sources.contains(source);
            return is_opaque.then(|| source.into()).into_iter().collect();
        };
        // Two spellings of one thing must meet, and two things that are taken for one only wait.
        let thing = |name: &str| {
            format!("{source}/{}", letters(name).take(limits::THING_LETTERS).collect::<String>())
        };
        let things: Vec<_> =
            paths.iter().flat_map(|path| path.texts(arguments)).map(|name| thing(&name)).collect();
        let is_unclear = (things.is_empty() && !paths.is_empty()) || things.len() > limits::THINGS_PER_CALL;
        if is_unclear { vec![source.into()] } else { things }
    }

    pub fn check(&self, tool: &ToolName) -> Option<&Check> {
        self.tools.get(tool)?.check.as_ref()
    }
}
