//! Which past calls another policy would have treated differently.
//!
//! Each call is put to the real broker as it stood at the time, with the standing rules of its day.

use std::collections::HashSet;

use cos_engine::{
    broker::{self, Ask, Authority, Broker, Concern, Treatment},
    event::Event,
    ids::{CallId, MessageNumber, Seq, Time, ToolName},
    policy::Policy,
    ports::tool::Class,
    record::{Entity, Header},
    turn,
};

use super::World;
use crate::{ReplayError, source::Source};

#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::Display)]
#[strum(serialize_all = "snake_case")]
pub enum Handled {
    Allowed,
    Asked,
    Forbidden,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Change {
    /// The event of the decision that was made.
    pub seq: Seq,
    pub time: Time,
    pub number: MessageNumber,
    pub call: CallId,
    pub tool: ToolName,
    pub was: Handled,
    pub would_be: Handled,
}

pub struct Proposal<'a> {
    pub policy: &'a Policy,
    /// A tool's class, where the proposal gives one.
    pub class_of: &'a dyn Fn(&ToolName) -> Option<Class>,
}

/// Gives the number of calls that it judged. Forgotten ones cannot be.
pub fn compare<E: From<ReplayError>>(
    log: &dyn Source,
    proposal: &Proposal,
    mut changed: impl FnMut(Change) -> Result<(), E>,
) -> Result<usize, E> {
    let keys = log.keys_if(true)?;
    let (mut world, mut decided, mut judged) = (World::default(), HashSet::new(), 0);
    for record in log.after(Seq::ZERO) {
        let record = record.map_err(ReplayError::from)?;
        let event = Event::read(&record, keys).map_err(ReplayError::from)?;
        let first = decision(&record.header, &event).filter(|(call, _)| decided.insert(*call));
        if let Some((call, was)) = first
            && let Some(ask) = ask_of(log, &world, call)?
            && let Some(change) = judge(&world, proposal, &record.header, ask, was)
        {
            judged += 1;
            (change.was != change.would_be).then_some(change).map_or(Ok(()), &mut changed)?;
        }
        if let (Event::Turn(turn::Event::Ended { .. }), Entity::Turn(ended)) = (&event, &record.header.entity)
        {
            decided.retain(|call| call.turn != *ended);
        }
        world.apply(&record, event, &mut ()).map_err(ReplayError::from)?;
    }
    Ok(judged)
}

/// How a call was handled, if this event is the first to show that.
fn decision(header: &Header, event: &Event) -> Option<(CallId, Handled)> {
    match (event, &header.entity) {
        (Event::Broker(broker::Event::GateOpened { concern: Concern::UnknownOutcome, .. }), _) => None,
        (Event::Broker(broker::Event::GateOpened { call, .. }), _) => Some((*call, Handled::Asked)),
        (Event::Broker(broker::Event::CallForbidden { call }), _) => Some((*call, Handled::Forbidden)),
        (Event::Broker(broker::Event::Granted { authority: Authority::Gate(_), .. }), _) => None,
        (Event::Broker(broker::Event::Granted { call, .. }), _) => Some((*call, Handled::Allowed)),
        (
            Event::Turn(turn::Event::CallStarted { call, authority: Authority::Matrix, .. }),
            Entity::Turn(turn),
        ) => Some((CallId { turn: *turn, index: *call }, Handled::Allowed)),
        _ => None,
    }
}

fn ask_of(log: &dyn Source, world: &World, call: CallId) -> Result<Option<Ask>, ReplayError> {
    let mut ask = world.turns.get(&call.turn).and_then(|turn| turn.state.ask(call.index));
    ask.as_mut().map_or(Ok(()), |ask| ask.look_for_a_twin(log))?;
    Ok(ask)
}

fn judge(world: &World, proposal: &Proposal, header: &Header, mut ask: Ask, was: Handled) -> Option<Change> {
    let (call, turn) = (ask.call, &world.turns.get(&ask.call.turn)?.state);
    ask.action.traits.class = (proposal.class_of)(&ask.action.tool).unwrap_or(ask.action.traits.class);
    let arguments = serde_json::from_str(&ask.arguments).ok()?;
    let treatment = world.broker().unwrap_or(&Broker::default()).treatment(
        &ask,
        &arguments,
        proposal.policy,
        header.time,
    );
    let would_be = match treatment {
        Treatment::Allow(_) => Handled::Allowed,
        Treatment::Ask(_) => Handled::Asked,
        Treatment::Forbid | Treatment::Trip(_) => Handled::Forbidden,
    };
    let number = world.turns.get(&turn.root()).map_or(turn, |root| &root.state).accepted.as_ref()?.number;
    Some(Change { seq: header.seq, time: header.time, number, call, tool: ask.action.tool, was, would_be })
}
