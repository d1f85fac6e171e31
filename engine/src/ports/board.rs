//! The board port: what the owner's dashboard says of tickets, goals and history. It only reads, since a write
//! is a tool's call.

use async_trait::async_trait;
use serde::{Deserialize, Serialize};

use crate::refusal::Refusal;

/// Only the turns of the host and of the owner's devices have them.
pub const TOOLS: &[&str] = &["board.*", "card.current", "projects.activity"];

/// All that it gives is outside text, with credentials removed.
#[async_trait]
pub trait Board: Send + Sync {
    async fn search(&self, enquiry: &Enquiry) -> Result<Found, Refusal>;

    /// By its short name such as `WEFT-12`, its source's id, its UUID, or the start of that.
    async fn ticket(&self, name: &str) -> Result<Ticket, Refusal>;

    async fn goals(&self) -> Result<Vec<Goal>, Refusal>;

    /// Newest first.
    async fn history(&self, period: &Period) -> Result<Vec<Happening>, Refusal>;
}

/// What is empty does not narrow it.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default)]
pub struct Enquiry {
    pub query: String,
    pub status: String,
    pub project: String,
    pub limit: Option<usize>,
}

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default)]
pub struct Period {
    /// Empty for the configured one.
    pub project: String,
    #[serde(rename = "history_kind")]
    pub kind: String,
    #[serde(rename = "history_since")]
    pub since: String,
    #[serde(rename = "history_before")]
    pub before: String,
    #[serde(rename = "history_limit")]
    pub limit: Option<usize>,
}

#[derive(Debug, Clone)]
pub struct Found {
    pub total: usize,
    /// The best first or, with no query, those under way and then the latest.
    pub tickets: Vec<Ticket>,
}

#[derive(Debug, Clone, Serialize)]
pub struct Ticket {
    pub id: String,
    /// Its short name if it has one, or else its id.
    #[serde(rename = "ticket")]
    pub name: String,
    pub title: String,
    pub status: String,
    pub priority: String,
    pub assignee: String,
    pub description: String,
    pub url: String,
    pub updated_at: String,
    #[serde(skip)]
    pub source_id: String,
    #[serde(skip)]
    pub project: String,
}

#[derive(Debug, Clone, Serialize)]
pub struct Goal {
    pub title: String,
    pub status: String,
}

#[derive(Debug, Clone, Serialize)]
pub struct Happening {
    pub kind: String,
    pub title: String,
    pub summary: String,
    pub occurred_at: String,
}
