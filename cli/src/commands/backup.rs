use std::{fs, path::PathBuf, process::ExitCode};

use anyhow::{Result, bail};
use clap::Args;
use cos_engine::{
    log::{At, LogError, files},
    record::Page,
};
use cos_proto::v1;
use cos_replay::keep::{Keeper, backup};
use indicatif::DecimalBytes;
use serde_json::json;
use tokio::{runtime::Handle, task::spawn_blocking};

use crate::{
    client::{self, Client},
    config::Config,
    home::Home,
    session,
    show::Out,
    signals::Signals,
};

#[derive(Args)]
pub struct Backup {
    /// The file to make. It holds the key, so keep it as safe as the home
    file: PathBuf,
    /// Replace the file if it exists, once the new one is whole
    #[arg(long)]
    force: bool,
}

impl Backup {
    pub async fn run(self, home: &Home, out: Out) -> Result<ExitCode> {
        home.check_has_log()?;
        let made = session::served_or_alone(
            home,
            async |client| {
                let pages = served_pages(client).await?;
                self.write(home, move |keeper, to| Ok(keeper.back_up_live(pages, to)?)).await
            },
            async |lock| self.write(home, move |keeper, to| Ok((keeper.back_up(to)?, lock).0)).await,
        )
        .await?;

        let json = || {
            json!({
                "file": self.file.to_string_lossy(),
                "bytes": made.bytes,
                "seq": made.head.seq.0,
                "head": made.head.hash,
                "left_out": made.left_out.iter().map(|path| path.to_string_lossy()).collect::<Vec<_>>(),
            })
        };
        out.print(json, || self.describe(&made))?;
        Ok(ExitCode::SUCCESS)
    }

    /// A partial backup holds the key too, so a signal does not leave one behind.
    async fn write(
        &self,
        home: &Home,
        work: impl FnOnce(Keeper, backup::Destination) -> Result<backup::Backup> + Send + 'static,
    ) -> Result<backup::Backup> {
        let (keeper, mut signals) = (home.keeper()?, Signals::catch()?);
        let to =
            keeper.prepare_backup(&self.file, Config::load(home)?.named_notes()?.as_deref(), self.force)?;
        let partial = to.partial().to_owned();
        tokio::select! {
            made = spawn_blocking(move || work(keeper, to)) => made?,
            () = signals.any() => {
                files::if_present(fs::remove_file(&partial)).at(&partial)?;
                bail!("stopped before the backup was known to be whole")
            }
        }
    }

    fn describe(&self, made: &backup::Backup) -> String {
        let (file, size, head) = (self.file.display(), DecimalBytes(made.bytes), made.head);
        let summary =
            format!("{file} ({size}) holds the log up to event {}, with hash {}.", head.seq, head.hash);
        let left_out = made.left_out.iter().map(|path| {
            format!("Left out, as it is not a plain file or folder in the home: {}", path.display())
        });
        let warning = "It also holds the key and the tokens: whoever has it can read everything.".into();
        [summary, warning].into_iter().chain(left_out).collect::<Vec<_>>().join("\n")
    }
}

/// It blocks, so it is for another thread to use.
async fn served_pages(client: &Client) -> Result<impl Iterator<Item = Result<Page, LogError>> + use<>> {
    let mut messages = client.upkeep().read_pages(v1::ReadPagesRequest {}).await?.into_inner();
    let runtime = Handle::current();
    let messages = std::iter::from_fn(move || runtime.block_on(messages.message()).transpose());
    let broken = |cause: String| LogError::Io { path: "the server's log".into(), cause };
    Ok(messages.flat_map(move |message| match message {
        Ok(message) => {
            message.pages.iter().map(|page| Page::decode(page).map_err(|it| broken(it.0))).collect()
        }
        Err(status) => vec![Err(broken(client::explain(&status.into())))],
    }))
}
