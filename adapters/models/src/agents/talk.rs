//! An ordinary turn: the CLI runs in an empty folder, with our tools in place of its own.

use std::{mem, sync::Arc};

use async_trait::async_trait;
use cos_engine::{
    ids::ModelName,
    limits::CALLS_PER_ROUND,
    policy::Price,
    ports::model::{Completion, Model, ModelError, Prompt, TextSink, ToolSchema},
};

use super::{
    Pick,
    pause::Paused,
    protocol::{Answer, Brief},
    run::Run,
    transcript,
    trouble::Trouble,
};

pub struct Talk {
    pick: Pick,
    /// With the tools that the run was given.
    paused: Option<(Paused, Arc<[ToolSchema]>)>,
}

impl Talk {
    pub(super) fn new(pick: Pick) -> Self {
        Self { pick, paused: None }
    }

    /// A run's tools are fixed at its start, so a round with new ones needs a new run.
    fn resume(&self, prompt: &Prompt, tools: &[ToolSchema]) -> Option<Run> {
        let (paused, given) = self.paused.as_ref()?;
        let (mut run, results) = (paused.resume()?, transcript::last_results(prompt));
        let has_the_tools = tools.iter().all(|tool| given.contains(tool)) && !tools.is_empty();
        if !has_the_tools || results.len() != run.posed.len() {
            return None;
        }
        for (ask, result) in mem::take(&mut run.posed).into_iter().zip(results) {
            run.answer(ask, Answer::Result(result));
        }
        Some(run)
    }

    async fn round(&self, prompt: &Prompt, on_text: &mut TextSink<'_>) -> Result<Completion, Trouble> {
        let Pick { installed, own_name, .. } = &self.pick;
        let tools = if prompt.parameters.may_call_tools { prompt.tools.clone() } else { Arc::default() };
        let _working = installed.working.acquire().await;
        let mut run = match self.resume(prompt, &tools) {
            Some(run) => run,
            None => installed.start(Brief {
                model: own_name.clone(),
                system: prompt.system.clone(),
                message: Some(transcript::whole(prompt)),
                tools: tools.clone(),
                ..Brief::default()
            })?,
        };
        let completion = run.round(CALLS_PER_ROUND, on_text).await?;
        let paused = (!run.is_finished()).then(|| (installed.lounge.pause(run), tools));
        let paused =
            paused.map(|paused| Arc::new(Self { pick: self.pick.clone(), paused: Some(paused) }) as _);
        Ok(Completion { paused, ..completion })
    }
}

#[async_trait]
impl Model for Talk {
    fn name(&self) -> &ModelName {
        &self.pick.name
    }

    fn context_tokens(&self) -> u32 {
        self.pick.installed.context_tokens
    }

    fn price(&self) -> Option<Price> {
        Some(Price::FREE)
    }

    async fn complete(&self, prompt: &Prompt, on_text: &mut TextSink<'_>) -> Result<Completion, ModelError> {
        self.round(prompt, on_text).await.map_err(|trouble| self.pick.installed.explain(trouble))
    }
}
