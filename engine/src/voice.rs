//! A person whose voice the owner has enrolled. Each is an entity, so that each can be forgotten.

use serde::{Deserialize, Serialize};

use crate::{
    ids::{EndpointId, VoiceId},
    limits,
    machine::{Context, Decision, Machine, NoWork},
    ports::speech::Voiceprint,
    record::{Content, Entity, Header, Slot, Stored},
    refusal::Refusal,
};

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Voice {
    /// The latest few, since a voice differs by room and microphone. None once it is forgotten.
    pub samples: Vec<Sample>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Sample {
    pub name: String,
    pub print: Voiceprint,
}

#[derive(Debug)]
pub struct Enroll {
    pub by: EndpointId,
    pub sample: Sample,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, strum::IntoStaticStr, strum::VariantNames)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Event {
    Enrolled {
        #[serde(skip)]
        sample: Content<Sample>,
    },
}

impl Stored for Event {
    fn content(&mut self) -> Option<&mut dyn Slot> {
        let Self::Enrolled { sample } = self;
        Some(sample)
    }
}

impl Machine for Voice {
    type Id = VoiceId;
    type Command = Enroll;
    type Event = Event;
    type Work = NoWork;

    const TAKES_SNAPSHOTS: bool = false;

    fn new(_: VoiceId) -> Self {
        Self::default()
    }

    fn entity(id: &VoiceId) -> Entity {
        Entity::Voice(*id)
    }

    fn decide(&self, Enroll { by, sample }: Enroll, _: &Context) -> Result<Decision<Event>, Refusal> {
        let is_new = !self.samples.contains(&sample);
        Ok(Decision::events(is_new.then(|| Event::Enrolled { sample: sample.into() })).on_behalf_of(by))
    }

    fn evolve(&mut self, _: &Header, Event::Enrolled { sample }: Event) {
        self.samples.extend(sample.get().cloned());
        self.samples.drain(..self.samples.len().saturating_sub(limits::SAMPLES_PER_VOICE));
    }
}
