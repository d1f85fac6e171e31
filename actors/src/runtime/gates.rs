use cos_engine::{
    broker::{Answer, Broker, Command, Gate},
    ids::GateId,
    refusal::{Error, Refusal},
};

use super::Runtime;
use crate::directory::Caller;

impl Runtime {
    /// The open gates, oldest first.
    pub async fn gates(&self, caller: &Caller) -> Result<Vec<Gate>, Error> {
        let (now, caller) = (self.core.ports.clock.now(), caller.clone());
        let mut open: Vec<Gate> = self
            .core
            .watch::<Broker, _>((), move |broker| {
                let gates = broker.state.gates.values();
                Some(
                    gates
                        .filter(|gate| gate.is_open(now) && caller.sees(Some(&gate.endpoint)))
                        .cloned()
                        .collect(),
                )
            })
            .await?;
        open.sort_by_key(|gate| gate.opened);
        Ok(self.settled(open).await?)
    }

    /// The same answer again gives the same gate. A different one is told who answered first.
    pub async fn answer(
        &self,
        caller: &Caller,
        id: GateId,
        answer: Answer,
        reason: &str,
    ) -> Result<Gate, Error> {
        let core = &self.core;
        caller.require(caller.rights.answers_gates(), "answer gates unless the owner grants that")?;
        let turn = self.gate(caller, id).await?.call.turn;
        core.adopt(turn);
        let reason = Some(reason.trim())
            .filter(|it| !it.is_empty())
            .map(|it| core.settings.redactor.redact(it).into());
        self.durably::<Broker>((), Command::Answer { gate: id, answer, by: caller.endpoint.clone(), reason })
            .await?;

        let gate = self.gate(caller, id).await?;
        match &gate.settlement {
            Some(first) if first.verdict != answer.into() => {
                Err(Refusal::GateClosed { gate: id, verdict: first.verdict, by: first.by.clone() }.into())
            }
            _ => Ok(gate),
        }
    }

    async fn gate(&self, caller: &Caller, id: GateId) -> Result<Gate, Error> {
        let log = &*self.core.log;
        let gate =
            match self.core.watch::<Broker, _>((), move |it| Some(it.state.gates.get(&id).cloned())).await? {
                Some(gate) => Some(gate),
                None => log.settlement(id)?.map_or(Ok(None), |settled| Broker::gate_at(log, settled))?,
            };
        Ok(gate.filter(|gate| caller.sees(Some(&gate.endpoint))).ok_or(Refusal::UnknownGate(id))?)
    }
}
