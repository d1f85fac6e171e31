//! `notes.append`

use cos_engine::ports::tool::Class;
use serde::Deserialize;

use super::{NoteTool, error::NoteError, folder::Folder, parse};

pub const TOOL: NoteTool = NoteTool {
    name: "append",
    class: Class::Draft,
    description: "Add lines to the end of an existing note.",
    parameters: r#"{"type":"object","properties":{"path":{"type":"string"},"text":{"type":"string"}},"required":["path","text"]}"#,
    run,
};

#[derive(Deserialize)]
struct Arguments {
    path: String,
    text: String,
}

fn run(folder: &Folder, arguments: &str) -> Result<String, NoteError> {
    let Arguments { path, text } = parse(arguments)?;
    folder.change(&path, |note| Ok(note.appended(&text)))?;
    Ok(format!("Appended to {path}."))
}
