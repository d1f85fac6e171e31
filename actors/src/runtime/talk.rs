//! For the faces that have only words, where "yes" may answer a gate and "two" a question.

use cos_engine::{
    broker::{Broker, Concern, Gate},
    driver::Folded,
    ids::{EndpointId, Seq, Time, TurnId},
    limits,
    log::LogError,
    record::Entity,
    refusal::Error,
    turn::{BareAnswer, Relay, Turn},
    view::{Choice, Kind, View},
};

use super::{Runtime, Speaker, Submit, views::Answering};
use crate::directory::Caller;

#[derive(Debug)]
pub struct Said {
    pub turn: Turn,
    /// The turn whose gate the words settled.
    pub resumed: Option<TurnId>,
}

/// What some words are taken for.
enum Meaning {
    Request,
    Relay(Relay),
    /// With the name of the view.
    Choice(String, Choice),
}

impl Runtime {
    /// Like [`Self::submit`], unless the words answer something. They are a turn either way, so a repeat
    /// under the same key means what it meant at first.
    pub async fn say(&self, caller: &Caller, submit: Submit, speaker: Speaker) -> Result<Said, Error> {
        let wait = submit.wait;
        let (id, mut submission) = self.submission(caller, submit)?;
        let meaning = match submission.request.0.clone() {
            Some(request) if submission.attachments.is_empty() && !self.is_stored(id)? => {
                self.meaning(caller, &speaker, &request.text).await?
            }
            _ => Meaning::Request,
        };
        let label = speaker.label;
        match meaning {
            Meaning::Request => {}
            Meaning::Relay(relay) => submission.relay = Some(relay),
            Meaning::Choice(view, choice) => {
                let (fingerprint, origin) = (submission.fingerprint, submission.origin);
                self.answer_view(caller, Answering { view, choice, turn: id, fingerprint, origin, label })
                    .await?;
                return Ok(Said { turn: self.turn(caller, id, wait).await?, resumed: None });
            }
        }
        submission.label = label;
        self.what_came_of(caller, self.accept(caller, id, submission, wait).await?).await
    }

    /// It is refused if the words were for a gate that another answer reached first. A reply that restates
    /// a gate gets the arguments here, since they belong to the turn that waits and must go with that.
    pub async fn what_came_of(&self, caller: &Caller, mut turn: Turn) -> Result<Said, Error> {
        let mut resumed = None;
        if let Some((gate, reply)) = turn.relay.as_ref().and_then(|it| it.0.answer(turn.text())) {
            let gate = self.settled(reply.outcome(self.gate(caller, gate).await?)).await??;
            resumed = gate.settlement.is_some().then(|| gate.root(&*self.core.log)).transpose()?;
        } else if let Some((Relay::Ambiguous(gates), reply)) = turn.relay.as_deref_mut()
            && let [(gate, _)] = gates[..]
            && let Some(arguments) = self.gate(caller, gate).await?.arguments(&*self.core.log)?
        {
            *reply = format!("{reply}\n\n    {arguments}");
        }
        Ok(Said { turn, resumed })
    }

    async fn meaning(&self, caller: &Caller, speaker: &Speaker, text: &str) -> Result<Meaning, Error> {
        let (bare, label) = (BareAnswer::parse(text), speaker.label.as_ref());
        if let Some(BareAnswer { code: Some(code), is_yes }) = bare {
            return self.meaning_of_code(caller, code, is_yes).await;
        }
        let may_be_for_a_gate = bare.is_some()
            || (caller.rights.answers_gates()
                && text.len() <= limits::REPLY_TO_GATE_BYTES
                && self.has_question(caller).await?);
        let gates = if may_be_for_a_gate { self.gates_put_to(caller, label).await? } else { Vec::new() };
        let Some(gate) = gates.last().filter(|_| bare.is_some() || gates.len() == 1) else {
            return Ok(self.spoken_choice(caller, text));
        };

        let newer = self.asked_after(caller, gate.opened);
        let root = gate.root(&*self.core.log)?;
        let is_superseded =
            newer.is_some() || self.has_turn(caller, label, gate.opened, |turn| turn.id != root)?;
        match bare.as_ref().zip(newer) {
            Some((bare, view)) if let Some(choice) = choose(&view, text, bare.is_yes) => return Ok(choice),
            None if is_superseded && bare.is_none() => return Ok(self.spoken_choice(caller, text)),
            _ => {}
        }
        let is_clear = !is_superseded
            && !self.may_be_a_repeat(
                caller,
                speaker,
                text,
                &Folded::<Turn>::load_until(&*self.core.log, root, gate.opened)?.state,
            )?;
        Ok(self.relay(caller, &gates, bare.is_some_and(|it| it.is_yes), is_clear))
    }

    /// "Cancel 482913" may be about an order, so it is a request unless that is a gate's code.
    async fn meaning_of_code(&self, caller: &Caller, code: String, is_yes: bool) -> Result<Meaning, Error> {
        let is_named = move |gate: &Gate| gate.id.to_string().starts_with(&code);
        let gates = self.open_gates(caller, is_named.clone()).await?;
        if !gates.is_empty() {
            return Ok(self.relay(caller, &gates, is_yes, true));
        }
        let was_one = self.settled_gates(caller, Time::default()).await?.iter().any(|(it, _)| is_named(it));
        Ok(if was_one { Meaning::Relay(Relay::Unmatched) } else { Meaning::Request })
    }

    /// Words settle a gate only if it is the one that they could mean, and it `is_clear` that they do.
    fn relay(&self, caller: &Caller, gates: &[Gate], is_yes: bool, is_clear: bool) -> Meaning {
        gates.iter().for_each(|gate| self.core.adopt(Entity::Turn(gate.call.turn)));
        let named = |gate: &Gate| (gate.id, gate.action.tool.clone());
        Meaning::Relay(match gates {
            [gate, ..] if !caller.rights.answers_gates() => Relay::Forbidden(gate.id),
            [gate] if is_clear && gate.concern == Concern::Question => Relay::Answered(gate.id),
            [gate] if is_clear && is_yes => Relay::Approved(gate.id, gate.action.tool.clone()),
            [gate] if is_clear => Relay::Denied(gate.id, gate.action.tool.clone()),
            _ => Relay::Ambiguous(gates.iter().take(limits::CALLS_PER_ROUND).map(named).collect()),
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

    /// The newest question or card on its screen, if that came after a record.
    fn asked_after(&self, caller: &Caller, seq: Seq) -> Option<View> {
        let (screens, author, now) = (self.core.screens(), caller.author(), self.now());
        let open =
            [Kind::Question, Kind::Card].into_iter().filter_map(|it| screens.current(it, &author, now));
        open.filter(|view| view.seq > seq).max_by_key(|view| view.seq).cloned()
    }

    /// A request, unless the words choose an answer to the question on the screen.
    fn spoken_choice(&self, caller: &Caller, text: &str) -> Meaning {
        let screens = self.core.screens();
        let question = screens.current(Kind::Question, &caller.author(), self.now());
        question.and_then(|it| answer_to(it, Choice::spoken(text)?)).unwrap_or(Meaning::Request)
    }
}

/// The view's answer that a bare yes or no is, if it has one.
fn choose(view: &View, text: &str, is_yes: bool) -> Option<Meaning> {
    let words = [text.trim().trim_end_matches(['.', '!']), if is_yes { "yes" } else { "no" }];
    words.into_iter().find_map(|words| answer_to(view, Choice::Words(words.into())))
}

fn answer_to(view: &View, choice: Choice) -> Option<Meaning> {
    let fits = view.body.as_ref()?.answer(&choice, view.tainted).is_ok();
    fits.then(|| Meaning::Choice(view.id.to_string(), choice))
}
