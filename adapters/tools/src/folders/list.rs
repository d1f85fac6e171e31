//! `notes.list` and `files.list`

use cos_engine::ports::tool::ToolOutcome;
use serde::Deserialize;

use super::{Job, error::FolderError, reported, walk::Skipped};
use crate::{limits::PAGE_BYTES, page::page};

pub const PARAMETERS: &str =
    r#"{"type":"object","properties":{"folder":{"type":"string"},"offset":{"type":"integer"}}}"#;

#[derive(Deserialize)]
struct Arguments {
    folder: Option<String>,
    offset: Option<usize>,
}

pub fn run(job: &Job) -> Result<ToolOutcome, FolderError> {
    let Arguments { folder, offset } = job.call.parse()?;
    let mut skipped = Skipped::default();
    let found = job.walk(folder.as_deref().unwrap_or_default(), &mut skipped)?;
    let start = offset.unwrap_or(0);
    let (mut listing, mut tainted) = (String::new(), skipped.tainted);
    for file in &found {
        let line_start = listing.len();
        listing += &job.redactor.redact(&file.shown);
        listing.push('\n');
        // Whoever wrote a file also chose its name.
        let is_on_page = listing.len() > start && line_start < start.saturating_add(PAGE_BYTES);
        tainted = tainted || (is_on_page && file.folder.is_from_outside(&file.path));
    }
    let listing = listing.strip_suffix('\n').unwrap_or("There is nothing here.");
    Ok(reported(page(&skipped.after(listing.to_owned()), offset, &job.redactor)?, tainted))
}
