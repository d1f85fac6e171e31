use std::process::ExitCode;

use anyhow::Result;
use clap::Args;
use cos_proto::v1::{self, TurnState};

use crate::{
    client::Client,
    home::Home,
    session::Session,
    show::{self, Out},
};

#[derive(Args)]
pub struct Cancel {
    /// Its id or its number
    turn: String,
}

impl Cancel {
    pub async fn run(self, home: &Home, out: Out) -> Result<ExitCode> {
        let request = v1::CancelTurnRequest { turn_id: self.turn };
        let cancel = async |client: &Client| Ok(client.turns().cancel(request.clone()).await?.into_inner());
        let turn = Session::manage(home, out, cancel).await?;
        out.print(|| show::turn::json(&turn, &[]), || describe(&turn))?;
        Ok(ExitCode::SUCCESS)
    }
}

fn describe(turn: &v1::Turn) -> String {
    let outcome = match turn.state() {
        TurnState::Cancelled => "The turn is cancelled.".into(),
        _ => format!("The turn had already {}.", show::turn::state(turn)),
    };
    turn.receipts.iter().map(show::turn::receipt).chain([outcome]).collect::<Vec<_>>().join("\n")
}
