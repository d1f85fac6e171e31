//! For the faces that have only words, where "yes" may answer a gate and "two" a question.

use cos_engine::{
    broker::{Broker, Concern, Gate},
    driver::Folded,
    ids::{EndpointId, Seq, TurnId},
    journal::{Journal, Records},
    limits,
    log::LogError,
    record::Entity,
    refusal::Error,
    turn::{BareAnswer, Relay, Turn},
    view::{Choice, Kind},
};

use super::{Runtime, Submit, views::Answering};
use crate::directory::Caller;

#[derive(Debug)]
pub struct Said {
    pub turn: Turn,
    /// The turn whose gate the words settled.
    pub resumed: Option<TurnId>,
}

impl Runtime {
    /// Like [`Self::submit`], unless the words answer something. They are a turn either way, so a repeat
    /// under the same key means what it meant at first. `label` tells apart the clients that have no token.
    pub async fn say(
        &self,
        caller: &Caller,
        submit: Submit,
        label: Option<EndpointId>,
    ) -> Result<Said, Error> {
        let wait = submit.wait;
        let (id, mut submission) = self.submission(caller, submit)?;
        if !self.is_stored(id)?
            && let Some(request) = submission.request.0.clone()
        {
            submission.relay = self.relay(caller, label.as_ref(), &request.text).await?;
            if let Some((view, choice)) =
                self.spoken_choice(caller, &request.text).filter(|_| submission.relay.is_none())
            {
                let (fingerprint, origin) = (submission.fingerprint, submission.origin);
                self.answer_view(caller, Answering { view, choice, turn: id, fingerprint, origin, label })
                    .await?;
                return Ok(Said { turn: self.turn(caller, id, wait).await?, resumed: None });
            }
        }
        submission.label = label;
        let turn = self.accept(caller, id, submission, wait).await?;
        Ok(Said { resumed: self.resumed_by(caller, &turn).await?, turn })
    }

    /// The turn whose gate this one's words settled. It is refused if another answer came first.
    pub async fn resumed_by(&self, caller: &Caller, turn: &Turn) -> Result<Option<TurnId>, Error> {
        let Some((gate, reply)) = turn.relay.as_ref().and_then(|it| it.0.answer(turn.text())) else {
            return Ok(None);
        };
        Ok(Some(self.settled(reply.outcome(self.gate(caller, gate).await?)).await??.call.turn))
    }

    /// An idempotency key for a client that sends none, and yet retries by itself. It names the latest turn
    /// with this `content` if that has not ended, or if this `is_retry`; and otherwise a new turn.
    pub fn key_by_content(&self, caller: &Caller, content: &str, is_retry: bool) -> Result<String, Error> {
        const HOUR_MS: u64 = 3_600_000;
        let (keys, now) = (self.core.log.sealing().0, self.now());
        let (digest, hour) = (keys.digest(&["unkeyed", content]), now.0 / HOUR_MS);
        let key = |hour: u64, nth: u64| format!("{digest}/{hour}/{nth}");
        let id = |hour, nth| keys.turn_id(&caller.endpoint, &key(hour, nth));
        let count = |hour| count_while(|nth| self.is_stored(id(hour, nth)));

        let so_far = count(hour)?;
        let latest = if so_far > 0 {
            (hour, so_far)
        } else {
            (hour.saturating_sub(1), count(hour.saturating_sub(1))?)
        };
        if let (hour, Some(nth)) = (latest.0, latest.1.checked_sub(1)) {
            let ended = Folded::<Turn>::load(&*self.core.log, id(hour, nth))?.state.ended;
            if ended.is_none_or(|ended| is_retry && now.since(ended.time) < limits::UNKEYED_RETRY) {
                return Ok(key(hour, nth));
            }
        }
        Ok(key(hour, so_far))
    }

    fn is_stored(&self, turn: TurnId) -> Result<bool, LogError> {
        Ok(self.core.log.head(&Entity::Turn(turn))?.seq > Seq::ZERO)
    }

    /// Nothing if the words are an ordinary request.
    async fn relay(
        &self,
        caller: &Caller,
        label: Option<&EndpointId>,
        text: &str,
    ) -> Result<Option<Relay>, Error> {
        let (bare, may_answer) = (BareAnswer::parse(text), caller.rights.answers_gates());
        let code = bare.as_ref().and_then(|it| it.code.clone());
        let gates = match code.clone() {
            Some(code) => self.open_gates(caller, move |gate| gate.id.to_string().starts_with(&code)).await?,
            None if bare.is_some() => self.gates_put_to(caller, label).await?,
            None if may_answer
                && text.len() <= limits::REPLY_TO_GATE_BYTES
                && self.has_question(caller).await? =>
            {
                self.gates_put_to(caller, label).await?
            }
            None => return Ok(None),
        };
        gates.iter().for_each(|gate| self.core.adopt(Entity::Turn(gate.call.turn)));
        let named = |gate: &Gate| (gate.id, gate.action.tool.clone());
        Ok(match (&gates[..], bare) {
            ([], _) => code.map(|_| Relay::Unmatched),
            ([gate, ..], Some(_)) if !may_answer => Some(Relay::Forbidden(gate.id)),
            ([gate], _) if gate.concern == Concern::Question => Some(Relay::Answered(gate.id)),
            ([gate], Some(BareAnswer { is_yes, .. })) => {
                let (gate, tool) = named(gate);
                Some(if is_yes { Relay::Approved(gate, tool) } else { Relay::Denied(gate, tool) })
            }
            (_, Some(_)) => {
                Some(Relay::Ambiguous(gates.iter().take(limits::CALLS_PER_ROUND).map(named).collect()))
            }
            (_, None) => None,
        })
    }

    /// Those of its own turns.
    async fn gates_put_to(&self, caller: &Caller, label: Option<&EndpointId>) -> Result<Vec<Gate>, Error> {
        let (endpoint, mut put) = (caller.endpoint.clone(), Vec::new());
        for gate in self.open_gates(caller, move |gate| gate.endpoint == endpoint).await? {
            if caller.endpoint != EndpointId::LOCAL || gate.turn(&*self.core.log)?.label.as_ref() == label {
                put.push(gate);
            }
        }
        Ok(put)
    }

    /// Whether a turn of its own has just asked something.
    async fn has_question(&self, caller: &Caller) -> Result<bool, LogError> {
        let (endpoint, now) = (caller.endpoint.clone(), self.now());
        let is_one = move |gate: &Gate| {
            (gate.concern, &gate.endpoint) == (Concern::Question, &endpoint)
                && gate.is_open(now)
                && now.since(gate.opened_at) < limits::QUESTION_ATTENTION
        };
        self.core.watch::<Broker, _>((), move |broker| Some(broker.state.gates.values().any(&is_one))).await
    }

    /// The question on the screen, if the words choose one of its answers.
    fn spoken_choice(&self, caller: &Caller, text: &str) -> Option<(String, Choice)> {
        let screens = self.core.screens();
        let question = screens.current(Kind::Question, &caller.author(), self.now())?;
        let choice = Choice::spoken(text)?;
        question
            .body
            .as_ref()?
            .answer(&choice, question.tainted)
            .is_ok()
            .then(|| (question.id.to_string(), choice))
    }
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
