//! Events on their way into a log.

use serde::{Deserialize, Serialize};

use super::{Body, Entity, Header, Record, SCHEMA, Stored, place};
use crate::{
    codec,
    ids::{EndpointId, Seq, Time, Version},
    keys::Keys,
    ports::Entropy,
};

/// An entity's newest record. All zero for one that has none.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Head {
    pub seq: Seq,
    pub version: Version,
}

/// An encoded and sealed event that has no position yet.
pub struct Draft {
    pub(super) event: Vec<u8>,
    pub(super) body: Body,
}

/// Events of one entity, stored all together or not at all.
pub struct Append {
    pub entity: Entity,
    pub expected: Head,
    pub time: Time,
    /// The cause of the first event. Each later one is caused by the one before it.
    pub cause: Option<Seq>,
    pub endpoint: Option<EndpointId>,
    pub unfinished: bool,
    pub drafts: Vec<Draft>,
}

impl Append {
    pub fn push(&mut self, event: &mut impl Stored, keys: &Keys, entropy: &dyn Entropy) {
        let version = self.version(self.drafts.len() as u64);
        let body = event.content().and_then(|slot| slot.bytes()).map_or(Body::Empty, |bytes| {
            Body::Sealed(keys.seal(bytes, &place(&self.entity, version), entropy))
        });
        self.drafts.push(Draft { event: codec::encode(event), body });
    }

    /// The header of its `nth` record, when the first lands at `first`.
    pub fn header(&self, first: Seq, nth: u64) -> Header {
        let seq = Seq(first.0 + nth);
        let (previous, cause) = match nth {
            0 => ((self.expected.seq > Seq::ZERO).then_some(self.expected.seq), self.cause),
            _ => (Some(seq.previous()), Some(seq.previous())),
        };
        Header {
            seq,
            time: self.time,
            entity: self.entity.clone(),
            version: self.version(nth),
            previous,
            cause,
            endpoint: self.endpoint.clone(),
            schema: SCHEMA,
            unfinished: self.unfinished,
        }
    }

    pub fn into_records(mut self, first: Seq) -> impl Iterator<Item = Record> {
        let drafts = std::mem::take(&mut self.drafts);
        (0..).zip(drafts).map(move |(nth, draft)| Record::new(self.header(first, nth), draft))
    }

    fn version(&self, nth: u64) -> Version {
        Version(self.expected.version.0 + 1 + nth)
    }
}
