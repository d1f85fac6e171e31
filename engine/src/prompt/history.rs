//! The earlier turns of a conversation, from a cache or from the log.

use std::sync::Arc;

use quick_cache::{Weighter, sync::Cache};

use super::exchange::Exchange;
use crate::{
    conversation::{self, Conversation, Summary},
    driver::Folded,
    ids::{ConversationId, ModelName, Seq, TurnId},
    journal::Records,
    limits,
    log::LogError,
    turn::Turn,
};

const CACHED_CONVERSATIONS: usize = 512;

pub struct History {
    /// Ended turns only, since they no longer change.
    turns: Cache<TurnId, Arc<Exchange>, Size>,
    latest_summaries: Cache<ConversationId, Option<Summary>>,
    summary_texts: Cache<Seq, Option<SummaryText>>,
}

#[derive(Clone)]
pub struct SummaryText {
    pub text: Arc<String>,
    pub author: ModelName,
}

#[derive(Clone)]
struct Size;

impl Weighter<TurnId, Arc<Exchange>> for Size {
    fn weight(&self, _: &TurnId, exchange: &Arc<Exchange>) -> u64 {
        (512 + exchange.whole_bytes + exchange.brief_bytes) as u64
    }
}

impl Default for History {
    fn default() -> Self {
        Self {
            turns: Cache::with_weighter(1024, limits::HISTORY_CACHE_BYTES, Size),
            latest_summaries: Cache::new(CACHED_CONVERSATIONS),
            summary_texts: Cache::new(CACHED_CONVERSATIONS),
        }
    }
}

impl History {
    pub fn remember(&self, turn: &Turn) {
        if turn.ended.is_some() {
            self.turns.insert(turn.id, Arc::new(Exchange::of(turn)));
        }
    }

    pub fn clear(&self) {
        self.turns.clear();
        self.latest_summaries.clear();
        self.summary_texts.clear();
    }

    pub fn remember_summary(&self, conversation: &Conversation) {
        self.latest_summaries.insert(conversation.id, conversation.summary);
    }

    /// Only as current as [`Self::remember_summary`] has kept it.
    pub fn latest_summary(&self, log: &dyn Records, id: ConversationId) -> Result<Option<Summary>, LogError> {
        self.latest_summaries
            .get_or_insert_with(&id, || Ok(Folded::<Conversation>::load(log, id)?.state.summary))
    }

    /// A summary with its text, unless that has been erased.
    pub fn readable(
        &self,
        log: &dyn Records,
        summary: Option<Summary>,
    ) -> Result<Option<(Summary, SummaryText)>, LogError> {
        let Some(summary) = summary else { return Ok(None) };
        let read = || match log.record(summary.seq)?.event(log.keys())? {
            conversation::Event::Summarised { text, model, .. } => {
                Ok(text.0.map(|text| SummaryText { text, author: model }))
            }
            _ => Err(LogError::Damaged(format!("event {} holds no summary", summary.seq))),
        };
        Ok(self.summary_texts.get_or_insert_with(&summary.seq, read)?.map(|text| (summary, text)))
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

    pub(super) fn exchange(
        &self,
        log: &dyn Records,
        id: TurnId,
        cut_off: Seq,
    ) -> Result<Arc<Exchange>, LogError> {
        if let Some(exchange) = self.turns.get(&id).filter(|exchange| exchange.seq <= cut_off) {
            return Ok(exchange);
        }
        let turn = Folded::<Turn>::load_until(log, id, cut_off)?.state;
        let exchange = Arc::new(Exchange::of(&turn));
        if turn.ended.is_some() {
            self.turns.insert(id, exchange.clone());
        }
        Ok(exchange)
    }
}
