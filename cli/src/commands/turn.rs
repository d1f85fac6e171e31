use std::process::ExitCode;

use anyhow::Result;
use clap::Args;
use cos_proto::v1::{Gate, Turn};

use crate::{
    follow::follow,
    home::Home,
    hosting::Purpose,
    session::Session,
    show::{self, Out, given},
};

#[derive(Args)]
pub struct ShowTurn {
    /// Its id or its number
    id: String,
    /// Return only once it has ended or waits for you
    #[arg(long)]
    wait: bool,
}

impl ShowTurn {
    pub async fn run(self, home: &Home, out: Out) -> Result<ExitCode> {
        let purpose = if self.wait { Purpose::RunTurns } else { Purpose::Manage };
        Session::run(home, purpose, out, async |session| {
            let turn = session.persist(async |client| Ok(client.turn(&self.id, false).await?)).await?;
            if self.wait {
                return follow(session, out, turn).await;
            }
            let gates = session.persist(async |client| show::turn::gates_of(client, &turn).await).await?;
            out.print(|| show::turn::json(&turn, &gates), || describe(&turn, &gates))?;
            Ok(ExitCode::SUCCESS)
        })
        .await
    }
}

fn describe(turn: &Turn, gates: &[Gate]) -> String {
    let model = given(&turn.model).map(|model| format!(", with {model}")).unwrap_or_default();
    let mut lines =
        vec![format!("Message {} from {}: {}{model}", turn.number, turn.endpoint, show::turn::state(turn))];
    lines.extend(turn.text.lines().map(|line| format!("> {line}")));
    lines.extend(turn.receipts.iter().map(show::turn::receipt));
    lines.extend(gates.iter().map(show::gate::with_advice));
    lines.extend(given(&turn.reply).map(Into::into));
    lines.extend(turn.attachments.iter().map(show::turn::mention));
    lines.extend(show::turn::remark(turn));
    lines.extend(turn.usage.as_ref().map(show::turn::usage));
    lines.join("\n")
}
