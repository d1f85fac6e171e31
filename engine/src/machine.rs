//! What every entity is: three pure functions, and the vocabulary that they speak in.

use std::fmt::Debug;

use serde::{Serialize, de::DeserializeOwned};

use crate::{
    broker::{self, Dispatch, Policy},
    conversation,
    ids::{ConversationId, EndpointId, MeetingId, Seq, Time, TurnId},
    journal::{Position, Records},
    log::LogError,
    meeting,
    policy::Inquiry,
    record::{Entity, Header, Stored},
    refusal::Refusal,
    schedule,
    turn::{self, Turn},
};

pub trait Machine: Clone + PartialEq + Debug + Serialize + DeserializeOwned + Send + Unpin + 'static {
    type Id: Clone + Eq + std::hash::Hash + Send + Unpin + 'static;
    type Command: Send + 'static;
    type Event: Stored;
    /// Names one piece of owed work. It is started when it first shows in [`Self::pending`], and
    /// abandoned when it no longer does.
    type Work: Copy + Ord + Debug + Unpin;

    /// False where the state is as large as its events, so that a snapshot would save nothing.
    const TAKES_SNAPSHOTS: bool = true;

    fn new(id: Self::Id) -> Self;

    fn entity(id: &Self::Id) -> Entity;

    /// Adds to a command what only the log knows of other entities, just before it is decided.
    fn look_up(_command: &mut Self::Command, _log: &dyn Records) -> Result<(), LogError> {
        Ok(())
    }

    fn decide(&self, command: Self::Command, context: &Context) -> Result<Decision<Self::Event>, Refusal>;

    /// Total: it copes with any event, and with content that is gone.
    fn evolve(&mut self, header: &Header, event: Self::Event);

    fn pending(&self) -> Vec<Self::Work> {
        Vec::new()
    }

    /// How to do a piece of pending work.
    fn step(&self, _work: Self::Work, _found: Found) -> Option<Step> {
        None
    }

    /// Whether a start-up has to load it. Its pending work may outlast that, if another entity asks for it.
    fn is_unfinished(&self) -> bool {
        !self.pending().is_empty()
    }
}

/// When a piece of work was found to be pending.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Found {
    /// The events just appended call for it, so nobody has begun it.
    Live,
    /// It was already owed when the entity was loaded, so it may have been cut off midway.
    AtLoad,
}

/// The work of an entity that never owes any.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum NoWork {}

/// All that deciding knows of the world.
#[derive(Debug, Clone, Copy)]
pub struct Context<'a> {
    pub now: Time,
    pub boot: Boot,
    pub log: Position,
    pub policy: &'a Policy,
}

/// One life of the process, named by the record of its start.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Boot {
    pub seq: Seq,
    pub time: Time,
}

#[derive(Debug)]
pub struct Decision<E> {
    pub events: Vec<E>,
    /// Answers to other entities. One that a crash cuts off is asked for again.
    pub replies: Vec<Message>,
    /// The record that led to this, where the entity knows better than the sender.
    pub cause: Option<Seq>,
    pub endpoint: Option<EndpointId>,
}

impl<E> Decision<E> {
    pub fn nothing() -> Self {
        Self::events([])
    }

    pub fn events(events: impl IntoIterator<Item = E>) -> Self {
        Self { events: events.into_iter().collect(), replies: Vec::new(), cause: None, endpoint: None }
    }

    pub fn reply(message: Message) -> Self {
        Self::nothing().and_reply([message])
    }

    pub fn and_reply(mut self, messages: impl IntoIterator<Item = Message>) -> Self {
        self.replies.extend(messages);
        self
    }

    pub fn because(self, cause: Seq) -> Self {
        Self { cause: Some(cause), ..self }
    }

    pub fn on_behalf_of(self, endpoint: EndpointId) -> Self {
        Self { endpoint: Some(endpoint), ..self }
    }
}

/// A hand-off to another entity. Every one is safe to repeat.
#[derive(Debug)]
pub enum Message {
    Turn(TurnId, turn::Command),
    Conversation(ConversationId, conversation::Command),
    Broker(broker::Command),
    Meeting(MeetingId, meeting::Command),
}

#[derive(Debug)]
pub struct Step {
    pub cause: Option<Seq>,
    pub effect: Effect,
}

/// What the engine wants done. Those that leave the process first wait until the log is durable.
#[derive(Debug)]
pub enum Effect {
    Send(Message),
    SendAt(Time, Message),
    /// Choose a model and what to show it, then send the turn [`turn::Command::BeginRound`].
    PlanRound {
        turn: Box<Turn>,
        not_before: Option<Time>,
    },
    /// Make the request that the turn's last round describes, and send it the result.
    AskModel(Box<Turn>),
    /// Get a permit from the broker, run the tool, and send the turn the outcome.
    RunTool(Dispatch),
    /// Make the tool's check, and send the turn the finding.
    CheckCall(Inquiry),
    /// Ask a model for a conversation's next summary, and send it the result.
    Summarise(conversation::Job),
    /// Do a meeting's job, a step at a time, for as long as it is owed.
    TendMeeting(meeting::Task),
    /// Wait until a schedule is due, or see its run through.
    TendSchedule(schedule::Task),
}

impl Effect {
    pub fn because(self, cause: Seq) -> Step {
        Step { cause: Some(cause), effect: self }
    }
}

impl Message {
    pub fn because(self, cause: Seq) -> Step {
        Effect::Send(self).because(cause)
    }
}
