//! The index in memory: what is known of each source, and which sources have each term. It holds no text.

use std::{
    collections::{BTreeSet, HashMap},
    ffi::OsString,
};

use cos_engine::{
    codec,
    ids::{EndpointId, MeetingId, TurnId},
};
use serde::{Deserialize, Serialize};

use super::{
    parse::Facts,
    words::{self, Term, Words},
};

/// The usual constants of BM25.
const SATURATION: f32 = 1.2;
const LENGTH_WEIGHT: f32 = 0.75;
/// A word of a title, a path or a tag counts as this many of the text.
const HEADING_WEIGHT: u16 = 2;
const NOTE_SHARDS: u64 = 32;
const TURNS_PER_SHARD: u64 = 1024;

#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Source {
    /// A path under the notes, as it is spelt on disk.
    File(OsString),
    Turn(TurnId),
    Meeting(MeetingId),
}

/// What a source was like when it was read: a file's size, times and inode, or a place in the log.
pub type Stamp = [u64; 4];
pub type Slot = u32;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Entry {
    pub source: Source,
    /// The source as it is cited.
    pub label: String,
    /// Absent if it has to be read again.
    pub stamp: Option<Stamp>,
    /// Orders those of one date.
    pub time_ms: u64,
    pub facts: Facts,
    /// Of a turn.
    pub endpoint: Option<EndpointId>,
    /// Absent if it has nothing to search: it is a file of contacts, cannot be read, or is forgotten.
    pub content: Option<Content>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Content {
    /// Of what is embedded, so that a file which is only moved or touched keeps its vectors.
    pub digest: u64,
    terms: Vec<(Term, u16)>,
    length: u32,
    /// One for each passage, end to end. Absent until it is embedded.
    pub vectors: Option<Vec<i8>>,
}

#[derive(Default)]
pub struct Index {
    slots: Vec<Option<Box<Entry>>>,
    places: HashMap<Source, Slot>,
    /// Each list is in the order of its slots.
    postings: HashMap<Term, Vec<(Slot, u16)>>,
    /// By slot, and side by side, since scoring reads nothing else.
    lengths: Vec<u32>,
    total_length: u64,
    pub searchable: usize,
    pub files: BTreeSet<Slot>,
    pub unembedded: BTreeSet<Slot>,
    pub unsaved_shards: BTreeSet<u64>,
}

impl Content {
    pub fn new(words: &mut Words, heading: &str, title: &str, text: &str) -> Self {
        let mut all = Vec::new();
        words.each(heading, |term| all.push((term, HEADING_WEIGHT)));
        words.each(text, |term| all.push((term, 1)));
        let length = all.len() as u32;
        all.sort_unstable();
        let count =
            |same: &[(Term, u16)]| (same[0].0, same.iter().fold(0u16, |sum, it| sum.saturating_add(it.1)));
        let terms = all.chunk_by(|one, other| one.0 == other.0).map(count).collect();
        Self { digest: words::hash(format!("{title}\n{text}").as_bytes()), terms, length, vectors: None }
    }
}

impl Entry {
    pub fn id(&self) -> String {
        format!("{:016x}", words::hash(self.label.as_bytes()))
    }

    /// Which file of the cache it is saved in. Neighbouring turns share one, so that old files stay as they are.
    pub fn shard(&self) -> u64 {
        match (&self.source, self.stamp) {
            (Source::Turn(_), Some([_, number, ..])) => NOTE_SHARDS + number / TURNS_PER_SHARD,
            (source, _) => words::hash(&codec::encode(source)) % NOTE_SHARDS,
        }
    }
}

impl Index {
    pub fn find(&self, source: &Source) -> Option<&Entry> {
        self.get(self.slot(source)?)
    }

    pub fn slot(&self, source: &Source) -> Option<Slot> {
        self.places.get(source).copied()
    }

    pub fn get(&self, slot: Slot) -> Option<&Entry> {
        self.slots.get(slot as usize)?.as_deref()
    }

    pub fn entries(&self) -> impl Iterator<Item = (Slot, &Entry)> {
        (0..).zip(&self.slots).filter_map(|(slot, entry)| Some((slot, entry.as_deref()?)))
    }

    pub fn file_entries(&self) -> impl Iterator<Item = &Entry> {
        self.files.iter().filter_map(|slot| self.get(*slot))
    }

    pub fn put(&mut self, entry: Entry) {
        self.remove(&entry.source);
        let slot = self.slots.len() as Slot;
        self.lengths.push(entry.content.as_ref().map_or(0, |content| content.length));
        if let Some(content) = &entry.content {
            for &(term, count) in &content.terms {
                self.postings.entry(term).or_default().push((slot, count));
            }
            self.total_length += u64::from(content.length);
            self.searchable += 1;
            self.unembedded.extend(content.vectors.is_none().then_some(slot));
        }
        self.files.extend(matches!(entry.source, Source::File(_)).then_some(slot));
        self.unsaved_shards.insert(entry.shard());
        self.places.insert(entry.source.clone(), slot);
        self.slots.push(Some(Box::new(entry)));
    }

    pub fn remove(&mut self, source: &Source) -> Option<Entry> {
        let slot = self.places.remove(source)?;
        let entry = *self.slots.get_mut(slot as usize)?.take()?;
        if let Some(content) = &entry.content {
            for (term, _) in &content.terms {
                let Some(list) = self.postings.get_mut(term) else { continue };
                if let Ok(at) = list.binary_search_by_key(&slot, |posting| posting.0) {
                    list.remove(at);
                }
                if list.is_empty() {
                    self.postings.remove(term);
                }
            }
            self.total_length -= u64::from(content.length);
            self.searchable -= 1;
        }
        self.files.remove(&slot);
        self.unembedded.remove(&slot);
        self.unsaved_shards.insert(entry.shard());
        Some(entry)
    }

    /// Nothing happens if its source has changed since, because it then has another slot.
    pub fn set_vectors(&mut self, slot: Slot, vectors: Vec<i8>) {
        self.unembedded.remove(&slot);
        if let Some(Some(entry)) = self.slots.get_mut(slot as usize)
            && let Some(content) = &mut entry.content
        {
            content.vectors = Some(vectors);
            self.unsaved_shards.insert(entry.shard());
        }
    }

    pub fn sources_with(&self, term: Term) -> usize {
        self.postings.get(&term).map_or(0, Vec::len)
    }

    pub fn rarity(&self, term: Term) -> f32 {
        let having = self.sources_with(term) as f32;
        (1.0 + (self.searchable as f32 - having + 0.5) / (having + 0.5)).ln()
    }

    /// BM25 by slot, as a share of the most that these terms could score. So a full match weighs more in a
    /// fusion than the best of several poor ones.
    pub fn keyword_scores(&self, terms: &BTreeSet<Term>) -> Vec<f32> {
        let mut scores = vec![0.0; self.slots.len()];
        let mean_length = (self.total_length as f32 / self.searchable.max(1) as f32).max(1.0);
        let most: f32 = terms.iter().map(|term| self.rarity(*term)).sum();
        for term in terms {
            let share = self.rarity(*term) / most;
            for &(slot, count) in self.postings.get(term).into_iter().flatten() {
                let length = self.lengths[slot as usize] as f32 / mean_length;
                let damping = SATURATION * (1.0 - LENGTH_WEIGHT + LENGTH_WEIGHT * length);
                scores[slot as usize] += share * f32::from(count) / (f32::from(count) + damping);
            }
        }
        scores
    }
}
