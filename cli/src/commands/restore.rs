use std::{path::PathBuf, process::ExitCode};

use anyhow::{Result, bail};
use clap::Args;
use serde_json::json;

use crate::{
    home::{HolderKind, Home},
    show::{Out, upkeep},
};

#[derive(Args)]
pub struct Restore {
    /// A file that `cos backup` made
    file: PathBuf,
}

impl Restore {
    pub fn run(self, home: &Home, out: Out) -> Result<ExitCode> {
        let keeper = home.keeper()?;
        keeper.check_empty()?;
        let Ok(_lock) = home.try_lock(HolderKind::Command)? else {
            bail!("another cos is using {}; stop it first", home.root().display())
        };
        let restored = keeper.restore(&self.file)?;

        let (head, time, waiting) = (restored.head, restored.time, restored.unfinished_turns);
        let json = || json!({ "seq": head.seq.0, "head": head.hash, "time": time.to_string(), "unfinished_turns": waiting });
        let words = || {
            format!(
                "The log was restored up to event {}, with hash {}.\n\
                 It knows of nothing that cos did, or forgot, after {time}.\n\
                 Unfinished turns, which wait for your review: {waiting}.\n{}",
                head.seq,
                head.hash,
                upkeep::REVIEW
            )
        };
        out.print(json, words)?;
        Ok(ExitCode::SUCCESS)
    }
}
