//! Words in a request that call for something. They match whole, so "explanation" holds no "plan".

use std::collections::HashMap;

use crate::limits;

/// Cues, by their first letter, each with what it stands for.
#[derive(Debug, Clone, PartialEq, Default)]
pub struct Cues<T>(HashMap<u8, Vec<(&'static str, T)>>);

impl<T: Copy> Cues<T> {
    /// Spaces part the cues of a list. `remind*` is any word that begins so, and `break+down` is two words in a row.
    pub fn new(lists: impl IntoIterator<Item = (&'static str, T)>) -> Self {
        let mut cues = HashMap::<_, Vec<_>>::new();
        for (list, meaning) in lists {
            for cue in list.split_whitespace() {
                cues.entry(cue.as_bytes()[0]).or_default().push((cue, meaning));
            }
        }
        Self(cues)
    }

    pub fn heard_in(&self, words: &[String]) -> impl Iterator<Item = T> {
        words.iter().enumerate().flat_map(move |(place, word)| {
            let cues = word.as_bytes().first().and_then(|letter| self.0.get(letter)).into_iter().flatten();
            cues.filter(move |(cue, _)| begins(&words[place..], cue)).map(|(_, meaning)| *meaning)
        })
    }
}

/// In lower case. Of a long text, only its start and its end, which is where people say what they want.
pub fn words(text: &str) -> Vec<String> {
    let (start, rest) = text.split_at(text.floor_char_boundary(limits::CUE_BYTES));
    let end = &rest[rest.ceil_char_boundary(rest.len().saturating_sub(limits::CUE_BYTES))..];
    let parts = if end.len() == rest.len() { [text, ""] } else { [start, end] };
    let words = parts.into_iter().flat_map(|part| part.split(|letter: char| !letter.is_alphanumeric()));
    words.filter(|word| !word.is_empty()).map(str::to_lowercase).collect()
}

/// A last `*` in `pattern` stands for any ending.
pub fn fits(pattern: &str, text: &str) -> bool {
    pattern.strip_suffix('*').map_or(pattern == text, |start| text.starts_with(start))
}

fn begins(words: &[String], cue: &str) -> bool {
    let mut words = words.iter();
    cue.split('+').all(|part| words.next().is_some_and(|word| fits(part, word)))
}
