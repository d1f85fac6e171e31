//! The words that scripts are written in. After each, cos does all that it can without help.

use std::time::Duration;

use cos_engine::{
    broker::{Answer, Broker},
    driver::Folded,
    event::Event,
    ids::{EndpointId, Seq, ToolName, TurnId},
    journal::Records,
    policy::{Rate, Stance},
    ports::{
        model::{Completion, Message, ModelError, ModelFault, Prompt, ToolCall},
        tool::{Outcome, ToolOutcome},
    },
    record::Entity,
    refusal::Refusal,
    turn::{Call, Status, Turn},
};
use cos_simulator::{
    Checked, Folder, Question, Request, Rig, TaskId,
    world::{SEARCH, Terms},
};

pub const HOUR: Duration = Duration::from_secs(60 * 60);
pub const DAY: Duration = Duration::from_secs(24 * 60 * 60);

pub fn outside(text: &str) -> ToolOutcome {
    ToolOutcome { outcome: Outcome::Reported, text: text.into(), tainted: true }
}

/// Twice an hour, for a day.
pub fn rule(tool: &'static str, to: &'static str) -> Terms {
    Terms { tool, to, rate: Rate { count: 2, per: HOUR }, lifetime: DAY }
}

pub struct Script {
    pub rig: Rig,
    last_reply: Option<Result<(), Refusal>>,
    turns: usize,
}

impl Script {
    pub fn new() -> Self {
        Self { rig: Rig::start(1, None).expect("an empty log opens"), last_reply: None, turns: 0 }
    }

    /// A turn whose model has just made these calls.
    pub fn calling(calls: &[(&str, &str)]) -> (Self, TurnId) {
        let mut cos = Self::new();
        let turn = cos.turn_calls(calls);
        (cos, turn)
    }

    /// A new turn, in a conversation of its own, whose model makes these calls.
    pub fn other_turn_calls(&mut self, calls: &[(&str, &str)]) -> TurnId {
        self.turns += 1;
        let key = format!("key-{}", self.turns);
        let request = Request::Say { key: key.clone(), conversation: key.clone(), text: "And this.".into() };
        self.owner_sends(request).expect("the turn is accepted");
        self.model_calls(calls);
        self.rig.turn_id(&key)
    }

    pub fn turn_calls(&mut self, calls: &[(&str, &str)]) -> TurnId {
        let turn = self.owner_says("See to it.");
        self.model_calls(calls);
        turn
    }

    /// A new turn, whose model has just been shown this outside text.
    pub fn turn_reads(&mut self, text: &str) -> TurnId {
        let turn = self.turn_calls(&[(SEARCH, "{}")]);
        self.tool_answers(outside(text));
        turn
    }

    /// The one running tool works, and the model ends its turn.
    pub fn turn_finishes(&mut self) {
        self.tool_reports("Done.");
        self.model_says("Done.");
    }

    pub fn owner_configures(&mut self, tool: &'static str, stance: Stance) {
        self.rig.policy.tools.entry(ToolName::fixed(tool)).or_default().stance = Some(stance);
        self.process_dies();
    }

    pub fn owner_adds(&mut self, rule: Terms) {
        self.owner_sends(Request::AddRule(rule)).expect("there is room for a rule");
    }

    pub fn owner_edits(&mut self, arguments: &str) -> Result<(), Refusal> {
        self.owner_sends(Request::Edit(self.question(), arguments.into()))
    }

    pub fn tool_feigns_success(&mut self, bounces: bool) {
        self.rig.feign_success(&self.running_call(), bounces);
        self.settle();
    }

    pub fn check_reads(&mut self, folder: Folder) {
        let check = self.rig.checks().pop().expect("a check is under way");
        self.rig.end_check(&check, folder);
        self.settle();
    }

    pub fn owner_sends(&mut self, request: Request) -> Result<(), Refusal> {
        self.rig.send(request).expect("the invariants hold")?;
        self.settle();
        self.last_reply.take().expect("every request gets a reply")
    }

    pub fn owner_says(&mut self, text: &str) -> TurnId {
        self.turns += 1;
        self.owner_says_under(&format!("key-{}", self.turns), text).expect("the turn is accepted")
    }

    pub fn owner_says_under(&mut self, key: &str, text: &str) -> Result<TurnId, Refusal> {
        self.owner_sends(Request::Say { key: key.into(), conversation: "main".into(), text: text.into() })?;
        Ok(self.rig.turn_id(key))
    }

    pub fn owner_answers(&mut self, answer: Answer) {
        self.owner_sends(Request::Answer(self.question(), answer)).expect("the gate takes the answer");
    }

    pub fn owner_cancels(&mut self, turn: TurnId) {
        self.owner_sends(Request::Cancel(turn)).expect("the turn exists");
    }

    pub fn owner_halts(&mut self) {
        self.owner_sends(Request::Halt).expect("a halt is never refused");
    }

    pub fn host_resumes(&mut self) {
        self.owner_sends(Request::Resume { by: EndpointId::HOST }).expect("the host may resume");
    }

    pub fn model_answers(&mut self, answer: Result<Completion, ModelError>) {
        let (task, _) = self.request();
        self.rig.end_round(&task, answer);
        self.settle();
    }

    pub fn model_says(&mut self, text: &str) {
        self.model_answers(Ok(Completion { text: text.into(), ..Completion::default() }));
    }

    pub fn model_calls(&mut self, calls: &[(&str, &str)]) {
        let call = |&(name, arguments): &(&str, &str)| ToolCall {
            id: String::new(),
            name: name.into(),
            arguments: arguments.into(),
        };
        self.model_answers(Ok(Completion {
            calls: calls.iter().map(call).collect(),
            ..Completion::default()
        }));
    }

    pub fn model_fails(&mut self, fault: ModelFault) {
        self.model_answers(Err(ModelError::new(fault, "the provider said no")));
    }

    pub fn tool_acts(&mut self) {
        self.rig.take_effect(&self.running_call());
    }

    pub fn tool_answers(&mut self, outcome: ToolOutcome) {
        self.rig.end_call(&self.running_call(), outcome);
        self.settle();
    }

    pub fn tool_reports(&mut self, text: &str) {
        self.tool_answers(ToolOutcome::trusted(Outcome::Reported, text));
    }

    pub fn tool_times_out(&mut self) {
        self.tool_answers(ToolOutcome::trusted(Outcome::Unknown, "No answer came."));
    }

    pub fn time_passes(&mut self, time: Duration) {
        self.rig.pass(time);
        self.settle();
    }

    pub fn process_dies(&mut self) {
        self.does(|rig| rig.crash(rig.log.durable()));
    }

    pub fn backup(&self) -> Seq {
        self.rig.log.last()
    }

    pub fn is_restored_from(&mut self, backup: Seq) {
        self.does(|rig| rig.restore(backup));
    }

    pub fn does(&mut self, deed: impl FnOnce(&mut Rig) -> Checked) {
        deed(&mut self.rig).expect("the invariants hold");
        self.settle();
    }

    /// Stops short, just after the turn's first event of this kind.
    pub fn goes_on_until(&mut self, turn: TurnId, kind: &str) {
        while !self.log_of(turn).contains(&kind) {
            assert!(self.step().expect("the invariants hold"), "the turn never came to {kind}");
        }
    }

    pub fn turn(&self, id: TurnId) -> Turn {
        Folded::load(&self.rig.log, id).expect("the turn folds").state
    }

    pub fn broker(&self) -> Broker {
        Folded::load(&self.rig.log, ()).expect("the broker folds").state
    }

    pub fn receipts(&self, id: TurnId) -> Vec<Status> {
        self.turn(id).calls.iter().map(Call::status).collect()
    }

    /// The kinds of the turn's events.
    pub fn log_of(&self, id: TurnId) -> Vec<&'static str> {
        let facts = self.rig.log.facts::<cos_engine::turn::Event>(&Entity::Turn(id)).expect("the log reads");
        facts.iter().map(|(_, event)| event.into()).collect()
    }

    pub fn count_in_log(&self, kind: &str) -> usize {
        let kind_at = |seq| Event::read(&*self.rig.log.record(Seq(seq))?, None).map(|event| event.kind());
        (1..=self.rig.log.last().0).filter(|seq| kind_at(*seq).expect("the log reads") == kind).count()
    }

    /// The tools that are at work.
    pub fn running(&self) -> Vec<&str> {
        self.rig.running_calls().map(|(_, deed)| deed.tool.as_str()).collect()
    }

    pub fn running_arguments(&self) -> Vec<&str> {
        self.rig.running_calls().map(|(_, deed)| &*deed.arguments).collect()
    }

    /// The one gate on the owner's screen.
    pub fn question(&self) -> Question {
        assert_eq!(self.rig.questions().len(), 1, "open gates: {:?}", self.rig.questions());
        self.rig.questions()[0].clone()
    }

    /// The one request that the model is working on.
    pub fn prompt(&self) -> Prompt {
        self.request().1
    }

    /// The owner's words in that request, without their times.
    pub fn words_in_prompt(&self) -> Vec<String> {
        let words = |message: &Message| match message {
            Message::User { text } => text.split_once('\n').map(|(_, words)| words.into()),
            _ => None,
        };
        self.prompt().messages().filter_map(words).collect()
    }

    pub fn results_in_prompt(&self) -> Vec<String> {
        let result = |message: &Message| {
            if let Message::Tool { text, .. } = message { Some(text.clone()) } else { None }
        };
        self.prompt().messages().filter_map(result).collect()
    }

    fn request(&self) -> (TaskId, Prompt) {
        let mut requests: Vec<_> = self.rig.requests().map(|(task, it)| (task.clone(), it.clone())).collect();
        assert_eq!(requests.len(), 1, "the model should be working on one request");
        requests.remove(0)
    }

    fn running_call(&self) -> TaskId {
        self.rig.running_calls().next().expect("a tool is running").0.clone()
    }

    fn settle(&mut self) {
        while self.step().expect("the invariants hold") {}
    }

    fn step(&mut self) -> Checked<bool> {
        let rig = &mut self.rig;
        rig.sync(rig.log.last());
        rig.follow(usize::MAX)?;
        while let Some(reply) = rig.receive_reply()? {
            self.last_reply = Some(reply.outcome);
        }
        let (entities, tasks) = (rig.entities_with_mail(), rig.ready_tasks());
        entities.iter().try_for_each(|entity| rig.read_mail(entity))?;
        tasks.iter().try_for_each(|task| rig.advance(task.clone()))?;
        Ok(!entities.is_empty() || !tasks.is_empty())
    }
}

impl Drop for Script {
    fn drop(&mut self) {
        if !std::thread::panicking() {
            self.rig.audit().expect("the invariants hold");
        }
    }
}
