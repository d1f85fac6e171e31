//! From text to the terms that are indexed: no case, no accents, and English endings off.

use std::{
    collections::{BTreeSet, HashMap},
    iter,
};

use rust_stemmers::{Algorithm, Stemmer};

use crate::{
    folders::search::folded,
    limits::memory::{STEMS_KEPT, WORD_BYTES},
};

/// They are indexed, but a query that has other words goes by those.
const COMMON: &str = "a about an and any are as at be been by can could did do does for from had has have how i if in is \
    it its me my of on or our s should so t that the their them there they this to us was we were what when where \
    which who whom why will with would you your";

/// A hash of a stem.
pub type Term = u64;

#[derive(Default)]
pub struct Words {
    stems: HashMap<String, Term>,
}

impl Words {
    pub fn each(&mut self, text: &str, mut visit: impl FnMut(Term)) {
        split(&folded(text)).for_each(|word| visit(self.term(word)));
    }

    pub fn of_query(&mut self, text: &str) -> BTreeSet<Term> {
        let text = folded(text);
        let (common, telling): (Vec<_>, Vec<_>) =
            split(&text).partition(|word| COMMON.split(' ').any(|it| it == *word));
        (if telling.is_empty() { common } else { telling }).into_iter().map(|word| self.term(word)).collect()
    }

    fn term(&mut self, word: &str) -> Term {
        if let Some(term) = self.stems.get(word) {
            return *term;
        }
        if self.stems.len() >= STEMS_KEPT {
            self.stems.clear();
        }
        let term = hash(Stemmer::create(Algorithm::English).stem(word).as_bytes());
        self.stems.insert(word.into(), term);
        term
    }
}

pub fn hash(bytes: &[u8]) -> u64 {
    let hash = blake3::hash(bytes);
    u64::from_le_bytes(std::array::from_fn(|at| hash.as_bytes()[at]))
}

/// Folded words, with their endings.
pub fn plain(text: &str) -> Vec<String> {
    split(&folded(text)).map(Into::into).collect()
}

/// In scripts that have no spaces, each letter is a word, and so is each pair.
fn split(text: &str) -> impl Iterator<Item = &str> {
    let is_unspaced =
        |it: char| matches!(it, '\u{e00}'..='\u{eff}' | '\u{3040}'..='\u{30ff}' | '\u{3400}'..='\u{9fff}');
    let (mut rest, mut pair) = (text, None);
    let words = iter::from_fn(move || {
        if pair.is_some() {
            return pair.take();
        }
        rest = &rest[rest.find(char::is_alphanumeric)?..];
        let first = rest.chars().next()?;
        let end = if is_unspaced(first) {
            let second = rest.chars().nth(1).filter(|&it| is_unspaced(it));
            pair = second.map(|second| &rest[..first.len_utf8() + second.len_utf8()]);
            first.len_utf8()
        } else {
            rest.find(|it: char| !it.is_alphanumeric() || is_unspaced(it)).unwrap_or(rest.len())
        };
        let word;
        (word, rest) = rest.split_at(end);
        Some(word)
    });
    words.filter(|word| word.len() <= WORD_BYTES)
}
