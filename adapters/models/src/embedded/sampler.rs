//! Picks each token of a reply.

use rand::seq::IndexedRandom;

use crate::limits::embedded::{LOOP_COPIES, LOOP_TOKENS};

// What Qwen3's makers recommend when it does not think.
pub const DEFAULT_TEMPERATURE: f32 = 0.7;
const CANDIDATES: usize = 20;
const CANDIDATE_SHARE: f32 = 0.8;

/// One of the likeliest tokens, or the likeliest at temperature zero. Absent if none has a real score.
pub fn sample(scores: &[f32], temperature: f32) -> Option<u32> {
    let mut best: Vec<(u32, f32)> = Vec::with_capacity(CANDIDATES + 1);
    let mut to_beat = f32::NEG_INFINITY;
    for (token, &score) in (0..).zip(scores) {
        if score > to_beat {
            best.insert(best.partition_point(|&(_, other)| other >= score), (token, score));
            if best.len() > CANDIDATES {
                to_beat = best.pop()?.1;
            }
        }
    }
    let &(likeliest, top_score) = best.first()?;
    if temperature == 0.0 {
        return Some(likeliest);
    }

    let weight = |&(_, score): &(u32, f32)| ((score - top_score) / temperature).exp();
    let mut share_left = CANDIDATE_SHARE * best.iter().map(weight).sum::<f32>();
    best.retain(|candidate| {
        let needed = share_left > 0.0;
        share_left -= weight(candidate);
        needed
    });
    best.choose_weighted(&mut rand::rng(), weight).ok().map(|&(token, _)| token)
}

/// Whether the reply has ended up saying one thing over and over.
pub fn is_looping(reply: &[u32]) -> bool {
    (1..=reply.len() / LOOP_COPIES).any(|period| {
        let start = reply.len().checked_sub(LOOP_TOKENS.max(period * LOOP_COPIES));
        start.is_some_and(|start| reply[start..].starts_with(&reply[start + period..]))
    })
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    #[test]
    fn only_likely_tokens_are_picked() {
        let mut scores = vec![0.0; 100];
        scores[..2].copy_from_slice(&[f32::NAN, f32::NEG_INFINITY]);
        scores[70..72].copy_from_slice(&[9.0, 9.1]);
        let picks =
            |temperature| (0..200).filter_map(|_| sample(&scores, temperature)).collect::<BTreeSet<_>>();
        assert_eq!(picks(0.0), [71].into());
        assert_eq!(picks(DEFAULT_TEMPERATURE), [70, 71].into());
        assert_eq!(sample(&scores[..2], 0.0), None);
    }

    #[test]
    fn a_loop_takes_many_exact_copies() {
        let copies = |period, count| (0..period).cycle().take(period as usize * count).collect::<Vec<u32>>();
        assert!(is_looping(&copies(1, LOOP_TOKENS)));
        assert!(!is_looping(&copies(1, LOOP_TOKENS - 1)));
        assert!(is_looping(&copies(100, LOOP_COPIES)));
        assert!(!is_looping(&copies(100, LOOP_COPIES - 1)));
    }
}
