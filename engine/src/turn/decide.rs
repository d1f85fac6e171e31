use std::time::Duration;

use super::{
    Call, Ending, Event, Intent, Origin, Output, Place, Proposal, Request, Stage, Turn, Work, pending,
};
use crate::{
    broker::{self, Authority, Concern, Verdict},
    ids::{ConversationId, Digest, EndpointId, GateId},
    limits,
    machine::{Context, Decision, Message},
    ports::{
        model::{ModelError, ModelFault, Usage},
        tool::{Outcome, ToolOutcome},
    },
    record::Content,
    refusal::Refusal,
};

/// Any but `Submit` and `Cancel` may come late or twice, and then changes nothing.
#[derive(Debug)]
pub enum Command {
    Submit(Submission),
    Cancel {
        by: EndpointId,
    },
    Admit(Place),
    /// `after` is the number of requests that the turn had made when the round was planned.
    BeginRound {
        after: u32,
        plan: Result<Intent, ModelError>,
    },
    EndRound {
        request: u32,
        result: Result<RoundResult, ModelError>,
    },
    Rule {
        call: u16,
        ask: GateId,
        ruling: Ruling,
    },
    /// The broker gave this attempt no permit.
    Withhold {
        call: u16,
        attempt: u16,
    },
    EndCall {
        call: u16,
        attempt: u16,
        outcome: ToolOutcome,
    },
    UnresolvedNoted(u16),
    Recover,
    Proceed,
}

#[derive(Debug, Clone)]
pub struct Submission {
    pub endpoint: EndpointId,
    pub conversation: ConversationId,
    pub fingerprint: Digest,
    pub origin: Origin,
    pub utc_offset_minutes: i16,
    pub request: Content<Request>,
}

#[derive(Debug)]
pub struct RoundResult {
    pub calls: Vec<Proposal>,
    pub usage: Option<Usage>,
    pub truncated: bool,
    pub output: Content<Output>,
}

/// The broker's word on a call.
#[derive(Debug)]
pub enum Ruling {
    Allowed(Authority),
    Gated(Concern),
    Refused { verdict: Verdict, reason: Content<String> },
    Held,
}

pub(super) fn decide(turn: &Turn, command: Command, context: &Context) -> Result<Decision<Event>, Refusal> {
    let Some(accepted) = &turn.accepted else {
        let Command::Submit(submission) = command else { return Err(Refusal::UnknownTurn(turn.id)) };
        return accept(submission, context);
    };
    let is_live = turn.ended.is_none() && turn.cancelled_by.is_none();
    let is_owed = |work| pending::pending(turn).contains(&work);
    let decision = match command {
        Command::Submit(again) if again.fingerprint != accepted.fingerprint => {
            return Err(Refusal::KeyReused(turn.id));
        }
        Command::Cancel { by } if is_live => Decision::events(cancel(turn, by)),
        Command::Admit(_) if turn.is_at_rest() => Decision::nothing().and_reply(turn.release()),
        Command::Admit(place) if is_owed(Work::Join) => Decision::events([Event::Admitted { place }]),
        Command::BeginRound { after, plan } if is_owed(Work::Plan(after)) => Decision::events(match plan {
            Ok(intent) => vec![Event::RoundStarted { intent, boot: context.boot.seq }],
            Err(error) => fail_round(turn, error, context),
        }),
        Command::EndRound { request, result } if is_owed(Work::AskModel(request)) => {
            Decision::events(match result {
                Ok(result) => finish_round(turn, result),
                Err(error) => fail_round(turn, error, context),
            })
        }
        Command::Rule { call, ask, ruling } => follow_ruling(turn, call, ask, ruling, context),
        Command::Withhold { call, attempt } if is_owed(Work::Run { call, attempt }) => {
            Decision::events([Event::CallWithheld { call }])
        }
        Command::EndCall { call, attempt, outcome } if is_owed(Work::Run { call, attempt }) => {
            Decision::events(
                turn.call(call).map(|it| end_call(call, it, outcome, context)).unwrap_or_default(),
            )
        }
        Command::UnresolvedNoted(call) if is_owed(Work::ReportUnresolved { call }) => {
            let is_last = turn.numbered_calls().all(|(index, it)| index == call || it.is_done());
            Decision::events([Event::CallAbandoned { call }].into_iter().chain(is_last.then(cancelled)))
        }
        Command::Recover if is_live => Decision::events([Event::Recovered {}]),
        Command::Proceed if is_live && turn.is_held => Decision::events([Event::Proceeded {}]),
        _ => Decision::nothing(),
    };
    Ok(decision.on_behalf_of(accepted.endpoint.clone()))
}

fn accept(submission: Submission, context: &Context) -> Result<Decision<Event>, Refusal> {
    if context.log.unfinished_turns >= limits::UNFINISHED_TURNS {
        return Err(Refusal::TooManyTurns);
    }
    let Submission { endpoint, conversation, fingerprint, origin, utc_offset_minutes, request } = submission;
    let number = context.log.last_number.next();
    let tainted = false;
    let event =
        Event::Accepted { number, conversation, fingerprint, origin, tainted, utc_offset_minutes, request };
    Ok(Decision::events([event]).on_behalf_of(endpoint))
}

fn finish_round(turn: &Turn, result: RoundResult) -> Vec<Event> {
    let RoundResult { calls, usage, truncated, output } = result;
    let end = if calls.is_empty() {
        Some(Event::Ended { ending: Ending::Completed, error: Content::default() })
    } else if turn.rounds.len() + 1 >= limits::ROUNDS_PER_TURN {
        let rounds = limits::ROUNDS_PER_TURN;
        let error = format!("the model was still calling tools after {rounds} rounds; ask for less at once");
        Some(Event::Ended { ending: Ending::OutOfRounds, error: error.into() })
    } else {
        None
    };
    [Event::RoundFinished { calls, usage, truncated, output }].into_iter().chain(end).collect()
}

fn fail_round(turn: &Turn, error: ModelError, context: &Context) -> Vec<Event> {
    let fault = error.fault;
    // After a reboot, the model's server may simply not be up yet.
    let is_resuming = turn.accepted.as_ref().is_some_and(|accepted| accepted.seq < context.boot.seq)
        && context.now.since(context.boot.time) < limits::PROVIDER_START_UP;
    let excused = turn.setbacks.excused < limits::EXCUSED_ATTEMPTS_PER_ROUND
        && match fault {
            ModelFault::Interrupted => true,
            ModelFault::Unreachable | ModelFault::Overloaded => is_resuming,
            _ => false,
        };
    let back_off =
        limits::FIRST_RETRY_DELAY * if excused { 4 } else { 4u32.pow(turn.setbacks.failures.into()) };
    let wait = match fault {
        ModelFault::Interrupted | ModelFault::ContextOverflow => Some(Duration::ZERO),
        ModelFault::Unreachable | ModelFault::Broken | ModelFault::RateLimited | ModelFault::Overloaded => {
            Some(error.retry_after.unwrap_or(back_off))
        }
        ModelFault::OutOfCredit | ModelFault::BadKey | ModelFault::Rejected | ModelFault::Unavailable => None,
    };
    let has_attempts = excused || turn.setbacks.failures + 1 < limits::ATTEMPTS_PER_ROUND;
    match wait.filter(|wait| has_attempts && *wait <= limits::RETRY_DELAY) {
        Some(wait) => {
            let retry_at = (!wait.is_zero()).then(|| context.now.after(wait));
            vec![Event::RoundFailed { fault, excused, retry_at, error: error.message.into() }]
        }
        None => {
            let last =
                Event::RoundFailed { fault, excused, retry_at: None, error: error.message.clone().into() };
            vec![last, Event::Ended { ending: Ending::ModelFailed(fault), error: error.message.into() }]
        }
    }
}

fn follow_ruling(turn: &Turn, index: u16, ask: GateId, ruling: Ruling, context: &Context) -> Decision<Event> {
    let in_use =
        turn.call(index).filter(|call| turn.cancelled_by.is_none() && turn.uses_gate(index, call, ask));
    let Some(call) = in_use else { return Decision::reply(Message::Broker(broker::Command::Close(ask))) };
    Decision::events(match ruling {
        _ if !call.needs_ruling() => None,
        Ruling::Gated(concern) => {
            (call.stage != Stage::Gated).then_some(Event::CallGated { call: index, gate: ask, concern })
        }
        Ruling::Refused { verdict, reason } => Some(Event::CallDropped { call: index, verdict, reason }),
        // It asks again once it may proceed.
        _ if turn.is_held => None,
        Ruling::Held => Some(Event::Held {}),
        Ruling::Allowed(authority) => Some(start(index, call, authority, context)),
    })
}

fn start(index: u16, call: &Call, authority: Authority, context: &Context) -> Event {
    Event::CallStarted {
        call: index,
        attempt: call.attempts.saturating_add(1),
        boot: context.boot.seq,
        authority,
    }
}

fn end_call(index: u16, call: &Call, ended: ToolOutcome, context: &Context) -> Vec<Event> {
    let was_interrupted = call.stage != Stage::Running { boot: context.boot.seq };
    // A read that timed out would only time out again. The model is told, and may choose otherwise.
    let is_worth_repeating = ended.outcome == Outcome::Unknown && (call.is_write() || was_interrupted);
    let may_repeat = call.action().is_some_and(|action| action.traits.is_safe_to_repeat())
        && call.runs + 1 < limits::ATTEMPTS_PER_CALL;
    let repeat = call.authority.filter(|_| is_worth_repeating && may_repeat);
    let concluded = repeat.is_none() && !(call.is_write() && call.leaves_doubt(ended.outcome));
    let again = repeat.map(|authority| start(index, call, authority, context));
    [finished(index, ended, concluded)].into_iter().chain(again).collect()
}

fn finished(call: u16, ToolOutcome { outcome, text, tainted }: ToolOutcome, concluded: bool) -> Event {
    Event::CallFinished { call, outcome, tainted, concluded, result: text.into() }
}

/// The turn ends at once, unless the broker first has to hear of a write that was cut off.
fn cancel(turn: &Turn, by: EndpointId) -> Vec<Event> {
    let mut events = vec![Event::CancelRequested { by }];
    let mut has_unresolved = false;
    for (index, call) in turn.numbered_calls().filter(|(_, call)| !call.is_done()) {
        let is_running = matches!(call.stage, Stage::Running { .. });
        has_unresolved |= call.in_doubt || (is_running && call.is_write());
        if is_running {
            let cut_off =
                ToolOutcome::trusted(Outcome::Unknown, "The turn was cancelled while the tool was running.");
            events.push(finished(index, cut_off, !call.is_write()));
        } else if !call.in_doubt {
            events.push(Event::CallDropped {
                call: index,
                verdict: Verdict::Cancelled,
                reason: Content::default(),
            });
        }
    }
    events.extend((!has_unresolved).then(cancelled));
    events
}

fn cancelled() -> Event {
    Event::Ended { ending: Ending::Cancelled, error: Content::default() }
}
