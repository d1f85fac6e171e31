//! Summaries of a conversation's older turns. They only change what a model is shown: no turn is deleted.

use serde::{Deserialize, Serialize};

use super::{Conversation, Event};
use crate::{
    broker,
    ids::{ConversationId, EndpointId, ModelName, Seq, TurnId},
    limits,
    machine::{Context, Decision, Message},
    policy::{Day, Spend},
    ports::model::{ModelFault, Usage},
};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Summary {
    /// The record that holds its text.
    pub seq: Seq,
    /// It stands for this many of the conversation's first turns.
    pub turns: u64,
    pub tainted: bool,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Need {
    /// The turn whose history has grown too long.
    pub turn: TurnId,
    /// How many turns the summary should come to stand for.
    pub turns: u64,
    /// That turn's, so that the history goes nowhere new.
    pub model: ModelName,
    /// The turn waits for it. Otherwise it is written after the turn, for the next one.
    pub is_awaited: bool,
}

/// One step towards a need: the latest summary, and as many further turns as the model can read at once.
#[derive(Debug, Clone)]
pub struct Job {
    pub conversation: ConversationId,
    pub latest: Option<Summary>,
    pub need: Need,
}

#[derive(Debug)]
pub struct Written {
    pub turns: u64,
    /// Empty if the model gave none that can be used.
    pub text: String,
    pub tainted: bool,
    pub usage: Option<Usage>,
    /// An estimate, where the provider gave no usage.
    pub spend: Spend,
    pub took_ms: u32,
    pub endpoint: EndpointId,
    pub day: Day,
}

impl Conversation {
    pub(super) fn is_summarising(&self) -> bool {
        self.need.as_ref().is_some_and(|need| need.is_awaited || !self.holds(need.turn))
    }

    pub(super) fn want_summary(&self, need: Need) -> Decision<Event> {
        let is_new = self.need.is_none() || (need.is_awaited && !self.is_summarising());
        let is_too_soon = self.next.position < self.no_summary_before;
        Decision::events((is_new && !is_too_soon).then_some(Event::SummaryWanted { need }))
    }

    pub(super) fn end_summary(
        &self,
        result: Result<Written, ModelFault>,
        context: &Context,
    ) -> Decision<Event> {
        let Some(need) = &self.need else { return Decision::nothing() };
        let Written { turns, text, tainted, usage, spend, took_ms, endpoint, day } = match result {
            Ok(written) => written,
            Err(fault) => return Decision::events([Event::SummaryFailed { fault }]),
        };
        let spent = context.policy.budgets.tracks(&endpoint, spend).then(|| {
            Message::Broker(broker::Command::Spend {
                turn: need.turn,
                endpoint: endpoint.clone(),
                day,
                spend,
            })
        });
        let outcome = match text.trim() {
            "" => Event::SummaryFailed { fault: ModelFault::Broken },
            _ => Event::Summarised {
                turns,
                model: need.model.clone(),
                usage,
                took_ms,
                tainted,
                text: text.into(),
            },
        };
        Decision::events([outcome]).and_reply(spent).on_behalf_of(endpoint)
    }

    pub(super) fn note_summary(&mut self, summary: Summary) {
        self.need.take_if(|need| need.turns <= summary.turns);
        self.summary = Some(summary);
    }

    pub(super) fn note_failed_summary(&mut self) {
        self.need = None;
        self.no_summary_before = self.next.position + limits::TURNS_AFTER_A_FAILED_SUMMARY;
    }

    /// Whether the words of the turn at this position are in a summary, or about to be.
    pub fn has_summarised(&self, position: u64) -> bool {
        self.summary.map(|it| it.turns).max(self.need.as_ref().map(|it| it.turns)) > Some(position)
    }
}
