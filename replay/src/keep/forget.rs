//! Finds the entities that the owner means by what they ask to forget.

use cos_engine::{
    ids::{ConversationId, Seq, Time, TurnId},
    log::{Log, LogError, salvage::ArchiveFile},
    projection::Listing,
    record::{Body, Entity, Record},
    refusal::{Error, Refusal},
};

use super::{KeepError, Keeper, Result, kept, swap};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Subject {
    Turn(TurnId),
    Conversation(ConversationId),
    /// The turns that began before this.
    Before(Time),
}

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Selection {
    /// Without those whose content has already gone.
    pub entities: Vec<Entity>,
    /// A repair kept files that nobody can read, and they will go whole.
    pub has_damaged_files: bool,
    is_known: bool,
}

impl Selection {
    pub fn turns(&self) -> usize {
        self.entities.iter().filter(|entity| matches!(entity, Entity::Turn(_))).count()
    }

    fn consider(&mut self, record: &Record, subject: Subject) -> Result<(), LogError> {
        let Some(listing) = Listing::of(record)? else { return Ok(()) };
        let is_meant = match subject {
            Subject::Turn(turn) => listing.turn == turn,
            Subject::Conversation(conversation) => listing.conversation == conversation,
            Subject::Before(time) => record.header.time < time,
        };
        self.is_known |= is_meant;
        if is_meant && matches!(record.body(), Body::Sealed(_)) {
            self.entities.push(Entity::Turn(listing.turn));
        }
        Ok(())
    }
}

impl Keeper {
    /// It needs no lock. It reads the whole log, so that damage or a lack of room shows now, and not
    /// once the erasure has been promised.
    pub fn select(&self, log: &Log, subject: Subject) -> Result<Selection> {
        let mut selection =
            Selection { has_damaged_files: kept::has_files(&self.home)?, ..Selection::default() };
        for record in log.records(Seq::ZERO, log.last()) {
            selection.consider(&*record?, subject)?;
        }
        for path in kept::stray_files(&self.home)? {
            for record in kept::pages(ArchiveFile::read(&path)?).flat_map(|page| page.records) {
                selection.consider(&record, subject)?;
            }
        }
        match subject {
            Subject::Turn(id) if !selection.is_known => {
                return Err(Error::from(Refusal::UnknownTurn(id)).into());
            }
            Subject::Conversation(_) if !selection.is_known => return Err(KeepError::UnknownConversation),
            _ if selection.entities.is_empty() => return self.nothing_left(log),
            Subject::Conversation(id) => selection.entities.push(Entity::Conversation(id)),
            Subject::Turn(_) | Subject::Before(_) => {}
        }
        selection.entities.sort();
        selection.entities.dedup();
        swap::check_room(&self.home)?;
        Ok(selection)
    }

    /// sled has none of it, but a stale archive may.
    fn nothing_left(&self, log: &Log) -> Result<Selection> {
        match self.verify_live(log, None)?.problems.first() {
            Some(problem) => Err(LogError::Damaged(problem.to_string()).into()),
            None => Ok(Selection::default()),
        }
    }
}
