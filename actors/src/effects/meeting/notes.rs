//! Asks the model for a meeting's notes, under the day's budgets. It is offered no tools.

use std::time::Instant;

use cos_engine::{
    limits,
    meeting::{
        Answer, Asked, Begun, Command, Job,
        notes::{Request, Source},
    },
    policy::Day,
    ports::model::{Model, ModelError, ModelFault, StandIn, Tier, Wish},
};

use super::{Chore, Stop};

impl Chore {
    pub(super) async fn take_notes(&self) -> Result<(), Stop> {
        let (mut overflows, mut misses, mut wish) = (0, 0, Wish::unattended(Tier::Quick));
        loop {
            let found = self.look(|it| {
                let failures = it.troubles.get(&Job::TakeNotes).map_or(0, |trouble| trouble.count);
                Some((it.begun.clone()?, failures, it.is_owed(Job::TakeNotes).then(|| Source::of(it))?))
            });
            let (begun, failures, source) = found.await?;
            let model = self.choose(&begun, &wish).await.map_err(|error| stop(error, failures))?;
            let (request, may_shrink) =
                (source.request(model.context_tokens(), overflows), overflows < limits::NOTES_OVERFLOWS);
            let (asked, answer, is_truncated) = match self.ask(&*model, &request).await {
                Err(error) if error.fault == ModelFault::ContextOverflow && may_shrink => {
                    overflows += 1;
                    continue;
                }
                Err(_)
                    if self.core.ports.models.stand_in(&wish, model.name()) == StandIn::Ready
                        && wish.passed_over.len() < limits::FALLBACKS_PER_TURN =>
                {
                    wish.passed_over.push(model.name().clone());
                    continue;
                }
                asked => asked.map_err(|error| stop(error, failures))?,
            };
            match answer {
                Some(_) => misses = 0,
                None if is_truncated && may_shrink => overflows += 1,
                None => misses += 1,
            }
            self.report(Command::Noted { at: source.progress, asked, answer }).await?;
            if misses == limits::NOTES_MISSES {
                return Err(Stop::for_good(format!(
                    "{} did not reply with notes; a larger model will",
                    model.name()
                )));
            }
        }
    }

    async fn choose(&self, begun: &Begun, wish: &Wish) -> Result<std::sync::Arc<dyn Model>, ModelError> {
        let (core, budgets) = (&self.core, &self.core.settings.policy.budgets);
        let today = Day::of(core.ports.clock.now(), begun.utc_offset_minutes);
        budgets.check_day(&core.ledger.lock(), &begun.endpoint, today)?;
        core.model_for(wish).await
    }

    /// The last part says whether the output limit cut the reply short.
    async fn ask(
        &self,
        model: &dyn Model,
        request: &Request<'_>,
    ) -> Result<(Asked, Option<Answer>, bool), ModelError> {
        let began = Instant::now();
        let (reply, bill) = self.core.ask(model, &request.prompt).await?;
        let asked = Asked {
            model: model.name().clone(),
            usage: bill.reported,
            spend: bill.counted.into(),
            took_ms: u32::try_from(began.elapsed().as_millis()).unwrap_or(u32::MAX),
        };
        let answer = request.read(&reply.text).filter(|_| !reply.truncated);
        Ok((asked, answer, reply.truncated))
    }
}

fn stop(error: ModelError, failures: u32) -> Stop {
    Stop::Failed {
        cause: error.message,
        is_lasting: !error.fault.may_pass() || failures + 1 >= limits::NOTES_ATTEMPTS,
    }
}
