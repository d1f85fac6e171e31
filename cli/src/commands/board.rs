use std::process::ExitCode;

use anyhow::Result;
use clap::Args;
use cos_proto::v1;
use serde_json::{Value, json};

use crate::{
    client::Client,
    home::Home,
    hosting::Purpose,
    session::Session,
    show::{Out, given, safe},
};

#[derive(Args)]
pub struct Board {
    /// Words to look for; with none, the tickets under way come first
    #[arg(group = "what")]
    query: Vec<String>,
    /// Show one ticket in full, such as WEFT-12
    #[arg(long, group = "what")]
    ticket: Option<String>,
    /// List the goals
    #[arg(long, group = "what")]
    goals: bool,
    /// List the project's history, newest first
    #[arg(long, group = "what")]
    history: bool,
    /// Only tickets that are todo, in_progress, review or done
    #[arg(long, conflicts_with_all = ["ticket", "goals", "history"])]
    status: Option<String>,
    /// Only this project, by its UUID
    #[arg(long, conflicts_with_all = ["ticket", "goals"])]
    project: Option<String>,
    /// How many to list
    #[arg(long, default_value_t = 25, value_parser = clap::value_parser!(u32).range(1..=200))]
    limit: u32,
}

/// As JSON and in words, with how many there are in all.
type Rows = (Vec<(Value, String)>, usize);

impl Board {
    pub async fn run(self, home: &Home, out: Out) -> Result<ExitCode> {
        let read = Session::run(home, Purpose::RunTurns, out.without_questions(), async |session| {
            session.persist(async |client| self.rows(client).await).await
        });
        let (rows, total) = read.await?;
        for (json, words) in &rows {
            out.print(|| json.clone(), || words.clone())?;
        }
        if total == 0 {
            aside!("Nothing was found.");
        } else if total > rows.len() {
            aside!("These are {} of {total}; --limit shows more.", rows.len());
        }
        Ok(ExitCode::SUCCESS)
    }

    async fn rows(&self, client: &Client) -> Result<Rows> {
        let (project, limit) = (self.project.clone().unwrap_or_default(), self.limit);
        let rows: Vec<_> = if let Some(ticket) = self.ticket.clone() {
            let ticket = client.board().get_ticket(v1::GetTicketRequest { ticket }).await?.into_inner();
            let (json, line) = row(&ticket);
            let text = format!("{line}\n{}\n\n{}", safe::line(&ticket.url), safe::text(&ticket.description));
            vec![(json, text.trim_end().into())]
        } else if self.goals {
            let goals = client.board().list_goals(v1::ListGoalsRequest {}).await?.into_inner().goals;
            let row = |v1::BoardGoal { title, status }| {
                (json!({ "title": title, "status": status }), safe::line(&format!("{status}: {title}")))
            };
            goals.into_iter().map(row).collect()
        } else if self.history {
            let request = v1::ListProjectHistoryRequest { project, limit, ..Default::default() };
            let row = |v1::ProjectEvent { kind, title, summary, occurred_at }| {
                let words = safe::line(&format!("{occurred_at} {kind}: {title}. {summary}"));
                (
                    json!({ "kind": kind, "title": title, "summary": summary, "occurred_at": occurred_at }),
                    words,
                )
            };
            client.board().list_history(request).await?.into_inner().events.into_iter().map(row).collect()
        } else {
            let (query, status) = (self.query.join(" "), self.status.clone().unwrap_or_default());
            let found =
                client.board().search(v1::SearchBoardRequest { query, status, project, limit }).await?;
            return Ok((found.get_ref().tickets.iter().map(row).collect(), found.get_ref().total as usize));
        };
        let total = rows.len();
        Ok((rows, total))
    }
}

fn row(ticket: &v1::BoardTicket) -> (Value, String) {
    let v1::BoardTicket { id, name, title, status, priority, assignee, description, url, updated_at } =
        ticket;
    let json = json!({
        "id": id, "ticket": name, "title": title, "status": status, "priority": given(priority),
        "assignee": given(assignee), "description": description, "url": given(url), "updated_at": given(updated_at),
    });
    let who = given(assignee).map(|who| format!(" ({})", safe::line(who))).unwrap_or_default();
    let [name, status, priority, title] = [name, status, priority, title].map(|it| safe::line(it));
    (json, format!("{name:10} {status:11} {priority:6} {title}{who}"))
}
