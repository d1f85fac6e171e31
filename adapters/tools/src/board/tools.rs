//! `projects.activity`, `board.*` and `card.current`

use std::sync::Arc;

use async_trait::async_trait;
use cos_engine::{
    arguments::Path,
    ids::ToolName,
    policy::Handling,
    ports::{
        board::{Board, Enquiry, Found, Period, Ticket},
        tool::{Class, Outcome, ToolOutcome},
    },
    refusal::Refusal,
};
use serde::Deserialize;
use serde_json::{Value, json};

use super::{Tickets, propose, ticket, writes};
use crate::{
    builtin::{Call, Entry, Runner, WrongArguments},
    limits::board::SHOWN,
};

const OFF: &str = "No dashboard is set. Under [dashboard] in config.toml, give its url and token_file.";
const CUES: &str = "board* ticket* card* kanban backlog sprint* project* goal* milestone* release* roadmap dashboard \
    claim* weft* issue* progress status working shipped blocked";

const ACTIVITY: &str = r#"{"type":"object","properties":{"status":{"enum":["todo","in_progress","review","done"]},"limit":{"type":"integer"},"project":{"type":"string"},"history_limit":{"type":"integer"},"history_kind":{"enum":["milestone","install","route","release","ticket","pair","note"]},"history_since":{"type":"string"},"history_before":{"type":"string"}}}"#;
const SEARCH: &str = r#"{"type":"object","properties":{"query":{"type":"string"},"status":{"enum":["todo","in_progress","review","done"]},"limit":{"type":"integer"}},"required":["query"]}"#;
const TICKET: &str = r#"{"type":"object","properties":{"ticket":{"type":"string"}},"required":["ticket"]}"#;
const NOTHING: &str = r#"{"type":"object","properties":{}}"#;

#[derive(Clone, Copy)]
enum Job {
    Activity,
    Search,
    Read,
    Current,
    Propose,
    Claim,
    Note,
}

const TOOLS: [(&str, Job, Class, &str, &str); 7] = [
    (
        "projects.activity",
        Job::Activity,
        Class::Read,
        "The board's tickets, its goals, and the project's recent history.",
        ACTIVITY,
    ),
    ("board.search", Job::Search, Class::Read, "Finds tickets on the board by words.", SEARCH),
    (
        "board.read",
        Job::Read,
        Class::Read,
        "One ticket in full, by a name such as WEFT-12 or by its id.",
        TICKET,
    ),
    ("card.current", Job::Current, Class::Read, "The ticket that is being worked on.", NOTHING),
    (
        "board.propose",
        Job::Propose,
        Class::Draft,
        "Drafts a new ticket as a file for the owner. The board is not changed.",
        propose::PARAMETERS,
    ),
    ("board.claim", Job::Claim, Class::Send, "Takes a ticket, which moves it to in_progress.", TICKET),
    ("board.note", Job::Note, Class::Send, "Comments on a ticket, for all to see.", writes::NOTE),
];

struct BoardTool(Arc<Tickets>, Job);

#[derive(Deserialize)]
struct Named {
    ticket: String,
}

/// Why nothing was read or changed.
#[derive(Debug, thiserror::Error)]
pub enum NotDone {
    #[error(transparent)]
    Arguments(#[from] WrongArguments),
    #[error(transparent)]
    Refused(#[from] Refusal),
}

pub fn entries(board: Option<&Arc<Tickets>>) -> [Entry; 7] {
    TOOLS.map(|(name, job, class, description, parameters)| {
        let runner = board.map(|board| Box::new(BoardTool(board.clone(), job)) as _);
        Entry::new(ToolName::fixed(name), class, description, parameters, runner.ok_or(OFF)).on_cue(CUES)
    })
}

/// Any of them may give back a comment that a model wrote.
pub fn handling() -> impl Iterator<Item = (ToolName, Handling)> {
    TOOLS.into_iter().map(|(name, _, class, ..)| {
        let ticket = (class == Class::Send).then(|| vec![Path::from("ticket")]);
        let destination = ticket.clone().unwrap_or_default();
        (
            ToolName::fixed(name),
            Handling { destination, touches: ticket, echoes: true, ..Handling::default() },
        )
    })
}

#[async_trait]
impl Runner for BoardTool {
    async fn run(&self, call: Call) -> ToolOutcome {
        self.0.run(self.1, &call).await.unwrap_or_else(|why| outside(Outcome::Failed, why))
    }
}

impl Tickets {
    async fn run(&self, job: Job, call: &Call) -> Result<ToolOutcome, NotDone> {
        let read = match job {
            Job::Activity => self.activity(call.parse()?, call.parse()?).await?,
            Job::Search => listing("matches", self.search(&call.parse()?).await?),
            Job::Read => json!({ "card": self.focus_on(call).await? }),
            Job::Current => self.current().await?,
            Job::Propose => return Ok(propose::run(&self.proposals, call.id, call.parse()?).await),
            Job::Claim => return Ok(self.claim(self.focus_on(call).await?).await),
            Job::Note => return Ok(self.note(call.parse()?, self.focus_on(call).await?).await),
        };
        Ok(outside(Outcome::Reported, read))
    }

    async fn focus_on(&self, call: &Call) -> Result<Ticket, NotDone> {
        let ticket = self.ticket(&call.parse::<Named>()?.ticket).await?;
        *self.focus.lock() = Some(ticket.id.clone());
        Ok(ticket)
    }

    /// Goals or a history that cannot be read are said to be so, and do not hide the tickets.
    async fn activity(&self, enquiry: Enquiry, period: Period) -> Result<Value, Refusal> {
        let (found, goals, history) =
            tokio::join!(self.search(&enquiry), self.goals(), self.history(&period));
        let unavailable = |why: Refusal| json!({ "unavailable": why.to_string() });
        let mut activity = listing("total", found?);
        activity["goals"] = goals.map_or_else(unavailable, |goals| json!(goals[..goals.len().min(SHOWN)]));
        activity["history"] = history.map_or_else(unavailable, |history| json!(history));
        Ok(activity)
    }

    async fn current(&self) -> Result<Value, Refusal> {
        let (tickets, focus) = (ticket::ranked(self.all("").await?, ""), self.focus.lock().clone());
        let in_focus = tickets.iter().find(|it| Some(&it.id) == focus.as_ref() && it.status != "done");
        let under_way = tickets.first().filter(|ticket| ticket.status == ticket::IN_PROGRESS);
        Ok(match (in_focus, under_way) {
            (Some(card), _) => json!({ "source": "focus", "card": card }),
            (_, Some(card)) => json!({ "source": "in_progress", "card": card }),
            _ => json!({ "source": "none", "card": null }),
        })
    }
}

fn listing(count: &str, Found { total, tickets }: Found) -> Value {
    let row = |it: &Ticket| json!({ "ticket": it.name, "status": it.status, "priority": it.priority, "title": it.title, "assignee": it.assignee });
    let rows: Vec<_> = tickets.iter().map(row).collect();
    json!({ count: total, "shown": rows.len(), "more": total > rows.len(), "tickets": rows })
}

/// Anybody with a seat on the board can write what it says.
pub fn outside(outcome: Outcome, text: impl ToString) -> ToolOutcome {
    ToolOutcome { outcome, text: text.to_string(), tainted: true }
}
