//! A turn: one request, its model rounds and tool calls, and its reply.

mod call;
mod calling;
mod decide;
mod delegation;
mod event;
mod evolve;
mod family;
mod pending;
mod relay;
mod scheduled;
mod setback;
mod words;

use std::sync::Arc;

use serde::{Deserialize, Serialize};

pub use self::{
    call::{Call, Stage, Status},
    calling::Ruling,
    decide::{Command, RoundResult, Submission},
    delegation::{Commission, Deed, DeedWords, Delegation, Mandate, Standing},
    event::{
        Detail, Ending, Event, Flag, Flaw, Frame, Intent, Origin, Output, Place, Proposal, Recall, Request,
    },
    family::Kin,
    pending::Work,
    relay::{BareAnswer, Relay},
    scheduled::{Coverage, Opening, Scheduled, Section, Sight},
    setback::{Fallback, Setbacks},
};
use crate::{
    alias::{Preferences, Tag},
    attachment::Attachment,
    ids::{CallId, ConversationId, Digest, EndpointId, GateId, MessageNumber, ModelName, Seq, Time, TurnId},
    keys::leading,
    limits,
    machine::{Context, Decision, Found, Machine, Step},
    ports::model::{ToolCall, Usage, Wanted},
    record::{Entity, Header},
    refusal::Refusal,
    view::News,
    workspace::Visit,
};

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Turn {
    pub id: TurnId,
    /// Absent for an id that no turn has.
    pub accepted: Option<Accepted>,
    pub tag: Option<Tag>,
    /// Absent without a tag, and once forgotten.
    pub preferences: Option<Arc<Preferences>>,
    /// Absent leaves the model to the routing.
    pub wanted: Option<Wanted>,
    pub visit: Option<Visit>,
    /// With the record that admitted it, which is the cut-off of its history.
    pub place: Option<(Place, Seq)>,
    pub rounds: Vec<Round>,
    pub calls: Vec<Call>,
    /// The latest request to a model, and how many there have been.
    pub intent: Option<Intent>,
    pub requests: u32,
    pub request: RequestStage,
    pub asked_at: Time,
    pub frame: Frame,
    pub setbacks: Setbacks,
    pub fallbacks: Vec<Fallback>,
    pub skipped: Vec<Fallback>,
    pub tainted: bool,
    /// It waits for a resume: because of a halt, or because it is parked.
    pub is_held: bool,
    pub is_parked: bool,
    pub recoveries: u16,
    pub cancelled_by: Option<EndpointId>,
    pub ended: Option<Ended>,
    pub label: Option<EndpointId>,
    pub news: Vec<News>,
    /// With the reply, which no model wrote.
    pub relay: Option<Box<(Relay, String)>>,
    /// Present if it is a lane's.
    pub mandate: Option<Box<Mandate>>,
    /// Those of its request, and the pictures that its tools gave. Empty once forgotten.
    pub attachments: Vec<Attachment>,
    pub visuals: Vec<Attachment>,
    /// Whether its model is shown pictures.
    pub sees_images: bool,
    pub scheduled: Option<Box<Scheduled>>,
    /// Its newest record.
    pub seq: Seq,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Accepted {
    pub seq: Seq,
    pub time: Time,
    pub endpoint: EndpointId,
    pub number: MessageNumber,
    pub conversation: ConversationId,
    pub fingerprint: Digest,
    pub origin: Origin,
    pub tainted: bool,
    pub utc_offset_minutes: i16,
    /// Absent once forgotten.
    pub request: Option<Arc<Request>>,
}

/// A finished round.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Round {
    /// Where its calls are among the turn's.
    pub calls: std::ops::Range<usize>,
    pub usage: Option<Usage>,
    pub truncated: bool,
    /// Absent once forgotten.
    pub output: Option<Arc<Output>>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum RequestStage {
    #[default]
    Idle,
    InFlight,
    RetryAt(Time),
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Ended {
    pub time: Time,
    pub ending: Ending,
    pub error: Option<Arc<String>>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum State {
    Accepted,
    Running,
    /// For the owner: to answer a gate, or to lift a halt.
    Waiting,
    Completed,
    Failed,
    Cancelled,
}

impl Turn {
    pub fn state(&self) -> State {
        match self.ended.as_ref().map(|ended| ended.ending) {
            Some(Ending::Completed) => State::Completed,
            Some(Ending::Cancelled) => State::Cancelled,
            Some(Ending::ModelFailed(_) | Ending::OutOfRounds | Ending::Looping) => State::Failed,
            None if self.is_waiting() => State::Waiting,
            None if self.place.is_some() => State::Running,
            None => State::Accepted,
        }
    }

    /// Nothing more happens to it unless the owner acts.
    pub fn is_at_rest(&self) -> bool {
        self.ended.is_some() || self.is_waiting()
    }

    /// The last round's words, once the turn has completed.
    pub fn reply(&self) -> Option<&str> {
        if let Some((_, reply)) = self.relay.as_deref() {
            return Some(reply);
        }
        if let Some(scheduled) = &self.scheduled {
            return scheduled.reply.as_deref();
        }
        let output = self.rounds.last()?.output.as_ref()?;
        (self.state() == State::Completed).then_some(output.text.as_str())
    }

    pub fn round_limit(&self) -> usize {
        if self.visit.is_some() { limits::ROUNDS_IN_WORKSPACE } else { limits::ROUNDS_PER_TURN }
    }

    pub fn model(&self) -> Option<&ModelName> {
        self.intent.as_ref().map(|intent| &intent.model)
    }

    /// Roughly the bytes of its request, its rounds' words and its calls' arguments.
    pub fn size(&self) -> usize {
        let request = self.accepted.iter().flat_map(|it| &it.request).map(|request| request.text.len());
        let words = self.rounds.iter().flat_map(|it| &it.output).map(|output| output.text.len());
        let arguments = self.calls.iter().flat_map(|it| &it.arguments).map(|arguments| arguments.len());
        request.chain(words).chain(arguments).sum()
    }

    /// How many turns of its conversation came before it.
    pub fn position(&self) -> u64 {
        self.place.map_or(0, |(place, _)| place.position)
    }

    /// Its calls as the model made them.
    pub fn made_calls(&self) -> impl Iterator<Item = &ToolCall> + Clone {
        self.rounds.iter().flat_map(|round| &round.output).flat_map(|output| &output.calls)
    }

    pub fn numbered_calls(&self) -> impl Iterator<Item = (u16, &Call)> {
        (0..=u16::MAX).zip(&self.calls)
    }

    pub fn call(&self, index: u16) -> Option<&Call> {
        self.calls.get(usize::from(index))
    }

    pub fn call_id(&self, index: u16) -> CallId {
        CallId { turn: self.id, index }
    }

    fn is_waiting(&self) -> bool {
        let is_blocked = |call: &Call| {
            call.stage == Stage::Gated
                || (self.is_held && call.stage == Stage::Proposed)
                || call.has_waiting_lane()
        };
        self.place.is_some()
            && self.cancelled_by.is_none()
            && (self.is_held || self.calls.iter().any(is_blocked))
            && self.calls.iter().all(|call| call.is_done() || is_blocked(call))
    }

    /// Names a call's present request to the broker. Each run and each recovery makes it a new
    /// request, so an approval never outlives what it was given for. The digest counts too, since a
    /// turn that a restore lost can come again under its id, and make other calls.
    fn ask_id(&self, index: u16, call: &Call) -> GateId {
        // An edit changes the digest, and not the request.
        if let Some(gate) = call.gate.filter(|_| call.is_approved) {
            return gate;
        }
        let mut hasher = blake3::Hasher::new();
        hasher.update(&self.id.0).update(&call.action().map(|action| action.digest).unwrap_or_default().0);
        for count in [index, call.runs, self.recoveries] {
            hasher.update(&count.to_le_bytes());
        }
        GateId(leading(hasher.finalize().as_bytes()))
    }

    /// Whether the call still needs what the broker holds for this request.
    fn uses(&self, index: u16, call: &Call, ask: GateId) -> bool {
        match call.stage {
            Stage::Proposed | Stage::Gated => self.ask_id(index, call) == ask,
            Stage::Running { .. } | Stage::Checking => {
                call.started.is_some_and(|(started, _)| started == ask)
            }
            Stage::Done(_) | Stage::Delegated => false,
        }
    }
}

impl Machine for Turn {
    type Id = TurnId;
    type Command = Command;
    type Event = Event;
    type Work = Work;

    fn new(id: TurnId) -> Self {
        Self { id, ..Self::default() }
    }

    fn entity(id: &TurnId) -> Entity {
        Entity::Turn(*id)
    }

    fn decide(&self, command: Command, context: &Context) -> Result<Decision<Event>, Refusal> {
        decide::decide(self, command, context)
    }

    fn evolve(&mut self, header: &Header, event: Event) {
        evolve::evolve(self, header, event);
    }

    fn pending(&self) -> Vec<Work> {
        pending::pending(self)
    }

    fn step(&self, work: Work, found: Found) -> Option<Step> {
        pending::step(self, work, found)
    }

    fn is_unfinished(&self) -> bool {
        self.accepted.is_some() && self.ended.is_none()
    }
}
