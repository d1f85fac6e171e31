//! `board.claim` and `board.note`. The dashboard takes no idempotency key, so neither is ever sent twice.

use cos_engine::ports::{
    board::{Board, Ticket},
    tool::{Outcome, ToolOutcome},
};
use serde::Deserialize;
use serde_json::json;

use super::{TICKETS, Tickets, ticket::IN_PROGRESS, tools::outside};
use crate::dashboard::DashboardError;

pub const NOTE: &str = r#"{"type":"object","properties":{"ticket":{"type":"string"},"text":{"type":"string","minLength":3,"maxLength":4000}},"required":["ticket","text"]}"#;

#[derive(Deserialize)]
pub struct Note {
    text: String,
}

impl Tickets {
    /// Only a claim that was accepted and that moved the ticket is confirmed: a move alone may be another's.
    pub(super) async fn claim(&self, before: Ticket) -> ToolOutcome {
        if let Err(error) =
            self.dashboard.post(TICKETS, &json!({ "ticket_id": before.id, "action": "claim" })).await
        {
            return failure(error);
        }
        let after = self.ticket(&before.id).await;
        let has_moved =
            before.status != IN_PROGRESS && after.as_ref().is_ok_and(|it| it.status == IN_PROGRESS);
        let board = match after {
            Ok(after) => json!({ "status": after.status, "assignee": after.assignee }),
            Err(why) => json!({ "unavailable": why.to_string() }),
        };
        let result = json!({ "accepted": true, "claimed": has_moved, "ticket": before.name, "board": board });
        outside(if has_moved { Outcome::Confirmed } else { Outcome::Reported }, result)
    }

    /// No route gives a ticket's comments, so this is never confirmed.
    pub(super) async fn note(&self, Note { text }: Note, ticket: Ticket) -> ToolOutcome {
        let comment = json!({ "ticket_id": ticket.id, "action": "comment", "value": text });
        match self.dashboard.post(TICKETS, &comment).await {
            Ok(_) => outside(Outcome::Reported, json!({ "commented": true, "ticket": ticket.name })),
            Err(error) => failure(error),
        }
    }
}

fn failure(error: DashboardError) -> ToolOutcome {
    outside(if error.leaves_doubt() { Outcome::Unknown } else { Outcome::Failed }, error)
}
