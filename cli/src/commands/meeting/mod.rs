mod import;
mod list;
mod record;
mod recover;
mod show;

use std::process::ExitCode;

use anyhow::Result;
use clap::Subcommand;
use cos_proto::v1;

use crate::{
    home::Home,
    hosting::Purpose,
    session::Session,
    show::{Out, meeting},
};

#[derive(Subcommand)]
pub enum Meeting {
    /// Record from the microphone until Ctrl-C, then save the transcript and notes
    Record(record::Record),
    /// Make a meeting of an audio file
    Import(import::Import),
    /// List the latest meetings and dictations
    List(list::List),
    /// Print a meeting, as Markdown, text or subtitles
    Show(show::Show),
    /// Save what was never saved, and try again what failed
    Recover(recover::Recover),
    /// Give a meeting's speaker another name
    Rename { id: String, speaker: String, name: String },
}

impl Meeting {
    pub async fn run(self, home: &Home, out: Out) -> Result<ExitCode> {
        match self {
            Self::Record(record) => record.run(home, out).await,
            Self::Import(import) => import.run(home, out).await,
            Self::List(list) => list.run(home, out).await,
            Self::Show(show) => show.run(home, out).await,
            Self::Recover(recover) => recover.run(home, out).await,
            Self::Rename { id, speaker, name } => {
                rename(home, out, v1::RenameSpeakerRequest { meeting_id: id, from: speaker, to: name }).await
            }
        }
    }
}

async fn rename(home: &Home, out: Out, request: v1::RenameSpeakerRequest) -> Result<ExitCode> {
    let renamed = Session::run(home, Purpose::RunTurns, out.without_questions(), async |session| {
        session
            .persist(async |client| Ok(client.meetings().rename_speaker(request.clone()).await?.into_inner()))
            .await
    });
    let renamed = renamed.await?;
    out.print(
        || meeting::brief_json(&renamed),
        || format!("The speakers are now {}.", renamed.speakers.join(", ")),
    )?;
    Ok(meeting::remark(&renamed))
}
