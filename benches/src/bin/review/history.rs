//! Months of turns in a real log: the real machines, stepped with a clock of our own.

use std::{
    collections::{HashMap, VecDeque, hash_map::Entry},
    path::Path,
    sync::Arc,
    time::Duration,
};

use anyhow::{Context as _, Result};
use cos_actors::{SystemClock, SystemEntropy};
use cos_engine::{
    broker::{self, Answer, Broker, Policy},
    conversation::Conversation,
    driver::Driver,
    endpoint::Role,
    ids::{EndpointId, Seq, Time, ToolName},
    intake::{Intake, Setting, Utterance},
    journal::Journal,
    log::{Layout, Log},
    machine::{Boot, Context, Effect, Machine, Message, Step},
    ports::{
        Clock,
        model::{Completion, ToolCall, Usage},
        tool::{Class, Outcome, Tool, ToolOutcome, Toolbox, Traits},
    },
    prompt::{self, Catalog, History, Preamble},
    redact::Redactor,
    system::{self, System},
    turn::{Command, Origin, Turn},
};
use cos_fixtures::instant::{InstantModel, InstantTool, REPLY_BYTES};
use jiff::tz::TimeZone;

const DAYS: u64 = 90;
/// The others call a tool that needs no gate.
const TURNS_PER_MESSAGE: u64 = 20;

/// Every turn is a round that calls a writing tool, the call, and a round that replies. It has the
/// server's four commits, so the pages are as small as they are in life. The last ends about now.
pub async fn write(home: &Path, events: u64) -> Result<()> {
    let span_ms = DAYS * 24 * 60 * 60 * 1000;
    let start = Time(SystemClock.now().0 - span_ms);
    let mut past = Past::begin(Log::open(&Layout::new(home), Arc::new(SystemEntropy))?, start)?;
    for nth in 0.. {
        if past.log.last().0 >= events {
            break;
        }
        past.now = past.now.max(Time(start.0 + span_ms / events * past.log.last().0));
        past.turn(nth).await?;
    }
    Ok(past.log.close()?)
}

struct Past {
    log: Log,
    now: Time,
    boot: Boot,
    policy: Policy,
    redactor: Redactor,
    catalog: Catalog,
    preamble: Preamble,
    history: History,
    drivers: Drivers,
}

#[derive(Default)]
struct Drivers {
    turns: Loaded<Turn>,
    conversations: Loaded<Conversation>,
    broker: Loaded<Broker>,
}

type Loaded<M> = HashMap<<M as Machine>::Id, Driver<M>>;

impl Past {
    fn begin(log: Log, now: Time) -> Result<Self> {
        let (policy, redactor) = (Policy::default(), Redactor::new([])?);
        let context = Context { now, boot: Boot::default(), log: log.position(), policy: &policy };
        let started = system::Event::Started { version: env!("CARGO_PKG_VERSION").into() };
        let boot = Boot { seq: Driver::<System>::once(&log, (), started, &context)?.head.seq, time: now };
        let hold = InstantTool::default().tools()[0].clone();
        let traits = Traits { class: Class::Send, idempotent: false };
        let send = Tool { name: ToolName::new("phone", "send_sms"), traits, ..hold.clone() };
        let catalog = Catalog::new([hold, send].into(), &redactor);
        let preamble = Preamble::store(&log, &catalog, &context)?;
        let (history, drivers) = Default::default();
        Ok(Self { log, now, boot, policy, redactor, catalog, preamble, history, drivers })
    }

    async fn turn(&mut self, nth: u64) -> Result<()> {
        let utterance = Utterance {
            endpoint: EndpointId::HOST,
            role: Role::Host,
            idempotency_key: nth.to_string(),
            conversation: String::new(),
            origin: Origin::Typed,
            text: "Please pencil today in, and tell me how it went.".into(),
        };
        let today = self.now.timestamp().to_zoned_datetime(TimeZone::UTC);
        let (id, submission) = self.intake().utterance(utterance, &today)?;
        let tool = if nth.is_multiple_of(TURNS_PER_MESSAGE) { "phone_send_sms" } else { "calendar_hold" };
        let submit = Effect::Send(Message::Turn(id, Command::Submit(submission)));
        let mut steps = VecDeque::from([Step { cause: None, effect: submit }]);
        while let Some(Step { cause, effect }) = steps.pop_front() {
            // The owner answers once the turn has nothing else to do.
            if matches!(effect, Effect::SendAt(..)) && !steps.is_empty() {
                steps.push_back(Step { cause, effect });
                continue;
            }
            let message = self.perform(effect, tool).await?;
            steps.extend(self.deliver(message, cause)?);
        }
        self.history.remember(&self.drivers.turns.remove(&id).context("the turn is gone")?.folded().state);
        Ok(self.log.durable(self.log.last()).await?)
    }

    async fn perform(&mut self, effect: Effect, tool: &str) -> Result<Message> {
        Ok(match effect {
            Effect::Send(message) => message,
            Effect::SendAt(_, Message::Broker(broker::Command::Expire(gate))) => {
                self.wait(Duration::from_secs(20)).await?;
                let (answer, by) = (Answer::Approve, EndpointId::HOST);
                Message::Broker(broker::Command::Answer {
                    gate,
                    reply: broker::Reply { answer, text: None, edit: None },
                    by,
                })
            }
            Effect::SendAt(_, message) => message,
            Effect::TendMeeting(_) => anyhow::bail!("this history has no meetings"),
            Effect::Summarise(_) => anyhow::bail!("this history asks for no summaries"),
            Effect::TendSchedule(_) => anyhow::bail!("this history has no schedules"),
            Effect::CheckCall(_) => anyhow::bail!("no tool here has a check"),
            Effect::PlanRound { turn, .. } => {
                let plan = prompt::plan(
                    &self.log,
                    &self.history,
                    &self.preamble,
                    &turn,
                    &InstantModel::default(),
                    &Default::default(),
                );
                Message::Turn(turn.id, Command::BeginRound { after: turn.requests, plan: Ok(plan?) })
            }
            Effect::AskModel(turn) => {
                self.wait(Duration::from_millis(900)).await?;
                let intent = turn.intent.as_ref().context("the round has not started")?;
                let prompt = &prompt::build(&self.log, &self.history, &self.preamble, &turn, intent)?;
                let setting = Setting {
                    turn: &turn,
                    model: &InstantModel::default(),
                    prompt,
                    catalog: &self.catalog,
                    policy: &self.policy,
                    objection: &|_, _| None,
                };
                let result = self.intake().completion(setting, completion(&turn, tool));
                Message::Turn(turn.id, Command::EndRound { request: turn.requests, result })
            }
            Effect::RunTool(dispatch) => {
                self.wait(Duration::from_millis(150)).await?;
                let (call, outcome) =
                    (dispatch.call, ToolOutcome::trusted(Outcome::Reported, r#"{"events":[]}"#));
                Message::Turn(
                    call.turn,
                    Command::EndCall { call: call.index, attempt: dispatch.attempt, outcome },
                )
            }
        })
    }

    /// For the world outside, which hears of nothing before it is durable.
    async fn wait(&mut self, time: Duration) -> Result<()> {
        self.now = self.now.after(time);
        Ok(self.log.durable(self.log.last()).await?)
    }

    fn deliver(&mut self, message: Message, cause: Option<Seq>) -> Result<Vec<Step>> {
        let Self { log, drivers, .. } = self;
        let context = Context { now: self.now, boot: self.boot, log: log.position(), policy: &self.policy };
        match message {
            Message::Turn(id, command) => handle(&mut drivers.turns, log, id, command, cause, &context),
            Message::Conversation(id, command) => {
                handle(&mut drivers.conversations, log, id, command, cause, &context)
            }
            Message::Meeting(..) => anyhow::bail!("this history has no meetings"),
            Message::Broker(command) => handle(&mut drivers.broker, log, (), command, cause, &context),
        }
    }

    fn intake(&self) -> Intake<'_> {
        Intake { keys: self.log.sealing().0, redactor: &self.redactor }
    }
}

/// Nothing is left over between turns, so no entity owes anything when it is loaded.
fn handle<M: Machine>(
    loaded: &mut Loaded<M>,
    log: &Log,
    id: M::Id,
    command: M::Command,
    cause: Option<Seq>,
    context: &Context,
) -> Result<Vec<Step>> {
    let driver = match loaded.entry(id.clone()) {
        Entry::Occupied(entry) => entry.into_mut(),
        Entry::Vacant(entry) => entry.insert(Driver::load(log, id)?.0),
    };
    Ok(driver.handle(log, command, cause, context)?.start.into_iter().map(|(_, step)| step).collect())
}

fn completion(turn: &Turn, tool: &str) -> Completion {
    let usage = Some(Usage { input_tokens: 2000, cached_tokens: 1800, output_tokens: 50, cost_micros: None });
    if turn.rounds.is_empty() {
        let call =
            ToolCall { id: "call_1".into(), name: tool.into(), arguments: r#"{"day":"today"}"#.into() };
        return Completion { calls: vec![call], usage, ..Completion::default() };
    }
    Completion { text: "r".repeat(REPLY_BYTES), usage, ..Completion::default() }
}
