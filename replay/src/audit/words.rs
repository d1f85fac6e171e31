//! What an event means, in a sentence. It never reads content.

use std::time::Duration;

use cos_engine::{
    alias::Shown,
    broker::{self, Authority, Concern, Halt, Verdict},
    conversation, endpoint,
    event::Event,
    ids::EndpointId,
    policy::Finding,
    ports::model::Wanted,
    ports::{model::ModelFault, tool::Outcome},
    system,
    turn::{self, Call, Ending, Flaw, Proposal, Status, Turn},
};

use crate::case::{Attempt, Case, Seen};

pub(super) fn summary(seen: &Seen) -> String {
    let is_a_lanes = seen.case.is_some_and(|case| case.turn.id.is_a_lanes());
    if is_a_lanes { format!("in a lane: {}", sentence(seen)) } else { sentence(seen) }
}

fn sentence(seen: &Seen) -> String {
    let header = &seen.record.header;
    let call = seen.case.and_then(|case| case.turn.call(seen.calls().start));
    match (&seen.event, seen.case) {
        (Event::Turn(event), Some(case)) => of_turn(event, case, call, seen),
        (Event::Turn(_), None) => String::new(),
        (Event::Broker(event), _) => of_broker(event, call),
        (Event::System(event), _) => of_system(event),
        (Event::Endpoint(event), _) => of_endpoint(event, &who(header.endpoint.as_ref())),
        (Event::Conversation(event), _) => of_conversation(event),
        (Event::Meeting(event), _) => super::meeting_words::summary(event, &who(header.endpoint.as_ref())),
        (Event::Schedule(event), _) => {
            super::schedule_words::summary(event, header, &who(header.endpoint.as_ref()))
        }
        (Event::Voice(_), _) => format!("{} enrolled a voice", who(header.endpoint.as_ref())),
        (Event::Text(_), _) => "stored a new version of the system text or the tool schemas".into(),
        (Event::Views(event), _) => super::views::summary(event, header),
    }
}

fn of_conversation(event: &conversation::Event) -> String {
    use conversation::Event::*;
    match event {
        Queued { .. } => "joined its conversation".into(),
        Released { .. } => "made way for the next turn".into(),
        SummaryWanted { need } => format!("its first {} need a summary", count(need.turns, "turn")),
        Summarised { turns, model, .. } => {
            format!("{model} summarised its first {}, which all stay", count(*turns, "turn"))
        }
        SummaryFailed { fault } => format!("no summary was written, because the model {}", fault.predicate()),
    }
}

fn of_frame(frame: &turn::Frame) -> String {
    let parts = [
        frame.summary.map(|it| format!("the summary in event {}", it.seq)),
        (frame.omitted_turns > 0)
            .then(|| format!("nothing of {}", count(frame.omitted_turns, "earlier turn"))),
        (!frame.recalled.is_empty()).then(|| count(frame.recalled.len() as u64, "named message")),
        (frame.pages || frame.detail == turn::Detail::Brief).then(|| "only the start of long results".into()),
    ];
    let parts: Vec<_> = parts.into_iter().flatten().collect();
    format!(
        "its model is shown {}",
        if parts.is_empty() { "its history whole".into() } else { parts.join(", ") }
    )
}

fn of_turn(event: &turn::Event, case: &Case, call: Option<&Call>, seen: &Seen) -> String {
    use turn::Event::*;
    let time = seen.record.header.time;
    let (turn, tool, model) = (&case.turn, tool(call), model(&case.turn));
    let answer_time = duration(time.since(case.requested_at.unwrap_or(time)));
    match event {
        Accepted { .. } if turn.id.is_a_lanes() => format!("the model gave it its task; turn {}", turn.id),
        Accepted { origin, .. } => format!("{} asked ({origin}); turn {}", who(case.endpoint()), turn.id),
        Scheduled { occurrence, .. } => super::schedule_words::started(occurrence),
        Labelled { label } => format!("its client calls itself {label}"),
        Briefed { news } => {
            format!("its model is told of {} that the owner moved", count(news.len() as u64, "view"))
        }
        Relayed { relay } => super::views::relayed(relay),
        Admitted { place } if place.position == 0 => "began, as the first of its conversation".into(),
        Admitted { place } => format!("began, after {}", count(place.position, "earlier turn")),
        RoundStarted { intent, .. } => {
            let outside = if intent.tainted { ", with outside text in its history" } else { "" };
            format!("round {} went to {model}{outside}", turn.rounds.len() + 1)
        }
        RoundFailed { fault: ModelFault::Interrupted, .. } => {
            format!("cos stopped before {model} had answered")
        }
        RoundFailed { fault, retry_at, .. } => {
            let retry = retry_at.map(|at| format!("; trying again in {}", duration(at.since(time))));
            let failure = match case.requested_at {
                Some(_) => format!("{model} failed after {answer_time}"),
                None => "no model could be chosen".into(),
            };
            format!("{failure}: {}{}", plain(fault), retry.unwrap_or_default())
        }
        RoundFinished { calls, .. } if case.requested_at.is_none() => match &calls[..] {
            [] => "cos wrote the reply itself, with no model".into(),
            _ => format!("cos itself called {}", calls.iter().map(proposal).collect::<Vec<_>>().join(", ")),
        },
        RoundFinished { calls, truncated, .. } if calls.is_empty() => {
            let cut = if *truncated { ", cut short by its output limit" } else { "" };
            format!("{model} replied in {answer_time}{cut}")
        }
        RoundFinished { calls, .. } => {
            let calls: Vec<_> = calls.iter().map(proposal).collect();
            format!("{model} called {} after {answer_time}", calls.join(", "))
        }
        CallGated { .. } => format!("{tool} waits for the owner"),
        CallStarted { call, attempt, .. } => {
            let again = if *attempt > 1 { format!(" again (attempt {attempt})") } else { String::new() };
            let allowance = case.attempts_at(*call).next_back().map(allowance).unwrap_or_default();
            format!("{tool} started{again}, {allowance}")
        }
        CallWithheld { .. } => format!("{tool} got no permit after all, so this attempt never ran"),
        CallFinished { outcome: Outcome::Unknown, .. } if seen.is_cut_off_by_a_restart() => {
            let doubt =
                if call.is_some_and(Call::is_write) { ": it is UNKNOWN whether it took effect" } else { "" };
            format!("cos stopped while {tool} ran{doubt}")
        }
        CallFinished { call: index, outcome, .. } => {
            let started = case.attempts_at(*index).next_back().map_or(time, |attempt| attempt.started);
            finished(&tool, *outcome, call.is_some_and(Call::is_write), &duration(time.since(started)))
        }
        CallDropped { call: index, verdict, .. } => {
            let status = call.map_or("dropped", |call| status(call.status()));
            format!("{tool}: {status} ({})", answer(*verdict, case.dropped_by(*index), call))
        }
        CallAbandoned { .. } => format!("{tool} was given up with its outcome unknown"),
        CallApproved { edit: None, .. } => format!("{tool} may run"),
        CallApproved { edit: Some(_), .. } => format!("{tool} may run, with the owner's arguments"),
        CallRejected { .. } => "the model is told how its arguments miss the schema".into(),
        CheckStarted { tool: check, .. } => format!("{check} looks for evidence of {tool}"),
        CallChecked { finding, .. } => format!("{tool}: {}", found(*finding)),
        Tagged { .. } => "its client gave it a name or a number of its own".into(),
        Directed { wanted: Wanted::Tier(tier) } => format!("its client asked for the {tier} model"),
        Directed { wanted: Wanted::Named(name) } => format!("its client asked for {name}"),
        FellBack { fallback } => format!("goes on with another model, because {fallback}"),
        Skipped { fallback } => format!("skips a model, because {fallback}"),
        Framed { frame } => of_frame(frame),
        Situated { visit } => format!("works in the workspace {}, in {} mode", visit.workspace, visit.mode),
        CallDelegated { child, .. } => format!("a lane takes the task, as turn {child}"),
        Chartered { parent, .. } => format!("is a lane's, for call {parent}"),
        LaneReported { standing, .. } => format!("a lane reports that it is now {standing}"),
        Attached { files, is_from_tool: false, .. } => {
            format!("has {}", count(files.len() as u64, "attachment"))
        }
        Attached { .. } => "a tool gave a picture for the reply".into(),
        SightNoted { sees_images: true } => "its model is shown the pictures".into(),
        SightNoted { .. } => "its model cannot see the pictures".into(),
        Parked {} => "is parked, because cos kept stopping while it ran".into(),
        Held {} => "waits, because actions are halted".into(),
        Recovered {} => "waits for a review, because the log may have lost some of it".into(),
        Proceeded {} => "goes on".into(),
        CancelRequested { by } => format!("{by} cancelled it"),
        Ended { ending, .. } => {
            let took = duration(time.since(turn.accepted.as_ref().map_or(time, |accepted| accepted.time)));
            format!("{} after {took}; {}", ended(*ending), writes(turn))
        }
    }
}

fn finished(tool: &str, outcome: Outcome, is_write: bool, took: &str) -> String {
    match (outcome, is_write) {
        (Outcome::Reported, true) => format!("{tool} reported success after {took}; nothing confirms it yet"),
        (Outcome::Confirmed, _) => format!("{tool} wrote in {took}, and read it back"),
        (Outcome::Reported, false) => format!("{tool} answered in {took}"),
        (Outcome::Failed, _) => format!("{tool} FAILED after {took}"),
        (Outcome::Unknown, true) => format!("{tool} gave no answer: it is UNKNOWN whether it took effect"),
        (Outcome::Unknown, false) => format!("{tool} gave no answer"),
    }
}

pub(super) fn found(finding: Finding) -> &'static str {
    match finding {
        Finding::Confirmed => "its check confirmed it",
        Finding::Failed => "its check shows that it FAILED",
        Finding::NotFound => "its check found NO TRACE of it",
        Finding::Unchecked => "its check could not be made",
    }
}

fn ended(ending: Ending) -> String {
    match ending {
        Ending::Completed => "completed".into(),
        Ending::Cancelled => "cancelled".into(),
        Ending::ModelFailed(fault) => format!("failed ({})", plain(fault)),
        Ending::Looping => "failed (it kept making one call)".into(),
        Ending::OutOfRounds => "failed (out of rounds)".into(),
    }
}

/// What was really done, whatever the reply claims.
fn writes(turn: &Turn) -> String {
    let is_unbrokered =
        turn.ended.as_ref().is_some_and(|it| it.ending == Ending::ModelFailed(ModelFault::Unbrokered));
    writes_among(turn.all_calls().map(|(_, call, _)| call), is_unbrokered)
}

pub(super) fn writes_among<'a>(calls: impl Iterator<Item = &'a Call>, is_unbrokered: bool) -> String {
    let writes = calls.filter(|call| may_write(call));
    let mut writes: Vec<_> =
        writes.map(|it| format!("{}: {}", tool(Some(it)), status(it.status()))).collect();
    if is_unbrokered {
        writes.push("its agent used a tool without leave: it is UNKNOWN what that changed".into());
    }
    if writes.is_empty() { "nothing was sent or changed".into() } else { writes.join("; ") }
}

/// Nobody knows what an invalid call was meant to do.
pub(super) fn may_write(call: &Call) -> bool {
    call.is_write() || call.flaw().is_some()
}

fn of_broker(event: &broker::Event, call: Option<&Call>) -> String {
    use broker::Event::*;
    match event {
        GateOpened { gate, action, concern, .. } => {
            let tool = &action.tool;
            let question = match concern {
                Concern::Class => format!("may {tool} run? Its class is {}", action.traits.class),
                Concern::Repeat => format!("may {tool} run? This turn has already made the same call"),
                Concern::UnresolvedTwin => format!("may {tool} run? The same call was cut off earlier"),
                Concern::Tainted => format!("may {tool} run? The turn has read outside text"),
                Concern::RuleSpent => format!("may {tool} run? Its rule has reached its rate"),
                Concern::UnsourcedAddress => format!("may {tool} go to an address that no source gave?"),
                Concern::Question => "the model's question".into(),
                Concern::UnknownOutcome => format!("did {tool} take effect?"),
            };
            format!("gate {gate} asks: {question}")
        }
        GateSettled { gate, verdict, by, .. } => {
            format!("gate {gate}: {}", answer(*verdict, by.as_ref(), call))
        }
        GateClosed { gate, .. } => format!("gate {gate} is closed"),
        WriteUnresolved { .. } => format!("{} is unresolved, so the same call will ask first", tool(call)),
        Halted { by: Halt::Owner(by) } => format!("{by} halted all actions"),
        Halted { by: Halt::Recovery } => "actions are halted until the host has reviewed the log".into(),
        Halted { by: Halt::Tripwire { wire, .. } } => {
            format!("a TRIPWIRE halted all actions: {}", wire.describe())
        }
        TurnHeld { .. } => "will go on at the next resume".into(),
        GateEdited { gate, .. } => format!("gate {gate}: the owner edited the arguments"),
        Granted { .. } => format!("{} may run once what it touches is free", tool(call)),
        GrantEnded { .. } => format!("{} no longer holds what it touches", tool(call)),
        CallForbidden { .. } => format!("policy forbids {}", tool(call)),
        RuleAdded { rule, tool, rate, expires, .. } => {
            format!("rule {rule} allows {tool} {rate} until {expires}")
        }
        RuleRevoked { rule } => format!("rule {rule} was revoked"),
        GistAsked { .. } => "a model is asked for a gist".into(),
        Spent { spend, .. } | SpentOnGist { spend, .. } | SpentOnMeeting { spend, .. } => {
            format!("{} count against today's budgets", count(spend.tokens, "token"))
        }
        Resumed { by } => format!("{by} lifted the halt"),
    }
}

pub(super) fn answer(verdict: Verdict, by: Option<&EndpointId>, call: Option<&Call>) -> String {
    match (verdict, call.is_some_and(|call| call.in_doubt)) {
        (Verdict::Approved, true) => format!("{} said to try again", who(by)),
        (Verdict::Denied, true) => format!("{} said to drop it", who(by)),
        _ => verdict.describe(by),
    }
}

fn of_system(event: &system::Event) -> String {
    match event {
        system::Event::Started { version } => format!("cos {version} started"),
        system::Event::Recovered { by, .. } => {
            format!("a {by} brought the log back; the world may be ahead of it")
        }
        system::Event::Forgotten { entities } => {
            format!("the owner asked to forget the content of {}", count(entities.len() as u64, "item"))
        }
        system::Event::Erased { through } => format!("erased what was forgotten up to event {through}"),
    }
}

fn of_endpoint(event: &endpoint::Event, name: &str) -> String {
    match event {
        endpoint::Event::Granted { rights, .. } => format!("{name} got a token, as a {}", rights.role),
        endpoint::Event::EraBegun { after } => format!("{name} counts messages from 1 again, after #{after}"),
        endpoint::Event::Dismissed { shown: Shown::Reply(turn) } => {
            format!("{name} has the reply of turn {turn}")
        }
        endpoint::Event::Dismissed { shown: Shown::Gate(gate) } => {
            format!("{name} left gate {gate} to others")
        }
        endpoint::Event::Revoked {} => format!("the token of {name} was revoked"),
        endpoint::Event::Reported { .. } => format!("{name} reported on its microphone, speaker or battery"),
        endpoint::Event::Acknowledged { seq } => format!("{name} has received everything up to event {seq}"),
    }
}

/// Who or what let an attempt run.
pub fn allowance(attempt: &Attempt) -> String {
    match attempt.authority {
        Authority::Matrix => "allowed by the matrix".into(),
        Authority::Rule(rule) => format!("allowed by rule {rule}"),
        Authority::Gate(gate) => format!("approved by {} at gate {gate}", who(attempt.by.as_ref())),
    }
}

pub fn status(status: Status) -> &'static str {
    match status {
        Status::Pending => "not run yet",
        Status::Waiting => "waiting for the owner",
        Status::Running => "running",
        Status::Reported => "reported, not confirmed",
        Status::Confirmed => "confirmed",
        Status::Unconfirmed => "reported, and NOT FOUND by its check",
        Status::Answered => "answered",
        Status::Happened => "done, by the owner's account",
        Status::Failed => "FAILED",
        Status::Unknown => "outcome UNKNOWN",
        Status::Invalid | Status::Denied | Status::Expired | Status::Cancelled | Status::Forbidden => {
            "never ran"
        }
    }
}

pub fn proposal(proposal: &Proposal) -> String {
    match proposal {
        Proposal::Invalid(Flaw::Schema) => "a tool with arguments that miss its schema".into(),
        Proposal::Valid(action) | Proposal::Flagged(action, _) => {
            format!("{} ({})", action.tool, action.traits.class)
        }
        Proposal::Invalid(Flaw::UnknownTool) => "a tool that does not exist".into(),
        Proposal::Invalid(Flaw::MalformedArguments) => "a tool with malformed arguments".into(),
        Proposal::Invalid(Flaw::Credential) => "a tool with a credential in its arguments".into(),
    }
}

pub fn tool(call: Option<&Call>) -> String {
    call.and_then(Call::action).map_or("an invalid call".into(), |action| action.tool.to_string())
}

pub(super) fn model(turn: &Turn) -> &str {
    turn.model().map_or("the model", |model| model.as_str())
}

/// Two or three digits are all that a reader wants.
pub fn duration(duration: Duration) -> String {
    match duration.as_secs() {
        0 => format!("{} ms", duration.as_millis()),
        1..60 => format!("{:.1} s", duration.as_secs_f64()),
        seconds @ 60..3600 => format!("{} min {} s", seconds / 60, seconds % 60),
        seconds => format!("{} h {} min", seconds / 3600, seconds % 3600 / 60),
    }
}

pub fn count(count: u64, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

fn who(endpoint: Option<&EndpointId>) -> String {
    endpoint.map_or("the owner".into(), EndpointId::to_string)
}

pub(super) fn plain(name: impl ToString) -> String {
    name.to_string().replace('_', " ")
}

pub fn tokens([input, cached, output]: [u64; 3]) -> String {
    let cached = if cached > 0 { format!(" ({cached} cached)") } else { String::new() };
    format!("{input} tokens in{cached}, {output} out")
}

/// With every digit, so that a small cost does not read as none.
pub fn cost(micros: Option<u64>) -> String {
    match micros {
        None => "cost unknown".into(),
        Some(0) => "free".into(),
        Some(micros) if micros % 10_000 == 0 => format!("${:.2}", micros as f64 / 1e6),
        Some(micros) => format!("${}", micros as f64 / 1e6),
    }
}
