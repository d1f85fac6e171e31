//! A request as the owner knows it: one turn, and those of its lanes.

use super::{Call, Turn};
use crate::{
    driver::Folded,
    ids::{Digest, Seq, TurnId},
    journal::Records,
    log::LogError,
    ports::model::Usage,
};

/// Where to look for the calls that the other turns of a request had proposed before one call.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Kin {
    root: TurnId,
    asker: TurnId,
    /// The call's own record. The log's order is total, so of two twins the later always sees the earlier.
    until: Seq,
}

impl Kin {
    pub fn has_made(self, log: &dyn Records, digest: Digest) -> Result<bool, LogError> {
        let root = Folded::<Turn>::load_until(log, self.root, self.until)?.state;
        let lanes = root.lanes(log, self.until)?;
        let others = lanes.iter().chain([&root]).filter(|turn| turn.id != self.asker);
        Ok(others.flat_map(|turn| &turn.calls).filter_map(Call::action).any(|it| it.digest == digest))
    }
}

impl Turn {
    /// Its lanes' turns, as they stood after the record at `until`.
    pub fn lanes(&self, log: &dyn Records, until: Seq) -> Result<Vec<Turn>, LogError> {
        self.delegations().map(|it| Ok(Folded::<Turn>::load_until(log, it.child, until)?.state)).collect()
    }

    /// That of each round, its lanes' included. Lanes that cannot be read count as a round of unknown usage.
    pub fn usage_with_lanes(&self, log: &dyn Records) -> Vec<Option<Usage>> {
        let below = match self.lanes(log, self.seq) {
            Ok(lanes) => lanes.iter().flat_map(|lane| &lane.rounds).map(|round| round.usage).collect(),
            Err(_) => vec![None],
        };
        self.rounds.iter().map(|round| round.usage).chain(below).collect()
    }

    /// Nothing for a read, or if it is the only turn of its request.
    pub(super) fn kin(&self, call: &Call) -> Option<Kin> {
        let has_any = call.is_write() && (self.mandate.is_some() || self.delegations().next().is_some());
        has_any.then(|| Kin { root: self.root(), asker: self.id, until: call.seq })
    }
}
