//! `notes.create`

use cos_engine::ports::tool::Class;
use serde::Deserialize;

use super::{NoteTool, error::NoteError, folder::Folder, parse};

pub const TOOL: NoteTool = NoteTool {
    name: "create",
    class: Class::Draft,
    description: "Create a new Markdown note, at a path such as people/ana.md.",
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
    folder.create(&path, &text)?;
    Ok(format!("Created {path}."))
}
