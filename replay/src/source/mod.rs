//! Where a review gets its records: a running server's log, a home's files, or a bundle.

mod archive;
mod copy;
mod files;
mod live;
mod stop;

use std::{fmt, str::FromStr, sync::Arc};

use cos_engine::{
    ids::{Hash, MessageNumber, Seq, Time, TurnId},
    journal::Records,
    keys::Keys,
    log::{Format, LogError},
    projection::Listing,
    record::{Entity, Page, Record, chain_start},
};

pub use self::{copy::stored_projections, files::HomeFiles, live::Live, stop::CleanStop};
use crate::ReplayError;

/// Stop at its first error.
pub type Stream<'a> = Box<dyn Iterator<Item = Result<Arc<Record>, LogError>> + 'a>;

/// Durable records only.
pub trait Source: Records + Send + Sync {
    fn format(&self) -> Format;

    fn last(&self) -> Seq;

    fn after(&self, seq: Seq) -> Stream<'_>;

    /// A position with no record up to it as late as `time`, whatever the clock has done.
    fn before(&self, time: Time) -> Result<Seq, LogError>;

    /// The page that holds a record.
    fn page(&self, seq: Seq) -> Result<Arc<Page>, LogError>;

    fn chain_before(&self, page: &Page) -> Result<Hash, LogError> {
        match page.first().previous() {
            Seq::ZERO => Ok(chain_start(self.format().log)),
            seq => Ok(self.page(seq)?.chain),
        }
    }

    /// False if records have been left out.
    fn is_whole(&self) -> bool {
        true
    }
}

impl dyn Source + '_ {
    /// The keys to read with: none, unless the reviewer asked to unseal.
    pub fn keys_if(&self, unseal: bool) -> Result<Option<&Keys>, ReplayError> {
        unseal.then(|| self.keys().ok_or(ReplayError::FactsOnly)).transpose()
    }

    /// The turn, and the record that accepted it.
    pub fn find(&self, name: TurnName) -> Result<(TurnId, Seq), ReplayError> {
        let found = match name {
            TurnName::Id(id) => self.first_of(self.head(&Entity::Turn(id))?.seq)?.map(|seq| (id, seq)),
            TurnName::Number(number) => self.numbered(number)?,
        };
        found.ok_or(ReplayError::UnknownTurn(name))
    }

    /// The first record of the entity that has one at `seq`.
    pub(crate) fn first_of(&self, seq: Seq) -> Result<Option<Seq>, LogError> {
        Ok(self.trail(seq, Seq::ZERO)?.first().map(|record| record.seq()))
    }

    /// Numbers rise along the log, so it halves the stretch that can hold this one.
    fn numbered(&self, number: MessageNumber) -> Result<Option<(TurnId, Seq)>, LogError> {
        let (mut after, mut until) = (Seq::ZERO, self.last());
        while after < until {
            let middle = Seq(after.0 + (until.0 - after.0) / 2);
            match self.next_listing(middle, until)? {
                Some((listing, seq)) if listing.number == number => return Ok(Some((listing.turn, seq))),
                Some((listing, seq)) if listing.number < number => after = seq,
                _ => until = middle,
            }
        }
        Ok(None)
    }

    fn next_listing(&self, after: Seq, until: Seq) -> Result<Option<(Listing, Seq)>, LogError> {
        for record in self.after(after) {
            let record = record?;
            if record.seq() > until {
                break;
            }
            if let Some(listing) = Listing::of(&record)? {
                return Ok(Some((listing, record.seq())));
            }
        }
        Ok(None)
    }
}

/// A turn as people name it: by its id, or by its message number.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum TurnName {
    Id(TurnId),
    Number(MessageNumber),
}

#[derive(Debug, thiserror::Error)]
#[error("that names no turn: expected its id of 32 hex digits, or its number, such as 412")]
pub struct ParseTurnError;

impl FromStr for TurnName {
    type Err = ParseTurnError;

    fn from_str(text: &str) -> Result<Self, ParseTurnError> {
        let number = || text.trim().trim_start_matches('#').parse().map(|it| Self::Number(MessageNumber(it)));
        text.parse().map(Self::Id).or_else(|_| number()).map_err(|_| ParseTurnError)
    }
}

impl fmt::Display for TurnName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Id(id) => id.fmt(f),
            Self::Number(number) => write!(f, "#{number}"),
        }
    }
}
