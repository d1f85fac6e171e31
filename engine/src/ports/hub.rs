//! Where model files come from.

use std::path::PathBuf;

use super::model::Download;

/// Some files of one repository, such as `openai/whisper-base`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Wanted<'a> {
    pub repository: &'a str,
    /// A commit. Absent for the main branch.
    pub revision: Option<&'a str>,
    pub files: &'a [&'a str],
}

/// Whether `name` has the form `owner/repository`, which makes it safe in a URL and in a folder's name.
pub fn is_repository(name: &str) -> bool {
    let is_part = |part: &str| {
        part.starts_with(|first: char| first.is_ascii_alphanumeric())
            && part.chars().all(|letter| letter.is_ascii_alphanumeric() || "-_.".contains(letter))
    };
    name.split_once('/').is_some_and(|(owner, repository)| is_part(owner) && is_part(repository))
}

pub trait Hub: Send + Sync {
    /// The folder that holds the files, if that takes no download.
    fn cached(&self, wanted: Wanted) -> Option<PathBuf>;

    /// Downloads what is missing, checks it against its checksum, and gives the folder. This blocks.
    fn fetch(&self, wanted: Wanted, report: &dyn Fn(Download)) -> Result<PathBuf, FetchError>;
}

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct FetchError {
    /// The hub does not give these files, so trying again will not help.
    pub is_refusal: bool,
    /// For the owner: what went wrong and what to do.
    pub message: String,
}
