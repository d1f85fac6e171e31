//! The chunks that are held.

use std::{
    collections::{BTreeMap, BTreeSet},
    ops::Range,
    sync::Arc,
};

use rangemap::RangeSet;
use serde::{Deserialize, Serialize};

use super::Chunk;
use crate::ids::Time;

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Recording {
    chunks: BTreeMap<u32, Held>,
    runs: RangeSet<u32>,
    /// The chunks that begin an audio file.
    beginnings: BTreeSet<u32>,
    /// How many chunks the client says that it made.
    pub announced: u32,
    /// The file that new chunks go to. Those before it have expired.
    pub file: u32,
    /// In that file.
    pub bytes: u64,
    pub last_stored: Time,
    /// When a chunk last came out of order.
    pub last_backfilled: Time,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Held {
    pub chunk: Chunk,
    pub speaker: Option<Arc<String>>,
    pub stored: Time,
}

impl Recording {
    pub(super) fn store(&mut self, number: u32, held: Held) {
        if number < self.end() {
            self.last_backfilled = held.stored;
        }
        self.last_stored = held.stored;
        self.bytes += u64::from(held.chunk.place.bytes);
        self.beginnings.extend(held.chunk.begins_file.then_some(number));
        self.runs.insert(number..number + 1);
        self.chunks.insert(number, held);
    }

    pub fn get(&self, number: u32) -> Option<&Held> {
        self.chunks.get(&number)
    }

    pub fn holds(&self, number: u32) -> bool {
        self.chunks.contains_key(&number)
    }

    pub fn count(&self) -> u32 {
        self.chunks.len() as u32
    }

    /// One past the highest number that is held.
    pub fn end(&self) -> u32 {
        self.runs.last().map_or(0, |run| run.end)
    }

    pub fn runs(&self) -> Vec<Range<u32>> {
        self.runs.iter().cloned().collect()
    }

    pub fn gaps(&self) -> Vec<Range<u32>> {
        self.runs.gaps(&(0..self.end().max(self.announced))).collect()
    }

    /// The first chunk that follows a missing one numbered `from` or higher.
    pub(super) fn after_first_gap(&self, from: u32) -> Option<(u32, &Held)> {
        let gap = self.runs.gaps(&(from.min(self.end())..self.end())).next()?;
        Some((gap.end, self.get(gap.end)?))
    }

    pub fn range(&self, numbers: Range<u32>) -> impl Iterator<Item = (u32, &Held)> {
        self.chunks.range(numbers.start..numbers.end.max(numbers.start)).map(|(number, held)| (*number, held))
    }

    /// Where decoding has to begin for the samples of this chunk.
    pub fn start_of_file(&self, number: u32) -> u32 {
        self.beginnings.range(..=number).next_back().copied().unwrap_or(0)
    }

    pub(super) fn has_audio_of(&self, numbers: Range<u32>) -> bool {
        self.range(numbers).all(|(_, held)| held.chunk.place.file == self.file)
    }
}
