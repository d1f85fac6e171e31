//! The work that a turn is owed, and how each piece is done.

use super::{Call, Command, RequestStage, Stage, Turn};
use crate::{
    broker::{self, Ask, Concern, Dispatch},
    conversation,
    ids::{EndpointId, GateId},
    machine::{Effect, Found, Message, Step},
    ports::{
        model::{ModelError, ModelFault},
        tool::{Outcome, ToolOutcome},
    },
};

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Work {
    /// Its content was erased before its end, so there is nothing left to run or to show a model.
    GiveUp,
    Join,
    /// Let the conversation's next turn run.
    Release,
    AwaitResume,
    /// These two name the number of requests made so far.
    Plan(u32),
    AskModel(u32),
    Authorize {
        call: u16,
        attempts: u16,
        ask: GateId,
    },
    Run {
        call: u16,
        attempt: u16,
    },
    ReportUnresolved {
        call: u16,
    },
    /// A held turn opens no gate, and an identical write must not slip through when the halt is lifted.
    ReportDoubt {
        call: u16,
    },
    CloseGate(GateId),
}

pub(super) fn pending(turn: &Turn) -> Vec<Work> {
    let Some(accepted) = &turn.accepted else { return Vec::new() };
    if accepted.request.is_none() && turn.ended.is_none() && turn.cancelled_by.is_none() {
        return vec![Work::GiveUp];
    }
    let mut work: Vec<_> =
        turn.numbered_calls().filter_map(|(index, call)| for_call(turn, index, call)).collect();
    work.extend(turn.numbered_calls().filter_map(|(index, call)| {
        call.gate.filter(|gate| !turn.uses_gate(index, call, *gate)).map(Work::CloseGate)
    }));
    work.extend(turn.is_at_rest().then_some(Work::Release));
    work.extend(match turn.request {
        _ if turn.ended.is_some() || turn.cancelled_by.is_some() => None,
        // Even a held turn takes its place first, or it would lose its order in the queue.
        _ if turn.place.is_none() => Some(Work::Join),
        _ if turn.is_held => Some(Work::AwaitResume),
        RequestStage::InFlight => Some(Work::AskModel(turn.requests)),
        RequestStage::Idle | RequestStage::RetryAt(_) => {
            turn.calls.iter().all(Call::is_done).then_some(Work::Plan(turn.requests))
        }
    });
    work
}

fn for_call(turn: &Turn, index: u16, call: &Call) -> Option<Work> {
    match call.stage {
        Stage::Done(_) => None,
        Stage::Running { .. } => Some(Work::Run { call: index, attempt: call.attempts }),
        _ if turn.cancelled_by.is_some() => Some(Work::ReportUnresolved { call: index }),
        _ if turn.is_held && call.in_doubt && call.gate != Some(turn.ask_id(index, call)) => {
            Some(Work::ReportDoubt { call: index })
        }
        _ if turn.is_held => None,
        _ => Some(Work::Authorize { call: index, attempts: call.attempts, ask: turn.ask_id(index, call) }),
    }
}

pub(super) fn step(turn: &Turn, work: Work, found: Found) -> Option<Step> {
    let accepted = turn.accepted.as_ref()?;
    let to_self = |command| Effect::Send(Message::Turn(turn.id, command));
    let to_broker = |command| Effect::Send(Message::Broker(command));
    let effect = match (work, turn.request) {
        (Work::GiveUp, _) => to_self(Command::Cancel { by: EndpointId::HOST }),
        (Work::Join, _) => {
            Effect::Send(Message::Conversation(accepted.conversation, conversation::Command::Join(turn.id)))
        }
        (Work::Release, _) => Effect::Send(turn.release()?),
        (Work::AwaitResume, _) => to_broker(broker::Command::AwaitResume(turn.id)),
        (Work::Plan(_), RequestStage::RetryAt(time)) => {
            Effect::PlanRound { turn: Box::new(turn.clone()), not_before: Some(time) }
        }
        (Work::Plan(_), _) => Effect::PlanRound { turn: Box::new(turn.clone()), not_before: None },
        (Work::AskModel(_), _) if found == Found::Live => Effect::AskModel(Box::new(turn.clone())),
        (Work::AskModel(request), _) => {
            let error = ModelError::new(ModelFault::Interrupted, "cos stopped while the model was answering");
            to_self(Command::EndRound { request, result: Err(error) })
        }
        (Work::CloseGate(gate), _) => to_broker(broker::Command::Close(gate)),
        (
            Work::Authorize { call, .. }
            | Work::Run { call, .. }
            | Work::ReportUnresolved { call }
            | Work::ReportDoubt { call },
            _,
        ) => {
            return call_step(turn, call, work, found);
        }
    };
    Some(effect.because(turn.seq))
}

fn call_step(turn: &Turn, index: u16, work: Work, found: Found) -> Option<Step> {
    let call = turn.call(index)?;
    let (id, action) = (turn.call_id(index), call.action()?.clone());
    let effect = match work {
        Work::Authorize { ask, .. } => {
            let (concern, endpoint) = (concern(turn, index, call), turn.accepted.as_ref()?.endpoint.clone());
            let ask = Ask { id: ask, call: id, action, concern, endpoint };
            Effect::Send(Message::Broker(broker::Command::Authorize(ask)))
        }
        Work::Run { attempt, .. } if found == Found::Live => {
            let (arguments, authority) = (call.arguments.clone()?, call.authority?);
            Effect::RunTool(Dispatch {
                call: id,
                attempt,
                action,
                arguments,
                authority,
                tainted: turn.tainted,
            })
        }
        Work::Run { attempt, .. } => {
            let outcome = ToolOutcome::trusted(Outcome::Unknown, "cos stopped while the tool was running.");
            Effect::Send(Message::Turn(turn.id, Command::EndCall { call: index, attempt, outcome }))
        }
        _ => {
            Effect::Send(Message::Broker(broker::Command::NoteUnresolved { call: id, digest: action.digest }))
        }
    };
    Some(effect.because(call.seq))
}

fn concern(turn: &Turn, index: u16, call: &Call) -> Option<Concern> {
    let mut earlier = turn.calls.iter().take(index.into());
    let is_repeat = call.is_write() && earlier.any(|it| it.proposal == call.proposal);
    call.in_doubt.then_some(Concern::UnknownOutcome).or(is_repeat.then_some(Concern::Repeat))
}

impl Turn {
    /// The hand-off that gives up its place in the conversation's queue.
    pub fn release(&self) -> Option<Message> {
        let command = conversation::Command::Release { turn: self.id, took_part: self.place.is_some() };
        Some(Message::Conversation(self.accepted.as_ref()?.conversation, command))
    }
}
