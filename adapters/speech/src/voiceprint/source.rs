//! Where a voiceprint model comes from.

use std::{fmt, path::PathBuf};

use cos_engine::ports::{
    hub::{Hub, Wanted, is_repository},
    speech::SpeechError,
};

const COMMIT_DIGITS: usize = 40;

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum VoiceModel {
    File(PathBuf),
    /// Pinned, because enrolled voices are of no use with other weights.
    Hub {
        repository: String,
        file: String,
        commit: String,
    },
}

impl VoiceModel {
    /// From `owner/repository/file.onnx@commit`.
    pub fn pinned(name: &str) -> Option<Self> {
        let (path, commit) = name.rsplit_once('@')?;
        let (slash, _) = path.match_indices('/').nth(1)?;
        let (repository, file) = (&path[..slash], &path[slash + 1..]);
        let is_name = |part: &str| {
            part.starts_with(|first: char| first.is_ascii_alphanumeric())
                && part.chars().all(|letter| letter.is_ascii_alphanumeric() || "-_.+".contains(letter))
        };
        let is_commit =
            commit.len() == COMMIT_DIGITS && commit.chars().all(|digit| digit.is_ascii_hexdigit());
        (is_repository(repository) && file.split('/').all(is_name) && is_commit).then(|| Self::Hub {
            repository: repository.into(),
            file: file.into(),
            commit: commit.to_lowercase(),
        })
    }

    /// This blocks while it downloads.
    pub(super) fn find(&self, hub: &dyn Hub) -> Result<PathBuf, SpeechError> {
        match self {
            Self::File(path) => Ok(path.clone()),
            Self::Hub { repository, file, commit } => {
                let folder =
                    hub.fetch(Wanted { repository, revision: Some(commit), files: &[file] }, &|_| {});
                Ok(folder.map_err(|error| SpeechError(error.message))?.join(file))
            }
        }
    }
}

impl fmt::Display for VoiceModel {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::File(path) => path.display().fmt(formatter),
            Self::Hub { repository, file, .. } => write!(formatter, "{repository}/{file}"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_download_needs_a_whole_commit_and_a_file_within_the_repository() {
        let commit = "a".repeat(COMMIT_DIGITS);
        let expected = VoiceModel::Hub {
            repository: "a/b".into(),
            file: "onnx/CAM++.onnx".into(),
            commit: commit.clone(),
        };
        assert_eq!(VoiceModel::pinned(&format!("a/b/onnx/CAM++.onnx@{commit}")), Some(expected));
        for name in
            ["a/b/c.onnx", "a/b/c.onnx@main", "a/b@*", "a/b/../c.onnx@*", "a/b//c.onnx@*", "/b/c.onnx@*"]
        {
            assert_eq!(VoiceModel::pinned(&name.replace('*', &commit)), None, "{name}");
        }
    }
}
