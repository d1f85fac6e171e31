//! Where a turn's time went.

use std::{collections::BTreeMap, time::Duration};

use cos_engine::{
    broker,
    event::Event,
    ids::{MessageNumber, Seq, Time, TurnId},
    system,
    turn::{self, State},
};

use super::words;
use crate::{
    ReplayError,
    case::{Case, Seen},
    source::{Source, TurnName},
    story::Story,
};

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Trace {
    pub turn: TurnId,
    pub number: MessageNumber,
    pub state: State,
    pub accepted_at: Time,
    /// To its end or, if it has none, to its latest event.
    pub length: Duration,
    /// In the order of their starts. Calls of one round overlap.
    pub spans: Vec<Span>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Span {
    pub activity: Activity,
    pub label: String,
    /// The event that began it.
    pub seq: Seq,
    /// From the turn's start.
    pub start: Duration,
    pub length: Duration,
    /// Absent while it goes on.
    pub result: Option<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, strum::Display)]
#[strum(serialize_all = "snake_case")]
pub enum Activity {
    /// Behind other turns of its conversation.
    Queue,
    /// Finding a model, starting the tools, or waiting to try again.
    Preparation,
    Model,
    Gate,
    Tool,
    Halt,
    /// A span of no length: the log does not know when the process before it ended.
    Restart,
}

/// Gaps shorter than this are not worth a line.
const NOTABLE_GAP: Duration = Duration::from_millis(5);

pub fn trace(log: &dyn Source, name: TurnName) -> Result<Trace, ReplayError> {
    let mut tracer = Tracer::default();
    Story::named(log, name)?.visit(log, None, |seen| tracer.take(&seen))?;
    tracer.finish().ok_or(ReplayError::UnknownTurn(name))
}

#[derive(Default)]
struct Tracer {
    case: Option<Case>,
    /// It only ever goes forward, whatever the clock did.
    elapsed: Duration,
    clock: Time,
    seq: Seq,
    spans: Vec<Span>,
    /// Where the spans under way are, by activity and call.
    open: BTreeMap<(Activity, u16), usize>,
}

impl Tracer {
    fn take(&mut self, seen: &Seen) {
        let header = &seen.record.header;
        match &self.case {
            Some(case) if case.turn.ended.is_some() => return,
            Some(_) => self.elapsed = self.elapsed.saturating_add(header.time.since(self.clock)),
            None => {}
        }
        (self.clock, self.seq) = (header.time, header.seq);
        match (&seen.event, seen.case) {
            (Event::Turn(event), Some(case)) => {
                self.take_own(event, case);
                self.case = Some(case.clone());
            }
            (Event::Broker(broker::Event::GateOpened { call, action, .. }), _) => {
                self.begin(Activity::Gate, call.index, format!("gate for {}", action.tool));
            }
            (Event::Broker(broker::Event::GateSettled { call, verdict, by, .. }), Some(case)) => {
                self.end(
                    Activity::Gate,
                    call.index,
                    words::answer(*verdict, by.as_ref(), case.turn.call(call.index)),
                );
            }
            (Event::System(system::Event::Started { .. }), _) => {
                // A lane goes on in its own turn.
                let is_delegated = |call| {
                    self.case
                        .as_ref()
                        .and_then(|it| it.turn.call(call))
                        .is_some_and(|it| it.delegation.is_some())
                };
                let cut_off = |&(activity, call): &(Activity, u16)| {
                    activity == Activity::Model || (activity == Activity::Tool && !is_delegated(call))
                };
                for (activity, call) in self.open.keys().copied().filter(cut_off).collect::<Vec<_>>() {
                    self.end(activity, call, "cut off; this includes the time that cos was down");
                }
                self.begin(Activity::Restart, 0, "cos started again");
                self.end(Activity::Restart, 0, "");
            }
            _ => {}
        }
    }

    fn take_own(&mut self, event: &turn::Event, case: &Case) {
        use turn::Event::*;
        let turn = &case.turn;
        match event {
            Accepted { .. } => self.begin(Activity::Queue, 0, "queued"),
            Admitted { .. } => self.end(Activity::Queue, 0, ""),
            RoundStarted { .. } => {
                self.end(Activity::Preparation, 0, "");
                self.begin(
                    Activity::Model,
                    0,
                    format!("round {}, {}", turn.rounds.len() + 1, words::model(turn)),
                );
            }
            RoundFailed { fault, .. } => self.end(Activity::Model, 0, words::plain(fault)),
            RoundFinished { calls, usage, .. } => {
                let made = if calls.is_empty() {
                    "replied".into()
                } else {
                    words::count(calls.len() as u64, "call")
                };
                let used = usage.map_or("usage unknown".into(), |usage| {
                    let tokens =
                        [usage.input_tokens, usage.cached_tokens, usage.output_tokens].map(u64::from);
                    format!("{}, {}", words::tokens(tokens), words::cost(usage.cost_micros))
                });
                self.end(Activity::Model, 0, format!("{made}; {used}"))
            }
            CallStarted { call, .. } => self.begin(Activity::Tool, *call, words::tool(turn.call(*call))),
            CallWithheld { call } => self.end(Activity::Tool, *call, "withheld"),
            CallDelegated { call, child, .. } => {
                if let Some(span) =
                    self.open.get(&(Activity::Tool, *call)).and_then(|at| self.spans.get_mut(*at))
                {
                    span.label += &format!(", as turn {child}");
                }
            }
            CallFinished { call, outcome, .. } => {
                let lane = turn.call(*call).and_then(|it| it.delegation.as_ref());
                let writes = lane.map(|it| {
                    format!("; {}", words::writes_among(it.calls.iter().map(|(_, call)| call), false))
                });
                self.end(Activity::Tool, *call, format!("{outcome}{}", writes.unwrap_or_default()));
            }
            Held {} | Recovered {} => self.begin(Activity::Halt, 0, "actions halted"),
            Parked {} => self.begin(Activity::Halt, 0, "parked"),
            CheckStarted { call, tool } => self.begin(Activity::Tool, *call, format!("check by {tool}")),
            CallChecked { call, finding, .. } => self.end(Activity::Tool, *call, words::plain(finding)),
            Proceeded {} => self.end(Activity::Halt, 0, "lifted"),
            Ended { .. } => {
                while let Some(&(activity, call)) = self.open.keys().next() {
                    self.end(activity, call, turn.state());
                }
            }
            Tagged { .. }
            | Directed { .. }
            | FellBack { .. }
            | Skipped { .. }
            | Framed { .. }
            | Chartered { .. }
            | LaneReported { .. }
            | Attached { .. }
            | SightNoted { .. }
            | Scheduled { .. }
            | CallGated { .. }
            | Situated { .. }
            | CallApproved { .. }
            | CallRejected { .. }
            | CallDropped { .. }
            | CallAbandoned { .. }
            | Labelled { .. }
            | Briefed { .. }
            | Relayed { .. }
            | CancelRequested { .. } => {}
        }
        if self.open.is_empty() && turn.ended.is_none() && turn.calls.iter().all(|call| call.is_done()) {
            let label =
                if matches!(event, RoundFailed { .. }) { "waiting to try again" } else { "getting ready" };
            self.begin(Activity::Preparation, 0, label);
        }
    }

    fn begin(&mut self, activity: Activity, call: u16, label: impl ToString) {
        self.end(activity, call, "cut off");
        self.open.insert((activity, call), self.spans.len());
        let (label, seq, start) = (label.to_string(), self.seq, self.elapsed);
        self.spans.push(Span { activity, label, seq, start, length: Duration::ZERO, result: None });
    }

    fn end(&mut self, activity: Activity, call: u16, result: impl ToString) {
        if let Some(span) = self.open.remove(&(activity, call)).and_then(|at| self.spans.get_mut(at)) {
            (span.length, span.result) = (self.elapsed - span.start, Some(result.to_string()));
        }
    }

    fn finish(mut self) -> Option<Trace> {
        for span in self.spans.iter_mut().filter(|span| span.result.is_none()) {
            span.length = self.elapsed - span.start;
        }
        let is_gap = |span: &Span| matches!(span.activity, Activity::Queue | Activity::Preparation);
        self.spans.retain(|span| !is_gap(span) || span.length >= NOTABLE_GAP || span.result.is_none());
        let case = self.case?;
        Some(Trace {
            turn: case.turn.id,
            number: case.number(),
            state: case.turn.state(),
            accepted_at: case.turn.accepted?.time,
            length: self.elapsed,
            spans: self.spans,
        })
    }
}
