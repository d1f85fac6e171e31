//! A run of records with the chain's value after them: the unit of sled and of the archive.

use std::sync::Arc;

use serde_bytes::Bytes;

use super::{Body, Record};
use crate::{
    codec::{self, DecodeError},
    ids::{Hash, Seq},
    limits,
};

/// Never empty, and made of whole appends.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Page {
    pub records: Vec<Arc<Record>>,
    pub chain: Hash,
}

impl Page {
    /// Enough of an encoded page for [`Self::outline`]. None is shorter.
    pub const OUTLINE_BYTES: usize = 46;

    pub fn new(records: Vec<Arc<Record>>, chain_before: Hash) -> Self {
        Self { chain: link(&records, chain_before), records }
    }

    pub fn first(&self) -> Seq {
        self.records.first().map_or(Seq::ZERO, |record| record.seq())
    }

    pub fn last(&self) -> Seq {
        self.records.last().map_or(Seq::ZERO, |record| record.seq())
    }

    pub fn size(&self) -> usize {
        self.records.iter().map(|record| record.size()).sum()
    }

    pub fn record(&self, seq: Seq) -> Option<&Arc<Record>> {
        self.records.get(usize::try_from(seq.0.checked_sub(self.first().0)?).ok()?)
    }

    /// Whether it is what follows the record at `seq`, where the chain stood at `chain`.
    pub fn follows(&self, seq: Seq, chain: Hash) -> bool {
        self.first() == seq.next() && link(&self.records, chain) == self.chain
    }

    pub fn encode(&self) -> Vec<u8> {
        let mut plain = Vec::with_capacity(self.size() + 8 * self.records.len());
        for record in &self.records {
            codec::encode_into(&mut plain, &(Bytes::new(&record.facts), &record.body));
        }
        let mut bytes = codec::encode(&(self.first(), self.chain, plain.len()));
        bytes.extend(lz4_flex::block::compress(&plain));
        bytes
    }

    /// An encoded page's first record, and its size once unpacked.
    pub fn outline(bytes: &[u8]) -> Result<(Seq, usize), DecodeError> {
        codec::decode_prefix::<(Seq, Hash, usize)>(bytes).map(|((first, _, size), _)| (first, size))
    }

    /// A quick test that almost no random bytes pass, for finding the next page after damage.
    pub fn could_be(bytes: &[u8]) -> bool {
        codec::decode_prefix::<(Seq, Hash, usize)>(bytes).is_ok_and(|((_, _, size), packed)| {
            size <= limits::DECODE_BYTES && packed.len() <= lz4_flex::block::get_maximum_output_size(size)
        })
    }

    pub fn decode(bytes: &[u8]) -> Result<Self, DecodeError> {
        let ((mut seq, chain, size), packed) = codec::decode_prefix::<(Seq, Hash, usize)>(bytes)?;
        if size > limits::DECODE_BYTES {
            return Err(DecodeError(format!("a page claims to hold {size} bytes")));
        }
        let plain =
            lz4_flex::block::decompress(packed, size).map_err(|error| DecodeError(error.to_string()))?;
        let mut rest = plain.as_slice();
        let mut records = Vec::new();
        loop {
            let ((facts, body), after) = codec::decode_prefix::<(&[u8], Body)>(rest)?;
            records.push(Arc::new(Record::from_parts(seq, facts.to_vec(), body)?));
            if after.is_empty() {
                return Ok(Self { records, chain });
            }
            (seq, rest) = (seq.next(), after);
        }
    }
}

fn link(records: &[Arc<Record>], before: Hash) -> Hash {
    records.iter().fold(before, |chain, record| record.link(chain))
}
