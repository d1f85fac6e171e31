//! The tool port.

use std::sync::Arc;

use async_trait::async_trait;
use serde::{Deserialize, Serialize};

use super::board::Board;
use crate::{broker::Permit, ids::ToolName};

#[async_trait]
pub trait Toolbox: Send + Sync {
    /// Resolves once every source has had its first, bounded, try at starting; at once after that.
    async fn ready(&self);

    /// The tools on offer, in a stable order. The same `Arc` comes back until they change.
    fn tools(&self) -> Arc<[Tool]>;

    /// Resolves once this tool's source is up, or has taken too long. It comes before the
    /// permit, so that a halt during the wait still holds.
    async fn reach(&self, _tool: &ToolName) {}

    /// Runs one call, within a deadline and with no retry of its own. Dropping the future cancels it.
    async fn run(&self, permit: Permit) -> ToolOutcome;

    /// What is wrong with these arguments by a tool's schema, if anything, for the model to put right.
    fn objection(&self, _schema: &str, _arguments: &serde_json::Value) -> Option<String> {
        None
    }

    /// A sentence for each source that is down, naming the cause.
    fn problems(&self) -> Vec<String>;

    /// Tools that a source has, or that the configuration names, and that are not on offer.
    fn unbound(&self) -> Vec<Unbound> {
        Vec::new()
    }

    /// Absent unless a dashboard is configured.
    fn board(&self) -> Option<Arc<dyn Board>> {
        None
    }

    /// Ends every child process, within a second or so.
    async fn shut_down(&self);
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Tool {
    pub name: ToolName,
    pub description: String,
    /// A JSON Schema, as text.
    pub parameters: String,
    pub traits: Traits,
    pub prominence: Prominence,
}

/// When a model is shown a tool without looking for it. It can find, and call, any of them.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Prominence {
    /// Always. Together, these have to stay small.
    Everyday,
    /// The owner added it, so always, unless there are very many.
    Added,
    /// When the request has one of these space-separated words. `remind*` stands for all that begin so.
    Occasional(&'static str),
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Unbound {
    pub name: ToolName,
    /// For the owner: why, and what to do.
    pub reason: String,
}

/// What the broker needs to know about a tool.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Traits {
    pub class: Class,
    /// It does nothing more when it gets a call id again.
    pub idempotent: bool,
}

impl Traits {
    pub fn is_safe_to_repeat(self) -> bool {
        self.class == Class::Read || self.idempotent
    }
}

#[derive(
    Debug,
    Clone,
    Copy,
    PartialEq,
    Eq,
    Hash,
    Serialize,
    Deserialize,
    strum::Display,
    strum::EnumString,
    strum::VariantNames,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Class {
    Read,
    Draft,
    Send,
    Delete,
    Spend,
    Book,
    /// Also whatever nobody has classified.
    Execute,
    Credential,
}

impl Class {
    /// Whether its effect reaches beyond the owner's own notes and drafts.
    pub fn is_outward(self) -> bool {
        !matches!(self, Self::Read | Self::Draft)
    }
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct ToolOutcome {
    pub outcome: Outcome,
    /// The result, or what went wrong, for the model and the owner.
    pub text: String,
    /// The text comes from outside: it is not the owner's own, nor ours.
    pub tainted: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Outcome {
    /// The tool says that it worked.
    Reported,
    /// The tool says that it did not, or the call was never dispatched.
    Failed,
    /// It was dispatched, and no answer came: a time-out, a broken connection, a cancel or a crash.
    Unknown,
    /// A built-in write that then read its own effect back, and found it.
    Confirmed,
}

impl ToolOutcome {
    /// An outcome whose text is the owner's or our own.
    pub fn trusted(outcome: Outcome, text: impl Into<String>) -> Self {
        Self { outcome, text: text.into(), tainted: false }
    }
}
