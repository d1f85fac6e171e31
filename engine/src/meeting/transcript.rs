//! The passages that have been heard, and the audio that has not.

use std::{
    collections::{BTreeMap, BTreeSet},
    hash::{DefaultHasher, Hash, Hasher},
    ops::Range,
};

use rangemap::RangeSet;
use serde::{Deserialize, Serialize};

use super::{Line, Passage, Recording, Spot, Words};
use crate::ports::speech::SAMPLES_PER_SECOND;

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Transcript {
    passages: BTreeMap<Spot, (Passage, Words)>,
    /// Audio that is held and in no passage.
    unheard: RangeSet<Spot>,
    /// These two name passages by their starts.
    unreadable: BTreeSet<Spot>,
    pub(super) unpolished: BTreeSet<Spot>,
    with_words: u32,
    samples: u64,
}

pub fn milliseconds(samples: u64) -> u32 {
    u32::try_from(samples * 1000 / SAMPLES_PER_SECOND as u64).unwrap_or(u32::MAX)
}

impl Transcript {
    pub fn has_words(&self) -> bool {
        self.with_words > 0
    }

    /// Without the gaps.
    pub fn heard_ms(&self) -> u32 {
        milliseconds(self.samples)
    }

    /// With a guess at the gaps, from the length of the other chunks.
    pub fn duration_ms(&self) -> u32 {
        self.timeline().last().map_or(0, |(start, (it, _))| milliseconds(start + u64::from(it.samples)))
    }

    /// Their times count from the meeting's start, and never go backwards.
    pub fn lines(&self) -> impl Iterator<Item = Line> {
        self.timeline().flat_map(|(start, (_, words))| words.lines_from(milliseconds(start)))
    }

    /// Every model whose words are in it.
    pub fn models(&self) -> BTreeSet<&str> {
        let ran = self.passages.values().filter(|(it, _)| it.has_words || !self.has_words());
        ran.filter_map(|(passage, _)| passage.model.as_deref()).collect()
    }

    /// The chunks that could not be decoded.
    pub fn unreadable(&self) -> Vec<Range<u32>> {
        let numbers = self.flawed().map(|(passage, _)| passage.to.edge.saturating_sub(1));
        numbers.map(|number| number..number + 1).collect::<RangeSet<_>>().into_iter().collect()
    }

    pub fn first_flaw(&self) -> Option<&str> {
        self.flawed().find_map(|(_, words)| words.flaw.as_deref())
    }

    pub fn is_readable(&self) -> bool {
        self.unreadable.is_empty()
    }

    /// Whether all the audio that has been heard became sound.
    pub fn is_whole(&self) -> bool {
        self.is_readable() && self.samples > 0
    }

    /// It changes with the words, and with their times to the second.
    pub(super) fn fingerprint(&self) -> u64 {
        let mut hasher = DefaultHasher::new();
        self.lines().for_each(|line| (line.start_ms / 1000, line.text).hash(&mut hasher));
        hasher.finish()
    }

    /// The chunks that are wholly in passages.
    pub fn heard(&self, recording: &Recording) -> Vec<Range<u32>> {
        let mut heard: RangeSet<_> = recording.runs().into_iter().collect();
        self.unheard.iter().for_each(|span| heard.remove(span.start.chunk()..span.end.edge));
        heard.into_iter().collect()
    }

    /// Those of them that could be decoded.
    pub fn decoded(&self, recording: &Recording) -> Vec<Range<u32>> {
        let mut decoded: RangeSet<_> = self.heard(recording).into_iter().collect();
        self.unreadable().into_iter().for_each(|run| decoded.remove(run));
        decoded.into_iter().collect()
    }

    pub fn first_unheard(&self) -> Option<&Range<Spot>> {
        self.unheard.first()
    }

    pub fn first_unpolished(&self) -> Option<&(Passage, Words)> {
        self.passages.get(self.unpolished.first()?)
    }

    /// When a passage that begins at `spot` begins.
    pub fn start_ms(&self, spot: Spot) -> u32 {
        let earlier = self.timeline().take_while(|(_, (passage, _))| passage.from < spot).last();
        let (end, before) = earlier.map(|(start, (it, _))| (start + u64::from(it.samples), it)).unzip();
        milliseconds(end.unwrap_or(0) + hole(before, spot, self.samples_per_chunk()))
    }

    /// A word may straddle either edge of a chunk that was missing, and it may hold the header that
    /// later chunks lacked. So all of those are heard again.
    pub(super) fn admit(&mut self, number: u32, recording: &Recording) {
        let (start, end) = (Spot::before(number), Spot::before(number + 1));
        let before = self.passages.range(..start).next_back().filter(|(_, (it, _))| it.to == start);
        let bordering = before.map(|(from, _)| *from).into_iter().chain([end]);
        let stale: Vec<_> = bordering.chain(self.unreadable.range(end..).copied()).collect();
        stale.into_iter().for_each(|from| self.withdraw(from, recording));
        self.unheard.insert(start..end);
    }

    pub(super) fn withdraw_unreadable(&mut self, recording: &Recording) {
        self.unreadable.clone().into_iter().for_each(|from| self.withdraw(from, recording));
    }

    pub(super) fn add(&mut self, passage: Passage, words: Words) {
        if passage.from >= passage.to {
            return;
        }
        self.unheard.remove(passage.from..passage.to);
        self.unreadable.extend(passage.ends_unreadable.then_some(passage.from));
        self.unpolished.extend(passage.has_words.then_some(passage.from));
        self.with_words += u32::from(passage.has_words);
        self.samples += u64::from(passage.samples);
        self.passages.insert(passage.from, (passage, words));
    }

    pub(super) fn polish(&mut self, better: Passage, lines: Vec<Line>) {
        self.unpolished.remove(&better.from);
        if let Some((passage, words)) = self.passages.get_mut(&better.from) {
            (passage.model, words.lines) = (better.model, lines);
        }
    }

    pub(super) fn speakers_mut(&mut self) -> impl Iterator<Item = &mut String> {
        let lines = self.passages.values_mut().flat_map(|(_, words)| &mut words.lines);
        lines.filter_map(|line| line.speaker.as_mut())
    }

    /// A passage whose audio has expired stays, since its words could not be had again.
    fn withdraw(&mut self, from: Spot, recording: &Recording) {
        let Some((passage, _)) = self.passages.get(&from) else { return };
        if recording.has_audio_of(from.chunk()..passage.to.edge) {
            self.unheard.insert(from..passage.to);
            self.with_words -= u32::from(passage.has_words);
            self.samples -= u64::from(passage.samples);
            self.unreadable.remove(&from);
            self.unpolished.remove(&from);
            self.passages.remove(&from);
        }
    }

    fn flawed(&self) -> impl Iterator<Item = &(Passage, Words)> {
        self.unreadable.iter().filter_map(|from| self.passages.get(from))
    }

    /// Each passage after the samples that come before it.
    fn timeline(&self) -> impl Iterator<Item = (u64, &(Passage, Words))> {
        let per_chunk = self.samples_per_chunk();
        self.passages.values().scan((0, None), move |(end, before), entry @ (passage, _)| {
            let start = *end + hole(*before, passage.from, per_chunk);
            (*end, *before) = (start + u64::from(passage.samples), Some(passage));
            Some((start, entry))
        })
    }

    fn samples_per_chunk(&self) -> u64 {
        let (mut ahead, mut behind, mut chunks) = (self.samples, 0, 0);
        for (Passage { from, to, ends_unreadable, .. }, _) in self.passages.values() {
            (ahead, behind) = (ahead + u64::from(to.back), behind + u64::from(from.back));
            chunks += u64::from((to.edge - from.edge).saturating_sub((*ends_unreadable).into()));
        }
        ahead.saturating_sub(behind).checked_div(chunks).unwrap_or(0)
    }
}

/// The samples between a passage and a later spot.
fn hole(before: Option<&Passage>, spot: Spot, per_chunk: u64) -> u64 {
    let (end, is_unreadable) = before.map(|it| (it.to, it.ends_unreadable)).unwrap_or_default();
    let chunks = u64::from(spot.edge.saturating_sub(end.edge)) + u64::from(is_unreadable);
    (chunks * per_chunk + u64::from(end.back)).saturating_sub(spot.back.into())
}

impl Words {
    pub fn lines_from(&self, start_ms: u32) -> impl Iterator<Item = Line> {
        self.lines.iter().map(move |line| Line {
            start_ms: line.start_ms.saturating_add(start_ms),
            end_ms: line.end_ms.saturating_add(start_ms),
            ..line.clone()
        })
    }
}
