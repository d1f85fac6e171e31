//! Clients expect one message to a turn id. A turn that waits and then goes on has several, so on this
//! face each leg after the first has an id of its own.

use cos_actors::{Caller, Runtime};
use cos_engine::{
    driver::Folded,
    ids::{Seq, Time, TurnId},
    journal::Records,
    log::LogError,
    record::Entity,
    turn::{Event, Turn},
};

use super::turn_id;
use crate::{http::Reply, limits};

/// A turn, with what it said each time that it came to rest.
pub struct Legs {
    pub turn: Turn,
    pub rests: Vec<Rest>,
    /// How many gates it has had.
    pub gates: usize,
}

pub struct Rest {
    pub id: TurnId,
    pub seq: Seq,
    pub time: Time,
    pub text: String,
}

impl Legs {
    /// Up to the turn's record at `newest`.
    pub fn read(log: &dyn Records, id: TurnId, newest: Seq) -> Result<Self, LogError> {
        let (mut folded, mut rests, mut gates) = (Folded::<Turn>::empty(id), Vec::new(), 0);
        for record in log.trail(newest, Seq::ZERO)? {
            let (before, event) = (folded.state.state(), record.event(log.keys())?);
            gates += usize::from(matches!(event, Event::CallGated { .. }));
            folded.apply(&record, event);
            if folded.state.state() != before
                && let Some(text) = folded.state.last_word()
            {
                rests.push(Rest {
                    id: leg_id(id, rests.len()),
                    seq: record.seq(),
                    time: record.header.time,
                    text,
                });
            }
        }
        Ok(Self { turn: folded.state, rests, gates })
    }

    /// Of the leg that its next message ends.
    pub fn next_id(&self) -> TurnId {
        leg_id(self.turn.id, self.rests.len())
    }
}

/// The turn that an id of its own or of one of its legs names, with that id.
pub async fn find(runtime: &Runtime, caller: &Caller, text: &str, wait: bool) -> Reply<(TurnId, Turn)> {
    let (id, log) = (turn_id(text)?, &**runtime.log());
    for nth in 0..=limits::CONTINUATIONS {
        let turn = leg_id(id, nth);
        let newest = log.head(&Entity::Turn(turn))?.seq;
        if newest > Seq::ZERO && (nth == 0 || Legs::read(log, turn, newest)?.rests.len() >= nth) {
            return Ok((id, runtime.turn(caller, turn, wait).await?));
        }
    }
    Ok((id, runtime.turn(caller, id, wait).await?))
}

/// It is its own inverse, so no table is needed to find the turn again.
fn leg_id(TurnId(turn): TurnId, nth: usize) -> TurnId {
    TurnId((u128::from_be_bytes(turn) ^ nth.min(limits::CONTINUATIONS) as u128).to_be_bytes())
}
