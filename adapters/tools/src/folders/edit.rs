//! `notes.edit` and `files.edit`

use cos_engine::ports::tool::ToolOutcome;
use serde::Deserialize;

use super::{Job, confirmed, error::FolderError};

pub const PARAMETERS: &str = r#"{"type":"object","properties":{"path":{"type":"string"},"old":{"type":"string"},"new":{"type":"string"}},"required":["path","old","new"]}"#;

#[derive(Deserialize)]
struct Arguments {
    path: String,
    old: String,
    new: String,
}

pub fn run(job: &Job) -> Result<ToolOutcome, FolderError> {
    let Arguments { path, old, new } = job.call.parse()?;
    let (folder, inside) = job.locate(&path)?;
    folder.change(inside, |file| file.edited(&old, &new))?;
    Ok(confirmed(format!("Edited {path}.")))
}
