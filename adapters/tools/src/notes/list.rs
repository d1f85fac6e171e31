//! `notes.list`

use cos_engine::ports::tool::Class;
use serde::Deserialize;

use super::{
    NoteTool,
    error::NoteError,
    folder::{Folder, Skipped},
    parse,
    path::shown,
    text::page,
};

pub const TOOL: NoteTool = NoteTool {
    name: "list",
    class: Class::Read,
    description: "List the paths of the owner's notes.",
    parameters: r#"{"type":"object","properties":{"folder":{"type":"string"},"offset":{"type":"integer"}}}"#,
    run,
};

#[derive(Deserialize)]
struct Arguments {
    folder: Option<String>,
    offset: Option<usize>,
}

fn run(folder: &Folder, arguments: &str) -> Result<String, NoteError> {
    let Arguments { folder: under, offset } = parse(arguments)?;
    let mut skipped = Skipped::default();
    let notes = folder.notes(under.as_deref().unwrap_or_default(), &mut skipped)?;
    let paths: Vec<_> = notes.iter().map(|path| shown(path)).collect();
    let listing = if paths.is_empty() { "There are no notes.".to_owned() } else { paths.join("\n") };
    page(&skipped.after(listing), offset)
}
