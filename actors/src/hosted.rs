//! The little that differs between the actors of one kind of entity and another.

use cos_engine::{
    broker::{Broker, Halt},
    conversation::Conversation,
    endpoint::Endpoint,
    machine::Machine,
    meeting::Meeting,
    schedule::Schedule,
    turn::Turn,
    view::Views,
    voice::Voice,
};

use crate::{core::Core, registry::Registry};

pub trait Hosted: Machine {
    fn registry(core: &Core) -> &Registry<Self>;

    /// Keeps the runtime's projections of it current. It is called after each append.
    fn publish(&self, _core: &Core) {}

    /// Whether its actor should stay a while when it has nothing to do.
    fn expects_more(&self) -> bool {
        true
    }
}

impl Hosted for Turn {
    fn registry(core: &Core) -> &Registry<Self> {
        &core.turns
    }

    fn publish(&self, core: &Core) {
        core.history.remember(self);
        core.see_off(self);
    }

    fn expects_more(&self) -> bool {
        self.is_unfinished()
    }
}

impl Hosted for Conversation {
    fn registry(core: &Core) -> &Registry<Self> {
        &core.conversations
    }

    fn publish(&self, core: &Core) {
        core.history.remember_summary(self);
    }
}

impl Hosted for Broker {
    fn registry(core: &Core) -> &Registry<Self> {
        &core.broker
    }

    fn publish(&self, core: &Core) {
        core.directory.suspend_tokens(self.halt == Some(Halt::Recovery));
        core.ledger.lock().clone_from(&self.ledger);
    }
}

impl Hosted for Views {
    fn registry(core: &Core) -> &Registry<Self> {
        &core.views
    }

    fn publish(&self, core: &Core) {
        *core.screens.lock() = self.clone().into();
    }
}

impl Hosted for Endpoint {
    fn registry(core: &Core) -> &Registry<Self> {
        &core.endpoints
    }

    fn publish(&self, core: &Core) {
        core.directory.update(self);
    }
}

impl Hosted for Meeting {
    fn registry(core: &Core) -> &Registry<Self> {
        &core.meetings
    }
}

impl Hosted for Schedule {
    fn registry(core: &Core) -> &Registry<Self> {
        &core.schedules
    }
}

impl Hosted for Voice {
    fn registry(core: &Core) -> &Registry<Self> {
        &core.voices
    }
}
