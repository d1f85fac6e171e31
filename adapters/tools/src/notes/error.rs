//! What goes wrong with notes, in words for the model and the owner.

use std::io;

use cos_engine::ports::tool::Outcome;

use crate::limits::{NOTE_BYTES, NOTE_PATH_BYTES, SEARCH_WORDS};

#[derive(Debug, thiserror::Error)]
pub enum NoteError {
    #[error("The arguments are wrong: {0}.")]
    Arguments(#[from] serde_json::Error),
    #[error("The notes folder cannot be opened: {0}. Check `notes` in config.toml.")]
    NoFolder(io::Error),
    #[error("Give a path inside the notes folder, such as people/ana.md: no leading /, .. or hidden name.")]
    Outside,
    #[error("A path has at most {NOTE_PATH_BYTES} bytes, and no control characters.")]
    OddPath,
    #[error("A note is a file whose name ends in .md or .markdown.")]
    NotMarkdown,
    #[error("Skills, lanes and persona.md cannot be changed with this tool. Ask the owner to edit them.")]
    Protected,
    #[error("There is no such note or folder. List or search the notes to find it.")]
    NotFound,
    #[error("That note exists. Append to it, edit it, or choose another path.")]
    Exists,
    #[error("The note is read-only. The owner can make it writable.")]
    ReadOnly,
    #[error("A note has at most {} MiB. Split it.", NOTE_BYTES >> 20)]
    TooLarge,
    #[error("The note is not UTF-8 text (see line {line}). Save it again as UTF-8.")]
    NotUtf8 { line: usize },
    #[error("The offset is past the end, which is at {end}.")]
    PastEnd { end: usize },
    #[error("Give 1 to {SEARCH_WORDS} words to search for.")]
    Query,
    #[error("The old text is not in the note. Read the note and copy the text exactly.")]
    OldTextMissing,
    #[error("The old text does not mark one place in the note. Include more of the text around it.")]
    OldTextAmbiguous,
    #[error("Someone else changed the note just now, so nothing was written. Read it and try again.")]
    ChangedMeanwhile,
    #[error("The note was written, but may not survive a power cut: {0}. Check the disk.")]
    NotSynced(io::Error),
    #[error("That path cannot be used: {0}.")]
    Io(io::Error),
}

impl NoteError {
    pub fn outcome(&self) -> Outcome {
        if matches!(self, Self::NotSynced(_)) { Outcome::Unknown } else { Outcome::Failed }
    }
}

impl From<io::Error> for NoteError {
    fn from(error: io::Error) -> Self {
        if error.kind() == io::ErrorKind::NotFound { Self::NotFound } else { Self::Io(error) }
    }
}
