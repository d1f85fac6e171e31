//! Planning a round, and making its request.

use std::{cell::RefCell, rc::Rc, sync::Arc};

use cos_engine::{
    ids::{Seq, Time},
    intake::Setting,
    ports::model::{Model, ModelError, ModelFault},
    prompt,
    turn::{Command, Intent, RoundResult, Turn},
};

use super::{sleep_until, unless_panicked};
use crate::{core::Core, offer::Offer};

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
        let result = result.map_err(|error| core.intake().model_error(error));
        if let Err(error) = &result {
            tracing::warn!(turn = %turn.id, fault = %error.fault, "a request to the model failed");
        }
        core.tell::<Turn>(turn.id, Command::EndRound { request: turn.requests, result }, cause, None);
    }

    async fn choose(&self, turn: &Turn) -> Result<Intent, ModelError> {
        let core = &self.core;
        let budgets = &core.settings.policy.budgets;
        budgets.check(&core.ledger.lock(), turn, core.ports.clock.now())?;
        let paused = self.seat.borrow_mut().paused.take();
        let model = match paused {
            Some(model) => model,
            None => core.ports.models.choose(&turn.wish()).await?,
        };
        budgets.check_price(&*model)?;
        core.ports.tools.ready().await;
        let offer = core.offer(turn).map_err(cannot_prompt)?;
        let intent =
            prompt::plan(&*core.log, &core.history, &offer.preamble, turn, &*model).map_err(cannot_prompt)?;
        self.seat.borrow_mut().planned = Some((model, offer));
        Ok(intent)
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

fn cannot_prompt(cause: impl std::fmt::Display) -> ModelError {
    ModelError::new(ModelFault::Unavailable, format!("the prompt could not be built: {cause}"))
}

fn crashed() -> ModelError {
    ModelError::new(ModelFault::Broken, "the model's adapter crashed, which is a bug in cos")
}
