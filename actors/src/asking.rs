//! Requests to a model that are no round of a turn: summaries, gists and a meeting's notes.

use std::sync::Arc;

use cos_engine::{
    policy::Bill,
    ports::model::{Completion, Model, ModelError, Prompt, Wish},
};

use crate::core::Core;

impl Core {
    /// One that the budgets can account for.
    pub async fn model_for(&self, wish: &Wish) -> Result<Arc<dyn Model>, ModelError> {
        let model = self.ports.models.choose(wish).await?;
        self.settings.policy.budgets.check_price(&*model).map(|()| model)
    }

    /// The reply's text comes without credentials.
    pub async fn ask(&self, model: &dyn Model, prompt: &Prompt) -> Result<(Completion, Bill), ModelError> {
        let reply = model.complete(prompt, &mut |_| {}).await;
        self.ports.models.note(model.name(), reply.as_ref().err());
        let mut reply = reply?;
        let bill = self.settings.policy.budgets.bill(model, prompt, &reply);
        reply.text = self.settings.redactor.redact(&reply.text).into();
        Ok((reply, bill))
    }
}
