//! Files that cos keeps up to date in the notes. Each carries a checksum of itself, so whether the owner has
//! edited it can be told from the file alone, whatever a crash has left unrecorded.

use std::{
    path::{Path, PathBuf},
    sync::Arc,
};

use async_trait::async_trait;
use cos_engine::ports::filing::{Filing, Paper};
use tokio::{sync::Mutex, task::spawn_blocking};

use super::{
    error::FolderError,
    folder::{Folder, Writer},
    text::Text,
};
use crate::{
    limits::FILING_NAMES,
    memory::{carry_ticks, unticked},
};

const SEAL_START: &str = "<!-- cos:written ";

pub struct NotesFiling {
    root: Arc<Mutex<PathBuf>>,
}

impl NotesFiling {
    pub fn new(root: PathBuf) -> Self {
        Self { root: Arc::new(root.into()) }
    }
}

#[async_trait]
impl Filing for NotesFiling {
    async fn file(&self, paper: Paper) -> Result<Option<String>, String> {
        // The thread holds the lock, so an older text cannot overtake a newer one once its caller has left.
        let root = self.root.clone().lock_owned().await;
        let filed = spawn_blocking(move || file(&root, &paper)).await;
        filed.map_err(|crash| crash.to_string())?.map_err(|error| error.to_string())
    }
}

fn file(root: &Path, paper: &Paper) -> Result<Option<String>, FolderError> {
    let folder = Folder::of_notes(root, Writer { id: paper.id.clone(), tainted: true })?;
    let text = || Text::from(sealed(&paper.id, &paper.text));
    let update = |path: &str| {
        // Deleting the mark of outside text is an edit too, and `change` does not show it.
        let rewrite = |old: &Text| {
            (is_untouched(&paper.id, old) && folder.find(path)?.is_marked())
                .then(|| Text::from(sealed(&paper.id, &carry_ticks(&old.plain(), &paper.text))))
                .ok_or(FolderError::Exists)
        };
        unless_taken(folder.change(path, rewrite))
    };
    if let Some(previous) = &paper.previous {
        if update(previous)? {
            return Ok(Some(previous.clone()));
        } else if paper.is_minor {
            return Ok(None);
        }
    }
    let numbered = (2..=FILING_NAMES).map(|number| format!("{}-{number}.md", paper.stem));
    for path in [format!("{}.md", paper.stem)].into_iter().chain(numbered) {
        if unless_taken(folder.create(&path, text()))? || update(&path)? {
            return Ok(Some(path));
        }
    }
    Err(FolderError::Exists)
}

/// False if the file is not ours to write.
fn unless_taken(written: Result<(), FolderError>) -> Result<bool, FolderError> {
    use FolderError::*;
    match written {
        Ok(()) => Ok(true),
        Err(Exists | NotFound | NotAFile | NotUtf8 { .. } | ReadOnly | ChangedMeanwhile) => Ok(false),
        Err(other) => Err(other),
    }
}

fn sealed(id: &str, text: &str) -> String {
    // As it will be read, so that a sync tool's line ends or accents do not count as an edit. Nor does a tick.
    let plain = unticked(&Text::from(text.to_owned()).plain());
    format!(
        "{text}\n{SEAL_START}{:.16} -->\n",
        blake3::hash(format!("{id}\n{plain}").as_bytes()).to_hex().as_str()
    )
}

fn is_untouched(id: &str, file: &Text) -> bool {
    let plain = file.plain();
    plain.rsplit_once(&format!("\n{SEAL_START}")).is_some_and(|(text, _)| sealed(id, text) == plain)
}
