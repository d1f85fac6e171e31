//! Turns in the order in which something last happened to them, which a gate can make far from that of their numbers.

use std::collections::{BinaryHeap, HashSet};

use cos_engine::{
    alias::{Alias, Book},
    driver::Folded,
    ids::{EndpointId, Seq, TurnId},
    journal::Records,
    log::{Log, LogError},
    record::Entity,
    refusal::Error,
    turn::Turn,
};

use super::{Runtime, blocking};
use crate::directory::Caller;

impl Runtime {
    /// The `count` turns that came to rest last, and any that have run since. The latest is first.
    pub async fn active_turns(&self, caller: &Caller, count: usize) -> Result<Vec<Turn>, Error> {
        let (log, caller) = (self.core.log.clone(), caller.clone());
        let read = move || {
            let (mut activity, mut turns, mut at_rest) = (Activity::seen_by(&log, &caller)?, Vec::new(), 0);
            while at_rest < count
                && let Some(turn) = activity.next_after(Seq::ZERO)?
            {
                at_rest += usize::from(turn.is_at_rest());
                turns.push(turn);
            }
            Ok::<_, LogError>(turns)
        };
        Ok(self.settled(blocking(read).await??).await?)
    }
}

/// Merges the unfinished turns of some endpoints with their books of endings.
pub(crate) struct Activity<'a> {
    log: &'a Log,
    endpoints: HashSet<EndpointId>,
    /// Each is a turn's newest record. An ending comes with the endpoint whose book has more.
    ahead: BinaryHeap<(Seq, Option<EndpointId>)>,
    /// A turn that ends meanwhile is found both ways.
    seen: HashSet<TurnId>,
}

impl<'a> Activity<'a> {
    pub fn seen_by(log: &'a Log, caller: &Caller) -> Result<Self, LogError> {
        let endpoints = log.endpoints()?.into_iter().chain([EndpointId::LOCAL]);
        Self::of(log, endpoints.filter(|endpoint| caller.sees(Some(endpoint))))
    }

    pub fn of(log: &'a Log, endpoints: impl IntoIterator<Item = EndpointId>) -> Result<Self, LogError> {
        let endpoints: HashSet<_> = endpoints.into_iter().collect();
        let mut activity =
            Self { log, endpoints: endpoints.clone(), ahead: BinaryHeap::new(), seen: HashSet::new() };
        for turn in log
            .tally()
            .unfinished
            .iter()
            .filter(|entity| matches!(entity, Entity::Turn(id) if !id.is_a_lanes()))
        {
            activity.ahead.push((log.head(turn)?.seq, None));
        }
        endpoints.into_iter().try_for_each(|endpoint| activity.queue_ending(endpoint, Seq::MAX))?;
        Ok(activity)
    }

    /// The next older turn, unless nothing has happened to it after `since`.
    pub fn next_after(&mut self, since: Seq) -> Result<Option<Turn>, LogError> {
        while let Some((seq, book)) = self.ahead.pop().filter(|(seq, _)| *seq > since) {
            book.map_or(Ok(()), |endpoint| self.queue_ending(endpoint, seq.previous()))?;
            let record = self.log.record(seq)?;
            if let Entity::Turn(id) = record.header.entity
                && record.header.endpoint.as_ref().is_some_and(|it| self.endpoints.contains(it))
                && self.seen.insert(id)
            {
                return Ok(Some(Folded::load(self.log, id)?.state));
            }
        }
        Ok(None)
    }

    fn queue_ending(&mut self, endpoint: EndpointId, up_to: Seq) -> Result<(), LogError> {
        let alias = Alias { endpoint, book: Book::Endings, line: up_to.0 };
        self.ahead.extend(self.log.alias_up_to(&alias)?.map(|(_, seq)| (seq, Some(alias.endpoint))));
        Ok(())
    }
}
