use std::{path::PathBuf, process::ExitCode};

use anyhow::{Result, ensure};
use clap::Args;
use cos_engine::log::{At, files};
use jiff::Timestamp;

use super::chat::Chat;
use crate::{config::Config, first_run, home::Home, sample, show::Out};

const WELCOME: &str = "This is a made-up owner's home, with your models. Its phone and mailbox are props that send nothing. Try:
  What did we decide about pricing?
  What is waiting on me?
  Prepare me for my 3 o'clock.
  Remind me on Friday to chase the quote.
  Text Dana Whitfield that I am running late.";

#[derive(Args)]
pub struct Sample {
    /// Make it in this new folder and keep it, to use as COS_HOME. Otherwise it is deleted afterwards
    folder: Option<PathBuf>,
}

impl Sample {
    pub async fn run(self, home: &Home, out: Out) -> Result<ExitCode> {
        if out.is_interactive() {
            first_run::offer_models(home).await?;
        }
        let (config, scratch) =
            (Config::load(home)?, tempfile::Builder::new().prefix("cos-sample-").tempdir()?);
        let folder = self.folder.as_deref().unwrap_or(scratch.path());
        let is_empty =
            files::if_present(folder.read_dir()).at(folder)?.is_none_or(|mut it| it.next().is_none());
        ensure!(is_empty, "{} is not empty; name a new folder", folder.display());
        let today = Timestamp::now().to_zoned_datetime(config.time_zone()?).date();
        let sample = sample::lay_out(folder, &config, today, &Default::default())?;
        aside!("{WELCOME}\nFor other commands, set COS_HOME={}\n", sample.root().display());
        Chat::default().run(&sample, out).await
    }
}
