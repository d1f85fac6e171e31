//! A turn that a schedule started. Some of its rounds are written by cos, and have no request to a model:
//! a reminder's words, the lookups of a brief, and the brief's bare facts when no model works.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{Call, Ending, Event, Output, Proposal, Status, Turn};
use crate::{
    intake::{one_line, shortened},
    limits,
    ports::model::ModelFault,
    record::Content,
    schedule::{Kind, Occurrence, brief::Source},
};

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Scheduled {
    pub occurrence: Occurrence,
    /// Absent for a job, and once forgotten.
    pub opening: Option<Arc<Opening>>,
    /// Once it has completed: the last round's words, and what the owner has to be told whatever they say.
    pub reply: Option<String>,
}

/// The turn's first round. With words and no calls, it is the last too.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Opening {
    pub calls: Vec<Proposal>,
    pub output: Output,
    pub sections: Vec<Section>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Section {
    pub source: Source,
    pub heading: String,
    /// Absent if its tool is not on offer.
    pub call: Option<u16>,
}

/// Whether a brief could see one of its sources.
#[derive(Debug, Clone, Copy)]
pub struct Coverage<'a> {
    pub section: &'a Section,
    pub sight: Sight,
    /// What it saw, or why it could not.
    pub text: &'a str,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::Display)]
#[strum(serialize_all = "snake_case")]
pub enum Sight {
    Pending,
    Seen,
    /// It failed, wholly or in part.
    Failed,
    Unconfigured,
}

impl Turn {
    pub fn occurrence(&self) -> Option<Occurrence> {
        self.scheduled.as_ref().map(|it| it.occurrence)
    }

    pub fn is_brief(&self) -> bool {
        self.occurrence().is_some_and(|it| it.kind == Kind::Brief)
    }

    pub fn coverage(&self) -> impl Iterator<Item = Coverage<'_>> {
        self.opening().into_iter().flat_map(|it| &it.sections).map(|section| {
            let call = section.call.and_then(|index| self.call(index));
            let text = call.and_then(|call| call.text.as_deref()).map_or("", |text| text.trim());
            let (sight, text) = match call.map(Call::status) {
                _ if section.call.is_none() => (Sight::Unconfigured, "it is not set up"),
                Some(Status::Reported) => (Sight::Seen, text),
                _ if self.ended.is_none() && !call.is_some_and(Call::is_done) => (Sight::Pending, ""),
                _ if text.is_empty() => (Sight::Failed, "the lookup was not allowed to run"),
                _ => (Sight::Failed, text),
            };
            Coverage { section, sight, text }
        })
    }

    fn opening(&self) -> Option<&Opening> {
        self.scheduled.as_ref()?.opening.as_deref()
    }
}

/// What follows the turn's admission at once.
pub(super) fn open(turn: &Turn) -> Vec<Event> {
    let opening = turn.opening().filter(|it| !it.calls.is_empty() || !it.output.text.is_empty());
    opening.map(|it| own_round(it.calls.clone(), it.output.clone())).unwrap_or_default()
}

/// A brief that no model has written up lists the facts instead.
pub(super) fn rescue(turn: &Turn, events: &mut Vec<Event>) {
    let is_blank = |output: &Content<Output>| output.get().is_some_and(|it| it.text.trim().is_empty());
    let why = match &events[..] {
        _ if !turn.is_brief() => return,
        [.., Event::Ended { ending: Ending::ModelFailed(ModelFault::Unbrokered), .. }] => return,
        [.., Event::RoundFinished { output, .. }, Event::Ended { ending: Ending::Completed, .. }]
            if is_blank(output) =>
        {
            "the model's reply was empty".into()
        }
        [.., Event::Ended { ending, error }] if !matches!(ending, Ending::Completed | Ending::Cancelled) => {
            error.get().map(|error| one_line(error)).unwrap_or_default()
        }
        _ => return,
    };
    let facts =
        turn.coverage().filter(|it| it.sight != Sight::Unconfigured && it.section.source != Source::Skill);
    let mut parts = vec![turn.text().split(',').next().unwrap_or_default().to_owned()];
    parts.extend(
        facts.map(|it| format!("## {}\n{}", it.section.heading, shortened(it.text, limits::FACT_BYTES))),
    );
    parts.push(format!("These are the bare facts, since no model could write them up: {why}"));
    events.pop();
    events.extend(own_round(Vec::new(), Output { text: parts.join("\n\n"), calls: Vec::new(), state: None }));
}

/// The reply of a turn that has just completed.
pub(super) fn reply(turn: &Turn) -> Option<String> {
    let (occurrence, time) =
        (turn.occurrence()?, turn.ended.as_ref().filter(|it| it.ending == Ending::Completed)?.time);
    let words = turn.rounds.last()?.output.as_ref()?.text.clone();
    let late = occurrence.due.filter(|due| time.since(due.time) > limits::LATENESS);
    let unseen: Vec<_> = turn
        .coverage()
        .filter(|it| it.sight != Sight::Seen)
        .map(|it| {
            let why = it.text.lines().next().unwrap_or_default().trim_end_matches('.');
            format!("{} ({})", it.section.heading, shortened(why, limits::NAME_BYTES))
        })
        .collect();
    let notes = [
        (!unseen.is_empty()).then(|| format!("Could not see all of: {}.", unseen.join("; "))),
        late.map(|due| format!("This is late: it was due {}.", due.slot)),
    ];
    Some([words].into_iter().chain(notes.into_iter().flatten()).collect::<Vec<_>>().join("\n\n"))
}

fn own_round(calls: Vec<Proposal>, output: Output) -> Vec<Event> {
    let end = calls.is_empty().then(|| Event::Ended { ending: Ending::Completed, error: Content::default() });
    let round = Event::RoundFinished { calls, usage: None, truncated: false, output: output.into() };
    [round].into_iter().chain(end).collect()
}
