//! The tools on folders of text: the owner's notes, and the folders that the owner has granted. They are
//! one implementation with two sets of [`Rules`]. No tool overwrites a file: what an edit removes is in its
//! arguments, which the log holds.

mod append;
mod create;
mod edit;
pub mod error;
mod fence;
mod files;
mod filing;
pub mod folder;
mod list;
pub mod notes;
pub mod path;
mod read;
pub mod search;
#[cfg(test)]
mod tests;
pub mod text;
mod walk;

use std::{path::PathBuf, sync::Arc};

use async_trait::async_trait;
use cos_engine::{
    ids::ToolName,
    ports::tool::{Class, Outcome, ToolOutcome},
    redact::Redactor,
};
use tokio::{sync::Mutex, task::spawn_blocking, time::timeout};

use self::{
    error::FolderError,
    folder::{Folder, Writer},
};
pub use self::{
    files::{FilesConfig, Grant},
    filing::NotesFiling,
    search::folded,
};
use crate::{
    builtin::{Call, Entry, Runner, Switch},
    limits::FOLDER_TIMEOUT,
};

/// Which folders a set of tools works on.
enum Rules {
    Notes { root: PathBuf, home: PathBuf },
    Files(FilesConfig),
}

/// Blocks, so it runs on a thread of the pool.
type Work = fn(&Job) -> Result<ToolOutcome, FolderError>;

/// A tool's name, class, description, parameters and work.
type Row = (&'static str, Class, String, &'static str, Work);

struct FolderTool {
    rules: Arc<Rules>,
    redactor: Redactor,
    /// Only a write has it. All share one, since a granted folder may hold the notes.
    writing: Option<Arc<Mutex<()>>>,
    work: Work,
}

/// One call, on its thread.
struct Job {
    rules: Arc<Rules>,
    redactor: Redactor,
    call: Call,
}

pub fn entries(
    notes: PathBuf,
    home: PathBuf,
    files: FilesConfig,
    redactor: &Redactor,
) -> impl Iterator<Item = Entry> {
    let writing = Arc::default();
    let entry = |source, rules: &Arc<Rules>, (name, class, description, parameters, work): Row| {
        let runner: Switch = match rules.why_off(class) {
            Some(reason) => Err(reason),
            None => {
                let writing = (class != Class::Read).then(|| Arc::clone(&writing));
                Ok(Box::new(FolderTool { rules: rules.clone(), redactor: redactor.clone(), writing, work }))
            }
        };
        Entry::new(ToolName::new(source, name), class, &description, parameters, runner)
    };
    let file_rows = files::rows(&files);
    let (notes, files) = (Arc::new(Rules::Notes { root: notes, home }), Arc::new(Rules::Files(files)));
    let on_notes = notes::rows().map(|row| entry(notes::SOURCE, &notes, row));
    on_notes.into_iter().chain(file_rows.map(|row| entry("files", &files, row)))
}

impl Rules {
    fn why_off(&self, class: Class) -> Option<&'static str> {
        match self {
            Self::Notes { .. } => None,
            Self::Files(files) => files.why_off(class),
        }
    }
}

#[async_trait]
impl Runner for FolderTool {
    async fn run(&self, call: Call) -> ToolOutcome {
        let (job, work) =
            (Job { rules: self.rules.clone(), redactor: self.redactor.clone(), call }, self.work);
        let in_turn = async {
            let turn = match &self.writing {
                Some(writing) => Some(writing.clone().lock_owned().await),
                None => None,
            };
            spawn_blocking(move || {
                // The thread holds the lock, because it goes on when its caller is cancelled.
                let _turn = turn;
                work(&job)
            })
            .await
        };
        match timeout(FOLDER_TIMEOUT, in_turn).await {
            Ok(Ok(Ok(outcome))) => outcome,
            Ok(Ok(Err(error))) => ToolOutcome::trusted(error.outcome(), error.to_string()),
            Ok(Err(_)) | Err(_) => {
                ToolOutcome::trusted(Outcome::Unknown, "The folder did not answer. Check its disk.")
            }
        }
    }
}

impl Job {
    /// The folder that a model's path is in, and the rest of that path.
    fn locate<'a>(&self, given: &'a str) -> Result<(Folder<'_>, &'a str), FolderError> {
        let writer = Writer { id: self.call.id.to_string(), tainted: self.call.tainted };
        match &*self.rules {
            Rules::Notes { root, home } => Ok((Folder::of_notes(root, writer)?.with_home(home), given)),
            Rules::Files(files) => {
                let (grant, inside) = files.locate(given)?;
                Ok((Folder::granted(grant, files, writer)?, inside))
            }
        }
    }
}

pub fn reported(text: String, tainted: bool) -> ToolOutcome {
    ToolOutcome { outcome: Outcome::Reported, text, tainted }
}

/// [`Folder`] reads back whatever it writes.
pub fn confirmed(text: String) -> ToolOutcome {
    ToolOutcome::trusted(Outcome::Confirmed, text)
}
