use cos_engine::{
    broker::{Answer, Broker, Command, Gate, Reply},
    driver::Folded,
    ids::{GateId, Seq, Time},
    journal::Records,
    limits,
    projection::settled_gate,
    record::Entity,
    refusal::{Error, Refusal},
};

use super::Runtime;
use crate::directory::Caller;

#[derive(Debug, Clone)]
pub struct GateAnswer {
    pub gate: GateId,
    pub answer: Answer,
    /// The reason for a denial, or the answer to a question.
    pub text: String,
    /// With an approval: a JSON object to run in place of the model's.
    pub arguments: Option<String>,
}

impl Runtime {
    /// The open gates, oldest first.
    pub async fn gates(&self, caller: &Caller) -> Result<Vec<Gate>, Error> {
        Ok(self.settled(self.open_gates(caller, |_| true).await?).await?)
    }

    /// They may not be durable yet.
    pub(super) async fn open_gates(
        &self,
        caller: &Caller,
        is_wanted: impl Fn(&Gate) -> bool + Send + 'static,
    ) -> Result<Vec<Gate>, Error> {
        let (now, caller) = (self.now(), caller.clone());
        let is_listed =
            move |gate: &&Gate| gate.is_open(now) && caller.sees(Some(&gate.endpoint)) && is_wanted(gate);
        let look = move |broker: &Folded<Broker>| {
            Some(broker.state.gates.values().filter(&is_listed).cloned().collect())
        };
        let mut open: Vec<Gate> = self.core.watch((), look).await?;
        open.sort_by_key(|gate| gate.opened);
        Ok(open)
    }

    /// Those that were settled at `since` or later, newest first, each with the time.
    pub async fn settled_gates(&self, caller: &Caller, since: Time) -> Result<Vec<(Gate, Time)>, Error> {
        let log = &*self.core.log;
        let (mut gates, mut next) = (Vec::new(), Some(log.head(&Entity::Broker)?.seq));
        for _ in 0..limits::RECENT_BROKER_RECORDS {
            let Some(seq) = next.filter(|seq| *seq > Seq::ZERO) else { break };
            let record = log.record(seq)?;
            if record.header.time < since {
                break;
            }
            if settled_gate(&record)?.is_some() {
                let gate = Broker::gate_at(log, seq)?.filter(|gate| caller.sees(Some(&gate.endpoint)));
                gates.extend(gate.map(|gate| (gate, record.header.time)));
            }
            next = record.header.previous;
        }
        Ok(self.settled(gates).await?)
    }

    /// Answers one gate, or several as one card. If any answer does not fit its gate, none is given.
    /// The same answer again gives the same gate; a different one is told who answered first.
    pub async fn answer(
        &self,
        caller: &Caller,
        answers: &[GateAnswer],
    ) -> Result<Vec<Result<Gate, Refusal>>, Error> {
        let core = &self.core;
        caller.require(caller.rights.answers_gates(), "answer gates unless the owner grants that")?;
        if answers.len() > limits::CALLS_PER_ROUND {
            return Err(Refusal::TooManyAnswers.into());
        }
        let mut replies = Vec::new();
        for answer in answers {
            let gate = self.gate(caller, answer.gate).await?;
            let reply = self.reply(&gate, answer)?;
            reply.check(&gate)?;
            replies.push((gate, reply));
        }
        for (gate, reply) in &replies {
            core.adopt(Entity::Turn(gate.call.turn));
            core.command::<Broker>(
                (),
                Command::Answer { gate: gate.id, reply: reply.clone(), by: caller.endpoint.clone() },
            )
            .await?;
        }
        let mut outcomes = Vec::new();
        for (gate, reply) in replies {
            outcomes.push(reply.outcome(self.gate(caller, gate.id).await?));
        }
        Ok(self.settled(outcomes).await?)
    }

    fn reply(&self, gate: &Gate, answer: &GateAnswer) -> Result<Reply, Refusal> {
        let core = &self.core;
        let objection = &|tool: &_, arguments: &_| core.objection(&core.ports.tools.tools(), tool, arguments);
        let edit =
            answer.arguments.as_ref().map(|edited| core.intake().edit(&gate.action.tool, edited, objection));
        let text = Some(answer.text.trim()).filter(|text| !text.is_empty());
        Ok(Reply {
            answer: answer.answer,
            text: text.map(|it| core.settings.redactor.redact(it).into()),
            edit: edit.transpose()?,
        })
    }

    /// Open or closed. It may not be durable yet.
    pub async fn gate(&self, caller: &Caller, id: GateId) -> Result<Gate, Error> {
        let log = &*self.core.log;
        let gate =
            match self.core.watch::<Broker, _>((), move |it| Some(it.state.gates.get(&id).cloned())).await? {
                Some(gate) => Some(gate),
                None => log.settlement(id)?.map_or(Ok(None), |settled| Broker::gate_at(log, settled))?,
            };
        Ok(gate.filter(|gate| caller.sees(Some(&gate.endpoint))).ok_or(Refusal::UnknownGate(id))?)
    }
}
