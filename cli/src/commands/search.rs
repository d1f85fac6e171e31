use std::process::ExitCode;

use anyhow::Result;
use clap::Args;
use cos_proto::v1;

use crate::{
    home::Home,
    session::Session,
    show::{self, Out},
};

#[derive(Args)]
pub struct Search {
    /// Words, or a question. Without any, the newest are listed
    query: Vec<String>,
    /// Such as decision, meeting, turn, or note for any file
    #[arg(long = "type", value_name = "TYPE")]
    kind: Option<String>,
    #[arg(long)]
    tag: Option<String>,
    #[arg(long)]
    category: Option<String>,
    #[arg(long)]
    status: Option<String>,
    #[arg(long, value_name = "DATE")]
    since: Option<String>,
    #[arg(long, value_name = "DATE")]
    until: Option<String>,
    /// How many to show
    #[arg(long, default_value_t = 10, value_parser = clap::value_parser!(u32).range(1..=200))]
    limit: u32,
    /// Go by the words alone, and not by their meaning
    #[arg(long)]
    keywords: bool,
}

impl Search {
    pub async fn run(self, home: &Home, out: Out) -> Result<ExitCode> {
        let request = v1::SearchRequest {
            query: self.query.join(" "),
            r#type: self.kind.unwrap_or_default(),
            tag: self.tag.unwrap_or_default(),
            category: self.category.unwrap_or_default(),
            status: self.status.unwrap_or_default(),
            since: self.since.unwrap_or_default(),
            until: self.until.unwrap_or_default(),
            limit: self.limit,
            keywords_only: self.keywords,
        };
        let (found, overview) = Session::manage(home, out, async |client| {
            let found = client.memory().search(request.clone()).await?.into_inner();
            Ok((found, client.memory_overview().await?))
        })
        .await?;
        for hit in &found.hits {
            out.print(
                || show::memory::json(hit),
                || format!("{}\n  {}", show::memory::heading(hit), hit.snippet),
            )?;
        }
        if found.hits.is_empty() {
            aside!("Nothing was found.");
        }
        if found.unreadable > 0 || overview.notes_by_type.is_empty() {
            overview.problems.iter().for_each(|problem| aside!("{}", show::safe::text(problem)));
        }
        let could_fuse = !self.keywords && !self.query.is_empty() && !overview.embedder.is_empty();
        if could_fuse && !overview.embedder_fetched && out.is_interactive() {
            aside!(
                "That went by words alone. `cos memory index` downloads a model to search by meaning too."
            );
        }
        Ok(ExitCode::SUCCESS)
    }
}
