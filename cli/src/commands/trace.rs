use std::process::ExitCode;

use anyhow::Result;
use clap::Args;
use cos_gateway::wire;
use cos_proto::v1;
use cos_replay::{audit, source::TurnName};

use crate::{
    config::Config,
    home::Home,
    review::{Log, Subject, persist},
    show::{self, Out},
};

#[derive(Args)]
pub struct Trace {
    /// Its id or its number
    turn: TurnName,
    #[command(flatten)]
    subject: Subject,
}

impl Trace {
    pub async fn run(self, home: &Home, out: Out) -> Result<ExitCode> {
        let zone = Config::load(home)?.time_zone()?;
        let trace = persist(async || {
            Ok(match self.subject.open(home, false).await? {
                Log::Served(client) => {
                    client.audit().trace(v1::TraceRequest { turn: self.turn.to_string() }).await?.into_inner()
                }
                Log::Here(log) => wire::audit::trace(audit::trace(&*log, self.turn)?),
            })
        })
        .await?;
        out.print(|| show::trace::json(&trace), || show::trace::waterfall(&trace, &zone))?;
        Ok(ExitCode::SUCCESS)
    }
}
