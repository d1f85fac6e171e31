//! The earlier turns of a conversation, from a cache or from the log.

use std::sync::Arc;

use quick_cache::{Weighter, sync::Cache};

use super::exchange::Exchange;
use crate::{
    driver::Folded,
    ids::{Seq, TurnId},
    journal::Records,
    limits,
    log::LogError,
    turn::Turn,
};

/// It holds ended turns only, since they no longer change.
pub struct History(Cache<TurnId, Arc<Exchange>, Size>);

#[derive(Clone)]
struct Size;

impl Weighter<TurnId, Arc<Exchange>> for Size {
    fn weight(&self, _: &TurnId, exchange: &Arc<Exchange>) -> u64 {
        (512 + exchange.bytes) as u64
    }
}

impl Default for History {
    fn default() -> Self {
        Self(Cache::with_weighter(1024, limits::HISTORY_CACHE_BYTES, Size))
    }
}

impl History {
    pub fn remember(&self, turn: &Turn) {
        if turn.ended.is_some() {
            self.0.insert(turn.id, Arc::new(Exchange::of(turn)));
        }
    }

    pub fn clear(&self) {
        self.0.clear();
    }

    /// The turns before `turn`, newest first, as they stood when it was admitted.
    pub(super) fn before<'a>(
        &'a self,
        log: &'a dyn Records,
        turn: &Turn,
    ) -> impl Iterator<Item = Result<Arc<Exchange>, LogError>> + use<'a> {
        let (place, cut_off) = turn.place.unwrap_or_default();
        let mut next = place.previous;
        std::iter::from_fn(move || {
            let exchange = self.exchange(log, next.take()?, cut_off);
            Some(exchange.inspect(|exchange| next = exchange.previous))
        })
    }

    fn exchange(&self, log: &dyn Records, id: TurnId, cut_off: Seq) -> Result<Arc<Exchange>, LogError> {
        if let Some(exchange) = self.0.get(&id).filter(|exchange| exchange.seq <= cut_off) {
            return Ok(exchange);
        }
        let turn = Folded::<Turn>::load_until(log, id, cut_off)?.state;
        let exchange = Arc::new(Exchange::of(&turn));
        if turn.ended.is_some() {
            self.0.insert(id, exchange.clone());
        }
        Ok(exchange)
    }
}
