use std::sync::Arc;

use super::{Answer, Ask, Broker, Concern, Condition, Event, Gate, Halt, Verdict, authorize};
use crate::{
    ids::{CallId, Digest, EndpointId, GateId, MeetingId, RuleId, Time, ToolName, TurnId},
    limits,
    machine::{Context, Decision, Message},
    policy::{Day, Rate, Spend, Wire},
    record::Content,
    refusal::Refusal,
    turn,
};

#[derive(Debug)]
pub enum Command {
    Authorize(Ask),
    /// Does nothing to a gate that is not open: the first answer wins.
    Answer {
        gate: GateId,
        reply: Reply,
        by: EndpointId,
    },
    Expire(GateId),
    /// The turn has no more use for this request, nor for its gate or its leases.
    Close(GateId),
    /// This process will not run the turn, so others must not wait for its leases.
    EndGrant(GateId),
    NoteUnresolved {
        call: CallId,
        digest: Digest,
    },
    Halt(Halt),
    /// The turn wants to hear when it may go on. If it is parked, that takes a resume even with no halt.
    AwaitResume {
        turn: TurnId,
        is_parked: bool,
    },
    Resume {
        by: EndpointId,
    },
    /// A rule that is already there gets the new expiry, and keeps its count.
    AddRule {
        rule: RuleId,
        tool: ToolName,
        conditions: Vec<Condition>,
        rate: Rate,
        expires: Time,
        by: EndpointId,
    },
    RevokeRule {
        rule: RuleId,
        by: EndpointId,
    },
    /// The only hand-off that is not repeated, so a crash just then leaves one round uncounted.
    Spend {
        turn: TurnId,
        endpoint: EndpointId,
        day: Day,
        spend: Spend,
    },
    AskGist {
        endpoint: EndpointId,
        day: Day,
    },
    SpendOnGist {
        endpoint: EndpointId,
        day: Day,
        spend: Spend,
    },
    SpendOnMeeting {
        meeting: MeetingId,
        endpoint: EndpointId,
        day: Day,
        spend: Spend,
    },
}

/// All that the owner says to one gate.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Reply {
    pub answer: Answer,
    /// The reason for a denial, or the answer to a question.
    pub text: Option<String>,
    /// With an approval: the arguments to run instead, and their digest.
    pub edit: Option<(Digest, Arc<str>)>,
}

impl Reply {
    pub fn check(&self, gate: &Gate) -> Result<(), Refusal> {
        Refusal::check_length(
            "reason or answer",
            self.text.as_deref().unwrap_or_default(),
            limits::REPLY_TO_GATE_BYTES,
        )?;
        let advice = match (self.answer, gate.concern) {
            (Answer::Deny, _) | (Answer::Happened, Concern::UnknownOutcome) if self.edit.is_none() => {
                return Ok(());
            }
            (Answer::Text, Concern::Question) if self.text.is_some() && self.edit.is_none() => return Ok(()),
            (_, Concern::Question) => "it is a question, so answer it in words or deny it",
            (_, Concern::UnknownOutcome) if self.edit.is_some() => {
                "its call may have run as it is, so it cannot be edited; deny it and ask for the other call"
            }
            (Answer::Approve, _) => return Ok(()),
            _ if self.edit.is_some() => "only an approval can edit its arguments",
            (Answer::Happened, _) => "its call has not run, so it cannot have happened; approve or deny it",
            _ => "it is not a question; approve or deny it",
        };
        Err(Refusal::WrongAnswer { gate: gate.id, advice })
    }

    /// Whether the gate was settled this way, by this very reply or by an earlier one like it.
    pub fn outcome(&self, gate: Gate) -> Result<Gate, Refusal> {
        let Some(first) = &gate.settlement else { return Ok(gate) };
        let is_alike = first.verdict == self.answer.into()
            && match self.answer {
                Answer::Approve => {
                    self.edit.as_ref().map_or(gate.edited.is_none(), |it| it.0 == gate.action.digest)
                }
                Answer::Text => first.reason.as_deref() == self.text.as_ref(),
                Answer::Deny | Answer::Happened => true,
            };
        let edit = if gate.edited.is_some() { ", with edited arguments" } else { "" };
        let how = first.verdict.describe(first.by.as_ref()) + edit;
        if is_alike { Ok(gate) } else { Err(Refusal::GateClosed { gate: gate.id, how }) }
    }
}

pub(super) fn decide(
    broker: &Broker,
    command: Command,
    context: &Context,
) -> Result<Decision<Event>, Refusal> {
    let unsettled = |id| broker.gates.get(&id).filter(|gate| gate.settlement.is_none());
    Ok(match command {
        Command::Authorize(ask) => authorize::authorize(broker, ask, context),
        Command::Answer { gate, reply, by } => match unsettled(gate) {
            Some(gate) if gate.is_open(context.now) => take_answer(broker, gate, reply, by, context)?,
            Some(gate) => lapse(gate, Verdict::Expired),
            None => Decision::nothing(),
        },
        Command::Expire(gate) => {
            unsettled(gate).map_or_else(Decision::nothing, |it| lapse(it, Verdict::Expired))
        }
        Command::EndGrant(ask) => Decision::events(end_grant(broker, ask)),
        Command::Close(ask) => close(broker, ask),
        Command::NoteUnresolved { call, digest } => {
            let is_new = !broker.unresolved.contains(&(digest, call));
            Decision::events(is_new.then_some(Event::WriteUnresolved { call, digest }))
                .and_reply([Message::Turn(call.turn, turn::Command::UnresolvedNoted(call.index))])
        }
        Command::Halt(by) => {
            let outranks = broker.halt.as_ref().is_none_or(|halt| *halt != by && by == Halt::Recovery);
            Decision::events(outranks.then_some(Event::Halted { by }))
        }
        Command::AwaitResume { turn, is_parked: false } if broker.halt.is_none() => {
            Decision::reply(proceed(turn))
        }
        Command::AwaitResume { turn, .. } => {
            Decision::events((!broker.held.contains(&turn)).then_some(Event::TurnHeld { turn }))
        }
        Command::Resume { by } => match broker.halt {
            None if broker.held.is_empty() => Decision::nothing(),
            Some(Halt::Recovery) if by != EndpointId::HOST => return Err(Refusal::UnderReview),
            _ => {
                Decision::events([Event::Resumed { by }]).and_reply(broker.held.iter().copied().map(proceed))
            }
        },
        Command::AddRule { rule, tool, conditions, rate, expires, by } => {
            let others = broker.rules.values().filter(|it| it.id != rule && context.now < it.expires);
            if others.count() >= limits::RULES {
                return Err(Refusal::TooManyRules);
            }
            Decision::events([Event::RuleAdded { rule, tool, rate, expires, conditions: conditions.into() }])
                .on_behalf_of(by)
        }
        Command::RevokeRule { rule, .. } if !broker.rules.contains_key(&rule) => {
            return Err(Refusal::UnknownRule(rule));
        }
        Command::RevokeRule { rule, by } => Decision::events([Event::RuleRevoked { rule }]).on_behalf_of(by),
        Command::AskGist { endpoint, day } => match context.policy.budgets.gists_per_day() {
            cap if broker.gists_on(day) >= cap => return Err(Refusal::TooManyGists(cap)),
            _ => Decision::events([Event::GistAsked { day }]).on_behalf_of(endpoint),
        },
        Command::SpendOnGist { endpoint, day, spend } => {
            Decision::events([Event::SpentOnGist { day, spend }]).on_behalf_of(endpoint)
        }
        Command::SpendOnMeeting { meeting, endpoint, day, spend } => {
            Decision::events([Event::SpentOnMeeting { meeting, day, spend }]).on_behalf_of(endpoint)
        }
        Command::Spend { turn, endpoint, day, spend } => {
            Decision::events([Event::Spent { turn, day, spend }]).on_behalf_of(endpoint)
        }
    })
}

fn take_answer(
    broker: &Broker,
    gate: &Gate,
    reply: Reply,
    by: EndpointId,
    context: &Context,
) -> Result<Decision<Event>, Refusal> {
    reply.check(gate)?;
    let verdict = reply.answer.into();
    let mut decision = settle(gate, verdict, Some(by), reply.text.map(Content::from).unwrap_or_default());
    if let Some((digest, arguments)) = reply.edit.filter(|(digest, _)| *digest != gate.action.digest) {
        decision.events.insert(
            0,
            Event::GateEdited { gate: gate.id, call: gate.call, digest, arguments: arguments.into() },
        );
    }
    if gate.counts_as_denial(verdict)
        && broker.halt.is_none()
        && broker.is_a_denial_too_many(gate.call, context)
    {
        decision.events.push(authorize::trip(Wire::Denials, gate.call));
    }
    Ok(decision)
}

fn lapse(gate: &Gate, verdict: Verdict) -> Decision<Event> {
    settle(gate, verdict, None, Content::default())
}

fn settle(gate: &Gate, verdict: Verdict, by: Option<EndpointId>, reason: Content<String>) -> Decision<Event> {
    Decision::events([Event::GateSettled { gate: gate.id, call: gate.call, verdict, by, reason }])
        .because(gate.opened)
        .on_behalf_of(gate.endpoint.clone())
}

fn close(broker: &Broker, ask: GateId) -> Decision<Event> {
    let gate = broker.gates.get(&ask);
    let mut decision = match gate {
        Some(gate) if gate.settlement.is_none() => lapse(gate, Verdict::Cancelled),
        Some(gate) => Decision::nothing().on_behalf_of(gate.endpoint.clone()),
        None => Decision::nothing(),
    };
    decision.events.extend(gate.map(|gate| Event::GateClosed { gate: ask, call: gate.call }));
    decision.events.extend(end_grant(broker, ask));
    decision
}

fn end_grant(broker: &Broker, ask: GateId) -> Option<Event> {
    broker.grant(ask).map(|grant| Event::GrantEnded { ask, call: grant.call })
}

fn proceed(turn: TurnId) -> Message {
    Message::Turn(turn, turn::Command::Proceed)
}
