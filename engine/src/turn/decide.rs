use super::{
    Accepted, Commission, Ending, Event, Fallback, Opening, Origin, Output, Place, Proposal, Relay, Request,
    Round, Ruling, Stage, Turn, Work, calling, delegation, pending, scheduled, setback::fail_round,
};
use crate::{
    alias::{Preferences, Tag},
    attachment::Attachment,
    broker::{self, Action},
    ids::{CallId, ConversationId, Digest, EndpointId, GateId},
    lane::{Errand, Terms},
    limits,
    machine::{Context, Decision, Message},
    policy::{Day, Finding, Spend},
    ports::{
        model::{ModelError, Usage, Wanted},
        tool::ToolOutcome,
    },
    prompt::Plan,
    record::Content,
    refusal::Refusal,
    schedule::Occurrence,
    view::News,
    workspace::Visit,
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
        plan: Result<Plan, ModelError>,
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
    EndCheck {
        call: u16,
        runs: u16,
        finding: Finding,
        evidence: Option<String>,
    },
    UnresolvedNoted(u16),
    /// In place of `EndCall`, for a call that a lane is to carry out.
    Delegate {
        call: u16,
        attempt: u16,
        terms: Terms,
        errand: Errand,
    },
    /// These two are from a turn to its lane's, which answers with the third.
    Serve(Box<Commission>),
    Recall {
        parent: CallId,
        by: EndpointId,
    },
    Report {
        call: u16,
        child: Box<Turn>,
    },
    /// Pictures from a tool, for the reply.
    Illustrate(Vec<Attachment>),
    NoteSight(bool),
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
    pub label: Option<EndpointId>,
    pub news: Vec<News>,
    pub relay: Option<Relay>,
    /// The request itself holds outside text.
    pub tainted: bool,
    pub tag: Option<(Tag, Content<Preferences>)>,
    pub wanted: Option<Wanted>,
    pub visit: Option<Visit>,
    pub attachments: Vec<Attachment>,
    pub scheduled: Option<Box<(Occurrence, Content<Opening>)>>,
}

#[derive(Debug)]
pub struct RoundResult {
    pub calls: Vec<Proposal>,
    /// For each call that does not fit its schema, why not.
    pub objections: Vec<(u16, String)>,
    pub usage: Option<Usage>,
    /// An estimate, where the provider gave no usage.
    pub spend: Spend,
    pub truncated: bool,
    pub output: Content<Output>,
}

pub(super) fn decide(turn: &Turn, command: Command, context: &Context) -> Result<Decision<Event>, Refusal> {
    let Some(accepted) = &turn.accepted else {
        return match command {
            Command::Submit(submission) => accept(submission, context),
            Command::Serve(commission) => Ok(delegation::begin(turn.id, *commission)),
            Command::Recall { parent, .. } => {
                let report = Command::Report { call: parent.index, child: Box::new(turn.clone()) };
                Ok(Decision::reply(Message::Turn(parent.turn, report)))
            }
            _ => Err(Refusal::UnknownTurn(turn.id)),
        };
    };
    let is_live = turn.ended.is_none() && turn.cancelled_by.is_none();
    let is_owed = |work| pending::pending(turn).contains(&work);
    let mut decision = match command {
        Command::Submit(again) if again.fingerprint != accepted.fingerprint => {
            return Err(Refusal::KeyReused(turn.id));
        }
        Command::Submit(_) => Decision::nothing()
            .and_reply(turn.relay.as_ref().and_then(|it| it.0.hand_off(&accepted.endpoint, turn.text()))),
        Command::Cancel { by } | Command::Recall { by, .. } if is_live => {
            Decision::events(cancel(turn, by)).and_reply(unheeded_grants(turn))
        }
        Command::Admit(_) if turn.is_at_rest() => Decision::nothing().and_reply(turn.release()),
        Command::Admit(place) if is_owed(Work::Join) => {
            Decision::events([Event::Admitted { place }].into_iter().chain(scheduled::open(turn)))
        }
        Command::BeginRound { after, plan } if is_owed(Work::Plan(after)) => Decision::events(match plan {
            Ok(Plan { intent, frame, skipped, .. }) => {
                let is_news = |it: &Fallback| turn.models_left().all(|known| known.from != it.from);
                let skipped = skipped.into_iter().filter(is_news).map(|fallback| Event::Skipped { fallback });
                let framed = (frame != turn.frame).then_some(Event::Framed { frame });
                skipped
                    .chain(framed)
                    .chain([Event::RoundStarted { intent, boot: context.boot.seq }])
                    .collect()
            }
            Err(error) => fail_round(turn, error, context),
        }),
        Command::EndRound { request, result } if is_owed(Work::AskModel(request)) => match result {
            Ok(result) => finish_round(turn, accepted, result, context),
            Err(error) => Decision::events(fail_round(turn, error, context)),
        },
        Command::Rule { call, ask, ruling } => calling::follow_ruling(turn, call, ask, ruling, context),
        Command::Withhold { call, attempt } if is_owed(Work::Run { call, attempt }) => {
            Decision::events([Event::CallWithheld { call }])
        }
        Command::EndCall { call, attempt, outcome } if is_owed(Work::Run { call, attempt }) => {
            Decision::events(
                turn.call(call).map(|it| calling::end_call(call, it, outcome, context)).unwrap_or_default(),
            )
        }
        Command::EndCheck { call, runs, finding, evidence } if is_owed(Work::Check { call, runs }) => {
            Decision::events([Event::CallChecked {
                call,
                finding,
                evidence: Content(evidence.map(Into::into)),
            }])
        }
        Command::UnresolvedNoted(call) if is_owed(Work::ReportUnresolved { call }) => {
            let is_last = turn.numbered_calls().all(|(index, it)| index == call || it.is_done());
            Decision::events([Event::CallAbandoned { call }].into_iter().chain(is_last.then(cancelled)))
        }
        Command::Delegate { call, attempt, terms, errand } if is_owed(Work::Run { call, attempt }) => {
            Decision::events(delegation::delegate(turn, call, terms, errand))
        }
        Command::Serve(_) | Command::Recall { .. } => Decision::nothing().and_reply(turn.report()),
        Command::Report { call, child } => {
            Decision::events(delegation::take_report(turn, call, &child)).because(child.seq.max(accepted.seq))
        }
        Command::Illustrate(mut pictures) if is_live => {
            pictures.retain(|new| turn.visuals.iter().all(|old| old.filed != new.filed));
            Decision::events(attached(pictures, true))
        }
        Command::NoteSight(sees_images) if is_live && sees_images != turn.sees_images => {
            Decision::events([Event::SightNoted { sees_images }])
        }
        Command::Recover if is_live => Decision::events([Event::Recovered {}]),
        Command::Proceed if is_live && turn.is_held => Decision::events([Event::Proceeded {}]),
        _ => Decision::nothing(),
    };
    scheduled::rescue(turn, &mut decision.events);
    Ok(decision.on_behalf_of(accepted.endpoint.clone()))
}

fn accept(submission: Submission, context: &Context) -> Result<Decision<Event>, Refusal> {
    // A yes has to get through, since it is how unfinished turns become fewer.
    if context.log.unfinished_turns >= limits::UNFINISHED_TURNS && submission.relay.is_none() {
        return Err(Refusal::TooManyTurns);
    }
    let Submission { endpoint, conversation, fingerprint, origin, utc_offset_minutes, request, .. } =
        submission;
    let Submission { label, news, relay, tainted, tag, wanted, attachments, .. } = submission;
    let answer =
        relay.as_ref().zip(request.get()).and_then(|(relay, it)| relay.hand_off(&endpoint, &it.text));
    let number = context.log.last_number.next();
    let event =
        Event::Accepted { number, conversation, fingerprint, origin, tainted, utc_offset_minutes, request };
    let mut events = vec![event];
    events.extend(tag.map(|(tag, preferences)| Event::Tagged { tag, preferences }));
    events.extend(wanted.map(|wanted| Event::Directed { wanted }));
    events.extend(submission.visit.map(|visit| Event::Situated { visit }));
    events.extend(submission.scheduled.map(|it| Event::Scheduled { occurrence: it.0, opening: it.1 }));
    events.extend(label.map(|label| Event::Labelled { label }));
    events.extend(attached(attachments, false));
    match relay {
        Some(relay) => {
            events.extend([
                Event::Relayed { relay },
                Event::Ended { ending: Ending::Completed, error: Content::default() },
            ]);
        }
        None => events.extend((!news.is_empty()).then_some(Event::Briefed { news })),
    }
    Ok(Decision::events(events).and_reply(answer).on_behalf_of(endpoint))
}

fn attached(attachments: Vec<Attachment>, is_from_tool: bool) -> Option<Event> {
    let files: Vec<_> = attachments.iter().map(|it| it.filed).collect();
    (!files.is_empty()).then(|| Event::Attached { files, is_from_tool, attachments: attachments.into() })
}

fn finish_round(turn: &Turn, accepted: &Accepted, result: RoundResult, context: &Context) -> Decision<Event> {
    let RoundResult { calls, objections, usage, spend, truncated, output } = result;
    let end = ending(turn, &calls).map(|(ending, error)| Event::Ended { ending, error });
    let rejections = objections.into_iter().map(|(call, why)| Event::CallRejected { call, why: why.into() });
    let spent = context.policy.budgets.tracks(&accepted.endpoint, spend).then(|| {
        let (endpoint, day) = (accepted.endpoint.clone(), Day::of(context.now, accepted.utc_offset_minutes));
        Message::Broker(broker::Command::Spend { turn: turn.id, endpoint, day, spend })
    });
    let finished = Event::RoundFinished { calls, usage, truncated, output };
    Decision::events([finished].into_iter().chain(rejections).chain(end)).and_reply(spent)
}

/// How the turn ends, if a round that makes these calls ends it.
fn ending(turn: &Turn, calls: &[Proposal]) -> Option<(Ending, Content<String>)> {
    let rounds_with = |action: &Action| {
        let made_it =
            |round: &&Round| turn.calls[round.calls.clone()].iter().any(|it| it.action() == Some(action));
        1 + turn.rounds.iter().filter(made_it).count()
    };
    let repeats = match turn.visit {
        Some(_) => limits::ROUNDS_WITH_ONE_CALL_IN_WORKSPACE,
        None => limits::ROUNDS_WITH_ONE_CALL,
    };
    if calls.is_empty() {
        Some((Ending::Completed, Content::default()))
    } else if calls.iter().filter_map(Proposal::action).any(|it| rounds_with(it) >= repeats) {
        Some((
            Ending::Looping,
            format!("the model made the same call in {repeats} rounds, so it was stopped").into(),
        ))
    } else if turn.rounds.len() + 1 >= turn.round_limit() {
        let rounds = turn.round_limit();
        Some((
            Ending::OutOfRounds,
            format!("the model was still calling tools after {rounds} rounds; ask for less at once").into(),
        ))
    } else {
        None
    }
}

/// The turn ends at once, unless a lane has to stop first, or the broker to hear of a write that was cut off.
fn cancel(turn: &Turn, by: EndpointId) -> Vec<Event> {
    let mut events = vec![Event::CancelRequested { by }];
    let mut has_unresolved = false;
    for (event, is_unresolved) in turn.numbered_calls().map(|(index, call)| calling::cut_off(index, call)) {
        events.extend(event);
        has_unresolved |= is_unresolved;
    }
    events.extend((!has_unresolved).then(cancelled));
    events
}

/// A held turn lets a grant pass without a record, and the broker would keep its leases for good.
fn unheeded_grants(turn: &Turn) -> impl Iterator<Item = Message> {
    let asking = turn.numbered_calls().filter(|(_, call)| turn.is_held && call.stage == Stage::Proposed);
    asking.map(|(index, call)| Message::Broker(broker::Command::Close(turn.ask_id(index, call))))
}

fn cancelled() -> Event {
    Event::Ended { ending: Ending::Cancelled, error: Content::default() }
}
