//! Picks the relevant few out of many tools, by the words that they share with a request.

use std::collections::{HashMap, HashSet};

use crate::ports::model::ToolSchema;

/// Enough to bring "sends" and "sending" to "send", and little else together.
const STEM_LETTERS: usize = 4;
/// A word in a tool's name says more than one in its description.
const NAME_WEIGHT: f64 = 3.0;

#[derive(Debug, Clone, PartialEq, Default)]
pub struct Finder {
    /// For each stem, the tools that have it, and how much it says of each.
    stems: HashMap<String, Vec<(u16, f64)>>,
}

impl Finder {
    pub fn new(tools: &[ToolSchema]) -> Self {
        let mut finder = Self::default();
        for (place, tool) in (0..=u16::MAX).zip(tools) {
            let mut weights: HashMap<_, _> = stems(&tool.description).map(|stem| (stem, 1.0)).collect();
            weights.extend(stems(&tool.name).map(|stem| (stem, NAME_WEIGHT)));
            weights
                .into_iter()
                .for_each(|(stem, weight)| finder.stems.entry(stem).or_default().push((place, weight)));
        }
        for having in finder.stems.values_mut() {
            let rarity = (1.0 + tools.len() as f64 / having.len() as f64).ln();
            having.iter_mut().for_each(|(_, weight)| *weight *= rarity);
        }
        finder
    }

    /// Their places, best first.
    pub fn best(&self, text: &str, most: usize) -> Vec<u16> {
        let (mut seen, mut scores) = (HashSet::new(), HashMap::new());
        for having in stems(text).filter_map(|stem| self.stems.get(&stem).filter(|_| seen.insert(stem))) {
            having.iter().for_each(|(place, weight)| *scores.entry(*place).or_insert(0.0) += weight);
        }
        let mut ranked: Vec<(u16, f64)> = scores.into_iter().collect();
        ranked.sort_by(|(a, a_score), (b, b_score)| b_score.total_cmp(a_score).then(a.cmp(b)));
        ranked.into_iter().take(most).map(|(place, _)| place).collect()
    }
}

/// Words end at anything but a letter or digit, and before the capital in `sendMail`.
fn stems(text: &str) -> impl Iterator<Item = String> {
    let letters: Vec<char> = text.chars().collect();
    let words = letters.chunk_by(|a, b| {
        a.is_alphanumeric() && b.is_alphanumeric() && !(a.is_lowercase() && b.is_uppercase())
    });
    let stem =
        |word: &[char]| word.iter().take(STEM_LETTERS).flat_map(|letter| letter.to_lowercase()).collect();
    words.filter(|word| word.len() > 1).map(stem).collect::<Vec<_>>().into_iter()
}
