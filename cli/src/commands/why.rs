use std::process::ExitCode;

use anyhow::Result;
use clap::Args;
use cos_engine::ids::Seq;
use cos_gateway::wire;
use cos_proto::v1;
use cos_replay::audit;

use crate::{
    config::Config,
    home::Home,
    review::{Log, Subject, persist},
    show::{
        Out,
        audit::{Listed, Page},
    },
};

#[derive(Args)]
pub struct Why {
    /// The event's number, from the first column of `cos audit`
    seq: u64,
    /// Show the words, arguments and results too
    #[arg(long)]
    unseal: bool,
    #[command(flatten)]
    subject: Subject,
}

impl Why {
    pub async fn run(self, home: &Home, out: Out) -> Result<ExitCode> {
        let Self { seq, unseal, subject } = self;
        let mut page = Page::new(Config::load(home)?.time_zone()?, unseal);
        let links = persist(async || match subject.open(home, unseal).await? {
            Log::Served(client) => {
                let mut stream = client.audit().why(v1::WhyRequest { seq, unseal }).await?.into_inner();
                let mut links = Vec::new();
                while let Some(link) = stream.message().await? {
                    links.push(link);
                }
                Ok(links)
            }
            Log::Here(log) => {
                Ok(audit::why(&*log, Seq(seq), unseal)?.into_iter().map(wire::audit::link).collect())
            }
        });
        for v1::Link { part, entry } in links.await? {
            let entry = entry.unwrap_or_default();
            let json = || {
                let mut json = entry.json();
                json["part"] = part.as_str().into();
                json
            };
            out.print(json, || page.link(&entry, &part))?;
        }
        Ok(ExitCode::SUCCESS)
    }
}
