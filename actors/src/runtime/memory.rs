use std::sync::Arc;

use cos_engine::{
    broker::Gate,
    ports::memory::{Memory, Surroundings},
    refusal::{Error, Refusal},
    turn::Turn,
};

use super::{Runtime, blocking};
use crate::{
    core::{Core, Scope},
    directory::Caller,
};

impl Runtime {
    /// Puts a request to the memory. That sees every turn, so it is for the owner alone.
    pub async fn memory<T: Send + 'static>(
        &self,
        caller: &Caller,
        request: impl FnOnce(&dyn Memory) -> Result<T, Refusal> + Send + 'static,
    ) -> Result<T, Error> {
        caller.require(caller.rights.is_the_owner(), "reach the notes")?;
        let absent = || Refusal::NotesUnavailable("this server has no notes".into());
        let memory = self.core.ports.memory.clone().ok_or_else(absent)?;
        Ok(blocking(move || request(&*memory)).await??)
    }

    /// Why a gate asks, and whom its call would reach. The names are looked up from the arguments, so the model
    /// has no say in them.
    pub fn gate_reason(&self, gate: &Gate, turn: &Turn) -> String {
        let recipients = gate.arguments_in(turn).map(|it| self.recipients(&it)).unwrap_or_default();
        [gate.reason(turn.tainted)].into_iter().chain(recipients).collect::<Vec<_>>().join("\n")
    }

    /// A turn's last word, in which a gate names whom its call would reach, as its card does.
    pub fn last_word(&self, turn: &Turn) -> Option<String> {
        turn.last_word_naming(&|arguments| self.recipients(arguments))
    }

    fn recipients(&self, arguments: &str) -> Vec<String> {
        self.core.ports.memory.as_ref().map(|memory| memory.recipients(arguments)).unwrap_or_default()
    }
}

impl Core {
    pub(super) fn open_memory(&self) {
        let Some(memory) = self.ports.memory.clone() else { return };
        memory.open(Surroundings {
            log: Arc::downgrade(&self.log),
            clock: self.ports.clock.clone(),
            redactor: self.settings.redactor.clone(),
            time_zone: self.settings.time_zone.clone(),
            is_lasting: self.settings.scope == Scope::Everything,
        });
    }
}
