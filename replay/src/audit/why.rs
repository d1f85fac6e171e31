//! The chain of causes behind one event.

use std::{collections::BTreeSet, ops::Range};

use cos_engine::{
    broker,
    driver::Folded,
    event::Event,
    ids::{Seq, TurnId},
    log::LogError,
    record::Entity,
    turn::{self, Turn},
};

use super::Entry;
use crate::{
    ReplayError,
    case::{Cases, Seen, cause_of},
    source::{Source, TurnName},
    story::{Story, Thread, is_background},
};

#[derive(Debug, Clone, PartialEq)]
pub struct Link {
    pub part: Part,
    pub entry: Entry,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::Display)]
#[strum(serialize_all = "snake_case")]
pub enum Part {
    Cause,
    /// The event that was asked about.
    Subject,
    /// What then became of its calls.
    Sequel,
    /// A restart, a halt or a standing rule along the way.
    Background,
}

struct Node {
    entry: Entry,
    causes: Vec<Seq>,
    calls: Range<u16>,
    is_background: bool,
    /// It is a step of a call, and not the tidying up after one.
    moves_a_call: bool,
}

/// Oldest first.
pub fn why(log: &dyn Source, seq: Seq, unseal: bool) -> Result<Vec<Link>, ReplayError> {
    let (keys, subject) = (log.keys_if(unseal)?, log.record(seq)?);
    let turn = match (&subject.header.entity, Event::read(&subject, None)?.turn(&subject.header.entity)) {
        (Entity::Turn(turn), _) => log.first_of(seq)?.map(|accepted| (*turn, accepted)),
        (_, turn) => turn.map(|turn| log.find(TurnName::Id(turn))).transpose()?,
    };
    let story = turn.map(|(turn, accepted)| whole_story(log, turn, accepted)).transpose()?;
    let nodes = match story.filter(|story| story.records.contains(&subject)) {
        Some(story) => story.map(log, keys, Node::of).collect::<Result<_, _>>()?,
        None => {
            let (mut cases, mut nodes, mut next) = (Cases::new(keys), Vec::new(), Some(subject));
            while let Some(record) = next {
                nodes.push(Node::of(cases.see(log, &record)?));
                next = cause_of(log, &record.header)?;
            }
            nodes.into_iter().rev().collect()
        }
    };
    Ok(chain(nodes, seq))
}

/// A lane's begins with the owner's words to its parent, unless a bundle has left those out.
fn whole_story(log: &dyn Source, turn: TurnId, accepted: Seq) -> Result<Story, LogError> {
    let root = if turn.is_a_lanes() { Folded::<Turn>::load(log, turn)?.state.root() } else { turn };
    let first = log.first_of(log.head(&Entity::Turn(root))?.seq)?;
    let (turn, accepted) = first.map_or((turn, accepted), |first| (root, first));
    Story::read(log, Thread::with_lanes(turn), accepted)
}

fn chain(nodes: Vec<Node>, subject: Seq) -> Vec<Link> {
    let (mut causes, mut turn, mut calls) = (BTreeSet::from([subject]), None, 0..0);
    for node in nodes.iter().rev() {
        if causes.contains(&node.entry.header.seq) {
            causes.extend(&node.causes);
        }
        if node.entry.header.seq == subject {
            (turn, calls) = (node.entry.turn, node.calls.clone());
        }
    }
    let link = |node: Node| {
        let is_of_its_calls = node.entry.turn == turn && calls.contains(&node.calls.start);
        let part = match node.entry.header.seq {
            seq if seq == subject => Part::Subject,
            _ if node.is_background => Part::Background,
            seq if causes.contains(&seq) => Part::Cause,
            seq if seq > subject && node.moves_a_call && is_of_its_calls => Part::Sequel,
            _ => return None,
        };
        Some(Link { part, entry: node.entry })
    };
    let mut links: Vec<_> = nodes.into_iter().filter_map(link).collect();
    while links.pop_if(|link| link.part == Part::Background).is_some() {}
    links
}

impl Node {
    fn of(seen: Seen) -> Self {
        let (header, calls) = (&seen.record.header, seen.calls());
        let mut causes = Vec::from_iter(header.cause);
        match (&seen.event, seen.case) {
            // A record names one cause, but a round waits for every call of the one before.
            (Event::Turn(turn::Event::RoundStarted { .. }), Some(case)) => {
                let first = case.turn.rounds.last().map_or(0, |round| round.calls.start);
                causes.extend(case.turn.calls.iter().skip(first).map(|call| call.seq));
            }
            // These come from outside the turn, and go on from wherever it stood.
            (Event::Turn(event), _)
                if header.cause.is_none() || matches!(event, turn::Event::Proceeded {}) =>
            {
                causes.extend(header.previous);
            }
            _ => {}
        }
        let is_a_rule = matches!(seen.event, Event::Broker(broker::Event::RuleAdded { .. }));
        let is_tidying = matches!(
            seen.event,
            Event::Turn(turn::Event::CallGated { .. })
                | Event::Broker(broker::Event::GateClosed { .. } | broker::Event::GrantEnded { .. })
        );
        let (is_background, moves_a_call) =
            (is_a_rule || is_background(&seen.event), !calls.is_empty() && !is_tidying);
        Self { entry: Entry::of(seen), causes, calls, is_background, moves_a_call }
    }
}
