//! Any entity's event, for those who read the whole stream.

use serde::Serialize;
use strum::VariantNames;

use crate::{
    broker, conversation, endpoint,
    ids::TurnId,
    keys::Keys,
    log::LogError,
    meeting,
    record::{Entity, Record, Slot, Stored},
    schedule, system, text, turn, view, voice,
};

#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[serde(untagged)]
pub enum Event {
    System(system::Event),
    Broker(broker::Event),
    Endpoint(endpoint::Event),
    Conversation(conversation::Event),
    Turn(turn::Event),
    Text(text::Event),
    Meeting(meeting::Event),
    Voice(voice::Event),
    Views(view::Event),
    Schedule(schedule::Event),
}

impl Event {
    pub fn read(record: &Record, keys: Option<&Keys>) -> Result<Self, LogError> {
        match record.header.entity {
            Entity::System => record.event(keys).map(Self::System),
            Entity::Broker => record.event(keys).map(Self::Broker),
            Entity::Endpoint(_) => record.event(keys).map(Self::Endpoint),
            Entity::Conversation(_) => record.event(keys).map(Self::Conversation),
            Entity::Turn(_) => record.event(keys).map(Self::Turn),
            Entity::Text(_) => record.event(keys).map(Self::Text),
            Entity::Meeting(_) => record.event(keys).map(Self::Meeting),
            Entity::Voice(_) => record.event(keys).map(Self::Voice),
            Entity::Views => record.event(keys).map(Self::Views),
            Entity::Schedule(_) => record.event(keys).map(Self::Schedule),
        }
    }

    /// Such as `turn.call_started`.
    pub fn kind(&self) -> String {
        let (entity, kind): (_, &str) = match self {
            Self::System(event) => ("system", event.into()),
            Self::Broker(event) => ("broker", event.into()),
            Self::Endpoint(event) => ("endpoint", event.into()),
            Self::Conversation(event) => ("conversation", event.into()),
            Self::Turn(event) => ("turn", event.into()),
            Self::Text(event) => ("text", event.into()),
            Self::Meeting(event) => ("meeting", event.into()),
            Self::Voice(event) => ("voice", event.into()),
            Self::Views(event) => ("views", event.into()),
            Self::Schedule(event) => ("schedule", event.into()),
        };
        format!("{entity}.{kind}")
    }

    pub fn kinds() -> impl Iterator<Item = String> {
        let entities = [
            ("system", system::Event::VARIANTS),
            ("broker", broker::Event::VARIANTS),
            ("endpoint", endpoint::Event::VARIANTS),
            ("conversation", conversation::Event::VARIANTS),
            ("turn", turn::Event::VARIANTS),
            ("text", text::Event::VARIANTS),
            ("meeting", meeting::Event::VARIANTS),
            ("voice", voice::Event::VARIANTS),
            ("views", view::Event::VARIANTS),
            ("schedule", schedule::Event::VARIANTS),
        ];
        entities
            .into_iter()
            .flat_map(|(entity, kinds)| kinds.iter().map(move |kind| format!("{entity}.{kind}")))
    }

    pub fn content(&mut self) -> Option<&mut dyn Slot> {
        match self {
            Self::System(event) => event.content(),
            Self::Broker(event) => event.content(),
            Self::Endpoint(event) => event.content(),
            Self::Conversation(event) => event.content(),
            Self::Turn(event) => event.content(),
            Self::Text(event) => event.content(),
            Self::Meeting(event) => event.content(),
            Self::Voice(event) => event.content(),
            Self::Views(event) => event.content(),
            Self::Schedule(event) => event.content(),
        }
    }

    /// The turn that it is about, whichever entity's event it is. That turn is the source of its content.
    pub fn turn(&self, entity: &Entity) -> Option<TurnId> {
        use conversation::Event::{Queued, Released};
        match (self, entity) {
            (_, Entity::Turn(turn)) | (Self::Conversation(Queued { turn } | Released { turn, .. }), _) => {
                Some(*turn)
            }
            (Self::Broker(event), _) => event.turn(),
            (Self::Views(event), _) => event.call().map(|call| call.turn),
            _ => None,
        }
    }
}
