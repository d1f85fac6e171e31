//! What a model charges, and what a request came to.

use crate::ports::model::Usage;

/// In millionths of a dollar for a million tokens.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Price {
    pub input: u64,
    /// For input that is read from the provider's cache, and for input that is written to it.
    pub cached: u64,
    pub cache_write: u64,
    pub output: u64,
    pub surcharge: Option<Surcharge>,
}

/// With a longer prompt, the whole request costs these shares of the usual price.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Surcharge {
    pub above_tokens: u32,
    pub input_percent: u16,
    pub output_percent: u16,
}

#[derive(Debug, Clone, Copy)]
pub struct Bill {
    /// Absent if the provider said nothing.
    pub reported: Option<Usage>,
    /// What budgets count: that, or else an estimate.
    pub counted: Usage,
}

impl Price {
    pub const FREE: Self = Self { input: 0, cached: 0, cache_write: 0, output: 0, surcharge: None };

    /// Rounded up, so that nothing but a free request costs nothing.
    pub fn cost_micros(&self, usage: Usage, cache_write_tokens: u32) -> u64 {
        let (input_percent, output_percent) = match self.surcharge {
            Some(long) if usage.input_tokens > long.above_tokens => (long.input_percent, long.output_percent),
            _ => (100, 100),
        };
        let fresh = usage.input_tokens.saturating_sub(usage.cached_tokens).saturating_sub(cache_write_tokens);
        let parts = [
            (fresh, self.input, input_percent),
            (usage.cached_tokens, self.cached, input_percent),
            (cache_write_tokens, self.cache_write, input_percent),
            (usage.output_tokens, self.output, output_percent),
        ];
        let cost = |(tokens, price, percent)| u128::from(tokens) * u128::from(price) * u128::from(percent);
        let total: u128 = parts.into_iter().map(cost).sum();
        u64::try_from(total.div_ceil(100 * 1_000_000)).unwrap_or(u64::MAX)
    }
}
