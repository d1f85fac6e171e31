//! Asks a model for a conversation's next summary, under the day's budgets.

use std::sync::Arc;

use cos_engine::{
    conversation::{Command, Conversation, Job, Written},
    driver::Folded,
    limits,
    policy::Day,
    ports::model::{ModelError, ModelFault, Wanted, Wish},
    prompt::{Summarising, Window},
    system::System,
    turn::Turn,
};

use super::{
    round::{cannot_prompt, crashed},
    unless_panicked,
};
use crate::core::Core;

pub(super) async fn run(core: Arc<Core>, job: Job) {
    let result = unless_panicked(write(&core, &job)).await.unwrap_or_else(|| Err(crashed()));
    let result = result.map_err(|error| error.fault);
    if let Err(fault) = result {
        tracing::warn!(conversation = %job.conversation, %fault, "a summary could not be written");
    }
    core.tell::<Conversation>(
        job.conversation,
        Command::EndSummary { latest: job.latest, result },
        None,
        None,
    );
}

async fn write(core: &Core, job: &Job) -> Result<Written, ModelError> {
    let (log, budgets) = (&*core.log, &core.settings.policy.budgets);
    log.durable(log.last()).await.map_err(cannot_prompt)?;
    let turn = Folded::<Turn>::load(log, job.need.turn).map_err(cannot_prompt)?.state;
    let accepted = turn.accepted.as_ref().ok_or_else(crashed)?;
    let (endpoint, day) =
        (accepted.endpoint.clone(), Day::of(core.ports.clock.now(), accepted.utc_offset_minutes));
    budgets.check_day(&core.ledger.lock(), &endpoint, day)?;
    let wish = Wish { wanted: Wanted::Named(job.need.model.clone()), is_unattended: true, ..Wish::default() };
    let model = core.model_for(&wish).await?;

    let (mut overflows, began) = (0, core.ports.clock.now());
    let (Summarising { turns, tainted, .. }, (reply, bill)) = loop {
        let window = Window::of(&*model, overflows);
        let asked = Summarising::of(log, &core.history, job, &turn, window).map_err(cannot_prompt)?;
        let reply = core.ask(&*model, &asked.prompt).await;
        overflows += 1;
        match reply {
            Err(error)
                if error.fault == ModelFault::ContextOverflow && overflows < limits::ATTEMPTS_PER_ROUND => {}
            reply => break (asked, reply?),
        }
    };
    // It would outlive the erasure of a turn that was forgotten while the model wrote.
    if !Folded::<System>::load(log, ()).map_err(cannot_prompt)?.state.unerased.is_empty() {
        return Err(ModelError::new(ModelFault::Interrupted, "something is being forgotten"));
    }
    // Half a summary would take the place of a whole one.
    let text = if reply.truncated { String::new() } else { reply.text.trim().into() };
    let took_ms = u32::try_from(core.ports.clock.now().since(began).as_millis()).unwrap_or(u32::MAX);
    Ok(Written {
        turns,
        text,
        tainted,
        usage: bill.reported,
        spend: bill.counted.into(),
        took_ms,
        endpoint,
        day,
    })
}
