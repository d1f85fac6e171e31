//! The turns by their local date.

use cos_engine::{
    driver::Folded,
    ids::TurnId,
    limits,
    log::{Log, LogError},
    policy::Day,
    refusal::Error,
    turn::Turn,
};

use super::{Runtime, blocking};
use crate::{almanac::Almanac, directory::Caller};

pub struct DaySummary {
    pub day: Day,
    pub chats: usize,
    pub turns: usize,
    pub first: Turn,
}

/// One day's part of one conversation.
pub struct Chat {
    /// Among that day's, from 0. It never changes.
    pub index: usize,
    pub turn_count: usize,
    /// Oldest first. The oldest are left out where the day is too much to read at once.
    pub turns: Vec<Turn>,
}

impl Runtime {
    pub fn today(&self) -> Day {
        let now = self.core.ports.clock.now();
        Day::of(now, (self.time_zone().to_offset(now.timestamp()).seconds() / 60) as i16)
    }

    /// Those that had a turn, newest first.
    pub async fn days(&self, caller: &Caller) -> Result<Vec<DaySummary>, Error> {
        self.read_almanac(caller, |almanac, log| {
            let days = almanac.days.iter().rev().take(limits::LISTED_DAYS).map(|(day, chats)| {
                let first = load(log, chats.turns[0][0])?;
                Ok(DaySummary { day: *day, chats: chats.turns.len(), turns: chats.turn_count, first })
            });
            days.collect()
        })
        .await
    }

    /// A day's chats, or `only` one of them, oldest first.
    pub async fn chats(&self, caller: &Caller, day: Day, only: Option<usize>) -> Result<Vec<Chat>, Error> {
        self.read_almanac(caller, move |almanac, log| {
            let all = almanac.days.get(&day).into_iter().flat_map(|chats| chats.turns.iter().enumerate());
            let (mut chats, mut count, mut bytes) = (Vec::new(), 0, 0);
            for (index, ids) in all.filter(|(index, _)| only.is_none_or(|only| only == *index)).rev() {
                let mut turns = Vec::new();
                for id in ids.iter().rev() {
                    if count == limits::TURNS_OF_A_DAY || bytes > limits::DAY_BYTES {
                        break;
                    }
                    let turn = load(log, *id)?;
                    (count, bytes) = (count + 1, bytes + turn.size());
                    turns.push(turn);
                }
                if turns.is_empty() {
                    break;
                }
                turns.reverse();
                chats.push(Chat { index, turn_count: ids.len(), turns });
            }
            chats.reverse();
            Ok(chats)
        })
        .await
    }

    async fn read_almanac<T: Send + 'static>(
        &self,
        caller: &Caller,
        read: impl FnOnce(&Almanac, &Log) -> Result<T, LogError> + Send + 'static,
    ) -> Result<T, Error> {
        caller.require(caller.rights.sees_every_turn(), "read the archive")?;
        let core = self.core.clone();
        let found = blocking(move || {
            let mut almanac = core.almanac.lock();
            almanac.catch_up(&core.log)?;
            read(&almanac, &core.log)
        });
        Ok(self.settled(found.await??).await?)
    }
}

fn load(log: &Log, id: TurnId) -> Result<Turn, LogError> {
    Ok(Folded::<Turn>::load(log, id)?.state)
}
