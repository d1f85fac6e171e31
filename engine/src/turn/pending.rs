//! The work that a turn is owed, and how each piece is done.

use super::{Call, Command, Flag, RequestStage, Stage, Turn};
use crate::{
    broker::{self, Ask, Concern, Dispatch},
    conversation,
    ids::{EndpointId, GateId, Seq},
    machine::{Effect, Found, Message, Step},
    policy::Inquiry,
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
        is_approved: bool,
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
    Check {
        call: u16,
        runs: u16,
    },
    /// Let the broker drop this request's gate and leases.
    Close(GateId),
    /// Start the call's lane, or stop it.
    Instruct {
        call: u16,
        is_cancelled: bool,
    },
    /// Tell its parent that it runs, or that it is at rest after this record.
    Report(Option<Seq>),
}

pub(super) fn pending(turn: &Turn) -> Vec<Work> {
    let Some(accepted) = &turn.accepted else { return Vec::new() };
    if accepted.request.is_none() && turn.ended.is_none() && turn.cancelled_by.is_none() {
        return vec![Work::GiveUp];
    }
    let mut work: Vec<_> =
        turn.numbered_calls().filter_map(|(index, call)| for_call(turn, index, call)).collect();
    for (index, call) in turn.numbered_calls() {
        let asks = call.gate.into_iter().chain(call.started.map(|(ask, _)| ask));
        work.extend(asks.filter(|ask| !turn.uses(index, call, *ask)).map(Work::Close));
    }
    work.extend(turn.is_at_rest().then_some(Work::Release));
    work.extend(turn.mandate.as_ref().map(|_| Work::Report(turn.is_at_rest().then_some(turn.seq))));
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
        Stage::Delegated => Some(Work::Instruct { call: index, is_cancelled: turn.cancelled_by.is_some() }),
        Stage::Checking => Some(Work::Check { call: index, runs: call.runs }),
        _ if turn.cancelled_by.is_some() => Some(Work::ReportUnresolved { call: index }),
        _ if turn.is_held && call.in_doubt && call.gate != Some(turn.ask_id(index, call)) => {
            Some(Work::ReportDoubt { call: index })
        }
        _ if turn.is_held => None,
        _ => Some(Work::Authorize {
            call: index,
            attempts: call.attempts,
            ask: turn.ask_id(index, call),
            is_approved: call.is_approved,
        }),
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
        (Work::Instruct { call, .. }, _) => Effect::Send(turn.instruction(call)?),
        (Work::Report(_), _) => Effect::Send(turn.report()?),
        (Work::AwaitResume, _) => {
            to_broker(broker::Command::AwaitResume { turn: turn.id, is_parked: turn.is_parked })
        }
        (Work::Plan(_), RequestStage::RetryAt(time)) => {
            Effect::PlanRound { turn: Box::new(turn.clone()), not_before: Some(time) }
        }
        (Work::Plan(_), _) => Effect::PlanRound { turn: Box::new(turn.clone()), not_before: None },
        (Work::AskModel(_), _) if found == Found::Live => Effect::AskModel(Box::new(turn.clone())),
        (Work::AskModel(request), _) => {
            let error = ModelError::new(ModelFault::Interrupted, "cos stopped while the model was answering");
            to_self(Command::EndRound { request, result: Err(error) })
        }
        (Work::Close(gate), _) => to_broker(broker::Command::Close(gate)),
        (
            Work::Authorize { call, .. }
            | Work::Run { call, .. }
            | Work::Check { call, .. }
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
        Work::Authorize { .. } => Effect::Send(Message::Broker(broker::Command::Authorize(turn.ask(index)?))),
        Work::Check { runs, .. } => {
            let (arguments, result, (_, started)) =
                (call.arguments.clone()?, call.text.clone(), call.started?);
            Effect::CheckCall(Inquiry {
                call: id,
                runs,
                tool: action.tool,
                arguments,
                result: result.filter(|_| !call.in_doubt),
                started,
            })
        }
        Work::Run { attempt, .. } if found == Found::Live => {
            let (arguments, authority, (ask, _)) = (call.arguments.clone()?, call.authority?, call.started?);
            Effect::RunTool(Dispatch {
                call: id,
                attempt,
                ask,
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

impl Turn {
    /// A call's request to the broker, as it stands now.
    pub fn ask(&self, index: u16) -> Option<Ask> {
        let call = self.call(index)?;
        let action = call.action()?;
        let mut earlier = self.calls.iter().take(index.into()).filter_map(Call::action);
        let concerns = [
            (call.in_doubt, Concern::UnknownOutcome),
            (call.is_flagged(Flag::UnsourcedAddress), Concern::UnsourcedAddress),
            (call.is_write() && earlier.any(|it| it.digest == action.digest), Concern::Repeat),
        ];
        Some(Ask {
            id: self.ask_id(index, call),
            call: self.call_id(index),
            action: action.clone(),
            arguments: call.arguments.clone()?,
            concern: concerns.into_iter().find_map(|(applies, concern)| applies.then_some(concern)),
            kin: self.kin(call),
            tainted: self.tainted,
            held_credential: call.is_flagged(Flag::Credential),
            is_approved: call.is_approved,
            cannot_wait: self.is_brief(),
            endpoint: self.accepted.as_ref()?.endpoint.clone(),
        })
    }

    /// The hand-off that gives up its place in the conversation's queue.
    pub fn release(&self) -> Option<Message> {
        let command = conversation::Command::Release { turn: self.id, took_part: self.place.is_some() };
        Some(Message::Conversation(self.accepted.as_ref()?.conversation, command))
    }
}
