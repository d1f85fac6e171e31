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
/// Whisper describes sounds with these, as in `[Music]`, or takes speech for a quotation.
const NOT_SPOKEN: &[char] =
    &['"', '[', ']', '(', ')', '{', '}', '<', '>', '*', '_', '|', '\\', '♪', '♫', '♩', '♬', '\n'];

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

pub struct Options {
    /// The two likeliest of the text tokens and the end.
    pub text: [Choice; 2],
    /// The likeliest time, with the probability that a time comes at all.
    pub time: Choice,
}

impl Options {
    pub fn best(&self) -> Choice {
        if self.time.log_probability > self.text[0].log_probability { self.time } else { self.text[0] }
    }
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

    /// Nothing if the scores are not numbers, as with damaged weights.
    pub fn options(&self, scores: &[f32], earliest_time: usize) -> Option<Options> {
        let total = Some(log_sum(scores)).filter(|total| total.is_finite())?;
        let mut text = [(self.end, scores[self.end]), (self.end, f32::NEG_INFINITY)];
        for (token, (&score, &is_spoken)) in scores.iter().zip(&self.is_spoken).enumerate() {
            if score > text[1].1 && is_spoken {
                text = if score > text[0].1 { [(token, score), text[0]] } else { [text[0], (token, score)] };
            }
        }
        let times = &scores[earliest_time..];
        let choice = |(token, score): (usize, f32)| Choice { token, log_probability: score - total };
        Some(Options {
            text: text.map(choice),
            time: choice((earliest_time + likeliest(times), log_sum(times))),
        })
    }

    /// When the next segment starts, unless the transcript has ended.
    pub fn opening(&self, scores: &[f32], closed_at: usize) -> Option<usize> {
        let times = &scores[closed_at..];
        (log_sum(times) > scores[self.end]).then(|| closed_at + likeliest(times))
    }
}

pub fn likeliest(scores: &[f32]) -> usize {
    scores.iter().enumerate().max_by(|one, other| one.1.total_cmp(other.1)).map_or(0, |(index, _)| index)
}

/// A score less this is a log probability.
pub fn log_sum(scores: &[f32]) -> f32 {
    let best = scores.iter().fold(f32::NEG_INFINITY, |best, &score| if score > best { score } else { best });
    let near = scores.iter().filter(|&&score| score > best - NEGLIGIBLE);
    best + near.map(|score| (score - best).exp()).sum::<f32>().ln()
}
