//! Picks the next token from the model's scores, by the rules that Whisper was trained under.
//!
//! A transcript is a series of segments: a time, some text, and a time.

use std::ops::Range;

use whisper_rs::WhisperContext;

use crate::pauses::millis;

/// What one time token is worth, and one position of the encoder.
pub const TICK: usize = millis(20);
/// A score this far below the best adds nothing to a sum of probabilities.
const NEGLIGIBLE: f32 = 14.0;
/// Whisper describes sounds with these, as in `[Music]`.
const NOT_SPOKEN: &[char] =
    &['[', ']', '(', ')', '{', '}', '<', '>', '*', '_', '|', '\\', '♪', '♫', '♩', '♬', '\n'];

/// The kinds of token. Those below `end` are text.
pub struct Alphabet {
    pub end: usize,
    pub no_speech: usize,
    pub languages: Range<usize>,
    pub first_time: usize,
    is_spoken: Vec<bool>,
}

#[derive(Debug, Clone, Copy)]
pub struct Choice {
    pub token: usize,
    pub log_probability: f32,
}

impl Alphabet {
    pub fn of(context: &WhisperContext) -> Self {
        let is_spoken = |token| {
            context.token_to_str_lossy(token).is_ok_and(|it| !it.is_empty() && !it.contains(NOT_SPOKEN))
        };
        let languages = context.token_lang(0) as usize..context.token_translate() as usize;
        Self {
            end: context.token_eot() as usize,
            no_speech: context.token_nosp() as usize,
            languages: if context.is_multilingual() { languages } else { 0..0 },
            first_time: context.token_beg() as usize,
            is_spoken: (0..context.token_eot()).map(is_spoken).collect(),
        }
    }

    /// The likeliest text token, or the end if that is likelier.
    pub fn text(&self, scores: &[f32]) -> usize {
        let mut best = (self.end, scores[self.end]);
        for (token, (&score, &is_spoken)) in scores.iter().zip(&self.is_spoken).enumerate() {
            if score > best.1 && is_spoken {
                best = (token, score);
            }
        }
        best.0
    }
}

/// The likeliest of some tokens, with the probability that it is any of them.
pub fn any_of(scores: &[f32], tokens: Range<usize>, total: f32) -> Choice {
    let token =
        tokens.clone().max_by(|&one, &other| scores[one].total_cmp(&scores[other])).unwrap_or(tokens.start);
    Choice { token, log_probability: log_sum(&scores[tokens]) - total }
}

/// A score less this is a log probability.
pub fn log_sum(scores: &[f32]) -> f32 {
    let best = scores.iter().fold(f32::NEG_INFINITY, |best, &score| if score > best { score } else { best });
    let near = scores.iter().filter(|&&score| score > best - NEGLIGIBLE);
    best + near.map(|score| (score - best).exp()).sum::<f32>().ln()
}
