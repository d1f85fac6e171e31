use std::{path::PathBuf, process::ExitCode};

use anyhow::Result;
use clap::{ArgGroup, Args};
use cos_engine::ids::Time;
use cos_replay::{
    audit::words::count,
    bundle::{self, Exported, Selection},
    source::TurnName,
};
use serde_json::json;

use crate::{
    config::Config,
    home::{Home, expand_tilde},
    review::{Period, Subject},
    show::Out,
};

#[derive(Args)]
#[command(group(ArgGroup::new("turns").args(["turn", "since", "until"]).multiple(true).required(true)))]
pub struct Export {
    /// Where the bundle goes
    file: PathBuf,
    /// A turn's id or number. Give it several times, or with commas, for several
    #[arg(long, value_delimiter = ',', conflicts_with_all = ["since", "until"])]
    turn: Vec<TurnName>,
    #[command(flatten)]
    period: Period,
    /// Include the turns' words, arguments and results, which anyone with the file can then read
    #[arg(long)]
    unseal: bool,
    /// Replace the file if it exists
    #[arg(long)]
    force: bool,
    #[command(flatten)]
    subject: Subject,
}

impl Export {
    pub async fn run(self, home: &Home, out: Out) -> Result<ExitCode> {
        let selection = match self.period.resolve(&Config::load(home)?.time_zone()?)? {
            (None, None) => Selection::Turns(self.turn),
            (since, until) => Selection::Between(since.unwrap_or_default(), until.unwrap_or(Time(u64::MAX))),
        };
        let (log, path) = (self.subject.open_here(home, self.unseal).await?, expand_tilde(&self.file)?);
        let Exported { turns, events } = bundle::export(&*log, &selection, self.unseal, &path, self.force)?;
        let file = path.display().to_string();
        let holds = match self.unseal {
            true => "Anyone with the file can read their words, arguments and results",
            false => "It holds facts only: no words, arguments or results",
        };
        out.print(
            || json!({ "file": file, "turn_ids": turns, "events": events, "unsealed": self.unseal }),
            || {
                let (turns, events) = (count(turns.len() as u64, "turn"), count(events as u64, "event"));
                format!(
                    "Saved {turns} ({events}) in {file}. {holds}.\nRead it with: cos audit --bundle {file}"
                )
            },
        )?;
        Ok(ExitCode::SUCCESS)
    }
}
