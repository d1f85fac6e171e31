//! A call that a lane carries out, as a turn of its own. The parent keeps asking and the child keeps
//! reporting, so a crash between them only repeats a message.

use std::{ops::Add, sync::Arc};

use serde::{Deserialize, Serialize};

use super::{Call, Command, Ending, Event, Origin, Proposal, Request, Stage, State, Status, Turn};
use crate::{
    broker::{Action, Authority},
    ids::{CallId, ConversationId, Digest, EndpointId, GateId, MessageNumber, Seq, TurnId},
    lane::{Charter, Errand, Terms},
    machine::{Decision, Message},
    policy::{Allowance, Finding, Spend},
    ports::tool::Outcome,
    record::Content,
};

const DETAIL_BYTES: usize = 1024;

/// The parent's side.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Delegation {
    pub child: TurnId,
    pub terms: Terms,
    /// Absent once forgotten.
    pub errand: Option<Arc<Errand>>,
    /// The rest is as of the child's record here.
    pub seen: Seq,
    pub standing: Standing,
    pub spend: Spend,
    pub calls: Vec<(u16, Call)>,
}

/// The child's side.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Mandate {
    pub parent: CallId,
    pub allowance: Allowance,
    /// Absent once forgotten.
    pub charter: Option<Arc<Charter>>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Standing {
    Running,
    Gated,
    Held,
    Ended,
}

/// One of the child's calls, as far as a receipt or a gate shows it.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Deed {
    pub call: u16,
    pub action: Action,
    pub status: Status,
    pub gate: Option<GateId>,
    pub is_gated: bool,
    pub in_doubt: bool,
    pub is_edited: bool,
    pub runs: u16,
    pub authority: Option<Authority>,
    pub finding: Option<Finding>,
}

/// A deed's arguments, and the start of its result.
pub type DeedWords = (Option<Arc<str>>, Option<String>);

/// All that the child needs in order to begin.
#[derive(Debug)]
pub struct Commission {
    parent: CallId,
    terms: Terms,
    errand: Arc<Errand>,
    endpoint: EndpointId,
    label: Option<EndpointId>,
    conversation: String,
    origin: Origin,
    utc_offset_minutes: i16,
    tainted: bool,
    /// The history that a restore lost may have held this very child.
    is_recovered: bool,
    is_held: bool,
}

impl Turn {
    pub fn delegations(&self) -> impl Iterator<Item = &Delegation> {
        self.calls.iter().filter_map(|call| call.delegation.as_deref())
    }

    /// Its own calls, each followed by those of its lane, with that lane's name.
    pub fn all_calls(&self) -> impl Iterator<Item = (CallId, &Call, Option<&str>)> {
        self.numbered_calls().flat_map(|(index, call)| {
            let below = call.delegation.iter().flat_map(|it| {
                it.calls
                    .iter()
                    .map(|(index, call)| (CallId { turn: it.child, index: *index }, call, Some(it.lane())))
            });
            [(self.call_id(index), call, None)].into_iter().chain(below)
        })
    }

    /// The turn that the owner knows it by: its parent, if it is a lane's.
    pub fn root(&self) -> TurnId {
        self.mandate.as_ref().map_or(self.id, |mandate| mandate.parent.turn)
    }

    pub fn charter(&self) -> Option<&Charter> {
        self.mandate.as_ref()?.charter.as_deref()
    }

    /// It, or one of its lanes, waits for a resume.
    pub fn awaits_resume(&self) -> bool {
        self.ended.is_none() && (self.is_held || self.delegations().any(|it| it.standing == Standing::Held))
    }

    /// Without its lanes'.
    pub fn own_spend(&self) -> Spend {
        self.rounds.iter().filter_map(|round| round.usage).map(Spend::from).fold(Spend::default(), Add::add)
    }

    /// The hand-off that tells its parent how it stands.
    pub fn report(&self) -> Option<Message> {
        let CallId { turn, index } = self.mandate.as_ref()?.parent;
        Some(Message::Turn(turn, Command::Report { call: index, child: Box::new(self.clone()) }))
    }

    /// The hand-off that starts a call's lane or, once the turn is cancelled, stops it.
    pub(super) fn instruction(&self, index: u16) -> Option<Message> {
        let (accepted, delegation) = (self.accepted.as_ref()?, self.call(index)?.delegation.as_ref()?);
        let parent = self.call_id(index);
        let command = match self.cancelled_by.clone() {
            Some(by) => Command::Recall { parent, by },
            None => Command::Serve(Box::new(Commission {
                parent,
                terms: delegation.terms.clone(),
                errand: delegation.errand.clone()?,
                endpoint: accepted.endpoint.clone(),
                label: self.label.clone(),
                conversation: accepted.request.as_ref()?.conversation.clone(),
                origin: accepted.origin,
                utc_offset_minutes: accepted.utc_offset_minutes,
                tainted: self.tainted,
                is_recovered: self.recoveries > 0,
                is_held: self.is_held,
            })),
        };
        Some(Message::Turn(delegation.child, command))
    }

    fn standing(&self) -> Standing {
        match self.state() {
            _ if self.accepted.is_none() => Standing::Ended,
            State::Accepted | State::Running => Standing::Running,
            State::Waiting if self.is_held => Standing::Held,
            State::Waiting => Standing::Gated,
            State::Completed | State::Failed | State::Cancelled => Standing::Ended,
        }
    }

    /// What its parent's model is told. The writes are by the log's account, whatever the lane claims.
    fn findings(&self) -> (Outcome, String) {
        let (outcome, mut text) = match self.reply() {
            Some(reply) => (Outcome::Reported, reply.to_owned()),
            None if self.state() == State::Cancelled => {
                (Outcome::Failed, "The owner cancelled this lane. Do not start it again.".into())
            }
            None => (Outcome::Failed, self.last_word().unwrap_or_else(|| "The lane never began.".into())),
        };
        let writes = self.calls.iter().filter(|call| call.is_write());
        let writes =
            Vec::from_iter(writes.filter_map(|it| Some(format!("{}: {}", it.action()?.tool, it.status()))));
        if !writes.is_empty() {
            text.insert_str(0, &format!("[The lane's actions, by the log: {}]\n", writes.join("; ")));
        }
        (outcome, text)
    }
}

impl Delegation {
    pub(super) fn new(child: TurnId, terms: Terms, errand: Content<Errand>) -> Self {
        let (seen, standing, spend) = (Seq::ZERO, Standing::Running, Spend::default());
        Self { child, terms, errand: errand.0, seen, standing, spend, calls: Vec::new() }
    }

    /// Empty once forgotten.
    pub fn lane(&self) -> &str {
        self.errand.as_ref().map_or("", |errand| &errand.charter.lane)
    }

    pub fn waits_for_the_owner(&self) -> bool {
        matches!(self.standing, Standing::Gated | Standing::Held)
    }

    pub(super) fn take_in(&mut self, deeds: Vec<Deed>, words: Content<Vec<DeedWords>>) {
        for (nth, deed) in deeds.into_iter().enumerate() {
            let (arguments, text) = words.get().and_then(|it| it.get(nth)).cloned().unwrap_or_default();
            let call = Call {
                stage: if deed.is_gated { Stage::Gated } else { Stage::Done(deed.status) },
                gate: deed.gate,
                in_doubt: deed.in_doubt,
                is_edited: deed.is_edited,
                runs: deed.runs,
                authority: deed.authority,
                finding: deed.finding,
                text: text.map(Arc::new),
                ..Call::new(Proposal::Valid(deed.action), arguments, self.seen)
            };
            match self.calls.binary_search_by_key(&deed.call, |(index, _)| *index) {
                Ok(place) => self.calls[place].1 = call,
                Err(place) => self.calls.insert(place, (deed.call, call)),
            }
        }
    }

    fn knows(&self, deed: &Deed) -> bool {
        self.calls
            .iter()
            .any(|(index, call)| *index == deed.call && Deed::of(*index, call).as_ref() == Some(deed))
    }
}

impl Deed {
    fn of(index: u16, call: &Call) -> Option<Self> {
        Some(Self {
            call: index,
            action: call.action()?.clone(),
            status: call.status(),
            gate: call.gate,
            is_gated: call.stage == Stage::Gated,
            in_doubt: call.in_doubt,
            is_edited: call.is_edited,
            runs: call.runs,
            authority: call.authority,
            finding: call.finding,
        })
    }
}

pub(super) fn delegate(turn: &Turn, call: u16, terms: Terms, errand: Errand) -> Option<Event> {
    let child = TurnId::of_lane(turn.call_id(call), turn.call(call)?.action()?.digest);
    Some(Event::CallDelegated { call, child, terms, errand: errand.into() })
}

/// The child takes no message number, and has a conversation to itself, so it is shown no history.
pub(super) fn begin(id: TurnId, commission: Commission) -> Decision<Event> {
    let Commission { parent, terms, errand, conversation, origin, utc_offset_minutes, tainted, .. } =
        commission;
    let mut events = vec![
        Event::Accepted {
            number: MessageNumber::ZERO,
            conversation: ConversationId(std::array::from_fn(|at| id.0[at])),
            fingerprint: Digest::default(),
            origin,
            tainted,
            utc_offset_minutes,
            request: Request { text: errand.task.clone(), conversation }.into(),
        },
        Event::Chartered { parent, allowance: terms.allowance, charter: errand.charter.clone().into() },
    ];
    events.extend(terms.wanted.map(|wanted| Event::Directed { wanted }));
    events.extend(commission.label.map(|label| Event::Labelled { label }));
    events.extend(commission.is_recovered.then_some(Event::Recovered {}));
    events.extend((commission.is_recovered && !commission.is_held).then_some(Event::Proceeded {}));
    Decision::events(events).on_behalf_of(commission.endpoint)
}

pub(super) fn take_report(turn: &Turn, call: u16, child: &Turn) -> Vec<Event> {
    let awaited =
        turn.call(call).filter(|it| it.stage == Stage::Delegated).and_then(|it| it.delegation.as_ref());
    let is_news =
        |it: &&Delegation| it.child == child.id && (child.seq > it.seen || child.accepted.is_none());
    let Some(delegation) = awaited.map(|it| &**it).filter(is_news) else { return Vec::new() };

    let detail = |text: &Arc<String>| text[..text.floor_char_boundary(DETAIL_BYTES)].to_owned();
    let (deeds, words): (Vec<_>, Vec<DeedWords>) = child
        .numbered_calls()
        .filter_map(|(index, it)| {
            let deed = Deed::of(index, it).filter(|deed| !delegation.knows(deed))?;
            Some((deed, (it.arguments.clone(), it.text.as_ref().map(detail))))
        })
        .unzip();
    let standing = child.standing();
    if standing == delegation.standing && deeds.is_empty() {
        return Vec::new();
    }
    let (seen, spend) = (child.seq, child.own_spend());
    let mut events = vec![Event::LaneReported { call, seen, standing, spend, deeds, words: words.into() }];
    if standing == Standing::Ended {
        let (outcome, text) = child.findings();
        let (tainted, result) = (child.tainted, text.into());
        events.push(Event::CallFinished { call, outcome, tainted, concluded: true, result });
        let is_last = turn.numbered_calls().all(|(index, it)| index == call || it.is_done());
        let end = Event::Ended { ending: Ending::Cancelled, error: Content::default() };
        events.extend((is_last && turn.cancelled_by.is_some()).then_some(end));
    }
    events
}
