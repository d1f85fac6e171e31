//! Embedding the sources, a batch at a time, and comparing them with a query.

use std::{
    iter,
    sync::atomic::Ordering,
    time::{Duration, Instant},
};

use cos_engine::ports::{memory::Embedder, model::Download};

use super::{Library, parse::front::Front};
use crate::{
    limits::memory::{EMBEDDER_RETRY, EMBEDDING_PER_SEARCH, PASSAGE_BYTES, PASSAGES, PASSAGES_PER_BATCH},
    page::head,
};

/// No part of a unit vector in hundreds of dimensions comes near a half, so a byte can cover just that range.
const SCALE: f32 = 254.0;

#[derive(Default)]
pub struct Meaning {
    /// A search has asked for it, which is what lets a server download the model.
    pub is_wanted: bool,
    pub download: Option<Download>,
    pub fault: Option<(String, Instant)>,
}

impl Library {
    /// Nothing if meaning cannot be had just now. Words are searched all the same.
    pub(super) fn meaning_of(&self, query: &str) -> Option<Vec<i8>> {
        self.meaning.lock().is_wanted = true;
        self.embedding_wanted.ring();
        let embedder = self.working_embedder().filter(|embedder| embedder.is_fetched())?;
        if !self.is_lasting() {
            self.embed_for(EMBEDDING_PER_SEARCH).ok()?;
        }
        Some(quantised(&self.noting_faults(embedder.embed(query)).ok()?).collect())
    }

    /// One that has failed is left alone for a while.
    pub(super) fn working_embedder(&self) -> Option<&dyn Embedder> {
        let is_resting =
            self.meaning.lock().fault.as_ref().is_some_and(|(_, at)| at.elapsed() < EMBEDDER_RETRY);
        self.config.embedder.as_deref().filter(|_| !is_resting)
    }

    pub(super) fn fetch(&self, embedder: &dyn Embedder) -> Result<(), String> {
        let _alone = self.embedding.lock();
        let fetched = embedder.fetch(&|download| self.meaning.lock().download = Some(download));
        self.meaning.lock().download = None;
        self.noting_faults(fetched)
    }

    /// Or until nothing is left.
    pub(super) fn embed_for(&self, time: Duration) -> Result<(), String> {
        let start = Instant::now();
        while start.elapsed() < time && !self.is_closed.load(Ordering::Relaxed) && self.embed_batch()? {}
        Ok(())
    }

    /// The newest first. The index is free while the model works.
    fn embed_batch(&self) -> Result<bool, String> {
        let Some(embedder) = &self.config.embedder else { return Ok(false) };
        let _alone = self.embedding.lock();
        let (mut texts, mut counts) = (Vec::new(), Vec::new());
        let Ok(state) = self.state() else { return Ok(false) };
        for &slot in state.index.unembedded.iter().rev().take(PASSAGES_PER_BATCH) {
            let Some(entry) = state.index.get(slot).filter(|_| texts.len() < PASSAGES_PER_BATCH) else {
                break;
            };
            let (text, before) = (self.text_of(entry).unwrap_or_default().0, texts.len());
            let title = self.line(&entry.facts.title);
            let with_title =
                |part: &str| if part.contains(&title) { part.into() } else { format!("{title}\n{part}") };
            texts.extend(passages(Front::of(&text).body).map(|(_, part)| with_title(part)));
            counts.push((slot, texts.len() - before));
        }
        drop(state);
        let vectors =
            if texts.is_empty() { Vec::new() } else { self.noting_faults(embedder.embed_all(&texts))? };
        let (Ok(mut state), mut vectors) = (self.state(), vectors.iter()) else { return Ok(false) };
        for &(slot, count) in &counts {
            state
                .index
                .set_vectors(slot, vectors.by_ref().take(count).flat_map(|it| quantised(it)).collect());
        }
        Ok(!counts.is_empty())
    }

    fn noting_faults<T>(&self, outcome: Result<T, String>) -> Result<T, String> {
        self.meaning.lock().fault = outcome.as_ref().err().map(|cause| (cause.clone(), Instant::now()));
        outcome
    }
}

/// Each with its offset.
pub fn passages(text: &str) -> impl Iterator<Item = (usize, &str)> {
    let mut end = 0;
    let all = iter::from_fn(move || {
        let passage = Some(head(&text[end..], PASSAGE_BYTES)).filter(|passage| !passage.is_empty())?;
        end += passage.len();
        Some((end - passage.len(), passage))
    });
    all.take(PASSAGES)
}

/// Which of `vectors` is nearest, and its cosine.
pub fn nearest(query: &[i8], vectors: &[i8]) -> Option<(usize, f32)> {
    let product =
        |vector: &[i8]| vector.iter().zip(query).map(|(&a, &b)| i32::from(a) * i32::from(b)).sum::<i32>();
    let (place, product) =
        vectors.chunks_exact(query.len().max(1)).map(product).enumerate().max_by_key(|it| it.1)?;
    Some((place, (product as f32 / (SCALE * SCALE)).clamp(0.0, 1.0)))
}

fn quantised(vector: &[f32]) -> impl Iterator<Item = i8> {
    vector.iter().map(|part| (part * SCALE).round() as i8)
}
