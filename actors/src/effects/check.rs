//! Looking for evidence of a call. It only reads, so it is safe to begin again after a restart.

use std::sync::Arc;

use cos_engine::{
    broker::Broker,
    ids::Seq,
    limits,
    log::LogError,
    policy::{Finding, Inquiry},
    ports::tool::Outcome,
    turn::{Command, Turn},
};

use super::tool;
use crate::core::Core;

pub(super) async fn run(core: Arc<Core>, inquiry: Inquiry, cause: Option<Seq>) {
    match search(&core, &inquiry).await {
        Ok((finding, evidence)) => {
            let command =
                Command::EndCheck { call: inquiry.call.index, runs: inquiry.runs, finding, evidence };
            core.tell::<Turn>(inquiry.call.turn, command, cause, None);
        }
        Err(cause) => core.report(&cause),
    }
}

async fn search(core: &Arc<Core>, inquiry: &Inquiry) -> Result<(Finding, Option<String>), LogError> {
    core.log.durable(core.log.last()).await?;
    let mut finding = Finding::Unchecked;
    for delay in limits::CHECK_DELAYS {
        tokio::time::sleep(delay).await;
        match look(core, inquiry).await? {
            None => break,
            Some((Finding::Unchecked, _)) => {}
            Some((Finding::NotFound, _)) => finding = Finding::NotFound,
            Some(evidence) => return Ok(evidence),
        }
    }
    Ok((finding, None))
}

/// Nothing if the check may not be made.
async fn look(core: &Arc<Core>, inquiry: &Inquiry) -> Result<Option<(Finding, Option<String>)>, LogError> {
    let Some(check) = core.settings.policy.check(&inquiry.tool) else { return Ok(None) };
    core.ports.tools.reach(&check.tool).await;
    let class =
        core.ports.tools.tools().iter().find(|tool| tool.name == check.tool).map(|it| it.traits.class);
    let (asker, asked) = (core.clone(), inquiry.clone());
    let permit = core.watch::<Broker, _>((), move |broker| {
        Some(class.and_then(|class| broker.state.permit_check(&asked, class, &asker.settings.policy)))
    });
    let Some(permit) = permit.await? else { return Ok(None) };
    let answer = tool::dispatch(core, permit).await;
    Ok(Some(match answer.outcome {
        Outcome::Reported | Outcome::Confirmed => {
            check.judge(inquiry, &answer.text, &core.settings.time_zone)
        }
        Outcome::Failed | Outcome::Unknown => (Finding::Unchecked, None),
    }))
}
