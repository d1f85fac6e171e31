//! A model that pauses for its tools, as an agent CLI does, is the one that goes on.

use std::sync::Arc;

use async_trait::async_trait;
use cos_actors::{Ports, Runtime, Scope, Settings, Submit, SystemClock, SystemEntropy};
use cos_engine::{
    broker::Policy,
    endpoint::Token,
    ids::ModelName,
    log::{Layout, Log},
    ports::model::{Completion, Message, Model, ModelError, ModelStatus, Models, Prompt, TextSink, Wish},
    redact::Redactor,
    turn::State,
};
use cos_fixtures::instant::{InstantModel, InstantTool};
use parking_lot::Mutex;

/// Calls the tool and then replies, pausing in between.
#[derive(Clone, Default)]
struct Agent {
    is_paused: bool,
    brain: InstantModel,
    /// For each round: whether a paused agent got it, and whether its prompt ended in a result.
    rounds: Arc<Mutex<Vec<(bool, bool)>>>,
}

#[async_trait]
impl Models for Agent {
    async fn choose(&self, _: &Wish) -> Result<Arc<dyn Model>, ModelError> {
        Ok(Arc::new(self.clone()))
    }

    fn status(&self) -> ModelStatus {
        self.brain.status()
    }
}

#[async_trait]
impl Model for Agent {
    fn name(&self) -> &ModelName {
        self.brain.name()
    }

    fn context_tokens(&self) -> u32 {
        self.brain.context_tokens()
    }

    async fn complete(&self, prompt: &Prompt, on_text: &mut TextSink<'_>) -> Result<Completion, ModelError> {
        let ends_in_result = matches!(prompt.messages().next_back(), Some(Message::Tool { .. }));
        self.rounds.lock().push((self.is_paused, ends_in_result));
        let mut completion = self.brain.complete(prompt, on_text).await?;
        if !completion.calls.is_empty() {
            completion.paused = Some(Arc::new(Self { is_paused: true, ..self.clone() }));
        }
        Ok(completion)
    }
}

#[test]
fn the_paused_model_gets_the_next_round_of_its_turn_and_no_other() {
    let (home, agent) = (tempfile::tempdir().unwrap(), Agent::default());
    let log = Arc::new(Log::open(&Layout::new(home.path()), Arc::new(SystemEntropy)).unwrap());
    let ports = Ports {
        agents: None,
        media: None,
        memory: None,
        meetings: None,
        days: Default::default(),
        clock: Arc::new(SystemClock),
        models: Arc::new(agent.clone()),
        tools: Arc::new(InstantTool::default()),
    };
    let settings = Settings {
        scope: Scope::Everything,
        policy: Policy::default(),
        redactor: Redactor::new([]).unwrap(),
        time_zone: jiff::tz::TimeZone::UTC,
        host_token: Token::hash("unused"),
        local_may_answer: false,
        brief: None,
    };
    let submit = Submit { text: "Hold today.".into(), wait: true, ..Submit::default() };

    actix::System::new().block_on(async {
        let runtime = Runtime::start(log.clone(), ports, settings).await.unwrap();
        for _ in 0..2 {
            let turn = runtime.submit(&runtime.local_caller(), submit.clone()).await.unwrap();
            assert_eq!(turn.state(), State::Completed);
        }
    });
    log.close().unwrap();
    assert_eq!(*agent.rounds.lock(), [(false, false), (true, true)].repeat(2));
}
