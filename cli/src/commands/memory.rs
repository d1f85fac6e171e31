use std::{collections::BTreeMap, process::ExitCode, time::Duration};

use anyhow::Result;
use clap::Subcommand;
use cos_proto::v1;
use serde_json::{Value, json};
use tokio::time::timeout;

use crate::{
    client::Client,
    home::Home,
    session::Session,
    show::{self, Out, given, progress},
};

const PROGRESS_INTERVAL: Duration = Duration::from_millis(500);

#[derive(Subcommand)]
pub enum Memory {
    /// Show what is indexed, and what is wrong with any note
    Status,
    /// Download the embedding model if need be, and index everything now
    Index,
    /// Show the notes that a note links to, and those that link to it
    Links {
        /// Its path, or its name as in a wikilink
        note: String,
    },
}

impl Memory {
    pub async fn run(self, home: &Home, out: Out) -> Result<ExitCode> {
        match self {
            Self::Status => show_overview(
                &Session::manage(home, out, async |it| Ok(it.memory_overview().await?)).await?,
                out,
            ),
            Self::Index => show_overview(&Session::manage(home, out, index).await?, out),
            Self::Links { note } => {
                let request = v1::GetNoteRequest { name: note };
                let note =
                    Session::manage(home, out, async |it| Ok(it.memory().get_note(request.clone()).await?));
                show_links(&note.await?.into_inner(), out)
            }
        }?;
        Ok(ExitCode::SUCCESS)
    }
}

async fn index(client: &Client) -> Result<v1::MemoryOverview> {
    let (mut download, mut embedding) = (None, None);
    loop {
        let mut memory = client.memory();
        let mut step = Box::pin(memory.index(v1::IndexRequest {}));
        let done = loop {
            if let Ok(done) = timeout(PROGRESS_INTERVAL, &mut step).await {
                break done?.into_inner();
            }
            let now = client.memory_overview().await?;
            let (bar, position, length) = if now.download_bytes > 0 {
                (
                    download.get_or_insert_with(progress::download_bar),
                    now.downloaded_bytes,
                    now.download_bytes,
                )
            } else {
                download = None;
                (
                    embedding.get_or_insert_with(progress::embedding_bar),
                    now.embedded.into(),
                    now.indexed.into(),
                )
            };
            bar.set_length(length);
            bar.set_position(position);
        };
        if done.embedder.is_empty() || done.embedded == done.indexed {
            return Ok(done);
        }
    }
}

fn show_overview(overview: &v1::MemoryOverview, out: Out) -> std::io::Result<()> {
    let v1::MemoryOverview { indexed, embedded, embedder, problems, .. } = overview;
    let kinds = BTreeMap::from_iter(&overview.notes_by_type);
    let notes: u32 = kinds.values().copied().sum();
    let json = || {
        json!({
            "notes": notes, "notes_by_type": kinds, "indexed": indexed, "embedded": embedded,
            "embedder": given(embedder), "files_read": overview.files_read, "problems": problems,
        })
    };
    let meaning = match given(embedder) {
        None => "Search goes by words alone: embeddings are off.".into(),
        Some(name) if !overview.embedder_fetched => {
            format!("Search goes by words alone until `cos memory index` gets {name}.")
        }
        Some(name) => format!("Embedded with {name}: {embedded} of {indexed}."),
    };
    let counts = String::from_iter(kinds.iter().map(|(kind, count)| format!("\n{count:>7} {kind}")));
    out.print(json, || [&[format!("Notes: {notes}.{counts}"), meaning], &problems[..]].concat().join("\n"))
}

fn show_links(note: &v1::Note, out: Out) -> std::io::Result<()> {
    let sources = |hits: &[v1::Hit]| hits.iter().map(|hit| hit.source.clone()).collect::<Value>();
    let about = note.about.clone().unwrap_or_default();
    let json = || {
        json!({
            "source": about.source, "links": sources(&note.links), "backlinks": sources(&note.backlinks),
            "dangling": note.dangling,
        })
    };
    let lines = [("→", &note.links), ("←", &note.backlinks)]
        .into_iter()
        .flat_map(|(arrow, hits)| {
            hits.iter().map(move |hit| format!("\n  {arrow} {}", show::memory::heading(hit)))
        })
        .chain(note.dangling.iter().map(|name| format!("\n  → {name}  (no such note)")));
    out.print(json, || show::memory::heading(&about) + &String::from_iter(lines))
}
