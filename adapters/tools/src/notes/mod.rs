//! The owner's folder of Markdown notes. No tool overwrites one: what an edit removes is in its
//! arguments, which the log holds.

mod append;
mod create;
mod edit;
mod error;
mod folder;
mod list;
mod path;
mod read;
mod search;
#[cfg(test)]
mod tests;
mod text;

use std::{path::PathBuf, sync::Arc};

use cos_engine::{
    ids::{CallId, ToolName},
    ports::tool::{Class, Outcome, Tool, ToolOutcome, Traits},
};
use serde::de::DeserializeOwned;
use tokio::{sync::Mutex, task::spawn_blocking, time::timeout};

use self::{error::NoteError, folder::Folder};
use crate::{limits::NOTES_TIMEOUT, no_such_tool};

pub const SOURCE: &str = "notes";

const TOOLS: [NoteTool; 6] = [list::TOOL, read::TOOL, search::TOOL, create::TOOL, append::TOOL, edit::TOOL];

struct NoteTool {
    name: &'static str,
    class: Class,
    description: &'static str,
    parameters: &'static str,
    /// Blocks, so it runs on a thread of the pool.
    run: fn(&Folder, &str) -> Result<String, NoteError>,
}

fn parse<T: DeserializeOwned>(arguments: &str) -> Result<T, NoteError> {
    Ok(serde_json::from_str(arguments)?)
}

pub fn tools() -> impl Iterator<Item = Tool> {
    TOOLS.into_iter().map(|tool| Tool {
        name: ToolName::new(SOURCE, tool.name),
        description: tool.description.to_owned(),
        parameters: tool.parameters.to_owned(),
        traits: Traits { class: tool.class, idempotent: false },
    })
}

pub struct Notes {
    root: PathBuf,
    writing: Arc<Mutex<()>>,
}

impl Notes {
    pub fn new(root: PathBuf) -> Self {
        Self { root, writing: Arc::default() }
    }

    pub async fn call(&self, call: CallId, name: &str, arguments: &str) -> ToolOutcome {
        let Some(tool) = TOOLS.into_iter().find(|tool| tool.name == name) else { return no_such_tool() };
        let (root, arguments) = (self.root.clone(), arguments.to_owned());
        let work = async {
            let writes = tool.class != Class::Read;
            let turn = if writes { Some(self.writing.clone().lock_owned().await) } else { None };
            spawn_blocking(move || {
                // The thread holds the lock, because it goes on when its caller is cancelled.
                let _turn = turn;
                (tool.run)(&Folder::open(&root, call)?, &arguments)
            })
            .await
        };
        match timeout(NOTES_TIMEOUT, work).await {
            Ok(Ok(Ok(text))) => ToolOutcome::trusted(Outcome::Reported, text),
            Ok(Ok(Err(error))) => ToolOutcome::trusted(error.outcome(), error.to_string()),
            Ok(Err(_)) | Err(_) => {
                ToolOutcome::trusted(Outcome::Unknown, "The notes folder did not answer. Check its disk.")
            }
        }
    }
}
