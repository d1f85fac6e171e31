//! `notes.read` and `files.read`

use cos_engine::ports::tool::ToolOutcome;
use serde::Deserialize;

use super::{Job, error::FolderError, reported};
use crate::page::page;

pub const PARAMETERS: &str = r#"{"type":"object","properties":{"path":{"type":"string"},"offset":{"type":"integer"}},"required":["path"]}"#;

#[derive(Deserialize)]
struct Arguments {
    path: String,
    offset: Option<usize>,
}

pub fn run(job: &Job) -> Result<ToolOutcome, FolderError> {
    let Arguments { path, offset } = job.call.parse()?;
    let (folder, inside) = job.locate(&path)?;
    let (text, tainted) = folder.view(&folder.find(inside)?);
    let text =
        if text.is_empty() { "[It is empty.]".to_owned() } else { page(&text, offset, &job.redactor)? };
    Ok(reported(text, tainted))
}
