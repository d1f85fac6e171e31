//! Ranking by words and by meaning, and the passages that are shown of the best.

use std::{cmp::Ordering, collections::BTreeSet};

use cos_engine::{
    ids::EndpointId,
    ports::memory::{Findings, Hit, Query},
    refusal::Refusal,
};

use super::{
    Library, State, given, given_date,
    index::{Entry, Slot, Source},
    meaning,
    parse::{self, front::Front, prose::Prose},
    words::Term,
};
use crate::{
    folders::search::{folded, passages},
    limits::memory::{DEFAULT_HITS, HITS, LINE_BYTES, QUERY_BYTES, SNIPPET_BYTES},
    page::head,
};

/// Below this cosine, texts that share no word have nothing to do with each other.
const LEAST_LIKENESS: f32 = 0.25;
/// What was written down goes before the talk about it.
const TURN_WEIGHT: f32 = 0.7;

struct Facets<'a> {
    kind: Option<String>,
    other_than: &'a [String],
    tag: Option<String>,
    category: Option<String>,
    status: Option<String>,
    since: Option<String>,
    until: Option<String>,
    viewer: Option<&'a EndpointId>,
}

#[derive(Clone, Copy, Default)]
struct Ranked {
    slot: Slot,
    score: f32,
    keyword: f32,
    semantic: f32,
    /// The one that is nearest in meaning.
    passage: usize,
}

impl Library {
    /// A `viewer` sees the notes, and of the log only its own turns.
    pub(super) fn recall(&self, query: &Query, viewer: Option<&EndpointId>) -> Result<Findings, Refusal> {
        let (asked, facets) = (given(&query.words).unwrap_or_default(), Facets::of(query, viewer)?);
        Refusal::check_length("query", asked, QUERY_BYTES)?;
        let is_listing = matches!(asked, "" | "*");
        // A listing would be all talk, so it has turns only if it asks for them.
        let has_turns = !is_listing || facets.kind.as_deref() == Some("turn");
        let mut state = self.fresh()?;
        self.catch_up_now(&mut state, has_turns)?;
        drop(state);
        let meant = (!is_listing && !query.keywords_only).then(|| self.meaning_of(asked)).flatten();

        let state = &mut *self.state()?;
        let terms = state.words.of_query(asked);
        let (index, keywords) = (&state.index, state.index.keyword_scores(&terms));
        let admitted =
            index.entries().filter(|(_, it)| facets.admits(it) && (has_turns || it.endpoint.is_none()));
        let ranked =
            admitted.map(|(slot, entry)| rank(slot, entry, keywords[slot as usize], meant.as_deref()));
        let mut ranked = Vec::from_iter(
            ranked.filter(|it| is_listing || it.keyword > 0.0 || it.semantic >= LEAST_LIKENESS),
        );

        let (total, limit) = (ranked.len(), query.limit.unwrap_or(DEFAULT_HITS).min(HITS));
        let age =
            |it: &Ranked| index.get(it.slot).map(|entry| (&entry.facts.date, entry.time_ms, &entry.label));
        let order = |one: &Ranked, other: &Ranked| -> Ordering {
            other.score.total_cmp(&one.score).then_with(|| age(other).cmp(&age(one)))
        };
        if total > limit {
            ranked.select_nth_unstable_by(limit, order);
            ranked.truncate(limit);
        }
        ranked.sort_by(order);
        let wants_decisions = facets.kind.as_deref() == Some("decision");
        Ok(Findings {
            hits: ranked.iter().filter_map(|it| self.hit(state, it, &terms, wants_decisions)).collect(),
            total,
            is_fused: meant.is_some(),
            unreadable: state.unreadable(),
        })
    }

    /// With no snippet.
    pub(super) fn about(&self, entry: &Entry) -> Hit {
        let facts = entry.facts.clone();
        Hit {
            id: entry.id(),
            source: entry.label.clone(),
            title: self.line(&facts.title),
            kind: self.line(&facts.kind),
            date: facts.date,
            category: self.line(&facts.category),
            status: self.line(&facts.status),
            tags: facts.tags,
            tainted: facts.tainted,
            ..Hit::default()
        }
    }

    /// Without credentials, on one line, and short.
    pub(super) fn line(&self, text: &str) -> String {
        shortened(&self.redact(text), LINE_BYTES)
    }

    /// Nothing if its source has just gone.
    fn hit(
        &self,
        state: &mut State,
        ranked: &Ranked,
        terms: &BTreeSet<Term>,
        wants_decisions: bool,
    ) -> Option<Hit> {
        let entry = state.index.get(ranked.slot)?;
        let (text, tainted) = self.text_of(entry)?;
        let (about, body) = (self.about(entry), Front::of(&text).body);
        let is_shown = |line: &str| {
            !line.trim().is_empty()
                && !line.starts_with("<!-- cos:")
                && parse::heading(line).is_none_or(|it| it.0 > 1)
        };
        let lines = passages(body).filter(|(_, line)| is_shown(line));
        let shown: Vec<(usize, &str)> = if wants_decisions && about.kind != "decision" {
            let section = Prose::of(body, body).filter(|line| line.is_of_decisions);
            section.skip(1).map(|line| (0, line.text)).collect()
        } else if body.len() > SNIPPET_BYTES && ranked.keyword > 0.0 {
            let mut weighed = Vec::from_iter(lines.enumerate().map(|(place, (at, line))| {
                let mut found = BTreeSet::new();
                state.words.each(line, |term| found.extend(terms.get(&term)));
                (found.into_iter().map(|term: Term| state.index.rarity(term)).sum::<f32>(), place, (at, line))
            }));
            // The best line, and after it the others that match, or else those that follow it.
            weighed.sort_by(|one, other| other.0.total_cmp(&one.0));
            let best = weighed.first().map_or(0, |it| it.1);
            weighed.into_iter().filter(|it| it.0 > 0.0 || it.1 >= best).map(|it| it.2).collect()
        } else {
            let start = meaning::passages(body).nth(ranked.passage).map_or(0, |(at, _)| at);
            lines.filter(|(at, line)| at + line.len() > start).collect()
        };
        let offset = shown.first().map_or(0, |(at, _)| text.len() - body.len() + at);
        let words = Vec::from_iter(shown.into_iter().map(|(_, line)| line).take(SNIPPET_BYTES)).join(" ");
        Some(Hit {
            snippet: if words.is_empty() { about.title.clone() } else { shortened(&words, SNIPPET_BYTES) },
            offset,
            keyword_score: ranked.keyword,
            semantic_score: ranked.semantic,
            tainted: tainted || about.tainted,
            ..about
        })
    }
}

/// The two scores count the same. Until a source is embedded, its words speak for its meaning too.
fn rank(slot: Slot, entry: &Entry, keyword: f32, meant: Option<&[i8]>) -> Ranked {
    let vectors = entry.content.as_ref().and_then(|content| content.vectors.as_deref());
    let nearest = meant.zip(vectors).and_then(|(meant, vectors)| meaning::nearest(meant, vectors));
    let (passage, semantic) = nearest.unwrap_or_default();
    let weight = if matches!(entry.source, Source::Turn(_)) { TURN_WEIGHT } else { 1.0 };
    let score = weight * (keyword + if nearest.is_some() { semantic } else { keyword });
    Ranked { slot, score, keyword, semantic, passage }
}

fn shortened(text: &str, most_bytes: usize) -> String {
    let start = head(text.trim(), most_bytes);
    Vec::from_iter(start.split_whitespace().chain((start.len() < text.trim().len()).then_some("…"))).join(" ")
}

impl<'a> Facets<'a> {
    fn of(query: &'a Query, viewer: Option<&'a EndpointId>) -> Result<Self, Refusal> {
        Ok(Self {
            kind: given(&query.kind).map(parse::kind),
            other_than: &query.other_than,
            tag: given(&query.tag).map(parse::tag),
            category: given(&query.category).map(folded),
            status: given(&query.status).map(folded),
            since: given_date("since", &query.since)?,
            until: given_date("until", &query.until)?,
            viewer,
        })
    }

    fn admits(&self, Entry { source, facts, endpoint, content, .. }: &Entry) -> bool {
        let is_file = matches!(source, Source::File(_));
        let is_of_kind = |kind: &String| match kind.as_str() {
            "decision" if facts.has_decisions => true,
            "note" => is_file,
            kind => kind == facts.kind,
        };
        let is_under = |tag: &str, own: &str| {
            own.strip_prefix(tag).is_some_and(|it| it.is_empty() || it.starts_with('/'))
        };
        content.is_some()
            && (is_file || self.viewer.is_none() || self.viewer == endpoint.as_ref())
            && self.kind.as_ref().is_none_or(is_of_kind)
            && !self.other_than.contains(&facts.kind)
            && self.tag.as_ref().is_none_or(|tag| facts.tags.iter().any(|own| is_under(tag, own)))
            && self.category.as_ref().is_none_or(|category| *category == facts.category)
            && self.status.as_ref().is_none_or(|status| *status == facts.status)
            && self.since.as_ref().is_none_or(|since| *since <= facts.date)
            && self.until.as_ref().is_none_or(|until| *until >= facts.date)
    }
}
