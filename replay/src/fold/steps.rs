//! One turn, an event at a time.

use std::sync::Arc;

use cos_engine::{
    log::LogError,
    machine::Machine,
    record::Entity,
    turn::{Request, Turn, Work},
};

use super::Moment;
use crate::{
    ReplayError,
    audit::{Entry, words},
    source::{Source, TurnName},
    story::Story,
};

#[derive(Debug, Clone)]
pub struct Step {
    pub entry: Entry,
    /// The state that the event left the turn in, and what a start at that point would have had to do.
    /// Absent for the events of others.
    pub turn: Option<(Turn, Vec<String>)>,
}

pub fn steps(
    log: &dyn Source,
    name: TurnName,
    until: Moment,
    unseal: bool,
) -> Result<impl Iterator<Item = Result<Step, LogError>>, ReplayError> {
    let mut story = Story::named(log, name)?;
    story.records = story.records.into_iter().take_while(|record| until.includes(&record.header)).collect();
    Ok(story.map(log, log.keys_if(unseal)?, |seen| {
        let case = seen.case.filter(|_| matches!(seen.record.header.entity, Entity::Turn(_)));
        // In the middle of the append that ends a turn, it only seems to owe something.
        let owed = |turn| if seen.record.header.unfinished { owed(turn) } else { Vec::new() };
        Step { turn: case.map(|case| (case.turn.clone(), owed(&case.turn))), entry: Entry::of(seen) }
    }))
}

/// Handing back a gate or the floor is left out, since a turn owes that for ever.
fn owed(turn: &Turn) -> Vec<String> {
    let tool = |call| words::tool(turn.call(call));
    // Without its words, a turn takes itself for forgotten and owes only its own end.
    let mut worded = turn.clone();
    if let Some(accepted) = &mut worded.accepted {
        accepted.request = Some(Arc::new(Request { text: String::new(), conversation: String::new() }));
    }
    let describe = |work| match work {
        Work::Join => Some("a place in its conversation".into()),
        Work::AwaitResume => Some("a resume".into()),
        Work::Plan(_) => Some(format!("a prompt for round {}", turn.rounds.len() + 1)),
        Work::AskModel(_) => Some("the model's answer".into()),
        Work::Authorize { call, .. } => Some(format!("a ruling on {}", tool(call))),
        Work::Run { call, .. } => Some(format!("the outcome of {}", tool(call))),
        Work::Check { call, .. } => Some(format!("the check of {}", tool(call))),
        Work::ReportUnresolved { call } | Work::ReportDoubt { call } => {
            Some(format!("the broker's note that {} is unresolved", tool(call)))
        }
        Work::Instruct { .. } => Some("a lane's report".into()),
        Work::Report(_) | Work::GiveUp | Work::Release | Work::Close(_) => None,
    };
    worded.pending().into_iter().filter_map(describe).collect()
}
