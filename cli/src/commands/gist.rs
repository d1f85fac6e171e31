use std::process::ExitCode;

use anyhow::{Result, ensure};
use clap::Args;
use cos_proto::v1::{GetGistRequest, GistState, get_gist_request::Source};
use serde_json::json;

use crate::{home::Home, hosting::Purpose, session::Session, show::Out};

#[derive(Args)]
pub struct Gist {
    /// A turn's id or message number
    #[arg(required_unless_present = "meeting", conflicts_with = "meeting")]
    turn: Option<String>,
    /// A meeting's id
    #[arg(long, value_name = "ID")]
    meeting: Option<String>,
    /// The most characters in a line, from 20 to 150. The third has at most 80
    #[arg(long, value_name = "COUNT", value_parser = clap::value_parser!(u32).range(20..=150))]
    width: Option<u32>,
}

impl Gist {
    pub async fn run(self, home: &Home, out: Out) -> Result<ExitCode> {
        let (third, width) =
            (if self.meeting.is_some() { "open" } else { "asked" }, self.width.unwrap_or_default());
        let request = GetGistRequest {
            source: self.turn.map(Source::TurnId).or(self.meeting.map(Source::MeetingId)),
            outcome_letters: width,
            so_what_letters: width,
            third_letters: width,
        };
        let gist = Session::run(home, Purpose::RunTurns, out.without_questions(), async |session| {
            session.persist(async |client| Ok(client.gists().get(request.clone()).await?)).await
        });
        let gist = gist.await?.into_inner();
        ensure!(gist.state() == GistState::Ready, "there is no gist: {}", gist.reason);
        out.print(
            || json!({ "outcome": gist.outcome, "so_what": gist.so_what, third: gist.third, "model": gist.model, "cached": gist.cached }),
            || format!("{}\n{}\n{}", gist.outcome, gist.so_what, gist.third),
        )?;
        Ok(ExitCode::SUCCESS)
    }
}
