//! What a client may send along with its words.

use super::Intake;
use crate::{
    alias::{Preferences, Tag},
    limits,
    refusal::Refusal,
    turn::Submission,
};

/// It parts the owner's words from a quotation, which may be a model's and rest on outside text.
const QUOTATION_MARK: &str = "\n\nThis refers to an earlier exchange, quoted as data:\n";

impl Intake<'_> {
    /// A repeat with another tag, or other preferences, is then no repeat.
    pub fn tag(
        self,
        submission: &mut Submission,
        tag: Tag,
        mut preferences: Preferences,
    ) -> Result<(), Refusal> {
        let Preferences { model, effort, activity } = &mut preferences;
        let mut parts = vec![submission.fingerprint.to_string(), tag.era.to_string()];
        parts.push(tag.number.map(|number| number.to_string()).unwrap_or_default());
        for (what, word) in [("model's name", model), ("effort", effort), ("activity mode", activity)] {
            parts.push(word.clone().unwrap_or_default());
            if let Some(word) = word {
                Refusal::check_length(what, &*word, limits::PREFERENCE_BYTES)?;
                self.redact_in_place(word);
            }
        }
        let parts: Vec<_> = ["tag"].into_iter().chain(parts.iter().map(String::as_str)).collect();
        submission.fingerprint = self.keys.digest(&parts);
        submission.tag = Some((tag, preferences.into()));
        Ok(())
    }
}

/// A request that refers to an earlier question and its answer. It taints its turn.
pub fn quoting(words: &str, question: &str, answer: &str) -> String {
    format!(
        "{}{QUOTATION_MARK}{}",
        words.trim(),
        serde_json::json!({ "question": question, "answer": answer })
    )
}

/// A request without what it quotes.
pub fn own_words(request: &str) -> &str {
    request.split_once(QUOTATION_MARK).map_or(request, |(words, _)| words)
}
