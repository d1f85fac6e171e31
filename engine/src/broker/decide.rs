use super::{Action, Answer, Authority, Broker, Concern, Event, Gate, Halt, Verdict};
use crate::{
    ids::{CallId, Digest, EndpointId, GateId, TurnId},
    limits,
    machine::{Context, Decision, Message},
    ports::tool::Class,
    record::Content,
    refusal::Refusal,
    turn::{self, Ruling},
};

#[derive(Debug)]
pub enum Command {
    Authorize(Ask),
    /// Does nothing to a gate that is not open: the first answer wins.
    Answer {
        gate: GateId,
        answer: Answer,
        by: EndpointId,
        reason: Option<String>,
    },
    Expire(GateId),
    /// The turn has no more use for this gate.
    Close(GateId),
    NoteUnresolved {
        call: CallId,
        digest: Digest,
    },
    Halt(Halt),
    /// The turn wants to hear when it may go on.
    AwaitResume(TurnId),
    Resume {
        by: EndpointId,
    },
}

/// A turn's request to run a call.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Ask {
    /// Names the request, and its gate if it needs one.
    pub id: GateId,
    pub call: CallId,
    pub action: Action,
    /// A reason to ask the owner that only the turn can know.
    pub concern: Option<Concern>,
    pub endpoint: EndpointId,
}

pub(super) fn decide(
    broker: &Broker,
    command: Command,
    context: &Context,
) -> Result<Decision<Event>, Refusal> {
    let unsettled = |id| broker.gates.get(&id).filter(|gate| gate.settlement.is_none());
    Ok(match command {
        Command::Authorize(ask) => authorize(broker, ask, context),
        Command::Answer { gate, answer, by, reason } => match unsettled(gate) {
            Some(gate) if gate.is_open(context.now) => take_answer(gate, answer, by, reason)?,
            Some(gate) => lapse(gate, Verdict::Expired),
            None => Decision::nothing(),
        },
        Command::Expire(gate) => {
            unsettled(gate).map_or_else(Decision::nothing, |it| lapse(it, Verdict::Expired))
        }
        Command::Close(gate) => broker.gates.get(&gate).map_or_else(Decision::nothing, close),
        Command::NoteUnresolved { call, digest } => {
            let is_new = !broker.unresolved.contains(&(digest, call));
            Decision::events(is_new.then_some(Event::WriteUnresolved { call, digest }))
                .and_reply([Message::Turn(call.turn, turn::Command::UnresolvedNoted(call.index))])
        }
        Command::Halt(by) => {
            let outranks = broker.halt.as_ref().is_none_or(|halt| *halt != by && by == Halt::Recovery);
            Decision::events(outranks.then_some(Event::Halted { by }))
        }
        Command::AwaitResume(turn) if broker.halt.is_none() => Decision::reply(proceed(turn)),
        Command::AwaitResume(turn) => {
            Decision::events((!broker.held.contains(&turn)).then_some(Event::TurnHeld { turn }))
        }
        Command::Resume { by } => match broker.halt {
            None => Decision::nothing(),
            Some(Halt::Recovery) if by != EndpointId::HOST => return Err(Refusal::UnderReview),
            Some(_) => {
                Decision::events([Event::Resumed { by }]).and_reply(broker.held.iter().copied().map(proceed))
            }
        },
    })
}

fn authorize(broker: &Broker, ask: Ask, context: &Context) -> Decision<Event> {
    let Ask { id, call, action, concern, endpoint } = ask;
    if let Some(gate) = broker.gates.get(&id) {
        return Decision::reply(announcement(broker, gate)).because(gate.seq());
    }
    if broker.halt.is_some() {
        return Decision::reply(ruling(call, id, Ruling::Held));
    }
    let class = action.traits.class;
    let has_twin = || class != Class::Read && broker.unresolved.iter().any(|(it, _)| *it == action.digest);
    let concern = concern
        .or_else(|| has_twin().then_some(Concern::UnresolvedTwin))
        .or_else(|| (!context.policy.allows_unasked(class)).then_some(Concern::Class));
    match concern {
        None => Decision::reply(ruling(call, id, Ruling::Allowed(Authority::Matrix))),
        Some(concern) => {
            let expires = context.now.after(context.policy.gate_lifetime);
            Decision::events([Event::GateOpened { gate: id, call, action, concern, expires }])
                .on_behalf_of(endpoint)
        }
    }
}

fn take_answer(
    gate: &Gate,
    answer: Answer,
    by: EndpointId,
    reason: Option<String>,
) -> Result<Decision<Event>, Refusal> {
    Refusal::check_length("reason", reason.as_deref().unwrap_or_default(), limits::DENIAL_REASON_BYTES)?;
    if answer == Answer::Happened && gate.concern != Concern::UnknownOutcome {
        return Err(Refusal::NotRunYet(gate.id));
    }
    Ok(settle(gate, answer.into(), Some(by), reason.map(Content::from).unwrap_or_default()))
}

fn lapse(gate: &Gate, verdict: Verdict) -> Decision<Event> {
    settle(gate, verdict, None, Content::default())
}

fn settle(gate: &Gate, verdict: Verdict, by: Option<EndpointId>, reason: Content<String>) -> Decision<Event> {
    Decision::events([Event::GateSettled { gate: gate.id, call: gate.call, verdict, by, reason }])
        .because(gate.opened)
        .on_behalf_of(gate.endpoint.clone())
}

fn close(gate: &Gate) -> Decision<Event> {
    let mut decision = match gate.settlement {
        None => lapse(gate, Verdict::Cancelled),
        Some(_) => Decision::nothing().on_behalf_of(gate.endpoint.clone()),
    };
    decision.events.push(Event::GateClosed { gate: gate.id, call: gate.call });
    decision
}

pub(super) fn announcement(broker: &Broker, gate: &Gate) -> Message {
    let news = match &gate.settlement {
        None => Ruling::Gated(gate.concern),
        Some(settled) if settled.verdict != Verdict::Approved => {
            Ruling::Refused { verdict: settled.verdict, reason: Content(settled.reason.clone()) }
        }
        Some(_) if broker.halt.is_some() => Ruling::Held,
        Some(_) => Ruling::Allowed(Authority::Gate(gate.id)),
    };
    ruling(gate.call, gate.id, news)
}

fn ruling(call: CallId, ask: GateId, ruling: Ruling) -> Message {
    Message::Turn(call.turn, turn::Command::Rule { call: call.index, ask, ruling })
}

fn proceed(turn: TurnId) -> Message {
    Message::Turn(turn, turn::Command::Proceed)
}
