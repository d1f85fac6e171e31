//! `notes.edit`

use cos_engine::ports::tool::Class;
use serde::Deserialize;

use super::{NoteTool, error::NoteError, folder::Folder, parse};

pub const TOOL: NoteTool = NoteTool {
    name: "edit",
    class: Class::Draft,
    description: "Replace old, which must occur exactly once in the note, by new.",
    parameters: r#"{"type":"object","properties":{"path":{"type":"string"},"old":{"type":"string"},"new":{"type":"string"}},"required":["path","old","new"]}"#,
    run,
};

#[derive(Deserialize)]
struct Arguments {
    path: String,
    old: String,
    new: String,
}

fn run(folder: &Folder, arguments: &str) -> Result<String, NoteError> {
    let Arguments { path, old, new } = parse(arguments)?;
    folder.change(&path, |note| note.edited(&old, &new))?;
    Ok(format!("Edited {path}."))
}
