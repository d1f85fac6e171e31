//! Planning a round, and making its request.

use std::{cell::RefCell, rc::Rc, sync::Arc};

use cos_engine::{
    conversation::{self, Conversation},
    ids::{Seq, Time},
    intake::Setting,
    limits,
    ports::model::{Model, ModelError, ModelFault},
    prompt::{self, Background, Plan},
    turn::{Command, Fallback, RoundResult, Turn},
};

use super::{sleep_until, unless_panicked};
use crate::{
    core::{Core, Scope},
    offer::Offer,
};

/// The rounds of one turn.
#[derive(Clone)]
pub(super) struct Rounds {
    core: Arc<Core>,
    seat: Rc<RefCell<Seat>>,
}

#[derive(Default)]
struct Seat {
    planned: Option<(Arc<dyn Model>, Arc<Offer>)>,
    paused: Option<Arc<dyn Model>>,
}

impl Rounds {
    pub fn new(core: Arc<Core>) -> Self {
        Self { core, seat: Rc::default() }
    }

    pub fn holds_paused_model(&self) -> bool {
        self.seat.borrow().paused.is_some()
    }

    pub async fn plan(self, turn: Box<Turn>, not_before: Option<Time>) -> Command {
        if let Some(time) = not_before {
            sleep_until(&self.core, time).await;
        }
        let plan = unless_panicked(self.choose(&turn)).await.unwrap_or_else(|| Err(crashed()));
        Command::BeginRound {
            after: turn.requests,
            plan: plan.map_err(|error| self.core.intake().model_error(error)),
        }
    }

    pub async fn ask(self, turn: Box<Turn>, cause: Option<Seq>) {
        let core = &self.core;
        if let Err(cause) = core.log.durable(turn.seq).await {
            return core.report(&cause);
        }
        let result = unless_panicked(self.request(&turn)).await.unwrap_or_else(|| Err(crashed()));
        let mut result = result.map_err(|error| core.intake().model_error(error));
        if let Some(model) = turn.model() {
            core.ports.models.note(model, result.as_ref().err());
            if let Err(error) = &mut result {
                error.stand_in = core.ports.models.stand_in(&turn.wish(), model);
                tracing::warn!(turn = %turn.id, fault = %error.fault, "a request to the model failed");
            }
        }
        core.tell::<Turn>(turn.id, Command::EndRound { request: turn.requests, result }, cause, None);
    }

    async fn choose(&self, turn: &Turn) -> Result<Plan, ModelError> {
        let (core, id) = (&self.core, turn.accepted.as_ref().ok_or_else(crashed)?.conversation);
        let background = || {
            let summary = core.history.latest_summary(&*core.log, id).map_err(cannot_prompt)?;
            Ok::<_, ModelError>(Background { summary, recalled: core.recalls(turn).map_err(cannot_prompt)? })
        };
        let first = background()?;
        let mut plan = self.fit(turn, &first).await?;
        let Some(need) = plan.need.take() else { return Ok(plan) };
        let (is_awaited, want) =
            (need.is_awaited, conversation::Command::WantSummary { latest: first.summary, need });
        if !is_awaited {
            // A command that serves only its own turn would be gone before the summary came.
            if core.settings.scope == Scope::Everything {
                core.tell::<Conversation>(id, want, Some(turn.seq), None);
            }
            return Ok(plan);
        }
        core.command::<Conversation>(id, want).await.map_err(cannot_prompt)?;
        let settled = core.watch::<Conversation, _>(id, |it| it.state.need.is_none().then_some(()));
        tokio::time::timeout(limits::SUMMARY_WAIT, settled).await.unwrap_or(Ok(())).map_err(cannot_prompt)?;
        self.fit(turn, &background()?).await
    }

    async fn fit(&self, turn: &Turn, background: &Background) -> Result<Plan, ModelError> {
        let core = &self.core;
        let budgets = &core.settings.policy.budgets;
        budgets.check(&core.ledger.lock(), turn, core.ports.clock.now())?;
        let paused = self.seat.borrow_mut().paused.take();
        let (model, skipped) = match core.agent_for_round(turn).await?.map(|agent| agent as _).or(paused) {
            Some(model) => (model, Vec::new()),
            None => {
                let wish = turn.wish();
                let model = core.ports.models.choose(&wish).await?;
                let skipped = core.ports.models.skipped(&wish, model.name());
                (model, skipped.into_iter().map(|(from, fault)| Fallback { from, fault }).collect())
            }
        };
        budgets.check_price_in(turn, &*model)?;
        core.ports.tools.ready().await;
        let offer = core.offer(turn).map_err(cannot_prompt)?;
        let plan = prompt::plan(&*core.log, &core.history, &offer.preamble, turn, &*model, background)
            .map_err(cannot_prompt)?;
        core.note_sight(turn, &*model);
        self.seat.borrow_mut().planned = Some((model, offer));
        Ok(Plan { skipped, ..plan })
    }

    async fn request(&self, turn: &Turn) -> Result<RoundResult, ModelError> {
        let core = &self.core;
        let planned = self.seat.borrow_mut().planned.take();
        let ((model, offer), intent) = planned.zip(turn.intent.as_ref()).ok_or_else(crashed)?;
        let prompt =
            prompt::build(&*core.log, &core.history, &offer.preamble, turn, intent).map_err(cannot_prompt)?;

        let endpoint = turn.accepted.as_ref().map(|accepted| accepted.endpoint.clone());
        let pen = core.drafts.start((turn.id, turn.requests), endpoint, turn.seq);
        let mut redacting = core.settings.redactor.stream();
        let mut completion = model.complete(&prompt, &mut |text| pen.write(&redacting.push(text))).await?;
        self.seat.borrow_mut().paused = completion.paused.take();
        let objection = &|tool: &_, arguments: &_| core.objection(&offer.catalog.tools, tool, arguments);
        let setting = Setting {
            turn,
            model: &*model,
            prompt: &prompt,
            catalog: &offer.catalog,
            policy: &core.settings.policy,
            objection,
        };
        core.intake().completion(setting, completion)
    }
}

pub(super) fn cannot_prompt(cause: impl std::fmt::Display) -> ModelError {
    ModelError::new(ModelFault::Unavailable, format!("the prompt could not be built: {cause}"))
}

pub(super) fn crashed() -> ModelError {
    ModelError::new(ModelFault::Broken, "the model's adapter crashed, which is a bug in cos")
}
