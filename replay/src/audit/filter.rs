//! What a reviewer asks for. Every criterion that is given must hold, and any one of its values will do.

use std::{fmt, str::FromStr};

use cos_engine::{
    broker::{self, Halt},
    event::Event,
    ids::{EndpointId, Time, ToolName},
    ports::tool::{Class, Outcome},
    turn::{self, Status},
};
use strum::VariantNames;

use crate::{
    ReplayError,
    case::{Case, Seen},
    source::TurnName,
};

#[derive(Debug, Clone, Default)]
pub struct Filter {
    pub since: Option<Time>,
    /// Inclusive.
    pub until: Option<Time>,
    pub turn: Option<TurnName>,
    pub endpoints: Vec<EndpointId>,
    /// Such as `phone.send_sms`, either half of that, or the name that models see.
    pub tools: Vec<String>,
    pub classes: Vec<Class>,
    pub outcomes: Vec<Status>,
    pub kinds: Vec<Kind>,
}

impl Filter {
    pub fn covers(&self, time: Time) -> bool {
        self.since.is_none_or(|since| time >= since) && self.until.is_none_or(|until| time <= until)
    }

    pub(super) fn is_about_calls(&self) -> bool {
        !(self.tools.is_empty() && self.classes.is_empty() && self.outcomes.is_empty())
    }

    pub(super) fn admits_kind(&self, event: &Event) -> bool {
        allows(&self.kinds, |kind| kind.covers(&event.kind()))
    }

    /// It was done on behalf of a wanted endpoint, or by one.
    pub(super) fn admits_endpoint(&self, seen: &Seen) -> bool {
        let involved =
            [seen.record.header.endpoint.as_ref(), seen.case.and_then(Case::endpoint), doer(&seen.event)];
        allows(&self.endpoints, |wanted| involved.contains(&Some(wanted)))
    }

    /// A rule or a check that is of a wanted tool, though it is no call of that tool.
    pub(super) fn names_tool_of(&self, event: &Event) -> bool {
        let (Event::Broker(broker::Event::RuleAdded { tool, .. })
        | Event::Turn(turn::Event::CheckStarted { tool, .. })) = event
        else {
            return false;
        };
        self.classes.is_empty()
            && self.outcomes.is_empty()
            && self.tools.iter().any(|name| is_named(tool, name))
    }

    /// By its tool and its class, which never change.
    pub(super) fn admits_call(&self, case: &Case, index: u16) -> bool {
        let action = case.turn.call(index).and_then(|call| call.action());
        allows(&self.tools, |name| action.is_some_and(|action| is_named(&action.tool, name)))
            && allows(&self.classes, |class| action.is_some_and(|action| action.traits.class == *class))
    }

    /// By how the call stands, or how any attempt at it ended: a repeat does not hide the one that was cut off.
    pub(super) fn admits_outcome(&self, case: &Case, index: u16) -> bool {
        let ended = || {
            case.attempts_at(index).filter_map(|attempt| attempt.outcome).map(|outcome| match outcome {
                Outcome::Reported => Status::Reported,
                Outcome::Confirmed => Status::Confirmed,
                Outcome::Failed => Status::Failed,
                Outcome::Unknown => Status::Unknown,
            })
        };
        let status = case.turn.call(index).map(|call| call.status());
        allows(&self.outcomes, |wanted| ended().chain(status).any(|it| it == *wanted))
    }
}

pub(super) fn allows<T>(wanted: &[T], matches: impl Fn(&T) -> bool) -> bool {
    wanted.is_empty() || wanted.iter().any(matches)
}

fn is_named(tool: &ToolName, name: &str) -> bool {
    let (source, own) = tool.parts();
    [tool.as_str(), source, own, &format!("{source}_{own}")].iter().any(|it| it.eq_ignore_ascii_case(name))
}

fn doer(event: &Event) -> Option<&EndpointId> {
    use broker::Event::{GateSettled, Halted, Resumed};
    match event {
        Event::Broker(GateSettled { by: Some(by), .. } | Halted { by: Halt::Owner(by) } | Resumed { by })
        | Event::Turn(turn::Event::CancelRequested { by }) => Some(by),
        _ => None,
    }
}

/// Such as `turn.call_started`, or either half of that.
#[derive(Debug, Clone)]
pub struct Kind(String);

impl Kind {
    fn covers(&self, kind: &str) -> bool {
        kind == self.0 || kind.split('.').any(|half| half == self.0)
    }
}

impl FromStr for Kind {
    type Err = ReplayError;

    fn from_str(text: &str) -> Result<Self, ReplayError> {
        let wanted = Self(normal(text));
        let is_known = Event::kinds().any(|kind| wanted.covers(&kind));
        let unknown =
            || ReplayError::UnknownWord { what: "kind", given: text.into(), valid: Event::kinds().collect() };
        is_known.then_some(wanted).ok_or_else(unknown)
    }
}

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

pub fn class(text: &str) -> Result<Class, ReplayError> {
    variant("class", text)
}

pub fn outcome(text: &str) -> Result<Status, ReplayError> {
    variant("outcome", text)
}

fn variant<T: FromStr + VariantNames>(what: &'static str, text: &str) -> Result<T, ReplayError> {
    let valid = || T::VARIANTS.iter().map(ToString::to_string).collect();
    normal(text).parse().map_err(|_| ReplayError::UnknownWord { what, given: text.into(), valid: valid() })
}

fn normal(text: &str) -> String {
    text.trim().to_lowercase().replace('-', "_")
}
