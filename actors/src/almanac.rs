//! Which turns each day had: a projection of the listings, brought up to date when it is read.

use std::{
    collections::{BTreeMap, HashMap},
    ops::ControlFlow,
};

use cos_engine::{
    ids::{ConversationId, MessageNumber, TurnId},
    log::{LogError, Reader},
    policy::Day,
};

#[derive(Default)]
pub struct Almanac {
    read: MessageNumber,
    pub days: BTreeMap<Day, Chats>,
}

/// One day's part of each conversation, in the order that they began that day.
#[derive(Default)]
pub struct Chats {
    pub turns: Vec<Vec<TurnId>>,
    pub turn_count: usize,
    places: HashMap<ConversationId, usize>,
}

impl Almanac {
    pub fn catch_up(&mut self, log: &Reader) -> Result<(), LogError> {
        let mut unread = Vec::new();
        log.list_turns(MessageNumber::MAX, |listing| {
            if listing.number <= self.read {
                return ControlFlow::Break(());
            }
            unread.push(listing);
            ControlFlow::Continue(())
        })?;
        for listing in unread.into_iter().rev() {
            let chats = self.days.entry(listing.day).or_default();
            let place = *chats.places.entry(listing.conversation).or_insert_with(|| {
                chats.turns.push(Vec::new());
                chats.turns.len() - 1
            });
            chats.turns[place].push(listing.turn);
            chats.turn_count += 1;
            self.read = listing.number;
        }
        Ok(())
    }
}
