use std::process::ExitCode;

use anyhow::Result;
use clap::{Args, Subcommand};
use cos_proto::v1;
use serde_json::json;

use crate::{
    client::Client,
    home::Home,
    session::Session,
    show::{Out, given, memory::outside_text},
};

#[derive(Args)]
#[command(args_conflicts_with_subcommands = true)]
pub struct Tasks {
    #[command(subcommand)]
    change: Option<Change>,
    /// Only your own, or only those that wait on others
    #[arg(long, value_parser = ["mine", "waiting"])]
    kind: Option<String>,
    #[arg(long, value_parser = ["open", "done", "all"], default_value = "open")]
    status: String,
    /// Only those that are due on or before this day
    #[arg(long, value_name = "DATE")]
    due_by: Option<String>,
}

#[derive(Subcommand)]
enum Change {
    /// Add a task
    Add {
        #[arg(required = true)]
        text: Vec<String>,
        #[arg(long, value_name = "DATE")]
        due: Option<String>,
        /// Who has to do it, if not you
        #[arg(long, value_name = "NAME")]
        waiting_on: Option<String>,
        /// The note to add it to
        #[arg(long, default_value = "tasks.md")]
        path: String,
    },
    /// Tick the task that has these words
    Done {
        #[arg(required = true)]
        words: Vec<String>,
        /// Its note, with or without :LINE
        #[arg(long)]
        source: Option<String>,
    },
}

impl Tasks {
    pub async fn run(self, home: &Home, out: Out) -> Result<ExitCode> {
        let tasks = Session::manage(home, out, async |client| self.request(client).await).await?;
        for task in &tasks {
            let json = || {
                json!({
                    "text": task.text, "done": task.done, "due": given(&task.due),
                    "kind": if task.waiting_on.is_some() { "waiting" } else { "mine" },
                    "waiting_on": task.waiting_on.as_deref().and_then(given),
                    "source": task.source, "line": task.line, "tainted": task.tainted,
                    "already_done": task.already_done,
                })
            };
            out.print(json, || line(task))?;
            if task.already_done {
                aside!("That task was done already, so nothing was changed.");
            }
        }
        if tasks.is_empty() {
            aside!("No tasks.");
        }
        Ok(ExitCode::SUCCESS)
    }

    async fn request(&self, client: &Client) -> Result<Vec<v1::Task>> {
        let (mut memory, text) =
            (client.memory(), |given: &Option<String>| given.clone().unwrap_or_default());
        let changed = match &self.change {
            Some(Change::Add { text: words, due, waiting_on, path }) => {
                let (due, waiting_on, path) = (text(due), text(waiting_on), path.clone());
                memory.add_task(v1::AddTaskRequest { text: words.join(" "), due, waiting_on, path }).await?
            }
            Some(Change::Done { words, source }) => {
                memory
                    .finish_task(v1::FinishTaskRequest { words: words.join(" "), source: text(source) })
                    .await?
            }
            None => {
                let (kind, status, due_by) = (text(&self.kind), self.status.clone(), text(&self.due_by));
                return Ok(memory
                    .list_tasks(v1::ListTasksRequest { kind, status, due_by })
                    .await?
                    .into_inner()
                    .tasks);
            }
        };
        Ok(vec![changed.into_inner()])
    }
}

fn line(task: &v1::Task) -> String {
    let who = task
        .waiting_on
        .as_deref()
        .map(|who| given(who).map_or(", waiting".into(), |who| format!(", waiting on {who}")));
    let mark = if task.done { 'x' } else { ' ' };
    format!(
        "[{mark}] {:10}  {}{}  ({}:{}{})",
        task.due,
        task.text,
        who.unwrap_or_default(),
        task.source,
        task.line,
        outside_text(task.tainted)
    )
}
