use std::path::PathBuf;

use cos_engine::log::LogError;

#[derive(Debug, thiserror::Error)]
pub enum ReplayError {
    #[error(transparent)]
    Log(#[from] LogError),
    #[error("there is no log in {} yet", .0.display())]
    NoLog(PathBuf),
}
