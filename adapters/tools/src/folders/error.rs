//! What goes wrong in a folder, in words for the model and the owner.

use std::io;

use cos_engine::ports::tool::Outcome;

use crate::{
    builtin::WrongArguments,
    limits::{FILE_BYTES, PATH_BYTES, SEARCH_WORDS},
    page::PastEnd,
};

#[derive(Debug, thiserror::Error)]
pub enum FolderError {
    #[error(transparent)]
    Arguments(#[from] WrongArguments),
    #[error("The folder cannot be opened: {cause}. Check `{setting}` in config.toml.")]
    NoFolder { setting: String, cause: io::Error },
    #[error("The home of cos cannot be read, so its secrets cannot be told from other files: {0}.")]
    NoFence(io::Error),
    #[error("Start the path with a granted folder's name: {0}.")]
    NotGranted(String),
    #[error("Give a path inside the folder: no leading /, .. or hidden name.")]
    Outside,
    #[error("A path has at most {PATH_BYTES} bytes, and no control characters.")]
    OddPath,
    #[error("A note is a file whose name ends in .md or .markdown.")]
    NotMarkdown,
    #[error("That is not a file. Give the path of one.")]
    NotAFile,
    #[error("Skills, lanes and persona.md cannot be changed with this tool. Ask the owner to edit them.")]
    Protected,
    #[error("That is private to cos, and no tool reaches it.")]
    Secret,
    #[error("That folder is granted by itself. Start the path with its own name.")]
    OtherGrant,
    #[error("That file is a hard link, which may lead outside the folder. The owner can copy it instead.")]
    HardLink,
    #[error("It is a link, and links are not followed. Move what it leads to here.")]
    Link,
    #[error("There is no such file or folder. List or search to find it.")]
    NotFound,
    #[error("That file exists. Change it, or choose another path.")]
    Exists,
    #[error("The folder is granted read-only. The owner can set `writable = true` in config.toml.")]
    NotWritable,
    #[error("The file is read-only. The owner can make it writable.")]
    ReadOnly,
    #[error("A file has at most {} MiB. Split it.", FILE_BYTES >> 20)]
    TooLarge,
    #[error("The file is not UTF-8 text (see line {line}). If it is text, save it again as UTF-8.")]
    NotUtf8 { line: usize },
    #[error(transparent)]
    PastEnd(#[from] PastEnd),
    #[error("Give 1 to {SEARCH_WORDS} words to search for.")]
    Query,
    #[error("The old text is not in the file. Read it and copy the text exactly.")]
    OldTextMissing,
    #[error("The old text does not mark one place in the file. Include more of the text around it.")]
    OldTextAmbiguous,
    #[error("Someone else changed the file just now, so nothing was written. Read it and try again.")]
    ChangedMeanwhile,
    #[error("The file was written, but may not survive a power cut: {0}. Check the disk.")]
    NotSynced(io::Error),
    #[error("The file was written, but did not read back the same. Read it to see what it holds.")]
    NotReadBack,
    #[error("That path cannot be used: {0}.")]
    Io(io::Error),
}

impl FolderError {
    pub fn outcome(&self) -> Outcome {
        if matches!(self, Self::NotSynced(_) | Self::NotReadBack) {
            Outcome::Unknown
        } else {
            Outcome::Failed
        }
    }
}

impl From<io::Error> for FolderError {
    fn from(error: io::Error) -> Self {
        if error.kind() == io::ErrorKind::NotFound { Self::NotFound } else { Self::Io(error) }
    }
}
