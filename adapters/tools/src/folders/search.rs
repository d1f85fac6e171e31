//! `files.search`. Granted folders have no index, so it reads them through.

use std::{cmp::Reverse, collections::BTreeSet, iter};

use cos_engine::{ports::tool::ToolOutcome, redact::Redactor};
use serde::Deserialize;
use unicode_normalization::UnicodeNormalization;

use super::{Job, error::FolderError, reported, walk::Skipped};
use crate::{
    limits::{PAGE_BYTES, SEARCH_BYTES, SEARCH_RESULTS, SEARCH_WORDS, SNIPPET_BYTES, SNIPPETS_PER_FILE},
    page::head,
};

pub const PARAMETERS: &str =
    r#"{"type":"object","properties":{"query":{"type":"string"}},"required":["query"]}"#;

#[derive(Deserialize)]
struct Arguments {
    query: String,
}

pub(super) fn run(job: &Job) -> Result<ToolOutcome, FolderError> {
    let query = Query::new(&job.call.parse::<Arguments>()?.query)?;
    let mut skipped = Skipped::default();
    let mut best = Vec::<Hit>::new();
    let (mut bytes_read, mut matching) = (0, 0);
    for found in job.walk("", &mut skipped)? {
        if bytes_read > SEARCH_BYTES {
            skipped.cut_short(format!("Only the first {} MiB were searched.", SEARCH_BYTES >> 20));
            break;
        }
        let (text, tainted) = match found.folder.read(&found.path) {
            Ok(file) => found.folder.view(&file),
            Err(error) => {
                skipped.add(&found.folder, &found.path, &error);
                continue;
            }
        };
        bytes_read += text.len();
        let score = query.score(&found.shown, &text);
        if score.words > 0 {
            matching += 1;
            let hit = Hit { score, path: found.shown, text, tainted };
            best.insert(best.partition_point(|hit| hit.score >= score), hit);
            best.truncate(SEARCH_RESULTS);
        }
    }
    let mut parts: Vec<_> = best.iter().map(|hit| hit.describe(&query, &job.redactor)).collect();
    match matching - best.len() {
        0 if best.is_empty() => parts.push("Nothing has any of those words.".to_owned()),
        0 => {}
        more => parts.push(format!("[{more} more match less well.]")),
    }
    let tainted = skipped.tainted || best.iter().any(|hit| hit.tainted);
    Ok(reported(skipped.after(parts.join("\n")), tainted))
}

struct Query {
    words: BTreeSet<String>,
}

/// Compared field by field.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
struct Score {
    words: usize,
    words_in_path: usize,
    occurrences: usize,
}

impl Query {
    fn new(text: &str) -> Result<Self, FolderError> {
        let text = folded(text);
        let words = text.split_whitespace().map(|word| word.trim_matches(|c: char| c.is_ascii_punctuation()));
        let words: BTreeSet<_> = words.filter(|word| !word.is_empty()).map(String::from).collect();
        if (1..=SEARCH_WORDS).contains(&words.len()) { Ok(Self { words }) } else { Err(FolderError::Query) }
    }

    fn score(&self, path: &str, text: &str) -> Score {
        let (path, text) = (folded(path), folded(text));
        let mut score = Score::default();
        for word in &self.words {
            let (in_path, occurrences) = (path.contains(word), text.matches(word).count());
            score.words += usize::from(in_path || occurrences > 0);
            score.words_in_path += usize::from(in_path);
            score.occurrences += occurrences;
        }
        score
    }
}

struct Hit {
    score: Score,
    path: String,
    text: String,
    tainted: bool,
}

impl Hit {
    /// Its path, then its best passages. One that may be past the first page says where to read from.
    fn describe(&self, query: &Query, redactor: &Redactor) -> String {
        let text = redactor.redact(&self.text);
        let scored = passages(&text).map(|(at, passage)| (query.score("", passage).words, at, passage));
        let mut best: Vec<_> = scored.filter(|&(words, ..)| words > 0).collect();
        best.sort_by_key(|&(words, ..)| Reverse(words));
        let lines = best.into_iter().take(SNIPPETS_PER_FILE).map(|(_, offset, passage)| {
            let place = if offset < PAGE_BYTES / 2 { String::new() } else { format!(" [offset {offset}]") };
            format!("\n  {}{place}", passage.trim())
        });
        iter::once(self.path.clone()).chain(lines).collect()
    }
}

/// The lines of `text`, long ones in parts, each with its offset.
pub fn passages(text: &str) -> impl Iterator<Item = (usize, &str)> {
    let mut offset = 0;
    iter::from_fn(move || {
        let passage = head(&text[offset..], SNIPPET_BYTES).split_inclusive('\n').next()?;
        offset += passage.len();
        Some((offset - passage.len(), passage))
    })
}

/// Without case or accents, so that `cafe` finds `Café`.
pub fn folded(text: &str) -> String {
    if text.is_ascii() {
        return text.to_ascii_lowercase();
    }
    let is_accent = |letter: &char| ('\u{300}'..='\u{36f}').contains(letter);
    text.nfd().filter(|letter| !is_accent(letter)).collect::<String>().to_lowercase()
}
