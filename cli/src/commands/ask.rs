use std::{
    io::{self, IsTerminal, Read},
    path::PathBuf,
    process::ExitCode,
};

use anyhow::{Context, Result, ensure};
use clap::Args;
use cos_engine::{limits, refusal::Refusal};
use cos_proto::v1;

use super::workspace::InWorkspace;
use crate::{
    arrivals, attach,
    follow::follow,
    home::Home,
    hosting::Purpose,
    session::{self, Access, Session},
    show::{self, Out},
};

#[derive(Args)]
pub struct Ask {
    /// What to ask; `-` reads it from standard input
    #[arg(required = io::stdin().is_terminal())]
    text: Vec<String>,
    /// A file to ask about: text, Markdown, CSV, JSON, PDF, a photo or a video. Up to five
    #[arg(long, value_name = "FILE")]
    attach: Vec<PathBuf>,
    /// An idempotency key: asking again with it gives the same turn
    #[arg(long)]
    key: Option<String>,
    #[command(flatten)]
    setting: Setting,
    /// Print the turn's id as soon as it is stored, and leave it to the server
    #[arg(long)]
    no_wait: bool,
}

/// What `ask` and `chat` have in common.
#[derive(Args, Default)]
pub struct Setting {
    /// The conversation to talk in, rather than today's
    #[arg(long)]
    pub conversation: Option<String>,
    /// quick, plan, an alias or provider/model. A model that is named is never replaced by another
    #[arg(long)]
    model: Option<String>,
    #[command(flatten)]
    pub place: InWorkspace,
}

impl Setting {
    pub fn with_model(model: Option<&str>) -> Self {
        Self { model: model.map(Into::into), ..Self::default() }
    }
}

impl Ask {
    pub async fn run(self, home: &Home, out: Out) -> Result<ExitCode> {
        let text =
            if self.text.is_empty() || self.text == ["-"] { read_input()? } else { self.text.join(" ") };
        Refusal::check_length("text", &text, limits::TURN_TEXT_BYTES)?;
        let no_server = "--no-wait needs a server to leave the turn to; start one with `cos serve`";
        if self.no_wait {
            ensure!(matches!(session::access(home).await?, Access::Served { .. }), no_server);
        }
        Session::run(home, Purpose::RunTurns, out, async |session| {
            ensure!(!(self.no_wait && session.is_temporary()), no_server);
            let attachments = attach::upload_all(session, &self.attach).await?;
            arrivals::catch_up(session, home).await?;
            let turn = submit(session, text, attachments, self.key, &self.setting).await?;
            if !self.no_wait {
                return follow(session, out, turn).await;
            }
            out.print(|| show::turn::json(&turn, &[]), || turn.turn_id.clone())?;
            Ok(ExitCode::SUCCESS)
        })
        .await
    }
}

/// There is always a key, so that a lost answer can be asked for again.
pub async fn submit(
    session: &mut Session,
    text: String,
    attachment_ids: Vec<String>,
    key: Option<String>,
    setting: &Setting,
) -> Result<v1::Turn> {
    let request = v1::SubmitRequest {
        text,
        attachment_ids,
        idempotency_key: key
            .filter(|key| !key.is_empty())
            .unwrap_or_else(|| uuid::Uuid::new_v4().to_string()),
        conversation: setting.conversation.clone().unwrap_or_default(),
        model: setting.model.clone().unwrap_or_default(),
        ..setting.place.request()
    };
    session.persist(async |client| Ok(client.turns().submit(request.clone()).await?.into_inner())).await
}

fn read_input() -> Result<String> {
    let mut bytes = Vec::new();
    io::stdin().take(limits::TURN_TEXT_BYTES as u64 + 1).read_to_end(&mut bytes)?;
    let kib = limits::TURN_TEXT_BYTES / 1024;
    ensure!(bytes.len() <= limits::TURN_TEXT_BYTES, "the text is over the limit of {kib} KiB; shorten it");
    String::from_utf8(bytes).context("standard input is not UTF-8 text")
}
