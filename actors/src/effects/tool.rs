//! Running one call: its intent is on disk first, and the broker has the last word.

use std::sync::Arc;

use cos_engine::{
    attachment::READ_TOOL,
    broker::{Broker, Dispatch, Permit},
    ids::Seq,
    journal::Journal,
    lane::DELEGATE_TOOL,
    log::LogError,
    ports::tool::{Outcome, ToolOutcome},
    turn::{Command, Turn},
    workspace,
};
use tokio::task::spawn_blocking;

use super::{attached, delegate, own_tools, unless_panicked};
use crate::{core::Core, mail::Chain};

/// Redacting more than this would keep the other actors waiting.
const INLINE_RESULT_BYTES: usize = 32 << 10;

pub(super) async fn run(core: Arc<Core>, dispatch: Dispatch, started: Option<Seq>) {
    let (id, attempt) = (dispatch.call, dispatch.attempt);
    let command = match outcome(&core, dispatch, started.unwrap_or_else(|| core.log.last())).await {
        Ok(Some(command)) => command,
        Ok(None) => Command::Withhold { call: id.index, attempt },
        Err(cause) => return core.report(&cause),
    };
    let (chain, stored) = Chain::new();
    core.tell::<Turn>(id.turn, command, started, Some(chain));
    // A drain waits for this task, and so for the outcome to be in the log. The actor reports a failure.
    stored.await.unwrap_or_default();
}

/// What to tell the turn. Nothing if the call was not dispatched.
async fn outcome(core: &Arc<Core>, dispatch: Dispatch, started: Seq) -> Result<Option<Command>, LogError> {
    let (call, attempt) = (dispatch.call.index, dispatch.attempt);
    let ended = |outcome| Ok(Some(Command::EndCall { call, attempt, outcome }));
    core.log.durable(started).await?;
    let tools = &core.ports.tools;
    if core.draining.run_until_cancelled(tools.reach(&dispatch.action.tool)).await.is_none() {
        return Ok(None);
    }
    let action = &dispatch.action;
    if tools.tools().iter().any(|tool| tool.name == action.tool && tool.traits != action.traits) {
        let text = "The tool's class was changed after this call was made, so it did not run. Make it again.";
        return ended(ToolOutcome::trusted(Outcome::Failed, text));
    }

    let asker = core.clone();
    let permit = core
        .watch::<Broker, _>((), move |broker| {
            Some(broker.state.permit(
                &dispatch,
                &asker.settings.policy,
                asker.log.sealing().0,
                asker.ports.clock.now(),
            ))
        })
        .await?;
    // With no log to take the outcome, or no time to wait for it, it is better not to act.
    let Some(permit) = permit.filter(|_| !core.draining.is_cancelled() && core.log.stopped().is_none())
    else {
        return Ok(None);
    };
    if *permit.tool() == DELEGATE_TOOL {
        return Ok(Some(delegate::command(core, &permit, attempt)));
    }
    ended(self::dispatch(core, permit).await)
}

/// Runs a tool, and makes its outcome fit to store.
pub(super) async fn dispatch(core: &Arc<Core>, permit: Permit) -> ToolOutcome {
    if *permit.tool() == READ_TOOL {
        return attached::read(core, &permit).await;
    }
    if let Some(outcome) = own_tools::run(core, &permit).await {
        return outcome;
    }
    let crashed =
        || ToolOutcome::trusted(Outcome::Unknown, "The tool's adapter crashed, which is a bug in cos.");
    let (tools, call) = (&core.ports.tools, permit.call());
    // An MCP server may have that name, where no workspace is configured.
    let outcome = match workspace::includes(permit.tool())
        && !tools.tools().iter().any(|it| it.name == *permit.tool())
    {
        true => unless_panicked(core.run_in_workspace(permit)).await,
        false => unless_panicked(tools.run(permit)).await,
    };
    let mut outcome = outcome.unwrap_or_else(crashed);
    attached::keep_pictures(core, call, &mut outcome).await;
    if outcome.text.len() <= INLINE_RESULT_BYTES {
        return core.intake().tool_outcome(outcome);
    }
    let core = core.clone();
    spawn_blocking(move || core.intake().tool_outcome(outcome)).await.unwrap_or_else(|_| crashed())
}
