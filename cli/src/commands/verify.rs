use std::{
    path::{Path, PathBuf},
    process::ExitCode,
};

use anyhow::{Result, bail};
use clap::Args;
use cos_engine::ids::Hash;
use cos_gateway::wire;
use cos_proto::v1;
use cos_replay::bundle::{Bundle, Verified};
use serde_json::json;

use crate::{
    home::Home,
    session,
    show::{Out, upkeep},
};

#[derive(Args)]
pub struct Verify {
    /// A head hash that you noted earlier, which the chain must pass through
    #[arg(long, visible_alias = "head", value_name = "HASH")]
    expect: Option<Hash>,
    /// Check this bundle from `cos export`, rather than the home
    #[arg(long, value_name = "FILE", conflicts_with = "expect")]
    bundle: Option<PathBuf>,
}

impl Verify {
    pub async fn run(self, home: &Home, out: Out) -> Result<ExitCode> {
        if let Some(file) = &self.bundle {
            return verify_bundle(file, out);
        }
        home.check_has_log()?;
        let request =
            v1::VerifyRequest { expected_hash: self.expect.map(|it| it.to_string()).unwrap_or_default() };
        let verdict = session::served_or_alone(
            home,
            async |client| Ok(client.upkeep().verify(request.clone()).await?.into_inner()),
            async |_lock| Ok(wire::verdict(home.keeper()?.verify(self.expect)?)),
        )
        .await?;

        let head = verdict.head.clone().unwrap_or_default();
        let lacks_expected = self.expect.is_some() && verdict.expected_seq == 0;
        let json = || {
            json!({
                "ok": verdict.problems.is_empty() && verdict.attachment_problems.is_empty() && !lacks_expected,
                "attachment_problems": upkeep::problems_json(&verdict.attachment_problems),
                "seq": head.seq,
                "head": head.hash,
                "problems": upkeep::problems_json(&verdict.problems),
                "expected_seq": (verdict.expected_seq > 0).then_some(verdict.expected_seq),
                "archived_seq": verdict.archived_seq,
                "erasure_pending": verdict.erasure_pending,
            })
        };
        out.print(json, || describe(&verdict, &head))?;
        if let Some(first) = verdict.problems.first() {
            bail!("the log is damaged: {}. Run `cos repair`", first.text);
        }
        if let Some(first) = verdict.attachment_problems.first() {
            bail!("{}. Copy it from a backup, or `cos forget` its turn", first.text);
        }
        if lacks_expected {
            bail!(
                "the chain never had the expected hash: this is another log, or it was cut short or rewritten"
            );
        }
        Ok(ExitCode::SUCCESS)
    }
}

fn verify_bundle(file: &Path, out: Out) -> Result<ExitCode> {
    let Verified { turns, events, last, chain, .. } = Bundle::open(file)?.verify()?;
    out.print(
        || json!({ "ok": true, "turns": turns, "events": events, "seq": last, "head": chain }),
        || format!("The bundle is whole: {events} events of {turns} turns, up to event {last} at {chain}."),
    )?;
    Ok(ExitCode::SUCCESS)
}

fn describe(verdict: &v1::Verdict, head: &v1::Head) -> String {
    let mut lines: Vec<_> =
        upkeep::findings(&verdict.problems).chain(upkeep::findings(&verdict.attachment_problems)).collect();
    lines.push(match verdict.problems.is_empty() {
        true => format!("The chain is whole. Its head is {}.", upkeep::head(head)),
        false => format!("Between them, the copies give a whole chain up to {}.", upkeep::head(head)),
    });
    lines.extend(match verdict.expected_seq {
        0 => None,
        seq if seq == head.seq => Some("That is the head that you expected.".into()),
        seq => Some(format!("The head that you expected is event {seq}, and the log has grown since.")),
    });
    if verdict.problems.is_empty() && verdict.archived_seq < head.seq {
        lines.push(format!("The archive is at event {}, and has yet to catch up.", verdict.archived_seq));
    }
    if verdict.erasure_pending {
        lines.push(
            "Forgotten content has yet to be erased. The next start does that, as does `cos repair`.".into(),
        );
    }
    lines.join("\n")
}
