//! What is known about a model. Nobody knows all of it, so several accounts are laid over each other.

use std::collections::HashMap;

use cos_engine::policy::Price;

#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct Card {
    pub context_tokens: Option<u32>,
    pub output_tokens: Option<u32>,
    pub calls_tools: Option<bool>,
    pub sees_images: Option<bool>,
    pub price: Option<Price>,
}

impl Card {
    /// This card, with its gaps filled from `other`.
    pub fn or(self, other: Self) -> Self {
        let stated = |tokens: Option<u32>| tokens.filter(|tokens| *tokens > 0);
        Self {
            context_tokens: stated(self.context_tokens).or(other.context_tokens),
            output_tokens: stated(self.output_tokens).or(other.output_tokens),
            calls_tools: self.calls_tools.or(other.calls_tools),
            sees_images: self.sees_images.or(other.sees_images),
            price: self.price.or(other.price),
        }
    }

    pub fn may_call_tools(&self) -> bool {
        self.calls_tools != Some(false)
    }
}

/// A server's chat models, the best default first.
#[derive(Default)]
pub(crate) struct Listing {
    pub models: Vec<(String, Card)>,
    /// What holds under any name, for a server that has one model and ignores the name.
    pub common: Card,
}

/// What a server has told so far.
#[derive(Default)]
pub(super) struct Cards {
    pub by_name: HashMap<String, Card>,
    pub common: Card,
}
