//! The dashboard's board of tickets, its goals and its projects' history.

mod propose;
mod ticket;
mod tools;
mod writes;

use std::{collections::HashSet, path::PathBuf};

use async_trait::async_trait;
use cos_engine::{
    ports::board::{Board, Enquiry, Found, Goal, Happening, Period, Ticket},
    redact::Redactor,
    refusal::Refusal,
};
use parking_lot::Mutex;
use serde_json::Value;
use tokio::{task::spawn_blocking, time::timeout};

use self::ticket::text;
pub use self::tools::{entries, handling};
use crate::{
    ServerUrl,
    dashboard::{Dashboard, DashboardError},
    limits::board as limits,
};

const TICKETS: &[&str] = &["api", "harness", "tickets"];
const GOALS: &[&str] = &["api", "harness", "goals"];

pub struct BoardConfig {
    pub url: ServerUrl,
    pub token: String,
    /// Whose history is read, unless another is asked for.
    pub project: Option<String>,
    /// Where proposals are left for the owner.
    pub proposals: PathBuf,
}

pub struct Tickets {
    dashboard: Dashboard,
    project: Option<String>,
    proposals: PathBuf,
    /// The id of the ticket that a tool last read or changed, since cos started.
    focus: Mutex<Option<String>>,
}

impl Tickets {
    pub fn new(BoardConfig { url, token, project, proposals }: BoardConfig, redactor: &Redactor) -> Self {
        Self { dashboard: Dashboard::new(url, token, redactor), project, proposals, focus: Mutex::default() }
    }

    /// The dashboard has no search, and no route for one ticket.
    async fn all(&self, status: &str) -> Result<Vec<Ticket>, Refusal> {
        let mut tickets: Vec<_> =
            self.pages(TICKETS, status).await?.iter().filter_map(ticket::read).collect();
        // One that is added between two pages pushes another onto both.
        let mut seen = HashSet::new();
        tickets.retain(|ticket| seen.insert(ticket.id.clone()));
        Ok(tickets)
    }

    async fn pages(&self, path: &[&str], status: &str) -> Result<Vec<Value>, Refusal> {
        let read = async {
            // A dashboard may cap its pages below ours, and one that has no pages repeats its only one.
            let (mut all, mut full) = (Vec::new(), 1);
            while all.len() <= limits::ITEMS {
                let [limit, offset] = [limits::PAGE_ITEMS, all.len()].map(|number| number.to_string());
                let query = [("limit", limit.as_str()), ("offset", &offset), ("status", status)];
                let page = items(self.dashboard.get(path, &query).await?)?;
                if page.first() == all.first() {
                    return Ok(all);
                }
                let is_last = page.len() < full;
                full = page.len();
                all.extend(page);
                if is_last {
                    return Ok(all);
                }
            }
            Err(Refusal::BoardUnavailable(format!(
                "the board has over {} items, which is the limit",
                limits::ITEMS
            )))
        };
        let too_slow =
            || DashboardError::BrokeOff(format!("the board took over {:?} to read", limits::READING));
        timeout(limits::READING, read).await.unwrap_or_else(|_| Err(too_slow().into()))
    }
}

#[async_trait]
impl Board for Tickets {
    async fn search(&self, enquiry: &Enquiry) -> Result<Found, Refusal> {
        Refusal::check_length("query", &enquiry.query, limits::QUERY_BYTES)?;
        let (status, project) = (ticket::status(&enquiry.status)?, enquiry.project.trim());
        let mut tickets = self.all(status).await?;
        tickets.retain(|it| project.is_empty() || it.project.eq_ignore_ascii_case(project));
        let query = enquiry.query.clone();
        let ranked = spawn_blocking(move || ticket::ranked(tickets, &query)).await;
        let mut tickets = ranked.map_err(|crash| Refusal::BoardUnavailable(crash.to_string()))?;
        let total = tickets.len();
        tickets.truncate(enquiry.limit.unwrap_or(limits::USUAL_SHOWN).clamp(1, limits::SHOWN));
        Ok(Found { total, tickets })
    }

    async fn ticket(&self, name: &str) -> Result<Ticket, Refusal> {
        ticket::named(self.all("").await?, name)
    }

    async fn goals(&self) -> Result<Vec<Goal>, Refusal> {
        let goal = |item: &Value| Goal { title: text(&item["title"]), status: text(&item["status"]) };
        Ok(self.pages(GOALS, "").await?.iter().map(goal).collect())
    }

    async fn history(&self, period: &Period) -> Result<Vec<Happening>, Refusal> {
        let project = Some(period.project.trim()).filter(|it| !it.is_empty()).or(self.project.as_deref());
        let project = project.filter(|it| is_project(it)).ok_or(Refusal::BadEnquiry(
            "a history needs its project's UUID; give one, or set `project` under [dashboard] in config.toml",
        ))?;
        let most = period.limit.unwrap_or(limits::USUAL_SHOWN).clamp(1, limits::SHOWN);
        let limit = most.to_string();
        let query =
            [("limit", &limit), ("kind", &period.kind), ("since", &period.since), ("before", &period.before)];
        let query = query.map(|(name, value)| (name, value.trim()));
        let page = self.dashboard.get(&["api", "harness", "projects", project, "events"], &query).await?;
        let happening = |item: &Value| {
            let [kind, title, summary, occurred_at] =
                ["kind", "title", "summary", "occurred_at"].map(|field| text(&item[field]));
            Happening { kind, title, summary, occurred_at }
        };
        Ok(items(page)?.iter().take(most).map(happening).collect())
    }
}

pub fn is_project(id: &str) -> bool {
    id.split('-').map(str::len).eq([8, 4, 4, 4, 12])
        && id.chars().all(|it| it == '-' || it.is_ascii_hexdigit())
}

fn items(mut page: Value) -> Result<Vec<Value>, DashboardError> {
    match page.get_mut("items").map(Value::take) {
        Some(Value::Array(items)) => Ok(items),
        _ => Err(DashboardError::Malformed),
    }
}

impl From<DashboardError> for Refusal {
    fn from(error: DashboardError) -> Self {
        Self::BoardUnavailable(error.to_string())
    }
}
