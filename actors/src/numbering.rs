//! Which turn a message number stands for.

use std::{ops::ControlFlow, sync::Arc};

use cos_engine::{
    alias::{Alias, Book, Era},
    driver::Folded,
    endpoint::Endpoint,
    ids::{EndpointId, MessageNumber, TurnId},
    journal::Records,
    log::LogError,
    projection::Listing,
    prompt,
    record::{Entity, Record},
    turn::{Recall, Turn},
};

use crate::core::Core;

impl Core {
    pub fn listing(&self, number: MessageNumber) -> Result<Option<Listing>, LogError> {
        let mut found = None;
        self.log.list_turns(number, |listing| {
            found = Some(listing).filter(|listing| listing.number == number);
            ControlFlow::Break(())
        })?;
        Ok(found)
    }

    /// Another program's turn is as unknown as one that does not exist.
    pub fn visible_message(
        &self,
        to: &EndpointId,
        number: MessageNumber,
    ) -> Result<Option<TurnId>, LogError> {
        let is_visible =
            |it: &Listing| !self.directory.author(to).is_program || it.endpoint.as_ref() == Some(to);
        Ok(self.listing(number)?.filter(is_visible).map(|listing| listing.turn))
    }

    /// The newest turn that an endpoint gave this number in an era, or else the one that has it by count.
    pub fn message_of_era(
        &self,
        endpoint: &EndpointId,
        era: Era,
        number: u64,
    ) -> Result<Option<TurnId>, LogError> {
        match self.turn_on_line(endpoint, Book::Numbers(era.begun), number)? {
            None => self.visible_message(endpoint, MessageNumber(era.after.0.saturating_add(number))),
            chosen => Ok(chosen),
        }
    }

    /// The messages that a request names. A client that keeps its own count means them by that.
    /// A lane's task brings in none.
    pub fn recalls(&self, turn: &Turn) -> Result<Vec<Recall>, LogError> {
        let Some(endpoint) = turn.accepted.as_ref().filter(|_| turn.mandate.is_none()).map(|it| &it.endpoint)
        else {
            return Ok(Vec::new());
        };
        let find = |number| match turn.tag {
            Some(_) => {
                let era = Folded::<Endpoint>::load(&*self.log, endpoint.clone())?.state.eras.current();
                self.message_of_era(endpoint, era, number)
            }
            None => self.visible_message(endpoint, MessageNumber(number)),
        };
        let recall = |number| Ok(Recall { number, turn: find(number)?.filter(|id| *id != turn.id) });
        prompt::named_messages(turn.text()).into_iter().map(recall).collect()
    }

    pub fn turn_on_line(
        &self,
        endpoint: &EndpointId,
        book: Book,
        line: u64,
    ) -> Result<Option<TurnId>, LogError> {
        let found = self.last_line(endpoint, book, line)?.and_then(turn_of);
        Ok(found.filter(|(found, _)| *found == line).map(|(_, turn)| turn))
    }

    /// The highest line of a book up to `line`, with the newest record that wrote it.
    pub fn last_line(
        &self,
        endpoint: &EndpointId,
        book: Book,
        line: u64,
    ) -> Result<Option<(u64, Arc<Record>)>, LogError> {
        let found = self.log.alias_up_to(&Alias { endpoint: endpoint.clone(), book, line })?;
        found.map(|(line, seq)| Ok((line, self.log.record(seq)?))).transpose()
    }
}

pub fn turn_of((line, record): (u64, Arc<Record>)) -> Option<(u64, TurnId)> {
    if let Entity::Turn(turn) = record.header.entity { Some((line, turn)) } else { None }
}
