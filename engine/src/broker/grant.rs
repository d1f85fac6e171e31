//! One writer for each outside thing.
//!
//! A call takes all its leases at once, and waits only for calls that asked before it. So calls on the
//! same thing run in order, and no two can wait for each other.

use std::{collections::HashSet, sync::Arc};

use serde::{Deserialize, Serialize};

use super::{Authority, Broker};
use crate::ids::{CallId, GateId, Seq};

/// A call that is allowed, from then until it has an outcome.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Grant {
    pub ask: GateId,
    pub call: CallId,
    pub authority: Authority,
    /// Each is `source/name`, or a source alone for all of it.
    pub things: Arc<Vec<String>>,
    pub seq: Seq,
}

impl Broker {
    /// The grants that hold their leases.
    pub fn clear_grants(&self) -> impl Iterator<Item = &Grant> {
        let (mut things, mut sources) = (HashSet::new(), HashSet::new());
        self.grants.iter().filter(move |grant| {
            let is_taken = |thing: &String| match thing.split_once('/') {
                Some((source, _)) => things.contains(thing.as_str()) || things.contains(source),
                None => sources.contains(thing.as_str()),
            };
            let is_clear = !grant.things.iter().any(is_taken);
            for thing in grant.things.iter() {
                things.insert(thing.as_str());
                sources.extend(thing.split('/').next());
            }
            is_clear
        })
    }

    pub(super) fn grant(&self, ask: GateId) -> Option<&Grant> {
        self.grants.iter().find(|grant| grant.ask == ask)
    }
}
