//! `notes.append`

use cos_engine::ports::tool::ToolOutcome;
use serde::Deserialize;

use super::{Job, confirmed, error::FolderError};

pub const PARAMETERS: &str = r#"{"type":"object","properties":{"path":{"type":"string"},"text":{"type":"string"}},"required":["path","text"]}"#;

#[derive(Deserialize)]
struct Arguments {
    path: String,
    text: String,
}

pub fn run(job: &Job) -> Result<ToolOutcome, FolderError> {
    let Arguments { path, text } = job.call.parse()?;
    let (folder, inside) = job.locate(&path)?;
    folder.change(inside, |file| Ok(file.appended(&text)))?;
    Ok(confirmed(format!("Appended to {path}.")))
}
