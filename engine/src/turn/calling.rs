//! What a turn decides about its calls.

use std::sync::Arc;

use super::{Call, Event, Stage, Turn};
use crate::{
    broker::{self, Authority, Concern, Verdict},
    ids::{Digest, GateId},
    limits,
    machine::{Context, Decision, Message},
    policy::Finding,
    ports::tool::{Outcome, ToolOutcome},
    record::Content,
};

/// The broker's word on a call.
#[derive(Debug)]
pub enum Ruling {
    Allowed(Authority),
    Gated(Concern),
    /// The owner said yes, perhaps to other arguments. The turn then asks again, for its leases.
    Approved {
        edit: Option<(Digest, Arc<str>)>,
    },
    /// It will not run. The reason of a question is its answer.
    Refused {
        verdict: Verdict,
        reason: Content<String>,
    },
    Held,
}

pub(super) fn follow_ruling(
    turn: &Turn,
    index: u16,
    ask: GateId,
    ruling: Ruling,
    context: &Context,
) -> Decision<Event> {
    let in_use = turn.call(index).filter(|call| turn.cancelled_by.is_none() && turn.uses(index, call, ask));
    let Some(call) = in_use else { return Decision::reply(Message::Broker(broker::Command::Close(ask))) };
    Decision::events(match ruling {
        _ if !call.needs_ruling() => None,
        Ruling::Gated(_) | Ruling::Approved { .. } if call.is_approved => None,
        Ruling::Gated(concern) => {
            (call.stage != Stage::Gated).then_some(Event::CallGated { call: index, gate: ask, concern })
        }
        Ruling::Approved { edit } => {
            let (edit, arguments) = edit.unzip();
            Some(Event::CallApproved {
                call: index,
                gate: ask,
                edit,
                arguments: arguments.map(Content::from).unwrap_or_default(),
            })
        }
        Ruling::Refused { verdict, reason } => Some(Event::CallDropped { call: index, verdict, reason }),
        // It asks again once it may proceed.
        _ if turn.is_held => None,
        Ruling::Held => Some(Event::Held {}),
        Ruling::Allowed(authority) => Some(start(index, call, authority, context)),
    })
}

pub(super) fn end_call(index: u16, call: &Call, ended: ToolOutcome, context: &Context) -> Vec<Event> {
    let Some(action) = call.action() else { return Vec::new() };
    let was_interrupted = call.stage != Stage::Running { boot: context.boot.seq };
    // A read that timed out would only time out again. The model is told, and may choose otherwise.
    let is_worth_repeating = ended.outcome == Outcome::Unknown && (call.is_write() || was_interrupted);
    let may_repeat = action.traits.is_safe_to_repeat() && call.runs + 1 < limits::ATTEMPTS_PER_CALL;
    let is_in_doubt = call.is_write() && call.leaves_doubt(ended.outcome);
    let check =
        context.policy.check(&action.tool).filter(|_| is_in_doubt || ended.outcome == Outcome::Reported);

    let next = match call.authority.filter(|_| is_worth_repeating && may_repeat) {
        Some(authority) => Some(start(index, call, authority, context)),
        None => check.map(|check| Event::CheckStarted { call: index, tool: check.tool.clone() }),
    };
    [finished(index, ended, next.is_none() && !is_in_doubt)].into_iter().chain(next).collect()
}

/// What a cancel does to a call, and whether the broker or a lane has to hear of it first.
pub(super) fn cut_off(index: u16, call: &Call) -> (Option<Event>, bool) {
    match call.stage {
        Stage::Done(_) => (None, false),
        Stage::Delegated => (None, true),
        Stage::Running { .. } => {
            let outcome =
                ToolOutcome::trusted(Outcome::Unknown, "The turn was cancelled while the tool was running.");
            (Some(finished(index, outcome, !call.is_write())), call.is_write())
        }
        Stage::Checking => (
            Some(Event::CallChecked {
                call: index,
                finding: Finding::Unchecked,
                evidence: Content::default(),
            }),
            call.in_doubt,
        ),
        Stage::Proposed | Stage::Gated => {
            let dropped =
                Event::CallDropped { call: index, verdict: Verdict::Cancelled, reason: Content::default() };
            ((!call.in_doubt).then_some(dropped), call.in_doubt)
        }
    }
}

fn start(index: u16, call: &Call, authority: Authority, context: &Context) -> Event {
    Event::CallStarted {
        call: index,
        attempt: call.attempts.saturating_add(1),
        boot: context.boot.seq,
        authority,
    }
}

fn finished(call: u16, ToolOutcome { outcome, text, tainted }: ToolOutcome, concluded: bool) -> Event {
    Event::CallFinished { call, outcome, tainted, concluded, result: text.into() }
}
