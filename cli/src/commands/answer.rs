//! `cos approve`, `cos deny` and `cos answer`.

use std::{collections::BTreeSet, process::ExitCode};

use anyhow::{Result, ensure};
use clap::Args;
use cos_proto::v1::{self, Answer, AnswerGateRequest};

use crate::{
    follow::follow,
    home::Home,
    hosting::Purpose,
    session::Session,
    show::{self, Out, safe},
};

#[derive(Args)]
pub struct Approve {
    /// The gates, as `cos gates` lists them. Several are answered together
    #[arg(required = true)]
    id: Vec<String>,
    /// After an unknown outcome: record that it did take effect, and do not run it again
    #[arg(long)]
    happened: bool,
    /// Run it with this JSON object in place of the model's arguments
    #[arg(long, conflicts_with = "happened", value_parser = clap::builder::NonEmptyStringValueParser::new())]
    arguments: Option<String>,
}

#[derive(Args)]
pub struct Deny {
    /// The gates, as `cos gates` lists them. Several are answered together
    #[arg(required = true)]
    id: Vec<String>,
    /// Tell the model why
    #[arg(long)]
    reason: Option<String>,
}

#[derive(Args)]
pub struct AnswerQuestion {
    /// The gate, as `cos gates` lists it
    id: String,
    #[arg(required = true, allow_hyphen_values = true)]
    text: Vec<String>,
}

impl Approve {
    pub async fn run(self, home: &Home, out: Out) -> Result<ExitCode> {
        ensure!(self.arguments.is_none() || self.id.len() == 1, "--arguments edits one gate at a time");
        let answer = if self.happened { Answer::Happened } else { Answer::Approve }.into();
        let arguments_json = self.arguments.unwrap_or_default();
        give(home, out, self.id, AnswerGateRequest { answer, arguments_json, ..Default::default() }).await
    }
}

impl Deny {
    pub async fn run(self, home: &Home, out: Out) -> Result<ExitCode> {
        let (answer, reason) = (Answer::Deny.into(), self.reason.unwrap_or_default());
        give(home, out, self.id, AnswerGateRequest { answer, reason, ..Default::default() }).await
    }
}

impl AnswerQuestion {
    pub async fn run(self, home: &Home, out: Out) -> Result<ExitCode> {
        let (answer, text) = (Answer::Text.into(), self.text.join(" "));
        give(home, out, vec![self.id], AnswerGateRequest { answer, text, ..Default::default() }).await
    }
}

async fn give(home: &Home, out: Out, gates: Vec<String>, answer: AnswerGateRequest) -> Result<ExitCode> {
    let answers = gates.into_iter().map(|gate_id| AnswerGateRequest { gate_id, ..answer.clone() });
    let request = v1::AnswerCardRequest { answers: answers.collect() };
    Session::run(home, Purpose::RunTurns, out, async |session| {
        let card = session
            .persist(async |client| Ok(client.gates().answer_card(request.clone()).await?.into_inner()))
            .await?;
        ensure!(card.late.len() < card.gates.len(), card.late.join("; "));
        // A reader that has gone must not keep an approved call from running.
        let printed = card.gates.iter().try_for_each(|gate| {
            out.print(|| show::gate::json(gate), || format!("{}: {}.", gate.tool, show::gate::state(gate)))
        });
        card.late.iter().for_each(|late| aside!("Too late: {}.", safe::text(late)));
        session.persist(async |client| show::rule::offer_after(client, &card.gates).await).await?;

        // With no server, nobody else would carry the turns on.
        if out.is_interactive() || session.is_temporary() {
            let mut turns = Vec::new();
            for id in card.gates.iter().map(|gate| &gate.turn_id).collect::<BTreeSet<_>>() {
                let wait = !out.is_interactive();
                turns.push(session.persist(async |client| Ok(client.turn(id, wait).await?)).await?);
            }
            for turn in turns.into_iter().filter(|_| !out.is_json) {
                follow(session, out, turn).await?;
            }
        } else if !out.is_json {
            let status = session.persist(async |client| Ok(client.status().await?)).await?;
            show::status::halt(&status).inspect(|halt| aside!("{}", safe::text(halt)));
        }
        printed?;
        Ok(if card.late.is_empty() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
    })
    .await
}
