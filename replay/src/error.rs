use std::path::PathBuf;

use cos_engine::{
    ids::{Seq, TurnId},
    log::LogError,
    ports::model::ModelError,
};

use crate::{limits, source::TurnName};

#[derive(Debug, thiserror::Error)]
pub enum ReplayError {
    #[error(transparent)]
    Log(#[from] LogError),
    #[error("there is no log in {} yet", .0.display())]
    NoLog(PathBuf),
    #[error("there is no turn {0} here; `cos audit` shows each turn's number and id")]
    UnknownTurn(TurnName),
    #[error("there is no {what} {given:?}; use one of: {}", .valid.join(", "))]
    UnknownWord { what: &'static str, given: String, valid: Vec<String> },
    #[error("this bundle holds facts only; ask for one that was made with `cos export --unseal`")]
    FactsOnly,
    #[error("turn {0} has been forgotten, so its prompts cannot be built again")]
    Forgotten(TurnId),
    #[error("the model gave no answer to the request of event {request}: {error}")]
    Model { request: Seq, error: ModelError },
    #[error("no turn was under way at that time, so there is nothing to export")]
    NothingToExport,
    #[error(
        "that is more than a bundle holds, which is {} events or {} MiB; export fewer turns",
        limits::BUNDLE_EVENTS, limits::BUNDLE_BYTES >> 20
    )]
    BundleTooLarge,
    #[error("{} is not a sound bundle: {problem}. Ask for it to be exported again", .path.display())]
    BadBundle { path: PathBuf, problem: String },
    #[error("{} already exists; choose another name, or replace it with --force", .0.display())]
    BundleExists(PathBuf),
}
