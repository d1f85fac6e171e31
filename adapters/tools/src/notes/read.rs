//! `notes.read`

use cos_engine::ports::tool::Class;
use serde::Deserialize;

use super::{NoteTool, error::NoteError, folder::Folder, parse, text::page};

pub const TOOL: NoteTool = NoteTool {
    name: "read",
    class: Class::Read,
    description: "Read a note. A long one comes in pages.",
    parameters: r#"{"type":"object","properties":{"path":{"type":"string"},"offset":{"type":"integer"}},"required":["path"]}"#,
    run,
};

#[derive(Deserialize)]
struct Arguments {
    path: String,
    offset: Option<usize>,
}

fn run(folder: &Folder, arguments: &str) -> Result<String, NoteError> {
    let Arguments { path, offset } = parse(arguments)?;
    let text = folder.find(&path)?.text();
    if text.is_empty() { Ok("[The note is empty.]".to_owned()) } else { page(&text, offset) }
}
