use std::path::PathBuf;

use cos_engine::{log::LogError, refusal};

#[derive(Debug, Clone, thiserror::Error)]
pub enum KeepError {
    #[error(transparent)]
    Core(#[from] refusal::Error),
    #[error("there is no log in {} yet", .0.display())]
    NoLog(PathBuf),
    #[error(
        "{} and {} belong to different logs. Move the one that does not belong out of the home, then run \
         `cos repair`", .0.display(), .1.display()
    )]
    TwoLogs(PathBuf, PathBuf),
    #[error(
        "the log cannot be repaired: {0}. Nothing was changed. Move this home aside, and run `cos restore` \
         with your latest backup"
    )]
    BeyondRepair(String),
    #[error(
        "{} is a link or a mount, and cos rewrites it by renaming. Make it a plain folder of the home, \
         then try again", .0.display()
    )]
    NotAPlainFolder(PathBuf),
    #[error("rewriting the log needs {needed_mb} MB free on the disk that holds {}; free some space", .home.display())]
    NoRoom { home: PathBuf, needed_mb: u64 },
    #[error("a command such as `cos chat` is using the home; end it first")]
    InUse,
    #[error("there is no conversation of that name; `cos turns --json` shows each turn's")]
    UnknownConversation,
    #[error(
        "forgotten content has yet to be erased, and a backup would keep it. Run `cos repair` to finish that"
    )]
    ErasureUnfinished,
    #[error("{} is in a folder that cos backs up or rewrites; choose a place outside the home", .0.display())]
    BackupInsideHome(PathBuf),
    #[error("{} already exists; choose another name, or pass --force to replace it", .0.display())]
    BackupExists(PathBuf),
    #[error("{} is not a whole backup: {problem}", .path.display())]
    BadBackup { path: PathBuf, problem: String },
    #[error(
        "a backup is restored only into an empty home, and there is {}. Move the home aside, or set \
         COS_HOME to a new folder", .0.display()
    )]
    HomeNotEmpty(PathBuf),
}

impl From<LogError> for KeepError {
    fn from(cause: LogError) -> Self {
        Self::Core(cause.into())
    }
}
