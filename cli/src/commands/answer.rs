//! `cos approve` and `cos deny`.

use std::process::ExitCode;

use anyhow::Result;
use clap::Args;
use cos_proto::v1::{self, Answer};

use crate::{
    follow::follow,
    home::Home,
    hosting::Purpose,
    session::Session,
    show::{self, Out},
};

#[derive(Args)]
pub struct Approve {
    /// The gate, as `cos gates` lists it
    id: String,
    /// After an unknown outcome: record that it did take effect, and do not run it again
    #[arg(long)]
    happened: bool,
}

#[derive(Args)]
pub struct Deny {
    /// The gate, as `cos gates` lists it
    id: String,
    /// Tell the model why
    #[arg(long)]
    reason: Option<String>,
}

impl Approve {
    pub async fn run(self, home: &Home, out: Out) -> Result<ExitCode> {
        answer(home, out, self.id, if self.happened { Answer::Happened } else { Answer::Approve }, None).await
    }
}

impl Deny {
    pub async fn run(self, home: &Home, out: Out) -> Result<ExitCode> {
        answer(home, out, self.id, Answer::Deny, self.reason).await
    }
}

async fn answer(
    home: &Home,
    out: Out,
    gate_id: String,
    answer: Answer,
    reason: Option<String>,
) -> Result<ExitCode> {
    let request =
        v1::AnswerGateRequest { gate_id, answer: answer.into(), reason: reason.unwrap_or_default() };
    Session::run(home, Purpose::RunTurns, out, async |session| {
        let gate = session
            .persist(async |client| Ok(client.gates().answer(request.clone()).await?.into_inner()))
            .await?;
        out.print(|| show::gate::json(&gate), || format!("{}: {}.", gate.tool, show::gate::state(&gate)))?;
        // With no server, nobody else would carry the turn on.
        if out.is_interactive() || session.is_temporary() {
            let turn =
                session.persist(async |client| Ok(client.turn(&gate.turn_id, out.is_json).await?)).await?;
            if !out.is_json {
                follow(session, out, turn).await?;
            }
        }
        Ok(ExitCode::SUCCESS)
    })
    .await
}
