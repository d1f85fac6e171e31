use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use async_trait::async_trait;
use cos_actors::{Caller, Plan, Ports, Runtime, Scope, Settings, SystemEntropy, TurnQuery};
use cos_engine::{
    broker::{self, Broker, Halt, Permit, Policy},
    driver::{Driver, Folded},
    endpoint::Token,
    ids::{Epoch, ModelName, ScheduleId, Time, ToolName},
    journal::Journal,
    log::{Layout, Log},
    machine::{Boot, Context},
    ports::{
        Clock,
        model::{
            Completion, Message, Model, ModelError, ModelFault, ModelStatus, Models, Prompt, TextSink,
            ToolCall, Usage, Wish,
        },
        tool::{Class, Outcome, Prominence, Tool, ToolOutcome, Toolbox, Traits},
    },
    redact::Redactor,
    schedule::{Brief, Run, Schedule},
    system::{self, Recovery, System},
    turn::Turn,
};
use jiff::{Timestamp, tz::TimeZone};
use parking_lot::Mutex;
use tempfile::TempDir;

const TOKEN: &str = "the host's token";
const PATIENCE: Duration = Duration::from_secs(60);

pub struct Rig {
    pub world: Arc<World>,
    pub policy: Policy,
    pub scope: Scope,
    pub zone: TimeZone,
    pub brief: Option<Brief>,
    home: TempDir,
}

/// The clock, the model and the tools.
pub struct World {
    now: Mutex<Time>,
    name: ModelName,
    tools: Arc<[Tool]>,
    pub fault: Mutex<Option<ModelFault>>,
    pub prompts: Mutex<Vec<Prompt>>,
    pub calls: Mutex<Vec<String>>,
}

/// One life of the server, as its host.
pub struct Life {
    pub runtime: Runtime,
    pub host: Caller,
    world: Arc<World>,
}

/// A time in New York, or one with an offset.
pub fn at(text: &str) -> Time {
    let local = || TimeZone::get("America/New_York").unwrap().to_timestamp(text.parse().unwrap()).unwrap();
    text.parse::<Timestamp>().unwrap_or_else(|_| local()).into()
}

impl Rig {
    pub fn at(time: &str) -> Self {
        let tool = |(name, class)| Tool {
            name: ToolName::fixed(name),
            description: String::new(),
            parameters: "{}".into(),
            traits: Traits { class, idempotent: false },
            prominence: Prominence::Added,
        };
        let world = World {
            now: at(time).into(),
            name: "test/model".into(),
            tools: [("calendar.list", Class::Read), ("tasks.list", Class::Read), ("phone.send", Class::Send)]
                .map(tool)
                .into(),
            fault: None.into(),
            prompts: Mutex::default(),
            calls: Mutex::default(),
        };
        let (zone, home) = (TimeZone::get("America/New_York").unwrap(), tempfile::tempdir().unwrap());
        Self {
            world: world.into(),
            policy: Policy::default(),
            scope: Scope::Everything,
            zone,
            brief: None,
            home,
        }
    }

    /// Starts the server, and kills it after `work`, in the middle of whatever it is doing.
    pub fn life<T>(&self, work: impl AsyncFnOnce(&Life) -> T) -> T {
        let (log, world) = (Arc::new(self.open()), self.world.clone());
        let ports = Ports {
            memory: None,
            clock: world.clone(),
            models: Arc::new(Choice(world.clone())),
            tools: world.clone(),
            meetings: None,
            media: None,
            agents: None,
            days: Default::default(),
        };
        let settings = Settings {
            scope: self.scope,
            policy: self.policy.clone(),
            redactor: Redactor::new([]).unwrap(),
            time_zone: self.zone.clone(),
            host_token: Token::hash(TOKEN),
            local_may_answer: false,
            brief: self.brief.clone(),
        };
        let result = actix::System::new().block_on(async {
            let runtime = Runtime::start(log.clone(), ports, settings).await.unwrap();
            work(&Life { host: runtime.authenticate(TOKEN).unwrap(), runtime, world }).await
        });
        log.close().unwrap();
        while Arc::strong_count(&log) > 1 {
            std::thread::yield_now();
        }
        result
    }

    pub fn set_clock(&self, time: Time) {
        *self.world.now.lock() = time;
    }

    /// What a restore leaves in the log.
    pub fn restore(&self) {
        let log = self.open();
        let context = Context {
            now: self.world.now(),
            boot: Boot::default(),
            log: log.position(),
            policy: &self.policy,
        };
        let recovered = system::Event::Recovered { epoch: Epoch([1; 4]), by: Recovery::Restore };
        Driver::<System>::once(&log, (), recovered, &context).unwrap();
        Driver::<Broker>::once(&log, (), broker::Command::Halt(Halt::Recovery), &context).unwrap();
        log.close().unwrap();
    }

    fn open(&self) -> Log {
        Log::open(&Layout::new(self.home.path()), Arc::new(SystemEntropy)).unwrap()
    }
}

impl Life {
    /// As after a sleep: the clock has moved, and the timers have run for only a minute.
    pub async fn wake_at(&self, time: Time) {
        *self.world.now.lock() = time;
        tokio::time::pause();
        tokio::time::advance(Duration::from_secs(61)).await;
        tokio::time::resume();
    }

    /// Wakes at that time, and lets all that follows from it happen.
    pub async fn reach(&self, time: &str) {
        self.wake_at(at(time)).await;
        self.settle().await;
    }

    /// Until the actors, which share this thread, have nothing more to append.
    pub async fn settle(&self) {
        let (log, deadline) = (self.runtime.log(), Instant::now() + PATIENCE);
        loop {
            let last = log.last();
            log.durable(last).await.unwrap();
            for _ in 0..50 {
                tokio::task::yield_now().await;
            }
            let turns = self.turns().await;
            if log.last() == last && turns.iter().all(Turn::is_at_rest) {
                return;
            }
            assert!(Instant::now() < deadline, "it never settles");
        }
    }

    pub async fn job(&self, cron: &str, request: &str) -> ScheduleId {
        let plan = Plan::Job { request: request.into(), cron: cron.into(), catch_up: None, id: None };
        self.runtime.plan(&self.host, plan, String::new()).await.unwrap().id
    }

    pub async fn remind(&self, when: &str, text: &str) -> ScheduleId {
        let plan = Plan::Reminder { text: text.into(), when: when.into() };
        self.runtime.plan(&self.host, plan, String::new()).await.unwrap().id
    }

    pub fn schedule(&self, id: ScheduleId) -> Schedule {
        Folded::load(&**self.runtime.log(), id).unwrap().state
    }

    /// Each in a few words, oldest first.
    pub fn runs(&self, id: ScheduleId) -> Vec<String> {
        let words = |run: &Run| match run {
            Run::Fired { due: Some(due), .. } => format!("ran {}", due.slot),
            Run::Fired { due: None, .. } => "ran by hand".into(),
            Run::Skipped { first, last, count } => {
                format!("skipped {count}: {} to {}", first.slot, last.slot)
            }
        };
        self.schedule(id).runs.iter().map(words).collect()
    }

    /// Oldest first.
    pub async fn turns(&self) -> Vec<Turn> {
        let query = TurnQuery { limit: Some(usize::MAX), ..TurnQuery::default() };
        self.runtime.turns(&self.host, query).await.unwrap().turns.into_iter().rev().collect()
    }

    pub async fn replies(&self) -> Vec<String> {
        self.turns().await.iter().map(|turn| turn.last_word().unwrap_or_default()).collect()
    }
}

impl Clock for World {
    fn now(&self) -> Time {
        *self.now.lock()
    }
}

struct Choice(Arc<World>);

#[async_trait]
impl Models for Choice {
    async fn choose(&self, _: &Wish) -> Result<Arc<dyn Model>, ModelError> {
        Ok(self.0.clone())
    }

    fn status(&self) -> ModelStatus {
        ModelStatus::default()
    }
}

/// Each line `call NAME ARGUMENTS` of the request is a call, one a round. It then says "Done."
#[async_trait]
impl Model for World {
    fn name(&self) -> &ModelName {
        &self.name
    }

    fn context_tokens(&self) -> u32 {
        32_768
    }

    async fn complete(&self, prompt: &Prompt, _: &mut TextSink<'_>) -> Result<Completion, ModelError> {
        self.prompts.lock().push(prompt.clone());
        if let Some(fault) = *self.fault.lock() {
            return Err(ModelError::new(fault, "the provider said no"));
        }
        let turn = prompt.turns.last().unwrap();
        let Message::User { text } = &turn[0] else { panic!("no request") };
        let mut calls = text.lines().filter_map(|line| line.strip_prefix("call ")?.split_once(' '));
        let call = calls.nth(turn.iter().filter(|it| matches!(it, Message::Tool { .. })).count());
        let call = call.map(|(name, arguments)| ToolCall {
            id: String::new(),
            name: name.into(),
            arguments: arguments.into(),
        });
        let (text, usage) =
            (if call.is_none() { "Done." } else { "" }, Usage { input_tokens: 1000, ..Usage::default() });
        Ok(Completion {
            text: text.into(),
            calls: call.into_iter().collect(),
            usage: Some(usage),
            ..Completion::default()
        })
    }
}

#[async_trait]
impl Toolbox for World {
    async fn ready(&self) {}

    fn tools(&self) -> Arc<[Tool]> {
        self.tools.clone()
    }

    async fn run(&self, permit: Permit) -> ToolOutcome {
        self.calls.lock().push(format!("{} {}", permit.tool(), permit.arguments()));
        match permit.tool().as_str() {
            "calendar.list" => {
                ToolOutcome { outcome: Outcome::Reported, text: "- 15:00 Pricing".into(), tainted: true }
            }
            "tasks.list" if permit.arguments().contains("waiting") => {
                ToolOutcome::trusted(Outcome::Failed, "The disk is gone.")
            }
            _ => ToolOutcome::trusted(Outcome::Reported, "- [ ] Send the quote"),
        }
    }

    fn problems(&self) -> Vec<String> {
        Vec::new()
    }

    async fn shut_down(&self) {}
}
