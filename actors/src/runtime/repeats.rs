//! Knowing a request again when it comes without an idempotency key.

use cos_engine::{
    driver::Folded,
    ids::{EndpointId, Seq, TurnId},
    journal::{Journal, Records},
    limits,
    log::LogError,
    record::Entity,
    refusal::Error,
    turn::{BareAnswer, Turn},
};

use super::{Runtime, activity::Activity};
use crate::directory::Caller;

/// What a face knows of who said some words, beyond the token.
#[derive(Debug, Clone, Default)]
pub struct Speaker {
    /// It tells apart the clients that have no token.
    pub label: Option<EndpointId>,
    pub repeats: Repeats,
}

/// Which earlier words these could be, sent again.
#[derive(Debug, Clone, Copy, Default)]
pub enum Repeats {
    /// They have a key of their own.
    #[default]
    Nothing,
    /// Any like them in the last few seconds.
    Recent,
    Turn(TurnId),
}

impl Runtime {
    /// An idempotency key for a client that sends none, and yet retries by itself. It names the latest turn
    /// with this `content` if that has not ended, or if this `is_retry` and the client has sent nothing
    /// since; and otherwise a new turn.
    pub fn key_by_content(
        &self,
        caller: &Caller,
        content: &str,
        is_retry: bool,
    ) -> Result<(String, Repeats), Error> {
        const HOUR_MS: u64 = 3_600_000;
        let (keys, now) = (self.core.log.sealing().0, self.now());
        let (digest, hour) = (keys.digest(&["unkeyed", content]), now.0 / HOUR_MS);
        let key = |hour: u64, nth: u64| format!("{digest}/{hour}/{nth}");
        let id = |hour, nth| keys.turn_id(&caller.endpoint, &key(hour, nth));
        let count = |hour| count_while(|nth| self.is_stored(id(hour, nth)));

        let so_far = count(hour)?;
        let (latest_hour, so_far_then) = if so_far > 0 {
            (hour, so_far)
        } else {
            (hour.saturating_sub(1), count(hour.saturating_sub(1))?)
        };
        let Some(nth) = so_far_then.checked_sub(1) else { return Ok((key(hour, so_far), Repeats::Nothing)) };
        let latest = Folded::<Turn>::load(&*self.core.log, id(latest_hour, nth))?.state;
        let is_meant = match &latest.ended {
            None => true,
            Some(ended) if is_retry && now.since(ended.time) < limits::UNKEYED_RETRY => {
                let began = beginning(&latest);
                !self.has_turn(caller, None, began, |turn| beginning(turn) > began)?
            }
            Some(_) => false,
        };
        Ok((if is_meant { key(latest_hour, nth) } else { key(hour, so_far) }, Repeats::Turn(latest.id)))
    }

    /// Whether the words could be an answer that was given to another gate while `waiting` was under way.
    pub(super) fn may_be_a_repeat(
        &self,
        caller: &Caller,
        speaker: &Speaker,
        text: &str,
        waiting: &Turn,
    ) -> Result<bool, LogError> {
        let (log, now, began) = (&*self.core.log, self.now(), beginning(waiting));
        let is_answer = |turn: &Turn| {
            beginning(turn) > began && turn.relay.as_ref().is_some_and(|it| it.0.answer("").is_some())
        };

        match speaker.repeats {
            Repeats::Nothing => Ok(false),
            Repeats::Turn(id) => Ok(is_answer(&Folded::<Turn>::load(log, id)?.state)),
            Repeats::Recent => {
                let sense = BareAnswer::parse(text).map(|it| it.is_yes);
                let is_alike = |said: &str| {
                    said.trim() == text.trim()
                        || BareAnswer::parse(said).is_some_and(|it| Some(it.is_yes) == sense)
                };
                self.has_turn(caller, speaker.label.as_ref(), began, |turn| {
                    let is_recent =
                        turn.ended.as_ref().is_some_and(|it| now.since(it.time) < limits::REPEATED_ANSWER);
                    is_recent && is_answer(turn) && is_alike(turn.text())
                })
            }
        }
    }

    /// Whether one of this client's own turns that have been active after `since` is such.
    pub(super) fn has_turn(
        &self,
        caller: &Caller,
        label: Option<&EndpointId>,
        since: Seq,
        is_such: impl Fn(&Turn) -> bool,
    ) -> Result<bool, LogError> {
        let mut activity = Activity::of(&self.core.log, [caller.endpoint.clone()])?;
        while let Some(turn) = activity.next_after(since)? {
            if turn.label.as_ref() == label && is_such(&turn) {
                return Ok(true);
            }
        }
        Ok(false)
    }

    pub(super) fn is_stored(&self, turn: TurnId) -> Result<bool, LogError> {
        Ok(self.core.log.head(&Entity::Turn(turn))?.seq > Seq::ZERO)
    }
}

fn beginning(turn: &Turn) -> Seq {
    turn.accepted.as_ref().map_or(Seq::ZERO, |accepted| accepted.seq)
}

/// How many numbers from 0 on `holds` is true of, given that it is true of none after the first miss.
fn count_while(holds: impl Fn(u64) -> Result<bool, LogError>) -> Result<u64, LogError> {
    let (mut count, mut leap) = (0, 1);
    while leap > 0 {
        if holds(count + leap - 1)? {
            (count, leap) = (count + leap, leap * 2);
        } else {
            leap /= 2;
        }
    }
    Ok(count)
}

#[cfg(test)]
mod tests {
    #[test]
    fn counting_finds_the_first_miss() {
        (0..300).for_each(|count| assert_eq!(super::count_while(|nth| Ok(nth < count)), Ok(count)));
    }
}
