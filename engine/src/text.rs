//! A long text that many rounds refer to, such as the system text, stored once for each version.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::{
    ids::{Digest, Seq},
    machine::{Context, Decision, Machine, NoWork},
    record::{Content, Entity, Header, Slot, Stored},
    refusal::Refusal,
};

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Text {
    pub stored_at: Option<Seq>,
}

#[derive(Debug)]
pub struct Store(pub Arc<str>);

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, strum::IntoStaticStr, strum::VariantNames)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Event {
    Stored {
        #[serde(skip)]
        text: Content<Arc<str>>,
    },
}

impl Stored for Event {
    fn content(&mut self) -> Option<&mut dyn Slot> {
        let Self::Stored { text } = self;
        Some(text)
    }
}

impl Machine for Text {
    type Id = Digest;
    type Command = Store;
    type Event = Event;
    type Work = NoWork;

    fn new(_: Digest) -> Self {
        Self { stored_at: None }
    }

    fn entity(id: &Digest) -> Entity {
        Entity::Text(*id)
    }

    fn decide(&self, Store(text): Store, _: &Context) -> Result<Decision<Event>, Refusal> {
        Ok(Decision::events(self.stored_at.is_none().then(|| Event::Stored { text: text.into() })))
    }

    fn evolve(&mut self, header: &Header, _: Event) {
        self.stored_at = Some(header.seq);
    }
}
