//! Every write that was done or attempted on the owner's behalf.

use std::{collections::BTreeMap, sync::Arc};

use cos_engine::{
    event::Event,
    ids::{CallId, EndpointId, GateId, MessageNumber, Seq, Time, ToolName},
    ports::tool::Class,
    turn::{Call, Stage, Status},
};

use super::{Filter, View, filter::allows, words};
use crate::case::{Attempt, Case, Cases, Seen};

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Action {
    pub call: CallId,
    pub number: MessageNumber,
    /// The latest event of the call, which `why` explains.
    pub seq: Seq,
    pub time: Time,
    pub asked_by: Option<EndpointId>,
    /// Absent for an invalid call.
    pub tool: Option<(ToolName, Class)>,
    pub status: Status,
    pub attempts: Vec<Attempt>,
    /// The gate that it was last put to.
    pub gate: Option<GateId>,
    /// Who ended it with an answer other than to run it.
    pub dropped_by: Option<EndpointId>,
    /// Who or what allowed it, or why it did not run, made of facts only.
    pub summary: String,
    /// These two only when unsealed.
    pub arguments: Option<Arc<str>>,
    pub result: Option<Arc<String>>,
}

/// An action is given once it has concluded. Those that have not come last, as they stand.
#[derive(Default)]
pub struct Actions {
    /// The calls with news, and the time of their latest.
    open: BTreeMap<CallId, Time>,
}

impl Actions {
    fn conclude(&mut self, seen: &Seen, filter: &Filter, rows: &mut Vec<Action>) {
        let Some(case) = seen.case else { return };
        let header = &seen.record.header;
        for (index, call) in case.turn.numbered_calls() {
            let id = case.turn.call_id(index);
            if call.seq == header.seq {
                self.open.entry(id).and_modify(|time| *time = header.time);
            }
            if call.is_done() {
                rows.extend(self.open.remove(&id).and_then(|time| Action::of(case, index, time, filter)));
            }
        }
    }
}

impl View for Actions {
    type Row = Action;

    fn take(&mut self, seen: Seen, filter: &Filter, rows: &mut Vec<Action>) {
        let (Some(case), Event::Turn(_)) = (seen.case, &seen.event) else { return };
        let is_write = |index: &u16| case.turn.call(*index).is_some_and(words::may_write);
        let calls = seen.calls().filter(is_write).filter(|index| filter.admits_call(case, *index));
        self.open.extend(calls.map(|index| (case.turn.call_id(index), seen.record.header.time)));
        self.conclude(&seen, filter, rows);
    }

    fn take_sequel(&mut self, seen: Seen, filter: &Filter, rows: &mut Vec<Action>) {
        self.conclude(&seen, filter, rows);
    }

    fn catch_up(&mut self, cases: &Cases, filter: &Filter, rows: &mut Vec<Action>) {
        let as_it_stands =
            |(call, time): (CallId, _)| Action::of(cases.get(call.turn)?, call.index, time, filter);
        let mut open: Vec<_> = std::mem::take(&mut self.open).into_iter().filter_map(as_it_stands).collect();
        open.sort_by_key(|action| action.seq);
        rows.extend(open);
    }
}

impl Action {
    /// Nothing if the filter does not admit it.
    fn of(case: &Case, index: u16, time: Time, filter: &Filter) -> Option<Self> {
        let (call, dropped_by) = (case.turn.call(index)?, case.dropped_by(index));
        let attempts: Vec<_> = case.attempts_at(index).cloned().collect();
        let involved = || attempts.iter().flat_map(|it| &it.by).chain(dropped_by).chain(case.endpoint());
        let is_wanted = allows(&filter.endpoints, |wanted| involved().any(|it| it == wanted));
        (is_wanted && filter.admits_outcome(case, index)).then(|| Self {
            call: case.turn.call_id(index),
            number: case.number(),
            seq: call.seq,
            time,
            asked_by: case.endpoint().cloned(),
            tool: call.action().map(|action| (action.tool.clone(), action.traits.class)),
            status: call.status(),
            gate: call.gate,
            dropped_by: dropped_by.cloned(),
            summary: account(call, &attempts, dropped_by),
            attempts,
            arguments: call.arguments.clone(),
            result: call.text.clone(),
        })
    }
}

fn account(call: &Call, attempts: &[Attempt], dropped_by: Option<&EndpointId>) -> String {
    let mut parts: Vec<_> = match attempts {
        [only] => vec![words::allowance(only)],
        _ => attempts.iter().zip(1..).map(numbered).collect(),
    };
    let gate = call.gate.map(|gate| format!("gate {gate}")).unwrap_or_default();
    parts.extend(match (call.status(), dropped_by) {
        (Status::Invalid, _) => Some(format!("the model called {}", words::proposal(&call.proposal))),
        (Status::Happened, Some(by)) => Some(format!("{by} said at {gate} that it had happened")),
        (Status::Unknown, Some(by)) => Some(format!("{by} dropped it at {gate}")),
        (_, Some(by)) => Some(format!("denied by {by} at {gate}")),
        (Status::Expired, _) => Some(format!("{gate} expired unanswered")),
        (Status::Forbidden, _) => Some("forbidden by policy or a tripwire".into()),
        (Status::Cancelled, _) => Some("its turn ended first".into()),
        (Status::Pending, _) => Some("not allowed yet".into()),
        (Status::Unknown, _) if call.stage == Stage::Proposed => {
            Some("the owner has yet to be asked about it".into())
        }
        (Status::Waiting | Status::Unknown, _) if call.stage == Stage::Gated => {
            Some(format!("{gate} waits for an answer"))
        }
        _ => None,
    });
    parts.extend(call.is_edited.then(|| "the owner edited its arguments".into()));
    parts.extend(call.finding.map(|finding| words::found(finding).into()));
    parts.join("; ")
}

fn numbered((attempt, nth): (&Attempt, u32)) -> String {
    let outcome = attempt.outcome.map_or("no outcome".into(), |outcome| outcome.to_string());
    format!("attempt {nth} {} ({outcome})", words::allowance(attempt))
}
