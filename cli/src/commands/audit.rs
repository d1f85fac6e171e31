use std::{
    io::{self, BufWriter, Write},
    process::ExitCode,
};

use anyhow::Result;
use clap::Args;
use cos_engine::ids::Seq;
use cos_gateway::wire;
use cos_proto::v1;
use cos_replay::{LogCopy, audit};
use serde_json::json;

use crate::{
    client::Client,
    config::Config,
    home::Home,
    session::{self, Access},
    show::{Out, given, json_time, json_value, local_time},
};

#[derive(Args)]
pub struct Audit {}

impl Audit {
    pub async fn run(self, home: &Home, out: Out) -> Result<ExitCode> {
        let zone = Config::load(home)?.time_zone()?;
        let mut screen = BufWriter::new(io::stdout());
        let mut show = |entry: v1::AuditEntry| {
            let json = || {
                json!({
                    "seq": entry.seq,
                    "time": json_time(entry.time),
                    "entity": entry.entity,
                    "kind": entry.kind,
                    "cause": (entry.cause > 0).then_some(entry.cause),
                    "endpoint": given(&entry.endpoint),
                    "turn_id": given(&entry.turn_id),
                    "facts": json_value(&entry.facts_json),
                })
            };
            let words = || {
                format!(
                    "{:>6}  {}  {:24} {}",
                    entry.seq,
                    local_time(entry.time, &zone),
                    entry.kind,
                    entry.entity
                )
            };
            out.write(&mut screen, json, words)
        };
        match session::access(home).await? {
            Access::Served { address, .. } => {
                let mut entries = Client::new(home, address)?
                    .audit()
                    .read(v1::ReadAuditRequest { after: 0 })
                    .await?
                    .into_inner();
                while let Some(entry) = entries.message().await? {
                    show(entry)?;
                }
            }
            Access::Exclusive(lock) => {
                let log = LogCopy::open(&home.layout)?;
                drop(lock);
                for entry in audit::entries(&log, Seq::ZERO, log.last()) {
                    show(wire::audit_entry(entry?))?;
                }
            }
        }
        screen.flush()?;
        Ok(ExitCode::SUCCESS)
    }
}
